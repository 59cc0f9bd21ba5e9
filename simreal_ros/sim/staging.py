"""Where a stand-in world puts its camera and its markers. The tracker is told none of it."""

import math

import numpy as np

from simreal_ros.model.chain import pose
from simreal_ros.model.rig import Rig
from simreal_ros.model.slide import Floats
from simreal_ros.vision import layout

FIELD_OF_VIEW = math.radians(65)
TILT = math.radians(12)


def visible_length(rig: Rig) -> float:
    return min(rig.lane.length, 1.6 * rig.targets.max)


def focal_length(width: int) -> float:
    return width / 2 / math.tan(FIELD_OF_VIEW / 2)


def camera_pose(rig: Rig, tilt: float = TILT) -> Floats:
    """The optical frame's pose: over the lane, leaning in from its right, and a little askew."""
    near, far = -0.14, visible_length(rig) + 0.1
    distance = (far - near) / 2 / math.tan(FIELD_OF_VIEW / 2) + rig.box.size[2]
    aimed = pose([(near + far) / 2, 0.03, 0], [math.pi + tilt, 0.03, 0.015])
    return np.asarray(aimed @ pose([0, 0, -distance]))


def table_markers(rig: Rig) -> dict[int, tuple[float, float, float]]:
    """The x, y and yaw of each marker on the table."""
    places = {number: (x, y, 0.0) for number, (x, y) in layout.sheet_centres(rig).items()}
    aside, far = layout.sheet_centres(rig)[1][1] + 0.01, visible_length(rig)
    loose = ((0.6 * far, -aside, 0.2), (0.95 * far, aside, -0.15))
    return places | dict(zip(layout.LOOSE_IDS, loose, strict=True))
