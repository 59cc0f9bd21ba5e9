"""Writes a table that a spreadsheet may open."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator

from simreal_ros.common.documents import Document

_BATCH = 1000


def table(rows: Iterable[Document]) -> Iterator[bytes]:
    """Yields the rows as CSV, a part at a time. All must have the keys of the first."""
    remaining, begun = iter(rows), False
    while batch := list(itertools.islice(remaining, _BATCH)):
        text = io.StringIO()
        writer = csv.writer(text)
        if not begun:
            writer.writerow(map(_cell, batch[0]))
        writer.writerows(map(_cell, row.values()) for row in batch)
        begun = True
        yield text.getvalue().encode(errors="replace")


def _cell(value: object) -> object:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value
