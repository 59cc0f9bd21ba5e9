"""The cells of a text file or a workbook, as text, a row at a time."""

import csv
import datetime
import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from simreal_ros.common.errors import InputError
from simreal_ros.common.text import check_size, read_lines

MAX_BYTES = 2**29
TOP = 300  # lines that are looked at before the table is read
_DELIMITERS = ",;\t| "
_SPACED_CELL = re.compile(r'"([^"]*)"|(\S+(?:\s+[(\[][^)\]]*[)\]])?)')  # with its unit, if any

Row = tuple[int, list[str]]  # the line's number, and its cells


class Grid(NamedTuple):
    """One way to read a file as cells: by one delimiter, or by one worksheet.

    Attributes:
        top: Its first rows, among which the header is looked for.
        below: Gives the rows after a line. Of all a text file's grids, only one can be read, once.
        worksheet: The worksheet's name, in a workbook.
        spaced: Whether spaces separate the cells, so that an empty one leaves no trace.
        row_name: What a message calls a row. A header that is not among them has the number -1.
    """

    top: list[Row]
    below: Callable[[int], Iterator[Row]]
    worksheet: str = ""
    spaced: bool = False
    row_name: str = "line"


def grids(path: Path) -> AbstractContextManager[list[Grid]]:
    """Opens a text file or a workbook, and gives each way to read it, the likeliest first."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{path}: {suffix} files are not read. Save it as .xlsx or .csv")
    return _workbook(path) if suffix in (".xlsx", ".xlsm") else _text(path)


@contextmanager
def _text(path: Path) -> Iterator[list[Grid]]:
    with closing(read_lines(path, MAX_BYTES)) as lines:
        first = list(itertools.islice(lines, TOP))

        def below(delimiter: str, line: int) -> Iterator[Row]:
            return _split(path, itertools.chain(first[line:], lines), delimiter, line, strict=True)

        found = []
        for delimiter in _DELIMITERS:
            top: list[Row] = []
            with suppress(InputError):  # a fault counts only under the right delimiter
                top.extend(_split(path, first, delimiter, 0, strict=False))
            found.append(Grid(top, partial(below, delimiter), spaced=delimiter == " "))
        yield found


def _split(
    path: Path, lines: Iterable[str], delimiter: str, after: int, strict: bool
) -> Iterator[Row]:
    if delimiter == " ":
        for number, line in enumerate(lines, after + 1):
            yield number, [quoted or bare for quoted, bare in _SPACED_CELL.findall(line)]
        return
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            yield after + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {after + reader.line_num}: {error}") from error


@contextmanager
def _workbook(path: Path) -> Iterator[list[Grid]]:
    import openpyxl  # slow to import

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles that it would not save
        with _as_workbook(path), zipfile.ZipFile(path) as archive:
            check_size(path, sum(part.file_size for part in archive.infolist()), MAX_BYTES)
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            yield [
                Grid(
                    list(itertools.islice(_rows(path, sheet, 0), TOP)),
                    partial(_rows, path, sheet),
                    sheet.title,
                )
                for sheet in sorted(book.worksheets, key=lambda sheet: sheet is not book.active)
            ]


def _rows(path: Path, sheet: Any, after: int) -> Iterator[Row]:
    with _as_workbook(path):
        sheet.reset_dimensions()  # some programs state too few rows
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if number > after:
                yield number, list(map(as_text, values))


@contextmanager
def _as_workbook(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise InputError(f"{path} cannot be read as a workbook: {error}") from error


def as_text(value: object) -> str:
    """A stored value as a cell's text."""
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    text = "" if value is None else str(value)
    # A stored 1.615 is no thousand, and with a fourth decimal cannot be taken for one.
    return f"{text}0" if isinstance(value, float) and re.search(r"\.\d{3}$", text) else text
