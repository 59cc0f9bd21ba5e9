"""The pushes since the world last changed, and the curves that they give."""

import math
from collections import deque
from typing import NamedTuple

from simreal_ros.calibration import bounds
from simreal_ros.calibration.changes import LONGEST_WINDOW, ChangeWatch
from simreal_ros.calibration.curve import Curve
from simreal_ros.calibration.regression import Regression
from simreal_ros.config.rig import Rig
from simreal_ros.records.push import TrialId
from simreal_ros.task.slide import GRAVITY

Curves = dict[str, Curve]

_FIRST_CHECKPOINT, _CHECKPOINT_GROWTH = 4, 1.3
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


class Era:
    """Each curve is described with ``Estimate``. ``earlier`` are those that held before."""

    def __init__(self, rig: Rig, earlier: Curves) -> None:
        belief, middle = rig.belief.friction, rig.targets.middle
        speed = math.sqrt(2 * GRAVITY * belief * middle)
        levels = {"reach": belief, "floor": belief, "launch": 1.0, "arm": 1.0}
        self._parts = {name: Regression(levels[name], speed, earlier.get(name)) for name in levels}
        self._watch = ChangeWatch()
        self._checkpoint = _FIRST_CHECKPOINT
        self._recent: deque[Observation] = deque(maxlen=LONGEST_WINDOW)
        self._bounds: deque[Observation] = deque(maxlen=_BOUNDS_KEPT)
        self._incredible = 0  # bounds in a row that the curve cannot explain

    def add(self, seen: Observation, watching: bool = True) -> list[Observation]:
        """Takes a push. Returns, and gives up, those that turn out to be of a changed world."""
        reach = self._parts["reach"]
        if seen.at_least:
            self._bounds.append(seen)
            credible = bounds.at_least(reach.fit()[0], seen.speed, seen.distance)
            self._incredible = 0 if credible else self._incredible + 1
            if self._incredible < _BOUNDS_FOR_A_CHANGE or not (watching and reach.informed):
                return []
            return [self._bounds.pop() for _ in range(_BOUNDS_FOR_A_CHANGE)][::-1]

        self._incredible = 0
        self._recent.append(seen)
        values = _values(seen)
        for name, value in values.items():
            self._parts[name].add(seen.trial, *value)
        if watching and (count := self._watch.add(*values["reach"])):
            changed = list(self._recent)[-count:]
            for name, part in self._parts.items():
                part.take_back(sum(name in _values(one) for one in changed))
            return changed
        # The watch must not depend on when estimates are asked for, so it has fits of its own.
        if reach.count >= self._checkpoint:
            self._checkpoint = math.ceil(reach.count * _CHECKPOINT_GROWTH)
            self._watch.expect(reach.fit()[0])
        return []

    def fit(self) -> tuple[Curves, list[TrialId]]:
        """The curves that any push stands behind, and the outliers."""
        curves = {name: part.fit()[0] for name, part in self._parts.items() if part.informed}
        curves["reach"], outliers = self._parts["reach"].fit()
        outliers = list(outliers)
        for seen in self._bounds:
            if bounded := bounds.at_least(curves["reach"], seen.speed, seen.distance):
                curves["reach"] = bounded
            else:
                outliers.append(seen.trial)
        return curves, outliers


def _values(seen: Observation) -> dict[str, tuple[float, float, float]]:
    """For each curve that the push says something about: a speed, the value there, and a length."""
    speed, distance, launch = seen.speed, seen.distance, seen.launch_speed
    values = {"reach": (speed, speed**2 / (2 * GRAVITY * distance), distance)}
    if launch:
        values["floor"] = launch, launch**2 / (2 * GRAVITY * distance), distance
    if launch and seen.commanded:
        # An error in the distance moves a speed by half as much, relatively.
        values["launch"] = speed, launch / speed, 2 * distance
    if seen.tip_speed and seen.commanded:
        values["arm"] = speed, seen.tip_speed / speed, 100.0  # no distance enters it
    return values
