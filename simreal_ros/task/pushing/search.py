"""Finds the quickest sequence of one to three pushes to a goal. Only its first is carried out.

One arc is the logarithm of the displacement. Two are linear in their lengths, once the rotation has
been split between them. Three begin with an arc from a fixed set. Each is clipped to what the
pusher can do, and the error that then remains is priced in seconds, like the strokes.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats, Numbers
from simreal_ros.robot.kinematics import wrapped
from simreal_ros.task.pushing import mechanics
from simreal_ros.task.pushing.goal import Goal
from simreal_ros.task.pushing.mechanics import ArcPush, BoxPose
from simreal_ros.task.pushing.stroke import PUSH_SPEED, TIP_SPEED
from simreal_ros.task.pushing.workspace import STANDOFF, Workspace

_MOST_SLIP = math.tan(math.radians(10))  # between the force and the face's normal
_MOST_ROTATION = math.radians(75)
_FENCE_LEVER, _POINT_LEVER = 0.7, 0.6  # fractions of half the fence, and of half the face
_SPLITS = np.linspace(-1, 1, 25) * np.abs(np.linspace(-1, 1, 25)) * _MOST_ROTATION
_FREE_ROTATIONS = np.linspace(-1, 1, 15) * np.abs(np.linspace(-1, 1, 15)) * _MOST_ROTATION
# Prices in seconds: of a stroke; of a miss by the whole tolerance; of a metre at the most lever;
# and of a metre by which the box strays to where a side of it is out of reach.
_STROKE, _MISS, _STRAIN, _STRAYING = 2.0, 5.0, 20.0, 150.0
_GOOD_MISS = 1.5  # s. If the best of one and two pushes misses by more, three are tried
_SHORTEST = 5e-4  # m
_KEPT = 400  # plans, of those that miss least, which are checked against the arm's reach


class PushPlan(NamedTuple):
    """A sequence of pushes, with its ``cost`` in seconds.

    ``miss`` is the part of that cost which prices the error that it leaves.
    """

    pushes: list[ArcPush]
    cost: float
    miss: float


class PushSearch:
    """The search from one ``start`` of the box. ``pusher`` is where the pusher is, as x + iy."""

    def __init__(self, workspace: Workspace, goal: Goal, start: BoxPose, pusher: complex) -> None:
        self._workspace, self._box, self._goal = workspace, workspace.rig.box, goal
        self._start, self._pusher, self._position = start, pusher, complex(goal.x, goal.y)
        self._period = goal.period(self._box)
        self._room = min(0.0, *workspace.room(np.array([start.position, self._position])))
        self._most_miss = float(self._miss(start)) / 2  # a plan that leaves more is no progress

    def plans(self) -> Generator[None, None, list[PushPlan]]:
        """Return the best plan that begins on each face, the cheapest first.

        It yields between its parts, so that a control loop can spread the work over its cycles.
        """
        found = self._priced(self._one_arc(self._start)) + self._priced(self._two_arcs(self._start))
        if not found or min(found, key=_cost).miss > _GOOD_MISS:
            for face in range(4):
                yield
                found += self._priced(self._three_arcs(face))
        best = {plan.pushes[0].face: plan for plan in sorted(found, key=_cost, reverse=True)}
        return sorted(best.values(), key=_cost)

    def _rotations(self, start: BoxPose) -> Floats:
        """The rotations that would meet the goal, along a new last axis."""
        if self._goal.yaw is None:
            return np.asarray(np.zeros_like(start.yaw)[..., None] + _FREE_ROTATIONS)
        least = wrapped(self._goal.yaw - start.yaw, self._period)
        return np.asarray(least[..., None] + self._period * np.arange(-1, 2))

    def _one_arc(self, start: BoxPose) -> list[ArcPush]:
        rotations = self._rotations(start)[:, None] * np.linspace(
            0, 1, 9
        )  # a part may be near enough
        face, rotation = (grid.ravel() for grid in np.meshgrid(np.arange(4), rotations))
        ahead = ArcPush(face, 1.0, rotation).end(start).position - start.position
        return [self._clipped(ArcPush(face, (self._position - start.position) / ahead, rotation))]

    def _two_arcs(self, start: BoxPose, splits: Floats = _SPLITS) -> list[ArcPush]:
        """From one start, or from each of many: the pushes of each start then lie together."""
        totals = np.atleast_2d(self._rotations(start))
        if self._goal.yaw is None:
            totals = totals[:, 1::3]
        grids = np.meshgrid(
            *map(np.arange, totals.shape), range(4), range(4), splits, indexing="ij"
        )
        index, total, face, next_face, split = (grid.ravel() for grid in grids)
        start = BoxPose(np.atleast_1d(start.position)[index], np.atleast_1d(start.yaw)[index])
        total = totals[index, total]
        first, second = (
            ArcPush(face, 1.0, total / 2 + split),
            ArcPush(next_face, 1.0, total / 2 - split),
        )
        one = first.end(BoxPose(0j, start.yaw)).position
        other = second.end(BoxPose(0j, start.yaw + first.rotation)).position
        with np.errstate(divide="ignore", invalid="ignore"):
            length = ((self._position - start.position) / other).imag / (one / other).imag
        length = np.nan_to_num(length).clip(0, self._workspace.rig.lane.length)
        first = self._clipped(first._replace(travel=length + 0j))
        middle = first.end(start)
        second = ArcPush(next_face, 1.0, total - first.rotation)
        ahead = second.end(middle).position - middle.position
        return [
            first,
            self._clipped(second._replace(travel=(self._position - middle.position) / ahead)),
        ]

    def _three_arcs(self, face: int) -> list[ArcPush]:
        lengths = max(self._box.size[:2]) * np.array([0.1, 0.25, 0.5, 1.0])
        travel, rotation = (grid.ravel() for grid in np.meshgrid(lengths, [-math.pi, 0, math.pi]))
        first = self._clipped(ArcPush(np.full(len(rotation), face), travel + 0j, rotation))
        rest = self._two_arcs(first.end(self._start), _SPLITS[::3])
        return [
            ArcPush(*(np.repeat(part, len(rest[0].face) // len(rotation)) for part in first)),
            *rest,
        ]

    def _most_lever(self, face: Numbers) -> Numbers:
        fence = _FENCE_LEVER * self._workspace.pusher.half_width
        return fence or _POINT_LEVER * mechanics.half_depth(self._box, face + 1)

    def _clipped(self, push: ArcPush) -> ArcPush:
        """The nearest push whose force is within the friction cone, and acts on the pusher."""
        forward, depth = np.maximum(push.travel.real, 0), mechanics.half_depth(self._box, push.face)
        left = np.clip(push.travel.imag, -_MOST_SLIP * forward, _MOST_SLIP * forward)
        squared = mechanics.squared_radius(self._box)
        straight, bend = -depth * left / squared, self._most_lever(push.face) * forward / squared
        rotation = np.clip(push.rotation, straight - bend, straight + bend).clip(
            -_MOST_ROTATION, _MOST_ROTATION
        )
        return ArcPush(push.face, forward + 1j * left, rotation)

    def _miss(self, end: BoxPose) -> Floats:
        """The price, in seconds, of ending at these poses."""
        goal = self._goal
        squares = (abs(end.position - self._position) / goal.tolerance) ** 2
        if goal.yaw is not None:
            squares += (wrapped(end.yaw - goal.yaw, self._period) / goal.yaw_tolerance) ** 2
        return np.asarray(_MISS * squares)

    def _priced(self, pushes: list[ArcPush]) -> list[PushPlan]:
        """The cheapest sequence within reach that begins on each face."""
        end = self._start
        for push in pushes:
            end = push.end(end)
        miss = self._miss(end)
        trifling = np.any([push.travel.real < _SHORTEST for push in pushes], axis=0)
        miss[trifling | (miss > self._most_miss)] = np.inf
        kept = np.argsort(miss + sum(abs(push.travel) for push in pushes) / PUSH_SPEED)[:_KEPT]
        pushes, miss = [ArcPush(*(part[kept] for part in push)) for push in pushes], miss[kept]
        cost, plans = miss + self._seconds(pushes), []
        for face in range(4):
            costs = np.where(pushes[0].face == face, cost, np.inf)
            if np.isfinite(costs[best := costs.argmin()]):
                chosen = [ArcPush(*(part[best].item() for part in push)) for push in pushes]
                plans.append(PushPlan(chosen, float(cost[best]), float(miss[best])))
        return plans

    def _seconds(self, pushes: list[ArcPush]) -> Floats:
        """Each sequence's time and penalties. It is infinite for one that is out of reach."""
        workspace, box = self._workspace, self._box
        start, pusher, face = self._start, self._pusher, -1
        seconds = np.zeros(len(pushes[0].face))
        for push in pushes:
            fractions = np.array([0, 0.5, 1])[:, None]
            poses, lever = push.part(fractions).end(start), push.lever(box)
            behind = mechanics.half_depth(box, push.face) + workspace.pusher.radius
            behind = behind + 2 * STANDOFF * (fractions == 0)
            positions = poses.position - behind * push.normal(poses)
            goes_on = (push.face == face) & bool(workspace.pusher.sides)
            strain = _STRAIN * (lever / self._most_lever(push.face)) ** 2
            seconds += np.where(goes_on, 0.2, _STROKE + abs(positions[0] - pusher) / TIP_SPEED)
            seconds += abs(push.travel) * (1 / PUSH_SPEED + strain)
            seconds += _STRAYING * np.maximum(self._room - workspace.room(poses.position).min(0), 0)
            seconds[workspace.depth(positions).min(axis=0) < 0] = np.inf
            start, pusher, face = push.end(start), positions[-1], push.face
        return seconds


def _cost(plan: PushPlan) -> float:
    return plan.cost
