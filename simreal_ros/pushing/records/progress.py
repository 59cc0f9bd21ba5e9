"""The pushes that a run had made when it was interrupted, for its nodes to carry on from."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.pushing.records import key_values
from simreal_ros.pushing.records.push import Push, PushOutcome


@dataclass(frozen=True)
class Progress:
    """A run that starts afresh has no ``pushes``."""

    pushes: Sequence[Push] = ()

    @classmethod
    def after(cls, pushes: Sequence[Push]) -> "Progress":
        """A practice trial that was cut off before its nudge is ended, as an aimed one has been."""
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
        """By this, a part of a run names all that came before it."""
        if not self.pushes:
            return None
        rows = [(push.trial, push.step, push.target, push.distance) for push in self.pushes]
        digest = hashlib.sha256(json.dumps(rows).encode()).hexdigest()
        return {"trials": len(self.trials), "sha256": digest}

    def save(self, file: Path) -> None:
        with file.open("w", encoding="utf-8") as lines:
            for push in self.pushes:
                print(json.dumps(list(key_values.from_record(push))), file=lines)

    @classmethod
    def load(cls, file: str) -> "Progress":
        """That of a new run, if no file is named."""
        if not file:
            return cls()
        try:
            with user_path(file).open(encoding="utf-8") as lines:
                return cls([key_values.to_record(Push, json.loads(line)) for line in lines])
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot read the run's progress in {file}: {error}") from error
