"""Finds the columns that say whether each trial succeeded, and reads them as one.

Their cells may be in any of the words and marks that labs use.
"""

import re
import unicodedata
from collections.abc import Mapping
from enum import Enum, IntEnum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simreal_ros.data.table.cells import BLANKS, Labels
from simreal_ros.data.table.headings import Key, Quantity, tidy, words
from simreal_ros.data.table.sheet import Column, Found, Sheet, places


class TrialVerdict(IntEnum):
    """What a cell says of a trial's result. Of several in one row, the highest counts."""

    UNKNOWN = 0  # a word that is not understood
    BLANK = 1
    IN_DOUBT = 2  # such as 'error', which may be the robot's failure or the recording's
    SUCCESS = 3
    FAILURE = 4
    VOID = 5  # the trial was cut short or not seen, whatever else the row says


def _words(text: str) -> frozenset[str]:
    return frozenset(word.replace("_", " ") for word in text.split())


_TICKS = _words("✓ ✔ ☑ ✅ √")
# These answer the heading, so under 'failed' they mean the opposite. A spreadsheet writes TRUE and
# FALSE in its own language.
_YES = _TICKS | _words("1 100% true t yes y on wahr vrai verdadero vero ja oui")
_BALLOTS = _words("✗ ✘ ✕ ✖ ❌ ☒")
_NO = _BALLOTS | _words("0 0% false f no n off falsch faux falso nein non ☐")
SUCCESS_WORDS = _words("success succeeded succeed successful pass passed hit")
FAILURE_WORDS = _words("failure failed fail unsuccessful miss missed")
_CROSSES = _words("x \N{MULTIPLICATION SIGN}")
_MEANINGS = {
    **dict.fromkeys(BLANKS, TrialVerdict.BLANK),
    **dict.fromkeys(_YES | SUCCESS_WORDS | _words("ok s p"), TrialVerdict.SUCCESS),
    **dict.fromkeys(
        _NO
        | FAILURE_WORDS
        | _words("nok not_ok timeout time_out timed_out collision collided dropped fell stuck")
        | _words("short long overshoot undershoot"),
        TrialVerdict.FAILURE,
    ),
    **dict.fromkeys(
        _words("error err exception crash crashed unknown unsure ?"), TrialVerdict.IN_DOUBT
    ),
    **dict.fromkeys(
        _words("aborted abort interrupted cancelled canceled skipped skip not_run")
        | _words("void invalid lost disturbed unmeasured"),
        TrialVerdict.VOID,
    ),
}


def plain(cell: str) -> str:
    """A cell without case or wrapping: 'Timed-out.' is 'timed out', and '[ True]' is 'true'."""
    text = unicodedata.normalize("NFKC", cell).lower().replace("\N{VARIATION SELECTOR-16}", "")
    text = re.sub(r"(?<=\w)[\s_-]+(?=[a-z])", " ", text.strip(" \t[]'").rstrip(".!"))
    return re.sub(r"^([01]|100)([.,]0+)?(e[+-]?0+)?(?=%?$)", r"\1", text)


def meaning(cell: str) -> TrialVerdict:
    """What a cell says of a trial's result, under a heading such as 'success'."""
    return _MEANINGS.get(plain(cell), TrialVerdict.UNKNOWN)


def is_yes_or_no(cell: str) -> bool:
    """Whether a cell answers its heading, as 'true' does, and does not name a result."""
    return plain(cell) in _YES or plain(cell) in _NO


def _column_meanings(cells: list[str], inverted: bool = False) -> list[TrialVerdict]:
    """The meanings of a column's distinct cells. An ``inverted`` one says whether a trial failed.

    An x is a no only beside ticks: on its own, it may be a tick. So may a ✗ under 'failed'.
    """
    words = list(map(plain, cells))
    yes, no = _YES, _NO - _BALLOTS if inverted else _NO
    no |= _CROSSES | _BALLOTS if _TICKS.intersection(words) else set()
    if inverted:
        meanings = dict.fromkeys(yes, TrialVerdict.FAILURE) | dict.fromkeys(
            no, TrialVerdict.SUCCESS
        )
        meanings |= {word: one for word, one in _MEANINGS.items() if not is_decided(one)}
    else:
        meanings = _MEANINGS | dict.fromkeys(no, TrialVerdict.FAILURE)
    return [meanings.get(word, TrialVerdict.UNKNOWN) for word in words]


def is_decided(result: TrialVerdict) -> bool:
    """Whether a trial is known to have succeeded or to have failed."""
    return result in (TrialVerdict.SUCCESS, TrialVerdict.FAILURE)


QUANTITIES = dict.fromkeys(("success", "failure"), Quantity(kind="label"))

Results = NDArray[np.int8]  # a ``TrialVerdict`` for each row

_SUCCESS = {"success", "succeeded", "successful"}
_OTHER_SUCCESS = {"pass", "passed", "solved", "reached", "achieved"}
_FILLER = {"is", "was", "or", "task", "trial", "episode", "goal", "final", "eval", "test", "flag"}
_FILLER |= {"next", "info", "metrics", "once"}  # as LeRobot, Gymnasium and ManiSkill write
_NO_RESULT = {"rate", "ratio", "count", "num", "total", "mean", "avg", "prob", "probability"}
_NO_RESULT |= {"time", "step", "steps", "threshold", "criterion", "criteria", "not", "no"}


class ColumnKind(Enum):
    """How a column's heading says that its cells should be read."""

    SUCCESS = auto()  # each cell says yes or no
    FAILURE = auto()  # likewise, to the opposite question
    PART = auto()  # such as 'grasp_success', which may be of one stage of the task
    DESCRIPTION = auto()  # such as 'outcome', which may also say in any words what happened
    STATUS = auto()  # which may be of the program that ran the trial


_KINDS = {
    **dict.fromkeys(("result", "results", "outcome", "verdict", "hit"), ColumnKind.DESCRIPTION),
    **dict.fromkeys(("status", "ok", "completed", "finished"), ColumnKind.STATUS),
}


class ResultColumn(NamedTuple):
    """A column that may hold each trial's result."""

    heading: str
    column: Column
    kind: ColumnKind

    @property
    def key(self) -> Key:
        """Under which ``Sheet.read`` keeps its cells."""
        return Key("success", f"column {self.column.place}")


def find(headings: list[str], given: Mapping[str, str]) -> list[ResultColumn]:
    """The columns that are named like results, the plainest first; or the one that is ``given``."""
    for name, header in given.items():
        if meant := {"success": ColumnKind.SUCCESS, "failure": ColumnKind.FAILURE}.get(
            name.lower()
        ):
            named = places(headings, header)
            return [ResultColumn(tidy(headings[at]), Column(at, "", -1), meant) for at in named]
    taken = {place for wanted in given.values() for place in places(headings, wanted)}
    found = [
        ResultColumn(tidy(heading), Column(place, "", int(words(heading) != ["success"])), kind)
        for place, heading in enumerate(headings)
        if place not in taken and (kind := _kind(heading))
    ]
    if any(one.kind is ColumnKind.SUCCESS for one in found):
        found = [one for one in found if one.kind is not ColumnKind.PART]
    return sorted(found, key=lambda one: (one.column.rank, one.kind.value))


def _kind(heading: str) -> ColumnKind | None:
    name = re.sub(r"[(\[].*", "", heading[:300])
    named = set(words(name)) - _FILLER - {"0", "1"}
    if not named or len(named) > 4 or re.search(r"[,;|\t]", name):
        return None
    if named <= _SUCCESS | _OTHER_SUCCESS:
        return ColumnKind.SUCCESS
    if named <= SUCCESS_WORDS | FAILURE_WORDS and named & FAILURE_WORDS:  # or 'pass/fail'
        return ColumnKind.SUCCESS if named & SUCCESS_WORDS else ColumnKind.FAILURE
    if named & _SUCCESS and not named & _NO_RESULT:
        return ColumnKind.PART
    return _KINDS.get(" ".join(named))


def worded(sheet: Sheet, column: Column, among: frozenset[str]) -> bool:
    """Whether one of a column's first cells is one of these words."""
    return not among.isdisjoint(map(plain, sheet.sample(column)))


def tells_of_failures(sheet: Sheet, column: Column) -> bool:
    """Whether a column reads like results, whatever its name. Remarks on a few rows do not."""
    cells = sheet.sample(column)
    results = sum(meaning(cell) > TrialVerdict.BLANK for cell in cells)
    return 2 * results > len(cells) and worded(sheet, column, FAILURE_WORDS)


def check_whole_task(sheet: Sheet, columns: list[ResultColumn]) -> None:
    """Raises if the columns may be of one stage, and another may hold the task's result."""
    if any(one.kind not in (ColumnKind.PART, ColumnKind.STATUS) for one in columns):
        return
    parts = {one.column.place: one.heading for one in columns if one.kind is ColumnKind.PART}
    for place, heading in enumerate(sheet.headings if parts else []):
        cells = sheet.sample(Column(place, "", 0))
        meanings = set(map(meaning, cells)) - {TrialVerdict.BLANK}
        if place not in parts and meanings == {TrialVerdict.SUCCESS, TrialVerdict.FAILURE}:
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
        unknown = results == TrialVerdict.UNKNOWN
        if one.kind not in (ColumnKind.SUCCESS, ColumnKind.PART):
            unknown &= combined < TrialVerdict.SUCCESS
        if unknown.any():
            row = int(unknown.argmax())
            raise sheet.error(sheet.line(row), _not_understood(sheet, one, row))
    sides = said == TrialVerdict.SUCCESS, said == TrialVerdict.FAILURE
    if (split := sides[0].any(axis=0) & sides[1].any(axis=0)).any():
        row = int(split.argmax())
        yes, no = (columns[side[:, row].argmax()].heading for side in sides)
        raise sheet.error(
            sheet.line(row),
            f"'{yes}' says that the trial succeeded, and '{no}' that it failed. Correct the row, "
            "or name the one column that counts with --column success=HEADER",
        )
    return combined


def _read(labels: Labels, kind: ColumnKind, columns: int) -> Results:
    codes, rows = np.unique(labels.codes, return_inverse=True)
    cells = [str(labels.label(code)) for code in codes.tolist()]
    if kind is ColumnKind.STATUS and columns > 1:  # a trial that failed may still have run well
        cells = ["" if meaning(cell) is TrialVerdict.SUCCESS else cell for cell in cells]
    results: Results = np.array(_column_meanings(cells, kind is ColumnKind.FAILURE), np.int8)[rows]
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
