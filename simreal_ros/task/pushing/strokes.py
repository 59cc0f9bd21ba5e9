"""Builds a stroke: to the box, a push, back from it, and on to where the camera sees the box."""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats, Numbers
from simreal_ros.robot.inverse_kinematics import Tool, usable_range
from simreal_ros.robot.kinematics import wrapped
from simreal_ros.task.pushing import mechanics, timing
from simreal_ros.task.pushing.bias import Bias
from simreal_ros.task.pushing.mechanics import ArcPush, Pose
from simreal_ros.task.pushing.routes import Routes, in_view
from simreal_ros.task.pushing.stroke import PUSH_SPEED, STILL, Stroke
from simreal_ros.task.pushing.timing import Leg
from simreal_ros.task.pushing.workspace import STANDOFF, Workspace

_STEP, _TURN_STEP = 0.012, 0.15  # m and rad between two poses of a push
_LAST_STRETCH = 0.008  # m that are pushed at half the speed, so that the box does not coast
_ON_THE_FACE = 0.85  # of half its width: the most lever
_LOOKOUT_RINGS = (1.1, 1.6, 2.2, 3.0)  # boxes from the box
_LOOKOUT_BEARINGS = np.exp(2j * np.pi * np.arange(12) / 12)
_VIEW_MARGIN = 0.1  # of a push's length, by which the box may end elsewhere


class Pushed(NamedTuple):
    """A stroke, where it is to leave the box and the pusher, and when the box comes to rest."""

    stroke: Stroke
    box: Pose
    contact: complex
    rests_at: float


class Strokes:
    """For an arm that stands at ``joints``, and a box that lies at ``box``."""

    def __init__(self, workspace: Workspace, bias: Bias, joints: Floats, box: Pose) -> None:
        self._workspace, self._bias, self._box = workspace, bias, box
        self._rig, self._chain, self._pusher = workspace.rig, workspace.rig.chain, workspace.pusher
        self._joints = np.clip(joints, self._chain.lower, self._chain.upper)

    def home(self) -> Stroke | None:
        """None if the box is in the way."""
        legs = self._routes(self._box).between(self._joints, self._workspace.home)
        if legs is None:
            return None
        motion, _ = timing.timed(self._chain, self._joints, legs)
        return Stroke(motion, _rows(np.array([self._box.place])), STILL)

    def pushing(self, pushes: list[ArcPush]) -> Generator[None, None, Pushed | None]:
        """Pushes on one face, without a halt. None if they are out of reach. It pauses at times."""
        poses, contacts = self._contacts(pushes)
        normals, end = pushes[0].normal(poses), Pose(poses.place[-1], poses.yaw[-1])
        standoff = STANDOFF + 1.5 * self._bias.deviation(contacts[0], normals[0])
        normals = np.r_[normals[0], normals, normals[-1]]
        gaps = np.r_[standoff, 0 * contacts[1:].real, -self._bias.shortfall, 1.5 * STANDOFF]
        places = np.r_[contacts[0], contacts, contacts[-1]] - (gaps + self._pusher.radius) * normals
        places = self._bias.commanded(places)
        headings = np.angle(1j * normals) - self._bias.skew(pushes[0].face)
        for tool, seeds in self._grips(places, headings):
            yield
            angles, met = self._workspace.solve(
                tool, places, seeds, headings if self._pusher.sides else None
            )
            if not met.all():
                continue
            yield
            there = self._routes(self._box).between(self._joints, angles[0])
            if there is None:
                continue
            length = float(abs(np.diff(poses.place)).sum())
            away = yield from self._to_lookout(angles[-1], end, _VIEW_MARGIN * length)
            if away is None:
                continue
            yield
            legs = [*there, *self._along(angles[1:], contacts), *away]
            motion, begun = timing.timed(self._chain, self._joints, legs)
            leeway = math.hypot(*self._rig.box.size[:2]) / 2 + STILL
            stroke = Stroke(motion, _rows(poses.place), leeway, float(begun[len(there)]))
            rests_at = float(begun[len(there) + len(contacts)]) + timing.BLEND + self._rig.lag
            return Pushed(stroke, end, complex(contacts[-1]), rests_at)
        return None

    def _contacts(self, pushes: list[ArcPush]) -> tuple[Pose, Numbers]:
        """The box's poses along the pushes, and where on its face the pusher is at each."""
        box, parts, start = self._rig.box, [Pose([self._box.place], [self._box.yaw])], self._box
        for push in pushes:
            count = math.ceil(max(abs(push.travel) / _STEP, abs(push.turn) / _TURN_STEP))
            parts.append(push.part(np.arange(1, count + 1) / count).end(start))
            start = push.end(start)
        poses, first = Pose(*map(np.concatenate, zip(*parts, strict=True))), pushes[0]
        most = 0 if self._pusher.sides else _ON_THE_FACE * mechanics.half_depth(box, first.face + 1)
        lever = np.clip(self._bias.lever(first), -most, most)
        on_face = -mechanics.half_depth(box, first.face) + 1j * lever
        return poses, poses.place + on_face * first.normal(poses)

    def _grips(self, places: Numbers, headings: Floats) -> list[tuple[Tool, Floats]]:
        """Each way to hold the pusher along a path: its tool and seeds. The nearest is first."""
        seeds = self._workspace.seeds(places)
        if not self._pusher.sides:
            return [(self._pusher.centre, seeds)]
        roll = len(self._chain.leading) - 1
        lower, upper = (limit[roll] for limit in usable_range(self._chain))
        sense = -np.sign(self._chain.joints[roll].axis @ self._pusher.centre.down)
        grips = []
        for side in self._pusher.sides:
            turns = np.unwrap(wrapped(headings - side.placed(self._chain, seeds).heading))
            for laps in (-1, 0, 1):
                rolled = seeds.copy()
                rolled[:, roll] += sense * turns + math.tau * laps
                if lower < rolled[:, roll].min() and rolled[:, roll].max() < upper:
                    grips.append((side, rolled))
        return sorted(grips, key=lambda grip: abs(grip[1][0, roll] - self._joints[roll]))[:2]

    def _along(self, angles: Floats, contacts: Numbers) -> list[Leg]:
        """Up to the face, along the push, a wait for the servos to catch up, and back."""
        left = np.r_[np.cumsum(abs(np.diff(contacts))[::-1])[::-1], 0]
        speeds = np.where(left < _LAST_STRETCH, PUSH_SPEED / 2, PUSH_SPEED)
        legs = [Leg(pose, speed) for pose, speed in zip(angles[:-1], speeds, strict=True)]
        legs[-1] = legs[-1]._replace(wait=timing.BLEND + self._rig.lag)
        return [*legs, Leg(angles[-1])]

    def _to_lookout(
        self, start: Floats, box: Pose, margin: float
    ) -> Generator[None, None, list[Leg] | None]:
        """To the nearest pose that leaves the box in view, or else home."""
        workspace, routes = self._workspace, self._routes(box)
        centre, box = self._pusher.centre, self._as_commanded(box)
        here = complex(*centre.placed(self._chain, start).point[:2])
        bearings = _LOOKOUT_BEARINGS * (here - box.place) / abs(here - box.place)
        rings = max(self._rig.box.size[:2]) * np.array(_LOOKOUT_RINGS)
        places = (box.place + np.outer(rings, bearings)).ravel()
        places = places[workspace.depth(places) > STANDOFF]
        # A place on another side of the box takes a detour over it.
        detour = abs(np.angle((places - box.place) / (here - box.place))) > math.pi / 3
        places = places[np.argsort(abs(places - here) + 2 * routes.rise * detour)]
        poses = workspace.seeds(places)
        if self._pusher.sides:
            poses[:, len(self._chain.leading) - 1] = start[len(self._chain.leading) - 1]
        yield
        for pose in [*poses[in_view(workspace, poses, box, margin)][:3], workspace.home]:
            yield
            if (legs := routes.between(start, pose)) is not None:
                return legs
        return None

    def _routes(self, box: Pose) -> Routes:
        unsure = max(self._bias.deviation(box.place, direction) for direction in (1, 1j))
        return Routes(self._workspace, self._as_commanded(box), STANDOFF + unsure)

    def _as_commanded(self, box: Pose) -> Pose:
        return Pose(self._bias.commanded(box.place), box.yaw - self._bias.heading)


def _rows(places: Numbers) -> Floats:
    return np.column_stack([places.real, places.imag])
