"""Chooses the few seconds of a held-out trial that the plots and the animation show."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.data.recording import TrialId
from simreal_ros.engines.simulator import Rollout
from simreal_ros.sysid.fit_result import FitResult
from simreal_ros.sysid.residuals import distinct
from simreal_ros.sysid.validation import Validation

_SHOWN = 4.0  # s
_MOST_WINDOWS = 5
_GAP = 0.02  # between two windows, as a fraction of all that is shown
_CANDIDATES = 24  # stretches of a trial, among which the liveliest is chosen


class Stretch(NamedTuple):
    """Frames that were simulated without a restart.

    Attributes:
        times: In the trial, in seconds.
        motions: As recorded, in the model as it came, and in the fit. None if it diverged.
    """

    times: Floats
    motions: tuple[Rollout, Rollout | None, Rollout | None]

    @property
    def duration(self) -> float:
        """In seconds."""
        return float(self.times[-1] - self.times[0])

    def at(self, frames: slice) -> "Stretch":
        """The same for some of the frames."""

        def cut(motion: Rollout) -> Rollout:
            return Rollout(
                {name: rows[frames] for name, rows in motion.bodies.items()},
                {name: rows[frames] for name, rows in motion.joints.items()},
            )

        recorded, before, after = self.motions
        motions = cut(recorded), before and cut(before), after and cut(after)
        return Stretch(self.times[frames], motions)


@dataclass(frozen=True)
class Excerpt:
    """One stretch of a trial, or several windows that each start from the recorded state."""

    trial: TrialId
    stretches: list[Stretch]

    @classmethod
    def of(cls, found: FitResult) -> "Excerpt":
        """A few seconds of the trial with the median error, in which most joints move.

        The choice within the trial looks at the recording alone, so it flatters neither model.
        A loose body's episode is shown whole.
        """
        errors = by_trial(found.after, main_measure(found))
        trial = sorted(errors, key=errors.__getitem__)[len(errors) // 2]
        before, after = found.before.trials[trial], found.after.trials[trial]
        whole = [
            Stretch(episode.began + episode.times, (episode.recorded, old, new))
            for episode, old, new in zip(
                before.episodes, before.rollouts, after.rollouts, strict=True
            )
        ]
        longest = max(whole, key=lambda one: one.duration)
        if not all(episode.divisible for episode in before.episodes):
            return cls(trial, [longest])
        if len(whole) > 1 and longest.duration <= _SHOWN:
            count = int(np.clip(_SHOWN / longest.duration, 2, _MOST_WINDOWS))
            choices = [whole[first : first + count] for first in _firsts(len(whole), count)]
        else:
            count = max(int(np.sum(longest.times <= longest.times[0] + _SHOWN)), 2)
            firsts = _firsts(len(longest.times), count)
            choices = [[longest.at(slice(first, first + count))] for first in firsts]
        return cls(trial, max(choices, key=_liveliness))

    @property
    def joints(self) -> list[str]:
        """The names of the recorded joints. Wheels whose angles were not logged are none."""
        logs = [one.motions[0].joints for one in self.stretches]
        return [name for name in logs[0] if any(np.isfinite(one[name]).any() for one in logs)]

    @property
    def duration(self) -> float:
        """The seconds of all stretches together."""
        return sum(one.duration for one in self.stretches)

    @property
    def abscissae(self) -> list[Floats]:
        """Each stretch's times, shifted to follow the last after a gap: windows may overlap."""
        found, start = [], self.stretches[0].times[0]
        for one in self.stretches:
            found.append(start + one.times - one.times[0])
            start = found[-1][-1] + _GAP * self.duration
        return found


def main_measure(found: FitResult) -> str:
    """The key of the error that stands for a trial: that of loose bodies, or else of joints."""
    keys = ("joints", "sliding") if found.standing else ("position", "joints", "sliding")
    return next(key for key in keys if key in distinct(found.after.error))


def by_trial(side: Validation, measure: str) -> dict[TrialId, float]:
    """The error in one measure, of each trial that has it."""
    errors = {name: distinct(error) for name, error in side.by_trial.items()}
    return {name: error[measure] for name, error in errors.items() if measure in error}


def _firsts(total: int, count: int) -> list[int]:
    return sorted({int(at) for at in np.linspace(0, max(total - count, 0), _CANDIDATES)})


def _liveliness(stretches: list[Stretch]) -> float:
    """Grows with each joint's motion, but less than in proportion, so that all joints count."""
    logs = (log[np.isfinite(log)] for one in stretches for log in one.motions[0].joints.values())
    return float(sum(np.sqrt(log.std()) for log in logs if len(log)))
