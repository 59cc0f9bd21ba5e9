"""Fits one curve to a stream of pushes, leaving out outliers, in bounded time and memory."""

import dataclasses
import math

import numpy as np

from simreal_ros.arrays import Flags, Floats
from simreal_ros.calibration import priors
from simreal_ros.calibration.curve import Curve
from simreal_ros.calibration.posterior import Dataset, Posterior, Sums
from simreal_ros.calibration.priors import Prior
from simreal_ros.records.push import TrialId

# When twice this many pushes are held, the older half gets its final outlier test, and is
# reduced to sufficient statistics.
BLOCK = 96

_FIRST_CUT = 0.3  # log units from the median: where the search for outliers starts
_AGREEING = 0.08
_FEW = 12
_MAX_ROUNDS = 8
_REFIT_GROWTH = 1.25
_NOTHING = Sums.of(Dataset(*np.empty((4, 0))))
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
        # The fit that tests old blocks for outliers, after the count at which it was made.
        self._judge: tuple[int, Posterior] | None = None
        self._log_speed_total = 0.0
        self._fit: tuple[Curve, list[TrialId]] | None = None
        self.count = 0

    @property
    def informed(self) -> bool:
        """Whether the curve has any data, from this run or an earlier one."""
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
            data = self._dataset()
            posterior, good = self._solve(data)
            outliers = [self._trials[index] for index in np.flatnonzero(~good)]
            typical = math.exp(np.log(data.distance[good]).mean()) if good.any() else 1.0
            self._fit = posterior.curve(typical), self._folded_outliers + outliers
        return self._fit

    def _belief(self) -> Curve:
        """The prior is Gaussian, whatever the noise level, so it has many degrees of freedom."""
        prior = Prior(self._level, None, math.log(self._speed))
        return dataclasses.replace(Posterior(prior, self._folded).curve(1.0), dof=1000.0)

    def _dataset(self) -> Dataset:
        return Dataset(*np.array(self._rows).reshape(-1, 4).T)

    def _fold(self) -> None:
        """In a long run the fit hardly moves, so it is made less and less often."""
        data = self._dataset()
        block = data[:BLOCK]
        if self._judge and self.count < _REFIT_GROWTH * self._judge[0]:
            good = _margins(self._judge[1], block, np.zeros(BLOCK, bool)) > 0
        else:
            posterior, good = self._solve(data)
            self._judge, good = (self.count, posterior), good[:BLOCK]
        self._folded += Sums.of(block[good])
        self._folded_outliers += [self._trials[index] for index in np.flatnonzero(~good)]
        del self._trials[:BLOCK], self._rows[:BLOCK]

    def _solve(self, data: Dataset) -> tuple[Posterior, Flags]:
        """Refits without the outliers until the leave-one-out test changes no verdict."""
        centre, wear = self._log_speed_total / self.count, self.count >= priors.PUSHES_FOR_WEAR
        prior = Prior(self._level, self._earlier, centre, self.count / 100, wear)
        # Of a few pushes the longest is the likeliest to be sound, and of many the middle one.
        few, ordered = len(data) <= 3, np.sort(data.log_value)
        middle = ordered[0 if few else (len(data) - 1) // 2]
        if len(data) == 3 and ordered[2] - ordered[1] < _AGREEING:
            middle = ordered[1]
        good = np.abs(data.log_value - middle) < _FIRST_CUT
        if not few and 2 * good.sum() < len(data):
            good[:] = True
        for rounds_left in reversed(range(_MAX_ROUNDS)):
            sums = Sums.of(data if good.all() else data[good])
            posterior = Posterior(prior, sums if self._folded is _NOTHING else self._folded + sums)
            margins = _margins(posterior, data, good)
            misplaced = np.where(good, -margins, margins)
            moved = misplaced > 0
            if not (moved.any() and rounds_left):
                break
            if len(data) <= _FEW:  # each verdict changes the next, so only the clearest is given
                moved &= np.arange(len(data)) == misplaced.argmax()
            emptied = (good & moved).any() and (good ^ moved).sum() < (1 if few else len(data) / 2)
            if emptied:
                break
            good = good ^ moved
        return posterior, good


def _margins(posterior: Posterior, data: Dataset, fitted: Flags) -> Floats:
    """The log odds that each push is no outlier."""
    density, excess = posterior.log_density(data, fitted)
    return density - np.where(excess > 0, _SHORT, _LONG)
