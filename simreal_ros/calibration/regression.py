"""Fits one curve to a stream of pushes, leaving out outliers, in bounded time and memory."""

import dataclasses
import math

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.calibration import priors
from simreal_ros.calibration.curve import Curve
from simreal_ros.calibration.posterior import Mask, Posterior, Sample, Sums
from simreal_ros.calibration.priors import Prior
from simreal_ros.records.push import TrialId

# When twice this many pushes are held, the older half is judged for good and folded into sums.
BLOCK = 96

_FIRST_CUT = 0.3  # log units from the median: where the search for outliers starts
_AGREEING = 0.08
_FEW = 12
_MAX_ROUNDS = 8
_REFIT_GROWTH = 1.25
_NOTHING = Sums.of(Sample(*np.empty((4, 0))))
_SHORT, _LONG = priors.OUTLIER_LOG_DENSITY["short"], priors.OUTLIER_LOG_DENSITY["long"]


class Regression:
    """The result depends on the pushes and their order alone, not on when it was asked for.

    A value above the curve is taken for a slide that ended short.
    """

    def __init__(self, level: float, speed: float, earlier: Curve | None) -> None:
        """``level`` is what is believed of the quantity, and ``speed`` a typical speed."""
        self._level, self._speed, self._earlier = level, speed, earlier
        self._trials: list[TrialId] = []
        self._rows: list[tuple[float, float, float, float]] = []
        self._folded = _NOTHING
        self._folded_outliers: list[TrialId] = []
        self._judge: tuple[int, Posterior] | None = (
            None  # the fit that judges blocks, and its count
        )
        self._log_speed_total = 0.0
        self._fit: tuple[Curve, list[TrialId]] | None = None
        self.count = 0

    @property
    def informed(self) -> bool:
        """Whether any push, in this run or an earlier one, stands behind the curve."""
        return bool(self.count or self._earlier)

    def add(self, trial: TrialId, speed: float, value: float, distance: float) -> None:
        log_speed = math.log(speed)
        self._trials.append(trial)
        self._rows.append((log_speed, self.count / 100, math.log(value), distance))
        self._log_speed_total += log_speed
        self.count += 1
        self._fit = None
        if len(self._rows) == 2 * BLOCK:
            self._fold()

    def take_back(self, count: int) -> None:
        """Forgets the last ``count`` pushes, which are fewer than a block."""
        for _ in range(min(count, len(self._rows))):
            self._trials.pop()
            self._log_speed_total -= self._rows.pop()[0]
            self.count -= 1
        self._fit = None

    def fit(self) -> tuple[Curve, list[TrialId]]:
        """The curve as it is now, and the trials that were left out of it."""
        if self._fit is None and not self.count:
            self._fit = self._earlier or self._belief(), []
        if self._fit is None:
            sample = self._sample()
            posterior, good = self._solve(sample)
            outliers = [self._trials[index] for index in np.flatnonzero(~good)]
            typical = math.exp(np.log(sample.distance[good]).mean()) if good.any() else 1.0
            self._fit = posterior.curve(typical), self._folded_outliers + outliers
        return self._fit

    def _belief(self) -> Curve:
        """The prior's doubt is Gaussian: it does not grow with the doubt about the noise."""
        prior = Prior(self._level, None, math.log(self._speed))
        return dataclasses.replace(Posterior(prior, self._folded).curve(1.0), dof=1000.0)

    def _sample(self) -> Sample:
        return Sample(*np.array(self._rows).reshape(-1, 4).T)

    def _fold(self) -> None:
        """In a long run the fit hardly moves, so it is made less and less often."""
        sample = self._sample()
        block = sample[:BLOCK]
        if self._judge and self.count < _REFIT_GROWTH * self._judge[0]:
            good = _margins(self._judge[1], block, np.zeros(BLOCK, bool)) > 0
        else:
            posterior, good = self._solve(sample)
            self._judge, good = (self.count, posterior), good[:BLOCK]
        self._folded += Sums.of(block[good])
        self._folded_outliers += [self._trials[index] for index in np.flatnonzero(~good)]
        del self._trials[:BLOCK], self._rows[:BLOCK]

    def _solve(self, sample: Sample) -> tuple[Posterior, Mask]:
        """Moves pushes in and out of the fit until each is where the others say it belongs."""
        centre, wear = self._log_speed_total / self.count, self.count >= priors.PUSHES_FOR_WEAR
        prior = Prior(self._level, self._earlier, centre, self.count / 100, wear)
        # Of a few pushes the longest is the likeliest to be sound, and of many the middle one.
        few, ordered = len(sample) <= 3, np.sort(sample.log_value)
        middle = ordered[0 if few else (len(sample) - 1) // 2]
        if len(sample) == 3 and ordered[2] - ordered[1] < _AGREEING:
            middle = ordered[1]
        good = np.abs(sample.log_value - middle) < _FIRST_CUT
        if not few and 2 * good.sum() < len(sample):
            good[:] = True
        for rounds_left in reversed(range(_MAX_ROUNDS)):
            sums = Sums.of(sample if good.all() else sample[good])
            posterior = Posterior(prior, sums if self._folded is _NOTHING else self._folded + sums)
            margins = _margins(posterior, sample, good)
            misplaced = np.where(good, -margins, margins)
            moved = misplaced > 0
            if not (moved.any() and rounds_left):
                break
            if len(sample) <= _FEW:  # each verdict changes the next, so only the clearest is given
                moved &= np.arange(len(sample)) == misplaced.argmax()
            emptied = (good & moved).any() and (good ^ moved).sum() < (
                1 if few else len(sample) / 2
            )
            if emptied:
                break
            good = good ^ moved
        return posterior, good


def _margins(posterior: Posterior, sample: Sample, fitted: Mask) -> Floats:
    """The log odds that each push is sound."""
    density, excess = posterior.log_density(sample, fitted)
    return density - np.where(excess > 0, _SHORT, _LONG)
