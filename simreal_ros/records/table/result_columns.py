"""Finds the columns that say whether each trial succeeded, and reads them as one."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simreal_ros.records.table import result_words
from simreal_ros.records.table.cells import Labels
from simreal_ros.records.table.headings import Key, Quantity, tidy, words
from simreal_ros.records.table.result_words import FAILURE_WORDS, SUCCESS_WORDS, Result
from simreal_ros.records.table.sheet import Column, Found, Sheet, places

QUANTITIES = dict.fromkeys(("success", "failure"), Quantity(kind="label"))

Results = NDArray[np.int8]  # a ``Result`` for each row

_SUCCESS = {"success", "succeeded", "successful"}
_OTHER_SUCCESS = {"pass", "passed", "solved", "reached", "achieved"}
_FILLER = {"is", "was", "or", "task", "trial", "episode", "goal", "final", "eval", "test", "flag"}
_FILLER |= {"next", "info", "metrics", "once"}  # as LeRobot, Gymnasium and ManiSkill write
_NO_RESULT = {"rate", "ratio", "count", "num", "total", "mean", "avg", "prob", "probability"}
_NO_RESULT |= {"time", "step", "steps", "threshold", "criterion", "criteria", "not", "no"}


class Kind(Enum):
    SUCCESS = auto()  # each cell says yes or no
    FAILURE = auto()  # likewise, to the opposite question
    PART = auto()  # such as 'grasp_success', which may be of one stage of the task
    DESCRIPTION = auto()  # such as 'outcome', which may also say in any words what happened
    STATUS = auto()  # which may be of the program that ran the trial


_KINDS = {
    **dict.fromkeys(("result", "results", "outcome", "verdict", "hit"), Kind.DESCRIPTION),
    **dict.fromkeys(("status", "ok", "completed", "finished"), Kind.STATUS),
}


class ResultColumn(NamedTuple):
    heading: str
    column: Column
    kind: Kind

    @property
    def key(self) -> Key:
        return Key("success", f"column {self.column.place}")


def find(headings: list[str], given: Mapping[str, str]) -> list[ResultColumn]:
    """The columns that are named like results, the plainest first; or the one that is ``given``."""
    for name, header in given.items():
        if meant := {"success": Kind.SUCCESS, "failure": Kind.FAILURE}.get(name.lower()):
            named = places(headings, header)
            return [ResultColumn(tidy(headings[at]), Column(at, "", -1), meant) for at in named]
    taken = {place for wanted in given.values() for place in places(headings, wanted)}
    found = [
        ResultColumn(tidy(heading), Column(place, "", int(words(heading) != ["success"])), kind)
        for place, heading in enumerate(headings)
        if place not in taken and (kind := _kind(heading))
    ]
    if any(one.kind is Kind.SUCCESS for one in found):
        found = [one for one in found if one.kind is not Kind.PART]
    return sorted(found, key=lambda one: (one.column.rank, one.kind.value))


def _kind(heading: str) -> Kind | None:
    name = re.sub(r"[(\[].*", "", heading[:300])
    named = set(words(name)) - _FILLER - {"0", "1"}
    if not named or len(named) > 4 or re.search(r"[,;|\t]", name):
        return None
    if named <= _SUCCESS | _OTHER_SUCCESS:
        return Kind.SUCCESS
    if named <= SUCCESS_WORDS | FAILURE_WORDS and named & FAILURE_WORDS:  # or 'pass/fail'
        return Kind.SUCCESS if named & SUCCESS_WORDS else Kind.FAILURE
    if named & _SUCCESS and not named & _NO_RESULT:
        return Kind.PART
    return _KINDS.get(" ".join(named))


def worded(sheet: Sheet, column: Column, among: frozenset[str]) -> bool:
    """Whether one of a column's first cells is one of these words."""
    return not among.isdisjoint(map(result_words.plain, sheet.sample(column)))


def tells_of_failures(sheet: Sheet, column: Column) -> bool:
    """Whether a column reads like results, whatever its name. Remarks on a few rows do not."""
    cells = sheet.sample(column)
    results = sum(result_words.meaning(cell) > Result.BLANK for cell in cells)
    return 2 * results > len(cells) and worded(sheet, column, FAILURE_WORDS)


def check_whole_task(sheet: Sheet, columns: list[ResultColumn]) -> None:
    """Raises if the columns may be of one stage, and another may hold the task's result."""
    if any(one.kind not in (Kind.PART, Kind.STATUS) for one in columns):
        return
    parts = {one.column.place: one.heading for one in columns if one.kind is Kind.PART}
    for place, heading in enumerate(sheet.headings if parts else []):
        cells = sheet.sample(Column(place, "", 0))
        meanings = set(map(result_words.meaning, cells)) - {Result.BLANK}
        if place not in parts and meanings == {Result.SUCCESS, Result.FAILURE}:
            raise sheet.error(
                sheet.header_line,
                f"'{next(iter(parts.values()))}' may be of one stage, and '{tidy(heading)}' reads "
                "like a result too. Name the one that counts with --column success=HEADER",
            )


def wanted(columns: list[ResultColumn]) -> Found:
    """What ``Sheet.read`` must read for ``combine``."""
    return {one.key: [one.column] for one in columns}


def combine(sheet: Sheet, columns: list[ResultColumn]) -> Results:
    """Each row's result, by all the columns together.

    Raises an InputError for a word that is not understood, unless it only describes a result that
    another column gives, and for columns that contradict each other.
    """
    said = np.array([_read(sheet.labels[one.key], one.kind, len(columns)) for one in columns])
    combined: Results = said.max(axis=0)
    for one, results in zip(columns, said, strict=True):
        unknown = results == Result.UNKNOWN
        if one.kind not in (Kind.SUCCESS, Kind.PART):
            unknown &= combined < Result.SUCCESS
        if unknown.any():
            row = int(unknown.argmax())
            raise sheet.error(sheet.line(row), _not_understood(sheet, one, row))
    sides = said == Result.SUCCESS, said == Result.FAILURE
    if (split := sides[0].any(axis=0) & sides[1].any(axis=0)).any():
        row = int(split.argmax())
        yes, no = (columns[side[:, row].argmax()].heading for side in sides)
        raise sheet.error(
            sheet.line(row),
            f"'{yes}' says that the trial succeeded, and '{no}' that it failed. Correct the row, "
            "or name the one column that counts with --column success=HEADER",
        )
    return combined


def _read(labels: Labels, kind: Kind, columns: int) -> Results:
    codes, rows = np.unique(labels.codes, return_inverse=True)
    cells = [str(labels.label(code)) for code in codes.tolist()]
    if kind is Kind.STATUS and columns > 1:  # a trial that failed may still have run well
        cells = ["" if result_words.meaning(cell) is Result.SUCCESS else cell for cell in cells]
    results: Results = np.array(result_words.of_column(cells, kind is Kind.FAILURE), np.int8)[rows]
    return results


def _not_understood(sheet: Sheet, one: ResultColumn, row: int) -> str:
    labels = sheet.labels[one.key]
    cell = str(labels.label(int(labels.codes[row])))[:60]
    if re.fullmatch(r"[+-]?[\d.,]+ ?%?", cell):
        problem = f"is {cell}, and must be true or false. A score or a count is no result"
        way_out = "Give each trial a row with 1 or 0"
    else:
        problem = f"is {cell!r}, and must be true or false"
        way_out = "Write one of those, or 'unmeasured' for a trial whose result is not known"
    return (
        f"'{one.heading}' {problem}. {way_out}. If the column holds something else, rename it or "
        "name the right one with --column success=HEADER"
    )
