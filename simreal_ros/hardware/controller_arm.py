"""An arm that a ros2_control joint_trajectory_controller drives."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from simreal_ros.errors import InputError
from simreal_ros.hardware.arm import Fault, Joints
from simreal_ros.model.documents import Document
from simreal_ros.model.rig import Rig
from simreal_ros.model.trajectory import Trajectory

_STALE, _CURRENT = 0.5, 0.1  # s
_STOP_TIME = 0.2  # s


class ControllerArm:
    """Implements ``Arm``. Torque is the controller's affair, so this never lets go.

    ``send`` publishes a trajectory, and ``listening`` says whether the controller would hear it.
    """

    holding = False
    longest_gap = math.inf

    def __init__(
        self, rig: Rig, send: Callable[[Trajectory], None], listening: Callable[[], bool]
    ) -> None:
        self._rig, self._send, self._listening = rig, send, listening
        self._joints: Joints | None = None
        self._fresh = False
        self._heard = self._now = 0.0
        self._running: tuple[Trajectory, float] | None = None

    def measured(
        self,
        names: Sequence[str],
        positions: Sequence[float],
        velocities: Sequence[float],
        now: float,
    ) -> None:
        """Takes a joint state. One about other joints, such as a gripper's, is passed over."""
        if not set(self._rig.chain.names) <= set(names) or len(positions) != len(names):
            return
        order = [list(names).index(name) for name in self._rig.chain.names]
        here = np.array(positions)[order]
        if not np.isfinite(here).all():
            raise InputError(f"the joint positions are {here.tolist()}")
        # ros2_control reports NaN for a joint that has no velocity interface.
        rates = np.array(velocities)[order] if len(velocities) == len(names) else 0 * here
        self._joints, self._fresh, self._heard = Joints(here, np.nan_to_num(rates)), True, now

    def connect(self) -> None:
        controller = self._rig.hardware.controller
        if not self._listening():
            raise Fault(
                f"nothing listens on {controller}/joint_trajectory: is the controller active, and "
                "is its name in 'hardware.controller'?"
            )
        if self._joints is None:
            raise Fault(f"no joint_states name all of: {', '.join(self._rig.chain.names)}")

    def poll(self, now: float) -> Joints | None:
        self._now = now
        if now - self._heard > _STALE:
            raise Fault(f"no joint_states for {_STALE:g} s: is the controller manager running?")
        fresh, self._fresh = self._fresh, False
        return self._joints if fresh else None

    def engage(self) -> bool:
        self.connect()
        return False

    def check(self, motion: Trajectory) -> None:
        pass

    def follow(self, motion: Trajectory, now: float) -> None:
        self._running = motion, now
        # The controller starts from its own last command, so the measured start is left off.
        rest = slice(1 if len(motion.times) > 1 else 0, None)
        self._send(
            Trajectory(
                motion.names, motion.times[rest], motion.positions[rest], motion.velocities[rest]
            )
        )

    def hold(self) -> None:
        """A new trajectory replaces the running one. This one brakes evenly to rest."""
        running, self._running = self._running, None
        if running is None or self._now - running[1] > running[0].duration + _STALE:
            return
        # Braking from an old reading would throw the arm back to where it was then.
        current = self._joints if self._now - self._heard < _CURRENT else None
        positions, velocities = current or running[0].sample(self._now - running[1])
        chain = self._rig.chain
        rest = np.clip(positions + velocities * _STOP_TIME / 2, chain.lower, chain.upper)
        self._send(Trajectory(chain.names, np.array([_STOP_TIME]), rest[None], 0 * rest[None]))

    def release(self) -> None:
        raise Fault("ros2_control holds the arm: deactivate its controller to let go")

    def figures(self) -> Document:
        return {"controller": self._rig.hardware.controller}

    def close(self) -> None:
        pass
