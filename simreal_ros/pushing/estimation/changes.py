"""Change-point detection by a likelihood-ratio test, and drift by Gaussian-process regression.

These are the two ways in which the calibrator follows a world that does not stay the same.

**Steps.** ``StepTest`` asks whether the latest prediction errors agree with each other, and not
with the fit. If so, the fit starts again from those pushes.

**Drift.** A segment's regression takes the level to be constant but for slow wear, and forgets all
that came before the last change point. A faster trend or a random walk leaves it behind, with a
narrow interval. So ``Drift`` fits its residuals over the latest pushes, across change points, with
each of a grid of local linear trend models, and averages those by their marginal likelihoods. The
first of them is "no drift", under which the curve stays as it is.
"""

import math
from collections import deque
from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing.estimation import priors
from simreal_ros.pushing.estimation.curve import Z_LIMIT, Curve
from simreal_ros.pushing.estimation.posterior import Dataset, half_width

# The runs of pushes that are tested for a step.
LONGEST_WINDOW = 16
_SHORTEST_WINDOW = 3
# The cap on one push's log likelihood ratio. The threshold then takes three pushes that agree
# with each other: one glitch, or several different ones, cannot reach it.
_MOST_PER_PUSH = 3.6
_THRESHOLD = 9.5

_DRIFT_WINDOW = 96  # pushes
_LEAST_NOISE = 1e-4  # relative; pushes that agree exactly would have an infinite likelihood


class StepTest:
    """A likelihood-ratio test for a step in level, over each recent run of prediction errors.

    It is plain arithmetic, because it sees every push of a table that may have millions.
    """

    def __init__(self) -> None:
        self._errors: deque[tuple[float, float]] = deque(maxlen=LONGEST_WINDOW)  # each with its sd

    def add(self, error: float, variance: float, dof: float) -> int:
        """Takes a prediction error, whose Student's t has the squared scale ``variance``.

        Returns:
            How many of the latest errors came after a step, or zero if none is detected.
        """
        self._errors.append((error, math.sqrt(variance * (1 + 3 / dof))))
        # Two cheap screens spare most pushes the test itself.
        if error**2 < 2 * variance or len(self._errors) < _SHORTEST_WINDOW:
            return 0
        errors = list(self._errors)
        if abs(sum(error / sd for error, sd in errors[-4:])) < 4:
            return 0
        evidence, count = max(
            (_evidence(errors[-n:]), n) for n in range(_SHORTEST_WINDOW, len(errors) + 1)
        )
        return count if evidence > _THRESHOLD else 0


def prediction_error(
    curve: Curve, age: int, speed: float, value: float, distance: float
) -> tuple[float, float, float]:
    """A push's log prediction error, with its variance and degrees of freedom, for ``StepTest``.

    The push gave ``value`` at ``speed``, in a slide of ``distance``. The curve was fitted ``age``
    pushes ago, and has worn since.
    """
    z = min(max(math.log(speed / curve.speed), -Z_LIMIT), Z_LIMIT)
    variance = curve.variance_at(z) + curve.scatter**2 + (curve.sensor_noise / distance) ** 2
    return math.log(value) - curve.log_value_after(speed, age), variance, curve.dof


def _evidence(errors: list[tuple[float, float]]) -> float:
    """The log likelihood ratio of a step to the errors' median, against no step."""
    step = median(error for error, _ in errors)
    least = math.exp(-_MOST_PER_PUSH)

    def likelihood(error: float, sd: float) -> float:
        return math.log(least + math.exp(-0.5 * (error / sd) ** 2))

    return sum(likelihood(error - step, sd) - likelihood(error, sd) for error, sd in errors)


@dataclass(frozen=True)
class DriftWindow:
    """The latest pushes that were no outliers, and the times at which changes among them began.

    Time is in hundreds of pushes, and is zero at the next push.
    """

    data: Dataset
    changes: Floats

    @classmethod
    def empty(cls) -> "DriftWindow":
        """The window before any push."""
        return cls(Dataset(*np.empty((4, 0))), np.empty(0))

    def then(self, segment: Dataset, now: float) -> "DriftWindow":
        """The window with the next ``segment``'s pushes, on whose own clock the time is ``now``."""
        columns = np.hstack([self.data.columns, segment.columns])
        columns[1] -= now
        data = Dataset(*columns[:, columns[1] > -(_DRIFT_WINDOW + 0.5) / 100])
        changes = np.append(self.changes, 0.0) - now
        return DriftWindow(data, changes[changes > data.time.min(initial=0.0)])


@dataclass(frozen=True)
class Drift:
    """The posterior over drift models: each one's weight, and its Gaussian at the next push.

    ``levels`` are to be added to a curve's log value. ``trends`` are the change in that over a
    hundred pushes. The models are the rows of ``priors.DRIFTS``.
    """

    weights: Floats
    levels: Floats
    level_variances: Floats
    trends: Floats
    trend_variances: Floats

    @classmethod
    def of(cls, curve: Curve, history: DriftWindow, fitted: int) -> "Drift":
        """Fits each model to the residuals of ``history`` about ``curve``.

        ``curve`` is of the last ``fitted`` pushes, which may be more than ``history`` holds.
        """
        bins = _Bins.of(curve, history, fitted)
        prior, spans, trend, walk, jump = priors.DRIFTS.T
        ramps = np.minimum(bins.ages, spans[:, None])
        jumps = (bins.ages[:, None] > 0.5 - 100 * history.changes).sum(axis=1)
        # Each process is zero at the next push, so that the level alone is the value there.
        covariances = (
            np.diag(1 / bins.weights)
            + trend[:, None, None] ** 2 * ramps[:, None] * ramps[..., None]
            + np.multiply.outer(walk**2, np.minimum.outer(bins.ages, bins.ages))
            + np.multiply.outer(jump**2, np.minimum.outer(jumps, jumps))
        )
        columns = np.stack(np.broadcast_arrays(1.0, -ramps, bins.residuals), axis=-1)
        moments = columns.transpose(0, 2, 1) @ np.linalg.solve(covariances, columns)
        # Generalised least squares takes the level out. The noise's size is integrated out.
        information = moments[:, 0, 0]
        rest = moments - moments[:, :, :1] * moments[:, :1] / information[:, None, None]
        noise = np.maximum((bins.misfit + rest[:, 2, 2]) / bins.dof, _LEAST_NOISE**2)
        costs = np.linalg.slogdet(covariances)[1] + np.log(information) + bins.dof * np.log(noise)
        weights = prior * np.exp((costs.min() - costs) / 2)
        weights[1:] *= _prior_odds(history, fitted)
        return cls(
            weights / weights.sum(),
            moments[:, 0, 2] / information,
            noise / information,
            100 * trend**2 * rest[:, 1, 2],
            100**2 * noise * np.maximum(trend**2 - trend**4 * rest[:, 1, 1], 0),
        )

    def apply(self, curve: Curve) -> Curve:
        """The curve at the next push: moved by the models' mean, and widened to their interval."""
        held, weights = curve.covariance[0][0], self.weights
        levels, trends = np.r_[0.0, self.levels[1:]], np.r_[curve.wear, self.trends[1:]]
        level, trend = float(weights @ levels), float(weights @ trends)
        variances = np.r_[held * (curve.quantile / 1.96) ** 2, self.level_variances[1:]]
        # The present lies anywhere between the last push and the next.
        half = half_width(weights, variances + (trends / 100) ** 2, levels - level)
        trend_variances = np.r_[curve.wear_sd**2, self.trend_variances[1:]]
        return replace(
            curve.with_free_level(math.sqrt(max((half / curve.quantile) ** 2 - held, 0))),
            coefficients=[curve.coefficients[0] + level, *curve.coefficients[1:]],
            wear=trend,
            wear_sd=half_width(weights, trend_variances + 1e-14, trends - trend) / 1.96,
        )


class _Bins(NamedTuple):
    """Residuals, averaged in bins that widen with their age in pushes and span no change point.

    ``weights`` are in pushes. ``misfit`` is the weighted sum of squares within the bins.
    """

    ages: Floats
    residuals: Floats
    weights: Floats
    misfit: float
    dof: int

    @classmethod
    def of(cls, curve: Curve, history: DriftWindow, fitted: int) -> "_Bins":
        data, ages = history.data, np.rint(-100 * history.data.time)
        residuals = data.log_value - np.log(curve.value(np.exp(data.log_speed)))
        weights = 1 / curve.noise(data.distance)
        weights /= weights.mean()
        bins = np.searchsorted(history.changes, data.time, "right") - np.floor(2 * np.sqrt(ages))
        firsts = np.flatnonzero(np.diff(bins, prepend=-np.inf))
        sums = np.add.reduceat(weights * [np.ones(len(data)), ages, residuals], firsts, axis=1)
        misfit = float(weights @ residuals**2 - sums[2] ** 2 @ (1 / sums[0]))
        # All older pushes make one more bin: a fit's residuals sum to what its wear explains.
        if (older := fitted - _DRIFT_WINDOW) > 0:
            total = -curve.wear / 100 * fitted**2 / 2 - sums[2].sum()
            sums = np.column_stack([sums, [older, older * (fitted + _DRIFT_WINDOW) / 2, total]])
        return cls(sums[1] / sums[0], sums[2] / sums[0], sums[0], misfit, len(data) - (older <= 0))


def _prior_odds(history: DriftWindow, steady: int) -> float:
    """The prior odds of drift, after ``steady`` pushes without a change point."""
    if len(history.changes):
        return priors.DRIFT_ODDS_AFTER_A_CHANGE
    pushes, odds = np.log(list(priors.DRIFT_ODDS.items())).T
    return math.exp(np.interp(math.log(steady), pushes, odds))
