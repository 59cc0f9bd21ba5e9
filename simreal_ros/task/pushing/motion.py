"""Motion planning for one stroke of slow pushing.

The arm goes to the box, pushes it, backs off, and parks where the camera sees the box. Each way
round or over the box is checked against it and the table. The path is made of straight legs in
joint space, which ``timed`` joins by parabolic blends.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Flags, Floats, Numbers
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot.inverse_kinematics import Tool, place_tool, usable_range
from simreal_ros.robot.kinematics import Chain, wrapped
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.task.pushing import mechanics
from simreal_ros.task.pushing.bias import BiasFilter
from simreal_ros.task.pushing.mechanics import ArcPush, BoxPose
from simreal_ros.task.pushing.stroke import PUSH_SPEED, STILL, TIP_SPEED, Stroke
from simreal_ros.task.pushing.workspace import ENGAGED, STANDOFF, Workspace

# Pushes.
_STEP, _ROTATION_STEP = 0.012, 0.15  # m and rad between two poses of a push
_LAST_STRETCH = 0.008  # m that are pushed at half the speed, so that the box does not coast
_ON_THE_FACE = 0.85  # of half its width: the most lever
_PARKING_RINGS = (1.1, 1.6, 2.2, 3.0)  # boxes from the box
_PARKING_BEARINGS = np.exp(2j * np.pi * np.arange(12) / 12)
_VIEW_MARGIN = 0.1  # of a push's length, by which the box may end elsewhere

_AXES = np.exp(2j * np.pi * np.arange(12) / 12)  # on which a shadow may be apart from the box

# Routes.
_OVER = 0.018  # m above the box's top
_RISES = (1.0, 1.6, 2.5)  # times as high as that takes
_VERTICAL_SPEED = 0.25  # m/s
_ARCH = 0.05  # of a leg's length: how much higher its middle must be, for servos that sag under way
_SPACING = 0.008  # m that the tip goes between two poses that are checked
_JOINT_SPACING = 0.1  # rad
_SLACK = 0.002  # m by which a route may come nearer than its ends

# Timing.
BLEND = 0.16  # s that each change of velocity takes
_TRAVEL_SPEED = 0.94 * TIP_SPEED
_JOINT_FRACTION = 0.5  # of each joint's velocity limit
_PIECES = 6  # of a leg, along which the tip's speed is checked
_KNOT, _FINE = 0.04, 0.005  # s between the trajectory's points, and the samples that it averages


class Leg(NamedTuple):
    """A straight move in joint space to ``angles``, and then a ``wait`` in seconds.

    The tip goes at no more than ``speed`` m/s.
    """

    angles: Floats
    speed: float = _TRAVEL_SPEED
    wait: float = 0.0


class PlannedPush(NamedTuple):
    """A stroke that pushes, and what it is expected to do.

    Attributes:
        box: Where it is to leave the box.
        contact: Where the pusher is to touch the box last, as x + iy.
        rests_at: Seconds into the stroke at which the box comes to rest.
    """

    stroke: Stroke
    box: BoxPose
    contact: complex
    rests_at: float


class StrokePlanner:
    """Plans strokes for an arm that stands at ``joints``, and a box that lies at ``box``."""

    def __init__(
        self, workspace: Workspace, bias: BiasFilter, joints: Floats, box: BoxPose
    ) -> None:
        self._workspace, self._bias, self._box = workspace, bias, box
        self._rig, self._chain, self._pusher = workspace.rig, workspace.rig.chain, workspace.pusher
        self._joints = np.clip(joints, self._chain.lower, self._chain.upper)

    def home(self) -> Stroke | None:
        """The stroke that takes the arm home. None if the box is in the way."""
        legs = self._routes(self._box).between(self._joints, self._workspace.home)
        if legs is None:
            return None
        motion, _ = timed(self._chain, self._joints, legs)
        return Stroke(motion, _rows(np.array([self._box.position])), STILL)

    def pushing(self, pushes: list[ArcPush]) -> Generator[None, None, PlannedPush | None]:
        """Return the stroke that makes pushes on one face without a halt, or None if out of reach.

        It yields between its parts, so that a control loop can spread the work over its cycles.
        """
        poses, contacts = self._contacts(pushes)
        normals, end = pushes[0].normal(poses), BoxPose(poses.position[-1], poses.yaw[-1])
        standoff = STANDOFF + 1.5 * self._bias.deviation(contacts[0], normals[0])
        normals = np.r_[normals[0], normals, normals[-1]]
        gaps = np.r_[standoff, 0 * contacts[1:].real, -self._bias.shortfall, 1.5 * STANDOFF]
        on_face = np.r_[contacts[0], contacts, contacts[-1]]
        positions = self._bias.commanded(on_face - (gaps + self._pusher.radius) * normals)
        headings = np.angle(1j * normals) - self._bias.skew(pushes[0].face)
        for tool, seeds in self._grips(positions, headings):
            yield
            angles, met = self._workspace.solve(
                tool, positions, seeds, headings if self._pusher.sides else None
            )
            if not met.all():
                continue
            yield
            there = self._routes(self._box).between(self._joints, angles[0])
            if there is None:
                continue
            length = float(abs(np.diff(poses.position)).sum())
            away = yield from self._to_parking(angles[-1], end, _VIEW_MARGIN * length)
            if away is None:
                continue
            yield
            legs = [*there, *self._along(angles[1:], contacts), *away]
            motion, begun = timed(self._chain, self._joints, legs)
            leeway = math.hypot(*self._rig.box.size[:2]) / 2 + STILL
            stroke = Stroke(motion, _rows(poses.position), leeway, float(begun[len(there)]))
            rests_at = float(begun[len(there) + len(contacts)]) + BLEND + self._rig.lag
            return PlannedPush(stroke, end, complex(contacts[-1]), rests_at)
        return None

    def _contacts(self, pushes: list[ArcPush]) -> tuple[BoxPose, Numbers]:
        """The box's poses along the pushes, and where on its face the pusher is at each."""
        box, start = self._rig.box, self._box
        parts = [BoxPose([start.position], [start.yaw])]
        for push in pushes:
            count = math.ceil(max(abs(push.travel) / _STEP, abs(push.rotation) / _ROTATION_STEP))
            parts.append(push.part(np.arange(1, count + 1) / count).end(start))
            start = push.end(start)
        poses, first = BoxPose(*map(np.concatenate, zip(*parts, strict=True))), pushes[0]
        most = 0 if self._pusher.sides else _ON_THE_FACE * mechanics.half_depth(box, first.face + 1)
        lever = np.clip(self._bias.lever(first), -most, most)
        on_face = -mechanics.half_depth(box, first.face) + 1j * lever
        return poses, poses.position + on_face * first.normal(poses)

    def _grips(self, positions: Numbers, headings: Floats) -> list[tuple[Tool, Floats]]:
        """Each way to hold the pusher along a path: its tool and seeds. The nearest is first."""
        seeds = self._workspace.seeds(positions)
        if not self._pusher.sides:
            return [(self._pusher.centre, seeds)]
        roll = len(self._chain.leading) - 1
        lower, upper = (limit[roll] for limit in usable_range(self._chain))
        sense = -np.sign(self._chain.joints[roll].axis @ self._pusher.centre.down)
        grips = []
        for side in self._pusher.sides:
            rotations = np.unwrap(wrapped(headings - side.placed(self._chain, seeds).heading))
            for laps in (-1, 0, 1):
                rolled = seeds.copy()
                rolled[:, roll] += sense * rotations + math.tau * laps
                if lower < rolled[:, roll].min() and rolled[:, roll].max() < upper:
                    grips.append((side, rolled))
        return sorted(grips, key=lambda grip: abs(grip[1][0, roll] - self._joints[roll]))[:2]

    def _along(self, angles: Floats, contacts: Numbers) -> list[Leg]:
        """Up to the face, along the push, a wait for the servos to catch up, and back."""
        left = np.r_[np.cumsum(abs(np.diff(contacts))[::-1])[::-1], 0]
        speeds = np.where(left < _LAST_STRETCH, PUSH_SPEED / 2, PUSH_SPEED)
        legs = [Leg(pose, speed) for pose, speed in zip(angles[:-1], speeds, strict=True)]
        legs[-1] = legs[-1]._replace(wait=BLEND + self._rig.lag)
        return [*legs, Leg(angles[-1])]

    def _to_parking(
        self, start: Floats, box: BoxPose, margin: float
    ) -> Generator[None, None, list[Leg] | None]:
        """The legs to the nearest pose that leaves the box in view, or else home."""
        workspace, routes = self._workspace, self._routes(box)
        centre, box = self._pusher.centre, self._as_commanded(box)
        here = complex(*centre.placed(self._chain, start).point[:2])
        bearings = _PARKING_BEARINGS * (here - box.position) / abs(here - box.position)
        rings = max(self._rig.box.size[:2]) * np.array(_PARKING_RINGS)
        positions = (box.position + np.outer(rings, bearings)).ravel()
        positions = positions[workspace.depth(positions) > STANDOFF]
        # A position on another side of the box takes a detour over it.
        detour = abs(np.angle((positions - box.position) / (here - box.position))) > math.pi / 3
        positions = positions[np.argsort(abs(positions - here) + 2 * routes.rise * detour)]
        poses = workspace.seeds(positions)
        if self._pusher.sides:
            poses[:, len(self._chain.leading) - 1] = start[len(self._chain.leading) - 1]
        yield
        for pose in [*poses[in_view(workspace, poses, box, margin)][:3], workspace.home]:
            yield
            if (legs := routes.between(start, pose)) is not None:
                return legs
        return None

    def _routes(self, box: BoxPose) -> "_RoutePlanner":
        unsure = max(self._bias.deviation(box.position, direction) for direction in (1, 1j))
        return _RoutePlanner(self._workspace, self._as_commanded(box), STANDOFF + unsure)

    def _as_commanded(self, box: BoxPose) -> BoxPose:
        return BoxPose(self._bias.commanded(box.position), box.yaw - self._bias.heading)


class _RoutePlanner:
    """Finds ways round or over the box that keep ``margin`` from it, and clear of the table.

    ``box`` is its pose as the arm's model has it.
    """

    def __init__(self, workspace: Workspace, box: BoxPose, margin: float) -> None:
        self._workspace, self._box, self._margin = workspace, box, margin
        self._chain, self._size = workspace.rig.chain, workspace.rig.box.size
        self.rise = ENGAGED * self._size[2] + _OVER  # from the height for pushing

    def between(self, start: Floats, end: Floats) -> list[Leg] | None:
        """Straight there if that is clear, or else up and over. None if there is no way."""
        gaps, heights = self._clearances(np.array([start, end]))
        legs = []
        if gaps[0] < STANDOFF / 2:  # as after a stop in mid-push
            legs = [Leg(self._backed_off(start), _VERTICAL_SPEED, BLEND / 2)]
            start = legs[0].angles
            gaps[0] = self._clearances(start)[0]
        gap = min(self._margin, gaps.min() - _SLACK)
        floor = min((1 - ENGAGED) * self._size[2], heights.min()) - _SLACK
        if gap <= 0:
            return None
        if self._clear(np.array([start, end]), gap, floor):
            return [*legs, Leg(end)]
        for fraction in _RISES:
            rises = np.maximum((1 - ENGAGED) * self._size[2] + fraction * self.rise - heights, 0)
            above = self._shifted(np.array([start, end]), np.outer(rises, [0, 0, 1]))
            if self._clear(np.array([start, *above, end]), gap, floor):
                # The waits keep the blends, and servos that lag, from cutting the corners.
                lag = self._workspace.rig.lag
                up, over = Leg(above[0], _VERTICAL_SPEED, lag), Leg(above[1], wait=lag)
                return [*legs, up, over, Leg(end, _VERTICAL_SPEED)]
        return None

    def _shifted(self, angles: Floats, by: Floats) -> Floats:
        """Poses whose pushers have moved so far, with little change in the joints."""
        tool = self._workspace.pusher.centre
        positions = tool.placed(self._chain, angles).point + by
        return place_tool(self._chain, tool, positions, angles, angles, steps=3, upright=False)[0]

    def _backed_off(self, angles: Floats) -> Floats:
        """A pose a little away from the nearest face of the box, and higher."""
        x, y, _ = self._workspace.pusher.centre.placed(self._chain, angles).point
        rotation = np.exp(1j * self._box.yaw)
        at = (complex(x, y) - self._box.position) / rotation
        at_an_end = abs(at.real) - self._size[0] / 2 > abs(at.imag) - self._size[1] / 2
        away = (
            1.5 * STANDOFF * rotation * (np.sign(at.real) if at_an_end else 1j * np.sign(at.imag))
        )
        step = np.array([away.real, away.imag, STANDOFF])  # up too, as it may be over the box
        return np.asarray(self._shifted(angles[None], step)[0])

    def _clear(self, stops: Floats, gap: float, floor: float) -> bool:
        """Whether the straight legs between ``stops`` keep both of these clearances."""
        lengths = np.linalg.norm(np.diff(self._chain.position(stops), axis=0), axis=1)
        rotations = np.abs(np.diff(stops, axis=0)).max(axis=1)
        counts = np.maximum(lengths / _SPACING, rotations / _JOINT_SPACING).astype(int) + 2
        poses = np.vstack([*map(np.linspace, stops[:-1], stops[1:], counts)])
        fractions = np.concatenate([np.linspace(0, 1, count) for count in counts])
        arch = _ARCH * np.repeat(lengths, counts) * 4 * fractions * (1 - fractions)
        gaps, heights = self._clearances(poses)
        return bool(gaps.min() >= gap and (heights - arch).min() >= floor)

    def _clearances(self, angles: Floats) -> tuple[Floats, Floats]:
        """How far the arm is from the box, and from the table."""
        x, y, z = np.moveaxis(self._workspace.outline.points(angles), -2, 0)
        at = (x + 1j * y - self._box.position) * np.exp(-1j * self._box.yaw)
        length, width, height = self._size
        beyond = np.maximum([abs(at.real) - length / 2, abs(at.imag) - width / 2, z - height], 0)
        return np.sqrt((beyond**2).sum(axis=0).min(axis=-1)), z.min(axis=-1)


def viewpoints(rig: Rig) -> Floats:
    """Rows of x, y and z: the camera's position, or else two likely ones.

    Those are above the lane, and to its side away from the arm.
    """
    if rig.scene.camera_pose:
        return np.array([rig.scene.camera_pose[:3]])
    x, aside = 0.7 * rig.targets.max, -np.sign(rig.base_pose[1, 3]) * rig.lane.width / 2
    return np.array([[x, 0, rig.lane.length], [x, aside, rig.lane.length]])


def in_view(workspace: Workspace, angles: Floats, box: BoxPose, margin: float) -> Flags:
    """For each row of ``angles``, whether the arm leaves the marker on the box in view.

    Every link's shadow, as seen from the ``viewpoints``, must miss the box's top by ``margin``. Two
    convex shapes are apart if their projections on some axis are.
    """
    rig, outline = workspace.rig, workspace.outline
    length, width, height = rig.box.size
    top = np.abs(_AXES.real) * length / 2 + np.abs(_AXES.imag) * width / 2
    axes, points = _AXES * np.exp(1j * box.yaw), outline.points(angles)
    seen = np.ones(len(angles), bool)
    for eye in viewpoints(rig):
        spread = (eye[2] - height) / np.maximum(eye[2] - points[:, 2:], 0.01)
        shadows = eye[:2, None] + spread * (points[:, :2] - eye[:2, None])
        shadows -= [[box.position.real], [box.position.imag]]
        along = np.column_stack([axes.real, axes.imag]) @ shadows
        apart = np.minimum.reduceat(along, outline.starts, axis=2) > top[:, None] + margin
        seen &= apart.any(axis=1).all(axis=1)
    return seen


def timed(chain: Chain, start: Floats, legs: list[Leg]) -> tuple[Trajectory, Floats]:
    """The trajectory along the legs from rest to rest, and the earliest time that each begins.

    It is the moving average, over ``BLEND``, of a motion that takes each leg at a constant speed.
    """
    spans = np.column_stack([_durations(chain, start, legs), [leg.wait for leg in legs]])
    corners = _KNOT + np.cumsum([0, *spans.ravel()])
    stops = np.array([start, *(leg.angles for leg in legs for _ in range(2))])
    window, stride = round(BLEND / _FINE), round(_KNOT / _FINE)
    knots = stride * np.arange(1, np.ceil((corners[-1] + BLEND) / _KNOT) + 1).astype(int)
    fine = _FINE * np.arange(-window, knots[-1] + 1)
    sharp = np.column_stack([np.interp(fine, corners, joint) for joint in stops.T])
    summed = np.cumsum(sharp, axis=0) - sharp / 2
    positions = (summed[knots + window] - summed[knots]) / window
    velocities = (sharp[knots + window] - sharp[knots]) / BLEND
    positions[[0, -1]], velocities[[0, -1]] = stops[[0, -1]], 0.0
    return Trajectory(chain.names, _FINE * knots, positions, velocities), corners[:-1:2]


def _durations(chain: Chain, start: Floats, legs: list[Leg]) -> Floats:
    """How long each leg takes, without its wait."""
    stops = np.array([start, *(leg.angles for leg in legs)])
    moves = np.diff(stops, axis=0)
    tips = chain.position(stops[:-1] + np.linspace(0, 1, _PIECES + 1)[:, None, None] * moves)
    lengths = _PIECES * np.linalg.norm(np.diff(tips, axis=0), axis=2).max(axis=0)
    turning = np.abs(moves / (_JOINT_FRACTION * chain.max_velocity)).max(axis=1)
    return np.asarray(np.maximum(lengths / [leg.speed for leg in legs], turning))


def _rows(positions: Numbers) -> Floats:
    return np.column_stack([positions.real, positions.imag])
