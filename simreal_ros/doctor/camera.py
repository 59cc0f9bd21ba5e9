"""Does the camera give an image, and are the markers in it?"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from simreal_ros.bringup import supervisor
from simreal_ros.config.rig import Rig
from simreal_ros.doctor.result import Check
from simreal_ros.errors import InputError
from simreal_ros.vision import frames, intrinsics, layout
from simreal_ros.vision.aruco import Image
from simreal_ros.vision.tracker import Tracker

_WARM_UP_FRAMES = 10  # while the exposure settles


def check(rig: Rig, namespace: str, box_marker: bool = True) -> Iterator[Check]:
    own = rig.camera.device != ""
    try:
        calibrated = intrinsics.of_rig(rig)
        gray = _from_usb(rig) if own else _from_topic(namespace)
    except InputError as error:
        fix = "mend that" if own else "start a camera driver, or name a USB camera with --camera"
        yield Check("camera", "fail", str(error), f"{fix}; or do without, with --tracker manual")
        return
    yield Check("camera", "ok", f"{gray.shape[1]}x{gray.shape[0]}")
    if own and not calibrated:
        fix = "for millimetres, calibrate it and set 'camera.info' to the file"
        yield Check("lens", "note", "not calibrated, so distortion is ignored", fix)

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


def _from_usb(rig: Rig) -> Image:
    with closing(frames.UsbCamera(rig.camera)) as camera:
        return [camera.read()[1] for _ in range(_WARM_UP_FRAMES)][-1]


def _from_topic(namespace: str) -> Image:
    supervisor.require_ros()
    with tempfile.TemporaryDirectory(prefix="simreal-") as folder:
        file = Path(folder, "snapshot.png")
        command = [sys.executable, "-m", "simreal_ros.nodes", "snapshot", "--ros-args"]
        command += ["-p", f"out:={json.dumps(str(file))}", "-r", f"__ns:=/{namespace.strip('/')}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        image = frames.read_image(file) if file.exists() else None
    if image is None:
        raise InputError(done.stderr.strip().rpartition("\n")[2].removeprefix("snapshot: "))
    return image
