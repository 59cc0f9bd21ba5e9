"""The stages of a fit: a global search, local refinement, and resetting what is not significant.

Each stage simulates a bounded sample of the trials, so a long recording costs little more.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.engines.parameters import KINDS, StructuralOption, Values
from simreal_ros.engines.simulator import Simulator
from simreal_ros.sysid import limits, optimise, splits
from simreal_ros.sysid.objective import Candidate, Objective, ParameterSpace, loss, scale_of, sizes
from simreal_ros.sysid.problem import Trials
from simreal_ros.sysid.rollouts import RolloutRunner, offsets_in
from simreal_ros.sysid.uncertainty import ConfidenceIntervals, Linearised

# Seconds of computing, by the model's own estimate: for a candidate, and for a Jacobian.
_CANDIDATE, _JACOBIAN = 0.05, 4.5
# The same for a costly robot: a candidate, a Jacobian of the search, and the final one.
_LEAN_CANDIDATE, _LEAN_JACOBIAN, _LAST_JACOBIAN = 0.02, 0.8, 3.0
_LEAST_SECONDS = 3.0  # of recording in a sample
_WINDOW, _LEAN_WINDOW = 2.5, 1.25  # s, the length of the stretches that make up a sample
_LOWER_LIMIT, _FELT = 0.15, 1.15  # prior standard deviations, and the rise in the error
_MANY = 22  # parameters: those of about four joints
_JITTER, _UNMOVED = 0.01, 1e-4  # prior standard deviations
_STEPS, _LEAN_STEPS = 6, 3  # of least squares
_CONVERGED = 0.93  # the fraction of the error above which new Jacobians are not worth their cost
_CLEARLY = 0.75  # the fraction of the error that may remain, for a mass to move in a lean fit
_FAR = 2.0  # prior standard deviations: beyond 95% of it


class Solution(NamedTuple):
    """A point of the parameter space, and the structural options that go with it."""

    point: Floats
    options: list[StructuralOption]


class FinalFit(NamedTuple):
    """A solution with its confidence intervals, and the number of trials that they come from.

    The parameters ``in_ratio`` are seen only in proportion to others. ``covariance`` is that of
    the fit, and ``scatter`` that of single trials around it, both in the parameter space.
    """

    solution: Solution
    intervals: ConfidenceIntervals
    trials: int
    in_ratio: Flags
    covariance: Floats
    scatter: Floats


@dataclass(frozen=True)
class Fitter:
    """Fits a parameter space in two stages: ``search`` on the training trials, then ``finalise``.

    ``options`` are the changes of structure to try. ``tick`` is called with the number of
    candidates that were just simulated. ``lengths`` are as ``residuals.residual`` takes them.
    ``known`` has the values that are not fitted here, but differ from the model's own. A ``lean``
    fit takes smaller samples and fewer Jacobians: see ``is_costly``.
    """

    runner: RolloutRunner
    space: ParameterSpace
    options: Sequence[StructuralOption]
    rng: np.random.Generator
    tick: Callable[[int], None]
    lengths: Mapping[str, float]
    known: Values = field(default_factory=dict)
    lean: bool = False

    @property
    def expected_candidates(self) -> int:
        """About how many candidates both stages simulate, for a progress bar."""
        searches = 1 + len(self.options) + self._non_smooth
        jacobians = (1 + len(self.options)) * _STEPS + 10
        return (
            searches * math.prod(optimise.search_size(self.space, self._generations))
            + jacobians * self.space.size
        )

    def values(self, solution: Solution) -> Values:
        """The values that a solution changes, by name, as an engine takes them."""
        return self._fixed(solution.options) | self.space.values(solution.point)

    def quick_objective(self, trials: Trials, options: Sequence[StructuralOption]) -> Objective:
        """The objective with these options, on a sample that is small enough for a search."""
        budget = _LEAN_CANDIDATE if self.lean else _CANDIDATE
        return replace(self._objective(trials, budget), fixed=self._fixed(options))

    def search(self, trials: Trials, start: Values, trusted: bool) -> Solution:
        """A global search from the model's own values, and then least squares.

        That goes from the ``start`` instead, if there is one and it is better, or ``trusted``.

        Each structural option has a fit of its own, and is kept only if it lowers the loss. The
        global search alone is too rough to choose by.
        """
        objective = self.quick_objective(trials, [])
        widened = limits.wider(self.runner.model, trials, self.runner.model.files.offsets)
        local, best = None, None
        for options in (widened, *([*widened, option] for option in self.options)):
            rough = self._rough(replace(objective, fixed=self._fixed(options)), start, trusted)
            local = replace(
                local or self._local(trials, _LEAN_JACOBIAN), fixed=self._fixed(options)
            )
            if self.lean and not trusted:
                rough = self._by_kind(trials, options, rough.point)
            steps = (
                _LEAN_STEPS if self.lean and (self.runner.model.standing or not trusted) else _STEPS
            )
            found = self._refine(local, rough.point, steps)
            if not best or _lower(found.errors, best[1].errors):
                best = options, found
        assert best
        return Solution(best[1].point, best[0])

    def finalise(self, solution: Solution, trials: Trials) -> FinalFit:
        """Refits on all trials, then resets each option and parameter that is not significant."""
        model = self.runner.model
        options = limits.wider(model, trials, offsets_in(self.values(solution), model))
        options += [option for option in solution.options if option in self.options]
        objective = replace(self._local(trials, _LAST_JACOBIAN), fixed=self._fixed(options))
        point = solution.point
        if self._non_smooth:
            point = self._explore(objective, point, 0.3).point
        point, errors = self._refine(objective, point, 0 if self.lean else _STEPS - 2)
        for option in list(options):
            others = [one for one in options if one is not option]
            if option in self.options and optimise.no_worse(
                replace(objective, fixed=self._fixed(others)).errors([point])[0], errors
            ):
                options, objective = others, replace(objective, fixed=self._fixed(others))
        linear = Linearised.at(objective, point, self._non_smooth, self.lean)
        for further in range(_LEAN_STEPS)[::-1] if self.lean else ():
            errors, linear = linear.errors, self._descend(objective, linear)
            if not further or model.standing or not _lower(linear.errors, _CONVERGED * errors):
                break
            linear = Linearised.at(objective, linear.point, False, True)
        all_free = linear.intervals(np.zeros(self.space.size, bool))
        point = self._reset_insignificant(
            objective, linear, np.abs(all_free.centre) / all_free.mean
        )
        intervals, in_ratio = self._intervals(objective, linear, point, all_free)
        count, spreads = len(objective.trials), linear.covariances(point)
        return FinalFit(Solution(point, options), intervals, count, in_ratio, *spreads)

    def _descend(self, objective: Objective, linear: Linearised) -> Linearised:
        """Gauss-Newton steps that all use the final Jacobians, for as long as the cost falls."""
        here, scale = Candidate(linear.point, linear.errors), scale_of(linear.errors)
        free, residuals = ~self.space.measured | (linear.point != 0), linear.residuals
        for _ in range(_LEAN_STEPS):
            move = linear.step_from(here.point, residuals, free) - here.point
            for point in (here.point + move, here.point + move / 3):
                (found,) = objective.residuals([point])
                if objective.cost(there := Candidate(point, sizes(found)), scale) < objective.cost(
                    here, scale
                ):
                    here, residuals = there, found
                    break
            else:
                break
        return linear.moved(here.point, residuals)

    def _intervals(
        self, objective: Objective, linear: Linearised, point: Floats, all_free: ConfidenceIntervals
    ) -> tuple[ConfidenceIntervals, Flags]:
        """The intervals of the final point, and which parameters are seen only in a ratio.

        A free body's measured values are taken to be right if they were kept. An arm's payload is
        not. Its other links' masses set the scale of every force, but a lone joint has no others.
        """
        joints = {name for trial in objective.trials for one in trial for name in one.joints}
        held = self.space.measured & (point == 0) & (self._non_smooth or len(joints) < 2)
        intervals = ConfidenceIntervals(*np.where(held, all_free, linear.intervals(held)))
        if self._non_smooth:  # its gradients are too rough to say where the optimum lies
            return intervals._replace(shift=np.zeros(len(held))), np.zeros_like(held)
        load = held & np.array([one.kind == "mass" for one in self.space.parameters])
        if not load.any():
            return intervals, linear.in_ratio(held)
        return linear.at_any_scale(intervals, load), self.space.forces | load

    def _reset_insignificant(
        self, objective: Objective, linear: Linearised, evidence: Floats
    ) -> Floats:
        """Puts parameters back to their start, as long as the loss gets no worse for it.

        ``evidence`` is how many half-widths of its interval each has moved.
        """
        space, reference, margin = self.space, linear.errors, 0.25 if self.lean else 1
        if (
            self._non_smooth
        ):  # the search has ended in a dip, which any neighbour would lose against
            nearby = linear.point + self.rng.normal(0, _JITTER, (3, space.size))
            reference, margin = np.median(objective.errors(list(nearby)), axis=0), 2
        dropped = (space.measured & (evidence < 1)) | (np.abs(linear.point) < _UNMOVED)
        point, good = self._without(objective, linear, linear.point, dropped, reference, margin)
        if not (good or self._non_smooth or dropped.all()):  # a mass may have come a long way back
            point, errors = optimise.refine(objective, point, 2, ~dropped)
            if not optimise.no_worse(errors, reference, 2):
                point, dropped = linear.point, np.zeros_like(dropped)
        kinds = np.array([parameter.kind for parameter in space.parameters])
        marginal = ~dropped & (evidence < 1 + space.measured / 2)
        if self.runner.model.standing:  # one offset makes up for another, so all stay or none
            marginal &= ~space.angles | marginal[space.angles].all()
        groups = [marginal & (kinds == kind) for kind in KINDS]
        while groups:
            if not (group := groups.pop()).any():
                continue
            tried, good = self._without(
                objective, linear, point, dropped | group, reference, margin
            )
            if good:
                point, dropped = tried, dropped | group
            elif group.sum() > 1 and not self.lean:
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
        guesses = [linear.without(dropped)]
        if self._non_smooth:
            guesses.append(np.where(dropped, 0.0, point))
        simulated = objective.residuals(guesses)
        tried = [
            Candidate(one, sizes(found)) for one, found in zip(guesses, simulated, strict=True)
        ]
        if not any(optimise.no_worse(one.errors, reference, margin) for one in tried):
            further = linear.step_from(guesses[0], simulated[0], ~dropped)
            tried.append(Candidate(further, objective.errors([further])[0]))
        best = min(tried, key=lambda one: loss(one.errors, scale_of(reference)).sum())
        return best.point, optimise.no_worse(best.errors, reference, margin)

    @property
    def _generations(self) -> int:
        """The most that a global search takes. A lean one has only the gross errors to find."""
        return 7 if self.lean else 16

    @property
    def _non_smooth(self) -> bool:
        """Whether a loose body is fitted, whose contacts make the loss non-smooth."""
        loose = self.runner.model.bodies.keys() - {self.runner.model.standing}
        return any(one.owner in loose for one in self.space.parameters)

    def _rough(self, objective: Objective, start: Values, trusted: bool) -> Candidate:
        if not start:
            return self._from_origin(objective)
        points = [self.space.point_of(start), np.zeros(self.space.size)]
        given, origin = map(Candidate, points, objective.errors(points))
        other = origin if trusted and self.lean else self._from_origin(objective)
        return given if _lower(given.errors, other.errors) else other

    def _by_kind(
        self, trials: Trials, options: Sequence[StructuralOption], start: Floats
    ) -> Candidate:
        """Least squares with one factor for each kind of parameter, so that many steps are cheap.

        A limit that is never reached has no slope, so midway it is lowered until it is felt.
        """
        space, groups = self.space, self.space.groups.T.astype(bool)
        small, large = (
            replace(
                self._objective(trials, budget / max(len(groups), 1)), fixed=self._fixed(options)
            )
            for budget in (_LEAN_JACOBIAN / 4, _LEAN_JACOBIAN)
        )
        steps = _STEPS * groups.any()
        point = optimise.refine(small, start, steps, groups).point
        capping = np.array([one.kind.endswith("_limit") for one in space.parameters])
        points = [
            space.clip(point - capping * k * _LOWER_LIMIT) for k in range(8 if capping.any() else 1)
        ]
        errors = large.errors(points)
        felt = [k for k, one in enumerate(errors) if _lower(_FELT * errors[0], one)]
        return optimise.refine(
            large, points[felt[0] if felt else 0], steps + 2 * bool(felt), groups
        )

    def _from_origin(self, objective: Objective) -> Candidate:
        """A global search, and a narrower one if it ends far from the start.

        A far result may be an alias, such as a servo that rings at the frame rate.
        """
        origin = np.zeros(self.space.size)
        found = self._explore(objective, origin, 1.0)
        if self._non_smooth or self.lean or np.abs(found.point).max() < _FAR:
            return found
        near = self._explore(objective, origin, 0.3)
        return near if _lower(near.errors, found.errors) else found

    def _refine(self, objective: Objective, start: Floats, steps: int) -> Candidate:
        """Least squares, in which an arm's measured values move only if that is clearly better.

        Its mass, gains and frictions can all grow together with no effect, and would drift so.
        """
        tuned, every = ~self.space.measured, np.ones(self.space.size, bool)
        if self._non_smooth or tuned.all() or not tuned.any():
            return optimise.refine(objective, start, steps, every)
        held = optimise.refine(objective, start, steps, tuned)
        if not steps:
            return held
        freed = optimise.refine(objective, held.point, 1 if self.lean else 2, every)
        if self.lean:  # one more step would have helped the others too
            freed = freed if _lower(freed.errors, _CLEARLY * held.errors) else held
        elif not optimise.no_worse(
            held.errors, freed.errors, 2
        ):  # or else it had not yet converged
            held = optimise.refine(objective, held.point, steps, tuned)
        return held if optimise.no_worse(held.errors, freed.errors, 2) else freed

    def _explore(self, objective: Objective, start: Floats, width: float) -> Candidate:
        seed = int(self.rng.integers(2**31))
        return optimise.global_search(objective, start, width, seed, self._generations)

    def _fixed(self, options: Sequence[StructuralOption]) -> dict[str, float]:
        return {**self.known} | {k: v for option in options for k, v in option.values.items()}

    def _local(self, trials: Trials, lean_budget: float) -> Objective:
        budget = lean_budget if self.lean else _JACOBIAN
        return self._objective(trials, budget / max(self.space.size, 20))

    def _objective(self, trials: Trials, budget: float) -> Objective:
        """On a new sample, of which one candidate takes about ``budget`` seconds to compute."""
        seconds = max(budget / self.runner.model.cost, _LEAST_SECONDS)
        sample = splits.sample(trials, seconds, self.rng, _LEAN_WINDOW if self.lean else _WINDOW)
        return Objective(self.runner, self.space, sample, {}, self.tick, self.lengths)


def is_costly(model: Simulator, trials: Trials, space: ParameterSpace) -> bool:
    """Whether a robot stands, or has many parameters, or so long a log that a Jacobian is slow."""
    episodes = [episode for trial in trials.values() for episode in trial]
    seconds = space.size * model.cost * sum(episode.duration for episode in episodes)
    costly = bool(model.standing) or space.size > _MANY or seconds > _LEAN_JACOBIAN
    return costly and not model.wheeled and all(one.divisible for one in episodes)


def _lower(errors: Floats, reference: Floats) -> bool:
    scale = scale_of(reference)
    return bool(loss(errors, scale).sum() < loss(reference, scale).sum())
