"""Finds a table's header, and streams the columns that are wanted into arrays."""

import bisect
import itertools
import re
import shlex
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.table import echo, formats
from simreal_ros.data.table.cells import NUMERIC, BadCell, Labels, Numbers
from simreal_ros.data.table.grid import Grid, Row
from simreal_ros.data.table.headings import Key, Vocabulary, split_unit, tidy

HEADER_WITHIN = 100  # lines; titles and notes may come first
_BATCH = 100_000  # cells
_SHOWN = 40  # headings in a message
_SUMMARIES = {"total", "totals", "sum", "mean", "average", "avg", "median", "std", "stdev", "sd"}
_SUMMARIES |= {"success rate"}
_DATED = re.compile(r"\d{4}-\d\d-\d\d")

AnyRows = TypeVar("AnyRows", bound=range | NDArray[np.integer[Any]])


class Column(NamedTuple):
    """A column of a table: its index from the left, its stated unit, and how well its name fits."""

    place: int
    unit: str
    rank: int  # below zero where the user named it


Found = dict[Key, list[Column]]  # the best columns for each key: more than one is a clash


def find(headings: list[str], vocabulary: Vocabulary, given: Mapping[str, str]) -> Found:
    """A header's columns that the vocabulary knows. ``given`` has the user's heading for a name."""
    found = _candidates(headings, vocabulary, given)
    best = {key: min(column.rank for column in columns) for key, columns in found.items()}
    return {key: [one for one in found[key] if one.rank == rank] for key, rank in best.items()}


def find_every(
    name: str, headings: list[str], vocabulary: Vocabulary, given: Mapping[str, str]
) -> Found:
    """All the columns that mean ``name``, each under a key of its own; or those that are given."""
    columns = _candidates(headings, vocabulary, given).get(Key(name), [])
    chosen = [one for one in columns if one.rank < 0] or columns
    return {Key(name, f"column {one.place}"): [one] for one in chosen}


def _candidates(headings: list[str], vocabulary: Vocabulary, given: Mapping[str, str]) -> Found:
    found: defaultdict[Key, list[Column]] = defaultdict(list)
    taken = {place for wanted in given.values() for place in places(headings, wanted)}
    meanings = vocabulary.meanings(headings)
    for name, wanted in given.items():
        if meaning := vocabulary.meaning(name):
            known = vocabulary.quantities[meaning.key.name].units
            for place in places(headings, wanted):
                bare, unit = split_unit(headings[place])
                suffixes = (bare[gap.end() :] for gap in re.finditer(r"[\s_]", bare))
                unit = unit or next(filter(known.factor, suffixes), "")
                if (own := meanings[place]) and known.factor(own.unit):
                    unit = unit or own.unit
                unit = meaning.unit or split_unit(wanted)[1] or unit
                found[meaning.key].append(Column(place, unit, -1))
    for place, meaning in enumerate(meanings):
        if meaning and place not in taken:
            found[meaning.key].append(Column(place, meaning.unit, meaning.rank))
    return dict(found)


def places(headings: list[str], wanted: str) -> list[int]:
    """The indices of the headings that the user may mean, by the strictest match that has any.

    Where a heading occurs twice, ``HEADING#2`` is the second.
    """
    senses: list[Callable[[str], str]] = [tidy, lambda text: split_unit(text)[0].lower()]
    for plain in senses:
        if found := [at for at, heading in enumerate(headings) if plain(heading) == plain(wanted)]:
            return found
    nth = re.fullmatch(r"(.+)#([1-9]\d{0,3})", split_unit(wanted)[0])
    return places(headings, nth[1])[int(nth[2]) - 1 :][:1] if nth else []


@dataclass
class Sheet:
    """A table under its header, whose columns are read on demand.

    Attributes:
        path: The file, or what a message calls a table in memory.
        grid: Its cells.
        header_line: The number of the header's line, from 1.
        headings: The header's cells.
        notes: What was assumed or left out, for the user.
        numbers: The numeric columns in SI units, once ``read`` has filled them.
        labels: The other columns, likewise.
        layout: Where each of those stands, with its unit.
        stated: The columns whose unit the file gives.
        count: How many rows of data were read.
    """

    path: Path | str
    grid: Grid
    header_line: int
    headings: list[str]
    notes: list[str] = field(default_factory=list)
    numbers: dict[Key, Floats] = field(default_factory=dict)
    labels: dict[Key, Labels] = field(default_factory=dict)
    layout: dict[Key, Column] = field(default_factory=dict)
    stated: set[Key] = field(default_factory=set)
    count: int = 0

    def __post_init__(self) -> None:
        self._jumps, self._jump_lines = array("I"), array("I")  # rows that follow a gap in lines
        self._header = dict(self.grid.top)[self.header_line]

    @classmethod
    def under_header(
        cls, path: Path | str, grid: Grid, is_header: Callable[[list[str]], bool]
    ) -> "Sheet | None":
        """The sheet under the row that ``is_header``, or None if the grid has no such row.

        A title may look like a header, so the last one before the numbers counts.
        """
        if (messages := echo.unpacked(grid)) and is_header(messages.top[0][1]):
            note = "each row was read as a ROS message of joints, as `topic echo` prints it"
            return cls(path, messages, *messages.top[0], notes=[note])
        sheet = None
        for index, (line, cells) in enumerate(grid.top[:HEADER_WITHIN]):
            if grid.spaced and cells[:1] in (["#"], ["%"]):
                cells = cells[1:]
            if sheet and any(map(NUMERIC.fullmatch, cells)):
                break
            if not all(NUMERIC.fullmatch(cell) for cell in cells if cell):
                headings = formats.joined(grid.top[:index], cells)
                sheet = cls(path, grid, line, headings) if is_header(headings) else sheet
        return sheet

    def sample(self, column: Column) -> list[str]:
        """A column's first cells."""
        rows = (cells for line, cells in self.grid.top if line > self.header_line)
        return ["".join(cells[column.place :][:1]).strip() for cells in rows if any(cells)]

    def oldest_first(self, rows: AnyRows, counting_down: bool = False) -> AnyRows:
        """Reverses the rows if their numbers are ``counting_down``, or a column's ISO dates are."""
        columns = (self.sample(Column(place, "", 0)) for place in range(len(self.headings)))
        dated = (cells for cells in columns if all(map(_DATED.match, cells)))
        if not (counting_down or any(sorted(d, reverse=True) == d != sorted(d) for d in dated)):
            return rows
        self.notes.append("the newest row comes first, so the rows were read from the last")
        return cast(AnyRows, rows[::-1])

    def line(self, row: int) -> int:
        """The line in the file of a row of data."""
        jump = bisect.bisect_right(self._jumps, row) - 1
        return self._jump_lines[jump] + int(row) - self._jumps[jump]

    def lines(self, rows: Sequence[int]) -> str:
        """Names the lines of some rows, for a message."""
        return f"{self.grid.row_name} {listed([self.line(row) for row in rows[:11]])}"

    def error(self, line: int, problem: str) -> InputError:
        """An error that names the file and the line."""
        where = f", {self.grid.row_name} {line}" if line >= 0 else ""
        return InputError(f"{self.path}{where}: {problem}")

    def heading(self, key: Key) -> str:
        """The heading of a column that was read."""
        return tidy(self.headings[self.layout[key].place])

    def option(self, key: Key, column: Column) -> str:
        """The option that reads a column as ``key``, quoted for the shell."""
        heading = tidy(self.headings[column.place])
        if len(alike := places(self.headings, heading)) > 1:
            heading += f"#{alike.index(column.place) + 1}"
        return "--column " + shlex.quote(f"{key}={heading}")

    def clash(self, key: Key, columns: list[Column]) -> InputError:
        """The error for several columns with one meaning."""
        both = " and ".join(repr(self.headings[one.place]) for one in columns[:2])
        options = " or ".join(self.option(key, one) for one in columns[:2])
        problem = f"there are two columns named '{key}': {both}"
        return self.error(self.header_line, f"{problem}. Rename one, or choose with {options}")

    def read(self, found: Found, vocabulary: Vocabulary) -> None:
        """Reads these columns of every row into ``numbers`` and ``labels``. It can be called once.

        Raises an InputError for a bad cell, an unknown unit, or two columns with one meaning.
        """
        after, columns = self._with_units(self._sole(found, vocabulary), vocabulary)
        quantities = {key: vocabulary.quantities[key.name] for key in columns}
        cells = {
            key: Labels() if quantity.kind == "label" else Numbers(quantity.kind)
            for key, quantity in quantities.items()
        }
        units = {key: column.unit for key, column in columns.items() if column.unit}
        factors = {key: self._factor(key, unit, vocabulary) for key, unit in units.items()}
        rows, size = self._rows(after), _BATCH // len(self.headings) + 1
        try:
            while batch := list(itertools.islice(rows, size)):
                for key, column in columns.items():
                    cells[key].add([row[column.place] for row in batch])
            numbers = {key: one for key, one in cells.items() if isinstance(one, Numbers)}
            marks = {mark for one in numbers.values() for mark in one.decimal_marks}
            for key, one in numbers.items():
                self.numbers[key] = one.settle(marks, 1.0 if one.dated else factors.get(key, 1.0))
        except BadCell as error:
            raise self.error(self.line(error.row), f"'{key}' {error}") from error
        self.labels = {key: one for key, one in cells.items() if isinstance(one, Labels)}
        self.stated = set(units) | {key for key, one in numbers.items() if one.dated}
        self.layout = columns
        self._note_columns(columns)

    def _sole(self, found: Found, vocabulary: Vocabulary) -> dict[Key, Column]:
        for key, columns in found.items():
            if len(columns) > 1 and _is_needed(key, columns[0], vocabulary):
                raise self.clash(key, columns)
        return {key: columns[0] for key, columns in found.items() if len(columns) == 1}

    def _with_units(
        self, columns: dict[Key, Column], vocabulary: Vocabulary
    ) -> tuple[int, dict[Key, Column]]:
        """The header's last line, which may be a row of units, and the columns with their units."""
        known = {key: vocabulary.quantities[key.name].units for key in columns}
        needed = {key for key, column in columns.items() if _is_needed(key, column, vocabulary)}
        measured = {key: column for key, column in columns.items() if known[key].factors}
        units = {key: column.unit for key, column in measured.items() if column.unit}
        line, cells = next((row for row in self.grid.top if row[0] > self.header_line), (0, []))
        under = {
            key: unit
            for key, column in measured.items()
            if column.place < len(cells) and (unit := tidy(cells[column.place]).strip("()[] -"))
        }
        sound = {key for key, unit in under.items() if known[key].factor(unit)}
        if sound and needed & under.keys() <= sound:
            units |= under
        else:
            line = self.header_line
        return line, {
            key: column._replace(unit=units.get(key, ""))
            for key, column in columns.items()
            if key in needed or key not in units or known[key].factor(units[key])
        }

    def _factor(self, key: Key, unit: str, vocabulary: Vocabulary) -> float:
        known = vocabulary.quantities[key.name].units
        if factor := known.factor(unit):
            return factor
        raise self.error(self.header_line, f"'{key}' is in '{unit}'; use {known.usual}")

    def _rows(self, after: int) -> Iterator[list[str]]:
        """Every row of data, as wide as the header."""
        width, expected, summaries = len(self.headings), -1, []
        for line, cells in self._lines(after):
            if len(cells) != width or not cells[0][:1].isdigit():
                first = next(filter(None, map(str.strip, cells)), "")
                if not first or self._is_header(cells) or self._is_comment(line, first, cells):
                    continue
                if first.lower().rstrip(":") in _SUMMARIES:
                    summaries.append(line)
                    continue
                cells = self._fitted(line, cells)
            if line != expected:
                self._jumps.append(self.count)
                self._jump_lines.append(line)
            self.count, expected = self.count + 1, line + 1
            yield cells
        if summaries:
            self.notes.append(f"{len(summaries)} left out as a summary: line {listed(summaries)}")

    def _lines(self, after: int) -> Iterator[Row]:
        return self.grid.below(after)

    def _is_comment(self, line: int, first: str, cells: list[str]) -> bool:
        """Whether a row is a comment. ``first`` is the first of its cells that is not empty."""
        return first == "#" or first.startswith("# ")

    def _is_header(self, cells: list[str]) -> bool:
        """Whether a row repeats the header, as where files were joined end to end."""
        return cells == self._header

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        width = len(self.headings)
        counts = f"it has {len(cells)} cells and the header has {width}"
        if self.grid.spaced and len(cells) != width:
            raise self.error(line, f"{counts}. Between spaces, write nan for a missing value")
        if not self.grid.worksheet and "".join(cells[width:]).strip():
            raise self.error(line, f"{counts}. Are there decimal commas between commas?")
        return cells + [""] * (width - len(cells))

    def _note_columns(self, columns: dict[Key, Column]) -> None:
        headings = dict(enumerate(map(tidy, self.headings)))
        taken = [
            f"'{headings[column.place] or self.headings[column.place]}' as {key}"
            for key, column in columns.items()
            if column.rank > 0 and not key.owner
        ]
        if taken:
            self.notes.append(f"read {listed(taken)}")
        used = {column.place for column in columns.values()}
        if ignored := [f"'{text}'" for at, text in headings.items() if text and at not in used]:
            self.notes.append(f"ignored the column{'s' * (len(ignored) > 1)} {listed(ignored)}")


def _is_needed(key: Key, column: Column, vocabulary: Vocabulary) -> bool:
    return column.rank < 0 or not vocabulary.quantities[key.name].optional


AnySheet = TypeVar("AnySheet", bound=Sheet)


def first_sheet(sheets: Iterable[AnySheet]) -> AnySheet | None:
    """The first of the sheets that would do. If it is a worksheet, it notes the others."""
    sheet = next(later := iter(sheets), None)
    if sheet and sheet.grid.worksheet and (others := [f"'{one.grid.worksheet}'" for one in later]):
        sheet.notes.append(
            f"read the worksheet '{sheet.grid.worksheet}', and not {listed(others)}. "
            "To read another, save the workbook with that one open"
        )
    return sheet


def check_names(given: Mapping[str, str], *vocabularies: Vocabulary) -> None:
    """Raises an InputError if ``--column`` gives a header for a name that no vocabulary has."""
    for name in given:
        if not any(vocabulary.meaning(name) for vocabulary in vocabularies):
            known = dict.fromkeys(name for one in vocabularies for name in one.quantities)
            raise InputError(f"--column {name}: no column has that name. Use {', '.join(known)}")


def likeliest_header(readings: list[Grid]) -> list[str]:
    """The row with the most words, split so that it is as wide as the row under it if it can be."""

    def rows(grid: Grid) -> Iterator[tuple[tuple[bool, bool, int], list[str]]]:
        filled = [cells for _, cells in grid.top if "".join(cells).strip()][:20]
        for cells, under in itertools.pairwise([*filled, []]):
            words = sum(bool(cell.strip()) and not NUMERIC.fullmatch(cell) for cell in cells)
            tabular = len(cells) == len(under) > 1 and any(map(NUMERIC.fullmatch, under))
            yield (tabular and words > 0, not grid.spaced and len(cells) > 1, words), cells

    scored = (row for grid in readings for row in rows(grid))
    return max(scored, key=lambda row: row[0], default=((), []))[1]


def no_header(
    path: Path | str, readings: list[Grid], given: Mapping[str, str], layouts: list[str], cure: str
) -> InputError:
    """The error for a table without a usable header, which shows the likeliest row that it has.

    ``layouts`` are the sets of columns that would do. ``cure`` is a sentence that gives a way out.
    """
    problem = f"needs a header with the columns ({') or ('.join(layouts)})"
    if not (header := likeliest_header(readings)):
        return InputError(f"{path} {problem}. It is empty")
    rows = [cells for grid in readings for _, cells in grid.top]
    for name, wanted in given.items():
        if not any(places(cells, wanted) for cells in rows):
            problem = f"has no column '{wanted}', which --column gives for {name}"
            break
    shown = listed([repr(tidy(cell)[:100]) for cell in header], _SHOWN)
    if 2 * sum(bool(NUMERIC.fullmatch(cell)) for cell in header) > len(header):
        cure = "Add a line above that names each column"
    return InputError(f"{path} {problem}. It has {shown}. {cure}")


def naming(*names: object) -> str:
    """The advice to give these columns' headings with ``--column``."""
    options = " ".join("--column " + shlex.quote(f"{name}=HEADER") for name in names)
    return f"Name your own with --column, as in {options}"
