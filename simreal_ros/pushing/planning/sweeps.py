"""Excitation for identifying the actuators: safe motions that show how an arm follows commands."""

import numpy as np

from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot.trajectory import Trajectory

# Each sweep: its fraction of the room between home and the box, and of the speed that fits in it.
_SWEEPS = ((1.0, 0.15), (0.15, 0.3), (1.0, 0.45), (0.5, 0.7), (1.0, 0.8), (1.0, 1.0))
_ROOM = 0.8  # of the run-up: the tip stays clear of the box
_PAUSE = 0.3  # s
_SECONDS_EACH = 2.5


def plan(rig: Rig) -> list[Trajectory]:
    """Sweeps back and forth along the strike's run-up, clear of the box and within its limits."""
    planner, sweeps = StrikePlanner(rig), []
    for room, pace in _SWEEPS:
        length = room * _ROOM * planner.run_up
        stroke = planner.stroke_time(length) / pace
        cycles = max(round(_SECONDS_EACH / 2 / (stroke + 0.1)), 1)
        spans = np.r_[_PAUSE, np.tile([stroke, 0.15, stroke, 0.05], cycles)]
        distances = np.r_[0, np.tile([length, length, 0, 0], cycles)]
        positions = planner.home + np.outer(distances, planner.swing.direction)
        sweeps.append(Trajectory(rig.chain.names, np.cumsum(spans), positions, 0 * positions))
        sweeps[-1].check_limits(rig.chain)
    return sweeps
