"""Validation of a model: how far its open-loop rollouts are from the recorded trials."""

import copy
import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simreal_ros.common.documents import Document
from simreal_ros.data.recording import TrialId
from simreal_ros.engines.parameters import DELAY, Values
from simreal_ros.engines.simulator import Episode, Rollout
from simreal_ros.sysid import baselines, residuals, windows
from simreal_ros.sysid.problem import Problem, Trials
from simreal_ros.sysid.residuals import Deviation, Error
from simreal_ros.sysid.rollouts import RolloutRunner, rollout_runner

if TYPE_CHECKING:
    from simreal_ros.sysid.actuator_parts import FittedActuators

MOST_UNEXPLAINED = 0.5  # the fraction of the motion that the error of a usable model may be
_PART_UNEXPLAINED = 0.8  # the same for any one body or joint
_BESIDE_COMMANDS = 0.5**0.5  # a usable model halves the squared error of "each is at its command"
_MINOR = 0.2  # a part is not judged alone if it moves less than this fraction of the most
_NOISY = 3.0  # times the noise, within which there is neither motion nor error
_STILL = {"position": 1e-3, "rotation": 0.01, "joints": 0.005, "sliding": 5e-4}  # nor within this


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
    - ``joints``: the root mean square error of the revolute joints, in radians. Where there are
      only prismatic ones, it repeats ``sliding``.
    - ``sliding``: that of the prismatic joints, in metres.

    Attributes:
        engine: The name of the engine that ran the model.
        trials: Each trial's recording and rollouts, by its name.
        sliding: The prismatic joints, whose errors are in metres.
        servos: The joints whose commands are positions.
        notes: What was assumed or left out, and whether the rollouts are nonsense.
        with_actuators: The error with the actuator model, if ``identify`` left one beside the file.
    """

    engine: str
    trials: dict[TrialId, SimulatedTrial] = field(repr=False)
    sliding: set[str]
    servos: set[str]
    notes: list[str]
    with_actuators: Error | None = None

    @classmethod
    def of(
        cls, runner: RolloutRunner, values: Values, trials: Trials, notes: Sequence[str] = ()
    ) -> "Validation":
        """Simulates the trials with these parameter values in place of the model's own."""
        joints = runner.model.joints
        sliding = {name for name, joint in joints.items() if joint.sliding}
        servos = {name for name, joint in joints.items() if joint.servo}
        compare = functools.partial(_compare, sliding=sliding)
        (simulated,) = runner.run([values], list(trials.values()), compare)
        named = dict(zip(trials, simulated, strict=True))
        return cls(runner.model.engine, named, sliding, servos, list(notes))

    @functools.cached_property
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

    @functools.cached_property
    def motion(self) -> Error:
        """How much was recorded to move: the error of predicting that nothing does."""
        return self.baseline(baselines.at_rest).error

    @functools.cached_property
    def measures(self) -> list[str]:
        """The keys of ``error`` by which a model is judged: those whose motion exceeds the noise.

        Rotation counts only if no body travels. It follows from the same contacts, and is the more
        chaotic.
        """
        motion, noise = residuals.distinct(self.motion), self.baseline(baselines.noise_floor).error
        moving = [key for key in motion if motion[key] > max(_NOISY * noise[key], _STILL[key])]
        if "position" in moving and "rotation" in moving:
            moving.remove("rotation")
        return moving or list(motion)[:1]

    @property
    def fraction_of_motion(self) -> float:
        """The error as a fraction of the motion, in the worst of ``measures``.

        At 1, the model is no closer than predicting that nothing moves.
        """
        return max(self.error[key] / max(self.motion[key], 1e-9) for key in self.measures)

    @property
    def at_noise(self) -> bool:
        """Whether the errors are within a few times the recording's noise."""
        noise = self.baseline(baselines.noise_floor).error
        return all(self.error[key] <= _NOISY * noise[key] for key in self.measures)

    @property
    def diverged(self) -> list[TrialId]:
        """The trials in which the simulation diverged. They count with errors of 10 m and π rad."""
        return [name for name, trial in self.trials.items() if not all(trial.rollouts)]

    def only(self, trials: Iterable[TrialId]) -> "Validation":
        """The same on some of its trials."""
        return replace(self, trials={name: self.trials[name] for name in trials})

    def baseline(self, predictor: Callable[[Episode], Rollout]) -> "Validation":
        """The same with a trivial predictor in the model's place."""
        trials = {
            name: _compare(one.episodes, list(map(predictor, one.episodes)), self.sliding)
            for name, one in self.trials.items()
        }
        return replace(self, trials=trials)

    def unexplained_motion(self) -> str:
        """Says so if the error is over half of the motion. Otherwise it is empty."""
        if (fraction := self.fraction_of_motion) <= MOST_UNEXPLAINED:
            return ""
        return f"the error is {fraction:.0%} of the recorded motion"

    def unexplained_parts(self) -> str:
        """Names the bodies and joints that are about as far off as if they did not move, if any.

        One that hardly moves, and is hardly commanded to, does not count.
        """
        motions, commanded = self.baseline(baselines.at_rest).by_part, self._commanded()
        lost = []
        for part, error in self.by_part.items():
            measure = next(iter(residuals.distinct(error)))
            most = max(residuals.distinct(one).get(measure, 0.0) for one in motions.values())
            motion = motions[part][measure]
            asked = max(motion, commanded.get(part, 0.0))
            if (
                (measure in self.measures or asked > motion)
                and asked > max(_MINOR * most, _STILL[measure])
                and error[measure] > _PART_UNEXPLAINED * motion
            ):
                lost.append(f"'{part}'")
        if not lost:
            return ""
        return f"the motion of {', '.join(lost)} is predicted no better than by standing still"

    def beaten(self) -> str:
        """Says so if the joints' own commands predict them about as well. Otherwise it is empty."""
        commands = self.baseline(functools.partial(baselines.at_command, servos=self.servos)).error
        noise = self.baseline(baselines.noise_floor).error
        if any(
            self.error[key] > max(_BESIDE_COMMANDS * commands[key], _NOISY * noise[key])
            for key in self.measures
        ):
            return "the joints are predicted little better than by their commands alone"
        return ""

    def _commanded(self) -> dict[str, float]:
        """The standard deviation of each servo's commands within an episode, on average."""
        spreads = defaultdict(list)
        for episode in (one for trial in self.trials.values() for one in trial.episodes):
            for name, positions in baselines.at_command(episode, self.servos).joints.items():
                spreads[name].append(positions.std())
        return {name: float(np.mean(found)) for name, found in spreads.items()}

    def summary(self) -> Document:
        """What ``simreal validate --json`` prints, as a dict."""
        return {
            "engine": self.engine,
            "trials": len(self.trials),
            "error": self.error,
            "with_actuators": self.with_actuators,
            "motion": self.motion,
            "fraction_of_motion": self.fraction_of_motion,
            "by_trial": [{"trial": name} | error for name, error in self.by_trial.items()],
            "by_part": [{"name": name} | error for name, error in self.by_part.items()],
            "diverged": self.diverged,
            "notes": self.notes,
        }


def validate(
    problem: Problem, executor: Executor | None = None, actuators: "FittedActuators | None" = None
) -> Validation:
    """Simulates every trial open loop in the model as it is, and compares it with the recording."""
    notes = list(problem.notes)
    trials = windows.cut(windows.with_horizons(problem.model, problem.trials, notes))
    with rollout_runner(problem.model, executor) as runner:
        result = Validation.of(runner, problem.known, trials, notes)
    if actuators:
        model, plain = copy.copy(problem.model), {DELAY: problem.model.delay}
        plain |= {one.name: one.start for own in model.parameter_sets for one in own.parameters}
        values = actuators.added_to({n: plain[n] for n in actuators.plain if n in plain})
        model.network = actuators.network
        with rollout_runner(model, executor) as runner:
            error = Validation.of(runner, {**problem.known, **values}, trials).error
        result = replace(result, with_actuators=error)
    if delay := problem.model.files.delay:
        result.notes.append(f"commands are delayed by {delay:g} s, as the model's comment asks")
    if offsets := problem.model.files.offsets:
        result.notes.append(
            f"the encoders of {', '.join(offsets)} are offset, as the model's comment asks"
        )
    if result.diverged:
        result.notes.append(
            f"the simulation diverged in {len(result.diverged)} of {len(result.trials)} trials, "
            "which get the worst score. A shorter time step or an implicit integrator may cure that"
        )
    elif fault := result.unexplained_motion() or result.unexplained_parts():
        result.notes.append(
            f"these rollouts say little about the recording: {fault}. Unless the model's values "
            "are far off, check that it is this robot's, and the commands' kind, units and signs"
        )
    return result


def _compare(
    episodes: Sequence[Episode], rollouts: Sequence[Rollout | None], sliding: Collection[str]
) -> SimulatedTrial:
    pairs = zip(episodes, rollouts, strict=True)
    deviations = [one for pair in pairs for one in residuals.deviations(*pair, sliding)]
    return SimulatedTrial(episodes, rollouts, deviations)
