"""Spreads replays over an executor's workers."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from simreal_ros.engines.parameters import Values
from simreal_ros.engines.simulator import Episode, Rollout, Simulator

Result = TypeVar("Result")
Judge = Callable[[Sequence[Episode], Sequence[Rollout | None]], Result]


@dataclass(frozen=True)
class RolloutRunner:
    """Results keep their order, and no trial's replay depends on another's, nor on where it ran."""

    model: Simulator
    executor: Executor

    def play(
        self,
        candidates: Sequence[Values],
        trials: Sequence[Sequence[Episode]],
        judge: Judge[Result],
    ) -> list[list[Result]]:
        """For each candidate, what ``judge`` makes of each trial."""
        size = math.ceil(len(trials) / math.ceil(_cores() / max(len(candidates), 1)))
        batches = [trials[first : first + size] for first in range(0, len(trials), size)]
        futures = [
            [self.executor.submit(_play, self.model, values, batch, judge) for batch in batches]
            for values in candidates
        ]
        return [[result for future in row for result in future.result()] for row in futures]


@contextmanager
def playing(model: Simulator, executor: Executor | None) -> Iterator[RolloutRunner]:
    """By default there is a thread for each core. Both engines run outside Python's lock."""
    if executor:
        yield RolloutRunner(model, executor)
        return
    threads = ThreadPoolExecutor(_cores())
    try:
        yield RolloutRunner(model, threads)
    finally:
        threads.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0))


def _play(
    model: Simulator, values: Values, trials: Sequence[Sequence[Episode]], judge: Judge[Result]
) -> list[Result]:
    tracks = iter(model.rollout(values, [episode for trial in trials for episode in trial]))
    return [judge(trial, [next(tracks) for _ in trial]) for trial in trials]
