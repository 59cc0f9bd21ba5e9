"""A controller's joint states: from the better of two sources, unwrapped, timed and filtered."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers import motions
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.kinematics import Chain

STALE = 0.5  # s without joint states, after which the arm is given up
CURRENT = 0.1  # s: the oldest reading to brake from, as an older one would throw the arm back
_SPACING = 0.01  # s between the readings that are kept; closer ones differ mostly by noise
_GAP = 0.1  # s, after which the earlier readings say nothing of the present
_FEWEST = 3  # readings, for a median
_SURELY_MOVING = 0.05  # of a joint's velocity limit

# Seconds.
_PREFERRED_FOR = 0.2  # after the controller's own state was last heard
_RELAY_LAG = 0.25  # by which sound joint states may trail that


class JointSample(NamedTuple):
    """One reading of the joints, stamped in seconds on the controller's clock.

    A velocity that is not measured is NaN.
    """

    stamp: float
    positions: Floats
    velocities: Floats


class JointFeedback:
    """The last few readings, which give a state to brake from that one bad reading cannot spoil.

    A continuous joint is counted on through a motion, and else from the turn nearest to ``near``
    or to where that motion has swept it. ``turns`` is what that adds to the controller's own latest
    positions.
    """

    def __init__(self, chain: Chain, near: Floats) -> None:
        self._continuous, self._near = np.isinf(chain.upper), near
        self._moving = _SURELY_MOVING * chain.max_velocity
        self._readings: deque[JointSample] = deque(maxlen=4)
        self._transits: deque[float] = deque(maxlen=100)  # arrival less stamp
        self.turns, self._swept = np.zeros_like(near), (near, near)
        self.arrived = -math.inf
        self.repeating = False  # whether the last that came was a relay's repeat

    @property
    def latest(self) -> JointSample | None:
        """The newest reading, if there is one."""
        return self._readings[-1] if self._readings else None

    def sweep(self, positions: Floats) -> None:
        """Takes the points of the motion that begins."""
        known = np.vstack([self._near, positions])
        self._swept = known.min(axis=0), known.max(axis=0)

    def add(self, reading: JointSample, now: float, in_motion: bool) -> bool:
        """Takes a reading, and returns whether it is new.

        A repeat of joints that claim to move is not: a relay has stamped it anew.
        """
        readings = self._readings
        before = readings[-1].positions if readings else self._near
        if not in_motion:
            before = np.clip(before, *self._swept)
        self.turns = self._continuous * math.tau * np.rint((before - reading.positions) / math.tau)
        reading = reading._replace(positions=reading.positions + self.turns)
        if last := self.latest:
            moved = np.abs(reading.positions - last.positions)
            claims_motion = bool((np.abs(reading.velocities) > self._moving).any())
            self.repeating = claims_motion and not moved.any()
            if self.repeating:
                return False
            if reading.stamp < last.stamp:  # the controller's clock was set back
                self._transits.clear()
            recounted = (self._continuous & (moved > math.pi)).any()
            if recounted or not 0 <= reading.stamp - last.stamp <= _GAP:
                readings.clear()
        if len(readings) > 1 and readings[-1].stamp - readings[-2].stamp < _SPACING:
            readings.pop()
        readings.append(reading)
        self._transits.append(now - reading.stamp)
        self.arrived = now
        return True

    def age(self, now: float) -> float:
        """Seconds since the latest reading was taken, or infinite if there are too few to filter.

        The clocks may differ, so the quickest arrival counts as zero.
        """
        if len(self._readings) < _FEWEST:
            return math.inf
        return now - self._readings[-1].stamp - min(self._transits)

    def is_current(self, now: float) -> bool:
        """Whether the readings are new enough to brake from."""
        return self.age(now) < CURRENT

    def slopes(self) -> Floats:
        """The velocities that the positions show: the median of the last finite differences."""
        stamps, positions = self._history()
        if len(stamps) < 2:
            return np.zeros_like(self._near)
        spans = np.maximum(np.diff(stamps), 1e-4)[:, None]
        return np.asarray(np.median(np.diff(positions, axis=0) / spans, axis=0))

    def positions_at(self, now: float, velocities: Floats) -> Floats:
        """The median of the last three readings, each carried forward to ``now``."""
        stamps, positions = self._history()
        ages = self.age(now) + stamps[-1] - stamps
        return np.asarray(np.median((positions + np.outer(ages, velocities))[-3:], axis=0))

    def _history(self) -> tuple[Floats, Floats]:
        stamps, positions, _ = zip(*self._readings, strict=True)
        return np.array(stamps), np.array(positions)


class ControllerReadings:
    """Chooses between the controller's own state and ``joint_states``, and prefers the first.

    Readings come out in the chain's order, with ``hardware.zeros``. ``joint_states`` may be a relay
    that stamps its last values anew, as Franka's is. They give the joints that the controller does
    not drive. One that neither names counts as at ``home``.
    """

    def __init__(self, robot: RobotConfig, home: Floats) -> None:
        self._robot = robot
        self.zeros = np.array([robot.hardware.zeros.get(name, 0.0) for name in robot.chain.names])
        self.leading = [name for name in robot.chain.names if name not in robot.chain.held]
        self.has_joint_states = False
        self._shown = home  # by joint_states
        self._own_heard = -math.inf
        self._own_when_shown: Floats | None = None  # the controller's, when those last changed
        self._apart_since = math.inf

    def from_joint_states(
        self, names: Sequence[str], given: JointSample, now: float
    ) -> JointSample | None:
        """The reading to use from a message of ``joint_states``.

        It is None for one about other joints, such as a gripper's, or if there are better ones.
        """
        if not (sample := self._in_order(names, given)):
            return None
        moved = np.isin(self._robot.chain.names, self.leading) & (sample.positions != self._shown)
        if moved.any():
            self._own_when_shown, self._apart_since = None, math.inf
        self._shown, self.has_joint_states = sample.positions, True
        return sample if now - self._own_heard > _PREFERRED_FOR else None

    def from_controller(
        self, names: Sequence[str], given: JointSample, now: float
    ) -> JointSample | None:
        """The reading to use from the controller's own state, or None if that lacks a joint."""
        if not (sample := self._in_order(names, given)):
            return None
        self._own_heard = now
        if self._own_when_shown is None:
            self._own_when_shown = sample.positions
        near = motions.near(self._robot, sample.positions, self._own_when_shown)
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
        for index, name in enumerate(self._robot.chain.names):
            if name in names:
                column = list(names).index(name)
                here[index], rates[index] = (
                    given.positions[column] + self.zeros[index],
                    speeds[column],
                )
        if not np.isfinite(here).all():
            raise InputError(f"the joint positions are {here.tolist()}")
        return JointSample(given.stamp, here, rates)
