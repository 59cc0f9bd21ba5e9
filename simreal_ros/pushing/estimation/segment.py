"""A segment: the pushes since the last change point, and the curves fitted to them."""

import math
from collections import deque
from typing import NamedTuple

from simreal_ros.data.recording import TrialId
from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation import regression
from simreal_ros.pushing.estimation.changes import LONGEST_WINDOW, StepTest, surprise
from simreal_ros.pushing.estimation.curve import Curve
from simreal_ros.pushing.estimation.regression import Regression
from simreal_ros.pushing.rig import Rig

Curves = dict[str, Curve]

_CHECKPOINT_GROWTH = 1.3
_PUSHES_BEFORE_WATCHING = 4
_BOUNDS_KEPT = 20
_BOUNDS_FOR_A_CHANGE = 3


class Observation(NamedTuple):
    """``speed`` is the commanded one or, if ``commanded`` is false, the launch speed again."""

    trial: TrialId
    speed: float
    distance: float
    commanded: bool
    launch_speed: float | None
    tip_speed: float | None
    at_least: bool


class Segment:
    """Each curve is described with ``Estimate``. ``earlier`` are those that held before.

    ``before`` is the segment that a change point ended, if one did. Each push is judged by the
    effective friction that was ``expected``, whose fit is ``age`` pushes old. That is renewed at
    fixed counts, so that nothing depends on when ``fit`` is called.
    """

    def __init__(self, rig: Rig, earlier: Curves, before: "Segment | None" = None) -> None:
        belief, middle = rig.belief.friction, rig.targets.middle
        speed = float(slide.speed_for(middle, belief))
        levels = {
            "effective_curve": belief,
            "friction_curve": belief,
            "launch_gain_curve": 1.0,
            "arm_gain_curve": 1.0,
        }
        self._parts: dict[str, Regression] = {}
        for name, level in levels.items():
            # A wrong distance puts a launch speed off with it, which looks like a steep curve.
            leader = self._parts["effective_curve"] if name == "friction_curve" else None
            history = before._parts[name].history() if before else None
            self._parts[name] = Regression(level, speed, earlier.get(name), history, leader)
        self._earlier_tidy = earlier.get("tidy_curve")
        self._steps = StepTest()
        self._checkpoint, self.age = 1, 0
        self.expected = self._parts["effective_curve"].fit()[0]
        self._recent: deque[Observation] = deque(maxlen=LONGEST_WINDOW)
        self._bounds: deque[Observation] = deque(maxlen=_BOUNDS_KEPT)
        self._consecutive_outliers = 0  # lower bounds that the curve cannot explain

    def add(self, seen: Observation, watching: bool = True) -> list[Observation]:
        """Takes a push. At a change point, removes and returns the pushes that came after it."""
        effective = self._parts["effective_curve"]
        if seen.at_least:
            self._bounds.append(seen)
            credible = regression.at_least(effective.fit()[0], seen.speed, seen.distance)
            self._consecutive_outliers = 0 if credible else self._consecutive_outliers + 1
            if self._consecutive_outliers < _BOUNDS_FOR_A_CHANGE or not (
                watching and effective.informed
            ):
                return []
            return [self._bounds.pop() for _ in range(_BOUNDS_FOR_A_CHANGE)][::-1]

        self._consecutive_outliers = 0
        self._recent.append(seen)
        values = _values(seen)
        for name, value in values.items():
            self._parts[name].add(seen.trial, *value)
        watching = watching and effective.count > _PUSHES_BEFORE_WATCHING
        error = surprise(self.expected, self.age, *values["effective_curve"])
        self.age += 1
        if watching and (count := self._steps.add(*error)):
            changed = list(self._recent)[-count:]
            for name, part in self._parts.items():
                part.take_back(sum(name in _values(one) for one in changed))
            return changed
        if effective.count >= self._checkpoint:
            self._checkpoint = math.ceil(effective.count * _CHECKPOINT_GROWTH)
            self.expected, self.age = effective.fit()[0], 0
        return []

    def fit(self) -> tuple[Curves, list[TrialId]]:
        """The curves for which there are data, and the outliers."""
        effective = self._parts["effective_curve"]
        curves = {
            name: part.present()
            for name, part in self._parts.items()
            if part.informed or part is effective
        }
        outliers = list(effective.fit()[1])
        tidy = effective.tidy_curve() or self._earlier_tidy
        for seen in self._bounds:
            if bounded := regression.at_least(curves["effective_curve"], seen.speed, seen.distance):
                curves["effective_curve"] = bounded
                tidy = tidy and regression.at_least(tidy, seen.speed, seen.distance)
            else:
                outliers.append(seen.trial)
        return curves | ({"tidy_curve": tidy} if tidy else {}), outliers


def _values(seen: Observation) -> dict[str, tuple[float, float, float]]:
    """For each curve that the push says something about: a speed, the value there, and a length."""
    speed, distance, launch = seen.speed, seen.distance, seen.launch_speed
    values = {"effective_curve": (speed, slide.friction_for(speed, distance), distance)}
    if launch:
        values["friction_curve"] = launch, slide.friction_for(launch, distance), distance
    if launch and seen.commanded:
        # An error in the distance moves a speed by half as much, relatively.
        values["launch_gain_curve"] = speed, launch / speed, 2 * distance
    if seen.tip_speed and seen.commanded:
        values["arm_gain_curve"] = speed, seen.tip_speed / speed, 100.0  # no distance enters it
    return values
