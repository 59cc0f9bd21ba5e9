"""Where the box lies on the table."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from simreal_ros.arrays import Numbers
from simreal_ros.config.sections import Box

STALE = 0.4  # s: the driver does not strike on a pose that is older


class PlanarPose(NamedTuple):
    """In the lane's frame. With arrays, it holds the poses of many trials."""

    x: Numbers
    y: Numbers = 0.0
    yaw: Numbers = 0.0


def symmetry(box: Box) -> float:
    """The least turn after which the box looks the same."""
    return math.pi / 2 if box.size[0] == box.size[1] else math.pi


def resting(seen: Sequence[PlanarPose], box: Box) -> PlanarPose:
    """Where a box lies that has been seen so, with the yaw of the face that is to the rear."""
    alike = symmetry(box)
    xs, ys, yaws = zip(*seen, strict=True)
    return PlanarPose(median(xs), median(ys), median(math.remainder(yaw, alike) for yaw in yaws))


def yaw_of(x: float, y: float, z: float, w: float) -> float:
    """The heading of a quaternion's x axis. One of all zeros, which was left unset, gives zero."""
    return math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
