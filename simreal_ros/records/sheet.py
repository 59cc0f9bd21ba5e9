"""Reads named columns from a CSV file, the way spreadsheets and people save them."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from simreal_ros.config.text import read_text
from simreal_ros.errors import InputError

MAX_BYTES = 2**29
_HEADER_WITHIN = 20  # lines; titles and notes may come first
_DELIMITERS = ",;\t|"

LENGTH_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
_SPEED = {f"{unit}/s": size for unit, size in LENGTH_UNITS.items()} | {"km/h": 1 / 3.6}
_ANGLE = {"rad": 1.0, "deg": math.pi / 180, "°": math.pi / 180}
_UNITS: dict[str, dict[str, float]] = {
    **{name: {} for name in ("trial", "run", "joint", "kp", "torque_enable")},
    **dict.fromkeys(("command", "position"), _ANGLE | LENGTH_UNITS),
    "t": {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9},
    **dict.fromkeys(("speed", "launch_speed"), _SPEED),
    **dict.fromkeys(("distance", "sideways", "target", "x", "y"), LENGTH_UNITS),
}
_HEADING = re.compile(r"(?P<name>[^(\[]*?)\s*(?:[(\[]\s*(?P<unit>[^)\]]*?)\s*[)\]])?")
_BLANKS = ("", "nan", "na", "n/a", "#n/a", "-", "null", "none")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Sheet:
    """A table whose header has all the columns of one of ``layouts``; ``layout`` is that one."""

    def __init__(self, path: Path, layouts: list[tuple[str, ...]]) -> None:
        self.path = path
        self.stated: set[str] = set()  # the columns whose unit the file gives
        self._lines = io.StringIO(read_text(path, MAX_BYTES), newline=None)
        first = ""
        for number, line in enumerate(itertools.islice(self._lines, _HEADER_WITHIN), 1):
            first = first or line.strip()
            for delimiter, layout in itertools.product(_DELIMITERS, layouts):
                headings = _split(line, delimiter)
                if set(layout) <= {_parse_heading(heading)[0] for heading in headings}:
                    self.layout, self._delimiter = layout, delimiter
                    self._header_line, self._width = number, len(headings)
                    self._columns = self._read_header(headings)
                    return
        wanted = " or ".join(f"({', '.join(layout)})" for layout in layouts)
        found = f"It begins: {first[:80]!r}" if first else "It is empty"
        raise InputError(f"{path} needs a header with the columns {wanted}. {found}")

    def rows(self) -> Iterator[Row]:
        """Every row that is not empty or a comment."""
        reader = csv.reader(
            self._lines, delimiter=self._delimiter, skipinitialspace=True, strict=True
        )
        try:
            for cells in reader:
                row = Row(self._header_line + reader.line_num, cells)
                if not "".join(cells).strip() or cells[0].startswith("# "):
                    continue
                if "".join(cells[self._width :]).strip():
                    raise self.error(
                        row,
                        f"it has {len(cells)} cells and the header has {self._width}. "
                        "Are there decimal commas between commas?",
                    )
                if not (row.line == self._header_line + 1 and self._take_units(cells)):
                    yield row
        except csv.Error as error:
            raise self.error(Row(self._header_line + reader.line_num, []), str(error)) from error

    def text(self, row: Row, name: str) -> str:
        """A cell's text; empty where the column or the cell is absent."""
        index = self._columns[name][0] if name in self._columns else len(row.cells)
        return row.cells[index].strip() if index < len(row.cells) else ""

    def number(self, row: Row, name: str) -> float | None:
        """A cell's value in SI units, or None where it is blank."""
        if name not in self._columns:
            return None
        text = self.text(row, name)
        try:
            value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            if text.lower() in _BLANKS:
                return None
            raise self.error(row, f"'{name}' is {text!r}, not a number")
        return value * self._columns[name][1]

    def error(self, row: Row, problem: str) -> InputError:
        return InputError(f"{self.path}, line {row.line}: {problem}")

    def _take_units(self, cells: list[str]) -> bool:
        """Whether the row under the header holds units. If so, they count."""
        given = {
            name: cells[index].strip(" ()[]").lower()
            for name, (index, _) in self._columns.items()
            if _UNITS[name] and index < len(cells)
        }
        if not any(given.values()) or any(
            unit and unit not in _UNITS[n] for n, unit in given.items()
        ):
            return False
        for name, unit in (item for item in given.items() if item[1]):
            self._columns[name] = self._columns[name][0], _UNITS[name][unit]
            self.stated.add(name)
        return True

    def _read_header(self, headings: list[str]) -> dict[str, tuple[int, float]]:
        """Each known column's position, and the factor that takes it to SI."""
        header, columns = Row(self._header_line, headings), {}
        for index, (name, unit) in enumerate(map(_parse_heading, headings)):
            if name in columns:
                raise self.error(header, f"there are two columns named '{name}'")
            if name in _UNITS:
                units = _UNITS[name]
                if unit and units and unit not in units:
                    raise self.error(header, f"'{name}' is in '{unit}'; use {', '.join(units)}")
                columns[name] = (index, units.get(unit, 1.0))
                self.stated |= {name} if unit else set()
        return columns


def _parse_heading(heading: str) -> tuple[str, str]:
    """'Launch Speed (m/s)' is the column launch_speed, in m/s."""
    text = " ".join(heading.lstrip("#").lower().split())
    match = _HEADING.fullmatch(text) if len(text) < 100 else None
    if match is None:
        return text, ""
    return re.sub(r"[ -]", "_", match["name"]), match["unit"] or ""


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
