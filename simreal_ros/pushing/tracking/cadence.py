"""Recovers when a video's frames were captured, from how the box moves in them.

A recorder that falls behind writes its last frame again, and the other frames keep their times. An
editor that changes the frame rate also repeats or skips frames, but gives each the time of the
nearest new tick, up to a frame off. Compression leaves no two frames equal, and a box at rest looks
the same anyway, so both are detected from the track: a moving box neither halts nor jerks.

``times`` are seconds, and ``positions`` has the box's x and y in each frame, in metres.
"""

import itertools

import numpy as np
from numpy.typing import NDArray

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.sections import Tracking

_RATES = (10, 12, 15, 20, 24 / 1.001, 24, 25, 30 / 1.001, 30, 48, 50, 60 / 1.001, 60, 100, 120, 240)
_PHASES = np.arange(0.5, 60) / 60
_HELD = 0.2  # a repeat's step, over those before and after it
_WINDOW = 4  # frames: one more than a parabola needs
_FEWEST_WINDOWS = 3
_SMOOTH = 1e-4  # m; a track is never asked to be smoother
_FASTEST = 2.6  # the camera's rate over the file's, as from 60 to 24
# In units of roughness: what a timing must gain on the file's, in all and for each window; what a
# repeat costs it that it does not explain; and the difference within which two are alike.
_CLEARLY, _CLEARLY_EACH, _UNEXPLAINED, _ALIKE = 4.6, 0.2, 2.0, 1.0


def repeats(times: Floats, positions: Floats, tracking: Tracking) -> NDArray[np.bool_]:
    """Which frames show a moving box where the frame before did."""
    steps = np.diff(positions, axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    repeated = np.zeros(len(times), bool)
    moving = np.flatnonzero(lengths > 2 * tracking.still)
    for before, after in itertools.pairwise(moving):
        repeated[before + 2 : after + 1] = (
            times[after] - times[before + 1] < tracking.settle
            and steps[before] @ steps[after] > 0
            and (lengths[before + 1 : after] < _HELD * lengths[[before, after]].min()).all()
        )
    return repeated


def jerk(times: Floats, positions: Floats, tracking: Tracking) -> float:
    """How far a few frames of one slide lie from a parabola once it slows: the rms, in metres."""
    fastest = np.argmax(np.linalg.norm(np.diff(positions, axis=0), axis=1) / np.diff(times))
    windows = fastest + _windows(positions[fastest:], tracking)
    residuals = _residuals(times[windows], positions[windows])
    return float(np.sqrt(np.mean(residuals**2))) if len(windows) else 0.0


def retime(
    times: Floats,
    positions: Floats,
    repeated: NDArray[np.bool_],
    tracking: Tracking,
    file_rate: float,
) -> tuple[Floats, float] | None:
    """The times of capture and the camera's rate, if the video was converted from another rate.

    Each of the usual rates is tried at every phase. The right one makes the track smooth, and gives
    each repeat the tick of the frame before it. Raises InputError if two rates fit alike.
    """
    windows = np.flatnonzero(~repeated)[_windows(positions[~repeated], tracking)]
    if len(windows) < _FEWEST_WINDOWS:
        return None
    again = np.flatnonzero(repeated)
    fits = []
    for rate in (rate for rate in _RATES if rate < _FASTEST * file_rate):
        ticks = np.floor(times * rate + _PHASES[:, None])
        rough = _roughness(ticks[:, windows], positions[windows])
        costs = rough + _UNEXPLAINED * (ticks[:, again] != ticks[:, again - 1]).sum(axis=1)
        best = costs.argmin()
        fits.append((costs[best], rough[best], rate, _PHASES[best]))
    least, roughness, rate, phase = min(fits, default=(np.inf, np.inf, 0, 0))
    improvement = _roughness(times[windows], positions[windows]) - roughness
    if not improvement > max(_CLEARLY, _CLEARLY_EACH * len(windows)):
        return None
    for cost, _, other, _ in fits:
        if cost < least + _ALIKE and abs(other / rate - 1) > 0.01:
            raise InputError(
                f"the video was converted from {rate:.0f} or {other:.0f} frames a second, and its "
                "slides are too few to tell which: use the camera's own file"
            )
    return np.floor(times * rate + phase) / rate, rate


def _windows(positions: Floats, tracking: Tracking) -> NDArray[np.intp]:
    """Each row is a few frames in a row, before each of which the box has moved."""
    moved = np.r_[False, np.linalg.norm(np.diff(positions, axis=0), axis=1) > 2 * tracking.still]
    windows = np.arange(len(positions) - _WINDOW + 1)[:, None] + np.arange(_WINDOW)
    return np.asarray(windows[moved[windows].all(axis=1)])


def _roughness(times: Floats, positions: Floats) -> Floats:
    """The sum of the windows' log residuals, in which the jerk of a launch has little weight."""
    return np.asarray(np.log(_residuals(times, positions) + _SMOOTH).sum(axis=-1))


def _residuals(times: Floats, positions: Floats) -> Floats:
    """Each window's third divided difference, with the weights scaled to unit length.

    Two frames at one time are infinitely rough.
    """
    apart = times[..., :, None] - times[..., None, :] + np.eye(_WINDOW)
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = 1 / apart.prod(axis=-1)
        weights /= np.linalg.norm(weights, axis=-1, keepdims=True)
    residuals = np.linalg.norm((weights[..., None] * positions).sum(axis=-2), axis=-1)
    return np.where(np.isnan(residuals), np.inf, residuals)
