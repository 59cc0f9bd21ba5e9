"""Turns a video of slides into a table of frames, and says what may be wrong with it."""

import bisect
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np

from simreal_ros.camera import frames
from simreal_ros.camera.aruco import Marker
from simreal_ros.camera.frames import Image
from simreal_ros.camera.intrinsics import Intrinsics
from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, NotEnoughEvidence
from simreal_ros.pushing import slide
from simreal_ros.pushing.measurement.meter import Meter
from simreal_ros.pushing.measurement.segmenter import Detection
from simreal_ros.pushing.records.push import Push
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.tracking import cadence, layout, systematic
from simreal_ros.pushing.tracking.tracker import Tracker

_COLOURS = [(30, 64, 200), (168, 95, 31), (92, 127, 27), (160, 50, 150), (20, 140, 220)]  # BGR

# No box on a table has less. Footage in slow motion seems to.
_LEAST_PLAUSIBLE_FRICTION = 0.04
_DOWN_THE_LANE = 0.7  # the fraction of a slide's length that is along x


@dataclass(frozen=True)
class Filming:
    """What a video's file cannot say about itself. Raises InputError for a value out of range.

    Attributes:
        slow_motion: The capture rate over the playback rate.
        readout: Seconds that a rolling shutter takes over a frame, or None if unknown.
        sheet_scale: The sheet's printed size over its right one.
    """

    slow_motion: float = 1.0
    readout: float | None = None
    sheet_scale: float = 1.0

    def __post_init__(self) -> None:
        for option, value, low, high, example in (
            ("--slow-motion", self.slow_motion, 0.1, 1000, "8 for 240 frames played at 30"),
            ("--readout", self.readout or 0, -0.1, 0.1, "0.03 for 30 ms"),
            ("--sheet-scale", self.sheet_scale, 0.25, 4, "0.94 for 94%"),
        ):
            if not low <= value <= high:
                raise InputError(
                    f"{option} is {value:g}, and must be from {low} to {high}: {example}"
                )


@dataclass(frozen=True)
class TrackedSlide:
    """One free slide in a video: its measurement, and the box on the lane and in the picture."""

    push: Push
    detections: list[Detection]
    pixels: Floats

    @property
    def friction(self) -> float:
        """The friction coefficient that this slide alone implies."""
        return float(slide.friction_for(self.push.launch_speed or 0, self.push.distance or 0))


@dataclass(frozen=True)
class TrackedVideo:
    """The slides in a video, and how far to trust them.

    Attributes:
        frames: How many frames the video has.
        detections: How many of them show the box.
        picture: A PNG by which a user checks what was tracked.
        notes: Warnings for the user.
        systematic_error: The fraction by which the camera may put every slide's friction off.
    """

    slides: list[TrackedSlide]
    frames: int
    detections: int
    picture: bytes  # PNG
    notes: list[str]
    systematic_error: float

    def table(self) -> str:
        """The frames as CSV. Each row has the systematic error too, unless that is negligible."""
        more, error = "", ""
        if self.systematic_error > systematic.NEGLIGIBLE:
            more, error = ",systematic_error", f",{self.systematic_error:.4f}"
        rows = [
            f"{number},{stamp * 1e-9:.6f},{x:.6f},{y:.6f}{error}"
            for number, one in enumerate(self.slides, 1)
            for stamp, x, y in one.detections
        ]
        return "\n".join([f"trial,t,x,y{more}", *rows, ""])


@dataclass(frozen=True)
class _Footage:
    """Where the box is in a video. The arrays have a row for each frame that shows it."""

    times: Floats
    positions: Floats
    pixels: Floats
    marker_scale: float  # the tracker's, near the sheet
    frames: int
    rate: float  # the file's, on average
    image: Image  # one with the most markers
    markers: list[Marker]


def track(path: Path, rig: Rig, intrinsics: Intrinsics | None, filming: Filming) -> TrackedVideo:
    """Find the free slides down the lane in a video. Carrying the box back is not one.

    Args:
        path: The video.
        rig: The rig that the markers were printed for.
        intrinsics: The camera's calibration. Without one, a typical lens is assumed.
        filming: How the video was made.

    Raises:
        InputError: If the file is no video, never shows the box, or has frame times that cannot be
            recovered.
        NotEnoughEvidence: If the box never slides freely to rest.
    """
    seen = _locate_box(path, rig, intrinsics, filming.sheet_scale)
    footage, notes = _as_captured(seen, rig)
    footage = replace(footage, times=footage.times / filming.slow_motion)
    of_scale = _scale_error(footage, rig, filming.sheet_scale, notes)
    slides, left_out = _slides(footage, rig, (filming.readout or 0) * _rows(footage))
    if not slides:
        never = (
            f"the box is in {len(seen.times)} of {seen.frames} frames of {path}, but never "
            "slides freely to rest along the sheet's arrow"
        )
        raise NotEnoughEvidence("; ".join([never, *notes]))
    if left_out:
        starts = ", ".join(f"{time * filming.slow_motion:.1f}" for time in left_out)
        notes.append(
            f"left out the motion down the lane at {starts} s: it is not a free slide to rest, or "
            "too few frames show it"
        )
    jerks = list(_jerk_notes(slides, rig))
    if len(footage.times) < len(seen.times) and 2 * len(jerks) >= len(slides):
        raise InputError(f"{path} repeats frames, in no usual pattern: {jerks[0]}")
    notes += jerks
    error = of_scale + _shutter_error(footage, rig, filming, slides, notes)
    if max(one.friction for one in slides) < _LEAST_PLAUSIBLE_FRICTION:
        notes.append("the box slows very little. If this is slow motion, give --slow-motion")
    drawn = [(one.pixels, one.push.distance or 0) for one in slides]
    picture = draw(seen.image, seen.markers, drawn)
    return TrackedVideo(slides, seen.frames, len(seen.times), picture, notes, min(error, 1.0))


def draw(gray: Image, markers: list[Marker], slides: list[tuple[Floats, float]]) -> bytes:
    """A PNG of an image with each marker outlined, and each slide's pixels and length."""
    picture = cv2.cvtColor(gray // 2 + 110, cv2.COLOR_GRAY2BGR)
    scale = max(max(gray.shape) / 1280, 0.8)
    line = max(round(1.5 * scale), 1)

    def write(text: str, x: float, y: float, colour: tuple[int, int, int]) -> None:
        font = cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(
            picture, text, (round(x), round(y)), font, 0.55 * scale, colour, line, cv2.LINE_AA
        )

    for marker in markers:
        cv2.polylines(picture, [marker.corners.round().astype(np.int32)], True, (0, 150, 0), line)
        left, top = marker.corners.min(axis=0)
        write(str(marker.id), left, top - 5 * scale, (0, 110, 0))
    for index, (pixels, length) in enumerate(slides):
        colour = _COLOURS[index % len(_COLOURS)]
        for x, y in pixels.round().astype(int).tolist():
            cv2.circle(picture, (x, y), line + 1, colour, -1, cv2.LINE_AA)
        x, y = pixels[-1]
        rise = scale * (30 + 20 * (index % 3)) * (1 if index % 2 else -1)
        cv2.line(picture, (round(x), round(y)), (round(x), round(y + rise)), colour, 1, cv2.LINE_AA)
        write(f"{index + 1}: {length:.3f} m", x + 4, y + rise, colour)
    return bytes(cv2.imencode(".png", picture)[1])


def _locate_box(
    path: Path, rig: Rig, intrinsics: Intrinsics | None, sheet_scale: float
) -> _Footage:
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
    positions, away = sheet_scale * table[:, 1:3], np.abs(table[:, 1])
    scale = float(np.median(table[away <= np.quantile(away, 0.25), 5]))
    return _Footage(table[:, 0], positions, table[:, 3:5], scale, len(times), rate, *backdrop)


def _by_the_sheet(rig: Rig, scale: float) -> Rig:
    """The rig in the units of a sheet that was printed at ``scale``, for the tracker to use."""
    markers = replace(
        rig.markers, box_size=layout.box_marker_size(rig) / scale, cut_line=layout.cut_line(rig)
    )
    box = replace(rig.box, size=[side / scale for side in rig.box.size])
    return replace(rig, markers=markers, box=box)


def _as_captured(footage: _Footage, rig: Rig) -> tuple[_Footage, list[str]]:
    """The footage with each picture once, at its time of capture, and notes on what that took."""
    times, notes = footage.times, []
    repeated = cadence.repeats(times, footage.positions, rig.tracking)
    if count := repeated.sum():
        notes.append(f"left out {count} frames that repeat the one before as the box moves")
    if found := cadence.retime(times, footage.positions, repeated, rig.tracking, footage.rate):
        times, rate = found
        notes.append(
            f"the video was converted from {rate:.0f} to {footage.rate:.0f} frames a second, so "
            "its frames were given their first times again"
        )
    new = ~repeated & np.r_[True, np.diff(times) > 0]
    positions, pixels = footage.positions[new], footage.pixels[new]
    return replace(footage, times=times[new], positions=positions, pixels=pixels), notes


def _slides(footage: _Footage, rig: Rig, delays: Floats) -> tuple[list[TrackedSlide], list[float]]:
    """The free slides, and the times at which the other motions down the lane began.

    ``delays`` are the seconds by which the box was seen later than each frame's time.
    """
    times = footage.times + delays
    stamps = np.rint(times * 1e9).astype(int).tolist()
    detections: list[Detection] = list(zip(stamps, *footage.positions.T.tolist(), strict=True))
    meter, slides, left_out = Meter(rig, unannounced=True), [], []
    for end, detection in enumerate(detections, 1):
        began, pushes = meter.moving_since, meter.see(*detection)
        if began is None or (meter.moving_since == began and end < len(detections)):
            continue
        # With the rest before it, from which the meter took the start.
        first = bisect.bisect_left(stamps, began - 1.5e9 * rig.tracking.settle)
        first = max(min(first, bisect.bisect_left(stamps, began) - 3), 0)
        onward = detection[1] - detections[first][1]
        if pushes and onward > _DOWN_THE_LANE * (pushes[0].distance or 0):
            slides.append(TrackedSlide(pushes[0], detections[first:end], footage.pixels[first:end]))
        elif onward > 4 * rig.tracking.moved:
            left_out.append(began * 1e-9)
    return slides, left_out


def _scale_error(footage: _Footage, rig: Rig, sheet_scale: float, notes: list[str]) -> float:
    """The bound on the scale's error. The sheet sets it, and only the box's marker checks it."""
    seeming = footage.marker_scale
    printed_alike = seeming / sheet_scale
    error = min(map(systematic.error_of, (seeming, printed_alike)))
    if error > systematic.WORTH_A_NOTE:
        printed = sheet_scale / seeming
        remedy = f"for one printed at {printed:.0%}, give --sheet-scale {printed:.2f}"
        notes.append(systematic.scale_advice(seeming, rig, remedy))
    return error


def _jerk_notes(slides: list[TrackedSlide], rig: Rig) -> Iterator[str]:
    for number, one in enumerate(slides, 1):
        rows = np.array(one.detections, float)
        jerk = cadence.jerk(rows[:, 0] * 1e-9, rows[:, 1:], rig.tracking)
        if jerk > rig.tracking.still:
            yield (
                f"slide {number} jerks by {1000 * jerk:.1f} mm from frame to frame, so the frames' "
                "times may be wrong, and its friction with them: use the camera's own file"
            )


def _shutter_error(
    footage: _Footage, rig: Rig, filming: Filming, slides: list[TrackedSlide], notes: list[str]
) -> float:
    """How far the friction moves under each timing of the rows that has not been ruled out."""
    height, width = footage.image.shape
    upright, readout = height > width and filming.readout != 0, filming.readout
    if readout is None:
        readout = systematic.slowest_readout(1 / (footage.rate * filming.slow_motion))
    timings = [readout * _rows(footage)] if filming.readout is None else []
    if upright:  # the sensor's rows may now be columns
        timings += [sign * readout * footage.pixels[:, 0] / width for sign in (1, -1)]
    found = fmean(one.friction for one in slides)
    biases = [
        found / fmean(one.friction for one in _slides(footage, rig, delays)[0] or slides) - 1
        for delays in timings
    ]
    bias = max(biases, key=abs, default=0.0)
    if upright:
        notes.append(
            "the frames are stored upright, so an app has probably turned them. A rolling shutter "
            f"may then put the friction {abs(bias):.0%} off, and its interval is that much wider: "
            "use the camera's own file"
        )
    elif abs(bias) > systematic.WORTH_A_NOTE:
        notes.append(systematic.shutter_advice(readout, f"{bias:+.0%}", "give --readout"))
    return systematic.error_of(1 + bias)


def _rows(footage: _Footage) -> Floats:
    """How far down each frame the box is, from 0 to 1."""
    return np.asarray(footage.pixels[:, 1] / len(footage.image))
