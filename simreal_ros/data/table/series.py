"""Reads a table with one instant a row as a ``Recording``.

The header says which columns are the time, and which make up each body and each joint. Rows are
grouped into trials by their labels, or where the clock starts again.
"""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.recording import (
    AUTOMATIC,
    LARGEST,
    TWIST,
    UNNAMED,
    YAW,
    Interface,
    JointSeries,
    PoseSeries,
    Recording,
    Selection,
    Signal,
    Trial,
    TrialId,
)
from simreal_ros.data.table import memory, results
from simreal_ros.data.table.cells import BLANK, NUMERIC
from simreal_ros.data.table.grid import Grid, grids
from simreal_ros.data.table.headings import Key, Vocabulary, tidy
from simreal_ros.data.table.numbered import is_numbered, name_joints
from simreal_ros.data.table.quantities import (
    ANGULAR_VELOCITY,
    COMMAND_WORDS,
    COMMANDS,
    IMU,
    INTERFACE_UNITS,
    OF_JOINT,
    ORIENTATION,
    POSITION,
    QUALIFIED,
    SETTINGS,
    VELOCITY,
    VOCABULARY,
    bodies_in,
    body_named,
    is_series,
    is_timed,
    joints_in,
)
from simreal_ros.data.table.sheet import (
    Column,
    Found,
    Sheet,
    check_names,
    find,
    first_sheet,
    likeliest_header,
    naming,
    no_header,
    places,
)

Rows = NDArray[np.integer[Any]]

LAYOUTS = ["t, x, y", "t, command, position"]  # the least that a table needs, for messages
_OF_SLIDES = Vocabulary({"distance": results.DISTANCE})
_LIKE_COMMANDS = re.compile(
    "|".join([*COMMAND_WORDS, r"action|ctrl|control|input|des|ref|torque|tau|effort|\bu\b|_d\b"]),
    re.I,
)
_T, _BODY, _JOINT, _ERROR = Key("t"), Key("body"), Key("joint"), Key("systematic_error")
_WHOLES = (("x", "y"), ("z",), ORIENTATION, VELOCITY, ANGULAR_VELOCITY)
_WHEEL_COMMANDS = ("velocity_command", "command")
_TRIAL = [Key("run"), Key("trial")]
_EPOCH = 1e9, 4e9  # s since 1970: from 2001 to 2096
_LATEST = 1e10  # s
_FEWEST = 5  # samples in a trial


def read_table(path: Path, selection: Selection) -> Recording:
    """Reads a text file or a workbook with one instant a row.

    Raises an InputError, with the line where there is one, if it has no such header or a bad cell.
    """
    with grids(path) as readings:
        return _read(path, readings, selection)


def read_columns(columns: memory.Columns, selection: Selection = AUTOMATIC) -> Recording:
    """Reads a pandas DataFrame or a dict of arrays, by the same headings and checks as a file.

    Raises an InputError, with the row where there is one, if it lacks a column or has a bad cell.
    """
    return _read(memory.NAME, [memory.grid_of(columns)], selection)


def _read(path: Path | str, readings: list[Grid], selection: Selection) -> Recording:
    given = selection.columns
    check_names(given, VOCABULARY)

    def is_header(headings: list[str]) -> bool:
        named = all(places(headings, wanted) for wanted in given.values())
        return named and is_series(find(headings, VOCABULARY, given))

    sheets = (Sheet.under_header(path, grid, is_header) for grid in readings)
    if not (sheet := first_sheet(filter(None, sheets))):
        raise no_series(path, readings, selection)
    return read_sheet(sheet, find(sheet.headings, VOCABULARY, given), selection)


def no_series(path: Path | str, readings: list[Grid], selection: Selection) -> InputError:
    """The error for a table that has no header of a time series, with the options that it lacks."""
    header = likeliest_header(readings)
    found = find(header, VOCABULARY, selection.columns)
    lacking = [] if is_timed(found) else [_T]
    if not is_series([*found, _T]):
        joint = next(iter(selection.joints), UNNAMED)
        lacking += [Key("position", joint), Key("command", joint)]
    cure = naming(*lacking or [_T])
    if not selection.joints and len(lacking) > 1:
        cure += ", or for a body --column x=HEADER --column y=HEADER"
    if not is_timed(found) and find(header, _OF_SLIDES, {}):
        cure = "So it has one push a row, for `simreal calibrate`, and this needs one instant a row"
    return no_header(path, readings, selection.columns, LAYOUTS, cure)


def read_sheet(sheet: Sheet, found: Found, selection: Selection) -> Recording:
    """Reads the selected bodies and joints, among the columns that were ``found`` in the header."""
    sheet.read(_wanted_columns(sheet, _told_apart(sheet, found, selection), selection), VOCABULARY)
    for key, values in list(sheet.numbers.items()):
        if key.name not in ("t", "sec", "x", "y", "position") and np.isnan(values).all():
            del sheet.numbers[key]
    sheet.labels = {k: one for k, one in sheet.labels.items() if (one.codes != BLANK).any()}
    times = _row_times(sheet)
    name_joints(sheet, times, selection.joints)
    return _TrialBuilder(sheet, times, selection).recording()


def _told_apart(sheet: Sheet, found: Found, selection: Selection) -> Found:
    """The columns, where several robots' joints have the same names: one robot's, or qualified."""
    if selection.namespace:
        own = [
            text if not text.startswith("/") or selection.covers(text) else ""
            for text in sheet.headings
        ]
        if joints_in(chosen := find(own, VOCABULARY, selection.columns)):
            return chosen
    twice = {joint for joint in joints_in(found) if len(found[Key("position", joint)]) > 1}
    qualify = twice - selection.joints.keys()
    return find(sheet.headings, QUALIFIED, selection.columns) if qualify else found


def _chosen_bodies(sheet: Sheet, present: list[str], selection: Selection) -> list[str]:
    """The bodies that the user names, or else all."""
    wanted = [*selection.frames, *selection.topics]
    picked = []
    for name in wanted:
        ending = "/" + body_named(name).lower()
        if not (matches := [body for body in present if f"/{body.lower()}".endswith(ending)]):
            named = listed([body for body in present if body])
            has = f"It has: {named}" if named else "It names none"
            raise InputError(f"{sheet.path} has no body '{name}'. {has}")
        picked += matches
    return list(dict.fromkeys(picked)) if wanted else present


def _wanted_columns(sheet: Sheet, found: Found, selection: Selection) -> Found:
    """The columns to read, of those that were found.

    A plain ``x`` and ``y``, or a plain ``position``, leave no doubt of what the table is about.
    """
    some_bodies, some_joints = bodies_in(found), joints_in(found)
    picking = selection.frames or selection.topics
    if UNNAMED in some_bodies and (_BODY in found or not picking):
        some_bodies = [UNNAMED]
    elif some_bodies:
        some_bodies = _chosen_bodies(sheet, some_bodies, selection)
    if UNNAMED in some_joints:
        plain = any(Key(name) in found for name in COMMANDS) or not some_bodies
        some_joints = [UNNAMED] if plain else [joint for joint in some_joints if joint]
    if UNNAMED in some_joints and UNNAMED not in some_bodies and _BODY in found:
        found = {_JOINT: found[_BODY]} | found  # a 'name' is then the joint's

    keys = [_T, Key("trial"), Key("run")]
    if UNNAMED in some_bodies:
        keys.append(_BODY)
    if UNNAMED in some_joints:
        keys.append(_JOINT)
    if some_bodies:
        keys.append(_ERROR)
    if len(some_bodies) == 1:  # a wheeled base, perhaps without its wheels' angles
        keys += [Key(YAW, some_bodies[0]), Key(YAW)]
        keys += [Key(name, joint) for joint in selection.joints for name in _WHEEL_COMMANDS]
    for body in some_bodies:
        for whole in _WHOLES:
            if all(Key(name, body) in found for name in whole):
                keys += [Key(name, body) for name in whole]
    keys += [Key(name, joint) for joint in some_joints for name in OF_JOINT]
    if UNNAMED not in some_joints and any(is_numbered(key.owner) for key in found):
        keys += [key for key in found if key.owner and key.name in (*OF_JOINT, "joint")]
    keys += [Key(name) for name in SETTINGS if some_joints] + list(map(Key, (*IMU, *TWIST)))
    # Each topic's stamps may be on a clock of its own, so only a lone body's are of use.
    stamped = some_bodies[0] if len(some_bodies) == 1 and not some_joints else None
    if _T not in found and (stamped is None or Key("sec", stamped) not in found):
        stamped = next(key.owner for key in found if key.name == "sec")
    if stamped is not None and Key("sec", stamped) in found:
        keys += [Key("sec", stamped), Key("nanosec", stamped)]
    return {key: found[key] for key in keys if key in found}


class _TrialBuilder:
    """Groups the rows of a sheet that has been read into trials, bodies and joints."""

    def __init__(self, sheet: Sheet, times: Floats, selection: Selection) -> None:
        self._sheet, self._selection = sheet, selection
        self._bodies, self._joints = bodies_in(sheet.numbers), joints_in(sheet.numbers)
        self._times = times
        # A program may log every kind of command, with zeros for those that it does not send.
        self._sent = {
            key.name
            for key, values in sheet.numbers.items()
            if key.name in COMMANDS and (abs(values) > 0).any()
        }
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
        stated = sheet.stated >= lengths | {_T}
        trials = [one for one in trials if one.bodies or one.joints]
        return Recording(trials, sheet.notes, stated, self._hint())

    def _hint(self) -> str:
        """Names the columns that may hold the commands which a joint lacks."""
        sheet = self._sheet
        if not (lacking := [joint for joint in self._joints if not self._commands(joint)]):
            return ""
        key = Key("command", lacking[0])
        used = {
            one.place
            for held, one in sheet.layout.items()
            if held.name != "effort" and held.owner in (UNNAMED, *self._joints, *self._bodies)
        }
        spare = {
            column: tidy(heading)
            for place, heading in enumerate(sheet.headings)
            if place not in used
            and any(map(NUMERIC.fullmatch, sheet.sample(column := Column(place, "", 0))))
        }
        likely = [one for one in spare if _LIKE_COMMANDS.search(spare[one])] or list(spare)
        if not likely:
            return f"A table gives commands in a column such as '{key}'"
        example = min(likely, key=lambda one: key.owner not in spare[one])
        return (
            f"If the commands are among the columns {listed([repr(spare[one]) for one in likely])}"
            f", name each joint's, as in {sheet.option(key, example)}"
        )

    def _check_values(self) -> None:
        for key, values in self._sheet.numbers.items():
            if key.name in ("kp", "kd"):
                wrong, problem = values < 0, "and cannot be negative"
            elif key == _ERROR:
                wrong, problem = (values < 0) | (values > 1), "and must be a fraction from 0 to 1"
            elif key.name in (*POSITION, "position", "command", "position_command"):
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
        lone = not self._joints and _BODY not in self._sheet.labels
        parts = _split_at_restarts(self._times, rows) if lone else [rows]
        self._restarts += len(parts) - 1
        if len(parts) == 1:
            return [self._trial(name, rows)]
        named = any(key in self._sheet.labels for key in _TRIAL)
        return [self._trial(f"{name}/{n}" if named else n, part) for n, part in enumerate(parts, 1)]

    def _trial(self, name: TrialId, rows: Rows) -> Trial:
        errors = self._signal(_ERROR, rows, counts=False)
        trial = Trial(name, systematic_error=float(errors.values.max()) if errors else None)
        for body, label, own in self._owners(self._bodies, _BODY, rows):
            if poses := self._poses(body, own):
                trial.bodies[label] = poses
        for joint, label, own in self._owners(self._joints, _JOINT, rows):
            if position := self._signal(Key("position", joint), own):
                trial.joints[label] = self._joint(joint, position, own)
        channels = {Key(channel): channel for channel in (*IMU, *TWIST)}
        channels |= {Key(YAW, body): YAW for body in (UNNAMED, *self._bodies)}
        for joint in self._selection.joints.keys() - self._joints:
            channels |= {Key(kind, joint): f"{joint}.command" for kind in _WHEEL_COMMANDS}
        for key, channel in channels.items():
            if signal := self._signal(key, rows, counts=False):
                trial.channels[channel] = signal
                if channel in TWIST:
                    self._unused[rows[~np.isnan(self._sheet.numbers[key][rows])]] = False
        return trial

    def _joint(self, joint: str, position: Signal, rows: Rows) -> JointSeries:
        obeyed, *others = self._commands(joint) or [Key("command", joint)]
        others = [key for key in others if key.name in self._sent and COMMANDS[key.name]]
        if others:
            kinds = " and ".join(key.name for key in others)
            self._note(f"the commands are those of {obeyed.name}; {kinds} goes only to a PD loop")
        keys = [Key("velocity", joint), Key("effort", joint), *others]
        keys += [Key(name, owner) for name in SETTINGS for owner in (UNNAMED, joint)]
        signals = ((key.name, self._signal(key, rows, counts=False)) for key in keys)
        channels = {name: signal for name, signal in signals if signal}
        command = self._signal(obeyed, rows)
        interface = self._interface(obeyed, rows) if command else None
        stated = bool(self._sheet.layout[Key("position", joint)].unit)
        return JointSeries(position, command, channels, interface, unit_stated=stated)

    def _commands(self, joint: str) -> list[Key]:
        """A joint's columns of commands. It obeys the first."""
        columns = self._sheet.layout
        keys = [key for name in COMMANDS if (key := Key(name, joint)) in self._sheet.numbers]
        return sorted(keys, key=lambda key: (columns[key].rank >= 0, key.name not in self._sent))

    def _interface(self, command: Key, rows: Rows) -> Interface | None:
        """What the commands are, by their heading, their unit or a column that says so."""
        unit, said = self._sheet.layout[command].unit, set()
        if labels := self._sheet.labels.get(Key("interface", command.owner)):
            said = {labels.label(code) for code in np.unique(labels.codes[rows]).tolist()}
        kinds = [kind for kind, known in INTERFACE_UNITS.items() if known.factor(unit)]
        kinds += [kind for kind in Interface if kind.value in said]
        return COMMANDS[command.name] or next(iter(kinds), None)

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
        axes = [key for axis in POSITION if (key := Key(axis, body)) in numbers]
        if not len(rows := self._samples(axes, rows)):
            return None

        def vectors(names: tuple[str, ...]) -> Floats | None:
            """None unless every sample has them."""
            if not all(Key(axis, body) in numbers for axis in names):
                return None
            values = np.column_stack([numbers[Key(axis, body)][rows] for axis in names])
            if not np.isnan(values).any():
                return values
            self._note(f"{', '.join(names)} were left out of trials in which some are missing")
            return None

        quaternions = vectors(ORIENTATION)
        if quaternions is not None:
            norms = np.linalg.norm(quaternions, axis=1, keepdims=True)
            quaternions = quaternions / norms if (abs(norms - 1) < 0.05).all() else None
            if quaternions is None:
                self._note("orientations were left out of trials in which some are not of length 1")
        positions = np.column_stack([_take(numbers[key], rows) for key in axes])
        velocities = vectors(VELOCITY), vectors(ANGULAR_VELOCITY)
        return PoseSeries(_take(self._times, rows), positions, quaternions, *velocities)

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
        restarts = _split_at_restarts(self._times, rows)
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
        if _BODY not in self._sheet.labels:
            return
        present = list(dict.fromkeys(body for trial in trials for body in trial.bodies))
        chosen = _chosen_bodies(self._sheet, present, self._selection)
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


def _row_times(sheet: Sheet) -> Floats:
    """Each row's time. A message's own stamp is nearer the truth than when it was logged."""
    times = _in_seconds(sheet, _T) if _T in sheet.numbers else None
    for key in [key for key in sheet.numbers if key.name == "sec"]:
        stamps = _in_seconds(sheet, key)
        if (nanoseconds := sheet.numbers.get(Key("nanosec", key.owner))) is not None:
            stamps += nanoseconds * 1e-9
            sheet.stated.add(key)
        given = stamps[~np.isnan(stamps)]
        if times is None or (len(given) > 1 and np.mean(np.diff(given) > 0) > 0.9):
            times = stamps
            sheet.stated = sheet.stated | {_T} if key in sheet.stated else sheet.stated
        else:
            sheet.notes.append("the messages' own stamps do not advance, so the log's time is used")
    assert times is not None
    if (late := (times > _LATEST) | (times < -_LATEST)).any():
        problem = "'t' is too large for seconds. Give its unit in the header, as in 't (ns)'"
        raise sheet.error(sheet.line(int(late.argmax())), problem)
    return times


def _in_seconds(sheet: Sheet, key: Key) -> Floats:
    """A column of times in seconds. A count since 1970 shows its unit by its size."""
    times = sheet.numbers[key]
    if key not in sheet.stated and len(times):
        least, most = np.fmin.reduce(times), np.fmax.reduce(times)
        for unit, size in (("ms", 1e3), ("us", 1e6), ("ns", 1e9)):
            if _EPOCH[0] * size < least and most < _EPOCH[1] * size:
                times /= size
                sheet.stated.add(key)
                sheet.notes.append(f"the times were read as {unit} since 1970")
    return times


def _split_at_restarts(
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
