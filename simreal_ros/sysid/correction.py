"""What identification found, and the files that it leaves."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from simreal_ros.common import documents
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data.run_folder import write_file
from simreal_ros.engines.parameters import DELAY, Values
from simreal_ros.engines.simulator import Simulator
from simreal_ros.sysid.problem import File
from simreal_ros.sysid.validation import Validation

RANGES_FORMAT = 1
_RANGES_HEADING = (
    "# Each range holds 95% of single trials, scatter included: randomise over these, not over\n"
    "# the narrower interval of the mean. What the recording could not tell has no range.\n"
)


@dataclass(frozen=True)
class Fitted:
    """``mean`` is the corrected model's value, and ``low`` and ``high`` bound a 95% interval.

    ``range`` holds 95% of single trials. ``experiment`` would tell one that is not ``identified``.
    """

    name: str
    start: float
    mean: float
    low: float
    high: float
    identified: bool
    range: tuple[float, float]
    experiment: str

    def summary(self) -> Document:
        keys = ("name", "start", "mean", "low", "high", "identified")
        advice = {} if self.identified else {"experiment": self.experiment}
        return {key: getattr(self, key) for key in keys} | advice


@dataclass(frozen=True)
class Correction:
    """``before`` and ``after`` replay the held-out trials. ``changes`` are those of structure."""

    parameters: list[Fitted]
    changes: list[str]
    before: Validation
    after: Validation
    improved: bool
    trials: int
    notes: list[str]
    _model: Simulator = field(repr=False)
    _values: Values = field(repr=False)

    @property
    def delay(self) -> float:
        """The seconds by which commands must be delayed outside the model."""
        return round(self._values.get(DELAY, self._model.files.delay), 5)

    def save(self, folder: File) -> Path:
        """Writes the corrected model, with the files that it needs, and returns its path."""
        copy = self._model.copy(self._values, user_path(folder))
        for place in filter(os.path.lexists, copy):
            raise InputError(
                f"{place} already exists, and is not overwritten: choose another folder"
            )
        for place, content in copy.items():
            write_file(place, content if isinstance(content, bytes) else content.read_bytes())
        return next(iter(copy))

    def edits(self) -> dict[str, tuple[str, str]]:
        """The text of each file before and after."""
        before, after = (self._model.copy(values, Path()) for values in ({}, self._values))
        return {
            place.name: (old.decode(errors="replace"), new.decode(errors="replace"))
            for place, old in before.items()
            if isinstance(old, bytes) and isinstance(new := after[place], bytes)
        }

    def ranges(self) -> str:
        """As YAML, for domain randomisation."""
        ranges = {
            one.name: dict(zip(("mean", "low", "high"), (one.mean, *one.range), strict=True))
            for one in self.parameters
            if one.identified
        }
        return _RANGES_HEADING + documents.dump({"format": RANGES_FORMAT, "parameters": ranges})

    def summary(self) -> Document:
        return {
            "engine": self.before.engine,
            "trials": self.trials,
            "held_out": list(self.before.replays),
            "before": self.before.error,
            "after": self.after.error,
            "improved": self.improved,
            "parameters": [parameter.summary() for parameter in self.parameters],
            "changes": self.changes,
            "delay": self.delay,
            "notes": self.notes,
        }
