"""Plans the swing that meets the box at a given speed, for any serial arm.

The swing is a straight line in joint space through the contact pose, in the direction that moves
the tip down the lane there. Along that line the arm speeds up, meets the box at constant speed,
follows through, brakes, and goes back.
"""

import math
from functools import lru_cache

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.robot.trajectory import Trajectory

# The arm waits this much longer than the meter needs to see the box at rest.
_PAUSE = 0.1
# The share of the run-up that the fastest strike spends at speed, for the servos to catch up.
# Servos that lag get so many of their lags on top.
_STEADY_SHARE = 0.2
_LAGS_AT_SPEED = 2
# The way back uses this share of the strike's top speed and acceleration.
_RETURN_SHARE = 0.3
# The way to a box down the lane uses this share of the joints' velocity limits.
_TRAVEL_SHARE, _SHORTEST_TRAVEL = 0.75, 0.6

_CHECK_THE_PLACE = ". Check 'lane.origin' and 'arm.contact_pose'"


class StrikePlanner:
    """Turns a tip speed into a trajectory that starts and ends at ``home``.

    ``run_up`` and ``acceleration`` are along ``direction``: the joint velocities for 1 m/s of tip.
    The box lies at ``box_at`` down the lane.
    """

    def __init__(self, rig: Rig, box_at: float = 0.0) -> None:
        self._rig = rig
        self._follow_through = nudge_follow_through(rig) if box_at else rig.arm.follow_through
        self._contact = _contact_pose(rig, box_at)
        self.direction = _swing_direction(rig, self._contact)
        limits = np.array([rig.arm.swing.get(name, math.inf) for name in rig.chain.names])
        self.acceleration = float(1 / np.max(np.abs(self.direction) / limits))
        top = rig.speeds.max
        self.run_up = self._ramp(top) / (1 - _STEADY_SHARE) + _LAGS_AT_SPEED * rig.lag * top
        self.home: Floats = self._contact - self.run_up * self.direction
        try:
            self.plan(rig.speeds.max)
            _check_measured_limits(rig, self.direction * top)
        except InputError as error:
            raise InputError(
                f"the arm cannot strike at 'speeds.max' of {rig.speeds.max:g} m/s: {error}"
            ) from error

    def plan(self, speed: float) -> Trajectory:
        """The strike whose tip meets the box at ``speed``, checked against the URDF's limits."""
        rig = self._rig
        if not rig.speeds.min <= speed <= rig.speeds.max:
            raise InputError(
                f"a speed of {speed:g} m/s is outside the rig's "
                f"{rig.speeds.min:g} to {rig.speeds.max:g} m/s"
            )
        ramp, ramp_time = self._ramp(speed), speed / self.acceleration
        release = self._follow_through + rig.lag * speed  # the arm trails its command
        # Each point: time since the one before, place along the line (0 is contact), speed.
        points = [
            (rig.tracking.settle + _PAUSE, -self.run_up, 0.0),
            (ramp_time, ramp - self.run_up, speed),
            ((self.run_up - ramp + release) / speed, release, speed),
            (ramp_time, release + ramp, 0.0),
            (self.stroke_time(self.run_up + release + ramp, _RETURN_SHARE), -self.run_up, 0.0),
        ]
        spans, places, speeds = np.array(points).T
        trajectory = Trajectory(
            rig.chain.names,
            np.cumsum(spans),
            self._contact + np.outer(places, self.direction),
            np.outer(speeds, self.direction),
        )
        trajectory.check_limits(rig.chain)
        return trajectory

    def plan_nudge(self, speed: float, box_at: float) -> Trajectory:
        """The way from ``home`` to a box that lies down the lane, the strike, and the way back."""
        rig, chain = self._rig, self._rig.chain
        try:
            there = StrikePlanner(rig, box_at)
            way = self.home + np.linspace(0, 1, 50)[:, None] * (there.home - self.home)
            if chain.position(way)[:, 0].max() > box_at - rig.box.size[0] / 2:
                raise InputError("the tip would pass the box on its way there")
        except InputError as error:
            raise InputError(
                f"the rig '{rig.name}' cannot reach the box again at {box_at:.2f} m: {error}"
            ) from error
        strike, still = there.plan(speed), np.zeros_like(self.home)
        slowest = np.max(np.abs(there.home - self.home) / chain.max_velocity)
        travel = max(1.5 * slowest / _TRAVEL_SHARE, _SHORTEST_TRAVEL)
        wait = strike.times[0]
        return Trajectory(
            chain.names,
            np.r_[wait, strike.times + travel, strike.duration + 2 * travel],
            np.vstack([self.home, strike.positions, self.home]),
            np.vstack([still, strike.velocities, still]),
        )

    def _ramp(self, speed: float) -> float:
        return speed**2 / (2 * self.acceleration)

    def stroke_time(self, length: float, share: float = 1.0) -> float:
        """The least time from rest to rest, with a ``share`` of the top speed and acceleration.

        A cubic peaks at 1.5 length / time, and at 6 length / time².
        """
        return max(
            1.5 * length / (share * self._rig.speeds.max),
            math.sqrt(6 * length / (share * self.acceleration)),
        )


@lru_cache(maxsize=4)
def check_nudging(rig: Rig) -> None:
    """Raises unless the arm can reach the box again, wherever short of a target it may stop."""
    planner = StrikePlanner(rig)
    for place in np.linspace(rig.targets.min / 2, rig.targets.max, 4):
        planner.plan_nudge(rig.speeds.min, place)


def nudge_follow_through(rig: Rig) -> float:
    """Where a box has stopped is only measured, so the tip keeps its speed for longer there."""
    return max(rig.arm.follow_through, rig.targets.tolerance)


def _check_measured_limits(rig: Rig, velocities: Floats) -> None:
    for name, velocity in zip(rig.chain.names, np.abs(velocities), strict=True):
        limit = rig.actuators[name].speed_limit if name in rig.actuators else None
        if limit and velocity > limit:
            raise InputError(
                f"'{name}' was measured to reach only {limit:.2f}, so lower it to "
                f"{0.95 * rig.speeds.max * limit / velocity:.2f} m/s"
            )


def _contact_pose(rig: Rig, box_at: float) -> Floats:
    """The pose near ``arm.contact_pose`` that puts the tip on the middle of the box's rear face."""
    from scipy.optimize import least_squares  # slow to import

    chain = rig.chain
    length, width, height = rig.box.size
    goal = np.array([box_at - length / 2, 0.0, height / 2])
    angles = np.array([rig.arm.contact_pose.get(name, 0.0) for name in chain.names], dtype=float)
    # Reaching the face matters most: an arm of few joints may have to meet it off its middle.
    weights = np.array([1.0, 1e-2, 1e-2])
    angles = least_squares(
        lambda angles: weights * (chain.position(angles) - goal),
        np.clip(angles, chain.lower, chain.upper),
        lambda angles: weights[:, None] * chain.jacobian(angles),
        bounds=(chain.lower, chain.upper),
        method="dogbox",  # takes the shortest steps, so a redundant arm stays near its start
        gtol=1e-15,
    ).x
    tip = chain.position(angles)
    if (np.abs(tip - goal) > [1e-3, width / 4, height / 2]).any():
        raise InputError(
            f"the tip '{rig.arm.tip}' cannot reach the box: its rear face is at "
            f"{np.round(goal, 3).tolist()} in the lane's frame, and the tip gets to "
            f"{np.round(tip, 3).tolist()}{'' if box_at else _CHECK_THE_PLACE}"
        )
    return np.asarray(angles)


def _swing_direction(rig: Rig, contact: Floats) -> Floats:
    """The joint velocities that move the tip down the lane at 1 m/s, sparing the slow joints."""
    chain = rig.chain
    share = np.where([name in rig.arm.swing for name in chain.names], chain.max_velocity, 0.0)
    jacobian = chain.jacobian(contact)
    direction = share * np.linalg.lstsq(jacobian * share, np.array([1.0, 0, 0]), rcond=1e-6)[0]
    along, *across = jacobian @ direction
    if along < 0.5 or math.hypot(*across) > 0.2 * along:
        raise InputError(
            f"the joints in 'arm.swing' ({', '.join(rig.arm.swing)}) do not move the tip down the "
            "lane where it meets the box. Check 'lane.heading' and 'arm.contact_pose'"
        )
    return np.asarray(direction / along)
