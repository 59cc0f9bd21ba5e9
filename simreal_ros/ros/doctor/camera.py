"""Checks that a camera's images are fresh, frequent and sharp, and that they show the markers."""

import math
import pickle
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from simreal_ros.camera import frames, stamps
from simreal_ros.camera.aruco import Detector
from simreal_ros.camera.frames import Image
from simreal_ros.camera.intrinsics import Intrinsics
from simreal_ros.camera.stream import StreamSample
from simreal_ros.common.errors import InputError
from simreal_ros.pushing import slide
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import MAX_POSE_AGE
from simreal_ros.pushing.tracking import layout
from simreal_ros.pushing.tracking.tracker import Tracker, why_delay_is_unsafe
from simreal_ros.ros.bringup import one_off
from simreal_ros.ros.doctor.result import Check

_FRAMES_NEEDED = 4  # of a slide, for its launch speed
_GROWTH = 0.05  # s by which the age may rise within a sample
_REDUCE_LOAD = "lower the camera's size or rate, and close other programs that use it"

_WARM_UP_FRAMES = 10  # while the exposure settles


def check_camera(rig: Rig, namespace: str, box_marker: bool = True) -> Iterator[Check]:
    """Samples the rig's USB camera, or else the topic in ``namespace``, and yields each check.

    ``box_marker`` says whether the tracker needs a marker on the box.
    """
    usb = rig.camera.device != ""
    try:
        calibrated = Intrinsics.configured(rig.camera, rig.folder)
        sample, refusal = _from_usb(rig) if usb else (_from_topic(namespace), "")
    except InputError as error:
        fix = "mend that" if usb else "start a camera driver, or name a USB camera with --camera"
        yield Check("camera", "fail", str(error), f"{fix}; or do without, with --tracker manual")
        return
    assert sample.image is not None
    yield Check("camera", "ok", f"{sample.image.shape[1]}x{sample.image.shape[0]}")
    yield stamp_age(rig, sample)
    yield frame_rate(rig, sample)
    if refusal:
        fix = (
            f"`v4l2-ctl -d {rig.camera.path} --list-ctrls` shows what it takes, in units of 0.1 ms"
        )
        yield Check("exposure", "fail", refusal, f"{fix}; choose from that, or leave the key out")
    if box_marker:
        yield blur(rig, sample)

    calibrated = calibrated or sample.intrinsics
    fix = "calibrate it and set 'camera.info' to the file"
    if not calibrated:
        detail = "not calibrated, so distortion is ignored"
        yield Check("lens", "note", detail, f"for millimetres, {fix}")
    elif calibrated.is_sample:
        detail = "this is usb_cam's sample calibration, which is of another camera"
        without = "take that key out" if rig.camera.info else "clear usb_cam's 'camera_info_url'"
        yield Check("lens", "fail", detail, f"{fix}; or {without}, to do without")
        calibrated = None
    yield from _markers(rig, calibrated, sample.image, box_marker)


def stamp_age(rig: Rig, sample: StreamSample) -> Check:
    """Checks how old the images' stamps are on arrival, and whether they fall further behind.

    It goes by the least ages, as the tracker does. A USB camera's are true, and are not corrected.
    """
    ages, usb = sample.ages, rig.camera.device != ""
    least, third = float(ages.min()), max(len(ages) // 3, 1)
    growth = float(ages[-third:].min() - ages[:third].min())
    detail = stamps.describe(least)
    if usb and not ages.any():
        detail = "the camera gives no stamps, so launch speeds rest on when images arrive"
        return Check("stamp age", "note", detail, "use a camera that has a V4L2 driver")
    if not stamps.is_usual(least) and (
        fix := _REDUCE_LOAD if usb else stamps.why_uncorrected(least, why_delay_is_unsafe(rig))
    ):
        return Check("stamp age", "fail" if abs(least) > MAX_POSE_AGE else "note", detail, fix)
    if growth > _GROWTH:
        detail += f", and fell {growth:.2f} s further behind in {sample.duration:.1f} s"
        return Check("stamp age", "fail" if growth > MAX_POSE_AGE else "note", detail, _REDUCE_LOAD)
    if stamps.is_usual(least):
        return Check("stamp age", "ok", detail)
    fix = (
        "the tracker takes that out, but cannot tell it from a delay, which would show a hand "
        "late: wave one, and see that the picture keeps up. Better, open the camera with --camera, "
        "or mend the stamps (usb_cam 0.8.1 is up to 1 s early; another computer needs chrony)"
    )
    return Check("stamp age", "note", detail, fix)


def frame_rate(rig: Rig, sample: StreamSample) -> Check:
    """Checks that the camera is not frozen, and sees enough frames of the rig's shortest slide."""
    usb, rate = rig.camera.device != "", sample.rate
    if sample.repeats and rate < 1 / MAX_POSE_AGE:
        detail = "the camera is frozen: it sends the same image or the same stamp again"
        return Check("frame rate", "fail", detail, "plug it in again, and restart its driver")
    shortest = 2 * rig.targets.min / float(slide.speed_for(rig.targets.min, rig.belief.friction))
    detail = f"{rate:.1f} a second, or {math.floor(rate * shortest)} in the shortest slide"
    fix = (
        "shorten 'camera.exposure', or choose a size and rate from "
        f"`v4l2-ctl -d {rig.camera.path} --list-formats-ext`"
        if usb
        else "raise the rate in the camera's driver, shorten its exposure, or shrink its images"
    )
    if rate * shortest < _FRAMES_NEEDED or rate < 1 / MAX_POSE_AGE:
        detail += f"; a launch speed needs {_FRAMES_NEEDED}"
        return Check("frame rate", "fail" if rate < 1 / MAX_POSE_AGE else "note", detail, fix)
    if usb and rate < 0.8 * rig.camera.fps:
        return Check("frame rate", "note", f"{detail}; 'camera.fps' is {rig.camera.fps:g}", fix)
    return Check("frame rate", "ok", detail)


def blur(rig: Rig, sample: StreamSample) -> Check:
    """Checks that motion blur at the top speed smears the box's marker by at most half a cell.

    A box at rest shows no blur, so it follows from the exposure, or else from the frame period,
    which bounds that.
    """
    usb, speed = rig.camera.device != "", rig.speeds.max
    cell = layout.box_marker_size(rig) / Detector(rig.markers.dictionary).cells
    units = max(math.floor(cell / 2 / speed / frames.EXPOSURE_UNIT), 1)
    if sample.exposure:
        seconds, source = sample.exposure, "the camera's"
    elif rig.camera.exposure and not usb:
        seconds, source = rig.camera.exposure, "the rig's (unchecked)"
    else:
        seconds = float(np.median(np.diff(sample.arrivals))) * 1e-9
        source = f"an {'automatic' if usb else 'unknown'} exposure of up to"
    detail = (
        f"{source} {1000 * seconds:.1f} ms smears the marker by {seconds * speed / cell:.1f} of "
        f"its {1000 * cell:.1f} mm cells at {speed:g} m/s"
    )
    if seconds * speed <= cell / 2 + 1e-9:
        return Check("blur", "ok", detail)
    setting = f"--set camera.exposure={units * frames.EXPOSURE_UNIT:.4f}"
    how = (
        f"give {setting}"
        if usb
        else "once the camera's driver runs, do `v4l2-ctl -c auto_exposure=1` and "
        f"`v4l2-ctl -c exposure_time_absolute={units}` or the like, and state it with {setting}"
    )
    return Check("blur", "note", detail, f"a marker is lost at 1 cell: add light, and {how}")


def _markers(
    rig: Rig, calibrated: Intrinsics | None, gray: Image, box_marker: bool
) -> Iterator[Check]:
    tracker = Tracker(rig, calibrated, recheck=0)
    pose = tracker.track(gray, 0.0)
    seen = [marker.id for marker in tracker.markers]
    detail = f"in view: {', '.join(map(str, seen)) or 'none'}"
    if pose is None and (box_marker or tracker.extrinsics is None):
        fix = f"{tracker.problem}. `simreal markers` prints them, and says where they go"
        yield Check("markers", "fail", detail, fix)
        return
    position = f"; the box is at {pose.x:.3f}, {pose.y:.3f} m" if pose else ""
    yield Check("markers", "ok", detail + position)
    if not set(seen) & set(layout.LOOSE_IDS):
        fix = "tape markers 3 and 4 on the lane's edges, far down it"
        yield Check(
            "far markers", "note", "none in view, so long slides are measured less well", fix
        )


def _from_usb(rig: Rig) -> tuple[StreamSample, str]:
    """A sample, and why the camera did not take the rig's exposure, if it did not."""
    with closing(frames.UsbCamera(rig.camera)) as camera:
        for _ in range(_WARM_UP_FRAMES):
            camera.read()
        sample = StreamSample(exposure=camera.exposure.read())
        while not sample.complete:
            age, image = camera.read()
            now = time.monotonic_ns()
            sample.add(now - round(age * 1e9), now, image)
        return sample, camera.refusal


def _from_topic(namespace: str) -> StreamSample:
    with tempfile.TemporaryDirectory(prefix="simreal-") as folder:
        file = Path(folder, "snapshot.pickle")
        one_off.run("snapshot", namespace, {"out": str(file)})
        sample: StreamSample = pickle.loads(file.read_bytes())
    return sample
