"""Lets a cheap stand-in for a slow engine do the search, if the engine agrees with its result.

The errors and the verdict never come from a stand-in.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from simreal_ros.common.errors import listed
from simreal_ros.engines.parameters import Parameter, Values
from simreal_ros.sysid import splits
from simreal_ros.sysid.fit import Fitter
from simreal_ros.sysid.objective import ParameterSpace
from simreal_ros.sysid.problem import Trials
from simreal_ros.sysid.rollouts import RolloutRunner
from simreal_ros.sysid.selection import Plan
from simreal_ros.sysid.validation import Validation

_CHECKED, _WINDOW = 15.0, 1.25  # s of the recording in which the two are compared, and of a piece
# A joint departs if the two differ by both of these fractions: of its error, and of the motion.
_OF_ERROR, _OF_MOTION = 0.3, 0.03


def searcher(
    runner: RolloutRunner,
    plan: Plan,
    spare: Sequence[Parameter],
    trials: Trials,
    rng: np.random.Generator,
    lengths: Mapping[str, float],
) -> tuple[RolloutRunner, Plan]:
    """The runner in which to search, and the plan to follow in it.

    Where the engine departs from the stand-in's fit, the search goes on from there in the engine,
    with those of the ``spare`` parameters that limit the departing joints' efforts.
    """
    recorded = {name for trial in trials.values() for one in trial for name in one.joints}
    stand_in = runner.model.stand_in
    if not stand_in or not {p.name for p in plan.fitted} <= {
        p.name for p in stand_in.parameters(recorded)
    }:
        return runner, plan
    quick = replace(runner, model=stand_in)
    fitter = Fitter(quick, ParameterSpace(plan.fitted), [], rng, lambda _: None, lengths)
    values = fitter.values(fitter.search(trials, {}, False))
    sample = splits.sample(trials, _CHECKED, rng, _WINDOW)
    plan = replace(plan, start=dict(values), trusted=True)
    departing = _departing(runner, quick, values, {k: list(one) for k, one in enumerate(sample)})
    if not departing:
        return quick, plan
    note = (
        f"in {runner.model.engine}, a limit or a contact keeps "
        f"{listed([repr(name) for name in departing])} from following the controller. So the "
        "search ran in the engine itself, which is slow"
    )
    limits = [one for one in spare if one.kind == "force_limit" and one.owner in departing]
    return runner, replace(plan, fitted=[*plan.fitted, *limits], notes=[*plan.notes, note])


def _departing(
    runner: RolloutRunner, quick: RolloutRunner, values: Values, trials: Trials
) -> Collection[str]:
    """The joints that move otherwise in the engine than in its stand-in."""
    cheap = Validation.of(quick, values, trials)
    as_predicted = {
        name: [
            replace(episode, recorded=rollout or episode.recorded)
            for episode, rollout in zip(trial.episodes, trial.rollouts, strict=True)
        ]
        for name, trial in cheap.trials.items()
    }
    errors = cheap.by_part
    return [
        name
        for name, gaps in Validation.of(runner, values, as_predicted).by_part.items()
        for measure in ["sliding" if name in cheap.sliding else "joints"]
        if gaps[measure]
        > max(_OF_ERROR * errors[name][measure], _OF_MOTION * cheap.motion[measure])
    ]
