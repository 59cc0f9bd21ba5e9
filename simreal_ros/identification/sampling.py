"""Between a recording's times and an engine's steps."""

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.records.series import Signal


def held(signal: Signal, times: Floats) -> Floats:
    """The latest value at each time, or else the first."""
    return signal.values[np.maximum(np.searchsorted(signal.times, times, "right") - 1, 0)]


def per_step(signal: Signal, step: float, count: int, delay: float) -> Floats:
    """The mean of the held values over each step, so that it changes smoothly with the delay."""
    ends = np.arange(count + 1) * step - delay
    times = np.r_[
        min(ends[0], signal.times[0]) - 1, signal.times, max(ends[-1], signal.times[-1]) + 1
    ]
    areas = np.r_[0, np.cumsum(np.diff(times) * np.r_[signal.values[0], signal.values])]
    return np.asarray(np.diff(np.interp(ends, times, areas)) / step)


def sampled(rows: Floats, step: float, times: Floats) -> Floats:
    """Interpolates rows that are ``step`` apart."""
    places = times / step
    before = np.minimum(places.astype(int), len(rows) - 2)
    return np.asarray(rows[before] + (places - before)[:, None] * (rows[before + 1] - rows[before]))


def interpolated(times: Floats, known: Floats, rows: Floats) -> Floats:
    return np.column_stack([np.interp(times, known, column) for column in rows.T])
