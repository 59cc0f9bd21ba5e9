"""The trial loop, for thousands of trials at once and without ROS."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from simreal_ros.common.arrays import Flags, Indices
from simreal_ros.pushing.sections import Targets
from simreal_ros.pushing.task import Action, PlanarPose, Target

# Chooses the strikes from the targets, the boxes, and the push's number within its trial.
Actor = Callable[[Target, PlanarPose, int], Action]
# Strikes the boxes of the trials with these indices, and returns where they are seen to stop.
Pusher = Callable[[Action, PlanarPose, Indices], PlanarPose]

Rows = TypeVar("Rows", Target, PlanarPose)


class TrialBatch:
    """Many trials in step, with a row for each in ``target`` and ``box``.

    A trial goes on for as long as its box is short of the target and it has one of its ``pushes``
    left.
    """

    def __init__(self, target: Target, targets: Targets, pushes: int = 1) -> None:
        self._targets, self._pushes = targets, pushes
        count = len(target.x)
        self.target = Target(*(np.full(count, value, dtype=float) for value in target))
        self.box = PlanarPose(*np.zeros((3, count)))
        self._made = np.zeros(count, int)

    @property
    def hits(self) -> Flags:
        """Whether each box lies on its target."""
        return np.asarray(self.target.is_hit(self.box, self._targets))

    @property
    def over(self) -> Flags:
        """Whether each trial has ended."""
        mendable = self.target.is_short(self.box, self._targets)
        return np.asarray((self._made >= self._pushes) | ((self._made > 0) & ~mendable))

    def play(self, act: Actor, push: Pusher) -> "TrialBatch":
        """Plays each trial to its end."""
        for step in range(1, self._pushes + 1):
            if len(which := np.flatnonzero(~self.over)):
                action = act(_take(self.target, which), _take(self.box, which), step)
                self.step(action, push, which)
        return self

    def step(self, action: Action, push: Pusher, which: Indices | None = None) -> "TrialBatch":
        """Makes one push in each trial, or in those of ``which``."""
        which = np.arange(len(self._made)) if which is None else which
        _put(self.box, which, push(action, _take(self.box, which), which))
        self._made[which] += 1
        return self

    def restart(self, which: Flags, target: Target) -> None:
        """Begins new trials in the rows of ``which``, with their boxes back on the mark."""
        _put(self.target, which, target)
        _put(self.box, which, PlanarPose(0.0))
        self._made[which] = 0


def _take(rows: Rows, which: Indices) -> Rows:
    return type(rows)(*(column[which] for column in rows))


def _put(rows: Rows, which: Indices | Flags, values: Rows) -> None:
    for column, value in zip(rows, values, strict=True):
        column[which] = value
