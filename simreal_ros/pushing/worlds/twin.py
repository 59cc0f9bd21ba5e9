"""A measured bench as a rig file, and as a Gazebo world that looks like it."""

import copy
import math
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from simreal_ros.camera.frames import Image
from simreal_ros.common import documents
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.data.run_folder import write_file
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.tracking import layout
from simreal_ros.pushing.tracking.bench import BenchMeasurement
from simreal_ros.pushing.worlds.gazebo import world_file
from simreal_ros.pushing.worlds.world import World, nearest_allowed

RIG, FLOOR, CHECK = "rig.yaml", "floor.png", "check.png"
FILES = (RIG, FLOOR, CHECK, world_file.WORLD_FILE, world_file.ARM_FILE)

_HEADING = "# A twin: its lane, box and scene were measured in a picture. Units are SI.\n"
_WIDEST_IMAGE = 1280


@dataclass(frozen=True)
class Twin:
    """The rig of a twin that was written, with notes for the user."""

    rig: Rig
    notes: list[str]


def write_twin(bench: BenchMeasurement, base: Rig, estimate: Estimate | None, folder: Path) -> Twin:
    """Write a digital twin of a measured bench: the ``FILES``, into ``folder``.

    Args:
        bench: The camera, the lane and the box, as measured in a picture.
        base: The rig that gives the arm and the targets.
        estimate: The calibration that gives the friction. Without one, it is the rig's belief.
        folder: Where to write.

    Raises:
        InputError: The lane is too short for any target, or the calibration is another rig's.
    """
    notes: list[str] = []
    document = _document(bench, base, estimate, notes)
    world = World.from_document(document.pop("world"), "the twin")
    rig = replace(Rig.from_document(document, base.urdf, "the twin"), folder=folder.absolute())
    try:
        StrikePlanner(rig)
    except InputError as error:
        notes.append(f"with a box of this size, {error}")

    write_file(folder / FLOOR, _png(bench.floor(layout.floor_area(rig))))
    write_file(folder / CHECK, _png(bench.annotated()))
    text = documents.dump(document | {"world": world.to_document()})
    write_file(folder / RIG, (_HEADING + text).encode())
    world_file.write(rig, world, folder, camera=True)
    return Twin(rig, notes)


def _document(
    bench: BenchMeasurement, base: Rig, estimate: Estimate | None, notes: list[str]
) -> Document:
    """The twin's rig file, with its ``world``. What the user should know is added to ``notes``."""
    from scipy.spatial.transform import Rotation  # slow to import

    document, extrinsics = _with_absolute_paths(base), bench.extrinsics
    length, width = np.round(bench.lane, 4).tolist()
    document["lane"] |= {"length": length, "width": width}
    document["box"]["size"] = np.round(bench.box, 4).tolist()
    # By default these follow the box's size, and the paper has already been printed.
    printed = {"box_size": layout.box_marker_size(base), "cut_line": layout.cut_line(base)}
    document["markers"] = document.get("markers", {}) | printed
    farthest = math.floor(100 * (length - 2 * base.targets.tolerance)) / 100
    if farthest < base.targets.max:
        if farthest <= 0:
            raise InputError(f"the lane is only {length:.2f} m long: move markers 3 and 4 down it")
        notes.append(f"the lane is {length:.2f} m long, so the targets now end at {farthest:g} m")
        document["targets"] |= {"max": farthest, "min": min(base.targets.min, farthest / 2)}
    if extrinsics.intrinsics.guessed:
        notes.append("the lens was not calibrated, which the box's height suffers from the most")

    rows, columns = bench.image.shape[:2]
    angles = Rotation.from_matrix(extrinsics.rotation.T).as_euler("xyz")
    document["scene"] = {
        "floor": FLOOR,
        "box_colour": bench.box_colour,
        "camera_pose": np.round([*extrinsics.position, *angles], 5).tolist(),
        "field_of_view": round(
            2 * math.atan(columns / 2 / extrinsics.intrinsics.focal / extrinsics.zoom), 5
        ),
    }
    shrink = min(_WIDEST_IMAGE / max(rows, columns), 1)
    document["world"] = {
        "friction": base.belief.friction,
        "image_size": [max(round(side * shrink), 160) for side in (columns, rows)],
        "frame_rate": 25,
    }
    if estimate:
        estimate.check_rig(base)
        friction = nearest_allowed("friction", estimate.friction.mean)
        document["belief"]["friction"] = document["world"]["friction"] = friction
        document["world"]["friction_scatter"] = nearest_allowed(
            "friction_scatter", estimate.planning_curve.scatter
        )
    else:
        notes.append("no calibration was given, so the friction is what the rig believes")
    return document


def _with_absolute_paths(rig: Rig) -> Document:
    """The rig's document, with the files that it names still found from another folder."""
    document = copy.deepcopy(rig.document)
    for section, key in (("arm", "urdf"), ("camera", "info"), ("hardware", "lerobot")):
        name = document.get(section, {}).get(key, "")
        if name and (rig.folder / name).is_file():
            document[section][key] = str(rig.folder / name)
    return document


def _png(rgb: Image) -> bytes:
    return bytes(cv2.imencode(".png", rgb[..., ::-1])[1])
