"""Forward kinematics of a serial arm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arrays import Floats


@dataclass(frozen=True, eq=False)
class Joint:
    """A joint that moves. ``origin`` is its pose in the frame of the moving joint before it."""

    name: str
    slides: bool
    origin: Floats
    axis: Floats
    lower: float
    upper: float
    max_velocity: float


class Chain:
    """The joints from a base to a tip. ``tip`` is the tip's pose after the last of them."""

    def __init__(self, joints: Sequence[Joint], tip: Floats) -> None:
        self.joints = tuple(joints)
        self.names = tuple(joint.name for joint in joints)
        self.lower = np.array([joint.lower for joint in joints])
        self.upper = np.array([joint.upper for joint in joints])
        self.max_velocity = np.array([joint.max_velocity for joint in joints])
        self._tip = tip

    def order_in(self, names: Sequence[str]) -> list[int] | None:
        """The index in ``names`` of each joint, or None if any is missing."""
        index = {name: number for number, name in enumerate(names)}
        return [index[name] for name in self.names] if index.keys() >= set(self.names) else None

    def position(self, angles: ArrayLike) -> Floats:
        """The tip's position for joint positions of shape ``(..., joints)``."""
        return (self._frames(angles)[-1] @ self._tip)[..., :3, 3]

    def jacobian(self, angles: ArrayLike) -> Floats:
        """The tip's velocity per unit velocity of each joint, of shape ``(3, joints)``."""
        frames = self._frames(angles)
        tip = (frames[-1] @ self._tip)[:3, 3]
        columns = []
        for joint, frame in zip(self.joints, frames, strict=True):
            axis = frame[:3, :3] @ joint.axis
            columns.append(axis if joint.slides else np.cross(axis, tip - frame[:3, 3]))
        return np.column_stack(columns)

    def _frames(self, angles: ArrayLike) -> list[Floats]:
        angles = np.asarray(angles, dtype=float)
        frame, frames = np.eye(4), []
        for index, joint in enumerate(self.joints):
            motion = np.broadcast_to(np.eye(4), (*angles.shape[:-1], 4, 4)).copy()
            if joint.slides:
                motion[..., :3, 3] = angles[..., index, None] * joint.axis
            else:
                motion[..., :3, :3] = rotation(joint.axis, angles[..., index])
            frame = frame @ joint.origin @ motion
            frames.append(frame)
        return frames


def rotation(axis: ArrayLike, angle: ArrayLike) -> Floats:
    """The rotation about a unit ``axis``, for one angle or many (Rodrigues' formula)."""
    x, y, z = np.asarray(axis, dtype=float)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    angle = np.asarray(angle, dtype=float)[..., None, None]
    return np.asarray(np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * (cross @ cross))


def pose(xyz: ArrayLike, rpy: ArrayLike = (0, 0, 0)) -> Floats:
    """The 4×4 transform of a URDF origin: roll, pitch and yaw about the fixed axes."""
    about_x, about_y, about_z = map(rotation, np.eye(3), np.asarray(rpy, dtype=float))
    result = np.eye(4)
    result[:3, :3] = about_z @ about_y @ about_x
    result[:3, 3] = xyz
    return result
