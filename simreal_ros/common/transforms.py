"""Rigid transforms and quaternions, in plain floats: a live node makes hundreds a second.

Positions are in m. Quaternions are in ROS's order, x, y, z, w. Without NumPy, a node also starts
more quickly.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from simreal_ros.common.errors import InputError

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]  # x, y, z, w

NO_ROTATION: Quaternion = (0.0, 0.0, 0.0, 1.0)


class Transform(NamedTuple):
    """The pose of a child frame in its parent. ``a @ b`` composes two, as their matrices would."""

    position: Vector = (0.0, 0.0, 0.0)
    rotation: Quaternion = NO_ROTATION

    @classmethod
    def of(cls, position: Any, rotation: Any = None) -> "Transform":
        """Converts a ROS message's point and quaternion, whether live or out of a bag."""
        quaternion = (
            NO_ROTATION if rotation is None else (rotation.x, rotation.y, rotation.z, rotation.w)
        )
        return cls((position.x, position.y, position.z), quaternion)

    def __matmul__(self, child: "Transform") -> "Transform":
        (x, y, z), (dx, dy, dz) = self.position, rotate(self.rotation, child.position)
        return Transform((x + dx, y + dy, z + dz), product(self.rotation, child.rotation))

    def inverse(self) -> "Transform":
        """The pose of the parent frame in the child."""
        back = conjugate(self.rotation)
        x, y, z = rotate(back, self.position)
        return Transform((-x, -y, -z), back)


class NoTransform(InputError):
    """TF does not connect two frames."""


class NotAtThatTime(NoTransform):
    """TF connects two frames, but only at other times than the one asked for."""


class TooOld(NotAtThatTime):
    """TF connects two frames only at later times, so that waiting cannot help."""


# The pose of the second frame in the first, at a stamp or, for zero, the latest.
Lookup = Callable[[str, str, int], Transform]


def ancestry(frame: str, parents: Mapping[str, str]) -> list[str]:
    """The frame and those above it, each once even if they form a loop."""
    path = [frame]
    while (parent := parents.get(path[-1])) and parent not in path:
        path.append(parent)
    return path


def about_z(angle: float) -> Quaternion:
    """The rotation by ``angle`` (rad) about the z axis."""
    return 0.0, 0.0, math.sin(angle / 2), math.cos(angle / 2)


def conjugate(quaternion: Quaternion) -> Quaternion:
    """The conjugate, which for a unit quaternion is the inverse rotation."""
    return -quaternion[0], -quaternion[1], -quaternion[2], quaternion[3]


def normalised(quaternion: Quaternion) -> Quaternion:
    """The quaternion at unit length. One of all zeros, which was left unset, gives no rotation."""
    length = math.hypot(*quaternion)
    x, y, z, w = (part / length for part in quaternion) if length else NO_ROTATION
    return x, y, z, w


def product(first: Quaternion, second: Quaternion) -> Quaternion:
    """The Hamilton product: the rotation by ``second``, and then by ``first``."""
    (a, b, c, d), (x, y, z, w) = first, second
    return (
        d * x + a * w + b * z - c * y,
        d * y + b * w + c * x - a * z,
        d * z + c * w + a * y - b * x,
        d * w - a * x - b * y - c * z,
    )


def rotate(quaternion: Quaternion, vector: Vector) -> Vector:
    """Rotates ``vector`` by a unit quaternion."""
    return product(product(quaternion, (*vector, 0.0)), conjugate(quaternion))[:3]
