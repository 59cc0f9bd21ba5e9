"""Validation of a model: how far its open-loop rollouts are from the recorded trials."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import NamedTuple

from simreal_ros.common.documents import Document
from simreal_ros.data.recording import TrialId
from simreal_ros.engines.parameters import Values
from simreal_ros.engines.simulator import Episode, Rollout
from simreal_ros.sysid import residuals
from simreal_ros.sysid.problem import Problem, Trials
from simreal_ros.sysid.residuals import Deviation, Error
from simreal_ros.sysid.rollouts import RolloutRunner, rollout_runner


class SimulatedTrial(NamedTuple):
    """One trial's episodes, the rollout of each (None if it diverged), and how far they differ."""

    episodes: Sequence[Episode]
    rollouts: Sequence[Rollout | None]
    deviations: list[Deviation]


@dataclass(frozen=True)
class Validation:
    """How far a model's rollouts are from a recording. ``validate`` returns one.

    Each error is a dict with those that apply of these keys:

    - ``position``: the mean distance of the free bodies from their recorded positions, in metres.
    - ``rotation``: the mean angle from their recorded orientations, in radians.
    - ``joints``: the root mean square error of the joints, in radians, or metres if they slide.

    Attributes:
        engine: The name of the engine that ran the model.
        trials: Each trial's recording and rollouts, by its name.
        sliding: The prismatic joints, whose errors are in metres.
        notes: What was assumed or left out.
    """

    engine: str
    trials: dict[TrialId, SimulatedTrial] = field(repr=False)
    sliding: set[str]
    notes: list[str]

    @classmethod
    def of(
        cls, runner: RolloutRunner, values: Values, trials: Trials, notes: Sequence[str] = ()
    ) -> "Validation":
        """Simulates the trials with these parameter values in place of the model's own."""
        (simulated,) = runner.run([values], list(trials.values()), _compare)
        sliding = {name for name, joint in runner.model.joints.items() if joint.sliding}
        named = dict(zip(trials, simulated, strict=True))
        return cls(runner.model.engine, named, sliding, list(notes))

    @property
    def error(self) -> Error:
        """The error over all trials."""
        return residuals.error(trial.deviations for trial in self.trials.values())

    @property
    def by_trial(self) -> dict[TrialId, Error]:
        """The error of each trial, by its name."""
        return {name: residuals.error([one.deviations]) for name, one in self.trials.items()}

    @property
    def by_part(self) -> dict[str, Error]:
        """The error of each body and joint, by the model's name for it."""
        trials = [trial.deviations for trial in self.trials.values()]
        return {
            part: residuals.error([one for one in trial if one.part == part] for trial in trials)
            for part in {one.part: None for trial in trials for one in trial}
        }

    @property
    def diverged(self) -> list[TrialId]:
        """The trials in which the simulation diverged. They count with errors of 10 m and π rad."""
        return [name for name, trial in self.trials.items() if not all(trial.rollouts)]

    def summary(self) -> Document:
        """What ``simreal validate --json`` prints, as a dict."""
        return {
            "engine": self.engine,
            "trials": len(self.trials),
            "error": self.error,
            "by_trial": [{"trial": name} | error for name, error in self.by_trial.items()],
            "by_part": [{"name": name} | error for name, error in self.by_part.items()],
            "diverged": self.diverged,
            "notes": self.notes,
        }


def validate(problem: Problem, executor: Executor | None = None) -> Validation:
    """Simulates every trial open loop in the model as it is, and compares it with the recording."""
    with rollout_runner(problem.model, executor) as runner:
        result = Validation.of(runner, {}, problem.trials, problem.notes)
    if delay := problem.model.files.delay:
        result.notes.append(f"commands are delayed by {delay:g} s, as the model's comment asks")
    if result.diverged:
        result.notes.append(
            f"the simulation diverged in {len(result.diverged)} of {len(result.trials)} trials, "
            "which get the worst score. A shorter time step or an implicit integrator may cure that"
        )
    return result


def _compare(episodes: Sequence[Episode], rollouts: Sequence[Rollout | None]) -> SimulatedTrial:
    pairs = zip(episodes, rollouts, strict=True)
    deviations = [one for pair in pairs for one in residuals.deviations(*pair)]
    return SimulatedTrial(episodes, rollouts, deviations)
