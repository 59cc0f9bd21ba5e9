"""Forward kinematics of a serial arm. Positions are in radians and metres."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats

BASE = -1
_EYE_3, _EYE_4 = np.eye(3), np.eye(4)  # made once: a driver needs the frames in every cycle


@dataclass(frozen=True, eq=False)
class ChainJoint:
    """One moving joint of a chain, as the URDF describes it.

    Attributes:
        slides: Whether it is prismatic. Otherwise it is revolute.
        origin: Its 4×4 pose in the frame of the moving joint before it.
        axis: The unit vector that it turns about or slides along, in its own frame.
        parent: The index of that earlier joint in the chain, or ``BASE``.
        max_effort: In N m or N. It is infinite where the URDF states none.
    """

    name: str
    slides: bool
    origin: Floats
    axis: Floats
    lower: float
    upper: float
    max_velocity: float
    parent: int
    max_effort: float = math.inf

    def describe(self, position: float) -> str:
        """A position of this joint as an operator reads it: in degrees, or metres."""
        return f"{position:.2f} m" if self.slides else f"{round(math.degrees(position))}°"


class Chain:
    """The kinematic chain of an arm, from its base to its tip.

    Every array of joint values is in the order of ``names``: the leading joints, then the held
    ones.

    Args:
        leading: The joints that move the tip, from the base outward.
        tip: The tip's 4×4 pose in the frame of the last of those.
        held: Joints that do not move the tip, such as a gripper's.
    """

    def __init__(
        self, leading: Sequence[ChainJoint], tip: Floats, held: Sequence[ChainJoint] = ()
    ) -> None:
        self.joints = joints = (*leading, *held)
        self.held = tuple(joint.name for joint in held)
        self.leading = tuple(leading)
        self._last = len(leading) - 1
        self.names = tuple(joint.name for joint in joints)
        self.lower = np.array([joint.lower for joint in joints])
        self.upper = np.array([joint.upper for joint in joints])
        self.max_velocity = np.array([joint.max_velocity for joint in joints])
        self.max_effort = np.array([joint.max_effort for joint in joints])
        self._tip = tip
        self._crosses = [_cross_matrices(joint.axis) for joint in joints]

    def narrowed(self, ranges: Mapping[str, tuple[float, float]]) -> "Chain":
        """The chain with the named joints kept within these ranges, as well as their own."""

        def within(joint: ChainJoint) -> ChainJoint:
            lower, upper = ranges.get(joint.name, (-math.inf, math.inf))
            return replace(joint, lower=max(joint.lower, lower), upper=min(joint.upper, upper))

        joints, count = list(map(within, self.joints)), len(self.leading)
        return Chain(joints[:count], self._tip, joints[count:])

    def tool_speed(self, angles: Floats, velocities: Floats) -> Floats:
        """The speed of the tip or the last joint, whichever is faster, for each row of states."""
        instant = 1e-6
        here, there = (self.frames(angles + t * velocities)[self._last] for t in (0, instant))
        points = np.column_stack([self._tip[:, 3], [0, 0, 0, 1]])
        return np.asarray(np.linalg.norm((there - here) @ points, axis=-2).max(axis=-1) / instant)

    def order_in(self, names: Sequence[str]) -> list[int] | None:
        """The index in ``names`` of each joint, or None if any is missing."""
        index = {name: number for number, name in enumerate(names)}
        return [index[name] for name in self.names] if index.keys() >= set(self.names) else None

    def position(self, angles: ArrayLike) -> Floats:
        """The tip's position for joint positions of shape ``(..., joints)``."""
        return self.tip_pose(angles)[..., :3, 3]

    def tip_pose(self, angles: ArrayLike) -> Floats:
        """The tip's pose in the base frame, of shape ``(..., 4, 4)``."""
        return np.asarray(self.frames(angles)[self._last] @ self._tip)

    def jacobian(self, angles: ArrayLike) -> Floats:
        """The tip's velocity per unit velocity of each joint, of shape ``(3, joints)``."""
        frames = self.frames(angles)
        tip = (frames[self._last] @ self._tip)[:3, 3]
        result = np.zeros((3, len(self.joints)))
        for index, joint in enumerate(self.joints[: self._last + 1]):
            frame = frames[index]
            axis = frame[:3, :3] @ joint.axis
            result[:, index] = axis if joint.slides else np.cross(axis, tip - frame[:3, 3])
        return result

    def frames(self, angles: ArrayLike) -> list[Floats]:
        """The pose of each joint's child link in the base frame, of shape ``(..., 4, 4)``."""
        angles = np.asarray(angles, dtype=float)
        frames: list[Floats] = []
        for index, joint in enumerate(self.joints):
            motion = np.empty((*angles.shape[:-1], 4, 4))
            motion[...] = _EYE_4
            if joint.slides:
                motion[..., :3, 3] = angles[..., index, None] * joint.axis
            else:
                motion[..., :3, :3] = _rodrigues(*self._crosses[index], angles[..., index])
            before = _EYE_4 if joint.parent == BASE else frames[joint.parent]
            frames.append(before @ joint.origin @ motion)
        return frames


def rotation(axis: ArrayLike, angle: ArrayLike) -> Floats:
    """The rotation matrix about a unit ``axis``, for one angle or many (Rodrigues' formula)."""
    return _rodrigues(*_cross_matrices(axis), np.asarray(angle, dtype=float))


def _cross_matrices(axis: ArrayLike) -> tuple[Floats, Floats]:
    """The matrix that takes the cross product with ``axis``, and its square."""
    x, y, z = np.asarray(axis, dtype=float)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return cross, cross @ cross


def _rodrigues(cross: Floats, squared: Floats, angle: Floats) -> Floats:
    angle = angle[..., None, None]
    return np.asarray(_EYE_3 + np.sin(angle) * cross + (1 - np.cos(angle)) * squared)


def pose(xyz: ArrayLike, rpy: ArrayLike = (0, 0, 0)) -> Floats:
    """The 4×4 transform of a URDF origin: roll, pitch and yaw about the fixed axes."""
    about_x, about_y, about_z = map(rotation, np.eye(3), np.asarray(rpy, dtype=float))
    result = np.eye(4)
    result[:3, :3] = about_z @ about_y @ about_x
    result[:3, 3] = xyz
    return result


def wrapped(angles: Floats | float, period: float = 2 * np.pi) -> Floats:
    """The angles wrapped to within half a ``period`` of zero."""
    return np.asarray((angles + period / 2) % period - period / 2)
