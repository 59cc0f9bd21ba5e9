"""Reads a table of any task's trials, each of which succeeded or failed.

A gate rests on it, so each trial must count once, in its order, and for the right policy. A table
that leaves any of that in doubt is refused.
"""

import itertools
import re
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simreal_ros.common.arrays import Flags, Indices
from simreal_ros.common.errors import InputError, NotEnoughEvidence, listed
from simreal_ros.data.recording import TrialId
from simreal_ros.data.repeats import occurs_in, seen_before
from simreal_ros.data.scores import Score
from simreal_ros.data.table import result_columns
from simreal_ros.data.table.cells import BLANK, NUMERIC, Labels
from simreal_ros.data.table.grid import Grid, Row
from simreal_ros.data.table.headings import LENGTH, Key, Quantity, Vocabulary, tidy
from simreal_ros.data.table.result_columns import (
    FAILURE_WORDS,
    SUCCESS_WORDS,
    ColumnKind,
    ResultColumn,
    Results,
    TrialVerdict,
)
from simreal_ros.data.table.sheet import HEADER_WITHIN, Found, Sheet, find, find_every, places

_TRIAL, _STEP, _COUNT = Key("trial"), Key("step"), Key("count")
_ROW_QUANTITIES = {
    "trial": Quantity(
        others="trial_id trial_no trial_num trial_number trial_index trial_idx episode episode_id "
        "episode_no episode_num episode_number episode_index episode_idx episode_ix ep rollout "
        "rollout_id attempt no nr",
        kind="label",
    ),
    "session": Quantity(  # within which the trials are numbered
        others="session_id run run_id day batch seed task task_id task_name task_index env env_id "
        "scene object robot operator",
        kind="label",
    ),
    "count": Quantity(others="counts frequency freq tally trials episodes", kind="label"),
    "step": Quantity(others="timestep step_index step_idx frame frame_index", kind="label"),
}
_ROWS = Vocabulary(_ROW_QUANTITIES)
_CLOCKS = Vocabulary({"t": Quantity(others="time timestamp stamp time_s t_s")})
_QUICKEST_TRIAL, _MOSTLY = 0.45, 0.9  # s; a fraction of the rows
POLICY_QUANTITIES = {
    "policy": Quantity(
        others="policy_name policy_id policy_path method model model_name agent controller "
        "algorithm algo variant condition checkpoint ckpt",
        kind="label",
    )
}
_POLICIES = Vocabulary(POLICY_QUANTITIES)
_TASKS = Vocabulary(
    {"task": Quantity(others="task_id task_name env scene object difficulty", kind="label")}
)
VOCABULARY = Vocabulary(
    _TASKS.quantities
    | result_columns.QUANTITIES
    | POLICY_QUANTITIES
    | _ROW_QUANTITIES
    | {"frozen": Quantity(kind="flag")}
)
_FROZEN = Key("frozen")
# Beside such a column, a task may judge the trials by how far they went, and not by their results.
DISTANCE = Quantity(
    LENGTH,
    "slide_distance sliding_distance stopping_distance stop_distance measured_distance "
    "distance_travelled distance_traveled dist displacement",
)


@dataclass(frozen=True)
class PolicyResults:
    """One policy's trials in one table, in their order. Iterating gives each one's ``Score``.

    ``policy`` is empty if the table names none. ``rows`` are the trials' rows in the table, which
    the other arrays are indexed by. ``digests`` tell rows apart by all of their cells. ``tasks``
    has the columns that say what was tried, by their headings.
    """

    path: Path
    policy: str
    rows: Indices
    results: Results
    frozen: Flags
    ids: Labels | None
    digests: Indices
    tasks: dict[str, Labels]

    def __iter__(self) -> Iterator[Score]:
        codes = self.ids.codes if self.ids else None
        for number, row in enumerate(self.rows, 1):
            code = BLANK if codes is None else int(codes[row])
            trial = self.ids.label(code) if self.ids and code != BLANK else number
            result = TrialVerdict(self.results[row])
            measured = result_columns.is_decided(result)
            yield Score(trial, result is TrialVerdict.SUCCESS, measured, bool(self.frozen[row]))

    def mix(self, heading: str) -> Counter[TrialId]:
        """How many trials have each value in one of the ``tasks`` columns."""
        labels = self.tasks[heading]
        return Counter(map(labels.label, labels.codes[self.rows].tolist()))

    def may_repeat(self, other: "PolicyResults") -> bool:
        """Whether all the rows of one are also in the other, as in a copy or an earlier save."""
        ours, theirs = (one.digests[one.rows] for one in (self, other))
        return occurs_in(ours, theirs) or occurs_in(theirs, ours)


@dataclass(frozen=True)
class ResultTable:
    """A table of results, split by policy.

    ``columns`` are the headings that the results were read from, and ``notes`` are for the user.
    """

    path: Path
    policies: list[PolicyResults]
    columns: list[str]
    notes: list[str]


@dataclass
class ResultSheet(Sheet):
    """A sheet of results, in which a trial's row may look like the header, or like no row at all.

    ``given`` has the user's own heading for a name, and ``digests`` a hash of each row read.
    """

    path: Path
    given: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.digests = array("q")

    @classmethod
    def find(cls, path: Path, grid: Grid, given: Mapping[str, str]) -> "ResultSheet | None":
        """The sheet under a header that names a result, or None if the grid has no such row.

        A title may look like a header, so the last one before the first trial counts.
        """
        sheet, above_results = None, False
        for index, (line, cells) in enumerate(grid.top[:HEADER_WITHIN]):
            if grid.spaced and cells[:1] in (["#"], ["%"]):
                cells = cells[1:]
            if sheet and sheet._is_a_trial(cells, grid.top[index + 1 :]):
                break
            named = all(places(cells, wanted) for wanted in given.values())
            # A list of 'failure' and 'success' that has no header must not be read from its middle.
            headless = above_results and _all_results(cells)
            numeric = any(map(NUMERIC.fullmatch, cells))
            if named and result_columns.find(cells, given) and not (headless or numeric):
                sheet = cls(path, grid, line, cells, given=given)
            above_results |= _all_results(cells)
        return sheet

    @cached_property
    def columns(self) -> list[ResultColumn]:
        """The columns of results. A lone 'status' counts only if it says success or failure."""
        found = result_columns.find(self.headings, self.given)
        words = SUCCESS_WORDS | FAILURE_WORDS
        if all(one.kind is ColumnKind.STATUS for one in found):
            return [one for one in found if result_columns.worded(self, one.column, words)]
        return found

    @property
    def shows_results(self) -> bool:
        """Whether results stand under the header, which they do not under a title."""
        cells = (cell for one in self.columns for cell in self.sample(one.column))
        return any(result_columns.meaning(cell) > TrialVerdict.BLANK for cell in cells)

    def _is_a_trial(self, cells: list[str], below: list[Row]) -> bool:
        if any(map(NUMERIC.fullmatch, cells)):
            return True
        first = result_columns.find(self.headings, self.given)[0]
        cell, following = (
            "".join(row[first.column.place :][:1])
            for row in (cells, next((row for _, row in below if any(row)), []))
        )
        if result_columns.plain(cell) == "success" and result_columns.is_yes_or_no(following):
            return False  # the header, under a title such as 'Results'
        wider = sum(map(bool, cells)) > sum(map(bool, self.headings))
        return result_columns.meaning(cell) > TrialVerdict.BLANK and not wider

    def _is_comment(self, line: int, first: str, cells: list[str]) -> bool:
        if not super()._is_comment(line, first, cells):
            return False
        said = ("".join(cells[one.column.place :][:1]) for one in self.columns)
        whole = len(cells) == len(self.headings) and not self.grid.spaced
        if whole and any(result_columns.is_decided(result_columns.meaning(cell)) for cell in said):
            raise self.error(
                line, "the row begins like a comment, and has a result. Delete it, or only its '#'"
            )
        return True

    def _is_header(self, cells: list[str]) -> bool:
        return super()._is_header(cells) and not self._heading_is_a_result

    @cached_property
    def _heading_is_a_result(self) -> bool:
        """Under the lone heading 'success', that word is a trial's, unless the others are flags."""
        cells = (cell for _, row in self._first_rows for cell in row)
        return _all_results(self.headings) and not any(map(result_columns.is_yes_or_no, cells))

    @cached_property
    def _first_rows(self) -> list[Row]:
        return [(line, row) for line, row in self.grid.top if line > self.header_line and any(row)]

    def _lines(self, after: int) -> Iterator[Row]:
        """Empty rows between trials count as trials, if one without a result would look so."""
        no_result = ["-"] * len(self.headings)
        counted = self._hides_trials_in_empty_rows()
        empty: list[int] = []
        for line, cells in super()._lines(after):
            quoted = cells == [""] and len(self.headings) == 1 and not self.grid.worksheet
            if "".join(cells).strip() or quoted:  # as pandas writes a missing value
                yield from ((one, no_result) for one in empty)
                empty = []
                yield line, cells if "".join(cells).strip() else no_result
            elif counted:
                empty.append(line)

    def _hides_trials_in_empty_rows(self) -> bool:
        """Not if a column beside the results is always filled, or the file is double-spaced."""
        rows = self._first_rows
        gaps = (later - line > 1 for (line, _), (later, _) in itertools.pairwise(rows))
        results = {one.column.place for one in self.columns}
        filled = (
            all("".join(cells[place:][:1]).strip() for _, cells in rows)
            for place in range(len(self.headings))
            if place not in results
        )
        return not any(filled) and not (len(rows) > 2 and all(gaps))

    def _rows(self, after: int) -> Iterator[list[str]]:
        for cells in super()._rows(after):
            self.digests.append(hash(tuple(cells)))
            yield cells


def read(sheet: ResultSheet, policy: str | None = None) -> ResultTable:
    """The trials of a sheet that has at least one column of results: all, or one ``policy``'s.

    Raises an InputError, with the line and the way out, wherever a row could count in two ways.
    """
    columns, given = sheet.columns, sheet.given
    result_columns.check_whole_task(sheet, columns)
    policies = find_policy_columns(sheet.headings, given)
    layout = _find_row_columns(sheet.headings, given)
    frozen = {k: one for k, one in find(sheet.headings, VOCABULARY, given).items() if k == _FROZEN}
    tasks = find_every("task", sheet.headings, _TASKS, {})
    sheet.read(result_columns.wanted(columns) | policies | layout | frozen | tasks, VOCABULARY)
    tried = {tidy(sheet.headings[one.place]): sheet.labels[key] for key, (one,) in tasks.items()}
    if not sheet.count:
        raise NotEnoughEvidence(f"{sheet.path} holds no trials")
    results = result_columns.combine(sheet, columns)
    is_frozen = sheet.numbers.get(_FROZEN, np.ones(sheet.count)) != 0
    ids, digests = sheet.labels.get(_TRIAL), np.frombuffer(sheet.digests, np.intp)
    found = []
    for name, every_row in rows_by_policy(sheet, policy).items():
        rows = _one_row_each(sheet, every_row, results)
        found.append(PolicyResults(sheet.path, name, rows, results, is_frozen, ids, digests, tried))
    _note_unmeasured(sheet, np.sort(np.concatenate([one.rows for one in found])), results)
    headings = [one.heading for one in columns]
    return ResultTable(sheet.path, found, headings, list(dict.fromkeys(sheet.notes)))


def _note_unmeasured(sheet: Sheet, rows: Indices, results: Results) -> None:
    unmeasured = rows[~np.isin(results[rows], (TrialVerdict.SUCCESS, TrialVerdict.FAILURE))]
    if len(unmeasured):
        sheet.notes.append(
            f"{len(unmeasured)} unmeasured, saying neither success nor failure: "
            f"{sheet.lines(unmeasured[:11].tolist())}. Mark those that failed, and delete rows "
            "that are no trials"
        )


def _all_results(cells: list[str]) -> bool:
    meanings = {result_columns.meaning(cell) for cell in cells} - {TrialVerdict.BLANK}
    return bool(meanings) and TrialVerdict.UNKNOWN not in meanings


def find_policy_columns(headings: list[str], given: Mapping[str, str]) -> Found:
    """All the columns that name a policy: two checkpoints of one model are two policies."""
    return find_every("policy", headings, _POLICIES, given)


def rows_by_policy(sheet: Sheet, policy: str | None) -> dict[str, Indices]:
    """The rows of each policy, or of that one, once the sheet has read its policy columns.

    A name is empty if the table gives none. Where several columns vary, it joins them with '/'.
    """
    found = _split_by_policy(sheet)
    if policy is None:
        return found
    if policy not in found:
        has = f"It has {listed(list(found))}" if any(found) else "Name their column with --column"
        raise InputError(f"{sheet.path} has no policy '{policy}'. {has}")
    return {policy: found[policy]}


def _split_by_policy(sheet: Sheet) -> dict[str, Indices]:
    named = [one for key, one in sheet.labels.items() if key.name == "policy"]
    named = [one for one in named if (one.codes != BLANK).any()]
    if not (named := [one for one in named if np.ptp(one.codes)] or named[:1]):
        return {"": np.arange(sheet.count)}
    codes = np.column_stack([one.codes for one in named])
    if (nameless := (codes == BLANK).all(axis=1)).any():
        raise sheet.error(
            sheet.line(int(nameless.argmax())),
            "the row names no policy, and others do. Fill that column in on every row",
        )
    _, firsts, policies = np.unique(codes, axis=0, return_index=True, return_inverse=True)
    policies = policies.ravel()
    rows = np.split(np.argsort(policies, kind="stable"), np.cumsum(np.bincount(policies))[:-1])
    return {
        "/".join(str(one.label(int(one.codes[first]))) for one in named).strip("/"): rows[policy]
        for first, policy in sorted(zip(firsts.tolist(), range(len(rows)), strict=True))
    }


def _find_row_columns(headings: list[str], given: Mapping[str, str]) -> Found:
    """The columns that say which trial, and which step of it, a row is of."""
    found = find(headings, _ROWS, given)
    sessions = find_every("session", headings, _ROWS, given) if _TRIAL in found else {}
    return {key: found[key] for key in (_TRIAL, _STEP, _COUNT) if key in found} | sessions


def _one_row_each(sheet: Sheet, rows: Indices, results: Results) -> Indices:
    """Of one policy's ``rows``, that which has each trial's result, in the order of the trials.

    Raises an InputError if rows repeat a trial, unless they are its steps and leave no doubt.
    """
    _refuse_tallies(sheet, rows)
    ids = sheet.labels.get(_TRIAL)
    if not ids or (ids.codes[rows] == BLANK).all():
        _refuse_steps(sheet, rows)
        return sheet.oldest_first(rows)
    codes = ids.codes[rows]
    _refuse_totals(sheet, rows, results)
    own = np.where(codes == BLANK, rows, -1)  # a row without an id repeats no other
    if seen_before(codes, own).any():
        sessions = [one.codes[rows] for key, one in sheet.labels.items() if key.name == "session"]
        trials = _groups(codes, own, *sessions)
        if (again := seen_before(trials)).any():
            return _last_steps(sheet, rows, trials, again, results)
        counting_down = codes.min() >= 0 and np.mean(np.diff(codes) == -1) > 0.5
        return sheet.oldest_first(rows, counting_down)
    if (codes == BLANK).any():
        _refuse_steps(sheet, rows)
    times = ids.in_time()
    if times is None or (np.diff(times[rows]) > 0).all():
        return sheet.oldest_first(rows)
    sheet.notes.append("the rows were put in the order of their trials")
    return rows[np.argsort(times[rows])]


def _groups(*columns: NDArray[np.int64]) -> Indices:
    """A number for each row, which is the same where all the columns are."""
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()


def _last_steps(
    sheet: Sheet, rows: Indices, trials: Indices, again: Flags, results: Results
) -> Indices:
    """Each trial's last step with a result. Some tasks ask for success then, some at any step."""
    steps = sheet.labels[_STEP].codes[rows] if _STEP in sheet.labels else np.full(len(rows), BLANK)
    if (steps >= 0).all():
        again = seen_before(trials, steps)
    if again.any():
        row = int(rows[again.argmax()])
        raise sheet.error(
            sheet.line(row),
            f"trial {_name(sheet, row)} comes again, and must count only once. Keep one row for "
            "each trial, or name the column that tells them apart: --column policy=HEADER, "
            "session=HEADER or step=HEADER",
        )
    order = np.lexsort((steps, results[rows] != TrialVerdict.BLANK, trials))
    last = rows[order[np.diff(trials[order], append=-1) != 0]]
    ever = np.bincount(trials, results[rows] == TrialVerdict.SUCCESS) > 0
    if (undone := ever & (results[last] == TrialVerdict.FAILURE)).any():
        row = int(last[undone].min())
        raise sheet.error(
            sheet.line(row),
            f"trial {_name(sheet, row)} says success at an earlier step, but not at its last, and "
            "either may be what counts. Keep one row for each trial, with its result",
        )
    sheet.notes.append("the rows are steps, and each trial counts once, by its last")
    return np.sort(last)


def _name(sheet: Sheet, row: int) -> object:
    ids = sheet.labels[_TRIAL]
    return ids.label(int(ids.codes[row]))


def _refuse_tallies(sheet: Sheet, rows: Indices) -> None:
    """A count that is the same on every row, or that counts the rows, is none."""
    counts = sheet.labels[_COUNT].codes[rows] if _COUNT in sheet.labels else np.zeros(1)
    if counts.max() > 1 and np.ptp(counts) and not (np.diff(counts) == 1).all():
        raise sheet.error(
            sheet.line(int(rows[np.argmax(counts > 1)])),
            "by its count, the row may stand for several trials. Give each trial a row, or rename "
            "that column if it counts something else",
        )


def _refuse_totals(sheet: Sheet, rows: Indices, results: Results) -> None:
    """Among numbered trials, a success without a number may be the mean of a group of them."""
    ids = sheet.labels[_TRIAL]
    codes = ids.codes[rows]
    if np.mean(codes >= 0) > 0.5:
        for row in rows[(codes < 0) & (results[rows] == TrialVerdict.SUCCESS)].tolist():
            if not re.search(r"\d", str(_name(sheet, row))):
                raise sheet.error(
                    sheet.line(row),
                    "the row has no trial's number, and may be a total. Number it, or delete it",
                )


def _refuse_steps(sheet: Sheet, rows: Indices) -> None:
    """Rows that name no trial must not be the instants of one."""
    signs = {}
    if _STEP in sheet.labels:
        signs["step"] = np.diff(sheet.labels[_STEP].codes[rows]) == 1
    for column in find(sheet.headings, _CLOCKS, {}).get(Key("t"), []):
        with suppress(ValueError):
            ticks = np.diff([float(cell.replace(",", ".")) for cell in sheet.sample(column)])
            signs[tidy(sheet.headings[column.place])] = (ticks > 0) & (ticks < _QUICKEST_TRIAL)
    for name, ticking in signs.items():
        if ticking.sum() > _MOSTLY * len(ticking) > 2:
            raise sheet.error(
                sheet.header_line,
                f"by their '{name}', the rows are steps, and not all of them name a trial. Keep "
                "one row for each trial, or name the trials' column with --column trial=HEADER",
            )
