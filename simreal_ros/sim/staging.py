"""Where a simulated world puts its camera and its markers. The tracker is told none of it."""

import math

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.robot.chain import pose
from simreal_ros.vision import layout

TILT = math.radians(12)
_LEAST_VISIBLE = 0.4  # m. Any nearer, the far marker would lie on the printed sheet.


def visible_length(rig: Rig) -> float:
    wanted = max(1.6 * rig.targets.max, _LEAST_VISIBLE)
    return rig.lane.length if rig.scene.camera_pose else min(rig.lane.length, wanted)


def focal_length(rig: Rig, width: int) -> float:
    return width / 2 / math.tan(rig.scene.field_of_view / 2)


def camera_pose(rig: Rig, tilt: float = TILT) -> Floats:
    """The optical frame's pose: the rig's, or else over the lane from its right, a little askew."""
    if rig.scene.camera_pose:
        return pose(rig.scene.camera_pose[:3], rig.scene.camera_pose[3:])
    near, far = -0.14, visible_length(rig) + 0.1
    distance = (far - near) / 2 / math.tan(rig.scene.field_of_view / 2) + rig.box.size[2]
    aimed = pose([(near + far) / 2, 0.03, 0], [math.pi + tilt, 0.03, 0.015])
    return np.asarray(aimed @ pose([0, 0, -distance]))


def table_markers(rig: Rig) -> dict[int, tuple[float, float, float]]:
    """The x, y and yaw of each marker on the table."""
    places = {number: (x, y, 0.0) for number, (x, y) in layout.sheet_centres(rig).items()}
    half_width, far = rig.lane.width / 2, visible_length(rig)
    loose = ((0.6 * far, -half_width, 0.2), (far, half_width, -0.15))
    return places | dict(zip(layout.LOOSE_IDS, loose, strict=True))
