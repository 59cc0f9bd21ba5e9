"""The arm's moving links: what they weigh, and where their shapes reach."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arrays import Floats
from simreal_ros.robot import shapes, urdf
from simreal_ros.robot.chain import BASE, Chain
from simreal_ros.robot.dynamics import Body

_TENSOR = ("ixx", "ixy", "ixz", "ixy", "iyy", "iyz", "ixz", "iyz", "izz")


class Links:
    """Read from the URDF's inertial and collision elements.

    ``names`` are the links that move, and ``carriers`` the joints that they move with. A link's
    origin stands in for its shapes if it has none, or if its mesh is among the ``unread``.
    """

    def __init__(self, robot: Element, chain: Chain, locate: shapes.Locator = Path) -> None:
        self._chain = chain
        self.names: list[str] = []
        self.carriers: list[int] = []
        self.bodies: list[Body] = []
        self.unread: dict[str, shapes.UnreadMesh] = {}
        # Each has the joint that carries it, and balls' centres and radii in that joint's frame.
        self._outlines: list[tuple[int, Floats, Floats]] = []  # of each link
        self._shapes: list[tuple[str, int, Floats, Floats]] = []  # of each shape, with its link
        for link in robot.findall("link"):
            name = link.get("name", "")
            carrier, mounted = urdf.mount(robot, name, chain.names, np.eye(4))
            if carrier == BASE:
                continue
            self.names.append(name)
            self.carriers.append(carrier)
            found = list(self._read_shapes(link, locate))
            self._shapes += [(name, carrier, *_placed(balls, mounted)) for balls in found]
            outline = np.vstack(found) if found else np.zeros((1, 4))
            self._outlines.append((carrier, *_placed(outline, mounted)))
            if (inertial := link.find("inertial")) is not None:
                self.bodies.append(_body(inertial, carrier, mounted))

    def solids(self, angles: ArrayLike) -> list[tuple[str, Floats]]:
        """Each collision shape's link, and points whose convex hull is that shape."""
        frames = self._chain.frames(angles)
        return [
            (name, shapes.surface((frames[carrier] @ centres)[:3].T, radii))
            for name, carrier, centres, radii in self._shapes
        ]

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
        for index, centre, mass, _ in self.bodies:
            place = frames[index] @ centre
            while index != BASE:
                axis, arm = axes[index], place - frames[index][..., 3]
                turning = axis[..., 0] * arm[..., 1] - axis[..., 1] * arm[..., 0]
                rise = axis[..., 2] if joints[index].slides else turning
                torques[..., index] += mass * gravity * rise
                index = joints[index].parent
        return torques

    def _read_shapes(self, link: Element, locate: shapes.Locator) -> Iterator[Floats]:
        for collision in link.findall("collision"):
            try:
                yield shapes.balls(collision, locate)
            except shapes.UnreadMesh as error:
                self.unread[link.get("name", "")] = error


def _placed(balls: Floats, mounted: Floats) -> tuple[Floats, Floats]:
    *centres, radii = balls.T
    return mounted @ [*centres, np.ones_like(radii)], radii


def _body(inertial: Element, carrier: int, mounted: Floats) -> Body:
    mass = float(urdf.numbers(inertial, "mass", "value", "0", 1)[0])
    tensor = np.reshape([urdf.numbers(inertial, "inertia", key, "0", 1) for key in _TENSOR], (3, 3))
    frame = mounted @ urdf.origin_of(inertial)
    return Body(carrier, frame[:, 3], mass, frame[:3, :3] @ tensor @ frame[:3, :3].T)
