"""What the fit minimises: a Cauchy loss on each trial's error, so that no one trial can rule it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.engines.parameters import KINDS, Parameter, Values
from simreal_ros.engines.simulator import Episode
from simreal_ros.sysid import residuals as scoring
from simreal_ros.sysid.rollouts import RolloutRunner

# MERGED Parameters as a point: zero is the model as it came, and one is a common error of each.

_ALIKE = 0.75  # the correlation of the errors within a family


class ParameterSpace:
    """``precision`` is that of a weak prior, which settles what the recording leaves open."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.parameters, self.size = list(parameters), len(parameters)
        starts, self._lows, self._highs, self._offsets = np.array(
            [(one.start, one.low, one.high, one.offset) for one in parameters]
        ).T
        self.spreads = np.array([KINDS[one.kind].prior_sd for one in parameters])
        self.measured = np.array([KINDS[one.kind].measured for one in parameters])
        self._origins = starts.clip(self._lows, self._highs)
        self._displaced = self._origins != starts  # by the user's bounds
        self.lower, self.upper = (
            np.log((ends + self._offsets) / (self._origins + self._offsets)) / self.spreads
            for ends in (self._lows, self._highs)
        )
        groups = np.array([one.group or one.name for one in parameters])
        alike = groups[:, None] == groups
        self.precision = np.linalg.inv(_ALIKE * alike + (1 - _ALIKE) * np.eye(self.size))
        searched = np.array(list(dict.fromkeys(groups[~self.measured])))
        # A column for each family, or lone parameter, that the global search moves as one.
        self.families = (groups[:, None] == searched).astype(float)

    def clip(self, point: Floats) -> Floats:
        return np.asarray(point.clip(self.lower, self.upper))

    def numbers(self, point: Floats) -> Floats:
        moved = (self._origins + self._offsets) * np.expm1(self.clip(point) * self.spreads)
        return np.asarray((self._origins + moved).clip(self._lows, self._highs))

    def share(self, point: Floats, share: float) -> Floats:
        """How far a point moves when each of its numbers changes by this small share."""
        numbers = self.numbers(point)
        return np.asarray(share * np.abs(numbers) / (numbers + self._offsets) / self.spreads)

    def values(self, point: Floats) -> dict[str, float]:
        """Only those that differ from the model's."""
        numbers, changed = self.numbers(point).tolist(), (self.clip(point) != 0) | self._displaced
        return {self.parameters[k].name: numbers[k] for k in np.flatnonzero(changed)}


# Against the prior, a trial weighs as some tens of independent values do.
TRIAL_WEIGHT = 150.0
_TOLERATED = 2.5  # times the median error, at which a trial has half its weight
_FINEST = 1e-4

Residuals = list[Floats]  # one for each trial


class Candidate(NamedTuple):
    point: Floats
    errors: Floats


@dataclass(frozen=True)
class Objective:
    """``fixed`` holds the structural choices. ``tick`` hears how many candidates were replayed."""

    player: RolloutRunner
    space: ParameterSpace
    trials: Sequence[Sequence[Episode]]
    fixed: Values
    tick: Callable[[int], None]

    def residuals(self, points: Sequence[Floats]) -> list[Residuals]:
        radii = {name: body.radius for name, body in self.player.model.bodies.items()}
        candidates = [{**self.fixed, **self.space.values(point)} for point in points]
        judge = functools.partial(scoring.residual, radii=radii)
        found = self.player.play(candidates, self.trials, judge)
        self.tick(len(points))
        return found

    def errors(self, points: Sequence[Floats]) -> Floats:
        """A row for each point, and a column for each trial."""
        return np.array([sizes(residuals) for residuals in self.residuals(points)])

    def cost(self, found: Candidate, scale: float) -> float:
        point, errors = found
        prior = point @ self.space.precision @ point
        return float(TRIAL_WEIGHT * loss(errors, scale).sum() + prior) / 2


def sizes(residuals: Residuals) -> Floats:
    return np.array([np.linalg.norm(one) for one in residuals])


def scale_of(errors: Floats) -> float:
    return max(_TOLERATED * float(np.median(errors)), _FINEST)


def loss(errors: Floats, scale: float) -> Floats:
    return np.asarray(np.log1p((errors / scale) ** 2))
