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
from simreal_ros.sysid import optimise, splits
from simreal_ros.sysid.objective import Candidate, Objective, ParameterSpace, loss, scale_of, sizes
from simreal_ros.sysid.problem import Trials
from simreal_ros.sysid.rollouts import RolloutRunner, offsets_in
from simreal_ros.sysid.uncertainty import ConfidenceIntervals, Linearised

# Seconds of computing, by the model's own estimate: for a candidate, and for a Jacobian.
_CANDIDATE, _JACOBIAN = 0.05, 4.5
# The same for a costly robot: a candidate, a Jacobian of the search, and the final one.
_LEAN_CANDIDATE, _LEAN_JACOBIAN, _LAST_JACOBIAN = 0.02, 0.8, 3.0
_LEAST_SECONDS = 3.0  # of recording in a sample
_JITTER = 0.01  # prior standard deviations
_STEPS, _LEAN_STEPS = 6, 3  # of least squares
_FAR = 2.0  # prior standard deviations: beyond 95% of it
# By how much a joint must pass its limit, and the room that the new limit leaves.
_PASSED, _ROOM = 0.01, 0.02  # rad; a tenth of that in metres


class Solution(NamedTuple):
    """A point of the parameter space, and the structural options that go with it."""

    point: Floats
    options: list[StructuralOption]


class FinalFit(NamedTuple):
    """A solution with its confidence intervals, and the number of trials that they come from.

    The parameters ``in_ratio`` are seen only in proportion to others.
    """

    solution: Solution
    intervals: ConfidenceIntervals
    trials: int
    in_ratio: Flags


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
        return searches * math.prod(optimise.search_size(self.space)) + jacobians * self.space.size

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
        widened = _wider_limits(self.runner.model, trials, self.runner.model.files.offsets)
        local, best = None, None
        for options in (widened, *([*widened, option] for option in self.options)):
            rough = self._rough(replace(objective, fixed=self._fixed(options)), start, trusted)
            local = replace(local or self._local(trials, _LEAN_JACOBIAN), fixed=self._fixed(options))
            found = self._refine(local, rough.point, _STEPS // (2 if self.lean and trusted else 1))
            if not best or _lower(found.errors, best[1].errors):
                best = options, found
        assert best
        return Solution(best[1].point, best[0])

    def finalise(self, solution: Solution, trials: Trials) -> FinalFit:
        """Refits on all trials, then resets each option and parameter that is not significant."""
        model = self.runner.model
        options = _wider_limits(model, trials, offsets_in(self.values(solution), model))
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
        if self.lean:
            linear = self._descend(objective, linear)
        all_free = linear.intervals(np.zeros(self.space.size, bool))
        point = self._reset_insignificant(
            objective, linear, np.abs(all_free.centre) / all_free.mean
        )
        intervals, in_ratio = self._intervals(objective, linear, point, all_free)
        return FinalFit(Solution(point, options), intervals, len(objective.trials), in_ratio)

    def _descend(self, objective: Objective, linear: Linearised) -> Linearised:
        """Gauss-Newton steps that all use the final Jacobians, for as long as the cost falls."""
        here, scale = Candidate(linear.point, linear.errors), scale_of(linear.errors)
        free, residuals = ~self.space.measured | (linear.point != 0), linear.residuals
        for _ in range(_LEAN_STEPS):
            move = linear.step_from(here.point, residuals, free) - here.point
            for point in (here.point + move, here.point + move / 3):
                (found,) = objective.residuals([point])
                if objective.cost(there := Candidate(point, sizes(found)), scale) < objective.cost(here, scale):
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
        space, reference, margin = self.space, linear.errors, 1
        if (
            self._non_smooth
        ):  # the search has ended in a dip, which any neighbour would lose against
            nearby = linear.point + self.rng.normal(0, _JITTER, (3, space.size))
            reference, margin = np.median(objective.errors(list(nearby)), axis=0), 2
        dropped = space.measured & (evidence < 1)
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
    def _non_smooth(self) -> bool:
        """Whether a loose body is fitted, whose contacts make the loss non-smooth."""
        loose = self.runner.model.bodies.keys() - {self.runner.model.standing}
        return any(one.owner in loose for one in self.space.parameters)

    def _rough(self, objective: Objective, start: Values, trusted: bool) -> Candidate:
        if not start:
            return self._from_origin(objective)
        points = [self.space.point_of(start), np.zeros(self.space.size)]
        given, origin = map(Candidate, points, objective.errors(points))
        other = origin if trusted else self._from_origin(objective)
        return given if _lower(given.errors, other.errors) else other

    def _from_origin(self, objective: Objective) -> Candidate:
        """A global search, and a narrower one if it ends far from the start.

        A far result may be an alias, such as a servo that rings at the frame rate.
        """
        origin = np.zeros(self.space.size)
        found = self._explore(objective, origin, 1.0)
        if self._non_smooth or np.abs(found.point).max() < _FAR:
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
        freed = optimise.refine(objective, held.point, 2, every)
        if not optimise.no_worse(held.errors, freed.errors, 2):  # or else it had not yet converged
            held = optimise.refine(objective, held.point, steps, tuned)
        return held if optimise.no_worse(held.errors, freed.errors, 2) else freed

    def _explore(self, objective: Objective, start: Floats, width: float) -> Candidate:
        seed = int(self.rng.integers(2**31))
        return optimise.global_search(objective, start, width, seed)

    def _fixed(self, options: Sequence[StructuralOption]) -> dict[str, float]:
        return {**self.known} | {k: v for option in options for k, v in option.values.items()}

    def _local(self, trials: Trials, lean_budget: float) -> Objective:
        if self.lean:
            return self._objective(trials, lean_budget / self.space.size)
        return self._objective(trials, _JACOBIAN / max(self.space.size, 20))

    def _objective(self, trials: Trials, budget: float) -> Objective:
        """On a new sample, of which one candidate takes about ``budget`` seconds to compute."""
        seconds = max(budget / self.runner.model.cost, _LEAST_SECONDS)
        sample = splits.sample(trials, seconds, self.rng)
        return Objective(self.runner, self.space, sample, {}, self.tick, self.lengths)


def is_costly(model: Simulator, trials: Trials, space: ParameterSpace) -> bool:
    """Whether a robot's Jacobian on all its trials would take seconds to compute."""
    episodes = [episode for trial in trials.values() for episode in trial]
    seconds = space.size * model.cost * sum(episode.duration for episode in episodes)
    return all(one.divisible for one in episodes) and (seconds > _LAST_JACOBIAN or bool(model.standing))


def _lower(errors: Floats, reference: Floats) -> bool:
    scale = scale_of(reference)
    return bool(loss(errors, scale).sum() < loss(reference, scale).sum())


def _wider_limits(model: Simulator, trials: Trials, offsets: Values) -> list[StructuralOption]:
    """An option for each of the model's joint limits that the recorded joint goes beyond.

    The new limit leaves room for the commands too, if those are not far beyond it.
    """
    options, episodes = [], [episode for trial in trials.values() for episode in trial]
    for name, joint in model.joints.items():
        unit = 0.1 if joint.sliding else 1.0
        logged = [one for one in episodes if name in one.joints]
        offset = offsets.get(name, 0.0)
        for side, sign, limit in (("lower", -1, joint.lower), ("upper", 1, joint.upper)):
            reached = max(
                (_farthest(sign * (one.recorded.joints[name] + offset)) for one in logged),
                default=-math.inf,
            )
            if reached <= sign * limit + _PASSED * unit:
                continue
            commands = [one.joints[name].command for one in logged if joint.servo]
            asked = max(
                (float(np.max(sign * (one.values + offset))) for one in commands if one),
                default=reached,
            )
            wider = sign * (np.clip(asked, reached, reached + 10 * _ROOM * unit) + _ROOM * unit)
            shown = (
                f"{value:.3f} m" if joint.sliding else f"{math.degrees(value):.0f}°"
                for value in (limit, sign * reached, wider)
            )
            text = "the model stopped '{}' at {}, and the real one reached {}: its limit is now {}"
            options.append(
                StructuralOption(text.format(name, *shown), {f"{name}.{side}": float(wider)})
            )
    return options


def _farthest(positions: np.ndarray) -> float:
    """The third highest position: two frames may be glitches."""
    return float(np.sort(positions[~np.isnan(positions)])[-3:].min(initial=math.inf))
