"""The arm's moving links: what they weigh, and how far they reach down."""

import itertools
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arrays import Floats
from simreal_ros.robot import urdf
from simreal_ros.robot.chain import BASE, Chain

_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_AROUND = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_RIMS = np.array([(np.cos(a), np.sin(a), end) for a in _AROUND for end in (-0.5, 0.5)])


class Links:
    """Read from the URDF's inertial and collision elements.

    A link's origin stands in for a mesh, and for the shapes of a link that has none.
    ``names`` are the links that move.
    """

    def __init__(self, robot: Element, chain: Chain) -> None:
        self._chain = chain
        self.names: list[str] = []
        # Of each link: the joint that carries it, and the rest in that joint's frame.
        self._outlines: list[tuple[int, Floats, Floats]] = []  # balls' centres and radii
        self._weights: list[tuple[int, Floats, float]] = []  # its centre of mass, and its mass
        for link in robot.findall("link"):
            name = link.get("name", "")
            carrier, mounted = urdf.mount(robot, name, chain.names, np.eye(4))
            if carrier == BASE:
                continue
            balls = [_balls(shape) for shape in link.findall("collision")] or [np.zeros((1, 4))]
            *centres, radii = np.vstack(balls).T
            self.names.append(name)
            self._outlines.append((carrier, mounted @ [*centres, np.ones_like(radii)], radii))
            if (inertial := link.find("inertial")) is not None:
                mass = float(urdf.numbers(inertial, "mass", "value", "0", 1)[0])
                self._weights.append((carrier, (mounted @ urdf.origin_of(inertial))[:, 3], mass))

    def heights(self, angles: ArrayLike) -> Floats:
        """The height of each link's lowest point, of shape ``(..., links)``."""
        frames = self._chain.frames(angles)
        lowest = [
            (frames[carrier][..., 2, :] @ centres - radii).min(axis=-1)
            for carrier, centres, radii in self._outlines
        ]
        return np.stack(lowest, axis=-1)

    def holding_torques(self, angles: ArrayLike, gravity: float) -> Floats:
        """What each joint must exert to hold the arm still, of shape ``(..., joints)``."""
        frames, joints = self._chain.frames(angles), self._chain.joints
        axes = [
            frame[..., :3, :3] @ joint.axis for frame, joint in zip(frames, joints, strict=True)
        ]
        torques = np.zeros(np.shape(angles))
        for index, centre, mass in self._weights:
            place = frames[index] @ centre
            while index != BASE:
                axis, arm = axes[index], place - frames[index][..., 3]
                turning = axis[..., 0] * arm[..., 1] - axis[..., 1] * arm[..., 0]
                rise = axis[..., 2] if joints[index].slides else turning
                torques[..., index] += mass * gravity * rise
                index = joints[index].parent
        return torques


def _balls(collision: Element) -> Floats:
    """Balls, mostly mere points, that have the shape's convex hull. A row is x, y, z and radius."""
    points, radius = np.zeros((1, 3)), 0.0

    def size(kind: str, key: str, count: int = 1) -> Floats:
        return urdf.numbers(collision, f"geometry/{kind}", key, "", count)

    if collision.find("geometry/box") is not None:
        points = _CORNERS * size("box", "size", 3)
    elif collision.find("geometry/cylinder") is not None:
        points = _RIMS * np.r_[size("cylinder", "radius").repeat(2), size("cylinder", "length")]
    elif collision.find("geometry/sphere") is not None:
        radius = float(size("sphere", "radius")[0])
    origin = urdf.origin_of(collision)
    return np.column_stack([points @ origin[:3, :3].T + origin[:3, 3], [radius] * len(points)])
