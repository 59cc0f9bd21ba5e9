"""Reads the box task's tables: one push a row, told apart from time series and from results."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from simreal_ros.common.arrays import Flags, Floats, Indices
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import AUTOMATIC, LARGEST, Recording, Selection
from simreal_ros.data.table import (
    headings,
    quantities,
    result_columns,
    results,
    series,
)
from simreal_ros.data.table.cells import BLANK, Labels
from simreal_ros.data.table.grid import Grid, grids
from simreal_ros.data.table.headings import Key, Quantity, Vocabulary, tidy
from simreal_ros.data.table.result_columns import ColumnKind, ResultColumn, TrialVerdict
from simreal_ros.data.table.results import (
    POLICY_QUANTITIES,
    ResultSheet,
    ResultTable,
    find_policy_columns,
    rows_by_policy,
)
from simreal_ros.data.table.sheet import (
    Column,
    Found,
    Sheet,
    check_names,
    find,
    first_sheet,
    naming,
    no_header,
    places,
)
from simreal_ros.pushing import slide
from simreal_ros.pushing.records.push import (
    AT_REST,
    LEAST_FRICTION,
    LONGEST,
    MOST_FRICTION,
    SMALLEST,
    Push,
    PushOutcome,
)
from simreal_ros.pushing.sections import Targets

FORMAT = 1  # of the tables that `simreal table` writes

_ANYONES = {
    "trial": Quantity(
        others="trial_id trial_no trial_number trial_index episode attempt no nr", kind="label"
    ),
    "speed": Quantity(
        headings.SPEED,
        "commanded_speed command_speed cmd_speed push_speed strike_speed commanded_velocity "
        "velocity vel initial_speed initial_velocity v0 v",
    ),
    "launch_speed": Quantity(headings.SPEED, "launch_velocity measured_speed measured_velocity"),
    "tip_speed": Quantity(headings.SPEED),
    "distance": results.DISTANCE,
    "target": Quantity(headings.LENGTH, "target_distance target_x goal_distance"),
    "target_y": Quantity(headings.LENGTH),
    "sideways": Quantity(headings.LENGTH, "aside lateral lateral_offset"),
    "outcome": Quantity(kind="label"),
    "frozen": Quantity(kind="flag"),
}
# In another program's table these words mean other things: a 'step' may count the rows.
_OURS = {
    **dict.fromkeys(("start", "offset", "projected", "practice_target"), Quantity(headings.LENGTH)),
    **dict.fromkeys(("yaw", "heading", "direction", "veer", "spin"), Quantity(headings.ANGLE)),
    **dict.fromkeys(("step", "chance", "forecast", "systematic_error", "format"), Quantity()),
    "delay": Quantity(headings.TIME),
    "final": Quantity(kind="flag"),
    "rig": Quantity(kind="label"),
}
VOCABULARY = Vocabulary(_ANYONES | _OURS | result_columns.QUANTITIES | POLICY_QUANTITIES)

_POSITIVE = ("speed", "launch_speed", "tip_speed", "distance", "target", "projected", "step")
_TYPES = {"step": int, "final": bool, "frozen": bool}
_OUTCOMES = {result_columns.plain(outcome.value): outcome for outcome in PushOutcome}
_BATCH = 10_000  # pushes that are made at a time
_SAMPLE = 10_000  # rows by which the units are checked
_VOCABULARIES = VOCABULARY, quantities.VOCABULARY
_SLOWEST_FRAME, _MOSTLY = 0.45, 0.7  # s; a fraction of the rows
_RESULTS_ALONE = (
    ". Results alone will do for `simreal gate`, `compare` and `report`, but a gate joins such a "
    "table only with others of its kind"
)

# What an 'outcome' cell says of the slide, and of the trial.
_Verdict = tuple[PushOutcome | None, TrialVerdict]


@dataclass(frozen=True)
class BoxTable:
    """A table's pushes or its time series, with notes on what was assumed or left out."""

    content: "PushRows | Recording"
    notes: list[str]


def read_table(path: Path, selection: Selection = AUTOMATIC, judged: bool = False) -> BoxTable:
    """Reads a table with one push or one instant a row, whichever it is.

    ``judged`` is described with ``PushRows``. Raises an InputError if it is of neither kind.
    """
    check_names(selection.columns, *_VOCABULARIES, results.VOCABULARY)
    with grids(path) as readings:
        return _read(path, readings, selection, judged)


def read_series(path: Path, selection: Selection = AUTOMATIC) -> Recording:
    """Reads a table with one instant a row, and refuses a table of pushes as such."""
    check_names(selection.columns, *_VOCABULARIES, results.VOCABULARY)
    with grids(path) as readings:
        if not any(_sheets(path, readings, selection.columns, judged=False)):
            raise series.no_series(path, readings, selection)
        content = _read(path, readings, selection, judged=False).content
    if isinstance(content, PushRows):
        raise InputError(
            f"{path} has one push a row, and this needs one instant a row: "
            "the columns t, x and y, or t, command and position"
        )
    return content


def read_trial_table(path: Path, selection: Selection, rig_named: bool) -> ResultTable | BoxTable:
    """Reads a table for a verdict: one that its own results judge, or one that a rig must judge.

    Any task may have a target and a distance. So beside a column of results, they are the box's
    only if a rig is named, or if the table shows it in other ways.
    """
    check_names(selection.columns, *_VOCABULARIES, results.VOCABULARY)
    with grids(path) as readings:
        sheet = _find_result_sheet(path, readings, selection.columns)
        if sheet and _stands_alone(sheet, rig_named):
            return results.read(sheet, selection.policy)
        return _read(path, readings, selection, judged=True)


def _read(path: Path, readings: list[Grid], selection: Selection, judged: bool) -> BoxTable:
    given = selection.columns
    sheet = _find_sheet(path, readings, given, judged)
    of_pushes, of_series = (find(sheet.headings, one, given) for one in _VOCABULARIES)
    if _fits(of_pushes, judged) and not _are_frames(sheet, of_pushes, of_series):
        return BoxTable(PushRows(sheet, of_pushes, selection, judged), sheet.notes)
    return BoxTable(series.read_sheet(sheet, of_series, selection), sheet.notes)


def _find_result_sheet(
    path: Path, readings: list[Grid], given: Mapping[str, str]
) -> ResultSheet | None:
    """A header with targets, or with results under it, is surer than a word such as 'result'."""

    def is_header(headings: list[str]) -> bool:
        named = all(places(headings, wanted) for wanted in given.values())
        return named and _has_targets(find(headings, VOCABULARY, given))

    sure: list[ResultSheet] = []
    possible: list[ResultSheet] = []
    for grid in readings:
        if aimed := Sheet.under_header(path, grid, is_header):
            sure.append(ResultSheet(path, grid, aimed.header_line, aimed.headings, given=given))
        elif (sheet := ResultSheet.find(path, grid, given)) and sheet.columns:
            (sure if sheet.shows_results else possible).append(sheet)
    # A title must not hide a table of another kind below it.
    if not sure and any(_sheets(path, readings, given, judged=True)):
        return None
    return first_sheet(sure or possible)


def _stands_alone(sheet: ResultSheet, rig_named: bool) -> bool:
    """Whether the results are all that there is to judge by."""
    found = find(sheet.headings, VOCABULARY, sheet.given)
    if _fits(found, judged=True) and _describes_slides(sheet, found):
        return False
    if not _has_targets(found):
        return True
    if rig_named:
        return False
    named = result_columns.find(sheet.headings, sheet.given)
    columns = [one for one in named if one.kind is not ColumnKind.STATUS]
    cells = (cell for one in columns or named for cell in sheet.sample(one.column))
    words = set(map(result_columns.plain, cells))
    decided = {word for word in words if result_columns.is_decided(result_columns.meaning(word))}
    vague = columns and columns[0].kind is ColumnKind.DESCRIPTION and decided == {"ok"}
    if vague or (not columns and decided - {"ok"}):
        raise sheet.error(
            sheet.header_line,
            f"'{(columns or named)[0].heading}' says '{min(decided)}', which may be the trial's "
            "result, or only say whether it ran. To judge by it, give --column success=HEADER. To "
            "judge by the target and the distance, give --rig",
        )
    meanings = set(map(result_columns.meaning, words))
    marks_exceptions = TrialVerdict.BLANK in meanings and not meanings & {
        TrialVerdict.SUCCESS,
        TrialVerdict.UNKNOWN,
    }
    return bool(columns) and not marks_exceptions


def _sheets(
    path: Path, readings: list[Grid], given: Mapping[str, str], judged: bool
) -> Iterator[Sheet]:
    """The readings that have a header of pushes or of a series."""

    def is_header(headings: list[str]) -> bool:
        of_pushes, of_series = (find(headings, one, given) for one in _VOCABULARIES)
        named = all(places(headings, wanted) for wanted in given.values())
        return named and (_fits(of_pushes, judged) or quantities.is_series(of_series))

    return filter(None, (Sheet.under_header(path, grid, is_header) for grid in readings))


def _find_sheet(path: Path, readings: list[Grid], given: Mapping[str, str], judged: bool) -> Sheet:
    if not (sheet := first_sheet(_sheets(path, readings, given, judged))):
        raise _no_header(path, readings, given, judged)
    return sheet


def _no_header(
    path: Path, readings: list[Grid], given: Mapping[str, str], judged: bool
) -> InputError:
    if not judged:
        layouts = ["speed, distance", *series.LAYOUTS]
        return no_header(path, readings, given, layouts, naming("speed"))
    layouts = ["speed, distance", "target, distance", *series.LAYOUTS]
    found = (ResultSheet.find(path, grid, given) for grid in readings)
    if any(sheet and sheet.shows_results for sheet in found):
        return no_header(path, readings, given, layouts, naming("speed") + _RESULTS_ALONE)
    return no_header(path, readings, given, ["success", *layouts], naming("success"))


def _are_frames(sheet: Sheet, of_pushes: Found, of_series: Found) -> bool:
    """Whether a table that has the columns of both kinds is a time series.

    A log of pushes may give each one's time and position, and a track its speed and distance.
    """
    if not (quantities.bodies_in(of_series) and Key("t") in of_series):
        return False
    by_user = [
        {key for key, columns in found.items() if columns[0].rank < 0} - {Key("trial")}
        for found in (of_pushes, of_series)
    ]
    if any(by_user):
        return not by_user[0]
    trials = sheet.sample(of_series[Key("trial")][0]) if Key("trial") in of_series else []
    if 3 * len(set(trials)) > len(trials):
        return False
    times = _first_numbers(sheet, of_series, "t")
    speeds, distances = (_first_numbers(sheet, of_pushes, name) for name in ("speed", "distance"))
    ticks = np.diff(times)
    # Along a track the distance stays, or grows as the speed falls. Pushes go further when faster.
    tracking = (np.diff(distances) == 0) | (np.diff(speeds) * np.diff(distances) < 0)
    signs = (ticks > 0) & (ticks < _SLOWEST_FRAME), tracking
    return any(sign.sum() > _MOSTLY * len(sign) > 2 for sign in signs)


def _first_numbers(sheet: Sheet, found: Found, name: str) -> Floats:
    """NaN for what is no plain number, and throughout for a column that is absent."""
    cells = sheet.sample(found.get(Key(name), next(iter(found.values())))[0])
    numbers = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells if Key(name) in found else []):
        with suppress(ValueError):
            numbers[row] = np.clip(float(cell.replace(",", ".")), -1e30, 1e30)
    return numbers


def _fits(found: Found, judged: bool) -> bool:
    beside = ("speed", "launch_speed", "target") if judged else ("speed", "launch_speed")
    return Key("distance") in found and any(Key(name) in found for name in beside)


def _has_targets(found: Found) -> bool:
    """Whether a rig could judge the rows."""
    return Key("distance") in found and Key("target") in found


def _describes_slides(sheet: Sheet, found: Found) -> bool:
    """Whether a table shows that it is of the box task, which a target and a distance do not."""
    of_the_box = frozenset(
        w for w in _OUTCOMES if result_columns.meaning(w) is TrialVerdict.UNKNOWN
    )
    outcomes = found.get(Key("outcome"), []) if _has_targets(found) else []
    return _is_ours(found) or any(result_columns.worded(sheet, one, of_the_box) for one in outcomes)


def _is_ours(found: Found) -> bool:
    return Key("step") in found and Key("final") in found


class PushRows(Sequence[Push]):
    """A table's rows as pushes, each made when it is asked for: objects take 20 times the memory.

    Where the rows are to be ``judged``, as by a gate, one with a target needs no speed. Without a
    distance it is then unmeasured: leaving it out would flatter the robot. ``policies`` are those
    that such a table names, or the one of them that was selected.
    """

    def __init__(self, sheet: Sheet, found: Found, selection: Selection, judged: bool) -> None:
        wanted = {
            key: columns
            for key, columns in found.items()
            if key.name in _ANYONES
            or (key.name in _OURS and (_is_ours(found) or columns[0].rank < 0))
        }
        results = _result_columns(sheet, wanted, selection, judged)
        policies = find_policy_columns(sheet.headings, selection.columns) if judged else {}
        sheet.read(wanted | result_columns.wanted(results) | policies, VOCABULARY)
        self._sheet, self._judged = sheet, judged
        self._targets: Targets | None = None
        self._overrules = False
        self._values = {key.name: values for key, values in sheet.numbers.items()}
        self._trials, self._outcomes = (sheet.labels.get(Key(n)) for n in ("trial", "outcome"))
        self._check_values()
        self._verdicts = self._read_outcomes()
        self._results = self._read_results(results)
        _check_units(sheet)
        chosen = rows_by_policy(sheet, selection.policy) if policies or selection.policy else {}
        self.policies = [name for name in chosen if name]
        self._rows = self._in_trial_order(self._complete(chosen))

    @property
    def rigs(self) -> list[str]:
        """The rigs that the table names."""
        return self._sheet.labels.get(Key("rig"), Labels()).names

    @property
    def states_results(self) -> bool:
        """Whether the table itself gives the result of each trial that has a target."""
        aimed = self._has("target") & (self._values.get("final", 1) != 0)
        stated = self._results != TrialVerdict.BLANK
        return bool(stated.any() and stated[aimed].all())

    def judge_by(self, targets: Targets, named: bool) -> None:
        """Sets the tolerances by which a row that states no result is a hit.

        Those of a rig that the user or the table has ``named`` also overrule a stated success.
        """
        self._targets, self._overrules = None, named
        if named and (self._results == TrialVerdict.SUCCESS).any():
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
        columns = [trials, outcomes, self._results[rows]]
        columns += [values[rows] for values in self._values.values()]
        pushes = [self._push(*row) for row in zip(*(one.tolist() for one in columns), strict=True)]
        return pushes if isinstance(index, slice) else pushes[0]

    def _push(self, trial: int, said: int, result: int, *numbers: float) -> Push:
        given: dict[str, Any] = {
            name: _TYPES[name](value) if name in _TYPES else value
            for name, value in zip(self._values, numbers, strict=True)
            if value == value  # not NaN
        }
        stated = self._verdicts[said][0]
        outcome = _outcome(stated, given.get("distance"), result)
        if not given.get("distance"):
            given.pop("distance", None)
        if result != TrialVerdict.BLANK:
            given["success"] = result == TrialVerdict.SUCCESS and stated in (None, *AT_REST)
        given.setdefault("frozen", "target" in given or "success" in given)
        label = self._trials.label(trial) if self._trials else trial
        push = Push(label, outcome, **given)
        if not self._targets or push.success is False:
            return push
        success: bool | None = push.success if push.final else None
        if push.final and push.target and (success is None or self._overrules):
            success = push.is_hit(self._targets)
        if success is push.success:
            return push
        given["success"] = success
        return Push(label, outcome, **given)  # quicker than dataclasses.replace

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

    def _read_outcomes(self) -> dict[int, _Verdict]:
        """By code. Only a gate must understand a column that has none of this package's words."""
        verdicts: dict[int, _Verdict] = {BLANK: (None, TrialVerdict.BLANK)}
        if not (labels := self._outcomes):
            return verdicts
        known, unknown = ", ".join(outcome.value for outcome in PushOutcome), []
        for code in np.unique(labels.codes[labels.codes != BLANK]).tolist():
            word = result_columns.plain(str(labels.label(code)))
            # An outcome that is 'ok' may only have been measured without a hitch.
            result = (
                TrialVerdict.BLANK if word in (*_OUTCOMES, "ok") else result_columns.meaning(word)
            )
            verdicts[code] = _OUTCOMES.get(word), result or TrialVerdict.BLANK
            if result is TrialVerdict.UNKNOWN:
                unknown.append(code)
        if unknown and (self._judged or any(outcome for outcome, _ in verdicts.values())):
            row = int(np.isin(labels.codes, unknown).argmax())
            problem = f"'outcome' is {labels.label(int(labels.codes[row]))!r}"
            raise self._sheet.error(self._sheet.line(row), f"{problem}; use {known}, hit or miss")
        if unknown:
            self._sheet.notes.append(f"ignored the column 'outcome': it has none of {known}")
        return verdicts

    def _read_results(self, columns: list[ResultColumn]) -> result_columns.Results:
        """What the columns of results and the outcome say together. A miss in either is a miss."""
        results = np.broadcast_to(np.int8(TrialVerdict.BLANK), self._sheet.count)  # takes no memory
        if columns and self._sheet.count:
            results = result_columns.combine(self._sheet, columns)
        for result in {result for _, result in self._verdicts.values()} - {TrialVerdict.BLANK}:
            rows = self._says([code for code, (_, one) in self._verdicts.items() if one is result])
            results = np.where(rows, np.maximum(results, np.int8(result)), results)
        return results

    def _has(self, name: str) -> Flags:
        values = self._values.get(name)
        return np.zeros(self._sheet.count, bool) if values is None else ~np.isnan(values)

    def _says(self, codes: list[int]) -> Flags:
        outcomes = self._outcomes
        return np.isin(outcomes.codes, codes) if outcomes else np.zeros(self._sheet.count, bool)

    def _complete(self, policies: dict[str, Indices]) -> range | NDArray[np.integer[Any]]:
        """The rows that say enough: of these ``policies``, if there are any."""
        keep = (self._has("speed") | self._has("launch_speed")) & self._has("distance")
        verdicts = self._verdicts.items()
        keep |= self._says([c for c, (o, _) in verdicts if o not in (None, PushOutcome.STOPPED)])
        if self._judged:
            keep |= self._has("target") | (self._results != TrialVerdict.BLANK)
        if len(blank := np.flatnonzero(~keep)):
            where = self._sheet.lines(blank[:11].tolist())
            self._sheet.notes.append(f"{len(blank)} left out for a missing value: {where}")
        if policies:
            keep &= np.isin(np.arange(len(keep)), np.concatenate(list(policies.values())))
        return range(len(keep)) if keep.all() else np.arange(len(keep), dtype=np.uint32)[keep]

    def _in_trial_order(
        self, rows: range | NDArray[np.integer[Any]]
    ) -> range | NDArray[np.integer[Any]]:
        """Sorts the rows by trial: a table sorted by speed would show a drift that never was."""
        if not self._trials:
            return self._sheet.oldest_first(rows)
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
            counted = ", and each counts as a trial" if self._judged else ""
            self._sheet.notes.append(
                f"{repeats} rows repeat a trial's id{counted}; the file's order is kept"
            )
        elif numbers is not None and (order[1:] < order[:-1]).any():
            self._sheet.notes.append("the rows were put in the order of their trials")
            return order if isinstance(rows, range) else rows[order]
        return rows


def _outcome(stated: PushOutcome | None, distance: float | None, result: int) -> PushOutcome:
    """The outcome that the table states, unless the rest of the row rules it out."""
    if result in (TrialVerdict.IN_DOUBT, TrialVerdict.VOID) and stated in (None, *AT_REST):
        return PushOutcome.ABORTED
    if distance or stated not in (None, PushOutcome.STOPPED):
        return stated or PushOutcome.STOPPED
    if distance == 0:
        return PushOutcome.NO_MOTION
    return PushOutcome.REPORTED_MISS if result == TrialVerdict.FAILURE else PushOutcome.LOST


def _result_columns(
    sheet: Sheet, wanted: Found, selection: Selection, judged: bool
) -> list[ResultColumn]:
    """The columns of results other than 'outcome'. Only a gate must understand every one."""
    used = {column.place for columns in wanted.values() for column in columns}
    found = [
        one
        for one in result_columns.find(sheet.headings, selection.columns)
        if one.column.place not in used and one.kind is not ColumnKind.STATUS
    ]
    if not judged:
        return [
            one
            for one in found[:1]
            if one.column.rank <= 0 or all(map(result_columns.meaning, sheet.sample(one.column)))
        ]
    for place, heading in enumerate([] if found else sheet.headings):
        if place not in used and result_columns.tells_of_failures(sheet, Column(place, "", 0)):
            raise sheet.error(
                sheet.header_line,
                f"the column '{tidy(heading)}' tells of failures. If it has each trial's result, "
                "name it with --column success=HEADER, and otherwise take it out",
            )
    return found


def _check_units(sheet: Sheet) -> None:
    """Refuses numbers that no slide gives in SI units. If the file states its units, only warns."""
    for name in ("speed", "launch_speed"):
        speeds, distances = _pairs(sheet, name)
        if len(speeds):
            friction, length = (
                np.median(slide.friction_for(speeds, distances)),
                np.median(distances),
            )
            if not LEAST_FRICTION <= friction <= MOST_FRICTION or length > LONGEST:
                found = f"these slides are {length:.3g} m long, at a friction of {friction:.2g}"
                _question_units(sheet, name, found, f"'{name} (m/s)' and 'distance (cm)'")
    targets, distances = _pairs(sheet, "target")
    if len(targets):
        target, length = np.median(targets), np.median(distances)
        if max(target, length) > LONGEST or not 0.1 < target / length < 10:
            found = f"these targets are {target:.3g} m away, and the slides {length:.3g} m long"
            _question_units(sheet, "target", found, "'target (cm)' and 'distance (cm)'")
    offsets, distances = _pairs(sheet, "sideways")
    if len(offsets) and np.median(offsets / distances) > 1 + 1e-6:
        found = f"the box stops {np.median(offsets):.3g} m sideways, which is further than it slid"
        _question_units(sheet, "sideways", found, "'sideways (mm)' and 'distance (m)'")


def _pairs(sheet: Sheet, name: str) -> tuple[Floats, Floats]:
    """The sizes of a column and of the distance, in rows from all over the table that have both."""
    every = sheet.count // _SAMPLE + 1
    distances = sheet.numbers[Key("distance")][::every]
    values = abs(sheet.numbers[Key(name)][::every]) if Key(name) in sheet.numbers else 0 * distances
    both = (values > 0) & (distances > 0)
    return values[both], distances[both]


def _question_units(sheet: Sheet, name: str, found: str, example: str) -> None:
    if not sheet.stated >= {Key(name), Key("distance")}:
        raise InputError(
            f"{sheet.path}: in metres and m/s {found}. "
            f"Give both units in the header, as in {example}"
        )
    sheet.notes.append(f"in the units that the file states, {found}: check those units")
