"""The gate's verdict on recorded trials, with what it assumed and what it left out.

The test takes every trial for a draw from one success rate, on the rig's targets. Where the
recording says otherwise, a pass is withheld. No pass is ever added, so the test's bound stands.
"""

import bisect
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from simreal_ros.config import rig_file
from simreal_ros.config.documents import Document
from simreal_ros.config.rig import Rig
from simreal_ros.errors import listed
from simreal_ros.evaluation import sequential
from simreal_ros.evaluation.gate import Gate
from simreal_ros.measurement.source import Source
from simreal_ros.records.push import TrialId

_ROUNDING = 1e-9
_NAMED = 10


class Change(NamedTuple):
    """The first trial after a change in the world, and the count from there on."""

    trial: TrialId
    since: Gate


@dataclass
class _Tally:
    """A count of trials, and enough of their ids for a note: a table may have millions."""

    count: int = 0
    first: list[TrialId] = field(default_factory=list)

    def append(self, trial: TrialId) -> None:
        self.count += 1
        if self.count <= _NAMED + 1:
            self.first.append(trial)

    def __len__(self) -> int:
        return self.count


@dataclass(frozen=True)
class Audit:
    """``targets`` are those of all frozen trials, and ``out_of_range`` the trials not counted for
    theirs. ``untargeted`` are a table's pushes without one: a run's are its practice.
    """

    rig: Rig
    gate: Gate
    targets: Sequence[float]
    out_of_range: _Tally
    untargeted: _Tally
    change: Change | None

    @classmethod
    def of(cls, source: Source, require: float, changed_at: int = 0) -> "Audit":
        """``changed_at`` is the index of the first push since the friction last changed."""
        gate, out_of_range, untargeted = Gate(require), _Tally(), _Tally()
        targets, counted, hits = array("d"), array("I"), bytearray()
        for index, push in enumerate(source.pushes):
            fresh = push.frozen and push.success is not None
            if fresh and push.target:
                targets.append(push.target)
                if not _in_range(push.target, source.rig):
                    out_of_range.append(push.trial)
                    continue
            gate.add(push)
            if fresh:
                counted.append(index)
                hits.append(bool(push.success))
            elif push.success is None and not (push.target or source.info):
                untargeted.append(push.trial)
        change = None
        if first := _change(hits, require, bisect.bisect_left(counted, changed_at)):
            change = Change(source.pushes[counted[first]].trial, _gate_of(hits[first:], require))
        return cls(source.rig, gate, targets, out_of_range, untargeted, change)

    @property
    def verdict(self) -> str:
        withheld = self.gate.verdict == "pass" and (self.out_of_range or self._contradicted)
        return "inconclusive" if withheld else self.gate.verdict

    @property
    def notes(self) -> list[str]:
        """On the rows that were not judged."""
        reasons = {
            "having no target": self.untargeted if self.gate.trials else _Tally(),
            "a target outside the rig's range": self.out_of_range,
        }
        return [
            f"{len(trials)} not judged for {reason}: trial {listed(trials.first, _NAMED)}"
            for reason, trials in reasons.items()
            if trials
        ]

    def summary(self) -> Document:
        found, targets, change = self.gate.summary(), self.rig.targets, self.change
        if change and self._contradicted:
            found |= {end: change.since.summary()[end] for end in ("low", "high")}
        if self._objection():
            found |= {"more_trials": None, "more_if_all_hit": None}
        return found | {
            "verdict": self.verdict,
            "rig": self.rig.name,
            "tolerance": targets.tolerance,
            "width": 2 * targets.half_width,
            "range": [targets.min, targets.max],
            "out_of_range": len(self.out_of_range),
            "untargeted": len(self.untargeted),
            "change": change
            and {
                "trial": change.trial,
                "trials": change.since.trials,
                "successes": change.since.successes,
            },
        }

    def explain(self) -> str:
        """A few sentences that follow the verdict."""
        return self._objection() or self.gate.explain()

    def facts(self) -> list[tuple[str, str]]:
        """What was assumed, left out and noticed, each with a label."""
        gate, targets = self.gate, self.rig.targets
        hit = (
            f"the rig '{self.rig.name}': a hit stops within {100 * targets.tolerance:g} cm along "
            f"the lane and {100 * targets.half_width:g} cm across it"
        )
        facts = [("judged by", hit)]
        if self.targets:
            facts += [
                ("targets", f"{self._span}, of the rig's {targets.min:g} to {targets.max:g} m")
            ]
        if self.change and not self._contradicted:
            facts += [("change", _describe(self.change))]
        counts = [
            ("unmeasured", gate.unmeasured, "had no measured stop, and count as misses"),
            ("not counted", gate.learning, "trials that the policy learnt from"),
            ("not counted", len(self.out_of_range), "trials with a target outside the rig's range"),
            ("not counted", len(self.untargeted), "pushes without a target"),
        ]
        return facts + [(label, f"{count} {text}") for label, count, text in counts if count]

    @property
    def _contradicted(self) -> bool:
        """Whether all the trials would pass, and those since the change fall short."""
        if not self.change or self.gate.verdict != "pass":
            return False
        return _falls_short(self.change.since)

    @property
    def _span(self) -> str:
        return f"{min(self.targets):.3g} to {max(self.targets):.3g} m"

    def _objection(self) -> str:
        """Why more trials like these would not bring a pass; mostly empty."""
        if self.out_of_range and self.gate.verdict != "fail":
            ends, targets = (min(self.targets), max(self.targets)), self.rig.targets
            fitting = [
                f"--rig {name}"
                for name in rig_file.bundled()
                if all(_in_range(end, Rig.load(name)) for end in ends)
            ]
            return (
                f"{len(self.out_of_range)} of {len(self.targets)} targets are outside the range of "
                f"the rig '{self.rig.name}', {targets.min:g} to {targets.max:g} m, so its "
                f"tolerance may not be theirs. Name a rig whose targets span {self._span}, with "
                f"{' or '.join([*fitting, '--rig FILE'])}."
            )
        if self.change and self._contradicted:
            return (
                f"{self.gate.successes} of {self.gate.trials} fresh trials hit, but "
                f"{_describe(self.change)}. Find the cause, and gate new trials on their own."
            )
        return ""


def _in_range(target: float, rig: Rig) -> bool:
    return rig.targets.min - _ROUNDING <= target <= rig.targets.max + _ROUNDING


def _falls_short(gate: Gate) -> bool:
    return gate.successes < gate.require * gate.trials


def _gate_of(hits: Sequence[int], require: float) -> Gate:
    return Gate(require, len(hits), sum(hits))


def _change(hits: Sequence[int], require: float, before_friction: int) -> int:
    """How many trials precede one that the misses show or, failing that, the friction; or zero."""
    latest = sequential.relapse(require, hits)
    # A robot that was never shown to be above the requirement has not relapsed.
    if latest and _gate_of(hits[:-latest], require).verdict == "pass":
        return len(hits) - latest
    return before_friction if before_friction < len(hits) else 0


def _describe(change: Change) -> str:
    since = change.since
    return (
        f"the world changed at trial {change.trial}, and {since.successes} of the "
        f"{since.trials} since then hit"
    )
