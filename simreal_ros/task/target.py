"""Where the box should stop, and what counts as a hit."""

import math
from typing import NamedTuple

import numpy as np

from simreal_ros.arrays import Numbers
from simreal_ros.config.rig import LANE_FRAME, Rig
from simreal_ros.errors import InputError
from simreal_ros.task.pose import PlanarPose

_ROUNDING = 1e-12  # a stop typed as exactly one tolerance away is a hit


class Target(NamedTuple):
    """A place in the lane's frame. With arrays, it holds the targets of many trials."""

    x: Numbers
    y: Numbers = 0.0

    def is_hit(self, stop: PlanarPose, tolerance: float) -> Numbers:
        """Whether the box stopped within the tolerance, both along the lane and across it."""
        return (abs(stop.x - self.x) <= tolerance + _ROUNDING) & self._in_line(stop, tolerance)

    def is_short(self, stop: PlanarPose, tolerance: float) -> Numbers:
        """Whether the box missed in the one way that another push can mend."""
        return (self.x - stop.x > tolerance + _ROUNDING) & self._in_line(stop, tolerance)

    def _in_line(self, stop: PlanarPose, tolerance: float) -> Numbers:
        return abs(stop.y - self.y) <= tolerance + _ROUNDING


def at_point(rig: Rig, frame: str, point: tuple[float, float, float]) -> Target:
    """The target for a point on the lane. Raises unless it is one of the rig's."""
    for name, value in zip("xyz", point, strict=True):
        if not math.isfinite(value):
            raise InputError(f"the target's {name} is {value}")
    x, y, _ = point
    if frame == rig.base_link:
        x, y, _, _ = (rig.base_pose @ np.r_[point, 1]).tolist()
    elif frame not in ("", LANE_FRAME):
        raise InputError(
            f"the target is in the frame '{frame}': use '{LANE_FRAME}' or '{rig.base_link}'"
        )
    if not rig.targets.min <= x <= rig.targets.max:
        raise InputError(
            f"the target at {x:g} m is out of reach: the rig's targets are "
            f"{rig.targets.min:g} to {rig.targets.max:g} m"
        )
    if abs(y) > rig.lane.width / 2:
        raise InputError(
            f"the target is out of reach: it is {abs(y):g} m to the side, off the lane"
        )
    return Target(x)
