"""The backend's side of the trial loop: each step is requested, offered and concluded.

The guard and the simulators share it, so that a box is fetched by the same rules everywhere.
"""

import math
from collections import deque
from typing import Protocol

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.clearance import Clearance
from simreal_ros.drivers.mover import MotionWatch
from simreal_ros.drivers.task import Next, Task
from simreal_ros.pushing.records.push import Call, Execution, Fetch, TrialRequest
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.trials.box_watch import BoxWatch
from simreal_ros.pushing.trials.slow_push import SlowPush, SlowPushResult, goal_on_the_lane
from simreal_ros.pushing.trials.unattended import Unattended
from simreal_ros.task.pushing.goal import Goal
from simreal_ros.task.pushing.workspace import check_pushing

Event = TrialRequest | Execution | Fetch | Call


class StrokePlayer(Protocol):
    """Whatever plays the strokes. ``watch`` is that of the one under way."""

    watch: MotionWatch | None

    @property
    def positions(self) -> Floats:
        """The joints' latest measured positions."""

    def stroke(self, watch: MotionWatch) -> None:
        """Starts a stroke, or raises InputError."""

    def halt(self) -> None:
        """Ends the stroke, and holds the arm where it is."""


class TrialSequencer(Task):
    """Keeps track of the step that is due, and runs the slow pushes that are part of it.

    Attributes:
        pending: The request for the step that is waiting, or under way.
        events: What the other nodes have yet to hear: a TrialRequest once a strike may come, its
            Execution, and each Fetch and Call.
        unattended: None unless the arm ``fetches`` the box.
        corrects: Whether a policy may ask for slow pushes.
    """

    unattended: Unattended | None

    def __init__(
        self, rig: Rig, box: BoxWatch | None, clearance: Clearance, fetches: bool, corrects: bool
    ) -> None:
        if fetches or corrects:
            check_pushing(rig)
            if box is None:
                raise InputError("slow pushing needs a tracker that follows the box")
        self._rig, self._box, self._clearance, self.corrects = rig, box, clearance, corrects
        self.events: deque[Event] = deque()
        self.unattended = Unattended(rig, box, self.events.append) if fetches and box else None
        self.pending: TrialRequest | None = None
        self.given_up = False  # whether that step only waits to be refused
        self._offered: TrialRequest | None = None  # the step that a policy may answer
        self._lay = PlanarPose(0.0)  # the box, when that was offered
        self._push: SlowPush | None = None
        self._fetching = False

    @property
    def has_step(self) -> bool:
        """Whether a request is ``pending``."""
        return self.pending is not None

    @property
    def mid_trial(self) -> bool:
        """Whether that request is for a step after a trial's first."""
        return bool(self.pending and self.pending.step > 1)

    @property
    def pushing(self) -> bool:
        """Whether a slow push is under way."""
        return self._push is not None

    @property
    def is_withdrawn(self) -> bool:
        """Whether an arm that would move by itself lacks the permission."""
        return self.unattended is not None and not self.unattended.permitted

    def request(self, request: TrialRequest) -> None:
        """Takes the orchestrator's request for the next step."""
        self.pending, self.given_up = request, self.given_up and request == self._offered
        if self._box:
            self._box.expect(request, self.corrects)
        if self.unattended:
            self.unattended.request(request)

    def next(self, now: float) -> Next:
        """What an unattended arm does now, while a step waits. A fetch is begun here."""
        assert self.unattended is not None
        step = self.unattended.next(now)
        if step is Next.FETCH:
            self._begin(self.unattended.mark, now, fetching=True)
        elif step is Next.CALL:
            self.give_up_later_step()
        return step

    def offer(self) -> None:
        """Lets the policy take the step that is waiting."""
        assert self.pending is not None
        self._offered = self.pending
        offer = self.pending.seen_at(self._box.pose) if self._box else self.pending
        self._lay = offer.box
        self.events.append(offer)

    def give_up_later_step(self) -> None:
        """Offers a step after the first, only to refuse whatever answers. That ends its trial."""
        if self.pending and self.pending.step > 1 and self._offered != self.pending:
            self._offered, self.given_up = self.pending, True
            self.events.append(self.pending)

    def conclude(self, problem: str) -> None:
        """Ends the step that was offered, if any."""
        if self._offered:
            self.events.append(Execution(self._offered.trial, problem))
            if self.unattended and self._offered.step == 1:
                self.unattended.conclude_strike(problem)
            if self.pending == self._offered:
                self.pending = None
        self._offered = None

    def conclude_motion(self, problem: str) -> None:
        """Ends the step of a strike that has run its course.

        An arm that nobody watches must not go on striking at a box that is not there, so it calls
        the operator if the box has not moved.
        """
        moved = math.dist(self._box.pose[:2], self._lay[:2]) if self._box else math.inf
        if self.unattended and moved < self._rig.tracking.still:
            problem = "the box was not seen to move: the strike missed it, or its tracker is frozen"
            self.call_operator(problem)
        self.conclude(problem)

    def push(self, goal: Goal, now: float) -> None:
        """Begins the slow push that a policy has asked for."""
        if not self.corrects:
            raise InputError("this run was not started with a policy that pushes slowly")
        if self._offered is None or self._offered != self.pending:
            raise InputError("no step of a trial is waiting for a goal")
        if self._box and (misplacement := self._box.misplacement(self._box.pose)):
            raise InputError(misplacement)
        self._begin(goal_on_the_lane(self._rig, goal), now, fetching=False)

    def steer(self, now: float, arm: StrokePlayer) -> bool:
        """Call in each cycle of a slow push. Returns whether it is over, with the arm at rest."""
        assert self._push is not None
        news = self._push.cycle(now, arm.positions, moving=arm.watch is not None)
        if self.is_withdrawn:
            news = self._push.result("the permission to move has ended")
        if isinstance(news, MotionWatch):
            try:
                arm.stroke(news)
            except InputError as error:
                news = self._push.refused(error)
        if not isinstance(news, SlowPushResult):
            return False
        if arm.watch:
            arm.halt()
        self._end(news, calls=news.disturbed or self._fetching)
        return True

    def withdraw(self, reason: str) -> None:
        """The arm has been halted. It ends any slow push, and the permission to go on."""
        if self._push:
            self._end(self._push.result(reason), calls=False)
        super().withdraw(reason)

    def _begin(self, goal: Goal, now: float, fetching: bool) -> None:
        assert self._box is not None
        self._push = SlowPush(self._rig, goal, self._box, self._clearance, now)
        self._fetching = fetching

    def _end(self, result: SlowPushResult, calls: bool) -> None:
        self._push = None
        if self._fetching and self.unattended:
            self.unattended.conclude_fetch(result)
        else:
            self.conclude(result.problem)
        if result.problem and calls:
            deed = "fetch the box" if self._fetching else "push the box to its target"
            self.call_operator(f"the arm cannot {deed}: {result.problem}")
