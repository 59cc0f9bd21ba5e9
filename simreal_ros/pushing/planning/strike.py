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

_CHECK_THE_LANE = ". Check 'lane.origin' and 'arm.contact_pose'"
_NEWTON_STEPS = 4  # from the straight swing's contact pose to a steered one's

# The arm waits this much longer than the meter needs to see the box at rest.
_PAUSE = 0.1
# The fraction of the run-up that the fastest strike spends at speed, for the servos to catch up.
# Servos that lag get so many of their lags on top.
_STEADY_FRACTION = 0.2
_LAGS_AT_SPEED = 2
# The way back uses this fraction of the strike's top speed and acceleration.
_RETURN_FRACTION = 0.3
# The way to a box down the lane uses this fraction of the joints' velocity limits.
_TRAVEL_FRACTION, _SHORTEST_TRAVEL = 0.75, 0.6
# The step aside to the start of a steered swing lasts at least this many seconds.
_SHORTEST_STEP_ASIDE = 0.15
# A steered line passes the box's middle by no more than this fraction of its width.
_MOST_OFFSET = 1 / 3


@dataclass(frozen=True, eq=False)
class Swing:
    """The straight line in joint space along which an arm of any kind meets the box.

    Distances along the line are scaled to the tip's motion at contact, so they are about metres.

    Attributes:
        contact: The joint positions at which the tip meets the box.
        direction: The joint velocities for 1 m/s of the tip there.
        acceleration: The most that ``arm.swing`` allows along the line, in m/s².
    """

    contact: Floats
    direction: Floats
    acceleration: float

    @classmethod
    def straight(cls, rig: Rig, box_at: float = 0.0) -> "Swing":
        """The swing down the middle of the lane, at a box that lies ``box_at`` metres along it.

        Raises InputError if the tip cannot reach the box, or cannot move down the lane there.
        """
        return cls._through(rig, _contact_pose(rig, box_at), 0.0)

    def steered(self, rig: Rig, box: PlanarPose, heading: float, offset: float) -> "Swing":
        """The nearby swing with a ``heading``, whose line passes ``offset`` left of the box.

        Raises InputError if the swinging joints cannot bring the tip there.
        """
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

    def at(self, distances: Floats | float) -> Floats:
        """The joint positions at these distances past contact."""
        return np.asarray(self.contact + np.multiply.outer(distances, self.direction))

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


class StrikePlanner:
    """Turns an action into a joint trajectory that starts and ends at ``home``.

    It is made for a box that lies ``box_at`` metres down the lane, and raises InputError if the arm
    cannot strike that at the rig's top speed. So do its plans, for an action beyond the rig's range
    or the URDF's limits.

    Attributes:
        swing: The line of a strike down the middle of the lane.
        run_up: How far before contact that line starts.
        home: The joint positions there.
    """

    def __init__(self, rig: Rig, box_at: float = 0.0) -> None:
        self._rig = rig
        self._follow_through = nudge_follow_through(rig) if box_at else rig.arm.follow_through
        self.swing = swing = Swing.straight(rig, box_at)
        top = rig.speeds.max
        self.run_up = _ramp(swing, top) / (1 - _STEADY_FRACTION) + _LAGS_AT_SPEED * rig.lag * top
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
        """The strike down the middle of the lane, with the tip at ``speed`` m/s."""
        return self._plan(self.swing, speed)

    def plan_action(self, action: Action, box: PlanarPose, step: int = 1) -> Trajectory:
        """The strike for a trial's push number ``step``.

        An arm that can steer aims at the box where it lies. After the first push, the arm goes down
        the lane to the box.
        """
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
        """A second push: from ``home`` to a box down the lane, the strike, and the way back."""
        return self._plan_nudge(Action(speed), PlanarPose(box_at))

    def stroke_time(self, length: float, fraction: float = 1.0) -> float:
        """The least time to cover a ``length`` along the swing, from rest to rest.

        It uses a ``fraction`` of the top speed and acceleration. A cubic peaks at 1.5 length /
        time, and at 6 length / time².
        """
        return max(
            1.5 * length / (fraction * self._rig.speeds.max),
            math.sqrt(6 * length / (fraction * self.swing.acceleration)),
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
            fraction = speed / rig.speeds.max
            run_up, ramp, ramp_time = run_up * fraction, ramp / fraction, ramp_time / fraction
        if rig.hardware.protocol:  # any other arm brakes at its limit, to stay behind a slow box
            braking, braking_time = ramp, ramp_time
        release = self._follow_through + rig.lag * speed  # the arm trails its command
        start, still, moving = swing.at(-run_up), 0 * swing.direction, speed * swing.direction
        # Each point: time since the one before, positions and velocities.
        points = [(rig.tracking.settle + _PAUSE, self.home, still)]
        if steered:
            aside = np.abs(start - self.home).max() / np.abs(self.swing.direction).max()
            stepping = max(self.stroke_time(aside, _RETURN_FRACTION), _SHORTEST_STEP_ASIDE)
            points += [(stepping, start, still), (rig.lag + 0.01, start, still)]
        points += [
            (ramp_time, swing.at(ramp - run_up), moving),
            ((run_up - ramp + release) / speed, swing.at(release), moving),
            (braking_time, swing.at(release + braking), still),
            (self.stroke_time(run_up + release + braking, _RETURN_FRACTION), self.home, still),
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
        travel = max(1.5 * slowest / _TRAVEL_FRACTION, _SHORTEST_TRAVEL)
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


def stated_pose(rig: Rig) -> Floats:
    """The joint positions of ``arm.contact_pose`` and ``arm.hold``. Any other joint is at zero."""
    given = rig.arm.contact_pose | rig.arm.hold
    return np.array([given.get(name, 0.0) for name in rig.chain.names], dtype=float)


def most_offset(rig: Rig) -> float:
    """How far beside the box's middle a steered swing may pass, in metres."""
    return _MOST_OFFSET * rig.box.size[1]


@lru_cache(maxsize=4)
def check_nudging(rig: Rig) -> None:
    """Raise InputError unless the arm can reach the box wherever it may stop short of a target."""
    planner = StrikePlanner(rig)
    for box_at in nudge_positions(rig):
        planner.plan_nudge(rig.speeds.min, box_at)


def nudge_positions(rig: Rig) -> list[float]:
    """Distances down the lane that span those at which a box may need a second push."""
    return [float(box_at) for box_at in np.linspace(rig.targets.min / 2, rig.targets.max, 4)]


def nudge_follow_through(rig: Rig) -> float:
    """How far the tip keeps its speed past contact in a second push, in metres.

    It is longer than in the first, since where the box has stopped is only measured.
    """
    return max(rig.arm.follow_through, rig.targets.tolerance)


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
            f"{np.round(tip, 3).tolist()}{'' if box_at else _CHECK_THE_LANE}"
        )
    return angles


def _ramp(swing: Swing, speed: float) -> float:
    """The distance in which the swing reaches ``speed`` from rest."""
    return speed**2 / (2 * swing.acceleration)


def _check_measured_limits(rig: Rig, velocities: Floats) -> None:
    for name, velocity in zip(rig.chain.names, np.abs(velocities), strict=True):
        limit = rig.actuators[name].speed_limit if name in rig.actuators else None
        if limit and velocity > limit:
            raise InputError(
                f"'{name}' was measured to reach only {limit:.2f}, so lower it to "
                f"{0.95 * rig.speeds.max * limit / velocity:.2f} m/s"
            )
