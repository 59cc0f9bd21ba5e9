"""A table with one push a row."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arrays import Flags, Floats
from simreal_ros.config.sections import Targets
from simreal_ros.records.push import LARGEST, SMALLEST, Outcome, Push
from simreal_ros.records.table import push_units, units
from simreal_ros.records.table.cells import BLANK, TRUTH, Labels
from simreal_ros.records.table.headings import Key, Quantity, Vocabulary, tidy
from simreal_ros.records.table.sheet import Found, Sheet

FORMAT = 1

_ANYONES = {
    "trial": Quantity(
        others="trial_id trial_no trial_number trial_index episode attempt", kind="label"
    ),
    "speed": Quantity(
        units.SPEED,
        "commanded_speed command_speed cmd_speed push_speed strike_speed commanded_velocity "
        "velocity vel initial_speed initial_velocity v0 v",
    ),
    "launch_speed": Quantity(units.SPEED, "launch_velocity measured_speed measured_velocity"),
    "tip_speed": Quantity(units.SPEED),
    "distance": Quantity(
        units.LENGTH,
        "slide_distance sliding_distance stopping_distance stop_distance measured_distance "
        "distance_travelled distance_traveled dist displacement",
    ),
    "target": Quantity(units.LENGTH, "target_distance target_x goal_distance"),
    "target_y": Quantity(units.LENGTH),
    "sideways": Quantity(units.LENGTH, "aside lateral lateral_offset"),
    "outcome": Quantity(kind="label"),
    "success": Quantity(others="succeeded successful is_success passed hit result", kind="flag"),
    "frozen": Quantity(kind="flag"),
}
# In another program's table these words mean other things: a 'step' may count the rows.
_OURS = {
    **dict.fromkeys(("start", "offset", "projected", "practice_target"), Quantity(units.LENGTH)),
    **dict.fromkeys(("yaw", "heading", "direction", "veer", "spin"), Quantity(units.ANGLE)),
    **dict.fromkeys(("step", "chance", "forecast", "systematic_error", "format"), Quantity()),
    "delay": Quantity(units.TIME),
    "final": Quantity(kind="flag"),
    "rig": Quantity(kind="label"),
}
VOCABULARY = Vocabulary(_ANYONES | _OURS)

_POSITIVE = ("speed", "launch_speed", "tip_speed", "distance", "target", "projected", "step")
_TYPES = {"step": int, "final": bool, "frozen": bool, "success": bool}
_MISSES = ("short", "long", "overshoot", "undershoot")
_BATCH = 10_000

Verdict = tuple[Outcome | None, bool]  # what an 'outcome' cell says, and whether it says a miss


def fits(found: Found, judged: bool) -> bool:
    beside = ("speed", "launch_speed", *["target"] * judged)
    return Key("distance") in found and any(Key(name) in found for name in beside)


class PushRows(Sequence[Push]):
    """Pushes that are made as they are asked for: as objects, they take twenty times the memory.

    Where the rows are to be ``judged``, one with a target needs no speed. Without a distance it
    is then a miss: leaving it out would flatter the robot.
    """

    def __init__(self, sheet: Sheet, found: Found, judged: bool) -> None:
        ours = Key("step") in found and Key("final") in found
        wanted = {k: c for k, c in found.items() if ours or k.name in _ANYONES or c[0].rank < 0}
        for column in wanted.get(Key("success"), []):  # a 'hit' or a 'result' may be anything
            words = {cell.lower() for cell in sheet.sample(column)}
            if column.rank > 0 and not words <= {*TRUTH, "", "0", "1"}:
                wanted.pop(Key("success"), None)
        sheet.read(wanted, VOCABULARY)
        self._sheet = sheet
        self._targets: Targets | None = None
        self._values = {key.name: values for key, values in sheet.numbers.items()}
        self._trials, self._outcomes = (sheet.labels.get(Key(n)) for n in ("trial", "outcome"))
        self._check_values()
        self._verdicts = self._read_outcomes(judged)
        push_units.question(sheet)
        self._rows = self._in_trial_order(self._complete(judged), judged)

    @property
    def rigs(self) -> list[str]:
        """Those that the table names."""
        return self._sheet.labels.get(Key("rig"), Labels()).names

    def judge_by(self, targets: Targets) -> None:
        """A hit must be one by ``targets``, and the table must not say otherwise."""
        if "success" in self._values:
            self._targets = None
            claimed = sum(bool(p.success and p.target and not p.is_hit(targets)) for p in self)
            if claimed:
                self._sheet.notes.append(
                    f"{claimed} rows say success, but did not stop within {targets.tolerance:g} m "
                    "of their target, and count as misses"
                )
        self._targets = targets

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Push]:
        for start in range(0, len(self), _BATCH):
            yield from self[start : start + _BATCH]

    @overload
    def __getitem__(self, index: int) -> Push: ...
    @overload
    def __getitem__(self, index: slice) -> list[Push]: ...
    def __getitem__(self, index: int | slice) -> Push | list[Push]:
        rows = np.array(self._rows[index], int, ndmin=1)
        trials = self._trials.codes[rows] if self._trials else rows + 1
        trials = np.where(trials == BLANK, rows + 1, trials)
        outcomes = self._outcomes.codes[rows] if self._outcomes else np.full(len(rows), BLANK)
        columns = [trials, outcomes, *(values[rows] for values in self._values.values())]
        pushes = [self._push(*row) for row in zip(*(one.tolist() for one in columns), strict=True)]
        return pushes if isinstance(index, slice) else pushes[0]

    def _push(self, trial: int, said: int, *numbers: float) -> Push:
        given: dict[str, Any] = {
            name: _TYPES[name](value) if name in _TYPES else value
            for name, value in zip(self._values, numbers, strict=True)
            if value == value  # not NaN
        }
        outcome, missed = self._verdicts[said]
        if not given.get("distance"):
            unmeasured = Outcome.LOST if given.pop("distance", None) is None else Outcome.NO_MOTION
            outcome = unmeasured if outcome in (None, Outcome.STOPPED) else outcome
        if missed:
            given["success"] = False
        given.setdefault("frozen", "target" in given or "success" in given)
        label = self._trials.label(trial) if self._trials else trial
        push = Push(label, outcome or Outcome.STOPPED, **given)
        if not self._targets or push.success is False:
            return push
        success = push.is_hit(self._targets) if push.target and push.final else None
        if success is push.success:
            return push
        given["success"] = success
        return Push(label, push.outcome, **given)  # quicker than dataclasses.replace

    def _check_values(self) -> None:
        version = self._values.pop("format", np.empty(0))
        self._refuse("format", version, version > FORMAT, f"{FORMAT}: a newer release wrote this")
        for name, values in self._values.items():
            if name in _POSITIVE:
                least = values < 0 if name == "distance" else values <= 0
                self._refuse(name, values, least, "above zero")
                beyond = (values > LARGEST) | ((values > 0) & (values < SMALLEST))
                self._refuse(name, values, beyond, f"from {SMALLEST:g} to {LARGEST:g}")
            elif _TYPES.get(name) is bool:
                between = (values != 0) & (values != 1) & ~np.isnan(values)
                self._refuse(name, values, between, "true or false")

    def _refuse(self, name: str, values: Floats, wrong: Flags, expected: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            problem = f"'{name}' is {values[row]:g}, and must be {expected}"
            raise self._sheet.error(self._sheet.line(row), problem)

    def _read_outcomes(self, judged: bool) -> dict[int, Verdict]:
        """By code. Only a gate must understand a column that has none of this package's words."""
        verdicts: dict[int, Verdict] = {BLANK: (None, False)}
        if not (labels := self._outcomes):
            return verdicts
        known, unknown = {outcome.value: outcome for outcome in Outcome}, []
        for code in np.unique(labels.codes[labels.codes != BLANK]).tolist():
            word = re.sub(r"[\s-]+", "_", tidy(str(labels.label(code))).lower().rstrip("."))
            verdicts[code] = known.get(word), TRUTH.get(word) == 0 or word in _MISSES
            if word not in (*known, *TRUTH, *_MISSES):
                unknown.append(code)
        if unknown and (judged or any(outcome for outcome, _ in verdicts.values())):
            row = int(np.isin(labels.codes, unknown).argmax())
            problem = f"'outcome' is {labels.label(int(labels.codes[row]))!r}"
            raise self._sheet.error(
                self._sheet.line(row), f"{problem}; use {', '.join(known)}, hit or miss"
            )
        if unknown:
            self._sheet.notes.append(
                f"ignored the column 'outcome': it has none of {', '.join(known)}"
            )
        return verdicts

    def _has(self, name: str) -> Flags:
        values = self._values.get(name)
        return np.zeros(self._sheet.count, bool) if values is None else ~np.isnan(values)

    def _says(self, codes: list[int]) -> Flags:
        outcomes = self._outcomes
        return np.isin(outcomes.codes, codes) if outcomes else np.zeros(self._sheet.count, bool)

    def _complete(self, judged: bool) -> range | NDArray[np.integer[Any]]:
        """The rows that say enough."""
        keep = (self._has("speed") | self._has("launch_speed")) & self._has("distance")
        verdicts = self._verdicts.items()
        keep |= self._says([c for c, (o, _) in verdicts if o not in (None, Outcome.STOPPED)])
        if judged:
            failed = self._says([code for code, (_, missed) in verdicts if missed])
            failed |= self._values.get("success", 1) == 0
            keep |= self._has("target") | failed
        if keep.all():
            return range(len(keep))
        blank = np.flatnonzero(~keep)
        where = self._sheet.lines(blank[:11].tolist())
        self._sheet.notes.append(f"{len(blank)} left out for a missing value: {where}")
        return np.arange(len(keep), dtype=np.uint32)[keep]

    def _in_trial_order(
        self, rows: range | NDArray[np.integer[Any]], judged: bool
    ) -> range | NDArray[np.integer[Any]]:
        """A table that was sorted by speed would show a change in time that never was."""
        if not self._trials:
            return rows
        kept = slice(None) if isinstance(rows, range) else rows
        codes, numbers = self._trials.codes[kept], self._trials.in_time()
        if (codes[1:] > codes[:-1]).all() and not self._trials.names:
            return rows
        steps = np.nan_to_num(self._values["step"][kept], nan=1) if "step" in self._values else None
        keys: list[NDArray[Any]] = [codes if numbers is None else numbers[kept]]
        keys = keys if steps is None else [steps, *keys]
        order = np.lexsort(keys)
        same = np.logical_and.reduce([np.diff(key[order]) == 0 for key in keys])
        if repeats := int((same & (codes[order[1:]] != BLANK)).sum()):
            counted = ", and each counts as a trial" * judged
            self._sheet.notes.append(
                f"{repeats} rows repeat a trial's id{counted}; the file's order is kept"
            )
        elif numbers is not None and (order[1:] < order[:-1]).any():
            self._sheet.notes.append("the rows were put in the order of their trials")
            return order if isinstance(rows, range) else rows[order]
        return rows
