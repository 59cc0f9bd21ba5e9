"""The masses and collision shapes of an arm's moving links. Each shape is its convex hull."""

import itertools
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.robot import urdf
from simreal_ros.robot.dynamics import LinkInertia
from simreal_ros.robot.kinematics import BASE, Chain

_Locator = Callable[[str], Path]  # from a mesh's address to its file

_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_AROUND = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_RIMS = np.array([(np.cos(a), np.sin(a), end) for a in _AROUND for end in (-0.5, 0.5)])
_SPHERE = np.array(
    [
        (np.cos(a) * np.cos(up), np.sin(a) * np.cos(up), np.sin(up))
        for a in _AROUND
        for up in np.linspace(-np.pi / 2, np.pi / 2, 9)
    ]
)

_DIRECTIONS = np.array([one for one in itertools.product((-1, 0, 1), repeat=3) if any(one)])

_TENSOR = ("ixx", "ixy", "ixz", "ixy", "iyy", "iyz", "ixz", "iyz", "izz")


class UnreadMesh(InputError):
    """A collision mesh that could not be read: ``missing``, or else not understood."""

    def __init__(self, reason: str, missing: bool) -> None:
        super().__init__(reason)
        self.missing = missing


class Links:
    """The inertias and collision shapes of the links that a chain moves, from the URDF.

    ``locate`` gives the file of a mesh's address. A link's origin stands in for its shapes if it
    has none, or if its mesh could not be read.

    Attributes:
        names: The links that move.
        carriers: For each, the index of the joint that it moves with.
        bodies: The inertia of each link that states one.
        unread: By link, why its mesh could not be read.
    """

    def __init__(self, robot: Element, chain: Chain, locate: _Locator = Path) -> None:
        self._chain = chain
        self.names: list[str] = []
        self.carriers: list[int] = []
        self.bodies: list[LinkInertia] = []
        self.unread: dict[str, UnreadMesh] = {}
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
            (name, surface((frames[carrier] @ centres)[:3].T, radii))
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
        """The joint torques that hold the arm against gravity, of shape ``(..., joints)``."""
        frames, joints = self._chain.frames(angles), self._chain.joints
        axes = [
            frame[..., :3, :3] @ joint.axis for frame, joint in zip(frames, joints, strict=True)
        ]
        torques = np.zeros(np.shape(angles))
        for index, centre, mass, _ in self.bodies:
            position = frames[index] @ centre
            while index != BASE:
                axis, arm = axes[index], position - frames[index][..., 3]
                turning = axis[..., 0] * arm[..., 1] - axis[..., 1] * arm[..., 0]
                rise = axis[..., 2] if joints[index].slides else turning
                torques[..., index] += mass * gravity * rise
                index = joints[index].parent
        return torques

    def _read_shapes(self, link: Element, locate: _Locator) -> Iterator[Floats]:
        for collision in link.findall("collision"):
            try:
                yield balls(collision, locate)
            except UnreadMesh as error:
                self.unread[link.get("name", "")] = error


class Outline:
    """A few points on each link, for collision checks that must be quick.

    They are the extreme points of each collision shape in 26 directions, which include a box's
    corners. The points of one link lie together, from its index in ``starts``. The first joint's
    links, a turret or a carriage, are left out: ``turret`` holds their points at the joints' zeros.
    """

    def __init__(self, chain: Chain, links: Links) -> None:
        self._chain = chain
        zeros = np.zeros(len(chain.names))
        frames, carriers = chain.frames(zeros), dict(zip(links.names, links.carriers, strict=True))
        extremes: dict[str, list[Floats]] = {}
        for link, points in links.solids(zeros):
            local = (points - frames[carriers[link]][:3, 3]) @ frames[carriers[link]][:3, :3]
            chosen = np.unique((local @ _DIRECTIONS.T).argmax(axis=0))
            extremes.setdefault(link, []).append(local[chosen] if carriers[link] else points)
        joined = [(carriers[link], np.vstack(shapes)) for link, shapes in extremes.items()]
        self.turret = np.vstack([frames[0][:3, 3], *(p for carrier, p in joined if not carrier)])
        self._links = [(carrier, points) for carrier, points in joined if carrier]
        self.starts = np.cumsum([0, *(len(points) for _, points in self._links)])[:-1]

    def points(self, angles: Floats) -> Floats:
        """The points in the chain's base frame, of shape ``(..., 3, points)``."""
        frames = self._chain.frames(angles)
        placed = [
            frames[carrier][..., :3, :3] @ points.T + frames[carrier][..., :3, 3:]
            for carrier, points in self._links
        ]
        return np.concatenate(placed, axis=-1)


def balls(collision: Element, locate: _Locator) -> Floats:
    """A ``<collision>`` as balls, mostly of radius zero, whose convex hull is its shape.

    A row is x, y, z and radius, in the link's frame. Raises UnreadMesh for a mesh that cannot be
    read.
    """
    points, radius = np.zeros((1, 3)), 0.0

    def size(kind: str, key: str, count: int = 1, default: str = "") -> Floats:
        return urdf.numbers(collision, f"geometry/{kind}", key, default, count)

    if collision.find("geometry/box") is not None:
        points = _CORNERS * size("box", "size", 3)
    elif collision.find("geometry/cylinder") is not None:
        points = _RIMS * np.r_[size("cylinder", "radius").repeat(2), size("cylinder", "length")]
    elif collision.find("geometry/sphere") is not None:
        radius = float(size("sphere", "radius")[0])
    elif (mesh := collision.find("geometry/mesh")) is not None:
        points = _mesh(mesh.get("filename", ""), locate) * size("mesh", "scale", 3, "1 1 1")
    origin = urdf.origin_of(collision)
    return np.column_stack([points @ origin[:3, :3].T + origin[:3, 3], [radius] * len(points)])


def surface(centres: Floats, radii: Floats) -> Floats:
    """Points that outline one shape's ``balls``. A sphere's include its ends along each axis."""
    return np.asarray(centres + radii[0] * _SPHERE) if radii.any() else centres


def _mesh(address: str, locate: _Locator) -> Floats:
    try:
        file = locate(address).absolute()
        return _hull(file, file.stat().st_mtime_ns)
    except InputError as error:
        raise UnreadMesh(str(error), missing=True) from error
    except OSError as error:
        reason = (
            f"{error.filename}: {error.strerror}. Put the file there, or correct the URDF's path"
        )
        raise UnreadMesh(reason, missing=True) from error
    except ValueError as error:
        reason = f"{address} is not a solid in binary STL or OBJ. Convert it to one of those"
        raise UnreadMesh(reason, missing=False) from error


@lru_cache(maxsize=64)
def _hull(file: Path, _modified: int) -> Floats:
    import mujoco  # these are slow to import
    from scipy.spatial import ConvexHull
    from scipy.spatial.transform import Rotation

    spec = mujoco.MjSpec()
    spec.add_mesh(name="mesh", file=str(file))
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="mesh")
    model = spec.compile()  # which moves the vertices to their principal axes
    rotation = Rotation.from_quat(np.roll(model.mesh_quat[0], -1))
    vertices = rotation.apply(model.mesh_vert.astype(float)) + model.mesh_pos[0]
    return np.asarray(vertices[ConvexHull(vertices).vertices])


def _placed(balls: Floats, mounted: Floats) -> tuple[Floats, Floats]:
    *centres, radii = balls.T
    return mounted @ [*centres, np.ones_like(radii)], radii


def _body(inertial: Element, carrier: int, mounted: Floats) -> LinkInertia:
    mass = float(urdf.numbers(inertial, "mass", "value", "0", 1)[0])
    tensor = np.reshape([urdf.numbers(inertial, "inertia", key, "0", 1) for key in _TENSOR], (3, 3))
    frame = mounted @ urdf.origin_of(inertial)
    return LinkInertia(carrier, frame[:, 3], mass, frame[:3, :3] @ tensor @ frame[:3, :3].T)
