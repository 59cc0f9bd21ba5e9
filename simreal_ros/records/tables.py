"""The two kinds of table: one push a row, or one camera frame a row."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from simreal_ros.errors import InputError
from simreal_ros.records.push import LARGEST, Outcome, Push, TrialId
from simreal_ros.records.sheet import Row, Sheet
from simreal_ros.task import slide

_PUSHES = ("speed", "distance")
_TRIALS = ("target", "distance")
_OPTIONAL = ("target", "launch_speed", "sideways")
_FRAMES = ("trial", "t", "x", "y")

_LEAST_FRICTION, _MOST_FRICTION, _LONGEST = 0.02, 3.0, 20.0

Detection = tuple[int, float, float]  # nanoseconds, x, y


@dataclass
class Table:
    """One of ``pushes`` and ``slides`` is filled. ``blank`` lists the lines left out."""

    pushes: list[Push] = field(default_factory=list)
    slides: dict[TrialId, list[Detection]] = field(default_factory=dict)
    blank: list[int] = field(default_factory=list)


def read(path: Path, judged: bool = False) -> Table:
    """Where the rows are to be ``judged``, one with a target needs no speed.

    Without a distance it is then a miss: leaving it out would flatter the robot.
    """
    sheet, table = (
        Sheet(path, [_FRAMES, _PUSHES, _TRIALS] if judged else [_FRAMES, _PUSHES]),
        Table(),
    )
    for count, row in enumerate(sheet.rows(), 1):
        if sheet.layout == _FRAMES:
            _read_frame(sheet, row, table)
        else:
            _read_push(sheet, row, count, table, judged)
    for frames in table.slides.values():
        frames.sort()
    _question_units(sheet, table)
    return table


def _question_units(sheet: Sheet, table: Table) -> None:
    """Refuses numbers that make no sense in SI, unless the file says that they are."""
    some = [push for push in table.pushes[:1000] if push.speed and push.distance]
    if some and not sheet.stated >= set(_PUSHES):
        friction = median(float(slide.friction_for(p.speed or 0, p.distance or 1)) for p in some)
        length = median(push.distance or 0 for push in some)
        if not _LEAST_FRICTION <= friction <= _MOST_FRICTION or length > _LONGEST:
            raise InputError(
                f"{sheet.path}: in metres and m/s these slides are {length:.3g} m long, at a "
                f"friction of {friction:.2g}. Give both units in the header, as in "
                "'speed (m/s)' and 'distance (cm)'"
            )
    aimed = [
        (push.target, push.distance)
        for push in table.pushes[:1000]
        if push.target and push.distance
    ]
    if aimed and not sheet.stated >= set(_TRIALS):
        target, distance = map(median, zip(*aimed, strict=True))
        if max(target, distance) > _LONGEST:
            raise InputError(
                f"{sheet.path}: in metres these targets are {target:.3g} m away, and the slides "
                f"{distance:.3g} m long. Give both units in the header, as in 'target (cm)'"
            )
    slides = list(table.slides.values())[:1000]
    if slides and "t" not in sheet.stated and median(s[-1][0] - s[0][0] for s in slides) > 60e9:
        raise InputError(
            f"{sheet.path}: a slide lasts minutes. Give the unit in the header, as in 't (ms)'"
        )
    if slides and not sheet.stated >= {"x", "y"}:
        lengths = [math.dist(frames[0][1:], frames[-1][1:]) for frames in slides]
        frictions = [_implied_friction(frames) for frames in slides]
        if median(lengths) > _LONGEST or median(frictions) > _MOST_FRICTION:
            raise InputError(
                f"{sheet.path}: in metres these slides are {median(lengths):.3g} m long, and "
                "stop harder than friction can. Give the units in the header, as in 'x (mm)'"
            )


def _implied_friction(frames: list[Detection]) -> float:
    """The least that stops a box over this length in this time."""
    seconds = max((frames[-1][0] - frames[0][0]) * 1e-9, 1e-3)
    return 2 * math.dist(frames[0][1:], frames[-1][1:]) / seconds**2 / slide.GRAVITY


def _read_push(sheet: Sheet, row: Row, count: int, table: Table, judged: bool) -> None:
    values = {name: sheet.number(row, name) for name in (*_PUSHES, *_OPTIONAL)}
    distance, outcome = values["distance"], Outcome.STOPPED
    if judged and values["target"] is not None:
        if not distance:
            distance, outcome = None, Outcome.LOST if distance is None else Outcome.NO_MOTION
    elif values["speed"] is None or distance is None:
        table.blank.append(row.line)
        return
    try:
        table.pushes.append(
            Push(
                _trial_id(sheet.text(row, "trial") or str(count)),
                outcome,
                target=values["target"],
                speed=values["speed"],
                launch_speed=values["launch_speed"],
                distance=distance,
                sideways=values["sideways"] or 0.0,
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
