"""Questions a table of pushes whose numbers make no sense in SI units."""

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.errors import InputError
from simreal_ros.records.push import LEAST_FRICTION, LONGEST, MOST_FRICTION
from simreal_ros.records.table.headings import Key
from simreal_ros.records.table.sheet import Sheet
from simreal_ros.task import slide

_SAMPLE = 10_000


def question(sheet: Sheet) -> None:
    """Refuses such numbers. Where the file states their units, it only says that they are odd."""
    for name in ("speed", "launch_speed"):
        speeds, distances = _pairs(sheet, name)
        if len(speeds):
            friction, length = (
                np.median(slide.friction_for(speeds, distances)),
                np.median(distances),
            )
            if not LEAST_FRICTION <= friction <= MOST_FRICTION or length > LONGEST:
                found = f"these slides are {length:.3g} m long, at a friction of {friction:.2g}"
                _object(sheet, name, found, f"'{name} (m/s)' and 'distance (cm)'")
    targets, distances = _pairs(sheet, "target")
    if len(targets):
        target, length = np.median(targets), np.median(distances)
        if max(target, length) > LONGEST or not 0.1 < target / length < 10:
            found = f"these targets are {target:.3g} m away, and the slides {length:.3g} m long"
            _object(sheet, "target", found, "'target (cm)' and 'distance (cm)'")
    offsets, distances = _pairs(sheet, "sideways")
    if len(offsets) and np.median(offsets / distances) > 1 + 1e-6:
        found = f"the box stops {np.median(offsets):.3g} m sideways, which is further than it slid"
        _object(sheet, "sideways", found, "'sideways (mm)' and 'distance (m)'")


def _pairs(sheet: Sheet, name: str) -> tuple[Floats, Floats]:
    """The sizes of a column and of the distance, in rows from all over the table that have both."""
    every = sheet.count // _SAMPLE + 1
    distances = sheet.numbers[Key("distance")][::every]
    values = abs(sheet.numbers[Key(name)][::every]) if Key(name) in sheet.numbers else 0 * distances
    both = (values > 0) & (distances > 0)
    return values[both], distances[both]


def _object(sheet: Sheet, name: str, found: str, example: str) -> None:
    if not sheet.stated >= {Key(name), Key("distance")}:
        raise InputError(
            f"{sheet.path}: in metres and m/s {found}. "
            f"Give both units in the header, as in {example}"
        )
    sheet.notes.append(f"in the units that the file states, {found}: check those units")
