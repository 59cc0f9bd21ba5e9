"""Runs a model's rollouts in parallel, on threads or on any executor's workers."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from simreal_ros.engines.parameters import OFFSET, Values
from simreal_ros.engines.simulator import Episode, Rollout, Simulator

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


def offsets_in(values: Values, model: Simulator) -> dict[str, float]:
    """The encoder offsets by joint: those among ``values``, or else those that the model states."""
    stated = model.files.offsets
    found = {name: values.get(name + OFFSET, stated.get(name, 0.0)) for name in model.joints}
    return {name: offset for name, offset in found.items() if offset}


def _cores() -> int:
    return len(os.sched_getaffinity(0))


def _run_batch(
    model: Simulator, values: Values, trials: Sequence[Sequence[Episode]], metric: Metric[Result]
) -> list[Result]:
    offsets = offsets_in(values, model)
    episodes = [_for_engine(episode, offsets, model) for trial in trials for episode in trial]
    rollouts = (one and _as_encoded(one, offsets) for one in model.rollout(values, episodes))
    return [metric(trial, [next(rollouts) for _ in trial]) for trial in trials]


def _for_engine(episode: Episode, offsets: Values, model: Simulator) -> Episode:
    """The episode in true angles, with its initial velocities as the engine's integrator has them.

    Given the velocity of the same instant, a semi-implicit integrator would start half a step of
    acceleration off. That passes for 1 to 2% less friction.
    """
    lag, joints = model.velocity_lag, {}
    for name, state in episode.joints.items():
        offset, command = offsets.get(name, 0.0), state.command
        if offset and command and model.joints[name].servo:
            command = command._replace(values=command.values + offset)
        joints[name] = state._replace(
            position=state.position + offset,
            velocity=state.velocity - lag * state.acceleration,
            command=command,
        )
    bodies = {
        name: state._replace(velocity=state.velocity - lag * state.acceleration)
        for name, state in episode.bodies.items()
    }
    return replace(episode, bodies=bodies, joints=joints)


def _as_encoded(rollout: Rollout, offsets: Values) -> Rollout:
    joints = {name: one - offsets.get(name, 0.0) for name, one in rollout.joints.items()}
    return replace(rollout, joints=joints)
