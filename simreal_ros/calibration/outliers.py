"""Which pushes are glitches, and which only scatter?

A few pushes may agree by luck, and make an honest one look like a glitch. So a leave-one-out test
only names suspects. The fits without them, without the worst of them, and with every push are then
weighed by their marginal likelihoods.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simreal_ros.arrays import Flags, Floats
from simreal_ros.calibration import priors
from simreal_ros.calibration.posterior import Dataset, Posterior

_FIRST_CUT = 0.3  # log units from the median: where the search for suspects starts
_AGREEING = 0.08
_FEW = 12
_TOO_FEW_TO_TELL = 5  # a glitch from scatter: the aim then goes by the tidy prior's choice
_SURE_HIT = 0.02  # less scatter than this adds few hits
_MAX_ROUNDS = 8
_SURE = 0.95  # the probability from which a push is called an outlier
_LEAST_MARGIN = math.log((1 - _SURE) / _SURE)
_SHORT, _LONG = priors.OUTLIER_LOG_DENSITY["short"], priors.OUTLIER_LOG_DENSITY["long"]

Fitter = Callable[[Flags], Posterior]  # fits the pushes that are marked


class Explanation(NamedTuple):
    """``tidy`` is the fit to aim by, with the tidy prior on the noise, and ``broad`` the average
    of all, with the broad one. ``good`` marks the pushes that are not surely outliers.
    """

    tidy: Posterior
    broad: Posterior
    good: Flags


def explain(data: Dataset, fit: Fitter) -> Explanation:
    strict, kept, margins, as_outlier = _without_suspects(data, fit)
    if kept.all():
        return Explanation(strict, strict.broadened(), kept)
    choices = [kept]
    for more in (kept | (margins > _LEAST_MARGIN), np.ones_like(kept)):
        if more.sum() > choices[-1].sum():
            choices.append(more)
    tidy = [strict, *map(fit, choices[1:])]
    broad = [one.broadened() for one in tidy]
    of_the_rest = ~np.array(choices) @ as_outlier
    shares = of_the_rest + [one.log_evidence for one in broad]
    shares -= np.logaddexp.reduce(shares)
    if len(data) <= _TOO_FEW_TO_TELL:
        worth = of_the_rest + [one.log_evidence for one in tidy]
    else:  # the chance of a hit goes as one over the noise
        sharpness = (data.variances().mean(axis=1) + _SURE_HIT**2) ** -0.5
        worth = shares + np.log([one.weights @ sharpness[one.levels] for one in broad])
    return Explanation(
        tidy[worth.argmax()], Posterior.mixture(broad, shares), np.exp(shares) @ choices > 1 - _SURE
    )


def plausible(posterior: Posterior, data: Dataset) -> Flags:
    """The pushes that are not surely outliers to a fit of many others."""
    return _margins(posterior, data, np.zeros(len(data), bool))[0] > _LEAST_MARGIN


def _without_suspects(data: Dataset, fit: Fitter) -> tuple[Posterior, Flags, Floats, Floats]:
    """Refits until the leave-one-out test changes no verdict."""
    # Of a few pushes the longest is the likeliest to be sound, and of many the middle one.
    few, ordered = len(data) <= 3, np.sort(data.log_value)
    middle = ordered[0 if few else (len(data) - 1) // 2]
    if len(data) == 3 and ordered[2] - ordered[1] < _AGREEING:
        middle = ordered[1]
    good = np.abs(data.log_value - middle) < _FIRST_CUT
    if not few and 2 * good.sum() < len(data):
        good[:] = True
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        posterior = fit(good)
        margins, as_outlier = _margins(posterior, data, good)
        misplaced = np.where(good, -margins, margins)
        moved = misplaced > 0
        if not (moved.any() and rounds_left):
            break
        if len(data) <= _FEW:  # each verdict changes the next, so only the clearest is given
            moved &= np.arange(len(data)) == misplaced.argmax()
        emptied = (good & moved).any() and (good ^ moved).sum() < (1 if few else len(data) / 2)
        if emptied:
            break
        good = good ^ moved
    return posterior, good, margins, as_outlier


def _margins(posterior: Posterior, data: Dataset, fitted: Flags) -> tuple[Floats, Floats]:
    """The log odds that each push is no outlier, and its log density if it is one."""
    density, excess = posterior.log_density(data, fitted)
    as_outlier = np.where(excess > 0, _SHORT, _LONG)
    return density - as_outlier, as_outlier
