"""Turns a video of slides into a table of frames, and a picture to check it by."""

import bisect
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError, NotEnoughEvidence
from simreal_ros.measurement.meter import Meter
from simreal_ros.measurement.segmenter import Detection
from simreal_ros.records.push import Push
from simreal_ros.vision import frames, layout
from simreal_ros.vision.aruco import Image, Marker
from simreal_ros.vision.intrinsics import Intrinsics
from simreal_ros.vision.tracker import Tracker

_COLOURS = [(30, 64, 200), (168, 95, 31), (92, 127, 27), (160, 50, 150), (20, 140, 220)]  # BGR


@dataclass(frozen=True)
class TrackedSlide:
    push: Push
    detections: list[Detection]
    pixels: Floats


@dataclass(frozen=True)
class TrackedVideo:
    slides: list[TrackedSlide]
    frames: int
    detections: int
    picture: bytes  # PNG

    def table(self) -> str:
        rows = [
            f"{number},{stamp * 1e-9:.6f},{x:.6f},{y:.6f}"
            for number, slide in enumerate(self.slides, 1)
            for stamp, x, y in slide.detections
        ]
        return "\n".join(["trial,t,x,y", *rows, ""])


def track(
    path: Path, rig: Rig, intrinsics: Intrinsics | None, slow_motion: float = 1.0
) -> TrackedVideo:
    """Keeps the free slides down the lane. Carrying the box back is not one."""
    tracker, meter = Tracker(rig, intrinsics, recheck=0), Meter(rig, unannounced=True)
    detections: list[Detection] = []
    pixels: list[Floats] = []
    slides: list[TrackedSlide] = []
    problems: Counter[str] = Counter()
    backdrop: tuple[Image, list[Marker]] | None = None
    for time, gray in frames.read_video(path):
        pose = tracker.track(gray, time)
        problems[tracker.problem] += 1
        if pose is None:
            continue
        if backdrop is None or len(tracker.markers) > len(backdrop[1]):
            backdrop = gray, tracker.markers
        detections.append((round(time / slow_motion * 1e9), pose.x, pose.y))
        pixels += [m.corners.mean(axis=0) for m in tracker.markers if m.id == layout.BOX_ID]
        began = meter.moving_since
        for push in meter.see(*detections[-1]):
            # With the rest before it, from which the meter took the start.
            first = bisect.bisect(detections, ((began or 0) - 1.5e9 * rig.tracking.settle,))
            first = max(min(first, bisect.bisect(detections, (began or 0,)) - 3), 0)
            if pose.x - detections[first][1] > 0.7 * (push.distance or 0):
                slides.append(TrackedSlide(push, detections[first:], np.array(pixels[first:])))
    if not problems:
        raise InputError(f"{path} is neither a picture nor a video that OpenCV can read")
    if backdrop is None:
        raise InputError(f"the box was not found in {path}: {problems.most_common(1)[0][0]}")
    if not slides:
        raise NotEnoughEvidence(
            f"the box is in {len(detections)} of {problems.total()} frames of {path}, but never "
            "slides freely to rest along the sheet's arrow"
        )
    return TrackedVideo(slides, problems.total(), len(detections), annotate(*backdrop, slides))


def annotate(gray: Image, markers: list[Marker], slides: list[TrackedSlide]) -> bytes:
    """A PNG with each marker outlined, and each slide's detections and length."""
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
    for index, slide in enumerate(slides):
        colour = _COLOURS[index % len(_COLOURS)]
        for x, y in slide.pixels.round().astype(int).tolist():
            cv2.circle(picture, (x, y), line + 1, colour, -1, cv2.LINE_AA)
        x, y = slide.pixels[-1]
        rise = scale * (30 + 20 * (index % 3)) * (1 if index % 2 else -1)
        cv2.line(picture, (round(x), round(y)), (round(x), round(y + rise)), colour, 1, cv2.LINE_AA)
        write(f"{index + 1}: {slide.push.distance:.3f} m", x + 4, y + rise, colour)
    return bytes(cv2.imencode(".png", picture)[1])
