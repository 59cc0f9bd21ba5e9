"""Where the box lies on the table."""

from typing import NamedTuple

from simreal_ros.arrays import Numbers


class PlanarPose(NamedTuple):
    """In the lane's frame. With arrays, it holds the poses of many trials."""

    x: Numbers
    y: Numbers = 0.0
    yaw: Numbers = 0.0
