"""The two kinds of table: one push a row, or one camera frame a row."""

from dataclasses import dataclass, field
from pathlib import Path

from simreal_ros.errors import InputError
from simreal_ros.records.push import LARGEST, Push, TrialId
from simreal_ros.records.sheet import Row, Sheet

_PUSHES = ("speed", "distance")
_FRAMES = ("trial", "t", "x", "y")

Sighting = tuple[int, float, float]  # nanoseconds, x, y


@dataclass
class Table:
    """One of ``pushes`` and ``slides`` is filled. ``blank`` lists the lines left out."""

    pushes: list[Push] = field(default_factory=list)
    slides: dict[TrialId, list[Sighting]] = field(default_factory=dict)
    blank: list[int] = field(default_factory=list)


def read(path: Path) -> Table:
    sheet, table = Sheet(path, [_FRAMES, _PUSHES]), Table()
    for count, row in enumerate(sheet.rows(), 1):
        if sheet.layout == _PUSHES:
            _read_push(sheet, row, count, table)
        else:
            _read_frame(sheet, row, table)
    for frames in table.slides.values():
        frames.sort()
    return table


def _read_push(sheet: Sheet, row: Row, count: int, table: Table) -> None:
    values = {name: sheet.number(row, name) for name in (*_PUSHES, "target", "launch_speed")}
    if values["speed"] is None or values["distance"] is None:
        table.blank.append(row.line)
        return
    try:
        table.pushes.append(
            Push(
                _trial_id(sheet.text(row, "trial") or str(count)),
                target=values["target"],
                speed=values["speed"],
                launch_speed=values["launch_speed"],
                distance=values["distance"],
            )
        )
    except InputError as error:
        raise sheet.error(row, str(error)) from error


def _read_frame(sheet: Sheet, row: Row, table: Table) -> None:
    trial = sheet.text(row, "trial")
    time, x, y = (sheet.number(row, name) for name in "txy")
    if not trial or time is None or x is None or y is None:
        table.blank.append(row.line)
    elif max(abs(x), abs(y)) > LARGEST or abs(time) > 1e10:
        raise sheet.error(row, "'t', 'x' or 'y' is too large for seconds and metres")
    else:
        table.slides.setdefault(_trial_id(trial), []).append((round(time * 1e9), x, y))


def _trial_id(text: str) -> TrialId:
    """A whole number where the text is one, as in '7' or a spreadsheet's '7.0'."""
    digits = text.removesuffix(".0").removesuffix(",0")
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 19 else text
