"""The rig as convex solids, which the page can draw without a graphics library."""

from collections.abc import Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from simreal_ros.common import paths
from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot import links, urdf
from simreal_ros.robot.kinematics import BASE

_GREY = [0.6, 0.62, 0.65]
_ROD = 0.015  # m, the half-width of what stands in for a link without a shape
_MOST_CORNERS = 64
_BEYOND_TARGETS = 1.3
_CUBE = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
_DIRECTIONS = links.surface(np.zeros(3), np.ones(1))[::4]


def describe(rig: Rig) -> Document:
    """The lane, the box and the arm as the page draws them, in m and in the lane's frame.

    Each solid of the arm moves with a ``joint``, or with none. The view takes in the first
    ``framed`` metres of the lane, and the arm in its ``contact_pose``.
    """
    contact = np.array([rig.arm.contact_pose.get(name, 0.0) for name in rig.chain.names])
    return {
        "lane": {"length": rig.lane.length, "width": rig.lane.width},
        "framed": min(rig.lane.length, _BEYOND_TARGETS * rig.targets.max),
        "box": _solid(_CUBE * np.divide(rig.box.size, 2) + [0, 0, rig.box.size[2] / 2]),
        "arm": list(_arm(rig)),
        "base": rig.base_pose[:3, 3].tolist(),
        "contact_pose": frames(rig, contact),
    }


def frames(rig: Rig, angles: Floats) -> list[list[float]]:
    """Each joint's pose in the lane's frame: the upper three rows of its matrix."""
    return [frame[:3].round(4).ravel().tolist() for frame in rig.chain.frames(angles)]


def _arm(rig: Rig) -> Iterator[Document]:
    robot, drawn = urdf.parse(rig.urdf), set()
    for link in robot.findall("link"):
        joint, mounted = urdf.mount(robot, link.get("name", ""), rig.chain.names, rig.base_pose)
        for points, colour in _shapes(rig, robot, link):
            with suppress(QhullError):  # it is flat
                solid = _solid(points @ mounted[:3, :3].T + mounted[:3, 3])
                drawn.add(joint)
                yield solid | {"joint": joint, "colour": colour}
    for child in rig.chain.joints:
        if child.parent not in (BASE, *drawn):
            ends = np.vstack([_ROD * _CUBE, _ROD * _CUBE + child.origin[:3, 3]])
            yield _solid(ends) | {"joint": child.parent, "colour": _GREY}


def _shapes(rig: Rig, robot: Element, link: Element) -> list[tuple[Floats, list[float]]]:
    """A link's visual shapes or, if any cannot be read, its collision shapes."""
    for role in ("visual", "collision"):
        with suppress(InputError):
            if found := [(_outline(rig, one), _colour(robot, one)) for one in link.findall(role)]:
                return found
    return []


def _outline(rig: Rig, shape: Element) -> Floats:
    balls = links.balls(shape, lambda address: paths.resolve(address, rig.meshes))
    points = links.surface(balls[:, :3], balls[:, 3])
    if len(points) > _MOST_CORNERS:  # keeps those that stand out furthest
        points = points[np.unique((points @ _DIRECTIONS.T).argmax(axis=0))]
    return points


def _colour(robot: Element, shape: Element) -> list[float]:
    if (material := shape.find("material")) is not None:
        named = [
            one for one in robot.findall("material") if one.get("name") == material.get("name")
        ]
        for one in (material, *named):
            with suppress(InputError):
                return list(urdf.numbers(one, "color", "rgba", "", 4)[:3].tolist())
    return _GREY


def _solid(points: Floats) -> Document:
    """The convex hull. Each face has its outward normal, and its corners in order around that."""
    hull = ConvexHull(points)
    planes: dict[tuple[float, ...], set[int]] = {}
    for normal, triangle in zip(hull.equations[:, :3].round(3), hull.simplices, strict=True):
        planes.setdefault(tuple(normal.tolist()), set()).update(triangle.tolist())
    faces = [
        {"normal": normal, "corners": _around(points, sorted(corners), np.array(normal))}
        for normal, corners in planes.items()
    ]
    return {"points": points.round(4).tolist(), "faces": faces}


def _around(points: Floats, corners: list[int], normal: Floats) -> list[int]:
    spokes = points[corners] - points[corners].mean(axis=0)
    angles = np.arctan2(spokes @ np.cross(normal, spokes[0]), spokes @ spokes[0])
    return [corners[index] for index in np.argsort(angles)]
