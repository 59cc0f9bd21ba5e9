"""Ways for the arm to go round or over the box, clear of it and of the table."""

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot.inverse_kinematics import place_tool
from simreal_ros.task.pushing.mechanics import Pose
from simreal_ros.task.pushing.pusher import ENGAGED
from simreal_ros.task.pushing.timing import BLEND, Leg
from simreal_ros.task.pushing.workspace import STANDOFF, Workspace

_OVER = 0.018  # m above the box's top
_RISES = (1.0, 1.6, 2.5)  # times as high as that takes
_VERTICAL_SPEED = 0.25  # m/s
_ARCH = 0.05  # of a leg's length: how much higher its middle must be, for servos that sag under way
_SPACING = 0.008  # m that the tip goes between two poses that are checked
_JOINT_SPACING = 0.1  # rad
_SLACK = 0.002  # m by which a route may come nearer than its ends


class Routes:
    """They keep ``margin`` from a box that lies at ``box``, as the arm's model has it."""

    def __init__(self, workspace: Workspace, box: Pose, margin: float) -> None:
        self._workspace, self._box, self._margin = workspace, box, margin
        self._chain, self._size = workspace.rig.chain, workspace.rig.box.size
        self.rise = ENGAGED * self._size[2] + _OVER  # from the height for pushing

    def between(self, start: Floats, end: Floats) -> list[Leg] | None:
        """Straight there if that is clear, or else up and over. None if there is no way."""
        gaps, heights = self._clearances(np.array([start, end]))
        legs = []
        if gaps[0] < STANDOFF / 2:  # as after a stop in mid-push
            legs = [Leg(self._backed_off(start), _VERTICAL_SPEED, BLEND / 2)]
            start = legs[0].angles
            gaps[0] = self._clearances(start)[0]
        gap = min(self._margin, gaps.min() - _SLACK)
        floor = min((1 - ENGAGED) * self._size[2], heights.min()) - _SLACK
        if gap <= 0:
            return None
        if self._clear(np.array([start, end]), gap, floor):
            return [*legs, Leg(end)]
        for share in _RISES:
            rises = np.maximum((1 - ENGAGED) * self._size[2] + share * self.rise - heights, 0)
            above = self._shifted(np.array([start, end]), np.outer(rises, [0, 0, 1]))
            if self._clear(np.array([start, *above, end]), gap, floor):
                # The waits keep the blends, and servos that lag, from cutting the corners.
                lag = self._workspace.rig.lag
                up, over = Leg(above[0], _VERTICAL_SPEED, lag), Leg(above[1], wait=lag)
                return [*legs, up, over, Leg(end, _VERTICAL_SPEED)]
        return None

    def _shifted(self, angles: Floats, by: Floats) -> Floats:
        """Poses whose pushers have moved so far, with little change in the joints."""
        tool = self._workspace.pusher.centre
        places = tool.placed(self._chain, angles).point + by
        return place_tool(self._chain, tool, places, angles, angles, steps=3, upright=False)[0]

    def _backed_off(self, angles: Floats) -> Floats:
        x, y, _ = self._workspace.pusher.centre.placed(self._chain, angles).point
        turn = np.exp(1j * self._box.yaw)
        at = (complex(x, y) - self._box.place) / turn
        at_an_end = abs(at.real) - self._size[0] / 2 > abs(at.imag) - self._size[1] / 2
        away = 1.5 * STANDOFF * turn * (np.sign(at.real) if at_an_end else 1j * np.sign(at.imag))
        step = np.array([away.real, away.imag, STANDOFF])  # up too, as it may be over the box
        return np.asarray(self._shifted(angles[None], step)[0])

    def _clear(self, stops: Floats, gap: float, floor: float) -> bool:
        lengths = np.linalg.norm(np.diff(self._chain.position(stops), axis=0), axis=1)
        turns = np.abs(np.diff(stops, axis=0)).max(axis=1)
        counts = np.maximum(lengths / _SPACING, turns / _JOINT_SPACING).astype(int) + 2
        poses = np.vstack([*map(np.linspace, stops[:-1], stops[1:], counts)])
        shares = np.concatenate([np.linspace(0, 1, count) for count in counts])
        arch = _ARCH * np.repeat(lengths, counts) * 4 * shares * (1 - shares)
        gaps, heights = self._clearances(poses)
        return bool(gaps.min() >= gap and (heights - arch).min() >= floor)

    def _clearances(self, angles: Floats) -> tuple[Floats, Floats]:
        """How far the arm is from the box, and from the table."""
        x, y, z = np.moveaxis(self._workspace.outline.points(angles), -2, 0)
        at = (x + 1j * y - self._box.place) * np.exp(-1j * self._box.yaw)
        length, width, height = self._size
        beyond = np.maximum([abs(at.real) - length / 2, abs(at.imag) - width / 2, z - height], 0)
        return np.sqrt((beyond**2).sum(axis=0).min(axis=-1)), z.min(axis=-1)


# MERGED Whether the arm hides the marker on top of the box.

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
