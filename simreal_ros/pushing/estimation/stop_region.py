"""Where on the lane a strike should end, and where it is expected to."""

import math
from dataclasses import dataclass

from simreal_ros.pushing.estimation.direction import strike_features
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.records.push import Strike
from simreal_ros.pushing.sections import Lane, Targets
from simreal_ros.pushing.task import Action

Span = tuple[float, float]


@dataclass(frozen=True)
class StopRegion:
    """A rectangle in the lane's frame, around the distance ``x``."""

    x: float
    along: Span
    across: Span

    @classmethod
    def of_target(cls, x: float, y: float, targets: Targets) -> "StopRegion":
        """The stops that hit."""
        along = x - targets.tolerance, x + targets.tolerance
        return cls(x, along, (y - targets.half_width, y + targets.half_width))

    @classmethod
    def predicted(cls, strike: Strike, estimate: Estimate, lane: Lane) -> "StopRegion | None":
        """The 95% intervals. Until a direction is measured, they span a third of the lane."""
        if not (speed := strike.speed):
            return None
        slide = estimate.predict(speed)
        across, slant = (-lane.width / 6, lane.width / 6), 0.0
        if aim := estimate.direction.aim:
            features = strike_features(Action(speed, strike.heading, strike.offset), strike.yaw)
            angle = aim.interval(features, aim.noise(slide.mean))
            right, left = (slide.mean * math.sin(end) for end in (angle.low, angle.high))
            across, slant = (strike.sideways + right, strike.sideways + left), angle.mean
        mean, low, high = (strike.start + end * math.cos(slant) for end in vars(slide).values())
        return cls(mean, (low, min(high, lane.length)), across)
