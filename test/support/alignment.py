"""A simulated operator's touches on a bench with wrong zeros, and the tip's true error."""

from functools import cache

import numpy as np

from simreal_ros import Rig
from simreal_ros.pushing.alignment import touches
from simreal_ros.pushing.alignment.touches import Readings
from simreal_ros.pushing.planning.strike import Swing
from simreal_ros.pushing.tracking import layout
from simreal_ros.pushing.worlds import workbench
from simreal_ros.pushing.worlds.operator import SimulatedOperator

# How far the middle of LeRobot's calibrated range is from the URDF's zero.
LEROBOT_ZEROS = {
    "shoulder_pan": 0.07,
    "shoulder_lift": -0.03,
    "elbow_flex": -0.12,
    "wrist_flex": -0.02,
}


@cache
def planned(name="so101"):
    """The rig, its touches and its contact pose."""
    rig = Rig.load(name)
    return rig, touches.plan(rig, layout.touch_marks(rig)), Swing.straight(rig).contact


def random_zeros(rig, seed):
    """Up to 7° on every joint that moves the tip."""
    names = [name for name in rig.chain.names if name not in rig.chain.held]
    zeros = np.radians(np.random.default_rng([seed, 7]).uniform(-7, 7, len(names)))
    return dict(zip(names, zeros.round(4).tolist(), strict=True))


def touched(rig, world, asked, seed, change=lambda touch: touch):
    """``change`` gives what the operator really does for each touch that is asked."""
    operator = SimulatedOperator(rig, world, seed)
    return Readings(asked, np.array([operator.touch(change(touch)) for touch in asked]))


def tip_error(aligned, rig, world):
    """Where the tip really goes on the bench of ``rig`` and ``world``, less where it is sent."""
    contact = Swing.straight(aligned).contact
    known = [aligned.hardware.zeros.get(name, 0.0) for name in rig.chain.names]
    stated = rig.chain.position(contact - known + workbench.joint_zeros(rig, world))
    real = workbench.base_pose(rig, world) @ np.linalg.inv(rig.base_pose) @ np.r_[stated, 1]
    return real[:3] - aligned.chain.position(contact)
