"""Where a slow push has left the box: by its poses, and not by the word of whoever pushed."""

import math
from collections import deque

from simreal_ros.pushing.measurement.meter import MAX_GAP
from simreal_ros.pushing.records.push import SMALLEST, Execution, Push, PushOutcome, Strike
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose, resting_pose

_FRAMES_AVERAGED = 5


class PlacementMeter:
    """Joins a slow push's announcement, the word that it is over, and the poses until then.

    They come on three topics, and so in any order. Stamps are in nanoseconds.
    """

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._poses: deque[tuple[int, PlanarPose]] = deque(maxlen=500)
        self._strike: Strike | None = None
        self._execution: tuple[Execution, int] | None = None

    def announce(self, strike: Strike) -> None:
        self._strike = strike

    def executed(self, execution: Execution, stamp: int) -> None:
        self._execution = execution, stamp

    def see(self, stamp: int, pose: PlanarPose) -> None:
        self._poses.append((stamp, pose))

    def forget(self) -> None:
        """Call it when another push has ended, so that the word on that one is not taken."""
        self._strike = self._execution = None

    def pop(self, starved: bool = False) -> Push | None:
        """The push, once it is known. If ``starved`` of poses, it waits for no more."""
        if not (self._strike and self._execution):
            return None
        strike, (execution, ended) = self._strike, self._execution
        caught_up = self._poses and self._poses[-1][0] >= ended
        if execution.trial != strike.trial or not (execution.problem or caught_up or starved):
            return None
        self.forget()
        measured = (
            Push(strike.trial, PushOutcome.ABORTED)
            if execution.problem
            else self._at(strike, ended)
        )
        return strike.conclude(measured, self._rig.targets)

    def _at(self, strike: Strike, ended: int) -> Push:
        seen = [pose for stamp, pose in self._poses if 0 <= ended - stamp <= MAX_GAP * 1e9]
        if not seen:
            return Push(strike.trial, PushOutcome.LOST)
        box = resting_pose(seen[-_FRAMES_AVERAGED:], self._rig.box)
        along, across = float(box.x - strike.start), float(box.y - strike.aside)
        return Push(
            strike.trial,
            PushOutcome.PLACED,
            distance=max(math.hypot(along, across), SMALLEST),
            sideways=across,
            direction=math.atan2(across, along),
        )
