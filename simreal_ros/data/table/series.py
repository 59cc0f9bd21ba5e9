"""A table with one instant a row, read into the time series of its bodies and joints."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import (
    LARGEST,
    UNNAMED,
    JointSeries,
    PoseSeries,
    Recording,
    Selection,
    Signal,
    Trial,
    TrialId,
)
from simreal_ros.data.table import series_columns
from simreal_ros.data.table import series_columns as names
from simreal_ros.data.table.cells import BLANK
from simreal_ros.data.table.grid import grids
from simreal_ros.data.table.headings import Key
from simreal_ros.data.table.series_columns import BODY, ERROR, JOINT, T
from simreal_ros.data.table.sheet import (
    Found,
    Sheet,
    check_names,
    find,
    first_sheet,
    no_header,
    places,
)

# MERGED The clock of a table with one instant a row.

_EPOCH = 1e9, 4e9  # s since 1970: from 2001 to 2096
_LATEST = 1e10
_FEWEST = 5  # samples in a trial


def seconds(sheet: Sheet) -> Floats:
    """Each row's time. A message's own stamp is nearer the truth than when it was logged."""
    times = _in_seconds(sheet, T) if T in sheet.numbers else None
    for key in [key for key in sheet.numbers if key.name == "sec"]:
        stamps = _in_seconds(sheet, key)
        if (nanoseconds := sheet.numbers.get(Key("nanosec", key.owner))) is not None:
            stamps += nanoseconds * 1e-9
            sheet.stated.add(key)
        given = stamps[~np.isnan(stamps)]
        if times is None or (len(given) > 1 and np.mean(np.diff(given) > 0) > 0.9):
            times = stamps
            sheet.stated = sheet.stated | {T} if key in sheet.stated else sheet.stated
        else:
            sheet.notes.append("the messages' own stamps do not advance, so the log's time is used")
    assert times is not None
    if (late := (times > _LATEST) | (times < -_LATEST)).any():
        problem = "'t' is too large for seconds. Give its unit in the header, as in 't (ns)'"
        raise sheet.error(sheet.line(int(late.argmax())), problem)
    return times


def _in_seconds(sheet: Sheet, key: Key) -> Floats:
    """A count since 1970 shows its unit by its size."""
    times = sheet.numbers[key]
    if key not in sheet.stated and len(times):
        least, most = np.fmin.reduce(times), np.fmax.reduce(times)
        for unit, size in (("ms", 1e3), ("us", 1e6), ("ns", 1e9)):
            if _EPOCH[0] * size < least and most < _EPOCH[1] * size:
                times /= size
                sheet.stated.add(key)
                sheet.notes.append(f"the times were read as {unit} since 1970")
    return times


def split_at_restarts(
    times: Floats, rows: NDArray[np.integer[Any]]
) -> list[NDArray[np.integer[Any]]]:
    """Cuts where the clock starts again. Rows that are merely out of order stay together."""
    own = times[rows]
    cuts = np.flatnonzero(own[1:] < own[:-1]) + 1
    if not len(cuts) or np.median(np.diff([0, *cuts, len(rows)])) < _FEWEST:
        return [rows]
    spans = [(np.fmin.reduce(part), np.fmax.reduce(part)) for part in np.split(own, cuts)]
    restarts = [
        cut
        for cut, (a, b) in zip(cuts, itertools.pairwise(spans), strict=True)
        if min(a[1], b[1]) - max(a[0], b[0]) > 0.5 * min(a[1] - a[0], b[1] - b[0]) > 0
    ]
    return np.split(rows, restarts)


Rows = NDArray[np.integer[Any]]

_TRIAL = [Key("run"), Key("trial")]


LAYOUTS = ["t, x, y", "t, command, position"]  # the least that a table needs, for messages


def read_table(path: Path, selection: Selection) -> Recording:
    """Reads a text file or a workbook with one instant a row.

    Raises an InputError, with the line where there is one, if it has no such header or a bad cell.
    """
    given = selection.columns
    check_names(given, names.VOCABULARY)

    def is_header(headings: list[str]) -> bool:
        named = all(places(headings, wanted) for wanted in given.values())
        return named and series_columns.fits(find(headings, names.VOCABULARY, given))

    with grids(path) as readings:
        sheets = (Sheet.under_header(path, grid, is_header) for grid in readings)
        if not (sheet := first_sheet(filter(None, sheets))):
            raise no_header(path, readings, given, LAYOUTS, "t")
        return read_sheet(sheet, find(sheet.headings, names.VOCABULARY, given), selection)


def read_sheet(sheet: Sheet, found: Found, selection: Selection) -> Recording:
    """Reads the selected bodies and joints, among the columns that were ``found`` in the header."""
    found = series_columns.wanted(sheet, found, selection)
    sheet.read(found, names.VOCABULARY)
    for key, values in list(sheet.numbers.items()):
        if key.name not in ("t", "sec", "x", "y", "position") and np.isnan(values).all():
            del sheet.numbers[key]
    sheet.labels = {k: one for k, one in sheet.labels.items() if (one.codes != BLANK).any()}
    return _Reader(sheet, found, selection).recording()


class _Reader:
    def __init__(self, sheet: Sheet, found: Found, selection: Selection) -> None:
        self._sheet, self._selection = sheet, selection
        self._bodies, self._joints = series_columns.bodies(found), series_columns.joints(found)
        self._times = seconds(sheet)
        self._unused = np.ones(sheet.count, bool)
        self._repeats = self._restarts = 0
        self._check_values()

    def recording(self) -> Recording:
        sheet = self._sheet
        groups = list(self._groups(_TRIAL, None))
        orders = [sheet.labels[key].in_time() for key in _TRIAL if key in sheet.labels]
        if len(known := [order for order in orders if order is not None]) == len(orders):
            groups.sort(key=lambda group: [order[group[1][0]] for order in known])
        alike = len({labels[-1:] for labels, _ in groups}) < len(groups)
        trials = []
        for labels, rows in groups:
            name = "/".join(map(str, labels)) if alike else (1, *labels)[-1]
            trials += self._trials(name, rows)
        self._keep_chosen_bodies(trials)
        if len(blank := np.flatnonzero(self._unused)):
            where = sheet.lines(blank[:11].tolist())
            sheet.notes.append(f"{len(blank)} left out for a missing value: {where}")
        if self._repeats:
            sheet.notes.append(f"{self._repeats} samples were left out for repeating a time")
        if self._restarts:
            sheet.notes.append(f"the time starts again {self._restarts} times: each begins a trial")
        lengths = {Key(axis, body) for body in self._bodies for axis in "xy"}
        stated = sheet.stated >= lengths | {T}
        return Recording([one for one in trials if one.bodies or one.joints], sheet.notes, stated)

    def _check_values(self) -> None:
        for key, values in self._sheet.numbers.items():
            if key.name == "kp":
                wrong, problem = values <= 0, "and must be above zero"
            elif key == ERROR:
                wrong, problem = (values < 0) | (values > 1), "and must be a share from 0 to 1"
            elif key.name in (*names.PLACE, "position", "command"):
                wrong = (values > LARGEST) | (values < -LARGEST)
                problem = "which is too large for metres or radians: give its unit in the header"
            else:
                continue
            if wrong.any():
                row = int(wrong.argmax())
                line = self._sheet.line(row)
                raise self._sheet.error(line, f"'{key}' is {values[row]:g}, {problem}")

    def _groups(
        self, keys: list[Key], rows: Rows | None
    ) -> Iterator[tuple[tuple[TrialId, ...], Rows]]:
        """Of all rows or these, those that share their labels, in the order of their first."""
        columns = [self._sheet.labels[key] for key in keys if key in self._sheet.labels]
        codes = [column.codes if rows is None else column.codes[rows] for column in columns]
        rows = np.arange(self._sheet.count, dtype=np.uint32) if rows is None else rows
        if not all((one[1:] >= one[:-1]).all() for one in codes):
            order = np.lexsort(codes)
            rows, codes = rows[order], [one[order] for one in codes]
            del order
        changes = np.zeros(max(len(rows) - 1, 0), bool)
        for one in codes:
            changes |= one[1:] != one[:-1]
        groups = np.split(rows, np.flatnonzero(changes) + 1) if len(rows) else []
        for group in sorted(groups, key=lambda group: int(group[0])):
            labels = tuple(column.label(int(column.codes[group[0]])) for column in columns)
            if "" not in labels:
                yield labels, group

    def _trials(self, name: TrialId, rows: Rows) -> list[Trial]:
        lone = not self._joints and BODY not in self._sheet.labels
        parts = split_at_restarts(self._times, rows) if lone else [rows]
        self._restarts += len(parts) - 1
        if len(parts) == 1:
            return [self._trial(name, rows)]
        named = any(key in self._sheet.labels for key in _TRIAL)
        return [self._trial(f"{name}/{n}" if named else n, part) for n, part in enumerate(parts, 1)]

    def _trial(self, name: TrialId, rows: Rows) -> Trial:
        errors = self._signal(ERROR, rows, counts=False)
        trial = Trial(name, systematic_error=float(errors.values.max()) if errors else None)
        for body, label, own in self._owners(self._bodies, BODY, rows):
            if poses := self._poses(body, own):
                trial.bodies[label] = poses
        for joint, label, own in self._owners(self._joints, JOINT, rows):
            if position := self._signal(Key("position", joint), own):
                extras = {
                    extra: signal
                    for extra, owner in itertools.product(names.EXTRAS, {UNNAMED: 0, joint: 0})
                    if (signal := self._signal(Key(extra, owner), own, counts=False))
                }
                command = self._signal(Key("command", joint), own)
                trial.joints[label] = JointSeries(position, command, extras)
        return trial

    def _owners(self, owners: list[str], key: Key, rows: Rows) -> Iterator[tuple[str, str, Rows]]:
        """Of each body or joint: its name in the header, its name in all, and its rows."""
        for owner in owners:
            for labels, own in self._groups([] if owner else [key], rows):
                yield owner, str(labels[0]) if labels else owner, own

    def _signal(self, key: Key, rows: Rows, counts: bool = True) -> Signal | None:
        if key not in self._sheet.numbers or not len(rows := self._samples([key], rows, counts)):
            return None
        return Signal(_take(self._times, rows), _take(self._sheet.numbers[key], rows))

    def _poses(self, body: str, rows: Rows) -> PoseSeries | None:
        numbers = self._sheet.numbers
        place = [key for axis in names.PLACE if (key := Key(axis, body)) in numbers]
        if not len(rows := self._samples(place, rows)):
            return None

        def vectors(axes: tuple[str, ...]) -> Floats | None:
            """None unless every sample has them."""
            if not all(Key(axis, body) in numbers for axis in axes):
                return None
            values = np.column_stack([numbers[Key(axis, body)][rows] for axis in axes])
            if not np.isnan(values).any():
                return values
            self._note(f"{', '.join(axes)} were left out of trials in which some are missing")
            return None

        turns = vectors(names.TURN)
        if turns is not None:
            norms = np.linalg.norm(turns, axis=1, keepdims=True)
            turns = turns / norms if (abs(norms - 1) < 0.05).all() else None
            if turns is None:
                self._note("orientations were left out of trials in which some are not of length 1")
        positions = np.column_stack([_take(numbers[key], rows) for key in place])
        velocities = vectors(names.VELOCITY), vectors(names.ANGULAR_VELOCITY)
        return PoseSeries(_take(self._times, rows), positions, turns, *velocities)

    def _samples(self, keys: list[Key], rows: Rows, counts: bool = True) -> Rows:
        """The rows that have these values and a time: one for each time, in its order."""
        columns = [self._sheet.numbers[key] for key in keys]
        missing: Flags = np.isnan(_take(self._times, rows))
        for values in columns:
            missing |= np.isnan(_take(values, rows))
        rows = rows[~missing] if missing.any() else rows
        if counts:
            self._unused[rows] = False
        times = _take(self._times, rows)
        if (times[1:] > times[:-1]).all():
            return rows
        restarts = split_at_restarts(self._times, rows)
        rows = rows[np.argsort(times, kind="stable")]
        again = np.diff(self._times[rows]) == 0
        clash = again & np.logical_or.reduce([np.diff(values[rows]) != 0 for values in columns])
        if counts and (len(restarts) > 1 or clash.sum() > 0.2 * len(rows)):
            row = restarts[1][0] if len(restarts) > 1 else rows[clash.argmax() + 1]
            raise self._mixed(int(row), "body" if keys[0].name == "x" else "joint")
        self._repeats += int(again.sum()) * counts
        return rows[np.r_[True, ~again]]

    def _mixed(self, row: int, kind: str) -> InputError:
        return self._sheet.error(
            self._sheet.line(row),
            f"the time {self._times[row]:.12g} comes again, with other values. If a column tells "
            f"the rows apart, name it with --column {kind}=HEADER or --column trial=HEADER. "
            "Otherwise save the times with more digits",
        )

    def _keep_chosen_bodies(self, trials: list[Trial]) -> None:
        """Of those that a column names, row by row."""
        if BODY not in self._sheet.labels:
            return
        present = list(dict.fromkeys(body for trial in trials for body in trial.bodies))
        chosen = series_columns.chosen(self._sheet, present, self._selection)
        for trial in trials:
            for body in trial.bodies.keys() - chosen:
                del trial.bodies[body]

    def _note(self, text: str) -> None:
        if text not in self._sheet.notes:
            self._sheet.notes.append(text)


def _take(values: Floats, rows: Rows) -> Floats:
    """Without a copy, where the rows follow each other."""
    if len(rows) and (np.diff(rows) == 1).all():
        return values[rows[0] : rows[-1] + 1]
    return values[rows]
