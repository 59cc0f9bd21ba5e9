"""Online Bayesian calibration with change-point detection: pushes go in, estimates come out.

A push gives one sample of the effective friction and, where its speeds were measured, of the
friction and the arm's gains. Each of those is fitted as a curve against speed by a ``Regression``.
The pushes since the last change point form a *segment*. When a step in the effective friction is
detected, a new segment begins, whose prior keeps each curve's shape and frees its level.

The slide's direction is fitted apart, by a ``DirectionFit``, and has change points of its own.
"""

import math
import os
from collections import deque
from typing import NamedTuple

from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import TrialId
from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation import experiment_design, priors
from simreal_ros.pushing.estimation.changes import LONGEST_WINDOW, StepTest, prediction_error
from simreal_ros.pushing.estimation.curve import Curve
from simreal_ros.pushing.estimation.direction import Direction, DirectionFit
from simreal_ros.pushing.estimation.estimate import Estimate, set_up_of
from simreal_ros.pushing.estimation.experiment_design import Advice
from simreal_ros.pushing.estimation.regression import Regression, with_lower_bound
from simreal_ros.pushing.estimation.track_record import Forecasts, TrackRecord
from simreal_ros.pushing.records.push import Push, PushOutcome
from simreal_ros.pushing.rig import Rig

_Curves = dict[str, Curve]

_CHECKPOINT_GROWTH = 1.3  # the factor in pushes between refits of a segment's `expected`
_PUSHES_BEFORE_WATCHING = 4
_BOUNDS_KEPT = 20  # censored slides
_BOUNDS_FOR_A_CHANGE = 3  # censored slides in a row that the curve cannot explain


class Calibrator:
    """Estimates the friction and the arm's gain from pushes, one push at a time.

    It rejects outliers, follows drift, and starts afresh when the world changes. Time and memory
    per push are bounded. The result depends only on the pushes and their order.

    Args:
        rig: A ``Rig``, or a bundled rig's name or a rig file's path. Its ``belief`` is the prior.
        start: An earlier estimate of the same rig to begin from. A few pushes overrule one that is
            out of date. If it was made with another box or layout, only the shapes of its curves
            are kept, as after a change in the world.

    Attributes:
        pushes: How many pushes it has used. Those of ``start`` are not counted.
        pushes_since_change: How many of them came since the latest change in the world.

    Raises:
        InputError: If the rig cannot be loaded, or ``start`` is not an ``Estimate`` of that rig.

    Examples:
        >>> from simreal_ros import Calibrator
        >>> calibrator = Calibrator("gym")
        >>> for speed, distance in [(2.0, 0.58), (2.5, 0.92), (3.0, 1.30)]:
        ...     calibrator.observe(speed, distance)
        >>> estimate = calibrator.estimate()
        >>> round(estimate.friction.mean, 2)
        0.35
        >>> round(estimate.speed_for(1.0), 2)  # m/s, for a slide of 1 m
        2.62
    """

    def __init__(self, rig: Rig | str | os.PathLike[str], start: Estimate | None = None) -> None:
        rig = rig if isinstance(rig, Rig) else Rig.load(rig)
        if not isinstance(start, Estimate | None):
            raise InputError(f"'start' is {start!r:.80}, not an Estimate: use Estimate.load(path)")
        if start:
            start.check_rig(rig)
        self._rig = rig
        curves = start.curves() if start else {}
        changed = bool(start and start.set_up_warning(rig))
        self._segment = _Segment(rig, _with_free_levels(curves) if changed else curves)
        self._direction = DirectionFit(rig, start.direction if start else Direction(), changed)
        self._forecasts = Forecasts(rig, start.record if start and not changed else TrackRecord())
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
        """Takes one push. Its trial id, as in ``Estimate.outliers``, is its index from zero.

        Args:
            speed: The speed that was commanded, in m/s.
            distance: How far the box slid, in m.
            launch_speed: The box's measured speed as it left the arm, in m/s. Without it, the
                friction cannot be separated from the arm's gain.
            left_lane: Whether the box slid off the lane, so that ``distance`` is a lower bound.
            sideways: How far to the left of the lane's middle it stopped, in m. Exactly zero means
                that this was not measured.

        Raises:
            InputError: If a value is not a finite number, or a speed or the distance is not above
                zero. The push is then not taken.

        Examples:
            >>> from simreal_ros import Calibrator
            >>> calibrator = Calibrator("gym")
            >>> calibrator.observe(speed=2.0, distance=0.47, launch_speed=1.8)
            >>> round(calibrator.estimate().gain.mean, 2)
            0.9
        """
        if launch_speed is not None:
            launch_speed = _number("launch_speed", launch_speed)
        self.add(
            Push(
                self.pushes,
                PushOutcome.LEFT_LANE if left_lane else PushOutcome.STOPPED,
                speed=_number("speed", speed),
                distance=_number("distance", distance),
                launch_speed=launch_speed,
                sideways=_number("sideways", sideways),
            )
        )

    def add(self, push: Push) -> bool:
        """Takes one push as a run recorded it. For plain numbers, use ``observe``.

        A nudge (a trial's second push) is left out: it is another kind of blow, on another part of
        the lane.

        Args:
            push: The record of the push.

        Returns:
            Whether it was used: False for a nudge, and for a push without a speed or a slide.
        """
        if push.step > 1:
            return False
        self._estimate = None
        self._forecasts.add(push, self._segment.expected, self._segment.age, self._expected_aim)
        speed, distance = push.known_speed, push.free_distance
        censored = distance is None and push.outcome is PushOutcome.LEFT_LANE
        if censored:
            distance = push.distance or self._rig.lane.length
        if speed is None or distance is None:
            return False
        seen = _Observation(
            push.trial,
            speed,
            distance,
            bool(push.speed),
            push.launch_speed,
            push.tip_speed,
            censored,
        )
        if changed := self._segment.add(seen):
            self._changes.append(self.pushes)
            self.pushes_since_change = len(changed) - 1
            curves, outliers = self._segment.fit()
            self._earlier_outliers += outliers
            self._segment = _Segment(self._rig, _with_free_levels(curves), self._segment)
            for one in changed:
                self._segment.add(one, watching=False)
        self._direction.add(push, self.pushes)
        if not self._segment.age:
            self._expected_aim = self._direction.estimate().aim
        self.pushes += 1
        self.pushes_since_change += 1
        # The mean over the pushes that the estimate rests on.
        step = (push.systematic_error or 0.0) - self._systematic_error
        self._systematic_error += step / (1 if changed else self.pushes_since_change)
        return True

    def estimate(self) -> Estimate:
        """Estimates the world as it is now, from all pushes so far.

        Returns:
            An estimate that later pushes do not change. Before any push it is the prior: ``start``,
            or else the rig's belief with a wide interval.
        """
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
                set_up=set_up_of(self._rig),
                systematic_error=self._systematic_error,
                record=self._forecasts.record(),
            )
        return self._estimate

    def advice(self) -> Advice:
        """Chooses the most informative next push, and says whether it is worth making.

        Returns:
            That push's speed, the success rate to expect now, and how much the push would add.
        """
        return experiment_design.advise(self.estimate(), self._rig)

    def next_push(self) -> float:
        """Chooses the most informative speed that keeps the box on the lane.

        Returns:
            The speed to command, in m/s. It is the ``speed`` of ``advice()``.
        """
        return self.advice().speed


class _Observation(NamedTuple):
    """What one push measured, in m and m/s.

    ``speed`` is the commanded one or, if ``commanded`` is false, the launch speed again. If it is
    ``censored``, the box left the lane, and ``distance`` is only a lower bound.
    """

    trial: TrialId
    speed: float
    distance: float
    commanded: bool
    launch_speed: float | None
    tip_speed: float | None
    censored: bool


class _Segment:
    """The pushes since the last change point, and one regression for each curve of ``Estimate``.

    ``earlier`` are the curves that held before, which serve as priors. ``before`` is the segment
    that a change point ended, if one did.

    Attributes:
        expected: The effective friction against which each push is tested for a change. It is
            refitted at fixed counts, so that nothing depends on when ``fit`` is called.
        age: The pushes since ``expected`` was fitted.
    """

    def __init__(self, rig: Rig, earlier: _Curves, before: "_Segment | None" = None) -> None:
        belief, middle = rig.belief.friction, rig.targets.middle
        speed = float(slide.speed_for(middle, belief))
        levels = {
            "effective_curve": belief,
            "friction_curve": belief,
            "launch_gain_curve": 1.0,
            "arm_gain_curve": 1.0,
        }
        self._regressions: dict[str, Regression] = {}
        for name, level in levels.items():
            # A wrong distance puts a launch speed off with it, which looks like a steep curve.
            screen = self._regressions["effective_curve"] if name == "friction_curve" else None
            history = before._regressions[name].history() if before else None
            self._regressions[name] = Regression(level, speed, earlier.get(name), history, screen)
        self._earlier_informative = earlier.get("informative_curve")
        self._steps = StepTest()
        self._checkpoint, self.age = 1, 0
        self.expected = self._regressions["effective_curve"].fit()[0]
        self._recent: deque[_Observation] = deque(maxlen=LONGEST_WINDOW)
        self._bounds: deque[_Observation] = deque(maxlen=_BOUNDS_KEPT)
        self._consecutive_outliers = 0  # lower bounds that the curve cannot explain

    def add(self, seen: _Observation, watching: bool = True) -> list[_Observation]:
        """Takes a push. At a change point, removes and returns the pushes that came after it.

        A change is a step in the effective friction, or several censored slides in a row that the
        curve cannot explain. None is reported unless ``watching``.
        """
        effective = self._regressions["effective_curve"]
        if seen.censored:
            self._bounds.append(seen)
            credible = with_lower_bound(effective.fit()[0], seen.speed, seen.distance)
            self._consecutive_outliers = 0 if credible else self._consecutive_outliers + 1
            if self._consecutive_outliers < _BOUNDS_FOR_A_CHANGE or not (
                watching and effective.informed
            ):
                return []
            return [self._bounds.pop() for _ in range(_BOUNDS_FOR_A_CHANGE)][::-1]

        self._consecutive_outliers = 0
        self._recent.append(seen)
        samples = _samples(seen)
        for name, value in samples.items():
            self._regressions[name].add(seen.trial, *value)
        watching = watching and effective.count > _PUSHES_BEFORE_WATCHING
        error = prediction_error(self.expected, self.age, *samples["effective_curve"])
        self.age += 1
        if watching and (count := self._steps.add(*error)):
            changed = list(self._recent)[-count:]
            for name, regression in self._regressions.items():
                regression.take_back(sum(name in _samples(one) for one in changed))
            return changed
        if effective.count >= self._checkpoint:
            self._checkpoint = math.ceil(effective.count * _CHECKPOINT_GROWTH)
            self.expected, self.age = effective.fit()[0], 0
        return []

    def fit(self) -> tuple[_Curves, list[TrialId]]:
        """The present curves for which there are data, by field of ``Estimate``; and outliers."""
        effective = self._regressions["effective_curve"]
        curves = {
            name: regression.present()
            for name, regression in self._regressions.items()
            if regression.informed or regression is effective
        }
        outliers = list(effective.fit()[1])
        informative = effective.informative_curve() or self._earlier_informative
        for seen in self._bounds:
            if bounded := with_lower_bound(curves["effective_curve"], seen.speed, seen.distance):
                curves["effective_curve"] = bounded
                informative = informative and with_lower_bound(
                    informative, seen.speed, seen.distance
                )
            else:
                outliers.append(seen.trial)
        return curves | ({"informative_curve": informative} if informative else {}), outliers


def _samples(seen: _Observation) -> dict[str, tuple[float, float, float]]:
    """For each curve that the push samples: a speed, the value there, and the slide's length."""
    speed, distance, launch = seen.speed, seen.distance, seen.launch_speed
    samples = {"effective_curve": (speed, slide.friction_for(speed, distance), distance)}
    if launch:
        samples["friction_curve"] = launch, slide.friction_for(launch, distance), distance
    if launch and seen.commanded:
        # An error in the distance moves a speed by half as much, relatively.
        samples["launch_gain_curve"] = speed, launch / speed, 2 * distance
    if seen.tip_speed and seen.commanded:
        samples["arm_gain_curve"] = speed, seen.tip_speed / speed, 100.0  # no distance enters it
    return samples


def _with_free_levels(curves: _Curves) -> _Curves:
    """The curves as priors for after a change: the same shapes, at uncertain levels."""
    return {name: curve.with_free_level(priors.CHANGE_SD) for name, curve in curves.items()}


def _number(name: str, value: float) -> float:
    try:
        return float(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"'{name}' is {value!r}, not a number") from error
