"""The gate's verdict on recorded pushes, with the rig that judged them and what it left out.

To the checks of any gate, this adds two of the box task: that the targets are the rig's, and that
the friction has not changed. They can only withhold a pass, so the test's bound stands.
"""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import listed
from simreal_ros.data.recording import TrialId
from simreal_ros.evaluation.gate import Gate
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.rig import Rig

_ROUNDING = 1e-9  # m
_NAMED = 10  # trials in a note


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
    """A gate on recorded pushes, with the box task's own checks. It is read as a ``Gate`` is.

    Attributes:
        rig: The rig that says what a hit is. None where a table's own results stand.
        gate: The sequential test, of the trials that count.
        targets: The x of every frozen trial's target, in metres.
        out_of_range: The trials that were not counted, because their target is not one of the
            rig's.
        untargeted: A table's pushes without a target. A run's are its practice, and are not listed.
    """

    rig: Rig | None
    gate: Gate
    targets: Sequence[float]
    out_of_range: _Tally
    untargeted: _Tally

    @classmethod
    def of(cls, source: Source, require: float, changed_at: int = 0) -> "Audit":
        """Judges a source's trials against the success rate ``require``.

        ``changed_at`` is the index of the first push since the friction last changed.
        """
        rig = None if source.own_results else source.rig
        gate, targets, out_of_range, untargeted = Gate(require), array("d"), _Tally(), _Tally()
        # A live gate knows nothing of the friction, and its recording must get the same verdict.
        to_mark = changed_at > 0 and not (source.info and source.info.gate == require)
        for index, push in enumerate(source.pushes):
            fresh = push.frozen and push.success is not None
            if fresh and push.target and rig:
                targets.append(push.target)
                if not _in_range(push.target, rig):
                    out_of_range.append(push.trial)
                    continue
            if fresh and to_mark and index >= changed_at:
                gate.mark_change(push.trial)
                to_mark = False
            gate.add(push)
            if push.success is None and not (push.target or source.info):
                untargeted.append(push.trial)
        return cls(rig, gate, targets, out_of_range, untargeted)

    @property
    def verdict(self) -> str:
        """The gate's verdict, except that a target out of range withholds a pass."""
        verdict = self.gate.verdict
        return "inconclusive" if verdict == "pass" and self.out_of_range else verdict

    @property
    def notes(self) -> list[str]:
        """Warnings for the user: on streaks, and on the trials that were not judged."""
        reasons = {
            "having no target": self.untargeted if self.gate.trials else _Tally(),
            "a target outside the rig's range": self.out_of_range,
        }
        return self.gate.notes + [
            f"{len(trials)} not judged for {reason}: trial {listed(trials.first, _NAMED)}"
            for reason, trials in reasons.items()
            if trials
        ]

    def summary(self) -> Document:
        """The gate's summary, with the counts of what was left out, and the size of a hit."""
        found = self.gate.summary()
        if self._failed_precondition():
            found |= {"more_trials": None, "more_if_all_hit": None}
        if self.rig:
            targets = self.rig.targets
            found |= {
                "rig": self.rig.name,
                "tolerance": targets.tolerance,
                "width": 2 * targets.half_width,
                "range": [targets.min, targets.max],
            }
        return found | {
            "verdict": self.verdict,
            "out_of_range": len(self.out_of_range),
            "untargeted": len(self.untargeted),
        }

    def explain(self) -> str:
        """The evidence for the verdict in a few sentences, and what would settle an open one."""
        aimless = self.untargeted and not (self.gate.trials or self.gate.learning)
        cause = "No trial had a target. " if aimless else ""
        return self._failed_precondition() or cause + self.gate.explain()

    def facts(self) -> list[tuple[str, str]]:
        """What was assumed, left out and noticed, as pairs of a label and a text."""
        left_out = [
            (len(self.out_of_range), "trials with a target outside the rig's range"),
            (len(self.untargeted), "pushes without a target"),
        ]
        not_counted = [("not counted", f"{count} {text}") for count, text in left_out if count]
        return self._basis() + self.gate.facts() + not_counted

    def _basis(self) -> list[tuple[str, str]]:
        if not self.rig:
            return [("judged by", "the table's own results")]
        targets = self.rig.targets
        hit = (
            f"the rig '{self.rig.name}': a hit stops within {100 * targets.tolerance:g} cm along "
            f"the lane and {100 * targets.half_width:g} cm across it"
        )
        if not self.targets:
            return [("judged by", hit)]
        span = f"{self._span}, of the rig's {targets.min:g} to {targets.max:g} m"
        return [("judged by", hit), ("targets", span)]

    @property
    def _span(self) -> str:
        return f"{min(self.targets):.3g} to {max(self.targets):.3g} m"

    def _failed_precondition(self) -> str:
        """Why more trials like these would not bring a pass; mostly empty."""
        if not (self.rig and self.out_of_range) or self.gate.verdict == "fail":
            return ""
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


def _in_range(target: float, rig: Rig) -> bool:
    return rig.targets.min - _ROUNDING <= target <= rig.targets.max + _ROUNDING
