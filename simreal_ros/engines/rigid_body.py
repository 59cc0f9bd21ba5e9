"""A robot as a tree of rigid links, with its kinematics and inverse dynamics over many frames.

The inverse dynamics are linear in each link's ten inertial parameters, which is what lets a
regression find them. Arrays have a row for each frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats, Indices

_UPPER = np.triu_indices(3)


class Inertial(NamedTuple):
    """A mass (kg), its centre (m), and its inertia about that centre (kg m²), in a link's frame."""

    mass: float
    centre: Floats
    inertia: Floats

    @property
    def vector(self) -> Floats:
        """The ten parameters: the mass, its first moment, and the inertia about the origin."""
        about_origin = self.inertia + _parallel_axis(self.mass, self.centre)
        return np.concatenate([[self.mass], self.mass * self.centre, about_origin[_UPPER]])

    def joined(self, other: "Inertial") -> "Inertial":
        """Both as one rigid body."""
        mass = self.mass + other.mass
        centre = (self.mass * self.centre + other.mass * other.centre) / mass
        parts = [
            one.inertia + _parallel_axis(one.mass, one.centre - centre) for one in (self, other)
        ]
        return Inertial(mass, centre, parts[0] + parts[1])


class TreeJoint(NamedTuple):
    """A joint at a link's origin. At the position ``zero`` the link is where the model draws it.

    Its spring pulls with ``stiffness`` toward ``rest``. Its ``drive`` is None if the effort on it
    is unknown, as where a tendon or a closed loop acts on it.
    """

    name: str
    axis: Floats
    sliding: bool
    zero: float
    stiffness: float
    rest: float
    drive: "LinearDrive | None"


class LinearDrive(NamedTuple):
    """An effort of ``gain`` × command − ``kp`` × position − ``kd`` × velocity, up to a limit."""

    gain: float = 0.0
    kp: float = 0.0
    kd: float = 0.0
    limit: float = np.inf


class TreeLink(NamedTuple):
    """A link, placed in its parent's frame. The first link is the base, and has no parent."""

    name: str
    parent: int
    position: Floats
    rotation: Floats
    inertial: Inertial
    joint: TreeJoint | None = None


class Spheres(NamedTuple):
    """Spheres on links whose hull is the robot's surface, as far as a floor can tell."""

    links: Indices
    centres: Floats
    radii: Floats


class LinkMotion(NamedTuple):
    """A link's frame and its rates, in the world's axes.

    The acceleration is what an accelerometer at its origin would read: gravity is part of it.
    """

    rotation: Floats
    position: Floats
    angular_velocity: Floats
    velocity: Floats
    angular_acceleration: Floats
    acceleration: Floats

    @classmethod
    def at_rest(cls, rotation: Floats, gravity: Floats, count: int) -> "LinkMotion":
        """A link that stands at the origin for so many frames."""
        zero = np.zeros((count, 3))
        return cls(np.tile(rotation, (count, 1, 1)), zero, zero, zero, zero, zero - gravity)

    def moved(self, offset: Floats) -> "LinkMotion":
        """The same for an origin that is fixed at this offset from its own, in the world's axes."""
        swept = cross(self.angular_velocity, offset)
        gained = cross(self.angular_acceleration, offset) + cross(self.angular_velocity, swept)
        return self._replace(
            position=self.position + offset,
            velocity=self.velocity + swept,
            acceleration=self.acceleration + gained,
        )


@dataclass(frozen=True)
class RigidBodyTree:
    """The links that hang from one base.

    Attributes:
        links: Each comes after its parent.
        free: Whether the base moves. Its force and torque then come before the joints' efforts.
        surface: What can touch the floor.
        imu: The IMU's position and rotation in the base's frame. None if it is on another link.
    """

    links: Sequence[TreeLink]
    free: bool
    surface: Spheres
    imu: tuple[Floats, Floats] | None

    @property
    def joints(self) -> list[TreeJoint]:
        """In the order of the columns of positions, velocities and accelerations."""
        return [link.joint for link in self.links if link.joint]

    @property
    def size(self) -> int:
        """The number of degrees of freedom."""
        return 6 * self.free + len(self.joints)

    @property
    def mass(self) -> float:
        """Of all links, in kg."""
        return sum(link.inertial.mass for link in self.links)

    def motion(
        self, base: LinkMotion, positions: Floats, velocities: Floats, accelerations: Floats
    ) -> list[LinkMotion]:
        """How every link moves, given the base's motion and a column for each joint."""
        found, columns = [base], zip(positions.T, velocities.T, accelerations.T, strict=True)
        for link in self.links[1:]:
            parent = found[link.parent]
            own = parent.moved(parent.rotation @ link.position)
            own = own._replace(rotation=parent.rotation @ link.rotation)
            found.append(_through(link.joint, own, *next(columns)) if link.joint else own)
        return found

    def jacobian(self, motions: Sequence[LinkMotion], link: int, point: Floats) -> Floats:
        """The velocity of a link's point, and then its angular velocity, for each freedom."""
        found = np.zeros((len(point), 6, self.size))
        if self.free:
            found[:, :, :6] = np.eye(6)
            found[:, :3, 3:6] = -_skew(point - motions[0].position)
        while link:
            if joint := self.links[link].joint:
                column = self.size - sum(bool(one.joint) for one in self.links[link:])
                axis = motions[link].rotation @ joint.axis
                if joint.sliding:
                    found[:, :3, column] = axis
                else:
                    found[:, :3, column] = cross(axis, point - motions[link].position)
                    found[:, 3:, column] = axis
            link = self.links[link].parent
        return found

    def regressor(self, motions: Sequence[LinkMotion], link: int) -> Floats:
        """The efforts that a link's motion takes, for each entry of ``Inertial.vector``."""
        own = motions[link]
        spin, spin_up, pull = (
            np.einsum("nji,nj->ni", own.rotation, rate)
            for rate in (own.angular_velocity, own.angular_acceleration, own.acceleration)
        )
        force, torque = np.zeros((2, len(spin), 3, 10))
        force[:, :, 0], force[:, :, 1:4] = pull, _skew(spin_up) + _skew(spin) @ _skew(spin)
        torque[:, :, 1:4] = -_skew(pull)
        torque[:, :, 4:] = _by_inertia(spin_up) + _skew(spin) @ _by_inertia(spin)
        wrench = np.concatenate([own.rotation @ force, own.rotation @ torque], axis=1)
        return np.asarray(self.jacobian(motions, link, own.position).transpose(0, 2, 1) @ wrench)

    def efforts(self, motions: Sequence[LinkMotion]) -> Floats:
        """The inverse dynamics of the links alone: no friction, armature, spring or contact."""
        found = np.zeros((len(motions[0].position), self.size))
        for index, link in enumerate(self.links):
            if link.inertial.mass:
                found += self.regressor(motions, index) @ link.inertial.vector
        return found

    def soles(self, motions: Sequence[LinkMotion]) -> tuple[Floats, Floats]:
        """The lowest point of each of the spheres, and its velocity: frames × spheres × 3."""
        points, velocities = [], []
        for link, centre, radius in zip(*self.surface, strict=True):
            own = motions[link]
            offset = own.rotation @ centre - [0, 0, radius]
            points.append(own.position + offset)
            velocities.append(own.velocity + cross(own.angular_velocity, offset))
        return np.stack(points, axis=1), np.stack(velocities, axis=1)


def cross(one: Floats, other: Floats) -> Floats:
    """The cross product of each row. NumPy's own takes several times as long."""
    (a, b, c), (x, y, z) = one.T, other.T
    return np.stack([b * z - c * y, c * x - a * z, a * y - b * x], axis=-1)


def _through(
    joint: TreeJoint, before: LinkMotion, position: Floats, velocity: Floats, acceleration: Floats
) -> LinkMotion:
    """A link's motion after its joint, given that before it."""
    axis, travel = before.rotation @ joint.axis, (position - joint.zero)[:, None]
    rate, gained = axis * velocity[:, None], axis * acceleration[:, None]
    turned = cross(before.angular_velocity, rate)
    if joint.sliding:
        own = before.moved(axis * travel)
        return own._replace(
            velocity=own.velocity + rate, acceleration=own.acceleration + gained + 2 * turned
        )
    around, angle = _skew(joint.axis[None]), travel[:, :, None]
    turn = np.eye(3) + np.sin(angle) * around + (1 - np.cos(angle)) * (around @ around)
    return before._replace(
        rotation=before.rotation @ turn,
        angular_velocity=before.angular_velocity + rate,
        angular_acceleration=before.angular_acceleration + gained + turned,
    )


def _skew(vectors: Floats) -> Floats:
    """For each row, the matrix that takes the cross product with it."""
    found = np.zeros((len(vectors), 3, 3))
    found[:, [2, 0, 1], [1, 2, 0]], found[:, [1, 2, 0], [2, 0, 1]] = vectors, -vectors
    return found


def _by_inertia(vectors: Floats) -> Floats:
    """For each row, the matrix that gives an inertia times it from the inertia's six entries."""
    found = np.zeros((len(vectors), 3, 6))
    for entry, (row, column) in enumerate(zip(*_UPPER, strict=True)):
        found[:, row, entry], found[:, column, entry] = vectors[:, column], vectors[:, row]
    return found


def _parallel_axis(mass: float, offset: Floats) -> Floats:
    return np.asarray(mass * (offset @ offset * np.eye(3) - np.outer(offset, offset)))
