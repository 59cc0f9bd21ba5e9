"""Opens a table, and tells which kind it is: one push a row, or one instant a row."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.errors import InputError, listed
from simreal_ros.records.selection import AUTOMATIC, Selection
from simreal_ros.records.series import Recording
from simreal_ros.records.table import pushes, series, series_columns, series_headings
from simreal_ros.records.table.grid import Grid, grids
from simreal_ros.records.table.headings import Key, tidy
from simreal_ros.records.table.pushes import PushRows
from simreal_ros.records.table.sheet import Found, Sheet, find, places

_VOCABULARIES = pushes.VOCABULARY, series_headings.VOCABULARY
_SLOWEST_FRAME, _MOSTLY = 0.45, 0.7  # s; a share of the rows


@dataclass(frozen=True)
class Table:
    """``notes`` tells the user what was assumed or left out."""

    content: PushRows | Recording
    notes: list[str]


def read(path: Path, selection: Selection = AUTOMATIC, judged: bool = False) -> Table:
    """``judged`` is described with ``PushRows``."""
    given = selection.columns
    for name in given:
        if not any(vocabulary.meaning(name) for vocabulary in _VOCABULARIES):
            known = dict.fromkeys(name for one in _VOCABULARIES for name in one.quantities)
            raise InputError(f"--column {name}: no column has that name. Use {', '.join(known)}")
    with grids(path) as readings:
        sheet = _find_sheet(path, readings, given, judged)
        of_pushes, of_series = (find(sheet.headings, one, given) for one in _VOCABULARIES)
        if pushes.fits(of_pushes, judged) and not _are_frames(sheet, of_pushes, of_series):
            return Table(PushRows(sheet, of_pushes, judged), sheet.notes)
        return Table(series.read(sheet, of_series, selection), sheet.notes)


def recording(path: Path, selection: Selection = AUTOMATIC) -> Recording:
    """The time series of a table that must have some."""
    content = read(path, selection).content
    if isinstance(content, PushRows):
        raise InputError(
            f"{path} has one push a row, and this needs one instant a row: "
            "the columns t, x and y, or t, command and position"
        )
    return content


def _find_sheet(path: Path, readings: list[Grid], given: Mapping[str, str], judged: bool) -> Sheet:
    def is_header(headings: list[str]) -> bool:
        of_pushes, of_series = (find(headings, one, given) for one in _VOCABULARIES)
        named = all(places(headings, wanted) for wanted in given.values())
        return named and (pushes.fits(of_pushes, judged) or series_columns.fits(of_series))

    sheets = filter(None, (Sheet.under_header(path, grid, is_header) for grid in readings))
    if not (sheet := next(sheets, None)):
        raise _no_header(path, readings, given, judged)
    if sheet.grid.worksheet and (others := [f"'{one.grid.worksheet}'" for one in sheets]):
        sheet.notes.append(
            f"read the worksheet '{sheet.grid.worksheet}', and not {listed(others)}. "
            "To read another, save the workbook with that one open"
        )
    return sheet


def _no_header(
    path: Path, readings: list[Grid], given: Mapping[str, str], judged: bool
) -> InputError:
    rows = [cells for grid in readings for _, cells in grid.top if "".join(cells).strip()]
    for name, wanted in given.items():
        if rows and not any(places(cells, wanted) for cells in rows):
            problem = f"has no column '{wanted}', which --column gives for {name}"
            break
    else:
        layouts = [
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
    return InputError(
        f"{path} {problem}. It has {shown}. "
        "Name your own with --column, as in --column speed=HEADER"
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
