"""Where the box is in each frame of a video, and when that frame was captured."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.vision import cadence, frames, layout
from simreal_ros.vision.aruco import Image, Marker
from simreal_ros.vision.intrinsics import Intrinsics
from simreal_ros.vision.tracker import Tracker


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
    repeated = cadence.repeats(times, footage.places, rig.tracking)
    if count := repeated.sum():
        notes.append(f"left out {count} frames that repeat the one before as the box moves")
    if found := cadence.retime(times, footage.places, repeated, rig.tracking, footage.rate):
        times, rate = found
        notes.append(
            f"the video was converted from {rate:.0f} to {footage.rate:.0f} frames a second, so "
            "its frames were given their first times again"
        )
    new = ~repeated & np.r_[True, np.diff(times) > 0]
    places, pixels = footage.places[new], footage.pixels[new]
    return replace(footage, times=times[new], places=places, pixels=pixels), notes
