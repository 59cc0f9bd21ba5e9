"""Tells from the readings alone that a controller ran slow, or that the arm never set out."""

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.hardware import motions
from simreal_ros.hardware.controller_status import SET_FULL_SPEED
from simreal_ros.robot.trajectory import Trajectory

_SPACING, _MOST = 0.02, 40  # s between the readings that are kept, and how many are fitted
_LONGEST_LAG = 0.25  # s, on top of three of the rig's
_SCALES = np.linspace(1, 0.06, 48)
_SLOW = 0.95
_BETTER = 4  # times smaller than at full speed, at the least, must a slow clock make the error
_UNMOVED = (
    "the readings show no motion at all: the controller may be inactive or have its speed scaled "
    "far down, or a relay may repeat old joint_states"
)


class Pace:
    """Times are seconds since ``motion`` was sent."""

    def __init__(self, rig: Rig, motion: Trajectory) -> None:
        self._rig, self.motion = rig, motion
        self._times: list[float] = []
        self._positions: list[Floats] = []

    def add(self, elapsed: float, positions: Floats) -> None:
        if not self._times or elapsed - self._times[-1] >= _SPACING:
            self._times.append(elapsed)
            self._positions.append(positions)

    def finding(self) -> str:
        """Empty if the arm kept pace, or if it failed to in another way."""
        times, positions = np.array(self._times), np.array(self._positions)
        longest_lag = _LONGEST_LAG + 3 * self._rig.lag
        if len(times) < 5:
            return ""
        if motions.near(self._rig, positions, positions[0]):
            due = self.motion.sample(times - longest_lag / 2)[0]
            return "" if motions.near(self._rig, due, positions[0]) else _UNMOVED
        kept = np.unique(np.linspace(0, len(times) - 1, _MOST).astype(int))
        delayed = times[kept] - np.linspace(0, longest_lag, 16)[:, None]
        expected = self.motion.sample(np.multiply.outer(_SCALES, delayed))[0]
        errors = np.abs(expected - positions[kept]).mean(axis=(2, 3)).min(axis=1)
        best = int(errors.argmin())
        if _BETTER * errors[best] >= errors[_SCALES > _SLOW].min():
            return ""
        return (
            f"the arm kept to its path at about {_SCALES[best]:.0%} of the planned speed: "
            f"{SET_FULL_SPEED}. In a simulator, set 'use_sim_time'"
        )
