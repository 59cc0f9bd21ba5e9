"""Turns a path in joint space into a trajectory: straight legs, joined by parabolic blends."""

from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.robot.kinematics import Chain
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.task.pushing.stroke import TIP_SPEED

BLEND = 0.16  # s that each change of velocity takes
TRAVEL_SPEED = 0.94 * TIP_SPEED
_JOINT_SHARE = 0.5  # of each joint's velocity limit
_PIECES = 6  # of a leg, along which the tip's speed is checked
_KNOT, _FINE = 0.04, 0.005  # s


class Leg(NamedTuple):
    """On to ``angles`` with the tip at no more than ``speed``, and then a wait."""

    angles: Floats
    speed: float = TRAVEL_SPEED
    wait: float = 0.0


def durations(chain: Chain, start: Floats, legs: list[Leg]) -> Floats:
    """How long each leg takes, without its wait."""
    stops = np.array([start, *(leg.angles for leg in legs)])
    moves = np.diff(stops, axis=0)
    tips = chain.position(stops[:-1] + np.linspace(0, 1, _PIECES + 1)[:, None, None] * moves)
    lengths = _PIECES * np.linalg.norm(np.diff(tips, axis=0), axis=2).max(axis=0)
    turning = np.abs(moves / (_JOINT_SHARE * chain.max_velocity)).max(axis=1)
    return np.asarray(np.maximum(lengths / [leg.speed for leg in legs], turning))


def timed(chain: Chain, start: Floats, legs: list[Leg]) -> tuple[Trajectory, Floats]:
    """The motion from rest to rest, and the time before which it has not begun each leg.

    It is the moving average, over ``BLEND``, of one that takes each leg at a constant speed.
    """
    spans = np.column_stack([durations(chain, start, legs), [leg.wait for leg in legs]])
    corners = _KNOT + np.cumsum([0, *spans.ravel()])
    stops = np.array([start, *(leg.angles for leg in legs for _ in range(2))])
    window, stride = round(BLEND / _FINE), round(_KNOT / _FINE)
    knots = stride * np.arange(1, np.ceil((corners[-1] + BLEND) / _KNOT) + 1).astype(int)
    fine = _FINE * np.arange(-window, knots[-1] + 1)
    sharp = np.column_stack([np.interp(fine, corners, joint) for joint in stops.T])
    summed = np.cumsum(sharp, axis=0) - sharp / 2
    positions = (summed[knots + window] - summed[knots]) / window
    velocities = (sharp[knots + window] - sharp[knots]) / BLEND
    positions[[0, -1]], velocities[[0, -1]] = stops[[0, -1]], 0.0
    return Trajectory(chain.names, _FINE * knots, positions, velocities), corners[:-1:2]
