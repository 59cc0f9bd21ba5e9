"""The steps of a fit. Each replays a bounded sample, so a long recording costs little more."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simreal_ros.arrays import Flags, Floats
from simreal_ros.identification.fitting import limits, samples, search
from simreal_ros.identification.fitting.intervals import Linearised, Margins
from simreal_ros.identification.fitting.objective import Objective, loss, scale_of, sizes
from simreal_ros.identification.fitting.space import Space
from simreal_ros.identification.parameters import KINDS, Choice, Values
from simreal_ros.identification.replay.episodes import Trials
from simreal_ros.identification.replay.player import Player

# Seconds of computing, by the model's own estimate: for a candidate, and for a Jacobian.
_CANDIDATE, _JACOBIAN = 0.05, 4.5
_LEAST_SECONDS = 3.0  # of a recording
_STEPS = 6  # of least squares


class Fit(NamedTuple):
    point: Floats
    choices: list[Choice]


class Settled(NamedTuple):
    """``trials`` is how many the intervals come from."""

    fit: Fit
    margins: Margins
    trials: int


@dataclass(frozen=True)
class Fitter:
    player: Player
    space: Space
    choices: Sequence[Choice]
    rng: np.random.Generator
    tick: Callable[[int], None]

    @property
    def expected_candidates(self) -> int:
        searches = 1 + len(self.choices) + self._rough
        return searches * math.prod(search.effort(self.space)) + (_STEPS + 10) * self.space.size

    def values(self, fit: Fit) -> Values:
        return _fixed(fit.choices) | self.space.values(fit.point)

    def from_start(self, trials: Trials) -> Fit:
        """Each structure has a search of its own. The user's wins unless another does better."""
        objective = self._objective(trials, _CANDIDATE)
        widened, origin = limits.exceeded(self.player.model, trials), np.zeros(self.space.size)
        best: tuple[list[Choice], search.Found] | None = None
        for choices in (widened, *([*widened, choice] for choice in self.choices)):
            found = self._explore(replace(objective, fixed=_fixed(choices)), origin, 1.0)
            if not best or _lower(found.errors, best[1].errors):
                best = choices, found
        assert best
        objective = replace(self._local(trials), fixed=_fixed(best[0]))
        return Fit(search.refine(objective, best[1].point, _STEPS).point, best[0])

    def settle(self, fit: Fit, trials: Trials) -> Settled:
        """Goes on with all the trials, and then takes back every change that they do not ask for."""
        choices = limits.exceeded(self.player.model, trials)
        choices += [choice for choice in fit.choices if choice in self.choices]
        objective, point = replace(self._local(trials), fixed=_fixed(choices)), fit.point
        if self._rough:
            point = self._explore(objective, point, 0.3).point
        point, errors = search.refine(objective, point, _STEPS - 2)
        for choice in list(choices):
            others = [one for one in choices if one is not choice]
            if choice in self.choices and search.no_worse(
                replace(objective, fixed=_fixed(others)).errors([point])[0], errors
            ):
                choices, objective = others, replace(objective, fixed=_fixed(others))
        linear = Linearised.at(objective, point)
        unsure = linear.margins(np.zeros(self.space.size, bool))
        point = self._restored(objective, linear, np.abs(unsure.centre) < (1 + self.space.measured / 2) * unsure.mean)
        trusted = self.space.measured & (point == 0)
        margins = Margins(*np.where(trusted, unsure, linear.margins(trusted)))
        return Settled(Fit(point, choices), margins, len(objective.trials))

    def _restored(self, objective: Objective, linear: Linearised, doubted: Flags) -> Floats:
        """Puts parameters back to their start, while the replay gets no worse for it."""
        point, dropped = linear.point, np.zeros(self.space.size, bool)
        kinds = np.array([parameter.kind for parameter in self.space.parameters])
        groups = [doubted & (kinds == kind) for kind in KINDS]
        while groups:
            if not (group := groups.pop()).any():
                continue
            # A rough loss has a dip wherever the search ended, so there it takes more to keep a change.
            margin = 2 if self._rough or self.space.measured[group].all() else 1
            tried = linear.without(dropped | group)
            for _ in range(2):
                (residuals,) = objective.residuals([tried])
                if search.no_worse(sizes(residuals), linear.errors, margin):
                    point, dropped = tried, dropped | group
                    break
                tried = linear.corrected(tried, residuals, ~(dropped | group))
            else:
                alone = np.eye(self.space.size, dtype=bool)[group]
                groups += list(alone) if len(alone) > 1 else []
        return point

    @property
    def _rough(self) -> bool:
        """Contact makes the loss rough."""
        return any(one.owner in self.player.model.bodies for one in self.space.parameters)

    def _explore(self, objective: Objective, start: Floats, width: float) -> search.Found:
        seed = int(self.rng.integers(2**31))
        return search.explore(objective, start, width, seed)

    def _local(self, trials: Trials) -> Objective:
        return self._objective(trials, _JACOBIAN / max(self.space.size, 20))

    def _objective(self, trials: Trials, budget: float) -> Objective:
        seconds = max(budget / self.player.model.cost, _LEAST_SECONDS)
        return Objective(self.player, self.space, samples.sample(trials, seconds, self.rng), {}, self.tick)


def _fixed(choices: Sequence[Choice]) -> dict[str, float]:
    return {name: value for choice in choices for name, value in choice.values.items()}


def _lower(errors: Floats, reference: Floats) -> bool:
    scale = scale_of(reference)
    return bool(loss(errors, scale).sum() < loss(reference, scale).sum())
