"""A table of any task's trials, each of which succeeded or failed."""

import itertools
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from simreal_ros.arrays import Flags, Indices
from simreal_ros.errors import NotEnoughEvidence
from simreal_ros.records.scores import Score, TrialId
from simreal_ros.records.table import policy_columns, result_columns, result_words, trial_rows
from simreal_ros.records.table.cells import BLANK, NUMERIC, Labels
from simreal_ros.records.table.grid import Grid, Row
from simreal_ros.records.table.headings import Key, Quantity, Vocabulary, tidy
from simreal_ros.records.table.result_columns import Kind, ResultColumn, Results
from simreal_ros.records.table.result_words import FAILURE_WORDS, SUCCESS_WORDS, Result
from simreal_ros.records.table.sheet import HEADER_WITHIN, Sheet, find, find_every, places

_TASKS = Vocabulary(
    {"task": Quantity(others="task_id task_name env scene object difficulty", kind="label")}
)
VOCABULARY = Vocabulary(
    _TASKS.quantities
    | result_columns.QUANTITIES
    | policy_columns.QUANTITIES
    | trial_rows.QUANTITIES
    | {"frozen": Quantity(kind="flag")}
)
_FROZEN = Key("frozen")


@dataclass(frozen=True)
class Trials:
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
            result = Result(self.results[row])
            measured = result_words.is_decided(result)
            yield Score(trial, result is Result.SUCCESS, measured, bool(self.frozen[row]))

    def mix(self, heading: str) -> Counter[TrialId]:
        """How many trials have each value in one of the ``tasks`` columns."""
        labels = self.tasks[heading]
        return Counter(map(labels.label, labels.codes[self.rows].tolist()))

    def may_repeat(self, other: "Trials") -> bool:
        """Whether all the rows of one are also in the other, as in a copy or an earlier save."""
        ours, theirs = (one.digests[one.rows].tobytes() for one in (self, other))
        return ours in theirs or theirs in ours


@dataclass(frozen=True)
class ResultTable:
    """``columns`` are the headings of the results, and ``notes`` are for the user."""

    path: Path
    policies: list[Trials]
    columns: list[str]
    notes: list[str]


@dataclass
class ResultSheet(Sheet):
    """In a table of little but results, a trial's row may look like the header, or like no row.

    ``given`` has the user's own heading for a name.
    """

    given: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.digests = array("q")

    @classmethod
    def find(cls, path: Path, grid: Grid, given: Mapping[str, str]) -> "ResultSheet | None":
        """A title may look like a header, so the last one before the first trial counts."""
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
        """A lone 'status' counts only if it speaks of success or failure in so many words."""
        found = result_columns.find(self.headings, self.given)
        words = SUCCESS_WORDS | FAILURE_WORDS
        if all(one.kind is Kind.STATUS for one in found):
            return [one for one in found if result_columns.worded(self, one.column, words)]
        return found

    @property
    def shows_results(self) -> bool:
        """Whether results stand under the header, which they do not under a title."""
        cells = (cell for one in self.columns for cell in self.sample(one.column))
        return any(result_words.meaning(cell) > Result.BLANK for cell in cells)

    def _is_a_trial(self, cells: list[str], below: list[Row]) -> bool:
        if any(map(NUMERIC.fullmatch, cells)):
            return True
        first = result_columns.find(self.headings, self.given)[0]
        cell, following = (
            "".join(row[first.column.place :][:1])
            for row in (cells, next((row for _, row in below if any(row)), []))
        )
        if result_words.plain(cell) == "success" and result_words.is_yes_or_no(following):
            return False  # the header, under a title such as 'Results'
        wider = sum(map(bool, cells)) > sum(map(bool, self.headings))
        return result_words.meaning(cell) > Result.BLANK and not wider

    def _is_comment(self, line: int, first: str, cells: list[str]) -> bool:
        if not super()._is_comment(line, first, cells):
            return False
        said = ("".join(cells[one.column.place :][:1]) for one in self.columns)
        whole = len(cells) == len(self.headings) and not self.grid.spaced
        if whole and any(result_words.is_decided(result_words.meaning(cell)) for cell in said):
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
        return _all_results(self.headings) and not any(map(result_words.is_yes_or_no, cells))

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
    policies = policy_columns.find(sheet.headings, given)
    layout = trial_rows.find(sheet.headings, given)
    frozen = {k: one for k, one in find(sheet.headings, VOCABULARY, given).items() if k == _FROZEN}
    tasks = find_every("task", sheet.headings, _TASKS, {})
    sheet.read(result_columns.wanted(columns) | policies | layout | frozen | tasks, VOCABULARY)
    tried = {tidy(sheet.headings[one.place]): sheet.labels[key] for key, (one,) in tasks.items()}
    if not sheet.count:
        raise NotEnoughEvidence(f"{sheet.path} holds no trials")
    results = result_columns.combine(sheet, columns)
    is_frozen = sheet.numbers.get(_FROZEN, np.ones(sheet.count)) != 0
    ids, digests = sheet.labels.get(trial_rows.TRIAL), np.frombuffer(sheet.digests, np.intp)
    found = []
    for name, every_row in policy_columns.choose(sheet, policy).items():
        rows = trial_rows.one_each(sheet, every_row, results)
        found.append(Trials(sheet.path, name, rows, results, is_frozen, ids, digests, tried))
    _tell_of_unmeasured(sheet, np.sort(np.concatenate([one.rows for one in found])), results)
    headings = [one.heading for one in columns]
    return ResultTable(sheet.path, found, headings, list(dict.fromkeys(sheet.notes)))


def _tell_of_unmeasured(sheet: Sheet, rows: Indices, results: Results) -> None:
    unmeasured = rows[~np.isin(results[rows], (Result.SUCCESS, Result.FAILURE))]
    if len(unmeasured):
        sheet.notes.append(
            f"{len(unmeasured)} unmeasured, saying neither success nor failure: "
            f"{sheet.lines(unmeasured[:11].tolist())}. Mark those that failed, and delete rows "
            "that are no trials"
        )


def _all_results(cells: list[str]) -> bool:
    meanings = {result_words.meaning(cell) for cell in cells} - {Result.BLANK}
    return bool(meanings) and Result.UNKNOWN not in meanings
