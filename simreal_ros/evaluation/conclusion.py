"""What is said of a run as a whole. The terminal and the live page both show these very words."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Protocol

from simreal_ros.common.documents import Document
from simreal_ros.data.run_folder import replace_file


class Tallied(Protocol):
    """A record of a trial, or of one step in it, as a tally needs it."""

    @property
    def final(self) -> bool:
        """Whether it ends its trial."""

    @property
    def success(self) -> bool | None:
        """Whether the trial is known to have succeeded. None if it is not judged."""


class Evidence(Protocol):
    """A ``Gate``, or a task's own judgement that is built on one."""

    def summary(self) -> Document:
        """The verdict and its figures."""

    def explain(self) -> str:
        """The evidence for the verdict, in a few sentences."""


@dataclass
class TrialTally:
    """Counts a run's finished ``trials``, and the ``successes`` among them.

    Those that are not judged are ``practice``.
    """

    trials: int = 0
    successes: int = 0
    practice: int = 0

    @classmethod
    def of(cls, records: Iterable[Tallied]) -> "TrialTally":
        """The tally of these records."""
        tally = cls()
        for record in records:
            tally.add(record)
        return tally

    def add(self, record: Tallied) -> None:
        """Counts the trial that this record ends, if any."""
        if record.final:
            self.trials += 1
            self.successes += record.success is True
            self.practice += record.success is None

    @property
    def hits(self) -> str:
        """The hits in words, as in "7 of 10". Empty until a trial has been judged."""
        judged = self.trials - self.practice
        return f"{self.successes} of {judged}" if judged else ""

    @property
    def apart(self) -> str:
        """The trials of practice in words. Empty if there are none."""
        return f"{self.practice} without a target, not counted" if self.practice else ""


@dataclass(frozen=True)
class Verdict:
    """A gate's answer so far, for display.

    Attributes:
        require: The success rate to show.
        verdict: ``pass``, ``fail`` or ``inconclusive``.
        explanation: The evidence for it, in a few sentences.
        progress: The fraction of the way to a settled verdict, if all further trials hit.
    """

    require: float
    verdict: str
    explanation: str
    progress: float

    @classmethod
    def of(cls, gate: Evidence) -> "Verdict":
        """The present answer of a gate."""
        return cls.from_summary(gate.summary() | {"explanation": gate.explain()})

    @classmethod
    def from_summary(cls, found: Document) -> "Verdict":
        """The answer in a gate's summary and ``explanation``, as the orchestrator reports them."""
        more = found.get("more_if_all_hit")
        progress = found["trials"] / (found["trials"] + more) if more else 0.0
        settled = found["verdict"] != "inconclusive"
        return cls(
            found["require"], found["verdict"], found["explanation"], 1.0 if settled else progress
        )


@dataclass(frozen=True)
class Conclusion:
    """How a run has ended, as its launcher knows it. A file carries it to the live page.

    Attributes:
        interrupted: Whether the operator ended it early.
        failure: The error that ended it, if any.
        warning: What the operator must know of an arm whose driver was killed.
        report: The path of the report, if one was written.
        tally: The trials, unless the launcher prints no count of its own.
        gate: The verdict, unless the launcher prints none of its own.
    """

    interrupted: bool = False
    failure: str = ""
    warning: str = ""
    report: str = ""
    tally: TrialTally | None = None
    gate: Verdict | None = None

    def save(self, file: Path) -> None:
        """Writes it as JSON, so that a reader never sees half a file."""
        replace_file(file, json.dumps(asdict(self)).encode())

    @classmethod
    def load(cls, file: Path) -> "Conclusion":
        """Reads what ``save`` wrote."""
        saved = json.loads(file.read_bytes())
        tally, gate = saved.pop("tally"), saved.pop("gate")
        return cls(**saved, tally=tally and TrialTally(**tally), gate=gate and Verdict(**gate))
