"""Plans the swing that meets the box at a given speed, for any serial arm.

The swing is a straight line in joint space through the contact pose, in the direction that moves
the tip down the lane there. Along that line the arm speeds up, meets the box at constant speed,
follows through, brakes, and goes back. To steer, it first steps aside to the start of another line.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import Action, PlanarPose
from simreal_ros.robot.config import JointPoses
from simreal_ros.robot.inverse_kinematics import (
    damped_least_squares,
    least_norm_motion,
    trust_region,
)
from simreal_ros.robot.trajectory import Trajectory

# MERGED The line in joint space along which an arm of any kind meets the box.

_CHECK_THE_PLACE = ". Check 'lane.origin' and 'arm.contact_pose'"
_NEWTON_STEPS = 4


@dataclass(frozen=True, eq=False)
class Swing:
    """``direction`` holds the joint velocities for 1 m/s of tip at the ``contact`` pose.

    Places and the ``acceleration`` along the line are in the same units, so about metres.
    """

    contact: Floats
    direction: Floats
    acceleration: float

    @classmethod
    def straight(cls, rig: Rig, box_at: float = 0.0) -> "Swing":
        """Down the middle of the lane, at a box that lies ``box_at`` along it."""
        return cls._through(rig, _contact_pose(rig, box_at), 0.0)

    def steered(self, rig: Rig, box: PlanarPose, heading: float, offset: float) -> "Swing":
        """The nearby swing whose line has that heading, and passes ``offset`` left of the box."""
        chain, back = rig.chain, rig.box.size[0] / 2
        side = offset / math.cos(heading) - back * math.tan(heading)
        goal = np.array([box.x - back, box.y + side, chain.position(self.contact)[2]])
        contact = damped_least_squares(
            lambda angles: (goal - chain.position(angles), chain.jacobian(angles)),
            self.contact,
            _NEWTON_STEPS,
            scale=_swing_scale(rig),
        )
        if np.abs(goal - chain.position(contact)).max() > 1e-3:
            raise InputError(
                f"the joints in 'arm.swing' ({', '.join(rig.arm.swing)}) cannot steer: they do not "
                f"bring the tip to {np.round(goal, 3).tolist()} in the lane's frame"
            )
        return self._through(rig, contact, heading)

    def at(self, places: Floats | float) -> Floats:
        """The joint positions so far past contact."""
        return np.asarray(self.contact + np.multiply.outer(places, self.direction))

    @classmethod
    def _through(cls, rig: Rig, contact: Floats, heading: float) -> "Swing":
        wanted = np.array([math.cos(heading), math.sin(heading), 0.0])
        jacobian = rig.chain.jacobian(contact)
        direction = least_norm_motion(jacobian, wanted, _swing_scale(rig))
        velocity = jacobian @ direction
        along = float(velocity @ wanted)
        if along < 0.5 or np.linalg.norm(velocity - along * wanted) > 0.2 * along:
            raise InputError(
                f"the joints in 'arm.swing' ({', '.join(rig.arm.swing)}) do not move the tip down "
                "the lane where it meets the box. Check 'lane.heading' and 'arm.contact_pose'"
            )
        direction = direction / along
        limits = np.array([rig.arm.swing.get(name, math.inf) for name in rig.chain.names])
        return cls(contact, direction, float(1 / np.max(np.abs(direction) / limits)))


def stated_pose(rig: Rig) -> Floats:
    """The joint positions of ``arm.contact_pose`` and ``arm.hold``. Any other joint is at zero."""
    given = rig.arm.contact_pose | rig.arm.hold
    return np.array([given.get(name, 0.0) for name in rig.chain.names], dtype=float)


def _swing_scale(rig: Rig) -> Floats:
    """How readily each joint takes part in a swing: slow ones less, and only ``arm.swing``'s."""
    chain = rig.chain
    return np.where([name in rig.arm.swing for name in chain.names], chain.max_velocity, 0.0)


def _contact_pose(rig: Rig, box_at: float) -> Floats:
    """The pose near ``arm.contact_pose`` that puts the tip on the middle of the box's rear face."""
    chain = rig.chain
    length, width, height = rig.box.size
    goal = np.array([box_at - length / 2, 0.0, height / 2])
    # Reaching the face matters most: an arm of few joints may have to meet it off its middle.
    weights = np.array([1.0, 1e-2, 1e-2])
    angles = trust_region(
        lambda angles: weights * (chain.position(angles) - goal),
        np.clip(stated_pose(rig), chain.lower, chain.upper),
        jacobian=lambda angles: weights[:, None] * chain.jacobian(angles),
        limits=(chain.lower, chain.upper),
        method="dogbox",
        gradient_tolerance=1e-15,
    )
    tip = chain.position(angles)
    if (np.abs(tip - goal) > [1e-3, width / 4, height / 2]).any():
        raise InputError(
            f"the tip '{rig.arm.tip}' cannot reach the box: its rear face is at "
            f"{np.round(goal, 3).tolist()} in the lane's frame, and the tip gets to "
            f"{np.round(tip, 3).tolist()}{'' if box_at else _CHECK_THE_PLACE}"
        )
    return angles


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
# The step aside to the start of a steered swing lasts at least this many seconds.
_SHORTEST_STEP_ASIDE = 0.15
# A steered line passes the box's middle by no more than this share of its width.
_MOST_OFFSET = 1 / 3


class StrikePlanner:
    """Turns an action into a trajectory that starts and ends at ``home``.

    ``run_up`` is along ``swing``. The box lies at ``box_at`` down the lane.
    """

    def __init__(self, rig: Rig, box_at: float = 0.0) -> None:
        self._rig = rig
        self._follow_through = nudge_follow_through(rig) if box_at else rig.arm.follow_through
        self.swing = swing = Swing.straight(rig, box_at)
        top = rig.speeds.max
        self.run_up = _ramp(swing, top) / (1 - _STEADY_SHARE) + _LAGS_AT_SPEED * rig.lag * top
        self.home = swing.at(-self.run_up)
        try:
            self.plan(top)
            _check_measured_limits(rig, swing.direction * top)
        except InputError as error:
            raise InputError(
                f"the arm cannot strike at 'speeds.max' of {top:g} m/s: {error}"
            ) from error
        if rig.arm.steering:
            swing.steered(rig, PlanarPose(box_at), 0.0, most_offset(rig))

    def plan(self, speed: float) -> Trajectory:
        """The strike down the middle of the lane, checked against the URDF's limits."""
        return self._plan(self.swing, speed)

    def plan_action(self, action: Action, box: PlanarPose, step: int = 1) -> Trajectory:
        """A trial's push number ``step``, at the box where it lies if the arm can steer."""
        if step > 1:
            return self._plan_nudge(action, box)
        rig, swing = self._rig, self.swing
        if rig.arm.steering:
            if not (
                abs(action.heading) <= rig.arm.steering and abs(action.offset) <= most_offset(rig)
            ):
                raise InputError(
                    f"a heading of {action.heading:g} rad and an offset of {action.offset:g} m "
                    f"go beyond the rig's {rig.arm.steering:g} rad and {most_offset(rig):g} m"
                )
            swing = swing.steered(rig, box, action.heading, action.offset)
        return self._plan(swing, action.speed)

    def plan_nudge(self, speed: float, box_at: float) -> Trajectory:
        """The way from ``home`` to a box that lies down the lane, the strike, and the way back."""
        return self._plan_nudge(Action(speed), PlanarPose(box_at))

    def stroke_time(self, length: float, share: float = 1.0) -> float:
        """The least time from rest to rest, with a ``share`` of the top speed and acceleration.

        A cubic peaks at 1.5 length / time, and at 6 length / time².
        """
        return max(
            1.5 * length / (share * self._rig.speeds.max),
            math.sqrt(6 * length / (share * self.swing.acceleration)),
        )

    def _plan(self, swing: Swing, speed: float) -> Trajectory:
        rig, run_up = self._rig, self.run_up
        if not rig.speeds.min <= speed <= rig.speeds.max:
            raise InputError(
                f"a speed of {speed:g} m/s is outside the rig's "
                f"{rig.speeds.min:g} to {rig.speeds.max:g} m/s"
            )
        ramp, ramp_time = _ramp(swing, speed), speed / swing.acceleration
        braking, braking_time = ramp, ramp_time
        steered = swing is not self.swing
        if steered:
            # With the fastest strike's timing at every speed, the servos ring alike at every speed.
            share = speed / rig.speeds.max
            run_up, ramp, ramp_time = run_up * share, ramp / share, ramp_time / share
        if rig.hardware.protocol:  # any other arm brakes at its limit, to stay behind a slow box
            braking, braking_time = ramp, ramp_time
        release = self._follow_through + rig.lag * speed  # the arm trails its command
        start, still, moving = swing.at(-run_up), 0 * swing.direction, speed * swing.direction
        # Each point: time since the one before, positions and velocities.
        points = [(rig.tracking.settle + _PAUSE, self.home, still)]
        if steered:
            aside = np.abs(start - self.home).max() / np.abs(self.swing.direction).max()
            stepping = max(self.stroke_time(aside, _RETURN_SHARE), _SHORTEST_STEP_ASIDE)
            points += [(stepping, start, still), (rig.lag + 0.01, start, still)]
        points += [
            (ramp_time, swing.at(ramp - run_up), moving),
            ((run_up - ramp + release) / speed, swing.at(release), moving),
            (braking_time, swing.at(release + braking), still),
            (self.stroke_time(run_up + release + braking, _RETURN_SHARE), self.home, still),
        ]
        spans, positions, velocities = map(np.array, zip(*points, strict=True))
        trajectory = Trajectory(rig.chain.names, np.cumsum(spans), positions, velocities)
        trajectory.check_limits(rig.chain)
        return trajectory

    def _plan_nudge(self, action: Action, box: PlanarPose) -> Trajectory:
        rig, chain = self._rig, self._rig.chain
        try:
            there = StrikePlanner(rig, box.x)
            way = self.home + np.linspace(0, 1, 50)[:, None] * (there.home - self.home)
            if chain.position(way)[:, 0].max() > box.x - rig.box.size[0] / 2:
                raise InputError("the tip would pass the box on its way there")
        except InputError as error:
            raise InputError(
                f"the rig '{rig.name}' cannot reach the box again at {box.x:.2f} m: {error}"
            ) from error
        strike, still = there.plan_action(action, box), np.zeros_like(self.home)
        slowest = np.max(np.abs(there.home - self.home) / chain.max_velocity)
        travel = max(1.5 * slowest / _TRAVEL_SHARE, _SHORTEST_TRAVEL)
        wait = strike.times[0]
        return Trajectory(
            chain.names,
            np.r_[wait, strike.times + travel, strike.duration + 2 * travel],
            np.vstack([self.home, strike.positions, self.home]),
            np.vstack([still, strike.velocities, still]),
        )


def with_poses(rig: Rig) -> Rig:
    """The rig with the poses that a driver needs: home is the strike's start, work its contact."""
    planner, names = StrikePlanner(rig), rig.chain.names
    home = dict(zip(names, planner.home.tolist(), strict=True))
    work = dict(zip(names, planner.swing.contact.tolist(), strict=True))
    return replace(rig, poses=JointPoses(home=home, work=work))


def most_offset(rig: Rig) -> float:
    """How far beside the box's middle a line may be steered."""
    return _MOST_OFFSET * rig.box.size[1]


def _ramp(swing: Swing, speed: float) -> float:
    return speed**2 / (2 * swing.acceleration)


@lru_cache(maxsize=4)
def check_nudging(rig: Rig) -> None:
    """Raises unless the arm can reach the box again, wherever short of a target it may stop."""
    planner = StrikePlanner(rig)
    for place in nudge_places(rig):
        planner.plan_nudge(rig.speeds.min, place)


def nudge_places(rig: Rig) -> list[float]:
    """Places down the lane that span those where a box may need a second push."""
    return [float(place) for place in np.linspace(rig.targets.min / 2, rig.targets.max, 4)]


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
