"""The two sources of a controller's readings: its own state, and ``joint_states``."""

import math
from collections.abc import Sequence

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.hardware import motions
from simreal_ros.hardware.joint_feedback import JointSample

# Seconds.
_PREFERRED_FOR = 0.2  # after the controller's own state was last heard
_RELAY_LAG = 0.25  # by which sound joint states may trail that


class ControllerReadings:
    """Puts readings in the chain's order, with ``hardware.zeros``, and prefers the controller's.

    ``joint_states`` may be a relay that stamps its last values anew, as Franka's is. They give
    the joints that the controller does not drive. One that neither names counts as at ``home``.
    """

    def __init__(self, rig: Rig, home: Floats) -> None:
        self._rig = rig
        self.zeros = np.array([rig.hardware.zeros.get(name, 0.0) for name in rig.chain.names])
        self.leading = [name for name in rig.chain.names if name not in rig.chain.held]
        self.has_joint_states = False
        self._shown = home  # by joint_states
        self._own_heard = -math.inf
        self._own_when_shown: Floats | None = None  # the controller's, when those last changed
        self._apart_since = math.inf

    def from_joint_states(
        self, names: Sequence[str], given: JointSample, now: float
    ) -> JointSample | None:
        """None for one about other joints, such as a gripper's, or if there are better ones."""
        if not (sample := self._in_order(names, given)):
            return None
        moved = np.isin(self._rig.chain.names, self.leading) & (sample.positions != self._shown)
        if moved.any():
            self._own_when_shown, self._apart_since = None, math.inf
        self._shown, self.has_joint_states = sample.positions, True
        return sample if now - self._own_heard > _PREFERRED_FOR else None

    def from_controller(
        self, names: Sequence[str], given: JointSample, now: float
    ) -> JointSample | None:
        if not (sample := self._in_order(names, given)):
            return None
        self._own_heard = now
        if self._own_when_shown is None:
            self._own_when_shown = sample.positions
        near = motions.near(self._rig, sample.positions, self._own_when_shown)
        self._apart_since = math.inf if near else min(self._apart_since, now)
        return sample

    def are_frozen(self, now: float) -> bool:
        """Whether ``joint_states`` have missed a motion that the controller has shown."""
        return now - self._apart_since > _RELAY_LAG

    def _in_order(self, names: Sequence[str], given: JointSample) -> JointSample | None:
        if len(given.positions) != len(names) or not set(names) >= set(self.leading):
            return None
        # ros2_control reports NaN, or nothing, for a joint that has no velocity interface.
        speeds = (
            given.velocities if len(given.velocities) == len(names) else np.nan * given.positions
        )
        here, rates = self._shown.copy(), np.zeros_like(self._shown)
        for index, name in enumerate(self._rig.chain.names):
            if name in names:
                place = list(names).index(name)
                here[index], rates[index] = (
                    given.positions[place] + self.zeros[index],
                    speeds[place],
                )
        if not np.isfinite(here).all():
            raise InputError(f"the joint positions are {here.tolist()}")
        return JointSample(given.stamp, here, rates)
