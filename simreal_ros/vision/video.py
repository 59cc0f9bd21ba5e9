"""Turns a video of slides into a table of frames, and says what may be wrong with it."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError, NotEnoughEvidence
from simreal_ros.measurement.meter import Meter
from simreal_ros.measurement.segmenter import Detection
from simreal_ros.records.push import Push
from simreal_ros.task import slide
from simreal_ros.vision import cadence, check_picture, layout
from simreal_ros.vision.footage import Footage, as_captured, watch
from simreal_ros.vision.intrinsics import Intrinsics

# No box on a table has less. Footage in slow motion seems to.
_LEAST_PLAUSIBLE_FRICTION = 0.04
_SLOW_READOUT = 0.03  # s: nearly the whole of a frame at 30 a second
_WORTH_A_NOTE = 0.02  # as a share of the friction
_DOWN_THE_LANE = 0.7  # the share of a slide's length that is along x


@dataclass(frozen=True)
class Filming:
    """What the file cannot say about itself. ``readout`` is None where it is unknown."""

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
    push: Push
    detections: list[Detection]
    pixels: Floats

    @property
    def friction(self) -> float:
        return float(slide.friction_for(self.push.launch_speed or 0, self.push.distance or 0))


@dataclass(frozen=True)
class TrackedVideo:
    slides: list[TrackedSlide]
    frames: int
    detections: int
    picture: bytes  # PNG
    notes: list[str]

    def table(self) -> str:
        rows = [
            f"{number},{stamp * 1e-9:.6f},{x:.6f},{y:.6f}"
            for number, one in enumerate(self.slides, 1)
            for stamp, x, y in one.detections
        ]
        return "\n".join(["trial,t,x,y", *rows, ""])


def track(path: Path, rig: Rig, intrinsics: Intrinsics | None, filming: Filming) -> TrackedVideo:
    """Keeps the free slides down the lane. Carrying the box back is not one."""
    seen = watch(path, rig, intrinsics, filming.sheet_scale)
    footage, notes = as_captured(seen, rig)
    footage = replace(footage, times=footage.times / filming.slow_motion)
    notes += _scale_notes(footage, rig, filming.sheet_scale)
    slides, left_out = _slides(footage, rig, filming.readout or 0)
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
    notes += _shutter_notes(footage, rig, filming, slides)
    if max(one.friction for one in slides) < _LEAST_PLAUSIBLE_FRICTION:
        notes.append("the box slows very little. If this is slow motion, give --slow-motion")
    drawn = [(one.pixels, one.push.distance or 0) for one in slides]
    picture = check_picture.draw(seen.image, seen.markers, drawn)
    return TrackedVideo(slides, seen.frames, len(seen.times), picture, notes)


def _slides(footage: Footage, rig: Rig, readout: float) -> tuple[list[TrackedSlide], list[float]]:
    """The free slides, and the times at which the other motions down the lane began."""
    times = footage.times + readout * footage.pixels[:, 1] / len(footage.image)
    stamps = np.rint(times * 1e9).astype(int).tolist()
    detections: list[Detection] = list(zip(stamps, *footage.places.T.tolist(), strict=True))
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


def _scale_notes(footage: Footage, rig: Rig, sheet_scale: float) -> Iterator[str]:
    """The sheet sets the scale, and the box's marker is the only thing to check it by."""
    seeming = footage.marker_scale
    printed_alike = seeming / sheet_scale
    if min(abs(seeming - 1), abs(printed_alike - 1)) > _WORTH_A_NOTE:
        yield (
            f"the box's marker measures {seeming:.1%} of its size, so every distance and the "
            f"friction may be {seeming - 1:+.1%} off. Check the sheet's ruler (for one printed at "
            f"{sheet_scale / seeming:.0%}, give --sheet-scale {sheet_scale / seeming:.2f}), that "
            f"the box is {1000 * rig.box.size[2]:.3g} mm high (box.size), and that its marker is "
            f"{1000 * layout.box_marker_size(rig):.3g} mm wide (markers.box_size)"
        )


def _jerk_notes(slides: list[TrackedSlide], rig: Rig) -> Iterator[str]:
    for number, one in enumerate(slides, 1):
        rows = np.array(one.detections, float)
        if (
            jerk := cadence.jerk(rows[:, 0] * 1e-9, rows[:, 1:], rig.tracking)
        ) > rig.tracking.still:
            yield (
                f"slide {number} jerks by {1000 * jerk:.1f} mm from frame to frame, so the frames' "
                "times may be wrong, and its friction with them: use the camera's own file"
            )


def _shutter_notes(
    footage: Footage, rig: Rig, filming: Filming, slides: list[TrackedSlide]
) -> Iterator[str]:
    height, width = footage.image.shape
    if height > width and filming.readout != 0:
        yield (
            "the frames are stored upright, so an app has probably turned them, and a rolling "
            "shutter cannot be judged from their rows: use the camera's own file"
        )
    elif filming.readout is None:
        readout = min(_SLOW_READOUT, 1 / (footage.rate * filming.slow_motion))
        rolled = _slides(footage, rig, readout)[0] or slides
        bias = fmean(one.friction for one in slides) / fmean(one.friction for one in rolled) - 1
        if abs(bias) > _WORTH_A_NOTE:
            yield (
                f"the box crosses the sensor's rows, so a rolling shutter of {1000 * readout:.0f} "
                f"ms would put the friction {bias:+.0%} off. Film with the lane along the "
                "picture's long side, or give --readout"
            )
