"""How a trajectory becomes goals for position servos.

Each cycle gives every servo a goal a little way ahead on the trajectory, and the trajectory's
present speed as its limit. So the servo's own profile sets the pace, a late cycle does not show in
the motion, and a host that dies leaves a goal no further off than that little way.
"""

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.drivers import motions
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.trajectory import Trajectory

LOOKAHEAD = 0.06  # s
CREEP = 0.15  # rad/s: the least speed, at which a joint takes up what is left of an error
_BLEND = 0.3  # s

_GRAVITY = 9.81  # m/s²
_KNOT_SPACING, _MOST_KNOTS = 0.02, 600  # s; a long motion must still start within a cycle or two
# Metres of error in the tip's height that are left alone, so that one motion is like the next.
# At rest, the gears' friction holds a joint further from its goal.
_LEFT_IN_PASSING, _LEFT_AT_REST = 0.003, 0.006
_AT_THE_LOW_POINT = 0.03  # m between it and the tip
# Too little lift puts the tip on the table, and a hand under the arm looks like a stiff servo. So
# the scale falls only at the low point, and then to no less than this fraction of itself.
_LEAST_FRACTION = 0.85
_LEAST_SCALE, _MOST_SCALE = 0.5, 3.0
_MOST_RAISE = 0.2  # rad


def goals(robot: RobotConfig, motion: Trajectory, elapsed: ArrayLike) -> tuple[Floats, Floats]:
    """The goals (rad), ``LOOKAHEAD`` ahead, and the speed limits (rad/s) at ``elapsed`` s."""
    period = 1 / robot.hardware.rate
    here, soon, ahead = motion.sample(np.add.outer([0, period, LOOKAHEAD], elapsed))[0]
    return ahead, np.clip(np.abs(soon - here) / period, CREEP, robot.chain.max_velocity)


def blended(motion: Trajectory, first: Floats, last: Floats) -> Trajectory:
    """The motion, bent at its ends to begin at ``first`` and end at ``last``.

    A servo that is held to the motion's speed would make up a step in its goals only by creeping.
    """
    positions, velocities = motion.positions.copy(), motion.velocities.copy()
    span, still = min(_BLEND, motion.duration), np.zeros_like(first)
    ends = (
        (0.0, [first - positions[0], still]),
        (motion.duration - span, [still, last - positions[-1]]),
    )
    for begins, offsets in ends if span else ():
        times = np.array([begins, begins + span])
        fade = Trajectory(motion.names, times, np.array(offsets), np.array([still, still]))
        offset, rate = fade.sample(motion.times)
        positions, velocities = positions + offset, velocities + rate
    return Trajectory(motion.names, motion.times, positions, velocities)


class SetPoints:
    """Where each servo's own profile has got to, by the goals and the speeds that it was sent.

    That is what its position loop follows. The goals lie ahead of it. Angles are in radians.
    """

    def __init__(self, angles: Floats, now: float) -> None:
        self._angles, self._time = angles, now
        self.goals, self.speeds = angles.copy(), np.zeros_like(angles)

    def at(self, now: float) -> Floats:
        """Moves on to ``now``, and returns them. Call it before ``goals`` or ``speeds`` change."""
        most = self.speeds * max(now - self._time, 0.0)
        self._angles, self._time = (
            self._angles + np.clip(self.goals - self._angles, -most, most),
            now,
        )
        return self._angles


class GravityCompensation:
    """Gravity compensation for position servos, which yield to a load as springs do.

    Each goal is raised by the joint's load, from the URDF's masses, over the servo's stiffness.
    That stiffness follows from the servo's gain and voltage only roughly, so the encoders correct
    it after each motion.

    Attributes:
        stiffness: Each joint's, in N m/rad.
        scale: The ratio of the sag that was found to that expected.
    """

    def __init__(self, robot: RobotConfig, stiffness: Floats) -> None:
        self._robot, self.stiffness = robot, stiffness
        self.scale = 1.0
        self._motion: Trajectory | None = None
        self._readings: list[Floats] = []

    def at(self, angles: Floats) -> Floats:
        """What to add to the goals for these joint positions."""
        return np.clip(self.scale * self._expected(angles), -_MOST_RAISE, _MOST_RAISE)

    def begin(self, motion: Trajectory) -> Trajectory:
        """Learns from the motion before, and returns the goals that make the arm follow this."""
        if len(motion.times) > 1:  # a single point holds the arm, and cuts that motion short
            self._learn()
        self._motion, self._readings = motion, []
        if not self._expected(motion.positions).any():
            return motion
        even = np.arange(0, motion.duration, max(_KNOT_SPACING, motion.duration / _MOST_KNOTS))
        apart = np.abs(even[:, None] - motion.times).min(axis=1) > _KNOT_SPACING / 4
        times = np.union1d(motion.times, even[apart])
        positions, velocities = motion.sample(times)
        sag, instant = self.at(positions), 1e-3
        rate = (self.at(positions + instant * velocities) - sag) / instant
        return Trajectory(motion.names, times, positions + sag, velocities + rate)

    def see(self, angles: Floats) -> None:
        """Takes each reading of the encoders during a motion, and until the arm has settled."""
        if self._motion:
            self._readings.append(angles)

    def forget(self) -> None:
        """Learns nothing from the motion under way, as it was cut short."""
        self._motion, self._readings = None, []

    def _expected(self, angles: Floats) -> Floats:
        torques = self._robot.links.holding_torques(angles, _GRAVITY)
        return np.asarray(np.where(np.abs(torques) > 1e-9, torques, 0.0) / self.stiffness)

    def _learn(self) -> None:
        """Compares the tip's height with the plan's at the task's low point, or else at the end."""
        if not (self._motion and self._readings):
            return
        chain, motion = self._robot.chain, self._motion
        tips = chain.position(self._readings)
        going = tips[: tips[:, 0].argmax() + 1]
        x, y = self._robot.low_point or (np.inf, np.inf)
        apart = np.hypot(going[:, 0] - x, going[:, 1] - y)
        # A slow stroke may also pass that point, but at two heights, and it ends elsewhere.
        returns = motions.near(self._robot, motion.positions[0], motion.positions[-1])
        if apart.min() < _AT_THE_LOW_POINT and motion.velocities.any() and returns:
            tip, left = going[apart.argmin()], _LEFT_IN_PASSING
            least = max(_LEAST_FRACTION * self.scale, _LEAST_SCALE)
            path = motion.sample(np.linspace(0, motion.times[-2], 400))[0]
            planned = path[np.hypot(*(chain.position(path) - tip)[:, :2].T).argmin()]
        else:
            tip, left, planned = tips[-1], _LEFT_AT_REST, motion.positions[-1]
            least = self.scale
        low = chain.position(planned)[2] - tip[2]
        lift = chain.jacobian(planned)[2] @ self._expected(planned)
        if abs(low) > left and lift > _LEFT_IN_PASSING:
            self.scale = float(np.clip(self.scale + low / lift, least, _MOST_SCALE))
