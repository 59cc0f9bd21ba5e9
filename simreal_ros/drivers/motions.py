"""Joint-space tolerances, slow moves, and the checks of a motion's speed and tracking."""

import itertools
from dataclasses import replace

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.arm import Fault
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.trajectory import Trajectory

# Each as (rad, m): for joints that turn, and joints that slide.
_SLOW = (0.8, 0.15)  # per second
_RESTING = (0.1, 0.02)  # per second
_CLOSE = (0.03, 0.006)
_NEAR = (0.1, 0.02)
_TRACKING_ERROR = (0.2, 0.04)
_FAR = (0.5, 0.1)
_DELAY = 0.25  # s that the arm may trail its command, on top of three lags
_SETTLE = 0.15  # s after a motion, likewise
_SLOW_FRACTION = 0.6  # of a limit of speed, in a task's stroke or a slow move
_SPEED_STEP, _SPEED_SLACK = 0.02, 1.05  # s between the samples of the tip's speed; a ratio


def waypoints(robot: RobotConfig, start: Floats, goal: Floats) -> list[Floats]:
    """The poses from start to goal, by way of ``hardware.via`` if those joints have far to go."""
    via = np.array([robot.hardware.via.get(name, np.nan) for name in robot.chain.names])
    if (np.abs(goal - start) > _per_joint(robot, _FAR))[~np.isnan(via)].any():
        return [start, np.where(np.isnan(via), (start + goal) / 2, via), goal]
    return [start, goal]


def slow_move(robot: RobotConfig, way: list[Floats]) -> Trajectory:
    """A move at walking pace, which comes to rest at each pose of the way."""
    chain = robot.chain
    stops = [way[0], *([b for a, b in itertools.pairwise(way) if (a != b).any()] or way[-1:])]
    speeds = np.minimum(_per_joint(robot, _SLOW), chain.max_velocity / 4)
    # A cubic from rest to rest peaks at 1.5 times its mean speed.
    spans = [max(1.5 * np.max(np.abs(b - a) / speeds), 0.3) for a, b in itertools.pairwise(stops)]
    move = Trajectory(chain.names, np.cumsum([0, *spans]), np.array(stops), 0 * np.array(stops))
    excess = _tool_speed(robot, move) / (_SLOW_FRACTION * robot.max_tool_speed)
    return replace(move, times=move.times * excess) if excess > 1 else move


def slow_seconds(robot: RobotConfig, distances: Floats) -> float:
    """Seconds that the joints take to go so far, at an even walking pace."""
    return float(np.max(np.abs(distances) / _per_joint(robot, _SLOW)))


def near(robot: RobotConfig, positions: Floats, goal: Floats) -> bool:
    """Whether every joint is within 0.1 rad, or 2 cm, of the goal."""
    return bool((np.abs(positions - goal) <= _per_joint(robot, _NEAR)).all())


def between(robot: RobotConfig, positions: Floats, start: Floats, end: Floats) -> bool:
    """Whether every joint lies between its two positions, give or take 0.03 rad or 6 mm."""
    nearest = np.clip(positions, np.minimum(start, end), np.maximum(start, end))
    return bool((np.abs(positions - nearest) <= _per_joint(robot, _CLOSE)).all())


def at_rest(robot: RobotConfig, velocities: Floats) -> bool:
    """Whether no joint is faster than 0.1 rad/s, or 2 cm/s."""
    return bool((np.abs(velocities) <= _per_joint(robot, _RESTING)).all())


def settling_time(robot: RobotConfig) -> float:
    """Seconds after a motion's end within which the arm must have arrived."""
    return _SETTLE + 3 * robot.lag


def first_movement(robot: RobotConfig, motion: Trajectory, since: float = 0.0) -> float:
    """The time until which the motion stays near where it is at ``since``."""
    times = np.sort(motion.dense_times())
    times = times[times >= since]
    away = np.abs(motion.sample(times)[0] - motion.sample(since)[0]) > _per_joint(robot, _NEAR)
    return float(times[away.any(axis=1).argmax()])


def too_fast(robot: RobotConfig, motion: Trajectory, velocities: Floats) -> bool:
    """Whether a joint that moves is well beyond its planned speed, as when it catches up."""
    planned = np.abs(motion.velocities).max(axis=0)
    limit = np.where(planned > 0, 1.3 * planned + _per_joint(robot, _FAR), np.inf)
    return bool((velocities * np.sign(motion.velocities.sum(axis=0)) > limit).any())


def check_slow(robot: RobotConfig, motion: Trajectory, limit: float) -> None:
    """Raises InputError if the tip is faster than ``limit`` m/s, or a joint is near its own."""
    times = np.arange(0, motion.duration + 2 * _SPEED_STEP, _SPEED_STEP)
    tips = robot.chain.position(motion.sample(times)[0])
    fastest = np.linalg.norm(np.diff(tips, axis=0), axis=1).max() / _SPEED_STEP
    if fastest > _SPEED_SLACK * limit:
        raise InputError(f"it moves the tip at {fastest:.2f} m/s, above the limit of {limit:g}")
    fractions = np.abs(motion.sample(times)[1]).max(axis=0) / robot.chain.max_velocity
    if fractions.max() > _SLOW_FRACTION:
        name = robot.chain.names[fractions.argmax()]
        raise InputError(f"it moves '{name}' at {fractions.max():.0%} of its velocity limit")


def check_tool_speed(robot: RobotConfig, motion: Trajectory) -> None:
    """Raises InputError if the tool is faster than the arm's own safety settings allow."""
    if (fastest := _tool_speed(robot, motion)) > (limit := robot.max_tool_speed):
        raise InputError(f"it moves the tool at {fastest:.2f} m/s, above its limit of {limit:g}")


def check_following(
    robot: RobotConfig, motion: Trajectory, elapsed: float, positions: Floats
) -> None:
    """Raises Fault if a joint is far from all its recent commands, ``elapsed`` s into a motion."""
    lately = motion.sample(elapsed + np.linspace(-_DELAY - 3 * robot.lag, 0.1, 12))[0]
    error = np.maximum(lately.min(axis=0) - positions, positions - lately.max(axis=0))
    for index in np.flatnonzero(error > _per_joint(robot, _TRACKING_ERROR)):
        raise Fault(
            f"the joint '{robot.chain.names[index]}' is not following, and is off by "
            f"{error[index]:.2f}: it is blocked, or its command was refused"
        )


def _tool_speed(robot: RobotConfig, motion: Trajectory) -> float:
    return float(robot.chain.tool_speed(*motion.sample(motion.dense_times())).max())


def _per_joint(robot: RobotConfig, values: tuple[float, float]) -> Floats:
    return np.array([values[joint.slides] for joint in robot.chain.joints])
