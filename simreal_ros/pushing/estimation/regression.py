"""Robust online regression of one curve: outliers, censored slides, bounded time and memory.

``Regression`` feeds a stream of pushes to the Bayesian regression in ``posterior``. It holds the
latest pushes one by one, and reduces older ones to sufficient statistics.

**Outliers** follow a contamination model: a push is either noise about the curve, or a glitch from
a wide distribution. A few pushes may agree by luck, and make a sound one look like a glitch. So a
leave-one-out test only names suspects. The fits without them, without the worst of them, and with
every push are then weighed by their marginal likelihoods.

**A censored slide,** whose box left the lane, is known only by a lower bound. ``with_lower_bound``
applies it to the fitted curve by moment matching.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.data.recording import TrialId
from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation import priors
from simreal_ros.pushing.estimation.changes import Drift, DriftWindow
from simreal_ros.pushing.estimation.curve import Curve
from simreal_ros.pushing.estimation.posterior import Dataset, Posterior, Sums, student_t_curve
from simreal_ros.pushing.estimation.priors import Prior

# When twice this many pushes are held, the older half gets its final outlier test, and is
# reduced to sufficient statistics.
BLOCK = 96

_REFIT_GROWTH = 1.25  # the factor in pushes between the fits that test old blocks
_NOTHING = Sums.of(Dataset(*np.empty((4, 0))))

# The search for outliers.
_FIRST_CUT = 0.3  # log units from the median: where the search for suspects starts
_AGREEING = 0.08  # log units between two pushes that outvote a third
_FEW = 12  # pushes, up to which suspects are moved one at a time
_TOO_FEW_TO_SEPARATE = 5  # a glitch from scatter: the informative prior then chooses the fit
_SURE_HIT = 0.02  # less scatter than this adds few hits
_MAX_ROUNDS = 8
_SURE = 0.95  # the probability from which a push is called an outlier
_LEAST_MARGIN = math.log((1 - _SURE) / _SURE)
_SHORT, _LONG = priors.OUTLIER_LOG_DENSITY["short"], priors.OUTLIER_LOG_DENSITY["long"]

_LEAST_CHANCE = 0.005  # of a censored slide, below which it is an outlier

_Fitter = Callable[[Flags], Posterior]  # fits the pushes that are marked


class _RobustFit(NamedTuple):
    """A fit that allows for outliers.

    Attributes:
        informative: The one fit to aim by, under the informative prior on the noise.
        weak: The average over which pushes are outliers, under the weak prior.
        good: Which pushes are not surely outliers.
    """

    informative: Posterior
    weak: Posterior
    good: Flags


class Regression:
    """Fits one ``Curve`` to a stream of pushes, and leaves out their outliers.

    The result depends on the pushes and their order alone, not on when it was asked for. An outlier
    above the curve is taken for a slide that ended short.

    Args:
        level: The value that is believed before any push.
        speed: A typical speed, in m/s.
        earlier: A curve that was fitted before, for the prior.
        before: The pushes that led up to the change point at which this stream begins.
        screen: A regression that gets each push first, and whose outliers are left out here too.

    Attributes:
        count: How many pushes it has taken.
    """

    def __init__(
        self,
        level: float,
        speed: float,
        earlier: Curve | None,
        before: DriftWindow | None = None,
        screen: "Regression | None" = None,
    ) -> None:
        self._screen, self._screened_at = screen, 0  # and its count at the last fit
        self._before = before or DriftWindow.empty()
        self._good = self._before.data[:0]  # the held pushes that the fit did not leave out
        self._level, self._speed, self._earlier = level, speed, earlier
        self._trials: list[TrialId] = []
        self._rows: list[tuple[float, float, float, float]] = []
        self._folded = _NOTHING
        self._folded_outliers: list[TrialId] = []
        # The fit that tests old blocks for outliers, after the count at which it was made.
        self._reference: tuple[int, Posterior] | None = None
        self._log_speed_total = 0.0
        self._fit: tuple[Curve, list[TrialId]] | None = None
        self._informative: tuple[Posterior, float] | None = None  # of that fit, and a distance
        self._drift: Drift | None = None  # of that fit
        self.count = 0

    @property
    def informed(self) -> bool:
        """Whether the curve has any data, from this run or an earlier one."""
        return bool(self.count or self._earlier)

    def add(self, trial: TrialId, speed: float, value: float, distance: float) -> None:
        """Takes a push that gave ``value`` at ``speed`` (m/s), in a slide of ``distance`` (m)."""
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
        """The curve with wear but no drift, and the trials that were left out as outliers.

        Its best values come from the informative prior, and its intervals from the weak one.
        """
        if self._screen and self._screened_at != self._screen.count:
            self._fit, self._drift, self._screened_at = None, None, self._screen.count
        if self._fit is None and not self.count:
            self._fit = self._earlier or self._belief(), []
        if self._fit is None:
            data = self._dataset()
            screened = self._screen.fit()[1] if self._screen else []
            informative, weak, good = self._solve(data, screened)
            left_out = [self._trials[index] for index in np.flatnonzero(~good)]
            typical = math.exp(np.log(data.distance[good]).mean()) if good.any() else 1.0
            curve = student_t_curve(weak, typical, informative.mean)
            self._fit = curve, self._folded_outliers + left_out
            self._informative, self._good = (informative, typical), data[good]
        return self._fit

    def history(self) -> DriftWindow:
        """The latest pushes, with those from before the change point."""
        self.fit()
        return self._before.then(self._good, self.count / 100) if self.count else self._before

    def present(self) -> Curve:
        """The curve as it is now, drift included."""
        return self._drifted(self.fit()[0])

    def informative_curve(self) -> Curve | None:
        """``present`` with the uncertainty of the informative prior. None without a push."""
        self.fit()
        if not (self.count and self._informative):
            return None
        return self._drifted(student_t_curve(*self._informative))

    def _drifted(self, curve: Curve) -> Curve:
        if self._drift is None:
            history = self.history()
            if not self.count or len(history.data) < priors.PUSHES_FOR_WEAR:
                return curve
            self._drift = Drift.of(self.fit()[0], history, self.count)
        return self._drift.apply(curve)

    def _belief(self) -> Curve:
        """The curve before any push. That prior is Gaussian: it has many degrees of freedom."""
        prior = Prior(self._level, None, math.log(self._speed))
        curve = student_t_curve(Posterior.of(prior, self._folded), 1.0)
        return dataclasses.replace(curve, dof=1000.0)

    def _dataset(self) -> Dataset:
        return Dataset(*np.array(self._rows).reshape(-1, 4).T)

    def _fold(self) -> None:
        """Tests the oldest block for outliers, and reduces the rest to sufficient statistics.

        In a long run the fit hardly moves, so it is renewed for this less and less often.
        """
        data = self._dataset()
        block, screened = data[:BLOCK], self._screen._folded_outliers if self._screen else []
        if self._reference and self.count < _REFIT_GROWTH * self._reference[0]:
            good = _plausible(self._reference[1], block) & self._not_among(screened)[:BLOCK]
        else:
            posterior, _, good = self._solve(data, screened)
            self._reference, good = (self.count, posterior), good[:BLOCK]
        self._folded += Sums.of(block[good])
        self._folded_outliers += [self._trials[index] for index in np.flatnonzero(~good)]
        del self._trials[:BLOCK], self._rows[:BLOCK]

    def _not_among(self, trials: list[TrialId]) -> Flags:
        """Which held pushes are not among the latest of these, or all if that would leave none."""
        latest = set(trials[-2 * BLOCK :])
        others = np.array([trial not in latest for trial in self._trials])
        return others if others.any() else ~others

    def _solve(self, held: Dataset, left_out: list[TrialId]) -> _RobustFit:
        good = self._not_among(left_out)
        data = held if good.all() else held[good]
        centre, wear = self._log_speed_total / self.count, self.count >= priors.PUSHES_FOR_WEAR
        prior = Prior(self._level, self._earlier, centre, self.count / 100, wear)

        def fit(kept: Flags) -> Posterior:
            sums = Sums.of(data if kept.all() else data[kept])
            return Posterior.of(prior, sums if self._folded is _NOTHING else self._folded + sums)

        robust = _fit_robustly(data, fit)
        good[good] = robust.good
        return robust._replace(good=good)


def with_lower_bound(curve: Curve, speed: float, distance: float) -> Curve | None:
    """The effective friction, given that ``speed`` slid at least ``distance``; None if incredible.

    The posterior is truncated at the bound, and approximated by matching its first two moments.
    """
    basis, covariance = curve.basis(speed), np.array(curve.covariance)
    sd = math.sqrt(curve.variance(speed) + curve.noise(distance))
    room = math.log(slide.friction_for(speed, distance) / curve.value(speed)) / sd
    chance = math.erfc(-room / math.sqrt(2)) / 2
    if chance < _LEAST_CHANCE * min(1.0, (0.1 / sd) ** 8):  # a wide curve rejects nothing
        return None
    pull = math.exp(-(room**2) / 2) / math.sqrt(math.tau) / chance
    shared = covariance @ basis / sd
    return dataclasses.replace(
        curve,
        coefficients=(curve.coefficients - pull * shared).tolist(),
        covariance=(covariance - pull * (pull + room) * np.outer(shared, shared)).tolist(),
    )


def _fit_robustly(data: Dataset, fit: _Fitter) -> _RobustFit:
    """Fits ``data`` with and without its suspects, and weighs those fits by their evidence."""
    strict, kept, margins, as_outlier = _without_suspects(data, fit)
    if kept.all():
        return _RobustFit(strict, strict.under_weak_prior(), kept)
    choices = [kept]
    for more in (kept | (margins > _LEAST_MARGIN), np.ones_like(kept)):
        if more.sum() > choices[-1].sum():
            choices.append(more)
    informative = [strict, *map(fit, choices[1:])]
    weak = [one.under_weak_prior() for one in informative]
    of_outliers = ~np.array(choices) @ as_outlier
    log_weights = of_outliers + [one.log_evidence for one in weak]
    log_weights -= np.logaddexp.reduce(log_weights)
    if len(data) <= _TOO_FEW_TO_SEPARATE:
        worth = of_outliers + [one.log_evidence for one in informative]
    else:  # the chance of a hit goes as one over the noise
        sharpness = (data.variances().mean(axis=1) + _SURE_HIT**2) ** -0.5
        worth = log_weights + np.log([one.weights @ sharpness[one.levels] for one in weak])
    good = np.exp(log_weights) @ choices > 1 - _SURE
    return _RobustFit(informative[worth.argmax()], Posterior.mixture(weak, log_weights), good)


def _plausible(posterior: Posterior, data: Dataset) -> Flags:
    """The pushes that are not surely outliers to a fit of many others."""
    return _margins(posterior, data, np.zeros(len(data), bool))[0] > _LEAST_MARGIN


def _without_suspects(data: Dataset, fit: _Fitter) -> tuple[Posterior, Flags, Floats, Floats]:
    """Refits until the leave-one-out test changes no verdict.

    Returns the last fit, which pushes are in it, and its ``_margins``.
    """
    # Of a few pushes the longest is the likeliest to be sound, and of many the middle one.
    few, ordered = len(data) <= 3, np.sort(data.log_value)
    middle = ordered[0 if few else (len(data) - 1) // 2]
    if len(data) == 3 and ordered[2] - ordered[1] < _AGREEING:
        middle = ordered[1]
    good = np.abs(data.log_value - middle) < _FIRST_CUT
    if not few and 2 * good.sum() < len(data):
        good[:] = True
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        posterior = fit(good)
        margins, as_outlier = _margins(posterior, data, good)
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
    return posterior, good, margins, as_outlier


def _margins(posterior: Posterior, data: Dataset, fitted: Flags) -> tuple[Floats, Floats]:
    """The log odds that each push is no outlier, and its log density if it is one."""
    density, excess = posterior.log_density(data, fitted)
    as_outlier = np.where(excess > 0, _SHORT, _LONG)
    return density - as_outlier, as_outlier
