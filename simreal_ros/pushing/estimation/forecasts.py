"""The calibrator's own track record: did each push stop where it had been expected to?

Whatever policy chose a push, it counts as a hit if a target at the predicted stop would have been
hit. One that was blocked, lost or disturbed is a miss, as it is in a run.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation import track_record
from simreal_ros.pushing.estimation.curve import Curve
from simreal_ros.pushing.estimation.direction import strike_features
from simreal_ros.pushing.estimation.line import Line
from simreal_ros.pushing.estimation.track_record import ForecastResult, TrackRecord
from simreal_ros.pushing.records.push import Push, PushOutcome
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import Action, PlanarPose, Target

# Slides that are expected outside these shares of the nearest and farthest target do not count.
_NEAREST, _FARTHEST = 0.7, 1.2


class _Forecast(NamedTuple):
    """The effective friction's ``curve`` was fitted ``age`` pushes before this one."""

    push: Push
    curve: Curve
    age: int
    aim: Line | None


class Forecasts:
    """They are scored only when asked for: of a long table, none but the last few matter."""

    def __init__(self, rig: Rig, earlier: TrackRecord) -> None:
        self._rig, self._record = rig, earlier
        self._waiting: deque[_Forecast] = deque(maxlen=track_record.MEMORY)

    def add(self, push: Push, curve: Curve, age: int, aim: Line | None) -> None:
        """Takes the first push of a trial, and what had been fitted before it."""
        if (speed := push.known_speed) and push.outcome is not PushOutcome.DECLINED:
            targets, expected = self._rig.targets, _distance(speed, curve, age)
            if _NEAREST * targets.min < expected < _FARTHEST * targets.max:
                self._waiting.append(_Forecast(push, curve, age, aim))

    def record(self) -> TrackRecord:
        while self._waiting:
            self._record = self._record.after(*self._score(*self._waiting.popleft()))
        return self._record

    def _score(
        self, push: Push, curve: Curve, age: int, aim: Line | None
    ) -> tuple[float, ForecastResult]:
        speed, targets = push.known_speed or 0.0, self._rig.targets
        expected = _distance(speed, curve, age)
        spread = math.sqrt(curve.variance(speed) + curve.noise(expected))
        chance = float(curve.chance_within(targets.tolerance / expected / spread))
        aside = 0.0
        if aim and push.speed:
            features = strike_features(Action(speed, push.heading, push.offset), push.yaw)
            angle, half = aim.mean(features), np.arctan2(targets.half_width, expected)
            noise = aim.noise(expected)
            chance *= float(aim.chance_between(angle - half, angle + half, features, noise))
            if push.known_direction is not None:
                aside = expected * math.tan(push.known_direction - angle)
        stop = (
            PlanarPose(push.distance or 0.0, aside) if push.outcome is PushOutcome.STOPPED else None
        )
        return chance, ForecastResult.of(push.outcome, stop, Target(expected), targets)


def _distance(speed: float, curve: Curve, age: int) -> float:
    return speed**2 / (2 * slide.GRAVITY * math.exp(curve.log_value_after(speed, age)))
