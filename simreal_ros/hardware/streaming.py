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


def goals(rig: Rig, motion: Trajectory, elapsed: ArrayLike) -> tuple[Floats, Floats]:
    """The goals and speed limits for the cycle that begins at ``elapsed``, or for many."""
    period = 1 / rig.hardware.rate
    here, soon, ahead = motion.sample(np.add.outer([0, period, LOOKAHEAD], elapsed))[0]
    return ahead, np.clip(np.abs(soon - here) / period, CREEP, rig.chain.max_velocity)
