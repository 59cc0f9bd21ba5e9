"""How a box moves when it is pushed slowly: the ellipsoidal limit surface of Howe and Cutkosky.

The force is along the velocity of the centre of friction, and its moment about that centre is the
force times the path's curvature times the square of the friction radius. The friction coefficient
plays no part. Points and vectors on the table are complex numbers.
"""

import math
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Numbers
from simreal_ros.pushing.sections import Box


class BoxPose(NamedTuple):
    """The box's position as x + iy, and its yaw, in the lane's frame. Arrays hold many poses."""

    position: Numbers
    yaw: Numbers


class ArcPush(NamedTuple):
    """A push on one face, with a constant twist: the box's centre follows an arc.

    Arrays hold many pushes.

    Attributes:
        face: The push goes so many quarter turns to the left of the box's x axis.
        travel: The arc's length times its first direction, with the push along the real axis.
        rotation: The radians by which the box turns on the way.
    """

    face: Numbers
    travel: Numbers
    rotation: Numbers

    def normal(self, start: BoxPose) -> Numbers:
        """The unit vector into the face."""
        return np.exp(1j * (start.yaw + self.face * math.pi / 2))

    def end(self, start: BoxPose) -> BoxPose:
        """The box's pose after the push."""
        moved = self.normal(start) * self.travel * _chord(self.rotation)
        return BoxPose(start.position + moved, start.yaw + self.rotation)

    def part(self, fraction: Numbers) -> "ArcPush":
        """The first ``fraction`` of the push."""
        return ArcPush(self.face, self.travel * fraction, self.rotation * fraction)

    def lever(self, box: Box, centre: complex = 0j, resistance: float = 1.0) -> Numbers:
        """How far left of the face's middle the force must act, in metres.

        ``centre`` is the centre of friction, in the box's own frame. ``resistance`` to rotation is
        a fraction of the most that a box can have.
        """
        centre = centre * (-1j) ** self.face
        moved = self.travel + 1j * self.rotation * centre
        behind = half_depth(box, self.face) + centre.real
        moment = behind * moved.imag + resistance * squared_radius(box) * self.rotation
        return centre.imag - moment / np.maximum(moved.real, 1e-9)


def _chord(rotation: Numbers) -> Numbers:
    """The chord of an arc of unit length which sets out along x."""
    return np.exp(0.5j * rotation) * np.sinc(rotation / math.tau)


def half_depth(box: Box, face: Numbers) -> Numbers:
    """The distance from the box's middle to a face. The next face's is half this one's width."""
    return np.where(face % 2, box.size[1], box.size[0]) / 2


def squared_radius(box: Box) -> float:
    """The squared friction radius of a box that stands on its corners, in a gentle curve.

    No box is harder to turn. One that presses evenly on the table has a third of this.
    """
    return (box.size[0] ** 2 + box.size[1] ** 2) / 8


def divergence_length(box: Box, face: int) -> float:
    """The length of a push at one point over which an error in its lever grows e-fold."""
    depth = float(half_depth(box, face))
    return depth + squared_radius(box) / depth
