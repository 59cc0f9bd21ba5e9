"""Which part of the arm meets the box first, by the collision shapes."""

from typing import NamedTuple

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig


class Foremost(NamedTuple):
    """``ahead`` is how far down the lane the shape of the ``link`` reaches past the tip."""

    ahead: float
    link: str


def foremost(rig: Rig, angles: Floats) -> Foremost | None:
    """Of the shapes within the box's width and below its top. None if there are none."""
    from scipy.optimize import linprog  # slow to import

    tip, (_, width, height) = rig.chain.position(angles), rig.box.size
    found = []
    for link, points in rig.links.solids(angles):
        x, y, z = points.T
        if z.min() < height:  # a convex shape is the weighted means of its points
            bounds = [height, width / 2, width / 2]
            best = linprog(-x, [z, y, -y], bounds, [np.ones_like(x)], [1.0])
            found += [Foremost(float(-best.fun - tip[0]), link)] if best.success else []
    return max(found, default=None)
