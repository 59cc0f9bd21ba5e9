"""Is the robot fit to deploy? Pass, fail, or not known yet."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from simreal_ros.config.documents import Document
from simreal_ros.errors import InputError, NotEnoughEvidence, SimrealError
from simreal_ros.evaluation import sequential
from simreal_ros.records.push import Push

USUAL = 0.95


class ExitStatus(NamedTuple):
    """A node fails a gate with its own status, because Python ends with 1 after a crash."""

    command: int
    node: int


EXIT_STATUS = {
    "pass": ExitStatus(0, 0),
    "fail": ExitStatus(SimrealError.exit_status, 4),
    "inconclusive": ExitStatus(NotEnoughEvidence.exit_status, NotEnoughEvidence.exit_status),
}


def check_requirement(require: float) -> None:
    if not 0.001 <= require <= 0.999999:
        raise InputError(
            f"the requirement is {require:g}, and must be from 0.001 to 0.999999, as in 0.95"
        )


@dataclass
class Gate:
    """Counts the fresh trials of a frozen policy. One that never measured a stop is a miss.

    ``learning`` counts the trials that were left out, and ``unmeasured`` those misses.
    """

    require: float
    trials: int = 0
    successes: int = 0
    unmeasured: int = 0
    learning: int = 0

    def __post_init__(self) -> None:
        check_requirement(self.require)

    @classmethod
    def of(cls, pushes: Iterable[Push], require: float) -> "Gate":
        gate = cls(require)
        for push in pushes:
            gate.add(push)
        return gate

    def add(self, push: Push) -> None:
        if push.success is None:
            return
        if not push.frozen:
            self.learning += 1
            return
        self.trials += 1
        self.successes += push.success
        self.unmeasured += push.stop is None

    @property
    def verdict(self) -> str:
        return self._verdict_at(self.successes, self.trials)

    def more_trials(self, rate: float) -> int | None:
        """How many more, of which that share hit, would settle it."""
        return sequential.fewest(
            lambda more: (
                self._verdict_at(self.successes + rate * more, self.trials + more) != "inconclusive"
            )
        )

    def summary(self) -> Document:
        hits, trials = self.successes, self.trials
        return {
            "verdict": self.verdict,
            "require": self.require,
            "trials": trials,
            "successes": hits,
            "low": sequential.lower_bound(hits, trials),
            "high": sequential.upper_bound(hits, trials),
            "more_trials": self.more_trials(hits / trials if trials else 1),
            "more_if_all_hit": sequential.fewest(
                lambda more: sequential.shows_above(self.require, hits + more, trials + more)
            ),
            "unmeasured": self.unmeasured,
            "learning": self.learning,
        }

    def explain(self) -> str:
        """A sentence or two that follow the verdict."""
        found, wanted = self.summary(), f"{100 * self.require:g}%"
        straight = f"{found['more_if_all_hit']} more hits in a row would pass it"
        if not self.trials and self.learning:
            return (
                f"None of the {self.learning} trials counts, because the policy was still learning "
                f"from them. Run it again frozen: {straight}."
            )
        if not self.trials:
            return f"No trial had a target to be judged by: {straight}."
        counted = f"{self.successes} of {self.trials} fresh trials hit"
        if self.verdict != "inconclusive":
            side = "above" if self.verdict == "pass" else "below"
            return f"{counted}, which shows with 95% confidence that the rate is {side} {wanted}."
        if self.successes == self.trials:
            return f"{counted}, too few to show {wanted}: {straight}."
        more = found["more_trials"]
        needed = "no number of trials would" if more is None else f"about {more} more would"
        return f"{counted}, too few to show {wanted}. At this rate {needed} settle it; {straight}."

    def _verdict_at(self, hits: float, trials: float) -> str:
        if sequential.shows_above(self.require, hits, trials):
            return "pass"
        return "fail" if sequential.shows_below(self.require, hits, trials) else "inconclusive"
