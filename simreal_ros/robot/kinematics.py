"""Forward kinematics of a serial arm."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Flags, Floats

BASE = -1


@dataclass(frozen=True, eq=False)
class ChainJoint:
    """A joint that moves. ``origin`` is its pose in the frame of the moving joint before it.

    ``parent`` is the index of that joint in the chain, or ``BASE``.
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
        """A position of this joint, as an operator reads it."""
        return f"{position:.2f} m" if self.slides else f"{round(math.degrees(position))}°"


class Chain:
    """The joints from a base to a tip, and then the ``held`` ones, such as a gripper's.

    Those do not move the tip. ``tip`` is its pose after the last joint that does.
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

    def narrowed(self, ranges: Mapping[str, tuple[float, float]]) -> "Chain":
        """The chain with the named joints kept within these ranges, as well as their own."""

        def within(joint: ChainJoint) -> ChainJoint:
            lower, upper = ranges.get(joint.name, (-math.inf, math.inf))
            return replace(joint, lower=max(joint.lower, lower), upper=min(joint.upper, upper))

        joints, count = list(map(within, self.joints)), len(self.leading)
        return Chain(joints[:count], self._tip, joints[count:])

    def tool_speed(self, angles: Floats, velocities: Floats) -> Floats:
        """That of the tip or of the last joint, whichever is faster, for each row of states."""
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
        """Of shape ``(..., 4, 4)``."""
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
        """The pose of each joint's child link, of shape ``(..., 4, 4)``."""
        angles = np.asarray(angles, dtype=float)
        frames: list[Floats] = []
        for index, joint in enumerate(self.joints):
            motion = np.broadcast_to(np.eye(4), (*angles.shape[:-1], 4, 4)).copy()
            if joint.slides:
                motion[..., :3, 3] = angles[..., index, None] * joint.axis
            else:
                motion[..., :3, :3] = rotation(joint.axis, angles[..., index])
            before = np.eye(4) if joint.parent == BASE else frames[joint.parent]
            frames.append(before @ joint.origin @ motion)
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


# MERGED Inverse kinematics for a tool that points down, for many places at once.

# Weights of the least squares, per metre and per radian. The tool's tilt has a weight of 1, so it
# leans only where the arm could not otherwise reach, or would come near a singularity.
_PLACE, _HEADING, _POSTURE, _DAMPING = 500.0, 20.0, 0.15, 0.15
_LONGEST_STEP = 0.4  # rad or m
_OFF_LIMITS = 0.01  # the share of its travel that each joint keeps from a limit, or of a turn
_PLACE_MET, _HEADING_MET = 5e-4, 0.01  # m and rad


@dataclass(frozen=True, eq=False)
class Tool:
    """A ``point``, and two unit vectors, in the frame of the last joint that leads to the tip.

    ``down`` is to point at the table. The heading of ``across`` is the tool's.
    """

    point: Floats
    down: Floats
    across: Floats

    def placed(self, chain: Chain, angles: Floats) -> "Tool":
        """In the chain's base frame, with a row for each row of ``angles``."""
        return self.moved(chain.frames(angles)[len(chain.leading) - 1])

    def moved(self, frame: Floats) -> "Tool":
        turn = frame[..., :3, :3]
        return Tool(turn @ self.point + frame[..., :3, 3], turn @ self.down, turn @ self.across)

    @property
    def heading(self) -> Floats:
        return np.asarray(np.arctan2(self.across[..., 1], self.across[..., 0]))

    @property
    def lean(self) -> Floats:
        return np.asarray(np.arccos(np.clip(-self.down[..., 2], -1, 1)))


def travel(chain: Chain) -> tuple[Floats, Floats]:
    """The lowest and highest position that a solution gives each joint."""
    margin = _OFF_LIMITS * np.minimum(chain.upper - chain.lower, 2 * np.pi)
    return chain.lower + margin, chain.upper - margin


def solve(
    chain: Chain,
    tool: Tool,
    places: Floats,
    seeds: Floats,
    posture: Floats,
    headings: Floats | None = None,
    steps: int = 5,
    upright: bool = True,
) -> tuple[Floats, Flags]:
    """Joint positions for each row of ``places``, and whether they meet it and its heading.

    Levenberg-Marquardt steps lead from the ``seeds``. Any freedom that is left holds the tool
    ``upright``, and the joints near the ``posture``. Held joints stay as they are in the seeds.
    """
    count = len(chain.leading)
    lower, upper = (limit[:count] for limit in travel(chain))
    angles = np.array(np.broadcast_to(seeds, (len(places), len(chain.names))))
    moving = angles[:, :count]
    for _ in range(steps):
        errors, slopes = _linearised(chain, tool, angles, places, headings, upright)
        pull = np.einsum("nej,ne->nj", slopes, errors) + _POSTURE**2 * (posture - angles)[:, :count]
        normal = slopes.swapaxes(1, 2) @ slopes + (_POSTURE**2 + _DAMPING**2) * np.eye(count)
        step = np.linalg.solve(normal, pull[..., None])[..., 0]
        if (stuck := np.where(step > 0, moving >= upper, moving <= lower)).any():
            normal += 1e12 * stuck[..., None] * np.eye(count)
            step = np.linalg.solve(normal, pull[..., None])[..., 0]
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
        moving[:] = np.clip(moving + step, lower, upper)
    placed = tool.placed(chain, angles)
    met = np.linalg.norm(places - placed.point, axis=1) < _PLACE_MET
    if headings is not None:
        met &= np.abs(wrapped(headings - placed.heading)) < _HEADING_MET
    return angles, met


def wrapped(angles: Floats | float, period: float = 2 * np.pi) -> Floats:
    """The equivalent angles that are nearest to zero."""
    return np.asarray((angles + period / 2) % period - period / 2)


def _linearised(
    chain: Chain, tool: Tool, angles: Floats, places: Floats, headings: Floats | None, upright: bool
) -> tuple[Floats, Floats]:
    """The weighted errors, and their Jacobian of shape ``(places, errors, joints)``."""
    frames = np.stack(chain.frames(angles)[: len(chain.leading)], axis=1)
    placed = tool.moved(frames[:, -1])
    axes = np.einsum("njab,jb->nja", frames[..., :3, :3], [joint.axis for joint in chain.leading])
    spins = axes * np.array([not joint.slides for joint in chain.leading])[:, None]
    moves = np.cross(spins, placed.point[:, None] - frames[..., :3, 3]) + axes - spins
    errors, slopes = [_PLACE * (places - placed.point)], [_PLACE * moves]
    if upright:
        errors.append([0, 0, -1] - placed.down)
        slopes.append(np.cross(spins, placed.down[:, None]))
    if headings is not None:
        across = placed.across[:, None]
        turning = np.cross(across, np.cross(spins, across))[..., 2:]
        errors.append(_HEADING * wrapped(headings - placed.heading)[:, None])
        slopes.append(_HEADING * turning / np.maximum(1 - across[..., 2:] ** 2, 0.1))
    return np.concatenate(errors, axis=1), np.concatenate(slopes, axis=2).swapaxes(1, 2)
