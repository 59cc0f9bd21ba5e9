"""Sequential tests on success rates, which stay valid however often they are looked at.

Each is a mixture sequential probability ratio test: the likelihood averaged over the alternatives,
divided by that under the null hypothesis. Under the null, that ratio ever reaches 1 / ALPHA with a
probability of at most ALPHA (Ville's inequality).

Only the counts of hits and trials enter those tests, which assume independent trials. Two checks
look at the order: ``relapse`` for a recent fall in the rate, and ``find_streaks`` for misses that
cluster. Counts may be fractional, as they are after division by a design effect.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats, Indices

ALPHA = 0.05  # the most that any one claim may be wrong, as a probability

_ENOUGH = -math.log(ALPHA)
_MOST_TRIALS = 10**8
# A streak of bad luck must seldom be taken for a change, and one or two misses never.
_RELAPSE, _FEWEST_MISSES = math.log(1000), 3
_FEWEST_REPEATS = 2  # one miss that follows another is never called a streak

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
    """Whether the trials show, at the level ``ALPHA``, that the success rate exceeds ``rate``."""
    return bool(evidence_above(rate, hits, trials) >= _ENOUGH)


def shows_below(rate: float, hits: float, trials: float) -> bool:
    """Whether the trials show, at the level ``ALPHA``, that the success rate is under ``rate``."""
    return shows_above(1 - rate, trials - hits, trials)


def lower_bound(hits: float, trials: float) -> float:
    """The anytime-valid lower confidence bound: the highest rate shown to be exceeded."""
    shown, refused = 0.0, hits / trials if trials else 0.0
    while refused - shown > 1e-9:
        middle = (shown + refused) / 2
        shown, refused = (middle, refused) if shows_above(middle, hits, trials) else (shown, middle)
    return shown


def upper_bound(hits: float, trials: float) -> float:
    """The anytime-valid upper confidence bound: the lowest rate shown not to be reached."""
    return 1 - lower_bound(trials - hits, trials)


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
        undecided = least(low, high) < enough
        if not undecided.any():
            return True
        low, high = low[undecided], high[undecided]
        middle = (low + high) / 2
    return False


def _shifted_evidence(rates: Floats, hits: float, trials: float) -> Floats:
    """The log likelihood ratio against "at most" each of the rates, under a comparison's prior."""
    ratios = hits * _SHIFTS - trials * np.log1p(np.outer(rates, np.expm1(_SHIFTS)))
    return np.asarray(np.logaddexp.reduce(_LOG_PRIOR + ratios, axis=1))


def fewest(suffices: Callable[[int], bool]) -> int | None:
    """The least number of further trials that ``suffices``, found by doubling and bisection.

    None if it is beyond a hundred million.
    """
    too_few, enough = -1, 0
    while not suffices(enough):
        too_few, enough = enough, 2 * enough + 1
        if enough > _MOST_TRIALS:
            return None
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if suffices(middle) else (middle, enough)
    return enough


class Streaks(NamedTuple):
    """Misses that cluster more than chance explains.

    Attributes:
        misses: How many trials missed.
        streaks: How many unbroken runs they form.
        longest: The length of the longest run.
        design_effect: How many of these trials are worth one independent trial: at least 1.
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
    """Looks for clustered misses by the Wald–Wolfowitz runs test, one-sided and exact.

    Args:
        missed: The ascending indices of the trials that missed.
        trials: How many trials there were.
        level: The largest probability with which independent trials may be found to cluster.

    Returns:
        The streaks if they are too few for chance, and otherwise None.
    """
    lengths = _lengths(np.asarray(missed, np.intp))
    misses, count = int(lengths.sum()), len(lengths)
    if misses - count < _FEWEST_REPEATS or runs_test(count, misses, trials) > level:
        return None
    # Streaks of geometric length L multiply a count's variance by about 2 L - 1. L is taken as the
    # length of the streak that an average miss is in, so that lone misses hide no long streak.
    seen = float(lengths @ lengths) / misses
    by_chance = (trials + misses) / (trials - misses)
    return Streaks(misses, count, int(lengths.max()), max((2 * seen - 1) / (2 * by_chance - 1), 1))


def design_effect(found: Streaks | None) -> float:
    """What to divide counts by, for the effective sample size of cluster sampling."""
    return found.design_effect if found else 1.0


def runs_test(streaks: int, misses: int, trials: int) -> float:
    """The p-value: the chance that ``misses`` among shuffled ``trials`` form so few streaks."""
    fewer = np.arange(1, streaks + 1)
    orders = _log_choose(misses - 1, fewer - 1) + _log_choose(trials - misses + 1, fewer)
    return float(np.exp(orders - _log_choose(trials, misses)).sum())


def _lengths(missed: Indices) -> Indices:
    firsts = np.flatnonzero(np.diff(missed, prepend=-2) > 1)
    return np.diff(firsts, append=len(missed))


def _log_choose(n: int, k: int | Indices) -> np.ndarray:
    from scipy.special import betaln  # slow to import

    return np.asarray(-betaln(n - k + 1, k + 1) - np.log(n + 1))
