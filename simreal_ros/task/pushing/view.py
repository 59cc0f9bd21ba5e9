"""Whether the arm hides the marker on top of the box."""

import numpy as np

from simreal_ros.arrays import Flags, Floats
from simreal_ros.config.rig import Rig
from simreal_ros.task.pushing.mechanics import Pose
from simreal_ros.task.pushing.workspace import Workspace

_AXES = np.exp(2j * np.pi * np.arange(12) / 12)


def viewpoints(rig: Rig) -> Floats:
    """Where the camera is; or else may be: above the lane, or to its side away from the arm."""
    if rig.scene.camera_pose:
        return np.array([rig.scene.camera_pose[:3]])
    x, aside = 0.7 * rig.targets.max, -np.sign(rig.base_pose[1, 3]) * rig.lane.width / 2
    return np.array([[x, 0, rig.lane.length], [x, aside, rig.lane.length]])


def in_view(workspace: Workspace, angles: Floats, box: Pose, margin: float) -> Flags:
    """For each row of ``angles``, whether every link's shadow misses the box's top by ``margin``.

    Two convex shapes are apart if their projections on some axis are.
    """
    rig, outline = workspace.rig, workspace.outline
    length, width, height = rig.box.size
    top = np.abs(_AXES.real) * length / 2 + np.abs(_AXES.imag) * width / 2
    axes, points = _AXES * np.exp(1j * box.yaw), outline.points(angles)
    seen = np.ones(len(angles), bool)
    for eye in viewpoints(rig):
        spread = (eye[2] - height) / np.maximum(eye[2] - points[:, 2:], 0.01)
        shadows = eye[:2, None] + spread * (points[:, :2] - eye[:2, None])
        shadows -= [[box.place.real], [box.place.imag]]
        along = np.column_stack([axes.real, axes.imag]) @ shadows
        apart = np.minimum.reduceat(along, outline.starts, axis=2) > top[:, None] + margin
        seen &= apart.any(axis=1).all(axis=1)
    return seen
