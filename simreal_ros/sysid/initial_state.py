"""Estimates the state that a rollout starts from, by polynomials through the frames around it.

An error in the first velocity passes for one in friction or damping. So each fit takes as many
frames as follow one smooth curve, and leaves their acceleration free: it assumes no parameter.
"""

import numpy as np
from numpy.polynomial import polynomial

from simreal_ros.common.arrays import Floats
from simreal_ros.data.recording import PoseSeries
from simreal_ros.data.smoothness import LEAST_LENGTH, flight, misfit, noise, smooth_frames
from simreal_ros.engines.simulator import BodyState

_LEAST_ANGLE = 2e-3  # rad that a frame may always be off its curve
_KEPT = 0.7  # the fraction of the smooth frames that is fitted, since the last may already bend
_LATEST_FLIGHT = 0.12  # s before the start, within which a flight is fitted


def joint_state(times: Floats, positions: Floats) -> tuple[float, float, float]:
    """A joint's position, velocity and acceleration at the first of its times.

    The others come in the order of their distance from it. Those that are earlier, as where a piece
    is cut from a longer log, make the estimate several times as good.
    """
    rows = positions[:, None]
    allowed = 4 * noise(rows[np.argsort(times)]) + _LEAST_ANGLE / 4
    value, rate, bend = _at_start(times, rows, allowed, degree=3)
    return float(value[0]), float(rate[0]), float(bend[0])


def body_state(poses: PoseSeries, gravity: Floats, at_once: bool = False) -> tuple[int, BodyState]:
    """The frame at which a body's rollout starts, and its state there.

    The poses must have a height and an orientation. Free flight says nothing about contact, so a
    thrown body starts just before it lands, unless it must start ``at_once``, at the first frame.
    """
    from scipy.spatial.transform import Rotation  # slow to import

    assert poses.orientations is not None
    airborne, positions = flight(poses, gravity), poses.positions
    first = 0 if at_once else max(airborne - 3, 0)
    times = poses.times - poses.times[first]
    frame = Rotation.from_quat(poses.orientations[first])
    rotvecs = (frame.inv() * Rotation.from_quat(poses.orientations)).as_rotvec()
    if airborne:
        used = np.flatnonzero(
            np.abs(times[: airborne - 1]) <= max(_LATEST_FLIGHT, 2 * times[1] - 2 * times[0])
        )
        weightless = positions - np.outer(times**2 / 2, gravity)
        position, velocity = polynomial.polyfit(times[used], weightless[used], 1)
        acceleration = gravity
        used = used[np.abs(times[used]) * _rate(times, rotvecs, first) <= 2]  # half a revolution
        rotvec, angular_velocity = polynomial.polyfit(
            times[used], rotvecs[used], 1 + (len(used) > 8)
        )[:2]
    else:
        allowed = 4 * noise(positions) + LEAST_LENGTH
        position, velocity, acceleration = _at_start(times, positions, allowed)
        velocity = _through_a_hop(times, positions, velocity)
        rotvec, angular_velocity, _ = _at_start(times, rotvecs, 4 * noise(rotvecs) + _LEAST_ANGLE)
    orientation = (frame * Rotation.from_rotvec(rotvec)).as_quat()
    return first, BodyState(position, orientation, velocity, angular_velocity, acceleration)


def _through_a_hop(times: Floats, positions: Floats, velocity: Floats) -> Floats:
    """A struck body may coast on a hop that flat poses hide, and then loses its speed on landing.

    It slides as far as one that stays down and starts faster. That start is on the parabola
    through the whole slide, which is used if it fits and the first frames brake far less.
    """
    gone = np.linalg.norm(positions - positions[0], axis=1)
    count = int(np.argmax(gone >= 0.95 * gone[-1]))
    if np.ptp(positions[:, 2]) > LEAST_LENGTH or count < 12 or not velocity.any():
        return velocity
    times, positions = times[:count], positions[:count]
    first = smooth_frames(times, positions, 2, 4 * noise(positions) + LEAST_LENGTH)
    early, whole = (polynomial.polyfit(times[:n], positions[:n], 2) for n in (first, count))
    coasts = -early[2] @ velocity < -0.75 * whole[2] @ velocity
    return whole[1] if coasts and misfit(times, positions, 2) < 0.01 * gone[-1] else velocity


def _rate(times: Floats, rotvecs: Floats, first: int) -> float:
    """The angular speed (rad/s), capped so that three frames stay within half a revolution."""
    step = times[first + 1]
    return float(min(np.linalg.norm(rotvecs[first + 1]), 0.9) / step)


def _at_start(
    times: Floats, rows: Floats, allowed: float, degree: int = 2
) -> tuple[Floats, Floats, Floats]:
    """The first value and two derivatives, from the frames within ``allowed`` of one curve."""
    times = times - times[0]
    still = int(np.argmax(np.r_[np.abs(rows - rows[0]).max(axis=1) > 1.5 * allowed, True]))
    if still >= min(len(rows), 5) and abs(times[still - 1]) >= min(abs(times[-1]), 0.15):
        return np.median(rows[:still], axis=0), np.zeros(rows.shape[1]), np.zeros(rows.shape[1])
    count = smooth_frames(times, rows, degree, allowed)
    count = min(max(round(_KEPT * count), degree + 1), len(rows))
    curve = polynomial.polyfit(times[:count], rows[:count], min(degree, count - 1))
    return curve[0], curve[1], 2 * curve[2:3].sum(axis=0)
