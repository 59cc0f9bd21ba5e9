"""Where the box is in each frame of a video, and when that frame was captured."""

import itertools
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simreal_ros.camera import frames
from simreal_ros.camera.aruco import Marker
from simreal_ros.camera.frames import Image
from simreal_ros.camera.intrinsics import Intrinsics
from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.sections import Tracking
from simreal_ros.pushing.tracking import layout
from simreal_ros.pushing.tracking.tracker import Tracker

# MERGED Recovers when a video's frames were captured, from how the box moves in them.
# MERGED A recorder that falls behind writes its last frame again, and the other frames keep their
# MERGED times.
# MERGED An editor that changes the frame rate also repeats or skips frames, but gives each the time
# MERGED of the
# MERGED nearest new tick, up to a frame off. Compression leaves no two frames equal, and a box at
# MERGED rest looks
# MERGED the same anyway, so both are told from the track: a moving box neither halts nor jerks.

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


def repeats(times: Floats, places: Floats, tracking: Tracking) -> NDArray[np.bool_]:
    """Which frames show a moving box where the frame before did."""
    steps = np.diff(places, axis=0)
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


def jerk(times: Floats, places: Floats, tracking: Tracking) -> float:
    """How far a few frames of one slide lie from a parabola once it slows: the rms, in metres."""
    fastest = np.argmax(np.linalg.norm(np.diff(places, axis=0), axis=1) / np.diff(times))
    windows = fastest + _windows(places[fastest:], tracking)
    residuals = _residuals(times[windows], places[windows])
    return float(np.sqrt(np.mean(residuals**2))) if len(windows) else 0.0


def retime(
    times: Floats, places: Floats, repeated: NDArray[np.bool_], tracking: Tracking, file_rate: float
) -> tuple[Floats, float] | None:
    """The times of capture and the camera's rate, if the video was converted from another rate.

    Each of the usual rates is tried at every phase. The right one makes the track smooth, and
    gives each repeat the tick of the frame before it.
    """
    windows = np.flatnonzero(~repeated)[_windows(places[~repeated], tracking)]
    if len(windows) < _FEWEST_WINDOWS:
        return None
    again = np.flatnonzero(repeated)
    fits = []
    for rate in (rate for rate in _RATES if rate < _FASTEST * file_rate):
        ticks = np.floor(times * rate + _PHASES[:, None])
        rough = _roughness(ticks[:, windows], places[windows])
        costs = rough + _UNEXPLAINED * (ticks[:, again] != ticks[:, again - 1]).sum(axis=1)
        best = costs.argmin()
        fits.append((costs[best], rough[best], rate, _PHASES[best]))
    least, roughness, rate, phase = min(fits, default=(np.inf, np.inf, 0, 0))
    improvement = _roughness(times[windows], places[windows]) - roughness
    if not improvement > max(_CLEARLY, _CLEARLY_EACH * len(windows)):
        return None
    for cost, _, other, _ in fits:
        if cost < least + _ALIKE and abs(other / rate - 1) > 0.01:
            raise InputError(
                f"the video was converted from {rate:.0f} or {other:.0f} frames a second, and its "
                "slides are too few to tell which: use the camera's own file"
            )
    return np.floor(times * rate + phase) / rate, rate


def _windows(places: Floats, tracking: Tracking) -> NDArray[np.intp]:
    """Each row is a few frames in a row, before each of which the box has moved."""
    moved = np.r_[False, np.linalg.norm(np.diff(places, axis=0), axis=1) > 2 * tracking.still]
    windows = np.arange(len(places) - _WINDOW + 1)[:, None] + np.arange(_WINDOW)
    return np.asarray(windows[moved[windows].all(axis=1)])


def _roughness(times: Floats, places: Floats) -> Floats:
    """The sum of the windows' log residuals, in which the jerk of a launch has little weight."""
    return np.asarray(np.log(_residuals(times, places) + _SMOOTH).sum(axis=-1))


def _residuals(times: Floats, places: Floats) -> Floats:
    """Each window's third divided difference, with the weights scaled to unit length.

    Two frames at one time are infinitely rough.
    """
    apart = times[..., :, None] - times[..., None, :] + np.eye(_WINDOW)
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = 1 / apart.prod(axis=-1)
        weights /= np.linalg.norm(weights, axis=-1, keepdims=True)
    residuals = np.linalg.norm((weights[..., None] * places).sum(axis=-2), axis=-1)
    return np.where(np.isnan(residuals), np.inf, residuals)


@dataclass(frozen=True)
class Footage:
    """The arrays have a row for each frame that shows the box."""

    times: Floats
    places: Floats
    pixels: Floats
    marker_scale: float  # the tracker's, near the sheet
    frames: int
    rate: float  # the file's, on average
    image: Image  # one with the most markers
    markers: list[Marker]


def watch(path: Path, rig: Rig, intrinsics: Intrinsics | None, sheet_scale: float) -> Footage:
    tracker = Tracker(_by_the_sheet(rig, sheet_scale), intrinsics, recheck=0, any_way_up=True)
    rows, times = [], []
    problems: Counter[str] = Counter()
    backdrop: tuple[Image, list[Marker]] | None = None
    for time, gray in frames.read_video(path):
        times.append(time)
        if (pose := tracker.track(gray, time)) is None:
            problems[tracker.problem] += 1
            continue
        if backdrop is None or len(tracker.markers) > len(backdrop[1]):
            backdrop = gray, tracker.markers
        (pixel,) = (m.corners.mean(axis=0) for m in tracker.markers if m.id == layout.BOX_ID)
        rows.append((time, pose.x, pose.y, *pixel, tracker.marker_scale))
    if not times:
        raise InputError(f"{path} is neither a picture nor a video that OpenCV can read")
    if backdrop is None:
        raise InputError(f"the box was not found in {path}: {problems.most_common(1)[0][0]}")
    table, rate = np.array(rows), (len(times) - 1) / (float(np.ptp(times)) or 1)
    places, away = sheet_scale * table[:, 1:3], np.abs(table[:, 1])
    scale = float(np.median(table[away <= np.quantile(away, 0.25), 5]))
    return Footage(table[:, 0], places, table[:, 3:5], scale, len(times), rate, *backdrop)


def _by_the_sheet(rig: Rig, scale: float) -> Rig:
    """The rig in the units of a sheet that was printed at ``scale``, for the tracker to use."""
    markers = replace(
        rig.markers, box_size=layout.box_marker_size(rig) / scale, cut_line=layout.cut_line(rig)
    )
    box = replace(rig.box, size=[side / scale for side in rig.box.size])
    return replace(rig, markers=markers, box=box)


def as_captured(footage: Footage, rig: Rig) -> tuple[Footage, list[str]]:
    """Each picture once, at its time of capture; and notes on what that took."""
    times, notes = footage.times, []
    repeated = repeats(times, footage.places, rig.tracking)
    if count := repeated.sum():
        notes.append(f"left out {count} frames that repeat the one before as the box moves")
    if found := retime(times, footage.places, repeated, rig.tracking, footage.rate):
        times, rate = found
        notes.append(
            f"the video was converted from {rate:.0f} to {footage.rate:.0f} frames a second, so "
            "its frames were given their first times again"
        )
    new = ~repeated & np.r_[True, np.diff(times) > 0]
    places, pixels = footage.places[new], footage.pixels[new]
    return replace(footage, times=times[new], places=places, pixels=pixels), notes
