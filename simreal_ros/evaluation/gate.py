"""The deployment gate: is a frozen policy's success rate above a requirement, on any task?

The verdict is pass, fail or inconclusive, by the sequential tests in ``sequential``.

A trial whose result is unknown is taken at its worst for each claim: as a miss in all that decides
a pass, and as a hit in all that decides a fail. So a verdict holds whatever became of such trials.

The tests assume independent trials with one success rate. Where the order of the misses speaks
against that, a pass is withheld. None is ever added, so the bound on false passes stands.
"""

import bisect
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, NotEnoughEvidence, SimrealError
from simreal_ros.data.recording import TrialId
from simreal_ros.data.scores import Scored
from simreal_ros.evaluation import sequential
from simreal_ros.evaluation.sequential import Streaks

USUAL = 0.95  # the success rate that is required where the user names none
_PATIENCE = 20  # times the fewest trials in which a gate could pass
ASSUMPTION = "trials are independent and share one success rate"


class ExitStatus(NamedTuple):
    """The exit status for a verdict, of a command and of a ROS node.

    A node fails a gate with a status of its own, because Python ends with 1 after a crash.
    """

    command: int
    node: int


EXIT_STATUS = {
    "pass": ExitStatus(0, 0),
    "fail": ExitStatus(SimrealError.exit_status, 4),
    "inconclusive": ExitStatus(NotEnoughEvidence.exit_status, NotEnoughEvidence.exit_status),
}


def check_requirement(require: float) -> None:
    """Raises an InputError unless ``require`` is a success rate that a gate can test."""
    if not 0.001 <= require <= 0.999999:
        raise InputError(
            f"the requirement is {require:g}, and must be from 0.001 to 0.999999, as in 0.95"
        )


def most_trials(require: float) -> int:
    """The number of trials after which a run gives up on a gate that stays inconclusive."""
    return max(_PATIENCE * (Gate(require).more_trials(1.0) or 1), 1000)


class Terms(NamedTuple):
    """What a task calls its trials and their results."""

    trials: str
    succeeded: str
    successes: str
    failures: str


HITS = Terms("fresh trials", "hit", "hits", "misses")
SUCCESSES = Terms("trials", "succeeded", "successes", "failures")


class Change(NamedTuple):
    """A change in the world: the first ``trial`` after it, and a gate of the trials ``since``."""

    trial: TrialId
    since: "Gate"

    def __str__(self) -> str:
        since = self.since
        return (
            f"the world changed at trial {self.trial}, and {since.successes} of the "
            f"{since.trials} since then {since.terms.succeeded}"
        )


@dataclass
class Gate:
    """A sequential test of whether a frozen policy's success rate is above a requirement.

    It may be read after every trial: a pass is wrong with a probability of at most 5%, and so is a
    fail. Only for trials that come through ``add`` is the order known, and checked.

    Attributes:
        require: The success rate to show, as a fraction.
        trials: How many trials of the frozen policy were counted, the unmeasured ones included.
        successes: How many of them succeeded.
        unmeasured: How many of them have no known result.
        learning: How many other trials were not counted, because the policy still learnt from them.
        terms: The words in which ``explain`` speaks of the trials.

    Raises:
        InputError: The requirement is not from 0.001 to 0.999999.
    """

    require: float
    trials: int = 0
    successes: int = 0
    unmeasured: int = 0
    learning: int = 0
    terms: Terms = field(default=HITS, repr=False)

    def __post_init__(self) -> None:
        check_requirement(self.require)
        # Indices of the trials that are no success, and of those among them that were measured.
        self._not_hit, self._missed = array("q"), array("q")
        self._missed_ids: list[TrialId] = []
        self._known_change: tuple[TrialId, int] | None = None

    @classmethod
    def of(cls, records: Iterable[Scored], require: float, terms: Terms = HITS) -> "Gate":
        """A gate that has counted these records, in their order."""
        gate = cls(require, terms=terms)
        for record in records:
            gate.add(record)
        return gate

    def add(self, record: Scored) -> None:
        """Counts the trial that this record ends, if any."""
        if record.success is None:
            return
        if not record.frozen:
            self.learning += 1
            return
        if record.success:
            self.successes += 1
        elif record.measured:
            self._not_hit.append(self.trials)
            self._missed.append(self.trials)
            self._missed_ids.append(record.trial)
        else:
            self._not_hit.append(self.trials)
            self.unmeasured += 1
        self.trials += 1

    def mark_change(self, trial: TrialId) -> None:
        """Says that other evidence shows the world to change with ``trial``, the next one added."""
        self._known_change = trial, self.trials

    @property
    def verdict(self) -> str:
        """``pass``, ``fail`` or ``inconclusive``."""
        if self._passes() and not self._contradiction:
            return "pass"
        fails = sequential.shows_below(self.require, self._hits_at_best, self.trials)
        return "fail" if fails else "inconclusive"

    @property
    def streaks(self) -> Streaks | None:
        """The streaks of failed or unmeasured trials, if chance does not explain them."""
        return sequential.find_streaks(self._not_hit, self.trials, sequential.ALPHA)

    @property
    def change(self) -> Change | None:
        """A fall in the success rate that the measured misses show, or else the marked change."""
        if latest := sequential.relapse(self.require, self._missed, self.trials):
            first = self.trials - latest
            since = self._since(first)
            # A policy that was never shown to be above the requirement has not relapsed.
            if sequential.shows_above(self.require, self.successes - since.successes, first):
                return Change(self._missed_ids[bisect.bisect_left(self._missed, first)], since)
        if self._known_change and self._known_change[1]:
            return Change(self._known_change[0], self._since(self._known_change[1]))
        return None

    def more_trials(self, rate: float) -> int | None:
        """How many more measured trials would settle the verdict, if they succeed at ``rate``.

        None if no number within reason would.
        """
        effect = sequential.design_effect(self.streaks)

        def settle(more: int) -> bool:
            hits, trials = self.successes + rate * more, self.trials + more
            if sequential.shows_below(self.require, hits + self.unmeasured, trials):
                return True
            return sequential.shows_above(self.require, hits / effect, trials / effect)

        more = sequential.fewest(settle)
        return self._hits_to_pass() if more == 0 and self.verdict == "inconclusive" else more

    def summary(self) -> Document:
        """The verdict and its figures, as ``simreal gate --json`` gives them."""
        change, found, contradiction = self.change, self.streaks, self._contradiction
        low, high = (contradiction.since if contradiction else self)._bounds()
        measured = self.trials - self.unmeasured
        rate = self.successes / measured if measured else 1
        return {
            "verdict": self.verdict,
            "require": self.require,
            "trials": self.trials,
            "successes": self.successes,
            "low": low,
            "high": high,
            "more_trials": None if contradiction else self.more_trials(rate),
            "more_if_all_hit": None if contradiction else self._hits_to_pass(),
            "unmeasured": self.unmeasured,
            "learning": self.learning,
            "assumes": ASSUMPTION,
            "streaks": found and found._asdict(),
            "change": change
            and {
                "trial": change.trial,
                "trials": change.since.trials,
                "successes": change.since.successes,
            },
        }

    def explain(self) -> str:
        """The evidence for the verdict in a few sentences, and what would settle an open one."""
        terms, verdict, wanted = self.terms, self.verdict, f"{100 * self.require:g}%"
        counted = f"{self.successes} of {self.trials} {terms.trials} {terms.succeeded}"
        if self.unmeasured:
            counted += f" ({self.unmeasured} unmeasured)"
        if verdict != "inconclusive":
            side = "above" if verdict == "pass" else "below"
            allowed = verdict == "pass" and self.streaks
            given = "streaks are no worse than those seen" if allowed else "trials are independent"
            shown = f"shows with 95% confidence that the rate is {side} {wanted}"
            return f"{counted}, which {shown}, if {given}."
        if change := self._contradiction:
            return f"{counted}, but {change}. Find the cause, and gate new trials on their own."
        found = self.summary()
        straight = (
            f"{found['more_if_all_hit'] or 'a great many'} more {terms.successes} in a row "
            "would pass it"
        )
        if not self.trials and self.learning:
            return (
                f"None of the {self.learning} trials so far counts, because the policy was still "
                f"learning from them. Once it is frozen, {straight}."
            )
        if not self.trials:
            return f"No trial has been judged: {straight}."
        if sequential.shows_above(self.require, self.successes, self.trials):
            return (
                f"{counted}, which would show {wanted} if trials were independent. But "
                f"{self._dependence()}. Find the cause, or go on: {straight}."
            )
        if self._hits_at_best == self.trials:
            return f"{counted}, too few to show {wanted}: {straight}."
        more = found["more_trials"]
        needed = "no number of trials would" if more is None else f"about {more} more would"
        return f"{counted}, too few to show {wanted}. At this rate {needed} settle it; {straight}."

    def facts(self) -> list[tuple[str, str]]:
        """What was assumed, left out and noticed, as pairs of a label and a text."""
        unseen = (
            f"{self.terms.failures} that come in streaks cannot be seen before the first streak"
        )
        facts = [("assumes", f"{ASSUMPTION}; {unseen}")]
        if (change := self.change) and not self._contradiction:
            facts.append(("change", str(change)))
        if self.unmeasured:
            counting = "they count against a pass, and never toward a fail"
            facts.append(("unmeasured", f"{self.unmeasured} with no known result: {counting}"))
        if self.learning:
            facts.append(("not counted", f"{self.learning} trials that the policy learnt from"))
        return facts

    @property
    def notes(self) -> list[str]:
        """A warning for the user, if the trials contradict the assumption of independence."""
        if not (found := self.streaks):
            return []
        return [
            f"{self._dependence()}, so the trials are not independent. Toward a pass, these "
            f"{self.trials} count as {self.trials / found.design_effect:.0f}"
        ]

    @property
    def _hits_at_best(self) -> int:
        return self.successes + self.unmeasured

    @property
    def _contradiction(self) -> Change | None:
        """A change since which the trials fall short, although all together would pass."""
        if not sequential.shows_above(self.require, self.successes, self.trials):
            return None
        change = self.change
        short = change and change.since.successes < self.require * change.since.trials
        return change if short else None

    def _passes(self, more_hits: int = 0) -> bool:
        hits, trials = self.successes + more_hits, self.trials + more_hits
        if not sequential.shows_above(self.require, hits, trials):
            return False
        if sequential.relapse(self.require, self._not_hit, trials):
            return False
        effect = sequential.design_effect(
            sequential.find_streaks(self._not_hit, trials, sequential.ALPHA)
        )
        return sequential.shows_above(self.require, hits / effect, trials / effect)

    def _hits_to_pass(self) -> int | None:
        """In two stages, because more hits can make a streak significant, and so undo a pass."""
        by_counts = sequential.fewest(
            lambda more: sequential.shows_above(
                self.require, self.successes + more, self.trials + more
            )
        )
        if by_counts is None:
            return None
        further = sequential.fewest(lambda more: self._passes(by_counts + more))
        return None if further is None else by_counts + further

    def _bounds(self) -> tuple[float, float]:
        """The confidence bounds on the success rate, with unmeasured trials at their worst."""
        effect = sequential.design_effect(self.streaks)
        low = sequential.lower_bound(self.successes / effect, self.trials / effect)
        latest = sequential.relapse(self.require, self._not_hit, self.trials)
        if latest and low > self.require:
            low = sequential.lower_bound(self._since(self.trials - latest).successes, latest)
        return low, sequential.upper_bound(self._hits_at_best, self.trials)

    def _since(self, first: int) -> "Gate":
        """The counts from the trial of that index on."""
        not_hit, missed = (
            len(indices) - bisect.bisect_left(indices, first)
            for indices in (self._not_hit, self._missed)
        )
        trials = self.trials - first
        return Gate(self.require, trials, trials - not_hit, not_hit - missed, terms=self.terms)

    def _dependence(self) -> str:
        """What in the order of the trials stands against a pass."""
        what = self.terms.failures
        if self.unmeasured:
            what = f"{what} and unmeasured trials" if self._missed else "unmeasured trials"
        if found := self.streaks:
            return f"the {found.misses} {what} came {found}"
        latest = sequential.relapse(self.require, self._not_hit, self.trials)
        return f"the {what} crowd into the latest {latest}"
