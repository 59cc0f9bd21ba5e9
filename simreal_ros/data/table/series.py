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
    UNNAMED,
    JointSeries,
    PoseSeries,
    Recording,
    Selection,
    Signal,
    Trial,
    TrialId,
)
from simreal_ros.data.table import headings, memory
from simreal_ros.data.table.cells import BLANK
from simreal_ros.data.table.grid import Grid, grids
from simreal_ros.data.table.headings import Key, Quantity, Vocabulary, last_word
from simreal_ros.data.table.sheet import (
    Found,
    Sheet,
    check_names,
    find,
    first_sheet,
    no_header,
    places,
)

Rows = NDArray[np.integer[Any]]

LAYOUTS = ["t, x, y", "t, command, position"]  # the least that a table needs, for messages
POSITION, ORIENTATION = ("x", "y", "z"), ("qx", "qy", "qz", "qw")
VELOCITY, ANGULAR_VELOCITY = ("vx", "vy", "vz"), ("wx", "wy", "wz")
_OF_BODY = (*POSITION, *ORIENTATION, *VELOCITY, *ANGULAR_VELOCITY)
_EXTRAS = ("torque_enable", "kp")
_OF_JOINT = ("position", "command", *_EXTRAS)

_COMMANDS = ("command", "cmd", "goal", "setpoint", "target", "desired", "reference", "commanded")
_JOINT_POSITIONS = ("position", "pos", "angle")
_QUANTITIES = {
    "t": Quantity(headings.TIME, "time timestamp stamp elapsed elapsed_time datetime", "time"),
    # A message's own stamp, which may be in two parts.
    "sec": Quantity(headings.TIME, "secs seconds", "time"),
    "nanosec": Quantity(others="nsec nsecs"),
    "trial": Quantity(
        others="trial_id trial_no trial_number episode episode_index take slide toss", kind="label"
    ),
    "run": Quantity(others="run_id", kind="label"),
    "body": Quantity(others="object rigid_body child_frame_id marker_id name", kind="label"),
    "joint": Quantity(others="joint_name joint_id motor motor_id servo servo_id", kind="label"),
    **{
        axis: Quantity(headings.LENGTH, f"{axis}_position {axis}_pos p{axis} t{axis}")
        for axis in POSITION
    },
    **dict.fromkeys(ORIENTATION, Quantity()),
    **dict.fromkeys(VELOCITY, Quantity(headings.SPEED)),
    **dict.fromkeys(ANGULAR_VELOCITY, Quantity(headings.ANGULAR_SPEED)),
    "position": Quantity(headings.TRAVEL, "pos angle present_position measured actual"),
    "command": Quantity(headings.TRAVEL, " ".join(_COMMANDS[1:])),
    "torque_enable": Quantity(others="torque_enabled", kind="flag"),
    **dict.fromkeys(("kp", "systematic_error"), Quantity()),
}
_POSITION_WORDS = ("position", "pos", "translation", "point", "location", "center", "centre")
_ROTATION_WORDS = ("orientation", "rotation", "quaternion", "quat", "rot")
# Vectors that are no position. A message's twist is not in the frames that velocities are here.
_OTHER_VECTORS = re.compile(
    r"linear|angular|vel(ocity)?|speed|acc(el(eration)?)?|force|torque|gyro|mag|scale|size"
    r"|err(or)?|std|var|pixel|px|target|goal"
)
_WRAPPERS = re.compile(r"(?:(?:^|[/.])(?:pose|transform|field))+$")
_STAMP = re.compile(r"(.*?)[/.]?header[/.]stamp(?:[/.](n(?:ano)?)?secs?)?")
_T, _BODY, _JOINT, _ERROR = Key("t"), Key("body"), Key("joint"), Key("systematic_error")
_WHOLES = (("x", "y"), ("z",), ORIENTATION, VELOCITY, ANGULAR_VELOCITY)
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
        raise no_header(path, readings, given, LAYOUTS, "t")
    return read_sheet(sheet, find(sheet.headings, VOCABULARY, given), selection)


def read_sheet(sheet: Sheet, found: Found, selection: Selection) -> Recording:
    """Reads the selected bodies and joints, among the columns that were ``found`` in the header."""
    found = _wanted_columns(sheet, found, selection)
    sheet.read(found, VOCABULARY)
    for key, values in list(sheet.numbers.items()):
        if key.name not in ("t", "sec", "x", "y", "position") and np.isnan(values).all():
            del sheet.numbers[key]
    sheet.labels = {k: one for k, one in sheet.labels.items() if (one.codes != BLANK).any()}
    return _TrialBuilder(sheet, found, selection).recording()


def bodies_in(found: Found) -> list[str]:
    """The bodies that have an x and a y among these columns."""
    return [key.owner for key in found if key.name == "x" and Key("y", key.owner) in found]


def _joints_in(found: Found) -> list[str]:
    return [key.owner for key in found if key.name == "position"]


def is_series(found: Found) -> bool:
    """Whether these columns make a time series: a time, and a body or a joint."""
    timed = _T in found or any(key.name == "sec" for key in found)
    commanded = any(Key("command", joint) in found for joint in _joints_in(found))
    return timed and bool(bodies_in(found) or commanded or any(_joints_in(found)))


def _owner_named(path: str) -> str:
    """The body of a topic or a field: '/box/pose/pose' is 'box'."""
    return _WRAPPERS.sub("", path).strip("/")


def _owned(heading: str) -> Key | None:
    """'box.x', '/box/pose/pose/position/x', 'elbow.command' or '/joint_states/elbow/position'."""
    if stamp := _STAMP.fullmatch(heading):
        return Key("nanosec" if stamp[2] else "sec", _owner_named(stamp[1]))
    before, word = last_word(heading)
    earlier, previous = last_word(before)
    if word in _JOINT_POSITIONS and previous in POSITION:
        return Key(previous, _owner_named(earlier))
    if word in (*POSITION, "w") and previous in _ROTATION_WORDS:
        return Key(f"q{word}", _owner_named(earlier))
    if word in POSITION and previous in _POSITION_WORDS:
        return Key(word, _owner_named(earlier))
    if word in _OF_BODY:
        return None if _OTHER_VECTORS.fullmatch(previous) else Key(word, _owner_named(before))
    if word in _JOINT_POSITIONS and previous in _COMMANDS:
        return Key("command", earlier.rpartition("/")[2])
    topic, _, joint = before.rpartition("/")
    if word in _JOINT_POSITIONS:
        commanded = any(command in topic.lower() for command in _COMMANDS)
        return Key("command" if commanded else "position", joint)
    if word in _COMMANDS:
        return Key("command", earlier.rpartition("/")[2] if previous in _JOINT_POSITIONS else joint)
    if (previous, word) == ("torque", "enable"):
        return Key("torque_enable", earlier.rpartition("/")[2])
    return Key(word, joint) if word == "kp" else None


VOCABULARY = Vocabulary(_QUANTITIES, _owned)


def _chosen_bodies(sheet: Sheet, present: list[str], selection: Selection) -> list[str]:
    """The bodies that the user names, or else all."""
    wanted = [*selection.frames, *selection.topics]
    picked = []
    for name in wanted:
        ending = "/" + _owner_named(name).lower()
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
    some_bodies, some_joints = bodies_in(found), _joints_in(found)
    picking = selection.frames or selection.topics
    if UNNAMED in some_bodies and (_BODY in found or not picking):
        some_bodies = [UNNAMED]
    elif some_bodies:
        some_bodies = _chosen_bodies(sheet, some_bodies, selection)
    if UNNAMED in some_joints:
        plain = Key("command") in found or not some_bodies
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
    for body in some_bodies:
        for whole in _WHOLES:
            if all(Key(name, body) in found for name in whole):
                keys += [Key(name, body) for name in whole]
    keys += [Key(name, joint) for joint in some_joints for name in _OF_JOINT]
    keys += [Key(name) for name in _EXTRAS if some_joints]
    # Each topic's stamps may be on a clock of its own, so only a lone body's are of use.
    stamped = some_bodies[0] if len(some_bodies) == 1 and not some_joints else None
    if _T not in found and (stamped is None or Key("sec", stamped) not in found):
        stamped = next(key.owner for key in found if key.name == "sec")
    if stamped is not None and Key("sec", stamped) in found:
        keys += [Key("sec", stamped), Key("nanosec", stamped)]
    return {key: found[key] for key in keys if key in found}


class _TrialBuilder:
    """Groups the rows of a sheet that has been read into trials, bodies and joints."""

    def __init__(self, sheet: Sheet, found: Found, selection: Selection) -> None:
        self._sheet, self._selection = sheet, selection
        self._bodies, self._joints = bodies_in(found), _joints_in(found)
        self._times = _row_times(sheet)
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
        return Recording([one for one in trials if one.bodies or one.joints], sheet.notes, stated)

    def _check_values(self) -> None:
        for key, values in self._sheet.numbers.items():
            if key.name == "kp":
                wrong, problem = values <= 0, "and must be above zero"
            elif key == _ERROR:
                wrong, problem = (values < 0) | (values > 1), "and must be a fraction from 0 to 1"
            elif key.name in (*POSITION, "position", "command"):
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
                channels = {
                    extra: signal
                    for extra, owner in itertools.product(_EXTRAS, {UNNAMED: 0, joint: 0})
                    if (signal := self._signal(Key(extra, owner), own, counts=False))
                }
                command = self._signal(Key("command", joint), own)
                trial.joints[label] = JointSeries(position, command, channels)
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
