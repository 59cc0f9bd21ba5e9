"""Does the camera give good images, and are the markers in them?"""

import pickle
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from simreal_ros.bringup import one_off
from simreal_ros.config.rig import Rig
from simreal_ros.doctor import stream
from simreal_ros.doctor.result import Check
from simreal_ros.errors import InputError
from simreal_ros.vision import frames, intrinsics, layout
from simreal_ros.vision.aruco import Image
from simreal_ros.vision.intrinsics import Intrinsics
from simreal_ros.vision.sample import Sample
from simreal_ros.vision.tracker import Tracker

_WARM_UP_FRAMES = 10  # while the exposure settles


def check(rig: Rig, namespace: str, box_marker: bool = True) -> Iterator[Check]:
    own = rig.camera.device != ""
    try:
        calibrated = intrinsics.of_rig(rig)
        sample, refusal = _from_usb(rig) if own else (_from_topic(namespace), "")
    except InputError as error:
        fix = "mend that" if own else "start a camera driver, or name a USB camera with --camera"
        yield Check("camera", "fail", str(error), f"{fix}; or do without, with --tracker manual")
        return
    assert sample.image is not None
    yield Check("camera", "ok", f"{sample.image.shape[1]}x{sample.image.shape[0]}")
    yield stream.stamp_age(rig, sample)
    yield stream.frame_rate(rig, sample)
    if refusal:
        fix = (
            f"`v4l2-ctl -d {rig.camera.path} --list-ctrls` shows what it takes, in units of 0.1 ms"
        )
        yield Check("exposure", "fail", refusal, f"{fix}; choose from that, or leave the key out")
    if box_marker:
        yield stream.blur(rig, sample)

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
    place = f"; the box is at {pose.x:.3f}, {pose.y:.3f} m" if pose else ""
    yield Check("markers", "ok", detail + place)
    if not set(seen) & set(layout.LOOSE_IDS):
        fix = "tape markers 3 and 4 on the lane's edges, far down it"
        yield Check(
            "far markers", "note", "none in view, so long slides are measured less well", fix
        )


def _from_usb(rig: Rig) -> tuple[Sample, str]:
    """A sample, and why the camera did not take the rig's exposure, if it did not."""
    with closing(frames.UsbCamera(rig.camera)) as camera:
        for _ in range(_WARM_UP_FRAMES):
            camera.read()
        sample = Sample(exposure=camera.exposure.read())
        while not sample.complete:
            age, image = camera.read()
            now = time.monotonic_ns()
            sample.add(now - round(age * 1e9), now, image)
        return sample, camera.refusal


def _from_topic(namespace: str) -> Sample:
    with tempfile.TemporaryDirectory(prefix="simreal-") as folder:
        file = Path(folder, "snapshot.pickle")
        one_off.run("snapshot", namespace, {"out": str(file)})
        sample: Sample = pickle.loads(file.read_bytes())
    return sample
