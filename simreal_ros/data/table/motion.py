"""Reads a table of a motion to play: ``t``, and a ``JOINT.command`` for each joint."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Interface
from simreal_ros.data.table.grid import grids
from simreal_ros.data.table.headings import Key
from simreal_ros.data.table.quantities import INTERFACE_UNITS, VOCABULARY
from simreal_ros.data.table.sheet import Found, Sheet, find, first_sheet, no_header

_T = Key("t")
_POSITIONS = ("command", "position_command")


class CommandTable(NamedTuple):
    """Commanded positions in rad or m, with a column for each name, at seconds from the first."""

    names: tuple[str, ...]
    times: Floats
    positions: Floats
    notes: list[str]


def read_commands(path: Path) -> CommandTable:
    """Reads the commands, and no other column. An arm will follow them, so nothing is mended.

    Raises:
        InputError: The header lacks those columns, a command is not a position, a cell is empty,
            or the times do not increase.
    """
    with grids(path) as readings:
        sheets = (Sheet.under_header(path, grid, _is_header) for grid in readings)
        if not (sheet := first_sheet(filter(None, sheets))):
            cure = "Name them so, as `simreal design` does"
            raise no_header(path, readings, {}, ["t, JOINT.command"], cure)
        sheet.read(_columns(sheet.headings), VOCABULARY)
    keys = [key for key in sheet.numbers if key != _T]
    for key in keys:
        unit = sheet.layout[key].unit
        if unit and not INTERFACE_UNITS[Interface.POSITION].factor(unit):
            raise sheet.error(sheet.header_line, f"'{key}' is in {unit}, and must be a position")
        if sum(other.owner == key.owner for other in keys) > 1:
            raise sheet.error(sheet.header_line, f"'{key.owner}' has two columns of commands")
    for key, values in sheet.numbers.items():
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            raise sheet.error(sheet.line(row), f"'{key}' has no value")
    if sheet.count < 2:
        raise InputError(f"{path} needs at least two rows to make a motion")
    times = sheet.numbers[_T]
    for row in (np.flatnonzero(np.diff(times) <= 0) + 1).tolist():
        raise sheet.error(sheet.line(row), "'t' must increase from row to row, in a single motion")
    positions = np.column_stack([sheet.numbers[key] for key in keys])
    return CommandTable(tuple(key.owner for key in keys), times - times[0], positions, sheet.notes)


def _columns(headings: list[str]) -> Found:
    found = find(headings, VOCABULARY, {}).items()
    return {key: one for key, one in found if key == _T or (key.owner and key.name in _POSITIONS)}


def _is_header(headings: list[str]) -> bool:
    return _T in (found := _columns(headings)) and len(found) > 1
