"""Recalibration of forecasts by a hidden Markov model of whether the forecaster is right.

A model that is wrong in form does not know it, and more pushes only make it surer. So the chance of
a hit that is stated is ``low + (high - low) * forecast``, where ``high`` is how often the model's
sure hits do hit, and ``low`` how often its sure misses do. That pair is the hidden state, which is
filtered over the latest trials. A priori, its likeliest state is that the model is right. A right
model misses too, but mostly narrowly, so a wide miss counts for more against it.

Each policy keeps a ``TrackRecord`` of its trials. ``Forecasts`` keeps the calibrator's own.
"""

import math
from collections import deque
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation.curve import Curve
from simreal_ros.pushing.estimation.direction import strike_features
from simreal_ros.pushing.estimation.line import Line
from simreal_ros.pushing.records.push import Push, PushOutcome
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.sections import Targets
from simreal_ros.pushing.task import Action, PlanarPose, Target

MEMORY = 60  # trials

# The ways to be wrong: the model promises too much, or too little, or says next to nothing.
# If it promises too much, that is mostly by a little, or else hardly anything hits.
_RATES = np.linspace(0.025, 0.975, 20)
_LOWS = np.r_[0, np.zeros(20), _RATES, 0.8 * _RATES]
_HIGHS = np.r_[1, _RATES, np.ones(20), _RATES]
_WRONG = 0.3  # the prior probability of any of them
_SLIGHT, _GROSS = _RATES**2, np.exp(-_RATES / 0.12)
_TOO_MUCH = 0.7 * _SLIGHT / _SLIGHT.sum() + 0.3 * _GROSS / _GROSS.sum()
_PRIOR = np.r_[1 - _WRONG, _WRONG * np.r_[0.65 * _TOO_MUCH, [0.35 / 40] * 40]]
_HAZARD = 0.004  # the chance that the state is drawn anew before a trial
# A forecast stands as it is until the trials make a wrong model this many times likelier.
_BAYES_FACTOR_TO_OVERRULE = 3.0
_LEAST_LIKELIHOOD = 1e-6  # a forecast of exactly 0 or 1 has been rounded
# The fraction of misses that are wide. Among those that a model expects, it is their chance to this
# power, as for errors with Student's t tails. It is at most the fraction among unexpected ones.
_WIDE_EXPONENT, _WIDE_IF_UNEXPECTED = 0.8, 0.65
_ACCIDENT = 0.002  # the chance of a miss that says nothing of the model, as from a stray hand

# Slides that are expected outside these multiples of the nearest and farthest target do not count.
_NEAREST, _FARTHEST = 0.7, 1.2


class ForecastResult(IntEnum):
    """How a forecast trial came out. A narrow miss would have hit a target twice the size."""

    HIT, NARROW_MISS, WIDE_MISS = range(3)

    @classmethod
    def of(
        cls, outcome: PushOutcome, stop: PlanarPose | None, target: Target, targets: Targets
    ) -> "ForecastResult":
        """Classifies a trial. ``stop`` is None for a box that did not come to rest freely.

        A strike that was called off is a miss, but shows nothing wrong with the model's slide.
        """
        if stop is None:
            return cls.NARROW_MISS if outcome is PushOutcome.ABORTED else cls.WIDE_MISS
        if target.is_hit(stop, targets):
            return cls.HIT
        halfway = PlanarPose((stop.x + target.x) / 2, (stop.y + target.y) / 2)
        return cls.NARROW_MISS if target.is_hit(halfway, targets) else cls.WIDE_MISS


@dataclass(frozen=True)
class TrackRecord:
    """The model's chance for each of the latest trials, made before it, and how it came out."""

    forecasts: tuple[float, ...] = ()
    results: tuple[ForecastResult, ...] = ()

    def __len__(self) -> int:
        return len(self.results)

    def after(self, forecast: float, result: ForecastResult) -> "TrackRecord":
        """The record with one more trial."""
        forecasts = (*self.forecasts, round(min(max(forecast, 0.0), 1.0), 4))
        return TrackRecord(forecasts[-MEMORY:], (*self.results, result)[-MEMORY:])

    def correct(self, forecast: ArrayLike) -> Floats:
        """The chance to state for the model's ``forecast``. Arrays give arrays."""
        low, high = self._ends
        return np.asarray(low + (high - low) * np.asarray(forecast))

    @property
    def overrules(self) -> bool:
        """Whether the trials speak so strongly against the model that ``correct`` changes it."""
        return self._ends != (0, 1)

    def to_document(self) -> Document:
        """The record as a calibration or a policy stores it."""
        return {"forecasts": list(self.forecasts), "results": list(map(int, self.results))}

    @classmethod
    def from_document(cls, document: Document) -> "TrackRecord":
        """Reads a stored record. Raises KeyError, TypeError or ValueError if it is malformed."""
        forecasts, results = (np.array(document[key], float) for key in ("forecasts", "results"))
        if forecasts.ndim != 1 or forecasts.shape != results.shape:
            raise InputError("'forecasts' and 'results' must be lists of the same length")
        if not (((forecasts >= 0) & (forecasts <= 1)).all() and np.isin(results, [0, 1, 2]).all()):
            raise InputError("'forecasts' must be from 0 to 1, and 'results' 0, 1 or 2")
        return cls(
            tuple(forecasts[-MEMORY:].tolist()), tuple(map(ForecastResult, results[-MEMORY:]))
        )

    @cached_property
    def _ends(self) -> tuple[float, float]:
        """The posterior means of ``low`` and ``high``."""
        forecasts = np.array(self.forecasts)[:, None]
        hit = _LOWS + forecasts * (_HIGHS - _LOWS)
        expected = 1 - np.maximum(hit, forecasts)
        fraction = np.minimum((1 - forecasts) ** _WIDE_EXPONENT, _WIDE_IF_UNEXPECTED)
        wide = fraction * expected + _WIDE_IF_UNEXPECTED * (1 - hit - expected)
        chances = [hit, 1 - hit - wide + _ACCIDENT, wide + _ACCIDENT]
        likelihoods = np.choose(np.array(self.results, int)[:, None], chances)
        belief = _PRIOR
        for likelihood in np.maximum(likelihoods, _LEAST_LIKELIHOOD):
            belief = belief * likelihood
            belief = (1 - _HAZARD) / belief.sum() * belief + _HAZARD * _PRIOR
        wrong = belief[1:].sum()
        allowed = _BAYES_FACTOR_TO_OVERRULE * belief[0] * _WRONG / (1 - _WRONG)
        weights = belief[1:] / wrong * max(1 - allowed / wrong, 0)
        return float(weights @ _LOWS[1:]), float(1 - weights @ (1 - _HIGHS[1:]))


class _Forecast(NamedTuple):
    """A push and the fits from before it. The effective friction's is ``age`` pushes old."""

    push: Push
    curve: Curve
    age: int
    aim: Line | None


class Forecasts:
    """Keeps the calibrator's track record: did each push stop where it was predicted to?

    Whatever policy chose a push, it counts as a hit if a target at the predicted stop would have
    been hit. One that was blocked, lost or disturbed is a miss, as it is in a run. Pushes are
    scored only when the record is asked for: of a long table, none but the last few matter.
    """

    def __init__(self, rig: Rig, earlier: TrackRecord) -> None:
        self._rig, self._record = rig, earlier
        self._waiting: deque[_Forecast] = deque(maxlen=MEMORY)

    def add(self, push: Push, curve: Curve, age: int, aim: Line | None) -> None:
        """Takes the first push of a trial, and what had been fitted before it."""
        if (speed := push.known_speed) and push.outcome is not PushOutcome.DECLINED:
            targets, expected = self._rig.targets, _distance(speed, curve, age)
            if _NEAREST * targets.min < expected < _FARTHEST * targets.max:
                self._waiting.append(_Forecast(push, curve, age, aim))

    def record(self) -> TrackRecord:
        """Scores the pushes that are waiting, and returns the record."""
        while self._waiting:
            self._record = self._record.after(*self._score(*self._waiting.popleft()))
        return self._record

    def _score(
        self, push: Push, curve: Curve, age: int, aim: Line | None
    ) -> tuple[float, ForecastResult]:
        """The chance that the push had of stopping where it was predicted, and how it came out."""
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
