"""System identification from end to end: split, fit, validate on held-out trials, and refit."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from simreal_ros.data.recording import TrialId
from simreal_ros.engines.parameters import KINDS, OFFSET, Parameter, Values, written
from simreal_ros.sysid import (
    actuator_parts,
    explanations,
    hidden_offsets,
    limits,
    logged,
    residuals,
    splits,
    stand_ins,
    verdict,
    windows,
)
from simreal_ros.sysid.correction import FittedParameter, delay_outside
from simreal_ros.sysid.distribution import Distribution
from simreal_ros.sysid.fit import FinalFit, Fitter, is_costly
from simreal_ros.sysid.fit_result import FitResult
from simreal_ros.sysid.hidden_offsets import SharedError
from simreal_ros.sysid.objective import ParameterSpace
from simreal_ros.sysid.problem import Problem, Trials
from simreal_ros.sysid.regression import Bounded
from simreal_ros.sysid.rollouts import offsets_in, rollout_runner
from simreal_ros.sysid.selection import Plan, Planner
from simreal_ros.sysid.validation import Validation
from simreal_ros.sysid.verdict import BeforeAndAfter

# Half-widths of a confidence interval, in prior standard deviations: below the first a parameter is
# identifiable, and above the second the recording adds nothing to the prior.
IDENTIFIABLE, _UNINFORMED = 0.8, 1.7
_SPARSE = 25.0  # ms between commands
_NEGLIGIBLE = 0.005  # of the motion: an error that is not worth an actuator model


def identify(
    problem: Problem,
    fit: Sequence[str] = (),
    seed: int = 0,
    executor: Executor | None = None,
    progress: Callable[[float], None] | None = None,
) -> FitResult:
    """Fits a model's parameters to the trials, and validates them on some that it held out.

    Args:
        problem: The model and its trials.
        fit: The parameters to fit, as ``parameters.select`` takes them. By default the usual ones.
        seed: Seeds the split, the samples and the search.
        executor: Runs the rollouts. By default there is a thread for each core.
        progress: Is called with the fraction of the work that is done.

    Returns:
        The values from all trials, with the held-out errors of the fit that preceded them.

    Raises:
        InputError: ``fit`` is malformed or names no parameter, or the model has none to fit.
        NotEnoughEvidence: There are too few trials to hold some out.
    """
    model, notes, rng = problem.model, list(problem.notes), np.random.default_rng(seed)
    whole = splits.with_enough_trials(windows.with_horizons(model, problem.trials, notes), notes)
    trials = windows.cut(whole)
    planner = Planner(model, whole, fit, problem.known)
    lengths = residuals.length_scales(model, [one for trial in trials.values() for one in trial])
    training, held_out = splits.split(trials, rng)
    plan = planner.plan({name: whole[name] for name in training}, model.files.offsets)
    joints, simulated = logged.joints(trials), 0
    shared = hidden_offsets.of(model, joints)

    def tick(candidates: int) -> None:
        nonlocal simulated
        simulated += candidates
        if progress:
            progress(min(simulated / fitter.expected_candidates, 0.99))

    with rollout_runner(model, executor) as runner:
        options = model.structural_options(planner.recorded)
        options += limits.end_stops(model, trials) if model.tree and not model.standing else []
        spare = [] if fit else planner.offered
        searched, plan = stand_ins.searcher(runner, plan, spare, training, rng, lengths)
        space, known = ParameterSpace(plan.fitted), {**problem.known, **plan.values}
        lean = is_costly(searched.model, trials, space)
        fitter = Fitter(searched, space, options, rng, tick, lengths, known, lean)
        before = Validation.of(runner, {}, trials)
        found = fitter.search(training, plan.start, plan.trusted)
        tried = [explanations.Explained(fitter, found)]
        if not fit and planner.recorded.isdisjoint(model.bodies):
            tried.insert(0, explanations.explain(fitter, found, training, planner.offered))
        for fitter, trained, ambiguous, left in tried:  # noqa: B007
            first = fitter.values(trained)
            plan = planner.plan(whole, offsets_in(first, model), plan)
            final = (last := replace(fitter, known={**problem.known, **plan.values})).finalise(
                trained, trials
            )
            if fitter is tried[-1].fitter or not explanations.unsupported(
                fitter.space, final, left
            ):
                break
        after = Validation.of(runner, first, held_out)
        values = last.values(final.solution)
        overall = BeforeAndAfter(before, Validation.of(runner, values, trials))
        spoiled = verdict.spoiled(overall)
        scored = BeforeAndAfter(before.only(held_out), after).without(spoiled)
        widened = any(name.endswith((".lower", ".upper")) for name in values)
        judged = verdict.judge(scored, overall.without(spoiled), bool(values), widened)
        distribution = actuators = None
        if judged[0] == verdict.BETTER:
            # Pieces of one log have one world: what differs between their fits is only error.
            apart = whole.keys() == problem.trials.keys()
            distribution = _distribution(last, final, plan, _except(trials, spoiled), apart, shared)
        exact = overall.after.at_noise or overall.after.fraction_of_motion < _NEGLIGIBLE
        if distribution and not (fit or exact):
            sides = (_except(side, spoiled) for side in (training, held_out))
            actuators = actuator_parts.fit(last, values, planner.offered, plan, *sides)
    space, effective = fitter.space, not overall.after.at_noise
    fitted = list(_fitted(space, final, ambiguous, plan, effective, shared))
    changes = [option.text for option in final.solution.options]
    notes += [*changes, *plan.notes, *_structure(space, final, fitted, ambiguous)]
    notes += [*_warnings(space, final, fitted, overall.after, spoiled), *_sparse_commands(whole)]
    rows = [
        *_settled(plan, planner.offered, problem.known),
        *zip(space.parameters, fitted, strict=True),
    ]
    each = [member for parameter, one in rows for member in _members(parameter, one)]
    delay = delay_outside(model, values)
    return FitResult(
        *(each, changes, notes, values, delay, offsets_in(values, model), joints, actuators),
        *(distribution, model, *scored, *judged, len(trials)),
    )


def _distribution(
    fitter: Fitter, final: FinalFit, plan: Plan, trials: Trials, scatters: bool, shared: SharedError
) -> Distribution:
    """What to draw models from. Only MuJoCo gives them, so no other engine's time is spent."""
    point, options = final.solution
    covariance = final.covariance + scatters * final.scatter
    found = Distribution.of(
        fitter.space,
        point,
        covariance,
        plan.settled,
        plan.scatter,
        bool(fitter.runner.model.standing),
        shared,
    )
    if fitter.runner.model.engine != "MuJoCo":
        return found
    return found.fitting(replace(fitter, lean=True).quick_objective(trials, options).typical_errors)


def _except(trials: Trials, names: Collection[TrialId]) -> Trials:
    return {name: trial for name, trial in trials.items() if name not in names}


def _fitted(
    space: ParameterSpace,
    final: FinalFit,
    ambiguous: bool,
    plan: Plan,
    effective: bool,
    shared: SharedError,
) -> Iterator[FittedParameter]:
    """Each value and its intervals in its own unit, rounded as the model's file has them.

    If offsets and a tilt are ``ambiguous``, the interval of the one that was kept holds its start.
    That of a shared value is wide enough for each joint that shares it.
    """
    point, (centre, margin, scatter, shift) = final.solution.point, final.intervals
    means, far = space.numbers(point), space.suspect(point)
    margins = shared.margins
    apart = [
        max([margins.get(p.name, 0), *(plan.scatter.get(m.name, 0) for m in p.members)])
        for p in space.parameters
    ]
    ends = []
    for half, middles in ((margin, [centre, centre + shift]), (scatter, [centre])):
        below = means - space.numbers(np.minimum(np.min(middles, axis=0) - half, point))
        above = space.numbers(np.maximum(np.max(middles, axis=0) + half, point)) - means
        floors = [parameter.low for parameter in space.parameters]
        ends += [np.maximum(means - np.hypot(below, apart), floors), means + np.hypot(above, apart)]
    rows = np.column_stack([means, *ends]).tolist()
    for parameter, row, half, changed in zip(
        space.parameters, rows, margin, space.changed(point), strict=True
    ):
        start, mean, low, high, least, most = (float(written(v)) for v in (parameter.start, *row))
        identified = bool(half < IDENTIFIABLE or changed)
        if not identified and half > _UNINFORMED:  # the prior is all that bounds it
            low, high = (float(written(bound)) for bound in (parameter.low, parameter.high))
        if ambiguous and parameter.kind in explanations.STRUCTURAL_KINDS:
            low, high = min(low, start), max(high, start)
        advice = KINDS[parameter.kind].experiment
        facts = parameter.unit, parameter.name in far, effective and bool(changed)
        yield FittedParameter(
            parameter.name, start, mean, low, high, identified, (least, most), advice, *facts
        )


def _settled(
    plan: Plan, offered: Sequence[Parameter], known: Values
) -> Iterator[tuple[Parameter, FittedParameter]]:
    """The values that the user gave, and those that the inverse dynamics settled."""
    given = {one: Bounded(*[known[one.name]] * 3) for one in offered if one.name in known}
    for parameter, found in (given | plan.settled).items():
        start, mean, low, high = (float(written(value)) for value in (parameter.start, *found))
        advice = KINDS[parameter.kind].experiment
        row = FittedParameter(
            parameter.name, start, mean, low, high, True, (low, high), advice, parameter.unit, False
        )
        yield parameter, row


def _members(parameter: Parameter, row: FittedParameter) -> Iterator[FittedParameter]:
    """A row for each of the parameters that share a value, or else the row itself."""
    if not parameter.members:
        yield row
    for member in parameter.members:
        start, mean, low, high, least, most = (
            float(written(parameter.shared_out(value)[member.name]))
            for value in (row.start, row.mean, row.low, row.high, *row.range)
        )
        own = replace(row, name=member.name, shared=row.name, range=(least, most))
        yield replace(own, start=start, mean=mean, low=low, high=high)


def _structure(
    space: ParameterSpace, final: FinalFit, fitted: list[FittedParameter], ambiguous: bool
) -> Iterator[str]:
    """Notes on the offsets and the tilt that were kept, and on what is seen only in a ratio."""
    moved = {
        kind: [
            one
            for parameter, one in zip(space.parameters, fitted, strict=True)
            if parameter.kind == kind and one.mean != one.start
        ]
        for kind in ("offset", "tilt")
    }
    if moved["offset"]:
        sizes = (
            f"'{one.name.removesuffix(OFFSET)}' {math.degrees(one.mean):+.1f}°"
            for one in moved["offset"]
        )
        yield (
            f"the true angle is the encoder's plus an offset: {', '.join(sizes)}. Add it to "
            "commands and positions, outside the model"
            + ambiguous
            * ". A tilted base would explain the recording as well"
        )
    if moved["tilt"]:
        angle = math.degrees(math.hypot(*(one.mean for one in moved["tilt"])))
        yield (
            f"gravity does not fit the model as it came: the base is now tilted by {angle:.0f}°"
            + ambiguous * ". An encoder's offset would explain the recording as well"
        )
    in_ratio = [one.name for one in itertools.compress(fitted, final.in_ratio)]
    if len(in_ratio) > 1:
        yield (
            f"only ratios can be seen of {', '.join(in_ratio)}: to each other, to their sum or to "
            "the inertia that they move. So each has a wide interval, and is right only beside the "
            "others. If you know one, put it in the model and fit the rest with --fit"
        )


def _warnings(
    space: ParameterSpace,
    final: FinalFit,
    fitted: list[FittedParameter],
    overall: Validation,
    spoiled: list[TrialId],
) -> Iterator[str]:
    for parameter, one in zip(space.parameters, fitted, strict=True):
        bounds = [bound for bound in (parameter.low, parameter.high) if bound]
        if (
            one.mean != one.start
            and one.unit != "rad"
            and np.isclose(one.mean, bounds, rtol=0.005, atol=0).any()
        ):
            cure = "widen that with --fit, unless this stands in for something that the model lacks"
            if parameter.kind == "contact_time" and one.mean < one.start:
                cure = "MuJoCo allows no less than two time steps, so a shorter step may fit better"
            yield f"{one.name} ended at its bound of {one.mean:g}: {cure}"
    if suspects := [one.name for one in fitted if one.suspect]:
        yield (
            f"suspect, since they are far from the model's own values: {', '.join(suspects)}. "
            "Unless those were wild guesses, they may stand in for something that the model lacks"
        )
    if outliers := [name for name in verdict.outliers(overall) if name not in spoiled]:
        yield f"far further off than the others, and so given little weight: {_listed(outliers)}"
    if spoiled:
        yield (
            "explained by neither model, unlike the others, and so given little weight and not "
            f"scored: {_listed(spoiled)}"
        )
    if overall.diverged:
        yield f"the fitted model diverges in {len(overall.diverged)} trials: shorten its time step"
    if final.trials < len(overall.trials):
        yield f"the values and intervals come from {final.trials} of the trials, drawn at random"


def _sparse_commands(trials: Trials) -> Iterator[str]:
    """A log cannot show whether a command that changes in every row changed between them too."""
    states = (state for trial in trials.values() for one in trial for state in one.joints.values())
    periods = [
        np.median(np.diff(sent.times))
        for state in states
        if (sent := state.command) and len(sent.times) > 10 and np.diff(sent.values).all()
    ]
    if periods and (period := 1000 * float(np.median(periods))) > _SPARSE:
        yield (
            f"commands were logged every {period:.0f} ms, and each is taken to hold until the "
            f"next. If the robot got them more often, its delay is up to {period / 2:.0f} ms longer"
        )


def _listed(trials: list[TrialId]) -> str:
    return f"trial {', '.join(map(str, trials[:10]))}{', ...' * (len(trials) > 10)}"
