"""Headers of several rows, as Motive and Tracker export them, put into one."""

import itertools
from collections.abc import Iterable

from simreal_ros.records.table.grid import Row


def flattened(above: list[Row], header: list[str]) -> list[str]:
    """``header``, with what the rows ``above`` it say of each column."""
    rows = [cells for _, cells in above if any(cells)]
    if any(cells[0].strip() == "Format Version" for cells in rows):
        return _motive(rows, header)
    if rows and [cell.strip().lower() for cell in header].count("x") > 1:
        return _tracker(rows[-1], header)
    return header


def _motive(rows: list[list[str]], header: list[str]) -> list[str]:
    """Above each axis stand its asset's type and name, and 'Position' or 'Rotation'."""
    settings = next(cells for cells in rows if cells[0].strip() == "Format Version")
    unit = dict(itertools.pairwise(settings)).get("Length Units")
    types, names = (
        dict(enumerate(next((cells for cells in rows if label in cells[:2]), [])))
        for label in ("Type", "Name")
    )
    wanted = "Rigid Body" if "Rigid Body" in types.values() else "Marker"
    headings = header[:2]
    for index, (axis, part) in enumerate(zip(header[2:], rows[-1][2:], strict=False), 2):
        heading = f"{names.get(index, '')}.{part}.{axis}"
        if types.get(index, wanted) != wanted:
            heading += f" of a {types[index]}"
        headings.append(f"{heading} ({unit})" if unit and part == "Position" else heading)
    return headings + header[len(headings) :]


def _tracker(names: list[str], header: list[str]) -> list[str]:
    """Each track's name stands above the first of its columns. The first column is the time."""
    padded = [*names, *[""] * len(header)][1 : len(header)]
    owners: Iterable[str] = itertools.accumulate(padded, lambda last, name: name.strip() or last)
    pairs = zip(owners, header[1:], strict=True)
    return header[:1] + [f"{owner}.{name}" if owner and name else name for owner, name in pairs]
