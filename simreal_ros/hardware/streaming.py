"""How a trajectory becomes goals for position servos.

Each cycle gives every servo a goal a little way ahead on the trajectory, and the trajectory's
present speed as its limit. So the servo's own profile sets the pace, a late cycle does not show in
the strike, and a host that dies leaves a goal no further off than that little way.
"""

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.robot.trajectory import Trajectory

LOOKAHEAD = 0.06  # s
CREEP = 0.15  # rad/s: the least speed, at which a joint takes up what is left of an error
_BLEND = 0.3  # s


def goals(rig: Rig, motion: Trajectory, elapsed: ArrayLike) -> tuple[Floats, Floats]:
    """The goals and speed limits for the cycle that begins at ``elapsed``, or for many."""
    period = 1 / rig.hardware.rate
    here, soon, ahead = motion.sample(np.add.outer([0, period, LOOKAHEAD], elapsed))[0]
    return ahead, np.clip(np.abs(soon - here) / period, CREEP, rig.chain.max_velocity)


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
