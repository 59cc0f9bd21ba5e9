"""Where the printed markers and marks lie. Lengths are metres, in the lane's frame."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing.rig import Rig

BOX_ID = 0
# These are printed on one sheet that lies to the left of the box's mark, and fix the lane's frame.
SHEET_IDS = (1, 2)
# These lie on the lane's two edges, the farther one at its end. A twin takes the lane's size from
# them. To the tracker they only steady the camera's pose, and may lie anywhere flat.
LOOSE_IDS = (3, 4)
TABLE_MARKER_SIZE = 0.07

_SHEET_X = (0.0, 0.16)
# The crosses for `simreal align`: each one's x, and how far it is to the right of the cut line.
_TOUCH_MARKS = {
    "A": (-0.03, 0.07),
    "B": (0.08, 0.03),
    "C": (0.19, 0.07),
    "D": (0.19, 0.17),
    "E": (-0.03, 0.17),
}


def box_marker_size(rig: Rig) -> float:
    """The side of the box's marker. By default it leaves a white margin on the box's top."""
    return rig.markers.box_size or min(0.75 * min(rig.box.size[:2]), 0.12)


def cut_line(rig: Rig) -> float:
    """The y of the sheet's edge, once the part under the box is cut away.

    By default the gap is as wide as the box is high, so it hides no marker from a slanting camera.
    """
    _, width, height = rig.box.size
    return rig.markers.cut_line or width / 2 + min(max(height, 0.02), 0.06)


def sheet_centres(rig: Rig) -> dict[int, tuple[float, float]]:
    """The x and y of each marker on the printed sheet, by its id."""
    y = cut_line(rig) + 0.012 + TABLE_MARKER_SIZE / 2
    return {number: (x, y) for number, x in zip(SHEET_IDS, _SHEET_X, strict=True)}


def touch_marks(rig: Rig) -> dict[str, tuple[float, float]]:
    """The x and y of each cross for ``simreal align``, by its letter.

    Their sheet is laid against the cut line, over the lane.
    """
    return {name: (x, cut_line(rig) - depth) for name, (x, depth) in _TOUCH_MARKS.items()}


def floor_area(rig: Rig) -> tuple[float, float, float, float]:
    """What a picture of the floor covers: the least and the greatest x, then y."""
    half_width = rig.lane.width / 2 + 0.15
    return -0.25, rig.lane.length + 0.2, -half_width, half_width


def corners(x: float, y: float, yaw: float, size: float) -> Floats:
    """The x and y of a marker's corners, in the detector's order. At yaw 0 its top faces +y."""
    return rectangle([x, y], size, size, yaw)


def rectangle(centre: ArrayLike, length: float, width: float, yaw: float) -> Floats:
    """The x and y of a rectangle's corners, clockwise from the top left at yaw 0."""
    halves = np.array([[-1, 1], [1, 1], [1, -1], [-1, -1]]) * [length / 2, width / 2]
    return np.asarray(np.add(halves @ row_rotation(yaw), centre))


def row_rotation(yaw: float) -> Floats:
    """The matrix that rotates rows of x and y by ``yaw``, when they are multiplied by it."""
    return np.array([[math.cos(yaw), math.sin(yaw)], [-math.sin(yaw), math.cos(yaw)]])


def marker_pose(points: Floats) -> tuple[float, float, float]:
    """The x, y and yaw of a marker with these corners."""
    top_left, top_right, bottom_right, bottom_left = points
    right = top_right + bottom_right - top_left - bottom_left
    up = top_left + top_right - bottom_left - bottom_right
    x, y = points.mean(axis=0).tolist()
    return x, y, math.atan2(right[1] - up[0], right[0] + up[1])
