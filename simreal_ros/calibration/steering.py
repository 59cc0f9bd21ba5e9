"""Chooses the line of a strike from the calibrated direction, and says how sure that is."""

import numpy as np

from simreal_ros.arrays import Floats, Numbers
from simreal_ros.calibration.direction import HEADING, OFFSET, Direction, beliefs, strike_features
from simreal_ros.calibration.line import Line
from simreal_ros.config.rig import Rig
from simreal_ros.task.action import Action
from simreal_ros.task.pose import PlanarPose
from simreal_ros.task.strike import most_offset
from simreal_ros.task.target import Target

# A slope is taken to be at least this share of the believed one: a weak one would steer wildly.
_LEAST_SLOPE = 0.4


def steer(known: Direction, rig: Rig, speed: Numbers, box: PlanarPose, bearing: Numbers) -> Action:
    """The strike that sends the box along ``bearing``, as nearly as the arm can.

    The offset is the one that does not spin the box, so that every blow is alike. The heading does
    the steering, and the offset helps out with what lies beyond the heading's limit.
    """
    if not rig.arm.steering:
        return Action(speed, 0.0, -box.y)
    believed, most = beliefs(rig), (rig.arm.steering, most_offset(rig))
    aim, spin = known.aim or believed["aim"], known.spin or believed["spin"]

    def shift(line: Line, name: str, feature: int, action: Action, wanted: Numbers) -> Floats:
        usual = believed[name].coefficients[feature]
        slope = usual * max(line.coefficients[feature] / usual, _LEAST_SLOPE)
        return np.asarray((wanted - line.mean(strike_features(action, box.yaw))) / slope)

    action = Action(speed)
    for _ in range(3):  # the heading has a little part in the spin
        offset = action.offset + shift(spin, "spin", OFFSET, action, 0.0)
        action = action._replace(offset=np.clip(offset, -most[1], most[1]))
        heading = action.heading + shift(aim, "aim", HEADING, action, bearing)
        action = action._replace(heading=np.clip(heading, -most[0], most[0]))
    offset = action.offset + shift(aim, "aim", OFFSET, action, bearing)
    return action._replace(offset=np.clip(offset, -most[1], most[1]))


def expected(known: Direction, action: Action, box: PlanarPose) -> Floats:
    """The direction in which the box should slide."""
    if not known.aim:
        return np.asarray(action.heading)
    return known.aim.mean(strike_features(action, box.yaw))


def chance_across(
    known: Direction, rig: Rig, action: Action, box: PlanarPose, target: Target, more: float = 0.0
) -> Floats:
    """The chance of stopping within the target's width. ``more`` adds to the angle's variance.

    Where no direction is measured, neither is a miss to the side.
    """
    if not (line := known.aim):
        return np.ones(np.shape(action.speed))
    ahead, half = np.maximum(target.x - box.x, 1e-3), rig.targets.half_width
    low, high = (np.arctan2(target.y - box.y + side, ahead) for side in (-half, half))
    features = strike_features(action, box.yaw)
    return line.chance_between(low, high, features, line.noise(ahead) + more)


def chance_in_line(known: Direction, rig: Rig, speeds: Floats, targets: Floats) -> Floats:
    """The same for targets down the lane's middle, before the box has been placed."""
    box = PlanarPose(0.0)
    action = steer(known, rig, speeds, box, 0.0) if known.aim else Action(speeds)
    more = 0.0 if rig.arm.steering else known.placement_variance()
    return chance_across(known, rig, action, box, Target(targets), more)
