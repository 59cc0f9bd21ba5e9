"""How far a run had got when it was interrupted, and how its parts are joined again.

This is what every reader of a run needs to know of resuming. ``pushing.resume`` has the rest.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, listed
from simreal_ros.common.paths import user_path
from simreal_ros.data import key_values
from simreal_ros.pushing.records.push import Push, PushOutcome
from simreal_ros.pushing.records.run_info import RunInfo
from simreal_ros.pushing.rig import Rig


@dataclass(frozen=True)
class Progress:
    """The pushes that a run has made so far, in order: none, if it starts afresh."""

    pushes: Sequence[Push] = ()

    @classmethod
    def after(cls, pushes: Sequence[Push]) -> "Progress":
        """The progress after ``pushes``. A trial that was cut off before its nudge is aborted."""
        if not pushes or (last := pushes[-1]).final:
            return cls(pushes)
        return cls([*pushes, Push(last.trial, PushOutcome.ABORTED, step=last.step + 1)])

    @property
    def trials(self) -> list[Push]:
        """The last push of each of the run's own trials, which count up from one."""
        ended: list[Push] = []
        for push in self.pushes:
            if push.final and push.trial == len(ended) + 1:
                ended.append(push)
        return ended

    def fingerprint(self) -> Document | None:
        """The number of trials and a digest of the pushes, which the run's next part stores."""
        if not self.pushes:
            return None
        rows = [(push.trial, push.step, push.target, push.distance) for push in self.pushes]
        digest = hashlib.sha256(json.dumps(rows).encode()).hexdigest()
        return {"trials": len(self.trials), "sha256": digest}

    def save(self, file: Path) -> None:
        """Writes one line of JSON for each push."""
        with file.open("w", encoding="utf-8") as lines:
            for push in self.pushes:
                print(json.dumps(list(key_values.from_record(push))), file=lines)

    @classmethod
    def load(cls, file: str) -> "Progress":
        """Reads what ``save`` wrote. With no file named, it is the progress of a new run."""
        if not file:
            return cls()
        try:
            with user_path(file).open(encoding="utf-8") as lines:
                return cls([key_values.to_record(Push, json.loads(line)) for line in lines])
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot read the run's progress in {file}: {error}") from error


class BagPushes(NamedTuple):
    """The pushes of one bag, or of all the parts of a run.

    ``notes`` are for the user, and ``info`` is the run's description, if one was recorded.
    ``stamps`` has each push's time in ns, or 0 where that is not known.
    """

    rig: Rig
    pushes: list[Push]
    notes: list[str]
    info: RunInfo | None
    stamps: list[int]


def join_parts(parts: Sequence[tuple[Path, BagPushes]], judged: bool) -> BagPushes:
    """Joins the bags of a run's parts into one sequence of pushes.

    Each part must hold the fingerprint of exactly the pushes before it. Where one does not, trials
    are missing, and a note says so.

    Raises:
        InputError: Trials are missing, and the pushes are to be ``judged`` by a gate or resumed.
    """
    pushes: list[Push] = []
    stamps: list[int] = []
    notes: list[str] = []
    resumed_after = []
    for path, part in parts:
        progress = Progress.after(pushes)
        if part.info and part.info.follows != progress.fingerprint():
            gap = _describe_gap(path, part, len(progress.trials))
            if judged:
                raise InputError(f"{gap}. A run is judged or resumed only with all of its parts")
            notes.append(gap)
        elif part.info and pushes:
            resumed_after.append(len(progress.trials))
        unstamped = [0] * (len(progress.pushes) - len(stamps)) if pushes else []
        pushes, stamps = [*progress.pushes, *part.pushes], [*stamps, *unstamped, *part.stamps]
        notes += part.notes
    if resumed_after:
        notes.append(f"the run was resumed after trial {listed(resumed_after, 10)}")
    return parts[0][1]._replace(pushes=pushes, notes=notes, stamps=stamps)


def _describe_gap(path: Path, part: BagPushes, found: int) -> str:
    expected = part.info.follows["trials"] if part.info and part.info.follows else 0
    before = "other trials are" if found == expected else f"{found} trials are"
    return f"{path} carries a run on after trial {expected}, but {before} recorded before it"
