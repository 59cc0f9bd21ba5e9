"""Which of several policies is the best, from the results of any task's trials.

A winner must be shown to beat each rival, with its own unmeasured trials taken as failures and the
rival's as successes. As in a gate, failures that come in streaks count as fewer trials.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simreal_ros.common.documents import Document
from simreal_ros.data.scores import Scored
from simreal_ros.evaluation import sequential
from simreal_ros.evaluation.gate import ASSUMPTION
from simreal_ros.evaluation.sequential import Counts, Streaks

# Stricter than a gate's: every entry is checked, and a rival's failures may be many.
_STREAK_LEVEL = 0.01


@dataclass(frozen=True)
class Entry:
    """One policy's trials in a comparison, in their order.

    Attributes:
        name: What the user calls it.
        succeeded: For each trial, whether it is known to have succeeded.
        measured: For each trial, whether its result is known.
        learning: Whether the policy was still learning during these trials.
        timed: Whether the trials are stamped, as in a bag, so that nobody can have reordered them.
    """

    name: str
    succeeded: NDArray[np.bool_]
    measured: NDArray[np.bool_]
    learning: bool = False
    timed: bool = False

    @classmethod
    def of(cls, name: str, records: Iterable[Scored], timed: bool = False) -> "Entry":
        """The entry of the trials with a frozen policy or, if it never was frozen, of all."""
        ends = ((r.success, r.measured, r.frozen) for r in records if r.success is not None)
        succeeded, measured, frozen = np.fromiter(ends, np.dtype((bool, 3))).T
        counted = frozen == frozen.any()
        return cls(name, succeeded[counted], measured[counted], not frozen.any(), timed)

    def first(self, count: int) -> "Entry":
        """The same entry, cut off after ``count`` trials."""
        return replace(self, succeeded=self.succeeded[:count], measured=self.measured[:count])

    @cached_property
    def trials(self) -> int:
        """How many trials there are, the unmeasured ones included."""
        return len(self.succeeded)

    @cached_property
    def successes(self) -> int:
        """How many trials succeeded."""
        return int(self.succeeded.sum())

    @cached_property
    def unmeasured(self) -> int:
        """How many trials have no known result."""
        return int((~self.measured).sum())

    @property
    def measured_rate(self) -> float:
        """The fraction of the measured trials that succeeded."""
        return self.successes / max(self.trials - self.unmeasured, 1)

    @cached_property
    def streaks(self) -> Streaks | None:
        """The streaks of failed or unmeasured trials, if chance does not explain them."""
        return sequential.find_streaks(np.flatnonzero(~self.succeeded), self.trials, _STREAK_LEVEL)

    @property
    def is_sorted(self) -> bool:
        """Whether its successes may have been put before all its other trials, or after them."""
        return not self.timed and int(np.diff(self.succeeded).sum()) <= 1


class Comparison:
    """A sequential test of which of two or more entries has the highest success rate.

    Each entry needs at least one trial. Whatever their rates, and however often they are compared,
    the probability of ever naming a ``winner`` that is not the one best is at most 5%. With K
    entries, that takes one of K mistakes: one of the K - 1 others beats a truly best entry, or that
    entry beats its equal. So each test is at 5% / K.
    """

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self._best_so_far = max(entries, key=lambda entry: entry.measured_rate)
        # Tables that were sorted by result, or written from counts, say nothing of streaks.
        self._in_order = not all(entry.is_sorted for entry in entries)

    @property
    def winner(self) -> Entry | None:
        """The entry that is shown to beat every other, if there is one yet."""
        return self._best_so_far if self._is_settled() else None

    def summary(self) -> Document:
        """The verdict and each entry's figures, as ``simreal compare --json`` gives them."""
        winner = self.winner
        return {
            "verdict": "different" if winner else "inconclusive",
            "winner": winner and winner.name,
            "more_trials": sequential.fewest(self._is_settled),
            "assumes": ASSUMPTION,
            "entries": list(map(self._row, self.entries)),
        }

    @property
    def notes(self) -> list[str]:
        """Warnings for the user, where the trials contradict the assumption of independence."""
        streaky = [(entry, entry.streaks) for entry in self.entries if entry.streaks]
        if streaky and not self._in_order:
            return [
                "the trials look sorted by result, so only their counts were compared. If this is "
                "their true order, the failures came in one streak, and the verdict does not hold"
            ]
        return [
            f"the {found.misses} failures of {entry.name} came {found}, so its trials are not "
            f"independent. These {entry.trials} count as {entry.trials / found.design_effect:.0f}"
            for entry, found in streaky
        ]

    def _is_settled(self, more: int = 0) -> bool:
        """Whether there is a winner after so many ``more`` trials of each, at the rates so far."""
        rivals = (entry for entry in self.entries if entry is not self._best_so_far)
        return all(self._is_beaten(rival, more) for rival in rivals)

    def _is_beaten(self, rival: Entry, more: int) -> bool:
        alpha, best = sequential.ALPHA / len(self.entries), self._best_so_far
        counts = _counts(best, more, 0), _counts(rival, more, rival.unmeasured)
        if not sequential.shows_better(*counts, alpha):
            return False
        discounted = self._discounted(best, counts[0]), self._discounted(rival, counts[1])
        return discounted == counts or sequential.shows_better(*discounted, alpha)

    def _discounted(self, entry: Entry, counts: Counts) -> Counts:
        effect = sequential.design_effect(entry.streaks if self._in_order else None)
        return counts[0] / effect, counts[1] / effect

    def _row(self, entry: Entry) -> Document:
        at_worst, at_best = (
            self._discounted(entry, _counts(entry, 0, hidden)) for hidden in (0, entry.unmeasured)
        )
        return {
            "name": entry.name,
            "trials": entry.trials,
            "successes": entry.successes,
            "unmeasured": entry.unmeasured,
            "success": entry.successes / entry.trials,
            "low": sequential.lower_bound(*at_worst),
            "high": sequential.upper_bound(*at_best),
            "learning": entry.learning,
        }


def _counts(entry: Entry, more: int, hidden_successes: int) -> Counts:
    return entry.successes + hidden_successes + entry.measured_rate * more, entry.trials + more


def until_settled(entries: Sequence[Entry]) -> list[Entry]:
    """Cuts entries of equal length off where a test after each round would name a winner."""
    alpha = sequential.ALPHA / len(entries)
    totals = np.sort(np.cumsum([entry.succeeded for entry in entries], axis=1), axis=0)
    for count, (second, best) in enumerate(totals[-2:].T.tolist(), 1):
        if best > second and sequential.shows_better((best, count), (second, count), alpha):
            so_far = [entry.first(count) for entry in entries]
            if Comparison(so_far).winner:
                return so_far
    return list(entries)


def rank_violation(real: Sequence[float], simulated: Sequence[float]) -> float:
    """SimplerEnv's mean maximum rank violation: 0 if the order is the same, and 1 at worst."""
    worst = [0.0] * len(real)
    for one, other in itertools.permutations(range(len(real)), 2):
        if (real[one] < real[other]) != (simulated[one] < simulated[other]):
            worst[one] = max(worst[one], abs(real[one] - real[other]))
    return float(np.mean(worst))
