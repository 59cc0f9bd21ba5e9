"""The steps of a fit. Each replays a bounded sample, so a long recording costs little more."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.engines.parameters import KINDS, StructuralOption, Values
from simreal_ros.engines.simulator import Simulator
from simreal_ros.sysid import optimise, splits
from simreal_ros.sysid.episodes import Trials
from simreal_ros.sysid.objective import Candidate, Objective, ParameterSpace, loss, scale_of, sizes
from simreal_ros.sysid.rollouts import RolloutRunner
from simreal_ros.sysid.uncertainty import ConfidenceIntervals, Linearised

# MERGED Joint limits that the real arm goes beyond.

_PASSED, _ROOM = 0.01, 0.02  # rad; a tenth of that in metres


def exceeded(model: Simulator, trials: Trials) -> list[StructuralOption]:
    """A new limit leaves room for the commands too, if those are not far beyond it."""
    choices, episodes = [], [episode for trial in trials.values() for episode in trial]
    for name, joint in model.joints.items():
        unit = 0.1 if joint.sliding else 1.0
        logged = [one for one in episodes if name in one.joints]
        for side, sign, limit in (("lower", -1, joint.lower), ("upper", 1, joint.upper)):
            reached = max(
                (_farthest(sign * one.recorded.joints[name]) for one in logged), default=-math.inf
            )
            if reached <= sign * limit + _PASSED * unit:
                continue
            commands = [one.joints[name].command for one in logged if joint.servo]
            asked = max(
                (float(np.max(sign * one.values)) for one in commands if one), default=reached
            )
            wider = sign * (np.clip(asked, reached, reached + 10 * _ROOM * unit) + _ROOM * unit)
            shown = (
                f"{value:.3f} m" if joint.sliding else f"{math.degrees(value):.0f}°"
                for value in (limit, sign * reached, wider)
            )
            text = "the model stopped '{}' at {}, and the real one reached {}: its limit is now {}"
            choices.append(
                StructuralOption(text.format(name, *shown), {f"{name}.{side}": float(wider)})
            )
    return choices


def _farthest(positions: np.ndarray) -> float:
    """But for two frames, which may be glitches."""
    return float(np.sort(positions[~np.isnan(positions)])[-3:].min(initial=math.inf))


# Seconds of computing, by the model's own estimate: for a candidate, and for a Jacobian.
_CANDIDATE, _JACOBIAN = 0.05, 4.5
_LEAST_SECONDS = 3.0  # of a recording
_JITTER = 0.01  # of a common error
_STEPS = 6  # of least squares
_FAR = 2.0  # common errors: beyond 95% of the prior


class InitialFit(NamedTuple):
    point: Floats
    choices: list[StructuralOption]


class FinalFit(NamedTuple):
    """``trials`` is how many the intervals come from."""

    fit: InitialFit
    margins: ConfidenceIntervals
    trials: int


@dataclass(frozen=True)
class Fitter:
    player: RolloutRunner
    space: ParameterSpace
    choices: Sequence[StructuralOption]
    rng: np.random.Generator
    tick: Callable[[int], None]

    @property
    def expected_candidates(self) -> int:
        searches = 1 + len(self.choices) + self._rough
        return searches * math.prod(optimise.effort(self.space)) + (_STEPS + 10) * self.space.size

    def values(self, fit: InitialFit) -> Values:
        return _fixed(fit.choices) | self.space.values(fit.point)

    def from_start(self, trials: Trials) -> InitialFit:
        """Each structure has a search of its own. The user's wins unless another does better."""
        objective = self._objective(trials, _CANDIDATE)
        widened = exceeded(self.player.model, trials)
        best: tuple[list[StructuralOption], Candidate] | None = None
        for choices in (widened, *([*widened, choice] for choice in self.choices)):
            found = self._from_origin(replace(objective, fixed=_fixed(choices)))
            if not best or _lower(found.errors, best[1].errors):
                best = choices, found
        assert best
        objective = replace(self._local(trials), fixed=_fixed(best[0]))
        return InitialFit(self._refine(objective, best[1].point, _STEPS).point, best[0])

    def settle(self, fit: InitialFit, trials: Trials) -> FinalFit:
        """Goes on with all the trials, and takes back every change that they do not ask for."""
        choices = exceeded(self.player.model, trials)
        choices += [choice for choice in fit.choices if choice in self.choices]
        objective, point = replace(self._local(trials), fixed=_fixed(choices)), fit.point
        if self._rough:
            point = self._explore(objective, point, 0.3).point
        point, errors = self._refine(objective, point, _STEPS - 2)
        for choice in list(choices):
            others = [one for one in choices if one is not choice]
            if choice in self.choices and optimise.no_worse(
                replace(objective, fixed=_fixed(others)).errors([point])[0], errors
            ):
                choices, objective = others, replace(objective, fixed=_fixed(others))
        linear = Linearised.at(objective, point, self._rough)
        unsure = linear.margins(np.zeros(self.space.size, bool))
        point = self._restored(objective, linear, np.abs(unsure.centre) / unsure.mean)
        trusted = self.space.measured & (point == 0)
        margins = ConfidenceIntervals(*np.where(trusted, unsure, linear.margins(trusted)))
        return FinalFit(InitialFit(point, choices), margins, len(objective.trials))

    def _restored(self, objective: Objective, linear: Linearised, evidence: Floats) -> Floats:
        """Puts parameters back to their start, while the replay gets no worse for it.

        ``evidence`` is how many half-widths of its interval each has moved.
        """
        space, reference, margin = self.space, linear.errors, 1
        if self._rough:  # the search has ended in a dip, which any neighbour would lose against
            nearby = linear.point + self.rng.normal(0, _JITTER, (3, space.size))
            reference, margin = np.median(objective.errors(list(nearby)), axis=0), 2
        dropped = space.measured & (evidence < 1)
        point = self._without(objective, linear, linear.point, dropped, reference, margin)[0]
        kinds = np.array([parameter.kind for parameter in space.parameters])
        doubted = ~dropped & (evidence < 1 + space.measured / 2)
        groups = [doubted & (kinds == kind) for kind in KINDS]
        while groups:
            if not (group := groups.pop()).any():
                continue
            tried, good = self._without(
                objective, linear, point, dropped | group, reference, margin
            )
            if good:
                point, dropped = tried, dropped | group
            elif group.sum() > 1:
                groups += list(np.eye(space.size, dtype=bool)[group])
        return point

    def _without(
        self,
        objective: Objective,
        linear: Linearised,
        point: Floats,
        dropped: Flags,
        reference: Floats,
        margin: float,
    ) -> tuple[Floats, bool]:
        """The best point with those at zero, and whether it is no worse than the reference."""
        guesses = [linear.without(dropped), *[np.where(dropped, 0.0, point)] * self._rough]
        replayed = objective.residuals(guesses)
        tried = [Candidate(one, sizes(found)) for one, found in zip(guesses, replayed, strict=True)]
        if not any(optimise.no_worse(one.errors, reference, margin) for one in tried):
            further = linear.corrected(guesses[0], replayed[0], ~dropped)
            tried.append(Candidate(further, objective.errors([further])[0]))
        best = min(tried, key=lambda one: loss(one.errors, scale_of(reference)).sum())
        return best.point, optimise.no_worse(best.errors, reference, margin)

    @property
    def _rough(self) -> bool:
        """Contact makes the loss rough."""
        return any(one.owner in self.player.model.bodies for one in self.space.parameters)

    def _from_origin(self, objective: Objective) -> Candidate:
        """A far result may be an alias, such as a servo that rings at the frame rate."""
        origin = np.zeros(self.space.size)
        found = self._explore(objective, origin, 1.0)
        if self._rough or np.abs(found.point).max() < _FAR:
            return found
        near = self._explore(objective, origin, 0.3)
        return near if _lower(near.errors, found.errors) else found

    def _refine(self, objective: Objective, start: Floats, steps: int) -> Candidate:
        """An arm's measured values move only if that does clearly better than holding them.

        Its mass, gains and frictions can all grow together with no effect, and would drift so.
        """
        tuned, every = ~self.space.measured, np.ones(self.space.size, bool)
        if self._rough or tuned.all() or not tuned.any():
            return optimise.refine(objective, start, steps, every)
        held = optimise.refine(objective, start, steps, tuned)
        freed = optimise.refine(objective, held.point, 2, every)
        if not optimise.no_worse(held.errors, freed.errors, 2):  # or else it had not yet converged
            held = optimise.refine(objective, held.point, steps, tuned)
        return held if optimise.no_worse(held.errors, freed.errors, 2) else freed

    def _explore(self, objective: Objective, start: Floats, width: float) -> Candidate:
        seed = int(self.rng.integers(2**31))
        return optimise.explore(objective, start, width, seed)

    def _local(self, trials: Trials) -> Objective:
        return self._objective(trials, _JACOBIAN / max(self.space.size, 20))

    def _objective(self, trials: Trials, budget: float) -> Objective:
        seconds = max(budget / self.player.model.cost, _LEAST_SECONDS)
        return Objective(
            self.player, self.space, splits.sample(trials, seconds, self.rng), {}, self.tick
        )


def _fixed(choices: Sequence[StructuralOption]) -> dict[str, float]:
    return {name: value for choice in choices for name, value in choice.values.items()}


def _lower(errors: Floats, reference: Floats) -> bool:
    scale = scale_of(reference)
    return bool(loss(errors, scale).sum() < loss(reference, scale).sum())
