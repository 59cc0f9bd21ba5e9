"""Finds misses that come in streaks, and how many independent trials such a sequence is worth.

The check is the Wald–Wolfowitz runs test, one-sided and exact. The correction is the effective
sample size of cluster sampling: the counts are divided by a design effect.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arrays import Indices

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


def find(missed: ArrayLike, trials: int, level: float) -> Streaks | None:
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
