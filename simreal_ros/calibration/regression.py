"""Fits one curve to a stream of pushes, leaving out outliers, in bounded time and memory."""

import math

import numpy as np

from simreal_ros.calibration.curve import Curve
from simreal_ros.calibration.posterior import Mask, Posterior, Prior, Sample, Sums
from simreal_ros.records.push import TrialId

# When twice this many pushes are held, the older half is judged for good and folded into sums.
BLOCK = 128

# A push is an outlier if the others predict it worse than this: 3% of pushes are taken to go
# wrong, and to land anywhere within a factor of e³.
_OUTLIER_LOG_DENSITY = math.log(0.03 / 3)
_FIRST_CUT = 0.3  # log units from the median: where the search for outliers starts
_FEW = 12
_MAX_ROUNDS = 8


class Regression:
    """The result depends on the pushes and their order alone, not on when it was asked for."""

    def __init__(self, level: float, speed: float, saved: Curve | None) -> None:
        """``level`` is what is believed of the quantity, and ``speed`` a typical speed."""
        self._level, self._speed, self._saved = level, speed, saved
        self._trials: list[TrialId] = []
        self._rows: list[tuple[float, float, float]] = []
        self._folded = Sums.of(self._sample())
        self._folded_outliers: list[TrialId] = []
        self._log_speed_total = 0.0
        self.count = 0

    @property
    def informed(self) -> bool:
        """Whether any push, in this run or a saved one, stands behind the curve."""
        return bool(self.count or self._saved)

    def add(self, trial: TrialId, speed: float, value: float, distance: float) -> None:
        self._trials.append(trial)
        self._rows.append((math.log(speed), math.log(value), distance))
        self._log_speed_total += math.log(speed)
        self.count += 1
        if len(self._rows) == 2 * BLOCK:
            sample = self._sample()
            good = self._solve(sample)[1][:BLOCK]
            self._folded += Sums.of(sample[:BLOCK][good])
            self._folded_outliers += [self._trials[index] for index in np.flatnonzero(~good)]
            del self._trials[:BLOCK], self._rows[:BLOCK]

    def fit(self) -> tuple[Curve, list[TrialId]]:
        """The curve, and the trials that were left out of it."""
        if not self.count:
            prior = Prior(self._level, None, math.log(self._speed))
            return self._saved or Posterior(prior, self._folded).curve(distance=1.0), []
        sample = self._sample()
        posterior, good = self._solve(sample)
        outliers = [self._trials[index] for index in np.flatnonzero(~good)]
        return posterior.curve(float(np.median(sample.distance))), self._folded_outliers + outliers

    def _sample(self) -> Sample:
        return Sample(*np.array(self._rows).reshape(-1, 3).T)

    def _solve(self, sample: Sample) -> tuple[Posterior, Mask]:
        """Moves pushes in and out of the fit until each is where the others say it belongs."""
        prior = Prior(self._level, self._saved, self._log_speed_total / self.count)
        good = np.abs(sample.log_value - np.median(sample.log_value)) < _FIRST_CUT
        if 2 * good.sum() <= len(sample):
            good[:] = True
        for rounds_left in reversed(range(_MAX_ROUNDS)):
            posterior = Posterior(prior, self._folded + Sums.of(sample[good]))
            margin = posterior.log_density(sample, good) - _OUTLIER_LOG_DENSITY
            misplaced = np.where(good, -margin, margin)
            # Among few pushes, each verdict changes the next: move only the clearest case.
            moved = misplaced > 0
            if len(sample) <= _FEW:
                moved &= np.arange(len(sample)) == misplaced.argmax()
            if not (moved.any() and rounds_left) or 2 * (good ^ moved).sum() < len(sample):
                break
            good = good ^ moved
        return posterior, good
