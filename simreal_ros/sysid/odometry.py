"""Estimates how a standing robot's base moved, from its legs and its IMU or its recorded pose.

Whatever touches the floor stands still on it, which gives the base's velocity and height (leg
odometry). The accelerometer fills in between. Nothing here depends on a mass or a friction.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import minimum_filter1d
from scipy.spatial.transform import Rotation

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Signal, Trial
from simreal_ros.engines.rigid_body import LinkMotion, RigidBodyTree, cross
from simreal_ros.engines.simulator import BaseMotion, interpolated

_TOUCHING = 0.03  # of the base's height: a sole that is further above the lowest one is in the air
_SLIPPING = 0.05  # m/s, at which a sole counts half
_SETTLING = 0.04  # s for which a sole must touch before and after a frame, to be trusted in it
_CROSSOVER = 0.1  # s, beyond which the legs count for more than an accelerometer at 200 Hz does
_LAGS = np.arange(-0.02, 0.051, 0.005)  # s by which an IMU is tried late
_CLEARLY = 0.95  # the fraction of the misfit that may remain, for a lag to be believed
_LAG_FRAMES = 3000  # on which that is tried
_FIRM = 0.5  # of its weight, which the robot bears in a frame that a rollout may start from


class BaseEstimate(NamedTuple):
    """A base's poses (x, y, z and a quaternion), its rates, and how late its IMU is (s)."""

    poses: Floats
    motion: BaseMotion
    lag: float


class _Attitude(NamedTuple):
    """The base's orientation, angular velocity in its own axes, and any measured specific force."""

    orientation: Rotation
    angular_velocity: Floats
    specific_force: Floats | None


def estimate(
    tree: RigidBodyTree, gravity: Floats, trial: Trial, times: Floats, joints: tuple[Floats, Floats]
) -> BaseEstimate:
    """The base's motion at these times, in a world whose floor is at zero.

    Args:
        tree: The robot.
        gravity: In m/s², straight down.
        trial: It has the base's pose with an orientation, or an IMU with one, or both.
        times: In seconds.
        joints: Their positions and their velocities at those times, with a column for each.

    Raises:
        InputError: The IMU's readings contradict each other.
    """
    still = LinkMotion.at_rest(np.eye(3), np.zeros(3), len(times))
    links = tree.motion(still, *joints, np.zeros_like(joints[0]))
    lag = 0.0
    if "imu.ax" in trial.channels:
        _check_imu(tree, gravity, trial, times)
        first = [LinkMotion(*(rows[:_LAG_FRAMES] for rows in link)) for link in links]
        misfits = [
            _Legs(tree, first, _attitude(tree, trial, some, lag), some, gravity).misfit
            for some in [times[:_LAG_FRAMES]]
            for lag in _LAGS
        ]
        lag = _least(_LAGS, np.array(misfits))
    attitude = _attitude(tree, trial, times, lag)
    legs = _Legs(tree, links, attitude, times, gravity)
    velocity, acceleration = legs.velocity, legs.acceleration
    anchors: Floats = np.outer(legs.height, [0, 0, 1])
    trust = np.outer(legs.trust, [1e-9, 1e-9, 1])
    tracked = trial.bodies.get(tree.links[0].name)
    if tracked and tracked.orientations is not None and tracked.positions.shape[1] == 3:
        anchors = interpolated(times, tracked.times, tracked.positions)
        anchors[:, 2] -= np.average(anchors[:, 2] - legs.height, weights=legs.trust)
        trust, speeds = np.ones_like(trust), np.gradient(anchors, times, axis=0)
        measured = attitude.specific_force is not None
        velocity = _fused(times, acceleration * measured, speeds, trust, 0.05 if measured else 0.01)
        acceleration = acceleration if measured else np.gradient(velocity, times, axis=0)
    positions = _fused(times, velocity, anchors, trust, _CROSSOVER)
    bearing = acceleration[:, 2] > (1 - _FIRM) * gravity[2]
    motion = BaseMotion(velocity, attitude.angular_velocity, acceleration, legs.steady & bearing)
    return BaseEstimate(np.c_[positions, attitude.orientation.as_quat()], motion, lag)


class _Legs:
    """The base's velocity and height by the soles that touch, fused with an accelerometer.

    Attributes:
        velocity: In the world's axes.
        acceleration: Likewise, without gravity.
        height: Above the soles that touch.
        trust: How far each frame's soles are believed, from 0 to 1.
        steady: The frames around which the same soles touch.
        misfit: How much the legs and the accelerometer disagree.
    """

    def __init__(
        self,
        tree: RigidBodyTree,
        links: list[LinkMotion],
        attitude: _Attitude,
        times: Floats,
        gravity: Floats,
    ) -> None:
        turn, period = attitude.orientation.as_matrix(), float(np.median(np.diff(times)))
        points, speeds = tree.soles(_turned(links, set(tree.surface.links), attitude))
        depths = -points[:, :, 2]
        touching = depths > depths.max(axis=1, keepdims=True) - _TOUCHING * np.median(depths.max(1))
        settled = minimum_filter1d(touching, 2 * round(_SETTLING / period) + 1, axis=0)
        self.steady = (settled == touching).all(axis=1)
        weights = belief = np.where(settled, 1.0, 0.05 * touching)
        force, bias = attitude.specific_force, np.zeros(3)
        crossover = 0.01 if force is None else _CROSSOVER * np.sqrt(0.005 / max(period, 0.005))
        self.acceleration: Floats = np.zeros((len(times), 3))
        for _ in range(3):
            if force is not None:
                self.acceleration = np.einsum("nij,nj->ni", turn, force - bias) + gravity
            shares, self.trust = weights / weights.sum(axis=1, keepdims=True), weights.max(axis=1)
            anchors = -np.einsum("np,npi->ni", shares, speeds)
            self.velocity = _fused(
                times, self.acceleration, anchors, self.trust[:, None], crossover
            )
            slips = ((speeds + self.velocity[:, None]) ** 2).sum(axis=2) / _SLIPPING**2
            weights, gained = belief / (1 + slips), np.gradient(self.velocity, times, axis=0)
            bias = bias + np.einsum("nji,nj->i", turn, self.acceleration - gained) / len(times)
        if force is None:
            self.acceleration = gained
        self.height = (shares * depths).sum(axis=1)
        self.misfit = float(np.average(np.log1p(slips), weights=belief))


def _turned(links: list[LinkMotion], needed: set[int], base: _Attitude) -> list[LinkMotion]:
    """Some links' poses and velocities relative to the base, as seen in the world's axes."""
    turn, spin, found = base.orientation.as_matrix(), base.angular_velocity, list(links)
    for index in needed:
        own = links[index]
        rates = own.position, own.angular_velocity + spin, own.velocity + cross(spin, own.position)
        position, angular, linear = (np.einsum("nij,nj->ni", turn, one) for one in rates)
        found[index] = LinkMotion(turn @ own.rotation, position, angular, linear, *own[4:])
    return found


def _attitude(tree: RigidBodyTree, trial: Trial, times: Floats, lag: float) -> _Attitude:
    """From the recorded pose where that has an orientation, and from the IMU for all else."""
    if not tree.imu and trial.channels:
        raise InputError(
            f"a joint separates the model's IMU from the base '{tree.links[0].name}'. Give the "
            "model its free joint at the IMU's link, or log the base's pose and no IMU"
        )
    place, mounting = tree.imu or (np.zeros(3), np.eye(3))
    tracked = trial.bodies.get(tree.links[0].name)
    if tracked and tracked.orientations is not None and tracked.positions.shape[1] == 3:
        orientation = _orientations(times, tracked.times, tracked.orientations)
    else:
        known = trial.channels["imu.qw"].times
        quaternions = _channels(trial, [f"imu.q{axis}" for axis in "xyzw"], known)
        assert quaternions is not None
        orientation = _orientations(times + lag, known, quaternions)
        orientation = orientation * Rotation.from_matrix(mounting.T)
    gyro, force = (_channels(trial, [f"imu.{k}{a}" for a in "xyz"], times + lag) for k in "wa")
    spin = _spin(orientation, times) if gyro is None else gyro @ mounting.T
    if force is not None:
        arm = np.tile(place, (len(times), 1))
        swung = cross(np.gradient(spin, times, axis=0), arm) + cross(spin, cross(spin, arm))
        force = force @ mounting.T - swung
    return _Attitude(orientation, spin, force)


def _check_imu(tree: RigidBodyTree, gravity: Floats, trial: Trial, times: Floats) -> None:
    orientation, spin, force = _attitude(tree, trial, times, 0.0)
    every = max(round(0.05 / np.median(np.diff(times))), 1)
    turned = _spin(orientation[::every], times[::every])
    summed = np.cumsum(spin * np.gradient(times)[:, None], axis=0)[::every]
    measured = np.gradient(summed, times[::every], axis=0)
    if np.std(measured - turned) > max(0.6 * np.std(turned), 0.05):
        raise InputError(
            "the gyro does not show the turning that the orientation does. It must be in rad/s, "
            "in the axes of the model's IMU, and the quaternion must be x, y, z, w"
        )
    if force is not None:
        mean = orientation.apply(force).mean(axis=0)
        if np.linalg.norm(mean + gravity) > 0.15 * np.linalg.norm(gravity):
            raise InputError(
                f"turned by the base's orientation, the accelerometer averages {mean.round(1)} "
                f"m/s², and not {-gravity.round(1) + 0.0}. It must read +g upward at rest, in "
                "m/s², and the quaternion must be x, y, z, w in a world whose z is up"
            )


def _channels(trial: Trial, names: list[str], times: Floats) -> Floats | None:
    signals: list[Signal] = [trial.channels[name] for name in names if name in trial.channels]
    if len(signals) < len(names):
        return None
    return np.column_stack([np.interp(times, *signal) for signal in signals])


def _orientations(times: Floats, known: Floats, quaternions: Floats) -> Rotation:
    return Rotation.from_quat(interpolated(times, known, continuous(quaternions)))


def continuous(quaternions: Floats) -> Floats:
    """The same rotations, with neighbours of the same sign, so that they can be interpolated."""
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(axis=1) < 0, -1, 1)
    return np.asarray(quaternions * np.r_[1, np.cumprod(flips)][:, None])


def _spin(orientation: Rotation, times: Floats) -> Floats:
    """The angular velocity in the turning frame's own axes."""
    steps = (orientation[:-1].inv() * orientation[1:]).as_rotvec()
    return np.asarray(np.gradient(np.cumsum(np.r_[[[0, 0, 0]], steps], axis=0), times, axis=0))


def _fused(
    times: Floats, rates: Floats, anchors: Floats, trust: Floats, crossover: float
) -> Floats:
    """A complementary filter without lag, for each column.

    The result changes as ``rates`` say over less than ``crossover`` seconds, and over more it stays
    near ``anchors``, as far as they are trusted.
    """
    steps = np.diff(times)
    stiff, changes = crossover**2 / steps, (rates[1:] + rates[:-1]) / 2 * steps[:, None]
    weights = np.broadcast_to(trust, anchors.shape) * np.gradient(times)[:, None]
    pulls = weights * anchors - np.diff(stiff[:, None] * changes, axis=0, prepend=0, append=0)
    ties = np.r_[0, stiff] + np.r_[stiff, 0]
    return np.column_stack(
        [
            solveh_banded([np.r_[0, -stiff], ties + weight], pull)
            for weight, pull in zip(weights.T, pulls.T, strict=True)
        ]
    )


def _least(lags: Floats, misfits: Floats) -> float:
    """The lag of the least misfit, between the tried ones. It is 0 unless that is clearly lower."""
    best = int(np.clip(misfits.argmin(), 1, len(lags) - 2))
    if misfits[best] > _CLEARLY * np.interp(0, lags, misfits):
        return 0.0
    bend, slope, _ = np.polyfit(lags[best - 1 : best + 2], misfits[best - 1 : best + 2], 2)
    return float(np.clip(-slope / 2 / bend, lags[0], lags[-1])) if bend > 0 else float(lags[best])
