"""The clock of a table with one instant a row."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arrays import Floats
from simreal_ros.records.table.headings import Key
from simreal_ros.records.table.series_columns import T
from simreal_ros.records.table.sheet import Sheet

_EPOCH = 1e9, 4e9  # s since 1970: from 2001 to 2096
_LATEST = 1e10
_FEWEST = 5  # samples in a trial


def seconds(sheet: Sheet) -> Floats:
    """Each row's time. A message's own stamp is nearer the truth than when it was logged."""
    times = _in_seconds(sheet, T) if T in sheet.numbers else None
    for key in [key for key in sheet.numbers if key.name == "sec"]:
        stamps = _in_seconds(sheet, key)
        if (nanoseconds := sheet.numbers.get(Key("nanosec", key.owner))) is not None:
            stamps += nanoseconds * 1e-9
            sheet.stated.add(key)
        given = stamps[~np.isnan(stamps)]
        if times is None or (len(given) > 1 and np.mean(np.diff(given) > 0) > 0.9):
            times = stamps
            sheet.stated = sheet.stated | {T} if key in sheet.stated else sheet.stated
        else:
            sheet.notes.append("the messages' own stamps do not advance, so the log's time is used")
    assert times is not None
    if (late := (times > _LATEST) | (times < -_LATEST)).any():
        problem = "'t' is too large for seconds. Give its unit in the header, as in 't (ns)'"
        raise sheet.error(sheet.line(int(late.argmax())), problem)
    return times


def _in_seconds(sheet: Sheet, key: Key) -> Floats:
    """A count since 1970 shows its unit by its size."""
    times = sheet.numbers[key]
    if key not in sheet.stated and len(times):
        least, most = np.fmin.reduce(times), np.fmax.reduce(times)
        for unit, size in (("ms", 1e3), ("us", 1e6), ("ns", 1e9)):
            if _EPOCH[0] * size < least and most < _EPOCH[1] * size:
                times /= size
                sheet.stated.add(key)
                sheet.notes.append(f"the times were read as {unit} since 1970")
    return times


def split_at_restarts(
    times: Floats, rows: NDArray[np.integer[Any]]
) -> list[NDArray[np.integer[Any]]]:
    """Cuts where the clock starts again. Rows that are merely out of order stay together."""
    own = times[rows]
    cuts = np.flatnonzero(own[1:] < own[:-1]) + 1
    if not len(cuts) or np.median(np.diff([0, *cuts, len(rows)])) < _FEWEST:
        return [rows]
    spans = [(np.fmin.reduce(part), np.fmax.reduce(part)) for part in np.split(own, cuts)]
    restarts = [
        cut
        for cut, (a, b) in zip(cuts, itertools.pairwise(spans), strict=True)
        if min(a[1], b[1]) - max(a[0], b[0]) > 0.5 * min(a[1] - a[0], b[1] - b[0]) > 0
    ]
    return np.split(rows, restarts)
