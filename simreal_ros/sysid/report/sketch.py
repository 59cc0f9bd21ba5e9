"""Projects a robot's links onto a page, from its rigid-body tree alone: nothing is rendered."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from simreal_ros.common.arrays import Floats
from simreal_ros.engines.rigid_body import LinkMotion, RigidBodyTree, Spheres
from simreal_ros.engines.simulator import Rollout, interpolated
from simreal_ros.sysid.fit_result import FitResult
from simreal_ros.sysid.report.excerpt import Stretch

_ROUND = np.exp(2j * np.pi * (np.arange(24) + 0.5) / 24).view(float).reshape(-1, 2)
_ASIDE, _ABOVE = np.radians(15), np.radians([10, 55])  # so that like limbs do not hide each other
_HEAVY = 0.15  # of a standing robot's mass, from which a link is part of its trunk
_NEAR = 1.2  # times the trunk's size, within which a limb starts at it
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_STUB = 0.03  # m: a spoke on a last link that lies along its joint's axis, which shows it turning


class Sketch(NamedTuple):
    """A robot on the page, in metres to the right and up. Each array has a row for each frame.

    Attributes:
        bones: Lines from joint to joint: frames × bones × 2 ends × 2.
        hulls: The outline of each link that has a surface: frames × links × corners × 2.
        trunk: The same for the links of a standing robot's trunk.
    """

    bones: Floats
    hulls: Floats
    trunk: Floats


class Sketches(NamedTuple):
    """The robot in some stretches, from one viewpoint that follows a standing base as recorded.

    Attributes:
        sketches: For each stretch, one for each of its motions, or None where that diverged.
        floor: The outline of a patch of floor, or of a plate under a base that is held.
        low: The lower left corner of all that is drawn.
        high: The upper right corner.
    """

    sketches: list[list[Sketch | None]]
    floor: Floats
    low: Floats
    high: Floats


def scene(found: FitResult, stretches: list[Stretch], times: list[Floats]) -> Sketches | None:
    """The robot at some times of each stretch, or None if the engine gives no links."""
    if not (tree := found.tree) or not stretches[0].motions[0].joints:
        return None
    tree = _with_trunk(tree)
    posed = [
        [_links(found, tree, motion, one.times, at) if motion else None for motion in one.motions]
        for one, at in zip(stretches, times, strict=True)
    ]
    recorded = [links for links, *_ in posed if links]
    view = _view(tree, recorded)
    sketches = [
        [_sketch(tree, one, view, real[0].position * [1, 1, 0]) if one else None for one in each]
        for each, real in zip(posed, recorded, strict=True)
    ]
    points = [
        np.vstack([part.reshape(-1, 2) for one in ones if one for part in one])
        for ones in zip(*sketches, strict=True)
        if any(ones)
    ]
    size = float(np.ptp(points[0], axis=0).max())
    reach = float(np.abs(points[0][:, 0]).max()) if tree.free else size / 8
    floor = np.c_[reach * _ROUND, np.zeros(len(_ROUND))] @ view
    limits = points[0].min(axis=0) - size / 2, points[0].max(axis=0) + size / 2
    shown = np.vstack([floor, np.vstack(points).clip(*limits)])  # a model may fly far away
    return Sketches(sketches, floor, shown.min(axis=0) - size / 25, shown.max(axis=0) + size / 25)


def _trunk(tree: RigidBodyTree) -> list[int]:
    heavy = _HEAVY * tree.mass if tree.free else np.inf
    return [index for index, link in enumerate(tree.links) if link.inertial.mass > heavy]


def _with_trunk(tree: RigidBodyTree) -> RigidBodyTree:
    """Often only the feet have a surface. The trunk then gets one from its inertia and limbs."""
    spheres = list(zip(*tree.surface, strict=True))
    longest = max(np.linalg.norm(link.position) for link in tree.links)
    for index in set(_trunk(tree)) - set(tree.surface.links):
        mass, centre, inertia = tree.links[index].inertial
        moments, axes = np.linalg.eigh(inertia)
        halves = np.sqrt((3 * (moments.sum() / 2 - moments) / mass).clip(0, longest**2))
        radius = halves.min() / 2
        spheres += [(index, centre + axes @ one, radius) for one in _CORNERS * (halves - radius)]
        spheres += [(index, one.position, radius) for one in tree.links[1:] if one.parent == index]
    return replace(
        tree, surface=Spheres(*(np.array([one[k] for one in spheres]) for k in range(3)))
    )


def _links(
    found: FitResult, tree: RigidBodyTree, motion: Rollout, known: Floats, times: Floats
) -> list[LinkMotion]:
    """Every link's pose. All motions get the same offsets, so the gap drawn is the error scored."""
    base = LinkMotion.at_rest(tree.links[0].rotation, np.zeros(3), len(times))
    if found.standing:
        poses = motion.bodies[found.standing]
        nearest = np.rint(np.interp(times, known, np.arange(len(known)))).astype(int)
        base = base._replace(
            position=interpolated(times, known, poses[:, :3]),
            rotation=Rotation.from_quat(poses[nearest, 3:]).as_matrix(),
        )
    offsets = found.offsets if found.improved else {}
    positions = np.tile([joint.zero for joint in tree.joints], (len(times), 1))
    for column, joint in enumerate(tree.joints):
        log = motion.joints.get(joint.name, np.full(len(known), np.nan))
        if (seen := np.isfinite(log)).any():
            positions[:, column] = np.interp(times, known[seen], log[seen])
            positions[:, column] += offsets.get(joint.name, 0.0)
    return tree.motion(base, positions, np.zeros_like(positions), np.zeros_like(positions))


def _view(tree: RigidBodyTree, recorded: list[list[LinkMotion]]) -> Floats:
    """The page's two axes, as columns. It faces the side from which the robot looks largest."""
    bones = np.concatenate([_bones(tree, links) for links in recorded])
    spans = (bones[:, :, 1] - bones[:, :, 0]).reshape(-1, 3)

    def axes(azimuth: float, elevation: float) -> Floats:
        return np.asarray(Rotation.from_euler("ZX", [azimuth, -elevation]).as_matrix()[:, ::2])

    heading = Rotation.from_matrix(recorded[0][0].rotation[0]).as_rotvec()[2]
    views = itertools.product(heading + np.arange(12) * np.pi / 12, _ABOVE[: 1 if tree.free else 2])
    azimuth, elevation = max(views, key=lambda one: np.sum((spans @ axes(*one)) ** 2))
    return axes(azimuth + _ASIDE, elevation)


def _sketch(tree: RigidBodyTree, links: list[LinkMotion], view: Floats, origin: Floats) -> Sketch:
    owners, centres, radii = tree.surface
    drawn = np.unique(owners).tolist()
    hulls = np.empty((len(origin), len(drawn), *_ROUND.shape))
    for column, link in enumerate(drawn):
        own, pose = owners == link, links[link]
        flat = (
            centres[own] @ pose.rotation.swapaxes(1, 2) + (pose.position - origin)[:, None]
        ) @ view
        outermost = (flat @ _ROUND.T + radii[own, None]).argmax(axis=1)
        hulls[:, column] = np.take_along_axis(flat, outermost[..., None], axis=1)
        hulls[:, column] += radii[own][outermost, None] * _ROUND
    bones = (_bones(tree, links) - origin[:, None, None]) @ view
    return Sketch(bones, hulls, hulls[:, np.isin(drawn, _trunk(tree))])


def _bones(tree: RigidBodyTree, links: list[LinkMotion]) -> Floats:
    ends = [
        [links[link].position, links[link].position + links[link].rotation @ point]
        for link, point in _reaches(tree)
    ]
    return np.array(ends).transpose(2, 0, 1, 3)


def _reaches(tree: RigidBodyTree) -> Iterator[tuple[int, Floats]]:
    """Each link with the points in its frame that it reaches to: its children, or else its tip.

    A limb that starts at the trunk's outline needs no line to it.
    """
    parents, (owners, centres, _) = {link.parent for link in tree.links[1:]}, tree.surface
    for index, link in enumerate(tree.links[1:], 1):
        around = centres[owners == link.parent] if link.parent in _trunk(tree) else []
        reach = max((np.linalg.norm(centre) for centre in around), default=0.0)
        if np.linalg.norm(link.position) > _NEAR * reach:
            yield link.parent, link.position
        if index in parents:
            continue
        tips = list(centres[owners == index]) or [2 * link.inertial.centre]
        tip = max(tips, key=lambda point: float(point @ point))
        yield index, tip
        if link.joint and np.linalg.norm(np.cross(link.joint.axis, tip)) < _STUB / 2:
            across = np.cross(link.joint.axis, np.eye(3)[np.abs(link.joint.axis).argmin()])
            yield index, tip + _STUB * across
