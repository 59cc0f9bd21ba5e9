"""Decides whether a fitted model is better than the model as it came, and fit for use.

The verdict rests on the held-out errors that are printed beside it.
"""

import math
from collections.abc import Collection
from typing import Final, Literal, NamedTuple

import numpy as np

from simreal_ros.data.recording import TrialId
from simreal_ros.sysid import baselines
from simreal_ros.sysid.validation import MOST_UNEXPLAINED, Validation

BETTER: Final = "better"
NO_BETTER: Final = "no better"
POOR_FIT: Final = "poor fit"
VerdictName = Literal["better", "no better", "poor fit"]

_REMAINING = 0.9  # the fraction of the error that may remain in a better model
# The least change in an error that matters, as a fraction of the motion. That of bodies is the
# larger, since an error in the initial state grows with each impact.
_MATTERS = {"position": 0.02, "rotation": 0.02, "joints": 0.002, "sliding": 0.002}
_HARMS = 0.01  # the least rise in one error that outweighs a fall in another, likewise
_CLEAR = math.log(2)  # a trial whose error halves or doubles counts no more if it goes further
_OUTLIER = 5.0  # times the median trial's error


class FitVerdict(NamedTuple):
    """``better``, ``no better`` or ``poor fit``, and a sentence that says why."""

    name: VerdictName
    reason: str


class BeforeAndAfter(NamedTuple):
    """The model as it came and a fitted one, on the same trials."""

    before: Validation
    after: Validation

    def without(self, trials: Collection[TrialId]) -> "BeforeAndAfter":
        """The same without these trials, unless none would be left."""
        kept = [name for name in self.before.trials if name not in trials]
        return BeforeAndAfter(*(side.only(kept) for side in self)) if kept else self


def judge(
    held_out: BeforeAndAfter, overall: BeforeAndAfter, changed: bool, widened: bool = False
) -> FitVerdict:
    """The verdict on a fit.

    Args:
        held_out: The trials that were held out, with the fit that had not seen them.
        overall: All trials, with the final fit. They show how much trials scatter, and a joint
            that moves in none of the held-out ones.
        changed: Whether the final fit differs from the model as it came.
        widened: Whether it has a wider limit, since a joint was seen beyond the model's. That is
            no chance, although it helps only in the trials that go so far.
    """
    before, after = held_out
    fault = _fault(after, overall.after)
    if fault and _fault(before, overall.before):
        return FitVerdict(POOR_FIT, f"even in the fitted model, {fault}")
    if fault:
        return FitVerdict(NO_BETTER, f"in the fitted model, {fault}")
    if not changed:
        return FitVerdict(NO_BETTER, "no value differs significantly from the model's own")
    if any(_lower(before, after, key, max(_MATTERS[key], _HARMS)) for key in after.measures):
        return FitVerdict(NO_BETTER, "a held-out error is higher in the fitted model")
    if not (lower := [key for key in after.measures if _lower(after, before, key, _MATTERS[key])]):
        return FitVerdict(
            NO_BETTER, "the held-out error changed too little to matter beside the noise and motion"
        )
    if any(_beyond_scatter(held_out, overall, measure) for measure in lower):
        return FitVerdict(BETTER, "the held-out error fell by more than the trials scatter")
    if widened and all((_gains(overall, one) > math.log(_REMAINING)).all() for one in lower):
        return FitVerdict(
            BETTER,
            "the held-out error fell with a wider joint limit, and no trial is clearly worse",
        )
    return FitVerdict(
        NO_BETTER, "the held-out error fell by no more than the trials scatter: record more"
    )


def outliers(fitted: Validation) -> list[TrialId]:
    """The trials that are over five times as far off as the median one."""
    measure = fitted.measures[0]
    errors = {name: error.get(measure, 0.0) for name, error in fitted.by_trial.items()}
    usual = max(float(np.median(list(errors.values()))), 1e-3)
    return [name for name, error in errors.items() if error > _OUTLIER * usual]


def spoiled(overall: BeforeAndAfter) -> list[TrialId]:
    """The outliers whose motion neither model explains, such as one with a blocked joint.

    They say nothing about which is better. If they are over a quarter of all, they are no accident.
    """
    found = [
        name
        for name in outliers(overall.after)
        if all(side.only([name]).fraction_of_motion > MOST_UNEXPLAINED for side in overall)
        and name not in overall.after.diverged
    ]
    return found if 4 * len(found) <= len(overall.after.trials) else []


def _fault(held_out: Validation, overall: Validation) -> str:
    """Why a model is of no use, if it is not."""
    if overall.diverged:
        return f"{len(overall.diverged)} of {len(overall.trials)} trials diverge"
    return overall.unexplained_parts() or held_out.unexplained_motion() or held_out.beaten()


def _lower(one: Validation, other: Validation, measure: str, least: float) -> bool:
    """Whether an error is the lower, by more than the noise and ``least`` times the motion."""
    low, high = one.error[measure], other.error[measure]
    noise = one.baseline(baselines.noise_floor).error[measure]
    return (
        low < _REMAINING * high
        and high**2 - low**2 > noise**2
        and high - low > least * one.motion[measure]
    )


def _beyond_scatter(held_out: BeforeAndAfter, overall: BeforeAndAfter, measure: str) -> bool:
    """Whether the error fell by a standard error on the held-out trials, and by two on all."""
    unseen, every = (_gains(one, measure) for one in (held_out, overall))
    scatter = every.std(ddof=1) if len(every) > 1 else 0.0
    return all(
        len(gains) and gains.mean() > errors * scatter / math.sqrt(len(gains))
        for gains, errors in ((unseen, 1), (every, 2))
    )


def _gains(pair: BeforeAndAfter, measure: str) -> np.ndarray:
    """For each trial with motion, the logarithm of the factor by which its error fell."""
    before, after = (side.by_trial for side in pair)
    ratios = [
        (before[name][measure] + 1e-6) / (after[name][measure] + 1e-6)
        for name in baselines.moving({name: t.episodes for name, t in pair.after.trials.items()})
        if measure in after[name]
    ]
    return np.asarray(np.log(ratios).clip(-_CLEAR, _CLEAR))
