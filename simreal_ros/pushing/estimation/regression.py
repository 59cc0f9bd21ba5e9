"""Fits one curve to a stream of pushes, leaving out outliers, in bounded time and memory."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.data.recording import TrialId
from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation import posterior as student
from simreal_ros.pushing.estimation import priors
from simreal_ros.pushing.estimation.changes import Drift, DriftWindow
from simreal_ros.pushing.estimation.curve import Curve
from simreal_ros.pushing.estimation.posterior import Dataset, Posterior, Sums
from simreal_ros.pushing.estimation.priors import Prior

# MERGED Which pushes are glitches, and which only scatter?
# MERGED A few pushes may agree by luck, and make an honest one look like a glitch. So a leave-one-
# MERGED out test
# MERGED only names suspects. The fits without them, without the worst of them, and with every push
# MERGED are then
# MERGED weighed by their marginal likelihoods.

_FIRST_CUT = 0.3  # log units from the median: where the search for suspects starts
_AGREEING = 0.08
_FEW = 12
_TOO_FEW_TO_TELL = 5  # a glitch from scatter: the aim then goes by the tidy prior's choice
_SURE_HIT = 0.02  # less scatter than this adds few hits
_MAX_ROUNDS = 8
_SURE = 0.95  # the probability from which a push is called an outlier
_LEAST_MARGIN = math.log((1 - _SURE) / _SURE)
_SHORT, _LONG = priors.OUTLIER_LOG_DENSITY["short"], priors.OUTLIER_LOG_DENSITY["long"]

Fitter = Callable[[Flags], Posterior]  # fits the pushes that are marked


class Explanation(NamedTuple):
    """``tidy`` is the fit to aim by, with the tidy prior on the noise, and ``broad`` the average
    of all, with the broad one. ``good`` marks the pushes that are not surely outliers.
    """

    tidy: Posterior
    broad: Posterior
    good: Flags


def explain(data: Dataset, fit: Fitter) -> Explanation:
    strict, kept, margins, as_outlier = _without_suspects(data, fit)
    if kept.all():
        return Explanation(strict, strict.broadened(), kept)
    choices = [kept]
    for more in (kept | (margins > _LEAST_MARGIN), np.ones_like(kept)):
        if more.sum() > choices[-1].sum():
            choices.append(more)
    tidy = [strict, *map(fit, choices[1:])]
    broad = [one.broadened() for one in tidy]
    of_the_rest = ~np.array(choices) @ as_outlier
    shares = of_the_rest + [one.log_evidence for one in broad]
    shares -= np.logaddexp.reduce(shares)
    if len(data) <= _TOO_FEW_TO_TELL:
        worth = of_the_rest + [one.log_evidence for one in tidy]
    else:  # the chance of a hit goes as one over the noise
        sharpness = (data.variances().mean(axis=1) + _SURE_HIT**2) ** -0.5
        worth = shares + np.log([one.weights @ sharpness[one.levels] for one in broad])
    return Explanation(
        tidy[worth.argmax()], Posterior.mixture(broad, shares), np.exp(shares) @ choices > 1 - _SURE
    )


def plausible(posterior: Posterior, data: Dataset) -> Flags:
    """The pushes that are not surely outliers to a fit of many others."""
    return _margins(posterior, data, np.zeros(len(data), bool))[0] > _LEAST_MARGIN


def _without_suspects(data: Dataset, fit: Fitter) -> tuple[Posterior, Flags, Floats, Floats]:
    """Refits until the leave-one-out test changes no verdict."""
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
        before: DriftWindow | None = None,
        leader: "Regression | None" = None,
    ) -> None:
        """``level`` is what is believed of the quantity, and ``speed`` a typical speed.

        ``before`` has the pushes that led up to the change point at which this stream begins.
        The outliers of a ``leader``, which gets each push first, are outliers here too.
        """
        self._leader, self._led_to = leader, 0
        self._before = before or DriftWindow.empty()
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

    def history(self) -> DriftWindow:
        """The latest pushes, with those from before the change point."""
        self.fit()
        return self._before.then(self._good, self.count / 100) if self.count else self._before

    def present(self) -> Curve:
        """The curve as it is now, drift included."""
        return self._drifted(self.fit()[0])

    def informative_curve(self) -> Curve | None:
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
            good = plausible(self._judge[1], block) & self._not_among(led)[:BLOCK]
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

    def _solve(self, held: Dataset, left_out: list[TrialId]) -> Explanation:
        good = self._not_among(left_out)
        data = held if good.all() else held[good]
        centre, wear = self._log_speed_total / self.count, self.count >= priors.PUSHES_FOR_WEAR
        prior = Prior(self._level, self._earlier, centre, self.count / 100, wear)

        def fit(kept: Flags) -> Posterior:
            sums = Sums.of(data if kept.all() else data[kept])
            return Posterior.of(prior, sums if self._folded is _NOTHING else self._folded + sums)

        explanation = explain(data, fit)
        good[good] = explanation.good
        return explanation._replace(good=good)


# MERGED Updates a curve with a censored slide, known only by a lower bound: the box left the lane.

_LEAST_CHANCE = 0.005


def at_least(curve: Curve, speed: float, distance: float) -> Curve | None:
    """The curve, given that ``speed`` slid at least ``distance``. None if that is hardly credible.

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
