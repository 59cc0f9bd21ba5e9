"""Are a camera's images fresh, frequent and sharp enough for the rig's slides?"""

import math

import numpy as np

from simreal_ros.config.rig import Rig
from simreal_ros.doctor.result import Check
from simreal_ros.task import slide
from simreal_ros.task.pose import STALE
from simreal_ros.vision import exposure, layout, stamps
from simreal_ros.vision.aruco import Detector
from simreal_ros.vision.sample import Sample

_FRAMES_NEEDED = 4  # of a slide, for its launch speed
_GROWTH = 0.05  # s by which the age may rise within a sample
_LIGHTEN = "lower the camera's size or rate, and close other programs that use it"


def stamp_age(rig: Rig, sample: Sample) -> Check:
    """Goes by the least ages, as the tracker does. A USB camera's are true, and stay."""
    ages, own = sample.ages, rig.camera.device != ""
    least, third = float(ages.min()), max(len(ages) // 3, 1)
    growth = float(ages[-third:].min() - ages[:third].min())
    detail = stamps.describe(least)
    if own and not ages.any():
        detail = "the camera gives no stamps, so launch speeds rest on when images arrive"
        return Check("stamp age", "note", detail, "use a camera that has a V4L2 driver")
    if not stamps.is_usual(least) and (
        fix := _LIGHTEN if own else stamps.why_uncorrected(rig, least)
    ):
        return Check("stamp age", "fail" if abs(least) > STALE else "note", detail, fix)
    if growth > _GROWTH:
        detail += f", and fell {growth:.2f} s further behind in {sample.duration:.1f} s"
        return Check("stamp age", "fail" if growth > STALE else "note", detail, _LIGHTEN)
    if stamps.is_usual(least):
        return Check("stamp age", "ok", detail)
    fix = (
        "the tracker takes that out, but cannot tell it from a delay, which would show a hand "
        "late: wave one, and see that the picture keeps up. Better, open the camera with --camera, "
        "or mend the stamps (usb_cam 0.8.1 is up to 1 s early; another computer needs chrony)"
    )
    return Check("stamp age", "note", detail, fix)


def frame_rate(rig: Rig, sample: Sample) -> Check:
    own, rate = rig.camera.device != "", sample.rate
    if sample.repeats and rate < 1 / STALE:
        detail = "the camera is frozen: it sends the same image or the same stamp again"
        return Check("frame rate", "fail", detail, "plug it in again, and restart its driver")
    shortest = 2 * rig.targets.min / float(slide.speed_for(rig.targets.min, rig.belief.friction))
    detail = f"{rate:.1f} a second, or {math.floor(rate * shortest)} in the shortest slide"
    fix = (
        "shorten 'camera.exposure', or choose a size and rate from "
        f"`v4l2-ctl -d {rig.camera.path} --list-formats-ext`"
        if own
        else "raise the rate in the camera's driver, shorten its exposure, or shrink its images"
    )
    if rate * shortest < _FRAMES_NEEDED or rate < 1 / STALE:
        detail += f"; a launch speed needs {_FRAMES_NEEDED}"
        return Check("frame rate", "fail" if rate < 1 / STALE else "note", detail, fix)
    if own and rate < 0.8 * rig.camera.fps:
        return Check("frame rate", "note", f"{detail}; 'camera.fps' is {rig.camera.fps:g}", fix)
    return Check("frame rate", "ok", detail)


def blur(rig: Rig, sample: Sample) -> Check:
    """A box at rest shows no blur, so it follows from the exposure, or from that one's bound."""
    own, speed = rig.camera.device != "", rig.speeds.max
    cell = layout.box_marker_size(rig) / Detector(rig.markers.dictionary).cells
    units = max(math.floor(cell / 2 / speed / exposure.UNIT), 1)
    if sample.exposure:
        seconds, source = sample.exposure, "the camera's"
    elif rig.camera.exposure and not own:
        seconds, source = rig.camera.exposure, "the rig's (unchecked)"
    else:
        seconds = float(np.median(np.diff(sample.arrivals))) * 1e-9
        source = f"an {'automatic' if own else 'unknown'} exposure of up to"
    detail = (
        f"{source} {1000 * seconds:.1f} ms smears the marker by {seconds * speed / cell:.1f} of "
        f"its {1000 * cell:.1f} mm cells at {speed:g} m/s"
    )
    if seconds * speed <= cell / 2 + 1e-9:
        return Check("blur", "ok", detail)
    setting = f"--set camera.exposure={units * exposure.UNIT:.4f}"
    how = (
        f"give {setting}"
        if own
        else "once the camera's driver runs, do `v4l2-ctl -c auto_exposure=1` and "
        f"`v4l2-ctl -c exposure_time_absolute={units}` or the like, and state it with {setting}"
    )
    return Check("blur", "note", detail, f"a marker is lost at 1 cell: add light, and {how}")
