"""The guard's own slow moves, and its checks on every motion."""

import itertools
from dataclasses import replace

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.arm import Fault
from simreal_ros.pushing.rig import Rig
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
_SLOW_SHARE = 0.6  # of a limit of speed, in a stroke or a slow move
_SPEED_STEP, _SPEED_SLACK = 0.02, 1.05  # s between the places that give the tip's speed; a share


def waypoints(rig: Rig, start: Floats, goal: Floats) -> list[Floats]:
    """From start to goal, by way of ``hardware.via`` if those joints have far to go."""
    via = np.array([rig.hardware.via.get(name, np.nan) for name in rig.chain.names])
    if (np.abs(goal - start) > _per_joint(rig, _FAR))[~np.isnan(via)].any():
        return [start, np.where(np.isnan(via), (start + goal) / 2, via), goal]
    return [start, goal]


def slow_move(rig: Rig, way: list[Floats]) -> Trajectory:
    """A move at walking pace, which comes to rest at each pose of the way."""
    chain = rig.chain
    stops = [way[0], *([b for a, b in itertools.pairwise(way) if (a != b).any()] or way[-1:])]
    speeds = np.minimum(_per_joint(rig, _SLOW), chain.max_velocity / 4)
    # A cubic from rest to rest peaks at 1.5 times its mean speed.
    spans = [max(1.5 * np.max(np.abs(b - a) / speeds), 0.3) for a, b in itertools.pairwise(stops)]
    move = Trajectory(chain.names, np.cumsum([0, *spans]), np.array(stops), 0 * np.array(stops))
    excess = _tool_speed(rig, move) / (_SLOW_SHARE * rig.max_tool_speed)
    return replace(move, times=move.times * excess) if excess > 1 else move


def slow_seconds(rig: Rig, distances: Floats) -> float:
    """How long the joints take to go so far, at an even walking pace."""
    return float(np.max(np.abs(distances) / _per_joint(rig, _SLOW)))


def near(rig: Rig, positions: Floats, goal: Floats) -> bool:
    return bool((np.abs(positions - goal) <= _per_joint(rig, _NEAR)).all())


def between(rig: Rig, positions: Floats, start: Floats, end: Floats) -> bool:
    nearest = np.clip(positions, np.minimum(start, end), np.maximum(start, end))
    return bool((np.abs(positions - nearest) <= _per_joint(rig, _CLOSE)).all())


def at_rest(rig: Rig, velocities: Floats) -> bool:
    return bool((np.abs(velocities) <= _per_joint(rig, _RESTING)).all())


def settling_time(rig: Rig) -> float:
    return _SETTLE + 3 * rig.lag


def first_movement(rig: Rig, motion: Trajectory, since: float = 0.0) -> float:
    """The time until which the arm stays where it is at ``since``."""
    times = np.sort(motion.dense_times())
    times = times[times >= since]
    away = np.abs(motion.sample(times)[0] - motion.sample(since)[0]) > _per_joint(rig, _NEAR)
    return float(times[away.any(axis=1).argmax()])


def farthest_forward(rig: Rig, motion: Trajectory) -> float:
    """The time after which the tip can do no more to the box."""
    times = motion.dense_times()
    return float(times[rig.chain.position(motion.sample(times)[0])[:, 0].argmax()])


def too_fast(rig: Rig, motion: Trajectory, velocities: Floats) -> bool:
    """Whether a joint that strikes is well beyond its planned speed, as when it catches up."""
    planned = np.abs(motion.velocities).max(axis=0)
    limit = np.where(planned > 0, 1.3 * planned + _per_joint(rig, _FAR), np.inf)
    return bool((velocities * np.sign(motion.velocities.sum(axis=0)) > limit).any())


def check_slow(rig: Rig, motion: Trajectory, limit: float) -> None:
    """Raises if the tip is faster than ``limit``, or a joint is near its own."""
    times = np.arange(0, motion.duration + 2 * _SPEED_STEP, _SPEED_STEP)
    tips = rig.chain.position(motion.sample(times)[0])
    fastest = np.linalg.norm(np.diff(tips, axis=0), axis=1).max() / _SPEED_STEP
    if fastest > _SPEED_SLACK * limit:
        raise InputError(f"it moves the tip at {fastest:.2f} m/s, above the limit of {limit:g}")
    shares = np.abs(motion.sample(times)[1]).max(axis=0) / rig.chain.max_velocity
    if shares.max() > _SLOW_SHARE:
        name = rig.chain.names[shares.argmax()]
        raise InputError(f"it moves '{name}' at {shares.max():.0%} of its velocity limit")


def check_tool_speed(rig: Rig, motion: Trajectory) -> None:
    """Raises if the motion is faster than the arm's own safety settings allow."""
    if (fastest := _tool_speed(rig, motion)) > (limit := rig.max_tool_speed):
        raise InputError(f"it moves the tool at {fastest:.2f} m/s, above its limit of {limit:g}")


def check_following(rig: Rig, motion: Trajectory, elapsed: float, positions: Floats) -> None:
    """Raises if a joint is far from everywhere that it was lately told to be."""
    lately = motion.sample(elapsed + np.linspace(-_DELAY - 3 * rig.lag, 0.1, 12))[0]
    error = np.maximum(lately.min(axis=0) - positions, positions - lately.max(axis=0))
    for index in np.flatnonzero(error > _per_joint(rig, _TRACKING_ERROR)):
        raise Fault(
            f"the joint '{rig.chain.names[index]}' is not following, and is off by "
            f"{error[index]:.2f}: it is blocked, or its command was refused"
        )


def _tool_speed(rig: Rig, motion: Trajectory) -> float:
    return float(rig.chain.tool_speed(*motion.sample(motion.dense_times())).max())


def _per_joint(rig: Rig, values: tuple[float, float]) -> Floats:
    return np.array([values[joint.slides] for joint in rig.chain.joints])
