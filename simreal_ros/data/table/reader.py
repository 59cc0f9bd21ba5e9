"""Opens a table, and tells which kind it is: one push, one instant or one result a row."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.recording import AUTOMATIC, Recording, Selection
from simreal_ros.data.table import result_columns, results, series, series_columns
from simreal_ros.data.table.grid import Grid, grids
from simreal_ros.data.table.headings import Key, tidy
from simreal_ros.data.table.result_columns import ColumnKind, TrialVerdict
from simreal_ros.data.table.results import ResultSheet, ResultTable
from simreal_ros.data.table.sheet import Found, Sheet, find, places
from simreal_ros.pushing.records import table
from simreal_ros.pushing.records.table import PushRows

_VOCABULARIES = table.VOCABULARY, series_columns.VOCABULARY
_SLOWEST_FRAME, _MOSTLY = 0.45, 0.7  # s; a share of the rows
_RESULTS_ALONE = (
    ". Results alone will do for `simreal gate`, `compare` and `report`, but a gate joins such a "
    "table only with others of its kind"
)

AnySheet = TypeVar("AnySheet", bound=Sheet)


@dataclass(frozen=True)
class Table:
    """``notes`` tells the user what was assumed or left out."""

    content: PushRows | Recording
    notes: list[str]


def read(path: Path, selection: Selection = AUTOMATIC, judged: bool = False) -> Table:
    """``judged`` is described with ``PushRows``."""
    _check_names(selection.columns)
    with grids(path) as readings:
        return _read(path, readings, selection, judged)


def read_trials(path: Path, selection: Selection, rig_named: bool) -> ResultTable | Table:
    """A table that its own results judge, or else one that a rig must judge.

    Any task may have a target and a distance. So beside a column of results, they are the box's
    only if a rig is named, or if the table shows it in other ways.
    """
    _check_names(selection.columns)
    with grids(path) as readings:
        sheet = _find_result_sheet(path, readings, selection.columns)
        if sheet and _stands_alone(sheet, rig_named):
            return results.read(sheet, selection.policy)
        return _read(path, readings, selection, judged=True)


def _read(path: Path, readings: list[Grid], selection: Selection, judged: bool) -> Table:
    given = selection.columns
    sheet = _find_sheet(path, readings, given, judged)
    of_pushes, of_series = (find(sheet.headings, one, given) for one in _VOCABULARIES)
    if table.fits(of_pushes, judged) and not _are_frames(sheet, of_pushes, of_series):
        return Table(PushRows(sheet, of_pushes, selection, judged), sheet.notes)
    return Table(series.read(sheet, of_series, selection), sheet.notes)


def _find_result_sheet(
    path: Path, readings: list[Grid], given: Mapping[str, str]
) -> ResultSheet | None:
    """A header with targets, or with results under it, is surer than a word such as 'result'."""

    def has_targets(headings: list[str]) -> bool:
        named = all(places(headings, wanted) for wanted in given.values())
        return named and table.has_targets(find(headings, table.VOCABULARY, given))

    sure: list[ResultSheet] = []
    possible: list[ResultSheet] = []
    for grid in readings:
        if aimed := Sheet.under_header(path, grid, has_targets):
            sure.append(ResultSheet(path, grid, aimed.header_line, aimed.headings, given=given))
        elif (sheet := ResultSheet.find(path, grid, given)) and sheet.columns:
            (sure if sheet.shows_results else possible).append(sheet)
    # A title must not hide a table of another kind below it.
    if not sure and any(_sheets(path, readings, given, judged=True)):
        return None
    return _first_of(sure or possible)


def _stands_alone(sheet: ResultSheet, rig_named: bool) -> bool:
    """Whether the results are all that there is to judge by."""
    found = find(sheet.headings, table.VOCABULARY, sheet.given)
    if table.fits(found, judged=True) and table.describes_slides(sheet, found):
        return False
    if not table.has_targets(found):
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


def recording(path: Path, selection: Selection = AUTOMATIC) -> Recording:
    """The time series of a table that must have some."""
    content = read(path, selection).content
    if isinstance(content, PushRows):
        raise InputError(
            f"{path} has one push a row, and this needs one instant a row: "
            "the columns t, x and y, or t, command and position"
        )
    return content


def _sheets(
    path: Path, readings: list[Grid], given: Mapping[str, str], judged: bool
) -> Iterator[Sheet]:
    """The readings that have a header of pushes or of a series."""

    def is_header(headings: list[str]) -> bool:
        of_pushes, of_series = (find(headings, one, given) for one in _VOCABULARIES)
        named = all(places(headings, wanted) for wanted in given.values())
        return named and (table.fits(of_pushes, judged) or series_columns.fits(of_series))

    return filter(None, (Sheet.under_header(path, grid, is_header) for grid in readings))


def _find_sheet(path: Path, readings: list[Grid], given: Mapping[str, str], judged: bool) -> Sheet:
    if not (sheet := _first_of(_sheets(path, readings, given, judged))):
        raise _no_header(path, readings, given, judged)
    return sheet


def _first_of(sheets: Iterable[AnySheet]) -> AnySheet | None:
    sheet = next(later := iter(sheets), None)
    if sheet and sheet.grid.worksheet and (others := [f"'{one.grid.worksheet}'" for one in later]):
        sheet.notes.append(
            f"read the worksheet '{sheet.grid.worksheet}', and not {listed(others)}. "
            "To read another, save the workbook with that one open"
        )
    return sheet


def _check_names(given: Mapping[str, str]) -> None:
    vocabularies = *_VOCABULARIES, results.VOCABULARY
    for name in given:
        if not any(vocabulary.meaning(name) for vocabulary in vocabularies):
            known = dict.fromkeys(name for one in vocabularies for name in one.quantities)
            raise InputError(f"--column {name}: no column has that name. Use {', '.join(known)}")


def _no_header(
    path: Path, readings: list[Grid], given: Mapping[str, str], judged: bool
) -> InputError:
    rows = [cells for grid in readings for _, cells in grid.top if "".join(cells).strip()]
    found = (ResultSheet.find(path, grid, given) for grid in readings)
    has_results = judged and any(sheet and sheet.shows_results for sheet in found)
    lacks_results = judged and not has_results
    for name, wanted in given.items():
        if rows and not any(places(cells, wanted) for cells in rows):
            problem = f"has no column '{wanted}', which --column gives for {name}"
            break
    else:
        layouts = [
            *["success"] * lacks_results,
            "speed, distance",
            *["target, distance"] * judged,
            "t, x, y",
            "t, command, position",
        ]
        problem = f"needs a header with the columns ({') or ('.join(layouts)})"
    if not rows:
        return InputError(f"{path} {problem}. It is empty")
    unspaced = [cells for grid in readings if not grid.spaced for _, cells in grid.top[:20]]
    likeliest = max(unspaced or rows, key=lambda cells: sum(c[:1].isalpha() for c in cells))
    shown = listed([repr(tidy(cell)[:60]) for cell in likeliest or rows[0]])
    example = "success" if lacks_results else "speed"
    aside = _RESULTS_ALONE if has_results else ""
    return InputError(
        f"{path} {problem}. It has {shown}. "
        f"Name your own with --column, as in --column {example}=HEADER{aside}"
    )


def _are_frames(sheet: Sheet, of_pushes: Found, of_series: Found) -> bool:
    """A log of pushes may give each one's time and place, and a track its speed and distance."""
    if not (series_columns.bodies(of_series) and Key("t") in of_series):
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
