"""Aiming across the lane, by inverting the calibrated model of the slide's direction.

This chooses the line of a strike, predicts where the box will then stop and how likely that is to
be within a target's width, and says when the lane itself should be turned. Angles are in radians,
and positive is to the left.
"""

import math
from dataclasses import dataclass

import numpy as np

from simreal_ros.common.arrays import Floats, Numbers
from simreal_ros.pushing.estimation.direction import (
    OFFSET,
    Direction,
    believed_aim,
    strike_features,
)
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.planning.strike import most_offset
from simreal_ros.pushing.records.push import Strike
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.sections import Lane, Targets
from simreal_ros.pushing.task import Action, PlanarPose, Target

Span = tuple[float, float]

# A slope is taken to be at least this fraction of the believed one: a weak one would steer wildly.
_LEAST_SLOPE = 0.4
# Slides may run this fraction of the way to the edge of the farthest target, without any advice.
_HARMLESS_FRACTION = 0.25
_PUSHES_FOR_ADVICE = 8


def steer(known: Direction, rig: Rig, speed: Numbers, box: PlanarPose, bearing: Numbers) -> Action:
    """The strike that sends the box along ``bearing``, as nearly as the arm can.

    The tip comes in along that bearing, and the offset makes up for what the calibration expects
    to go wrong. An arm that cannot steer meets the box wherever that lies.
    """
    if not rig.arm.steering:
        return Action(speed, 0.0, -box.y)
    believed, most = believed_aim(rig), most_offset(rig)
    aim, usual = known.aim or believed, believed.coefficients[OFFSET]
    slope = usual * max(aim.coefficients[OFFSET] / usual, _LEAST_SLOPE)
    central = Action(speed, np.clip(bearing, -rig.arm.steering, rig.arm.steering))
    error = bearing - aim.mean(strike_features(central, box.yaw))
    return central._replace(offset=np.clip(error / slope, -most, most))


def expected_direction(known: Direction, action: Action, box: PlanarPose) -> Floats:
    """The direction in which the box should slide."""
    if not known.aim:
        return np.asarray(action.heading)
    return known.aim.mean(strike_features(action, box.yaw))


def chance_across(
    known: Direction, rig: Rig, action: Action, box: PlanarPose, target: Target, more: float = 0.0
) -> Floats:
    """The probability of a stop within the target's width. ``more`` adds to the angle's variance.

    Where no direction is measured, neither is a miss to the side, so it is 1.
    """
    if not (line := known.aim):
        return np.ones(np.shape(action.speed))
    ahead, half = np.maximum(target.x - box.x, 1e-3), rig.targets.half_width
    low, high = (np.arctan2(target.y - box.y + side, ahead) for side in (-half, half))
    features = strike_features(action, box.yaw)
    return line.chance_between(low, high, features, line.noise(ahead) + more)


def chance_in_line(known: Direction, rig: Rig, speeds: Floats, targets: Floats) -> Floats:
    """``chance_across`` for targets down the lane's middle, before the box has been placed."""
    box = PlanarPose(0.0)
    action = steer(known, rig, speeds, box, 0.0) if known.aim else Action(speeds)
    more = 0.0 if rig.arm.steering else known.placement_variance()
    return chance_across(known, rig, action, box, Target(targets), more)


def lane_turn(estimate: Estimate, rig: Rig) -> float:
    """How far to the left the operator should turn the lane. Zero unless that clearly helps."""
    # The direction changes with the speed, and matters most for the far targets.
    far = (rig.targets.middle + rig.targets.max) / 2
    known, speed = estimate.direction, float(estimate.speed_for(far))
    if estimate.pushes < _PUSHES_FOR_ADVICE or not (turn := known.lane_turn(speed)):
        return 0.0
    if rig.arm.steering:  # it copes until its offset runs out
        helps = abs(steer(known, rig, speed, PlanarPose(0.0), 0.0).offset) >= most_offset(rig)
    else:
        helps = abs(turn.mean) * rig.targets.max > _HARMLESS_FRACTION * rig.targets.half_width
    return turn.mean if helps and turn.high - turn.low < abs(turn.mean) else 0.0


@dataclass(frozen=True)
class StopRegion:
    """A rectangle in which the box should stop, or is expected to, for displays.

    ``along`` and ``across`` are its bounds in the lane's frame, and ``x`` its nominal distance down
    the lane, all in m.
    """

    x: float
    along: Span
    across: Span

    @classmethod
    def of_target(cls, x: float, y: float, targets: Targets) -> "StopRegion":
        """The stops that hit a target at ``x``, ``y``."""
        along = x - targets.tolerance, x + targets.tolerance
        return cls(x, along, (y - targets.half_width, y + targets.half_width))

    @classmethod
    def predicted(cls, strike: Strike, estimate: Estimate, lane: Lane) -> "StopRegion | None":
        """The 95% prediction intervals of a strike's stop, or None if it has no speed.

        Until a direction is measured, the region spans a third of the lane's width.
        """
        if not (speed := strike.speed):
            return None
        slide = estimate.predict(speed)
        across, slant = (-lane.width / 6, lane.width / 6), 0.0
        if aim := estimate.direction.aim:
            features = strike_features(Action(speed, strike.heading, strike.offset), strike.yaw)
            angle = aim.interval(features, aim.noise(slide.mean))
            right, left = (slide.mean * math.sin(end) for end in (angle.low, angle.high))
            across, slant = (strike.aside + right, strike.aside + left), angle.mean
        mean, low, high = (strike.start + end * math.cos(slant) for end in vars(slide).values())
        return cls(mean, (low, min(high, lane.length)), across)
