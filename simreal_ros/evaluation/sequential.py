"""Tests on hits and misses that stay valid however often they are looked at.

Each is a mixture sequential probability ratio test: the likelihood averaged over the alternatives,
divided by that under the null hypothesis. Under the null, that ratio ever reaches 1 / ALPHA with a
probability of at most ALPHA (Ville's inequality).
Only the counts enter those tests. ``relapse`` alone looks at the order of the trials.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats, Indices

ALPHA = 0.05

_ENOUGH = -math.log(ALPHA)
_MOST_TRIALS = 10**8
# A streak of bad luck must seldom be taken for a change, and one or two misses never.
_RELAPSE, _FEWEST_MISSES = math.log(1000), 3

# A comparison's prior: how far a policy's log odds lie beyond a rate that divides it from a rival.
# It is a gamma distribution of shape 2 and mean 0.75, on a logarithmic grid. The weight on no shift
# at all keeps a policy with many trials from outweighing the evidence of one with few.
_SHIFTS = np.append(0, np.geomspace(0.004, 4, 21))
_GAMMA = _SHIFTS[1:] ** 2 * np.exp(-_SHIFTS[1:] / 0.375)
_LOG_PRIOR = np.log(np.append(0.05, 0.95 * _GAMMA / _GAMMA.sum()))
_HALVINGS = 20

Counts = tuple[float, float]  # hits and trials


def evidence_above(rate: float, hits: ArrayLike, trials: ArrayLike) -> Floats:
    """The log likelihood ratio against "at most ``rate``", with a uniform prior above it."""
    from scipy.special import betainc, betaln  # slow to import

    hits, misses = np.asarray(hits), np.subtract(trials, hits)
    with np.errstate(divide="ignore"):
        above = np.log(betainc(misses + 1, hits + 1, 1 - rate) / (1 - rate))
    mixture = betaln(hits + 1, misses + 1) + above
    return np.asarray(mixture - hits * math.log(rate) - misses * math.log1p(-rate))


def shows_above(rate: float, hits: float, trials: float) -> bool:
    return bool(evidence_above(rate, hits, trials) >= _ENOUGH)


def shows_below(rate: float, hits: float, trials: float) -> bool:
    return shows_above(1 - rate, trials - hits, trials)


def relapse(rate: float, missed: ArrayLike, trials: int) -> int:
    """How many of the latest trials show most clearly that they are below ``rate``; mostly none.

    ``missed`` has the ascending indices of the misses among the ``trials``. This is the test for a
    fail, run backward from the latest trial. Independent trials are as independent in that order,
    so Ville's inequality covers the search for where they begin.
    """
    latest = trials - np.asarray(missed, np.intp)[::-1]
    misses = np.arange(1, len(latest) + 1)
    short = (misses >= _FEWEST_MISSES) & (misses > (1 - rate) * latest)
    if not short.any():
        return 0
    evidence = evidence_above(1 - rate, misses[short], latest[short])
    return int(latest[short][evidence.argmax()]) if evidence.max() >= _RELAPSE else 0


def lower_bound(hits: float, trials: float) -> float:
    """The highest rate that the trials show to be exceeded."""
    shown, refused = 0.0, hits / trials if trials else 0.0
    while refused - shown > 1e-9:
        middle = (shown + refused) / 2
        shown, refused = (middle, refused) if shows_above(middle, hits, trials) else (shown, middle)
    return shown


def upper_bound(hits: float, trials: float) -> float:
    return 1 - lower_bound(trials - hits, trials)


def shows_better(first: Counts, second: Counts, alpha: float) -> bool:
    """Whether the first success rate is shown to exceed the second.

    If it does not, some rate p is at least the first and at most the second. For that p, the
    evidence that the first is above it times the evidence that the second is below it is a
    supermartingale, in whatever order the two take their trials. The product must reach
    1 / ``alpha`` for every p, so a wrong answer ever comes with a probability of at most ``alpha``.
    """
    enough = -math.log(alpha)

    def least(low: Floats, high: Floats) -> Floats:
        """A lower bound for p in each interval: one factor falls with p, and the other rises."""
        below = _shifted_evidence(1 - low, second[1] - second[0], second[1])
        return _shifted_evidence(high, *first) + below

    low, high = np.zeros(1), np.ones(1)
    middle = np.array([(first[0] + second[0] + 0.5) / (first[1] + second[1] + 1)])
    for _ in range(_HALVINGS):  # branch and bound
        if least(middle, middle).min() < enough:
            return False
        low, high = np.append(low, middle), np.append(middle, high)
        doubtful = least(low, high) < enough
        if not doubtful.any():
            return True
        low, high = low[doubtful], high[doubtful]
        middle = (low + high) / 2
    return False


def _shifted_evidence(rates: Floats, hits: float, trials: float) -> Floats:
    """The log likelihood ratio against "at most" each of the rates, under a comparison's prior."""
    ratios = hits * _SHIFTS - trials * np.log1p(np.outer(rates, np.expm1(_SHIFTS)))
    return np.asarray(np.logaddexp.reduce(_LOG_PRIOR + ratios, axis=1))


def fewest(suffices: Callable[[int], bool]) -> int | None:
    """The least number of further trials that suffices, or None if it is beyond all reason."""
    too_few, enough = -1, 0
    while not suffices(enough):
        too_few, enough = enough, 2 * enough + 1
        if enough > _MOST_TRIALS:
            return None
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if suffices(middle) else (middle, enough)
    return enough


# MERGED Finds misses that come in streaks, and how many independent trials such a sequence is
# MERGED worth.
# MERGED The check is the Wald–Wolfowitz runs test, one-sided and exact. The correction is the
# MERGED effective
# MERGED sample size of cluster sampling: the counts are divided by a design effect.

# One miss that follows another is never called a streak.
_FEWEST_REPEATS = 2


class Streaks(NamedTuple):
    """``misses`` came in so many ``streaks``, of which the ``longest`` had that many.

    ``design_effect`` is how many of these trials are worth one independent trial, at least 1.
    """

    misses: int
    streaks: int
    longest: int
    design_effect: float

    def __str__(self) -> str:
        if self.streaks == 1:
            return "in one streak"
        return f"in {self.streaks} streaks, the longest of {self.longest}"


def find_streaks(missed: ArrayLike, trials: int, level: float) -> Streaks | None:
    """The streaks among ``trials``, given the ascending indices of those that ``missed``.

    Returns None unless they are too few for chance. For independent trials, that mistake has a
    probability of at most ``level``.
    """
    lengths = _lengths(np.asarray(missed, np.intp))
    misses, count = int(lengths.sum()), len(lengths)
    if misses - count < _FEWEST_REPEATS or chance_of_so_few(count, misses, trials) > level:
        return None
    # Streaks of geometric length L multiply a count's variance by about 2 L - 1. L is taken as the
    # length of the streak that an average miss is in, so that lone misses hide no long streak.
    seen = float(lengths @ lengths) / misses
    by_chance = (trials + misses) / (trials - misses)
    return Streaks(misses, count, int(lengths.max()), max((2 * seen - 1) / (2 * by_chance - 1), 1))


def design_effect(found: Streaks | None) -> float:
    return found.design_effect if found else 1.0


def chance_of_so_few(streaks: int, misses: int, trials: int) -> float:
    """The probability that ``misses`` among shuffled ``trials`` form at most so many streaks."""
    fewer = np.arange(1, streaks + 1)
    orders = _log_choose(misses - 1, fewer - 1) + _log_choose(trials - misses + 1, fewer)
    return float(np.exp(orders - _log_choose(trials, misses)).sum())


def _lengths(missed: Indices) -> Indices:
    firsts = np.flatnonzero(np.diff(missed, prepend=-2) > 1)
    return np.diff(firsts, append=len(missed))


def _log_choose(n: int, k: int | Indices) -> np.ndarray:
    from scipy.special import betaln  # slow to import

    return np.asarray(-betaln(n - k + 1, k + 1) - np.log(n + 1))
