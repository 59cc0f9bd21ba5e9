"""Fits a user's model to a recording by running its simulator, and checks it on held-out trials."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor

import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Selection
from simreal_ros.engines import parameters
from simreal_ros.engines.parameters import KINDS, Parameter, written
from simreal_ros.engines.simulator import Simulator
from simreal_ros.sysid import problem, splits
from simreal_ros.sysid.correction import Correction, Fitted
from simreal_ros.sysid.episodes import Trials
from simreal_ros.sysid.fit import FinalFit, Fitter
from simreal_ros.sysid.objective import ParameterSpace
from simreal_ros.sysid.problem import File
from simreal_ros.sysid.rollouts import playing
from simreal_ros.sysid.validation import Validation

# Half-widths of an interval, in common errors, that say something and that say nothing.
_TOLD, _UNTOLD = 0.8, 1.7
_BETTER = 0.95  # the share of the held-out error that may remain
_UNLIKE = 5.0  # times the median trial's error


def identify(
    model: File,
    source: File,
    *,
    fit: str | Sequence[str] = (),
    seed: int = 0,
    engine: str | None = None,
    match: Mapping[str, str] | None = None,
    namespace: str | None = None,
    topic: str | Sequence[str] = (),
    frame: str | Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    executor: Executor | None = None,
    progress: Callable[[float], None] | None = None,
) -> Correction:
    """``fit`` names what to fit, as ``--fit`` does. ``progress`` hears the share that is done."""
    selection = Selection(namespace, problem.several(topic), problem.several(frame), columns or {})
    opened, trials, notes = problem.read(model, source, engine, match or {}, selection)
    trials, rng = splits.enough(trials, notes), np.random.default_rng(seed)
    recorded = {name for t in trials.values() for one in t for name in (*one.bodies, *one.joints)}
    space = ParameterSpace(
        parameters.select(_offered(opened, recorded, trials), problem.several(fit))
    )
    training, held_out = splits.split(trials, rng)
    replayed = 0

    def tick(candidates: int) -> None:
        nonlocal replayed
        replayed += candidates
        if progress:
            progress(min(replayed / fitter.expected_candidates, 0.99))

    with playing(opened, executor) as player:
        fitter = Fitter(player, space, opened.structural_options(recorded), rng, tick)
        before = Validation.of(player, {}, held_out)
        first = fitter.from_start(training)
        after = Validation.of(player, fitter.values(first), held_out)
        settled = fitter.settle(first, trials)
        values = fitter.values(settled.fit)
        final = Validation.of(player, values, trials)
    fitted = list(_fitted(space, settled))
    changes = [choice.text for choice in settled.fit.choices]
    notes += [*changes, *_cautions(space, settled, fitted, final)]
    improved = bool(values) and _remaining(before, after) < _BETTER and not final.diverged
    return Correction(fitted, changes, before, after, improved, len(trials), notes, opened, values)


def _offered(model: Simulator, recorded: set[str], trials: Trials) -> list[Parameter]:
    offered = model.parameters(recorded)
    if any(joint.command for t in trials.values() for one in t for joint in one.joints.values()):
        offered.append(parameters.delay(model.files.delay))
    if not any(parameter.by_default for parameter in offered):
        raise InputError(f"{model.files.path} has nothing to fit for {', '.join(sorted(recorded))}")
    return offered


def _fitted(space: ParameterSpace, settled: FinalFit) -> Iterator[Fitted]:
    point, (centre, margin, scatter) = settled.fit.point, settled.margins
    ends = [
        space.numbers(end)
        for half in (margin, scatter)
        for end in (np.minimum(centre - half, point), np.maximum(centre + half, point))
    ]
    rows = np.column_stack([space.numbers(point), *ends]).tolist()
    changed = space.values(point)
    for parameter, row, half in zip(space.parameters, rows, margin, strict=True):
        start, mean, low, high, least, most = (float(written(v)) for v in (parameter.start, *row))
        told = bool(half < _TOLD or parameter.name in changed)
        if not told and half > _UNTOLD:  # the prior is all that bounds it
            low, high = (float(written(bound)) for bound in (parameter.low, parameter.high))
        advice = KINDS[parameter.kind].experiment
        yield Fitted(parameter.name, start, mean, low, high, told, (least, most), advice)


def _remaining(before: Validation, after: Validation) -> float:
    """The geometric mean of each trial's share of its errors, which one bad trial hardly moves."""
    earlier = before.by_trial
    shares = [
        (error[measure] + 1e-6) / (earlier[trial][measure] + 1e-6)
        for trial, error in after.by_trial.items()
        for measure in error
        if measure != "rotation"  # which follows from the same contacts, and is the more chaotic
    ]
    return float(np.exp(np.mean(np.log(shares))))


def _cautions(
    space: ParameterSpace, settled: FinalFit, fitted: list[Fitted], final: Validation
) -> Iterator[str]:
    for parameter, one in zip(space.parameters, fitted, strict=True):
        bounds = [bound for bound in (parameter.low, parameter.high) if bound]
        if one.mean != one.start and np.isclose(one.mean, bounds, rtol=0.005, atol=0).any():
            cure = "widen that with --fit, unless this stands in for something that the model lacks"
            if parameter.kind == "contact_time" and one.mean < one.start:
                cure = "MuJoCo allows no less than two time steps, so a shorter step may fit better"
            yield f"{one.name} ended at its bound of {one.mean:g}: {cure}"
    errors = {
        name: error.get("position", error.get("joints", 0))
        for name, error in final.by_trial.items()
    }
    usual = max(float(np.median(list(errors.values()))), 1e-3)
    if unlike := [str(name) for name, error in errors.items() if error > _UNLIKE * usual]:
        yield (
            f"over {_UNLIKE:g} times as far off as the median trial, and so given little weight: "
            f"trial {', '.join(unlike[:10])}{', ...' * (len(unlike) > 10)}"
        )
    if final.diverged:
        yield f"the fitted model diverges in {len(final.diverged)} trials: shorten its time step"
    if settled.trials < len(errors):
        yield f"the values and intervals come from {settled.trials} of the trials, drawn at random"
