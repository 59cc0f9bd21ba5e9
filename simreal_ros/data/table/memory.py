"""Presents columns in memory, such as a pandas DataFrame, as the cells of a table."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.table import formats
from simreal_ros.data.table.grid import TOP, Grid, Row, as_text
from simreal_ros.data.table.headings import split_unit

NAME = "the table"  # in messages, where a file has its path
_BATCH = 1000  # rows


class Columns(Protocol):
    """Columns by their headings: a pandas DataFrame, or a dict of arrays or lists."""

    def items(self) -> Iterable[tuple[Any, Any]]:
        """Each heading with its column."""


def grid_of(columns: Columns) -> Grid:
    """The columns as a header and rows, which are numbered from 0 as in Python.

    An index counts as columns if it has names or holds times. A column ``q`` of vectors becomes
    ``q[0]``, ``q[1]`` and so on. Nested headings are joined by dots.
    """
    flat = [one for pair in (*_index(columns), *columns.items()) for one in _flat(*pair)]
    if len(lengths := {len(values): heading for heading, values in flat}) > 1:
        counts = listed([f"'{heading}' has {length}" for length, heading in lengths.items()])
        raise InputError(f"{NAME} needs as many rows in each column, but {counts}")
    count = max(lengths, default=0)

    def below(after: int, end: int = count) -> Iterator[Row]:
        for start in range(after + 1, end, _BATCH):
            part = slice(start, min(start + _BATCH, end))
            cells = (map(as_text, values[part].tolist()) for _, values in flat)
            yield from enumerate(map(list, zip(*cells, strict=True)), start)

    header = -1, [heading for heading, _ in flat]
    return Grid([header, *below(-1, min(count, TOP))], below, row_name="row")


def _index(columns: Columns) -> Iterator[tuple[Any, Any]]:
    index = getattr(columns, "index", None)
    headings = [heading for heading, _ in columns.items()]
    for level, name in enumerate(getattr(index, "names", ())):
        values = index.get_level_values(level)  # type: ignore[union-attr]
        if name is None and values.dtype.kind in "fmM":
            name = "datetime"  # the last resort among the names of a time
        if name is not None and name not in headings:
            yield name, values


def _flat(heading: Any, column: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    name = ".".join(filter(None, map(str, heading))) if isinstance(heading, tuple) else str(heading)
    if isinstance(column, Mapping):
        for inner, values in column.items():
            yield from _flat((name, inner), values)
        return
    try:
        values = np.asarray(column)
        values = np.array(values.tolist()) if values.dtype == object else values
    except ValueError as error:
        if not any(formats.meanings([f"{split_unit(name)[0]}[0]"])):
            return  # such as each frame's contacts, which nothing here reads
        raise InputError(f"the cells of '{name}' in {NAME} are of different lengths") from error
    if values.dtype.kind == "M":
        values = np.datetime_as_string(values.astype("datetime64[ns]"))
    elif values.dtype.kind == "m":
        name, values = f"{name} (s)", values / np.timedelta64(1, "s")
    if values.ndim == 2 and values.shape[1] > 1:
        bare, unit = split_unit(name)
        yield from ((f"{bare}[{n}]{unit and f' ({unit})'}", one) for n, one in enumerate(values.T))
    elif values.ndim and values.size == len(values):  # a setting or an image is no column
        yield name, values.ravel()
