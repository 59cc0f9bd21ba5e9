"""The kinematics of a base that turns by driving its left and right wheels at different speeds."""

from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats


class Wheel(NamedTuple):
    """A driven wheel.

    Attributes:
        side: 1 on the left, and -1 on the right.
        sign: 1 if a positive speed rolls it forwards, and otherwise -1.
    """

    side: int
    sign: int


class WheelGeometry(NamedTuple):
    """The wheels' radius, and the track between the left and the right ones, in metres."""

    radius: float
    track: float


class DifferentialDrive(NamedTuple):
    """A free base on two driven wheels, or on more that skid.

    Attributes:
        base: The name of the free body.
        wheels: Those with an actuator, by their joints' names.
        forward: The angle from the world's x axis at which it drives, as the model places it.
        geometry: That of the model.
        controller: That with which the robot's controller turns a twist into wheel speeds.
        skids: Whether the wheels are on several axles.
    """

    base: str
    wheels: dict[str, Wheel]
    forward: float
    geometry: WheelGeometry
    controller: WheelGeometry
    skids: bool

    def kinematics(self, geometry: WheelGeometry) -> Floats:
        """A row for each wheel: its speeds for 1 m/s forwards, and for 1 rad/s to the left."""
        rows = [(sign, -sign * side * geometry.track / 2) for side, sign in self.wheels.values()]
        return np.asarray(np.array(rows) / geometry.radius)


def headings(quaternions: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """By how much each orientation is turned about the vertical from a reference, and tilted."""
    x, y, z, w = reference
    inverse = np.array([[w, z, -y, x], [-z, w, x, y], [y, -x, w, z], [-x, -y, -z, w]])
    x, y, z, w = (quaternions @ inverse).T
    return np.unwrap(2 * np.arctan2(z, w)), 2 * np.arctan2(np.hypot(x, y), np.hypot(z, w))


def turned(reference: Floats, angles: Floats) -> Floats:
    """An orientation after each of these turns about the vertical."""
    x, y, z, w = reference
    return np.asarray(np.c_[np.cos(angles / 2), np.sin(angles / 2)] @ [reference, [-y, x, w, -z]])
