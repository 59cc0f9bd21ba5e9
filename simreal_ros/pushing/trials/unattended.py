"""What an arm that puts the box back does next by itself, and when it calls the operator."""

import math
from collections.abc import Callable

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.task import Next
from simreal_ros.pushing.records.push import Call, Fetch, TrialRequest
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.trials.box_watch import STILL_UNASKED, BoxWatch
from simreal_ros.pushing.trials.slow_push import BLIND, SlowPushResult
from simreal_ros.task.pushing.goal import Goal

_MARK = Goal(0.0, 0.0, 0.0)
_TURNED_BY_HAND = math.radians(15)
_PATIENCE = STILL_UNASKED + BLIND  # s that it waits for the box to be seen lying still
_MOST_VOIDS = 3  # strikes in a row


class Unattended:
    """The guard's ``Permission`` to move without a go, for an arm that fetches the box.

    It gives each Fetch and Call to ``report``. ``call`` is the reason for a call that is
    unanswered.
    """

    def __init__(self, rig: Rig, box: BoxWatch, report: Callable[[Fetch | Call], None]) -> None:
        self._rig, self._box, self._report = rig, box, report
        self.permitted = False
        self.call = ""
        self._request = TrialRequest(0)
        self._fetched = self._by_hand = False
        self._lying: PlanarPose | None = None  # where the box is to stay until the arm moves it
        self._way_round: float | None = None  # the marker's yaw after the first fetch
        self._fetches = self._calls = self._voids = 0
        self._failing_since: float | None = None

    def figures(self) -> Document:
        """The permission, and the counts of fetches and calls, for /diagnostics."""
        return {"unattended": self.permitted, "fetches": self._fetches, "calls": self._calls}

    @property
    def is_to_fetch(self) -> bool:
        """Whether the box must be brought to its mark before the step that waits."""
        return self._request.step == 1 and not self._fetched

    @property
    def mark(self) -> Goal:
        """The goal of the next fetch.

        A box that the operator has put on the mark is left alone, so that each go gives a trial.
        Any other comes back the way round that it first lay: a lopsided box, struck on another
        face, slides as another box would.
        """
        placement = self._rig.hardware.placement
        by_hand = _MARK._replace(tolerance=placement, yaw_tolerance=_TURNED_BY_HAND)
        if self._by_hand and by_hand.met_by(self._box.pose, self._rig.box):
            return by_hand
        mark = _MARK._replace(tolerance=min(_MARK.tolerance, placement))
        if self._way_round is None:
            return mark
        return mark._replace(yaw=self._way_round, same_way_round=True)

    def permit(self) -> None:
        """Grants the permission, which answers any call. Raises InputError if it is held."""
        if self.permitted:
            raise InputError("the arm already keeps moving by itself")
        self.permitted, self.call, self._by_hand, self._voids = True, "", True, 0

    def withdraw(self) -> None:
        """Ends the permission. The next go may find the box moved, so it is to be fetched anew."""
        self.permitted = False
        self.request(self._request)

    def request(self, request: TrialRequest) -> None:
        """Takes the request for the next step."""
        self._request, self._fetched, self._failing_since, self._lying = request, False, None, None

    def call_operator(self, reason: str) -> None:
        """Ends the permission and reports a Call, if the permission is held."""
        if self.permitted:
            self.withdraw()
            self.call, self._calls = reason, self._calls + 1
            self._report(Call(self._request.trial, reason))

    def conclude_fetch(self, result: SlowPushResult) -> None:
        """Reports a Fetch, and notes how the box now lies."""
        self._fetched, self._by_hand = not result.problem, False
        self._fetches += self._fetched
        self._lying = self._box.pose if self._fetched else None
        if self._fetched and self._way_round is None:
            self._way_round = self._box.way_round
        duration = round(result.duration, 3)
        self._report(Fetch(self._request.trial, result.pushes, duration, result.problem))

    def conclude_strike(self, problem: str) -> None:
        """Counts void strikes, and calls the operator after three in a row."""
        self._voids = self._voids + 1 if problem else 0
        if self._voids >= _MOST_VOIDS:
            self.call_operator(f"{self._voids} strikes in a row were void: {problem}")

    def next(self, now: float) -> Next:
        """What a permitted arm does next, while a step waits."""
        box, due = self._box, self.is_to_fetch
        problem = box.failed_precondition(now, STILL_UNASKED, anywhere=due)
        if box.tipped:
            return self._call("the box has tipped")
        if self._lying and box.in_sight(now) and box.has_left(self._lying, box.pose):
            return self._call("the box was moved by something other than the arm")
        if problem:
            self._failing_since = now if self._failing_since is None else self._failing_since
            return self._call(problem) if now - self._failing_since > _PATIENCE else Next.WAIT
        self._failing_since, self._lying = None, self._lying or box.pose
        return Next.FETCH if due else Next.OFFER

    def _call(self, reason: str) -> Next:
        self.call_operator(reason)
        return Next.CALL
