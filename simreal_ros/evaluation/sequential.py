"""Tests on hits and misses that stay valid however often they are looked at.

Each is a mixture sequential probability ratio test: the likelihood averaged over the alternatives,
divided by that under the null hypothesis. Under the null, that ratio ever reaches 1 / ALPHA with a
probability of at most ALPHA (Ville's inequality).
Only the counts enter those tests. ``relapse`` alone looks at the order of the trials.
"""

import math
from collections.abc import Callable, Sequence

ALPHA = 0.05

_ENOUGH = -math.log(ALPHA)
_MOST_TRIALS = 10**8
# A streak of bad luck must seldom be taken for a change, and one or two misses never.
_RELAPSE, _FEWEST_MISSES = math.log(1000), 3


def evidence_above(rate: float, hits: float, trials: float) -> float:
    """The log likelihood ratio against "at most ``rate``", with a uniform prior above it."""
    from scipy.special import betainc, betaln  # slow to import

    misses = trials - hits
    above = float(betainc(misses + 1, hits + 1, 1 - rate))
    if not above:
        return -math.inf
    mixture = float(betaln(hits + 1, misses + 1)) + math.log(above / (1 - rate))
    return mixture - hits * math.log(rate) - misses * math.log1p(-rate)


def shows_above(rate: float, hits: float, trials: float) -> bool:
    return evidence_above(rate, hits, trials) >= _ENOUGH


def shows_below(rate: float, hits: float, trials: float) -> bool:
    return shows_above(1 - rate, trials - hits, trials)


def relapse(rate: float, hits: Sequence[int]) -> int:
    """How many of the latest trials show most clearly that they are below ``rate``; mostly none.

    This is the test for a fail, run backward from the latest trial. Independent trials are as
    independent in that order, so Ville's inequality covers the search for where they begin.
    """
    counts = (count for count, hit in enumerate(reversed(hits), 1) if not hit)
    evidence = (
        (evidence_above(1 - rate, misses, count), count)
        for misses, count in enumerate(counts, 1)
        if misses >= _FEWEST_MISSES and misses > (1 - rate) * count
    )
    strongest, count = max(evidence, default=(0.0, 0))
    return count if strongest >= _RELAPSE else 0


def lower_bound(hits: int, trials: int) -> float:
    """The highest rate that the trials show to be exceeded."""
    shown, refused = 0.0, hits / trials if trials else 0.0
    while refused - shown > 1e-9:
        middle = (shown + refused) / 2
        shown, refused = (middle, refused) if shows_above(middle, hits, trials) else (shown, middle)
    return shown


def upper_bound(hits: int, trials: int) -> float:
    return 1 - lower_bound(trials - hits, trials)


def shows_a_difference(first: tuple[float, float], second: tuple[float, float]) -> bool:
    """Whether two counts of (hits, trials) refute every rate that they might share.

    Each has Jeffreys' mixture to itself, against the single rate that suits both best.
    """
    from scipy.special import betaln, xlogy

    apart = sum(betaln(k + 0.5, n - k + 0.5) - math.log(math.pi) for k, n in (first, second))
    hits, trials = first[0] + second[0], first[1] + second[1]
    rate = hits / trials if trials else 0.5
    return bool(apart - xlogy(hits, rate) - xlogy(trials - hits, 1 - rate) >= _ENOUGH)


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
