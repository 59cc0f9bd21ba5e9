"""System identification from end to end: split, fit, validate on held-out trials, and refit."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor

import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import TrialId
from simreal_ros.engines import parameters
from simreal_ros.engines.parameters import KINDS, OFFSET, Parameter, written
from simreal_ros.engines.simulator import Simulator
from simreal_ros.sysid import explanations, residuals, splits, verdict
from simreal_ros.sysid.correction import Correction, FittedParameter
from simreal_ros.sysid.fit import FinalFit, Fitter
from simreal_ros.sysid.objective import ParameterSpace
from simreal_ros.sysid.problem import Problem, Trials
from simreal_ros.sysid.rollouts import rollout_runner
from simreal_ros.sysid.validation import Validation
from simreal_ros.sysid.verdict import BeforeAndAfter

# Half-widths of a confidence interval, in prior standard deviations: below the first a parameter is
# identifiable, and above the second the recording adds nothing to the prior.
_IDENTIFIABLE, _UNINFORMED = 0.8, 1.7


def identify(
    problem: Problem,
    fit: Sequence[str] = (),
    seed: int = 0,
    executor: Executor | None = None,
    progress: Callable[[float], None] | None = None,
) -> Correction:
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
    model, notes = problem.model, list(problem.notes)
    trials, rng = splits.with_enough_trials(problem.trials, notes), np.random.default_rng(seed)
    recorded = {name for t in trials.values() for one in t for name in (*one.bodies, *one.joints)}
    offered = _offered(model, recorded, trials)
    space = ParameterSpace(parameters.select(offered, fit))
    lengths = residuals.length_scales(model, [one for trial in trials.values() for one in trial])
    training, held_out = splits.split(trials, rng)
    simulated = 0

    def tick(candidates: int) -> None:
        nonlocal simulated
        simulated += candidates
        if progress:
            progress(min(simulated / fitter.expected_candidates, 0.99))

    with rollout_runner(model, executor) as runner:
        fitter = Fitter(runner, space, model.structural_options(recorded), rng, tick, lengths)
        before = Validation.of(runner, {}, trials)
        explained = plain = explanations.Explained(fitter, fitter.search(training))
        if not fit and recorded.isdisjoint(model.bodies):
            explained = explanations.explain(fitter, plain.solution, training, offered)
        fitter, trained, ambiguous, left = explained
        final = fitter.finalise(trained, trials)
        if fitter is not plain.fitter and explanations.unsupported(fitter.space, final, left):
            fitter, trained, ambiguous, _ = plain
            final = fitter.finalise(trained, trials)
        after = Validation.of(runner, fitter.values(trained), held_out)
        values = fitter.values(final.solution)
        overall = BeforeAndAfter(before, Validation.of(runner, values, trials))
    space = fitter.space
    fitted = list(_fitted(space, final, ambiguous))
    changes = [option.text for option in final.solution.options]
    spoiled = verdict.spoiled(overall)
    notes += [*changes, *_structure(space, final, fitted, ambiguous)]
    notes += [*_warnings(space, final, fitted, overall.after, spoiled)]
    scored = BeforeAndAfter(before.only(held_out), after).without(spoiled)
    judged = verdict.judge(scored, overall.without(spoiled), changed=bool(values))
    return Correction(fitted, changes, *scored, *judged, len(trials), notes, model, values)


def _offered(model: Simulator, recorded: set[str], trials: Trials) -> list[Parameter]:
    """The parameters that bear on these bodies and joints, and the delay if any has commands."""
    offered = model.parameters(recorded)
    if any(joint.command for t in trials.values() for one in t for joint in one.joints.values()):
        offered.append(parameters.delay(model.files.delay))
    offered += [
        parameters.encoder_offset(name, model.files.offsets.get(name, 0.0))
        for name, joint in model.joints.items()
        if name in recorded and not joint.sliding
    ]
    if not any(parameter.by_default for parameter in offered):
        raise InputError(f"{model.files.path} has nothing to fit for {', '.join(sorted(recorded))}")
    return offered


def _fitted(space: ParameterSpace, final: FinalFit, ambiguous: bool) -> Iterator[FittedParameter]:
    """Each value and its intervals in its own unit, rounded as the model's file has them.

    If offsets and a tilt are ``ambiguous``, the interval of the one that was kept holds its start.
    """
    point, (centre, margin, scatter, shift) = final.solution.point, final.intervals
    ends = [
        space.numbers(end)
        for half, middles in ((margin, [centre, centre + shift]), (scatter, [centre]))
        for end in (
            np.minimum(np.min(middles, axis=0) - half, point),
            np.maximum(np.max(middles, axis=0) + half, point),
        )
    ]
    rows = np.column_stack([space.numbers(point), *ends]).tolist()
    changed, far = space.values(point), space.suspect(point)
    for parameter, row, half in zip(space.parameters, rows, margin, strict=True):
        start, mean, low, high, least, most = (float(written(v)) for v in (parameter.start, *row))
        identified = bool(half < _IDENTIFIABLE or parameter.name in changed)
        if not identified and half > _UNINFORMED:  # the prior is all that bounds it
            low, high = (float(written(bound)) for bound in (parameter.low, parameter.high))
        if ambiguous and parameter.kind in explanations.STRUCTURAL_KINDS:
            low, high = min(low, start), max(high, start)
        advice = KINDS[parameter.kind].experiment
        unit, suspect = parameter.unit, parameter.name in far
        yield FittedParameter(
            parameter.name, start, mean, low, high, identified, (least, most), advice, unit, suspect
        )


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


def _listed(trials: list[TrialId]) -> str:
    return f"trial {', '.join(map(str, trials[:10]))}{', ...' * (len(trials) > 10)}"
