"""The strikes at the edges of what a rig allows, which stand for all that lie between them."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.task.action import Action
from simreal_ros.task.pose import PlanarPose
from simreal_ros.task.strike import StrikePlanner, most_offset, nudge_places

_SPEEDS = 20  # that are tried from the top down, where a line does not allow the rig's top speed
_INSTANTS = np.linspace(1e-3, 1 - 1e-3, 25)  # of each stretch between two points


class Strike(NamedTuple):
    """A whole motion, from home and back there."""

    action: Action
    box: PlanarPose
    motion: Trajectory

    def __str__(self) -> str:
        text = f"the strike at {self.action.speed:.3g} m/s"
        if self.action.heading:
            side = "left" if self.action.heading > 0 else "right"
            text += f", steered {abs(math.degrees(self.action.heading)):.0f}° {side},"
        return text

    def states(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Times, and the joints' positions, velocities and accelerations then."""
        motion = self.motion
        spans = np.diff(motion.times)[:, None]
        times = (motion.times[:-1, None] + spans * _INSTANTS).ravel()
        return times, *motion.sample(times), motion.accelerations(times)


def strikes(rig: Rig, nudges: bool = False) -> list[Strike]:
    """On each line, the fastest strike that the planner accepts, the slowest, and one between.

    The first is the fastest down the middle. With ``nudges``, second pushes are among them.
    """
    planner = StrikePlanner(rig)
    found = list(_on_line(rig, planner, Action(0.0), PlanarPose(0.0), 1))
    for action, box in _steered_lines(rig):
        found += _on_line(rig, planner, action, box, 1)
    for place in nudge_places(rig) if nudges else ():
        found += _on_line(rig, planner, Action(0.0), PlanarPose(place), 2)
    return found


def _steered_lines(rig: Rig) -> Iterator[tuple[Action, PlanarPose]]:
    """As far as the arm may steer, at a box that is as far from its mark as the driver allows."""
    if steering := rig.arm.steering:
        away = rig.hardware.placement
        for turn, along, side in itertools.product((-1, 0, 1), (-1, 1), (-1, 1)):
            action = Action(0.0, turn * steering, side * most_offset(rig))
            yield action, PlanarPose(along * away, side * away)


def _on_line(
    rig: Rig, planner: StrikePlanner, line: Action, box: PlanarPose, step: int
) -> Iterator[Strike]:
    def planned(speeds: Floats) -> Iterator[Strike]:
        for speed in speeds.tolist():
            with suppress(InputError):  # what the planner refuses is never sent to an arm
                action = line._replace(speed=speed)
                yield Strike(action, box, planner.plan_action(action, box, step))

    if fastest := next(planned(np.linspace(rig.speeds.max, rig.speeds.min, _SPEEDS)), None):
        yield fastest
        yield from planned(np.linspace(rig.speeds.min, fastest.action.speed, 2, endpoint=False))
