"""Fits one curve to a stream of pushes, leaving out outliers, in bounded time and memory."""

import dataclasses
import math

import numpy as np

from simreal_ros.arrays import Flags
from simreal_ros.calibration import outliers, priors, student
from simreal_ros.calibration.curve import Curve
from simreal_ros.calibration.drift import Drift, History
from simreal_ros.calibration.posterior import Dataset, Posterior, Sums
from simreal_ros.calibration.priors import Prior
from simreal_ros.records.push import TrialId

# When twice this many pushes are held, the older half gets its final outlier test, and is
# reduced to sufficient statistics.
BLOCK = 96

_REFIT_GROWTH = 1.25
_NOTHING = Sums.of(Dataset(*np.empty((4, 0))))


class Regression:
    """The result depends on the pushes and their order alone, not on when it was asked for.

    A value above the curve is taken for a slide that ended short.
    """

    def __init__(
        self,
        level: float,
        speed: float,
        earlier: Curve | None,
        before: History | None = None,
        leader: "Regression | None" = None,
    ) -> None:
        """``level`` is what is believed of the quantity, and ``speed`` a typical speed.

        ``before`` has the pushes that led up to the change point at which this stream begins.
        The outliers of a ``leader``, which gets each push first, are outliers here too.
        """
        self._leader, self._led_to = leader, 0
        self._before = before or History.empty()
        self._good = self._before.data[:0]  # the held pushes that the fit did not leave out
        self._level, self._speed, self._earlier = level, speed, earlier
        self._trials: list[TrialId] = []
        self._rows: list[tuple[float, float, float, float]] = []
        self._folded = _NOTHING
        self._folded_outliers: list[TrialId] = []
        # The fit that tests old blocks for outliers, after the count at which it was made.
        self._judge: tuple[int, Posterior] | None = None
        self._log_speed_total = 0.0
        self._fit: tuple[Curve, list[TrialId]] | None = None
        self._tidy: tuple[Posterior, float] | None = None  # of that fit, with a typical distance
        self._drift: Drift | None = None  # of that fit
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
        self._fit = self._drift = None
        if len(self._rows) == 2 * BLOCK:
            self._fold()

    def take_back(self, count: int) -> None:
        """Forgets the last ``count`` pushes, which are fewer than a block."""
        for _ in range(min(count, len(self._rows))):
            self._trials.pop()
            self._log_speed_total -= self._rows.pop()[0]
            self.count -= 1
        self._fit = self._drift = None

    def fit(self) -> tuple[Curve, list[TrialId]]:
        """The curve of a world that only wears, and the trials that were left out of it."""
        if self._leader and self._led_to != self._leader.count:
            self._fit, self._drift, self._led_to = None, None, self._leader.count
        if self._fit is None and not self.count:
            self._fit = self._earlier or self._belief(), []
        if self._fit is None:
            data = self._dataset()
            tidy, broad, good = self._solve(data, self._leader.fit()[1] if self._leader else [])
            left_out = [self._trials[index] for index in np.flatnonzero(~good)]
            typical = math.exp(np.log(data.distance[good]).mean()) if good.any() else 1.0
            self._fit = student.nearest(broad, typical, tidy.mean), self._folded_outliers + left_out
            self._tidy, self._good = (tidy, typical), data[good]
        return self._fit

    def history(self) -> History:
        """The latest pushes, with those from before the change point."""
        self.fit()
        return self._before.then(self._good, self.count / 100) if self.count else self._before

    def present(self) -> Curve:
        """The curve as it is now, drift included."""
        return self._drifted(self.fit()[0])

    def tidy_curve(self) -> Curve | None:
        """The same curve, with the uncertainty that the tidy prior leaves. None without a push."""
        self.fit()
        if not (self.count and self._tidy):
            return None
        return self._drifted(student.nearest(*self._tidy))

    def _drifted(self, curve: Curve) -> Curve:
        if self._drift is None:
            history = self.history()
            if not self.count or len(history.data) < priors.PUSHES_FOR_WEAR:
                return curve
            self._drift = Drift.of(self.fit()[0], history, self.count)
        return self._drift.apply(curve)

    def _belief(self) -> Curve:
        """The prior is Gaussian, whatever the noise level, so it has many degrees of freedom."""
        prior = Prior(self._level, None, math.log(self._speed))
        curve = student.nearest(Posterior.of(prior, self._folded), 1.0)
        return dataclasses.replace(curve, dof=1000.0)

    def _dataset(self) -> Dataset:
        return Dataset(*np.array(self._rows).reshape(-1, 4).T)

    def _fold(self) -> None:
        """In a long run the fit hardly moves, so it is made less and less often."""
        data = self._dataset()
        block, led = data[:BLOCK], self._leader._folded_outliers if self._leader else []
        if self._judge and self.count < _REFIT_GROWTH * self._judge[0]:
            good = outliers.plausible(self._judge[1], block) & self._not_among(led)[:BLOCK]
        else:
            posterior, _, good = self._solve(data, led)
            self._judge, good = (self.count, posterior), good[:BLOCK]
        self._folded += Sums.of(block[good])
        self._folded_outliers += [self._trials[index] for index in np.flatnonzero(~good)]
        del self._trials[:BLOCK], self._rows[:BLOCK]

    def _not_among(self, trials: list[TrialId]) -> Flags:
        """Which held pushes are not among the latest of these, or all if that would leave none."""
        latest = set(trials[-2 * BLOCK :])
        others = np.array([trial not in latest for trial in self._trials])
        return others if others.any() else ~others

    def _solve(self, held: Dataset, left_out: list[TrialId]) -> outliers.Explanation:
        good = self._not_among(left_out)
        data = held if good.all() else held[good]
        centre, wear = self._log_speed_total / self.count, self.count >= priors.PUSHES_FOR_WEAR
        prior = Prior(self._level, self._earlier, centre, self.count / 100, wear)

        def fit(kept: Flags) -> Posterior:
            sums = Sums.of(data if kept.all() else data[kept])
            return Posterior.of(prior, sums if self._folded is _NOTHING else self._folded + sums)

        explanation = outliers.explain(data, fit)
        good[good] = explanation.good
        return explanation._replace(good=good)
