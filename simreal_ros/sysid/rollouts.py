"""Runs a model's rollouts in parallel, on threads or on any executor's workers."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from simreal_ros.engines.parameters import Values
from simreal_ros.engines.simulator import Episode, Rollout, Simulator

OFFSET = "offset"  # the kind of ``JOINT.offset``, which is applied here and not by an engine

Result = TypeVar("Result")
Metric = Callable[[Sequence[Episode], Sequence[Rollout | None]], Result]


@dataclass(frozen=True)
class RolloutRunner:
    """Simulates trials in a model, for many sets of parameter values at once.

    No trial's rollout depends on another's, nor on which worker ran it.
    """

    model: Simulator
    executor: Executor

    def run(
        self,
        candidates: Sequence[Values],
        trials: Sequence[Sequence[Episode]],
        metric: Metric[Result],
    ) -> list[list[Result]]:
        """Simulates every trial under every candidate.

        Args:
            candidates: Parameter values by name. What one lacks stays as the model has it.
            trials: The episodes of each trial.
            metric: Reduces a trial's episodes and their rollouts to a result. It runs on the
                worker, so it must be picklable. A rollout that diverged is None.

        Returns:
            A row for each candidate, with the metric's result for each trial, both in order.
        """
        size = math.ceil(len(trials) / math.ceil(_cores() / max(len(candidates), 1)))
        batches = [trials[first : first + size] for first in range(0, len(trials), size)]
        futures = [
            [
                self.executor.submit(_run_batch, self.model, values, batch, metric)
                for batch in batches
            ]
            for values in candidates
        ]
        return [[result for future in row for result in future.result()] for row in futures]


@contextmanager
def rollout_runner(model: Simulator, executor: Executor | None) -> Iterator[RolloutRunner]:
    """A runner on the executor, or else on a thread for each core: engines release the GIL."""
    if executor:
        yield RolloutRunner(model, executor)
        return
    threads = ThreadPoolExecutor(_cores())
    try:
        yield RolloutRunner(model, threads)
    finally:
        threads.shutdown(cancel_futures=True)


def offsets_in(values: Values) -> dict[str, float]:
    """The encoder offsets among some values, by joint."""
    named = ((*name.rpartition("."), value) for name, value in values.items())
    return {joint: value for joint, _, kind, value in named if kind == OFFSET and value}


def _cores() -> int:
    return len(os.sched_getaffinity(0))


def _run_batch(
    model: Simulator, values: Values, trials: Sequence[Sequence[Episode]], metric: Metric[Result]
) -> list[Result]:
    offsets = offsets_in(values)
    episodes = [_in_true_angles(episode, offsets, model) for trial in trials for episode in trial]
    rollouts = (one and _as_encoded(one, offsets) for one in model.rollout(values, episodes))
    return [metric(trial, [next(rollouts) for _ in trial]) for trial in trials]


def _in_true_angles(episode: Episode, offsets: Values, model: Simulator) -> Episode:
    """The episode with the offsets added to its initial positions and position commands."""
    joints = dict(episode.joints)
    for name in offsets.keys() & joints.keys():
        position, command = joints[name].position + offsets[name], joints[name].command
        if command and model.joints[name].servo:
            command = command._replace(values=command.values + offsets[name])
        joints[name] = joints[name]._replace(position=position, command=command)
    return replace(episode, joints=joints)


def _as_encoded(rollout: Rollout, offsets: Values) -> Rollout:
    joints = {name: one - offsets.get(name, 0.0) for name, one in rollout.joints.items()}
    return replace(rollout, joints=joints)
