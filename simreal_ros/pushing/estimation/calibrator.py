"""The calibrator: pushes go in, estimates come out."""

import math
import os
from collections import deque
from typing import NamedTuple

from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import TrialId
from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation import estimate, experiment_design, priors, regression
from simreal_ros.pushing.estimation.changes import LONGEST_WINDOW, StepTest, surprise
from simreal_ros.pushing.estimation.curve import Curve
from simreal_ros.pushing.estimation.direction import Direction, DirectionFit
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.estimation.experiment_design import Advice
from simreal_ros.pushing.estimation.regression import Regression
from simreal_ros.pushing.estimation.track_record import Forecasts, TrackRecord
from simreal_ros.pushing.records.push import Push, PushOutcome
from simreal_ros.pushing.rig import Rig

# MERGED: A segment: the pushes since the last change point, and the curves fitted to them.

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
        self._earlier_tidy = earlier.get("informative_curve")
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
        tidy = effective.informative_curve() or self._earlier_tidy
        for seen in self._bounds:
            if bounded := regression.at_least(curves["effective_curve"], seen.speed, seen.distance):
                curves["effective_curve"] = bounded
                tidy = tidy and regression.at_least(tidy, seen.speed, seen.distance)
            else:
                outliers.append(seen.trial)
        return curves | ({"informative_curve": tidy} if tidy else {}), outliers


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


class Calibrator:
    """Starts from what the rig's simulator believes, or from a saved estimate.

    One that was made with another box or layout counts as from before a change in the world.
    """

    def __init__(self, rig: Rig | str | os.PathLike[str], start: Estimate | None = None) -> None:
        rig = rig if isinstance(rig, Rig) else Rig.load(rig)
        if not isinstance(start, Estimate | None):
            raise InputError(f"'start' is {start!r:.80}, not an Estimate: use Estimate.load(path)")
        if start:
            start.check_rig(rig)
        self._rig = rig
        curves, doubted = start.curves() if start else {}, bool(start and start.set_up_warning(rig))
        self._segment = Segment(rig, _with_free_levels(curves) if doubted else curves)
        self._direction = DirectionFit(rig, start.direction if start else Direction(), doubted)
        self._forecasts = Forecasts(rig, start.record if start and not doubted else TrackRecord())
        self._expected_aim = self._direction.estimate().aim
        self._systematic_error = start.systematic_error if start else 0.0
        self.pushes = 0
        self.pushes_since_change = 0
        self._changes: list[int] = []
        self._earlier_outliers: list[TrialId] = []
        self._estimate: Estimate | None = None

    def observe(
        self,
        speed: float,
        distance: float,
        launch_speed: float | None = None,
        left_lane: bool = False,
        sideways: float = 0.0,
    ) -> None:
        """Takes one push: the speed commanded, the distance slid, and the launch speed if measured.

        With ``left_lane``, the box went at least that far. A push's trial id, as
        ``Estimate.outliers`` gives it, is its index from zero. ``sideways`` is how far to the left
        of the lane's middle it stopped, if that was measured.
        """
        self.add(
            Push(
                self.pushes,
                PushOutcome.LEFT_LANE if left_lane else PushOutcome.STOPPED,
                speed=_number("speed", speed),
                distance=_number("distance", distance),
                launch_speed=None
                if launch_speed is None
                else _number("launch_speed", launch_speed),
                sideways=_number("sideways", sideways),
            )
        )

    def add(self, push: Push) -> bool:
        """Takes a push as recorded. Returns False for one that says nothing about a slide.

        A nudge is left out: it is another kind of blow, on another part of the lane.
        """
        if push.step > 1:
            return False
        self._estimate = None
        self._forecasts.add(push, self._segment.expected, self._segment.age, self._expected_aim)
        speed, distance = push.known_speed, push.free_distance
        at_least = distance is None and push.outcome is PushOutcome.LEFT_LANE
        if at_least:
            distance = push.distance or self._rig.lane.length
        if speed is None or distance is None:
            return False
        seen = Observation(
            push.trial,
            speed,
            distance,
            bool(push.speed),
            push.launch_speed,
            push.tip_speed,
            at_least,
        )
        if changed := self._segment.add(seen):
            self._changes.append(self.pushes)
            self.pushes_since_change = len(changed) - 1
            curves, outliers = self._segment.fit()
            self._earlier_outliers += outliers
            self._segment = Segment(self._rig, _with_free_levels(curves), self._segment)
            for one in changed:
                self._segment.add(one, watching=False)
        self._direction.add(push, self.pushes)
        if not self._segment.age:
            self._expected_aim = self._direction.estimate().aim
        self.pushes += 1
        self.pushes_since_change += 1
        # The mean over the pushes that the estimate rests on.
        news = (push.systematic_error or 0.0) - self._systematic_error
        self._systematic_error += news / (1 if changed else self.pushes_since_change)
        return True

    def estimate(self) -> Estimate:
        """The estimate of the world as it is now."""
        if self._estimate is None:
            curves, outliers = self._segment.fit()
            outliers = self._earlier_outliers + outliers
            self._estimate = Estimate(
                self._rig.name,
                self.pushes,
                outliers,
                list(self._changes),
                **curves,
                direction=self._direction.estimate(),
                set_up=estimate.set_up_of(self._rig),
                systematic_error=self._systematic_error,
                record=self._forecasts.record(),
            )
        return self._estimate

    def advice(self) -> Advice:
        """What success to expect, and whether a push for learning's sake would still pay."""
        return experiment_design.advise(self.estimate(), self._rig)

    def next_push(self) -> float:
        """The most informative speed that keeps the box on the lane."""
        return self.advice().speed


def _with_free_levels(curves: Curves) -> Curves:
    return {name: curve.with_free_level(priors.CHANGE_SD) for name, curve in curves.items()}


def _number(name: str, value: float) -> float:
    try:
        return float(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"'{name}' is {value!r}, not a number") from error
