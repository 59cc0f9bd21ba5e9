"""One job of slow pushing: look, plan, hand out a stroke, and look again."""

import math
from collections import deque
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats, Numbers
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import MAX_POSE_AGE, PlanarPose, symmetry
from simreal_ros.robot.kinematics import wrapped
from simreal_ros.task.pushing import mechanics
from simreal_ros.task.pushing.bias import BiasFilter
from simreal_ros.task.pushing.goal import Goal
from simreal_ros.task.pushing.mechanics import ArcPush, BoxPose
from simreal_ros.task.pushing.motion import PlannedPush, StrokePlanner
from simreal_ros.task.pushing.search import PushPlan, PushSearch
from simreal_ros.task.pushing.stroke import Ending, Outcome, Stroke
from simreal_ros.task.pushing.workspace import STANDOFF, Workspace

_PATIENCE = 2.0  # s that it waits to see the box at rest
_MOST_PUSHES = 20
_AT_HOME = 0.05  # rad
_LATENCY = 0.15  # s that a pose may be late
_AIM, _LAST_AIM = 0.65, 0.85  # fractions of the tolerances: at first, and before it gives up
_MOST_IDLE_PUSHES = 3  # in a row, that were to move the box far and did not
_MOST_VEER = math.radians(12)  # that an error of one deviation may turn the box, in one push
_SAFE_ON_THE_FENCE = 0.3  # of half its width: the deviation with which a push may be of any length
_SLIPPED_OFF = math.radians(35)  # by which a box has turned more than it was to

_WINDOW = 0.6  # s of poses that are averaged, at most
_ENOUGH, _FEWEST = 8, 3  # poses; a slow camera's few will do once they span half the window
_GLITCH = 4.0  # times the median distance from the median, beyond which a pose is left out


class _LastPush(NamedTuple):
    start: BoxPose
    push: ArcPush
    pushed: PlannedPush


class Pushing:
    """Pushes the box to a goal with feedback, and then takes the arm home.

    It does no I/O, and reads no clock. Give it every pose with ``see``. Whenever no stroke is under
    way, call ``step``. Planning is spread over several calls, so a control loop can make them.

    Args:
        rig: The arm, the lane and the box.
        goal: Where the box is to go.

    Attributes:
        pushes: How many strokes that push it has handed out.

    Raises:
        InputError: If the goal is not valid, or the rig fails ``check_pushing``.

    Examples:
        With functions of your own for the clock, the arm and the camera:

            pushing = Pushing(rig, Goal(x=0.15, y=0.02, yaw=0.0))
            while not isinstance(step := pushing.step(now(), joints()), Outcome):
                if step:
                    follow(step.trajectory)
                for arrived, pose in new_poses():
                    pushing.see(arrived, pose)
    """

    def __init__(self, rig: Rig, goal: Goal) -> None:
        goal.check()
        self.goal, self.pushes = goal, 0
        self._rig, self._workspace = rig, Workspace.of(rig)
        self._bias, self._sightings = BiasFilter(rig), Sightings(rig, goal.period(rig.box))
        self._box: BoxPose | None = None
        self._last: _LastPush | None = None
        self._planning: Generator[None, None, Stroke | Outcome] | None = None
        self._outcome: Outcome | None = None  # once the arm is on its way home
        self._rests_at = -math.inf
        self._looking_since: float | None = None
        self._idle_pushes = 0

    def see(self, now: float, pose: PlanarPose) -> None:
        """Take a measured pose of the box.

        Args:
            now: When the pose arrived, in seconds, on the same clock as for ``step``.
            pose: The box's pose in the lane's frame.
        """
        self._sightings.add(now, pose)

    def step(self, now: float, joints: Floats) -> Stroke | Outcome | None:
        """Go on looking or planning, and hand out a stroke when one is ready.

        Args:
            now: The time in seconds.
            joints: The arm's joint positions, in the order of ``rig.chain.names``.

        Returns:
            The next stroke to follow, or the outcome once the job is over. None means that it is
            still looking or planning: call again.
        """
        if self._outcome:
            return self._outcome
        if self._planning is None:
            yaw = self._last.pushed.box.yaw if self._last else 0.0
            if (box := self._sightings.resting(now, self._rests_at, yaw)) is None:
                return self._wait(now)
            self._box, self._looking_since = box, None
            self._planning = self._plan(box, np.array(joints, dtype=float))
        try:
            return next(self._planning)
        except StopIteration as planned:
            self._planning = None
            if self._last:
                self._rests_at = now + self._last.pushed.rests_at + _LATENCY
            result: Stroke | Outcome = planned.value
            return result

    def _wait(self, now: float) -> Outcome | None:
        if self._looking_since is None:
            self._looking_since = now
        if now - self._looking_since > _PATIENCE:
            state = "been seen" if self._sightings.lost(now) else "been seen at rest"
            self._outcome = self._ended(
                Ending.UNSEEN, f"the box has not {state} for {_PATIENCE:g} s"
            )
        return self._outcome

    def _plan(self, box: BoxPose, joints: Floats) -> Generator[None, None, Stroke | Outcome]:
        if self._last:
            self._learn(self._last, box)
        self._last, strokes = None, StrokePlanner(self._workspace, self._bias, joints, box)
        if self._within(box, _AIM + (_LAST_AIM - _AIM) * min(2 * self.pushes / _MOST_PUSHES, 1)):
            return self._go_home(strokes, joints, Ending.DONE)
        if self._workspace.room(complex(self.goal.x, self.goal.y)) < -2 * STANDOFF:
            reason = f"the arm could not get round a box at ({self.goal.x:.3f}, {self.goal.y:.3f})"
            return self._go_home(strokes, joints, Ending.OUT_OF_REACH, reason)
        if self._idle_pushes >= _MOST_IDLE_PUSHES:
            reason = "the box does not move when pushed: is it stuck, or the rig out of alignment?"
            return self._go_home(strokes, joints, Ending.NO_PROGRESS, reason)
        if self.pushes >= _MOST_PUSHES:
            reason = f"after {self.pushes} pushes, {self._errors(box)}. Run `simreal align`"
            return self._go_home(strokes, joints, Ending.NO_PROGRESS, reason)

        pusher = complex(*self._workspace.pusher.centre.placed(self._rig.chain, joints).point[:2])
        for plan in (yield from PushSearch(self._workspace, self.goal, box, pusher).plans()):
            pushes = self._first_stroke(plan, box)
            if pushed := (yield from strokes.pushing(pushes)):
                self._last, self.pushes = _LastPush(box, pushes[0], pushed), self.pushes + 1
                return pushed.stroke
        yield  # the way home is planned in a call of its own
        if self._within(box, _LAST_AIM):
            return self._go_home(strokes, joints, Ending.DONE)
        x, y, _ = _planar(box)
        reason = (
            f"the arm cannot get behind the box at ({x:.3f}, {y:.3f}) to push it to "
            f"({self.goal.x:.3f}, {self.goal.y:.3f}): {self._errors(box)}"
        )
        return self._go_home(strokes, joints, Ending.OUT_OF_REACH, reason)

    def _first_stroke(self, plan: PushPlan, box: BoxPose) -> list[ArcPush]:
        """As much of a plan as the box can be trusted to follow unseen."""
        first, size, pusher = plan.pushes[0], self._rig.box, self._workspace.pusher
        normal, longest = first.normal(box), mechanics.divergence_length(size, first.face)
        if not pusher.sides:
            unsure = self._bias.lever_deviation(box.position, normal, first)
            veer = _MOST_VEER * mechanics.half_depth(size, first.face)
            longest *= min(math.log1p(veer / unsure), 1.5)
        elif (
            self._bias.deviation(box.position, 1j * normal) < _SAFE_ON_THE_FENCE * pusher.half_width
        ):
            same = [push.face == first.face for push in plan.pushes]
            return plan.pushes[: [*same, False].index(False)]
        return [first.part(min(longest / abs(first.travel), 1))]

    def _learn(self, last: _LastPush, box: BoxPose) -> None:
        """Update the bias filter from where the last push left the box."""
        push, contact, size = last.push, last.pushed.contact, self._rig.box
        meant = abs(last.pushed.box.position - last.start.position)
        moved = abs(box.position - last.start.position)
        idle = moved < min(meant / 4, self._rig.tracking.moved / 2)
        self._idle_pushes = self._idle_pushes + (meant > self._rig.tracking.moved) if idle else 0
        self._bias.drift(moved)
        normal, more = push.normal(box), box.yaw - last.pushed.box.yaw
        touch = (contact - box.position) / normal
        depth, half_width = mechanics.half_depth(size, push.face + np.arange(2))
        further = -touch.real - depth
        if abs(touch.imag) > half_width or abs(further) > depth / 1.5 or abs(more) > _SLIPPED_OFF:
            return  # the box has left the pusher, and says nothing of where that was
        askew = self._workspace.pusher.half_width * abs(more)  # then one end of a fence pushed
        self._bias.see_depth(contact, normal, further - askew / 2, askew / 2)
        if not self._workspace.pusher.sides:
            self._bias.see_point_rotation(contact, normal, push, more)
        elif not idle:
            self._bias.see_fence_rotation(push, more)

    def _go_home(
        self, strokes: StrokePlanner, joints: Floats, ending: Ending, reason: str = ""
    ) -> Stroke | Outcome:
        self._outcome = self._ended(ending, reason)
        if np.abs(joints - self._workspace.home).max() < _AT_HOME:
            return self._outcome
        if stroke := strokes.home():
            return stroke
        self._outcome = self._ended(Ending.OUT_OF_REACH, "the box is in the way of the arm's home")
        return self._outcome

    def _within(self, box: BoxPose, fraction: float) -> bool:
        distance, angle = self.goal.errors(_planar(box), self._rig.box)
        return (
            distance <= fraction * self.goal.tolerance
            and angle <= fraction * self.goal.yaw_tolerance
        )

    def _errors(self, box: BoxPose) -> str:
        distance, angle = self.goal.errors(_planar(box), self._rig.box)
        turned = "" if self.goal.yaw is None else f" and {math.degrees(angle):.0f}°"
        return f"it is {1000 * distance:.0f} mm{turned} from its goal"

    def _ended(self, ending: Ending, reason: str) -> Outcome:
        return Outcome(ending, reason, _planar(self._box) if self._box else None, self.pushes)


class Sightings:
    """Estimates where the box rests, from the camera's recent noisy poses.

    Yaws that differ by ``period`` count as the same. Times are in seconds.
    """

    def __init__(self, rig: Rig, period: float) -> None:
        self._rig, self._period = rig, period
        self._seen: deque[tuple[float, float, float, float]] = deque()

    def add(self, now: float, pose: PlanarPose) -> None:
        """Take a pose, unless it is not finite, and forget those that are too old."""
        if np.isfinite(pose).all():
            self._seen.append((now, *pose))
        while self._seen and self._seen[0][0] < now - _WINDOW:
            self._seen.popleft()

    def lost(self, now: float) -> bool:
        """Whether no fresh pose has come."""
        return not self._seen or now - self._seen[-1][0] > MAX_POSE_AGE

    def resting(self, now: float, since: float, near_yaw: float) -> BoxPose | None:
        """The robust mean of the poses after ``since``. None if they are too few, or moving.

        Of the yaws that count as the same, it has that nearest to ``near_yaw``.
        """
        rows = [row for row in self._seen if row[0] >= since]
        if self.lost(now) or len(rows) < _FEWEST:
            return None
        times, xs, ys, yaws = np.array(rows).T
        if len(rows) < _ENOUGH and times[-1] - times[0] < _WINDOW / 2:
            return None
        positions, third = xs + 1j * ys, len(rows) // 3
        if abs(_median(positions[:third]) - _median(positions[-third:])) > self._rig.tracking.moved:
            return None
        off, alike = abs(positions - _median(positions)), symmetry(self._rig.box)
        sound = off <= _GLITCH * np.median(off)
        # A pose that mistakes one face for another spoils only the rough mean.
        rough = _mean_angle(yaws[sound], self._period)
        yaw = rough + _mean_angle(yaws[sound] - rough, alike)
        turned = float(wrapped(yaw - near_yaw, self._period))
        return BoxPose(complex(positions[sound].mean()), near_yaw + turned)


def _mean_angle(angles: Floats, period: float) -> float:
    return float(np.angle(np.exp(2j * np.pi * angles / period).sum()) * period / (2 * np.pi))


def _median(positions: Numbers) -> complex:
    return complex(np.median(positions.real), np.median(positions.imag))


def _planar(box: BoxPose) -> PlanarPose:
    return PlanarPose(box.position.real, box.position.imag, box.yaw)
