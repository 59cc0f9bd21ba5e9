"""Between a recording's times and an engine's steps."""

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.records.series import Signal


def held(signal: Signal, times: Floats) -> Floats:
    """The latest value at each time, or else the first."""
    return signal.values[np.maximum(np.searchsorted(signal.times, times, "right") - 1, 0)]


def sampled(rows: Floats, step: float, times: Floats) -> Floats:
    """Interpolates rows that are ``step`` apart."""
    places = times / step
    before = np.minimum(places.astype(int), len(rows) - 2)
    return np.asarray(rows[before] + (places - before)[:, None] * (rows[before + 1] - rows[before]))


def interpolated(times: Floats, known: Floats, rows: Floats) -> Floats:
    return np.column_stack([np.interp(times, known, column) for column in rows.T])
