"""`simreal twin` on one Gazebo picture of each of many scenes: `python benchmarks/twin.py`.

Run it in Gazebo's environment. Each scene has its own lane, box and camera. No lens is given.
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from common import table
from localiser import SCENES, settings
from scipy.spatial.transform import Rotation
from support.gazebo_photos import Studio

from simreal_ros import InputError, Rig
from simreal_ros.pushing.tracking import bench
from simreal_ros.pushing.worlds import workbench

PRINTED = ["markers.box_size=0.06", "markers.cut_line=0.08"]  # for the bundled paddle rig


def row(name: str, tilt: int, rng: np.random.Generator, folder: str) -> list[object]:
    lane, box = (
        rng.uniform([1.0, 0.25], [1.4, 0.4]),
        rng.uniform([0.08, 0.08, 0.03], [0.13, 0.11, 0.06]),
    )
    changes = [f"lane.length={lane[0]}", f"lane.width={lane[1]}", f"box.size={box.tolist()}"]
    changes += [f"scene.field_of_view={rng.uniform(0.95, 1.3)}"]
    pose = workbench.camera_pose(Rig.load("paddle", changes), np.radians(tilt))
    camera = [*pose[:3, 3].tolist(), *Rotation.from_matrix(pose[:3, :3]).as_euler("xyz").tolist()]
    changes += [
        f"scene.camera_pose={camera}",
        "world.image_size=[1920, 1080]",
        "world.distractors=0",
    ]
    studio = Studio("paddle", [*settings(name, folder), *PRINTED, *changes])
    cv2.imwrite(
        f"{folder}/photo.png", studio.photograph(box=(0.4, -0.03, rng.normal(0, 0.2)))[..., ::-1]
    )
    studio.close()
    try:
        found = bench.measure(Path(folder, "photo.png"), Rig.load("paddle"), None)
    except InputError as error:
        return [name, tilt, error, "", ""]
    return [
        name,
        tilt,
        " / ".join(f"{error:+.2f}" for error in 100 * (found.lane / lane - 1)),
        " / ".join(f"{error:+.1f}" for error in 1000 * (found.box - box)),
        f"{1000 * np.linalg.norm(found.extrinsics.position - pose[:3, 3]):.0f}",
    ]


if __name__ == "__main__":
    generator = np.random.default_rng(int(sys.argv[1]) if len(sys.argv) > 1 else 2)
    with tempfile.TemporaryDirectory() as scratch:
        header = ["floor", "tilt (°)", "lane error (%)", "box error (mm)", "camera error (mm)"]
        table(header, (row(n, tilt, generator, scratch) for n in SCENES for tilt in (20, 35)))
