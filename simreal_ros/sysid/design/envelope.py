"""The limits of a designed motion: as the user states them, and as they hold for each joint."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.sysid.design.arm import ServoedArm
from simreal_ros.sysid.design.shapes import ArmShapes

COASTING = 0.1  # s of travel at its present speed, in which an arm that is stopped comes to rest
_PER_RADIAN = 0.2  # m of a prismatic joint, in the limits of speed, acceleration and travel
_RATED = 0.6  # the fraction of a URDF's velocity limit that is used at most
_MARGIN, _WIDEST_MARGIN = 0.08, 0.15  # of a joint's range, and in rad
_CROSSING = 0.5  # s that a joint takes at least to cross its range
# The search for a start: the step of its grid in rad, and the steps to either side.
_GRID, _STEPS, _NEIGHBOURS = math.pi / 6, 3, 16
_ROOMY, _EASY = 1.5, 0.6  # times the clearance, and of the effort that is allowed


@dataclass(frozen=True)
class MotionLimits:
    """What a user allows. The defaults are modest, for an arm that has a clear table around it.

    A limit in rad holds for a prismatic joint too, at 0.2 m for each radian.

    Attributes:
        speed: Of each joint, in rad/s. No more than 60% of a URDF's own limit is used.
        acceleration: Of each joint's command, in rad/s².
        tool_speed: Of the far end of each last link, in m/s.
        effort: The fraction of each joint's limit of effort.
        travel: How far each joint's command may go from its start, in rad.
        ranges: By joint, limits of position that are narrower than the model's, in rad or m.
        start: By joint, where the motion starts and ends. Others are chosen.
        table: Its height in the model, in m. By default that of the base; minus infinity for none.
        clearance: From the table and other things, in m. By default 5% of the arm's reach.

    Raises:
        InputError: One is not a number, or is out of its range.
    """

    speed: float = 1.0
    acceleration: float = 4.0
    tool_speed: float = 1.0
    effort: float = 0.8
    travel: float = 1.2
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    start: Mapping[str, float] = field(default_factory=dict)
    table: float | None = None
    clearance: float | None = None

    def __post_init__(self) -> None:
        for flag, value, least, most in (
            ("--max-speed", self.speed, 0.01, 20),
            ("--max-acceleration", self.acceleration, 0.01, 200),
            ("--max-tool-speed", self.tool_speed, 0.01, 20),
            ("--max-effort", self.effort, 0.01, 1),
            ("--max-travel", self.travel, 0.01, 10),
            ("--clearance", self.clearance, 0.001, 1),
        ):
            if value is not None and not least <= value <= most:
                raise InputError(f"{flag} must be from {least:g} to {most:g}, and not {value:g}")
        if self.table is not None and not self.table < math.inf:
            raise InputError(f"--table is a height in m, or none, and not {self.table:g}")
        for name, (low, high) in self.ranges.items():
            if not low < high:
                raise InputError(f"--range {name}: LOW must be a number below HIGH")


class Envelope(NamedTuple):
    """The limits that hold for each joint, in true positions and SI units.

    Commands stay between ``lower`` and ``upper``, and the joints between ``least`` and ``most``.
    """

    start: Floats
    lower: Floats
    upper: Floats
    least: Floats
    most: Floats
    speed: Floats
    acceleration: Floats
    effort: Floats
    tool_speed: float


def envelope(arm: ServoedArm, shapes: ArmShapes, limits: MotionLimits) -> Envelope:
    """Joins the user's limits with the model's, and settles where the motion starts.

    Raises:
        InputError: A joint is unknown or has no room, or the start is not within the limits.
    """
    for flag, named in (("--range", limits.ranges), ("--start", limits.start)):
        for name in named.keys() - arm.names:
            raise InputError(f"{flag} {name}: the joints that move are {listed(arm.names, 24)}")
    scale = np.where(arm.sliding, _PER_RADIAN, 1.0)
    given = np.array([limits.ranges.get(name, (-np.inf, np.inf)) for name in arm.names]).T
    low = np.maximum(arm.lower, given[0] + arm.offsets)
    high = np.minimum(arm.upper, given[1] + arm.offsets)
    for column in np.flatnonzero(high - low < 0.01 * scale):
        raise InputError(
            f"'{arm.names[column]}' has no room to move: the model keeps it from "
            f"{arm.lower[column]:g} to {arm.upper[column]:g}"
            + ", and --range within that"
            * (arm.names[column] in limits.ranges)
        )
    margin = np.minimum(_MARGIN * (high - low), _WIDEST_MARGIN * scale)
    lower, upper, travel = low + margin, high - margin, limits.travel * scale
    start = np.array([limits.start.get(name, np.nan) for name in arm.names]) + arm.offsets
    stated = np.isin(arm.names, list(limits.start))
    for column in np.flatnonzero(stated & ~((lower <= start) & (start <= upper))):
        ends = np.array([lower[column], upper[column]]) - arm.offsets[column]
        raise InputError(
            f"--start {arm.names[column]} must be from {ends[0]:.4g} to {ends[1]:.4g} "
            f"{arm.units[column]}, which leaves a margin from its limits"
        )
    effort = limits.effort * arm.dynamics().terms.force_limit
    start = _start(arm, shapes, start, (lower, upper), travel, effort)
    lower, upper = np.minimum(lower, start - margin / 4), np.maximum(upper, start + margin / 4)
    speed = np.min([limits.speed * scale, _RATED * arm.rated_speed, (high - low) / _CROSSING], 0)
    acceleration = limits.acceleration * np.minimum(scale, speed / min(limits.speed, 1))
    return Envelope(
        *(start, np.maximum(lower, start - travel), np.minimum(upper, start + travel)),
        *(low + margin / 4, high - margin / 4, speed, acceleration),
        *(effort, limits.tool_speed),
    )


def _start(
    arm: ServoedArm,
    shapes: ArmShapes,
    stated: Floats,
    ends: tuple[Floats, Floats],
    travel: Floats,
    effort: Floats,
) -> Floats:
    """The stated positions, and for the others those of ``home`` or else of a pose with room."""
    (lower, upper), free, dynamics = ends, np.isnan(stated), arm.dynamics()
    room = np.minimum(travel, (upper - lower) / 2)
    middle = np.clip(0.0, lower + room, upper - room)
    inner = lower + room / 2, upper - room / 2
    around = np.random.default_rng(0).uniform(-room, room, (_NEIGHBOURS // 2, len(room)))

    def strain(pose: Floats) -> float:
        _, load, borne = dynamics.at(pose[None])
        return float((np.abs(load + borne) / effort - _EASY).clip(0).sum())

    def cost(pose: Floats) -> float:
        """Mostly how far the pose intrudes or strains, and then how many around it intrude."""
        poses = np.vstack([pose, pose + around, pose - around]).clip(lower, upper)
        gaps = shapes.gaps(arm.qpos(poses), _ROOMY)
        own = sum(_ROOMY - one.distance / shapes.required[one.pair] for one in gaps if not one.pose)
        away = np.abs(pose - middle) / np.where(arm.sliding, _PER_RADIAN, 1.0)
        return float(100 * (own + strain(pose)) + len({one.pose for one in gaps}) + away.sum())

    if arm.home is not None:  # a gripper's home is at its limit
        pose = np.where(free, arm.home.clip(*inner), stated)
        if not (shapes.gaps(arm.qpos(pose[None]), _ROOMY) or strain(pose)):
            return pose
    pose = np.where(free, middle, stated)
    steps = np.arange(-_STEPS, _STEPS + 1)[:, None] * np.minimum(_GRID, room / 2)
    for column in [*np.flatnonzero(free)] * 2:
        tried = np.unique((middle + steps).clip(*inner)[:, column].round(3))
        pose = min((np.where(np.arange(len(pose)) == column, x, pose) for x in tried), key=cost)
    return pose
