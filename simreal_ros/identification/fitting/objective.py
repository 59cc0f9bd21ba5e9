"""What the fit minimises: a Cauchy loss on each trial's error, so that no one trial can rule it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.identification.fitting.space import Space
from simreal_ros.identification.model import Episode
from simreal_ros.identification.parameters import Values
from simreal_ros.identification.replay import scoring
from simreal_ros.identification.replay.player import Player

# Against the prior, a trial weighs as some tens of independent values do.
TRIAL_WEIGHT = 150.0
_TOLERATED = 2.5  # times the median error, at which a trial has half its weight
_FINEST = 1e-4

Residuals = list[Floats]  # one for each trial


class Found(NamedTuple):
    point: Floats
    errors: Floats


@dataclass(frozen=True)
class Objective:
    """``fixed`` holds the structural choices. ``tick`` hears how many candidates were replayed."""

    player: Player
    space: Space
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

    def cost(self, found: Found, scale: float) -> float:
        point, errors = found
        prior = point @ self.space.precision @ point
        return float(TRIAL_WEIGHT * loss(errors, scale).sum() + prior) / 2


def sizes(residuals: Residuals) -> Floats:
    return np.array([np.linalg.norm(one) for one in residuals])


def scale_of(errors: Floats) -> float:
    return max(_TOLERATED * float(np.median(errors)), _FINEST)


def loss(errors: Floats, scale: float) -> Floats:
    return np.asarray(np.log1p((errors / scale) ** 2))
