"""The calibrator: pushes go in, estimates come out."""

import os

from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import TrialId
from simreal_ros.pushing.estimation import estimate, experiment_design, priors
from simreal_ros.pushing.estimation.direction import Direction, DirectionFit
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.estimation.experiment_design import Advice
from simreal_ros.pushing.estimation.forecasts import Forecasts
from simreal_ros.pushing.estimation.segment import Curves, Observation, Segment
from simreal_ros.pushing.estimation.track_record import TrackRecord
from simreal_ros.pushing.records.push import Push, PushOutcome
from simreal_ros.pushing.rig import Rig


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
        curves, doubted = start.curves() if start else {}, bool(start and start.doubt(rig))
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
                set_up=estimate.of(self._rig),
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
