"""Lays out the joints' messages that ``ros2 topic echo --csv`` and ``rostopic echo -p`` print.

Both flatten a message into a row, whose cells shift with the number of joints that it names. That
varies where an arm and its gripper share a topic. Here each joint of each message gets a row.
"""

import itertools
import re
from collections.abc import Iterable, Iterator

from simreal_ros.data.table import formats
from simreal_ros.data.table.cells import BLANKS, NUMERIC
from simreal_ros.data.table.grid import Grid, Row
from simreal_ros.data.table.headings import tidy

# What follows a message's names: '[]' marks a value for each joint, '1' a whole number, and '...'
# anything. ROS 2 prints no header, and one empty cell for an empty array.
_ROS2 = (
    "position[] velocity[] effort[]",  # JointState
    "position_command[] [] [] [] 1 1 position[] velocity[] [] effort[] 1 1 [] ...",  # a controller
)
_ROS1 = re.compile(
    r"time,field.header.seq,field.header.stamp,field.header.frame_id,field.(joint_)?names?0,.*",
    re.I,
)
_QUANTITIES = ("position", "velocity", "effort", "position_command")


def unpacked(grid: Grid) -> Grid | None:
    """The grid as a table with a ``joint`` column, or None if it holds no such messages."""
    line, first = next((row for row in grid.top if sum(map(bool, row[1])) > 3), (0, []))
    ros1 = bool(_ROS1.fullmatch(",".join(map(tidy, first))))
    layouts = _ros1_layouts(first) if ros1 else _ROS2
    after = line if ros1 else line - 1
    if grid.spaced or not (ros1 or _joints(first, ros1, layouts)):
        return None

    def rows(lines: Iterable[Row]) -> Iterator[Row]:
        for number, cells in lines:
            if number > after and any(cells):  # what is no message is noted as a missing value
                yield from ((number, row) for row in _joints(cells, ros1, layouts) or [["nan"]])

    top = [(-1, ["t (ns)", "joint", *_QUANTITIES]), *rows(grid.top)]
    sound = any(row[2:] and row[2] for _, row in top[1:])  # it has a position
    return grid._replace(top=top, below=lambda _: rows(grid.below(after))) if sound else None


def _ros1_layouts(header: list[str]) -> tuple[str, ...]:
    """The header is of the first message, and leaves out the arrays that were empty in it."""
    fields = []
    for heading, meaning in zip(header[4:], formats.meanings(header[4:]), strict=True):
        name = meaning.key.name if meaning else ""
        if heading.lower().endswith("time_from_start"):
            fields.append("1")
        elif name != "joint" and re.search(r"\D0$", heading):
            fields.append(f"{name}[]")
    layout = " ".join(fields)
    return (f"{layout} ...",) if "1" in fields else (layout, f"{''.join(fields[:1])} [] []")


def _joints(cells: list[str], ros1: bool, layouts: Iterable[str]) -> list[list[str]]:
    """A row for each joint of a message, or none if the cells fit no layout."""
    cells = [cell.strip() for cell in cells]
    if len(cells) < 5:
        return []
    whole, part, third = (cell.removesuffix(".0") for cell in cells[:3])
    if ros1:
        time, rest = whole if third == "0" else third, cells[4:]
    elif re.fullmatch(r"\d+,\d{1,9}", f"{whole},{part}") and not NUMERIC.fullmatch(third):
        time, rest = whole + part.zfill(9), cells[3:]
    else:
        return []
    # A value has a decimal point, so a whole number may be a name.
    names = list(itertools.takewhile(str.isdecimal if rest[0].isdecimal() else _is_word, rest))
    for layout in layouts if names else ():
        if arrays := _arrays(rest[len(names) :], layout, len(names)):
            columns = (arrays.get(f"{name}[]", [""] * len(names)) for name in _QUANTITIES)
            return [[time, *row] for row in zip(names, *columns, strict=True)]
    return []


def _is_word(cell: str) -> bool:
    text = cell.lower().lstrip("-")
    return text not in (*BLANKS, "inf") and not re.fullmatch(r"\W*\d[\W\de]*", text)


def _arrays(cells: list[str], layout: str, count: int) -> dict[str, list[str]]:
    """The arrays that are not empty, each of ``count`` cells. There are none if it does not fit."""
    arrays: dict[str, list[str]] = {}
    remaining = iter(cells)
    for field in layout.split():
        if field == "...":
            return arrays
        first = next(remaining, "")
        if field == "1" and not first.isdecimal():
            return {}
        if field != "1" and first:
            arrays[field] = [first, *itertools.islice(remaining, count - 1)]
            if sum(map(bool, arrays[field])) < count:
                return {}
    return {} if any(remaining) else arrays
