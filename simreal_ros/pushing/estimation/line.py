"""Bayesian linear regression of an angle, with outliers, slow drift and change points.

Given a noise level and a prior, the coefficients' posterior is Gaussian. Each such pair is one
*cell* of a grid, and the cells are averaged by their marginal likelihoods, as in ``posterior``. The
average is summarised as a Student's t: a ``Line``. Outliers are found by their leave-one-out
predictive density, and steps by a ``StepTest``. Only the latest pushes are kept.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import TrialId
from simreal_ros.pushing.estimation.changes import StepTest
from simreal_ros.pushing.estimation.curve import Interval

_MEMORY = 200  # pushes

# The noise levels: scatter as a multiple of the believed one, and metres of error in a stop.
_SCATTERS, _SENSORS = (
    grid.ravel() for grid in np.meshgrid(1.45 ** np.arange(-12.0, 9), [0, 0.0005, 0.002, 0.008])
)
_NOISE_LOG_PRIOR = np.log(np.exp(-0.5 * (np.log(_SCATTERS) / 1.2) ** 2) + 0.01) - 300 * _SENSORS
_STILL_HOLDS = 0.8  # the prior weight that an earlier line holds as it is
_DRIFT = 0.25  # in a hundred pushes, as a fraction of the believed scatter
_OUTLIERS = 0.02  # their fraction. They land anywhere within a radian to either side
_OUTLIER_LOG_DENSITY = math.log(_OUTLIERS / 2)
_MOST_OUTLIERS = 0.25  # the fraction of the pushes that may be left out
# When the line that a step is tested on is refitted: a count of pushes, a factor, and a count.
_FIRST_CHECKPOINT, _CHECKPOINT_GROWTH, _LONGEST_UNFITTED = 4, 1.3, 1000


@dataclass(frozen=True)
class Line:
    """The posterior of ``angle = coefficients @ features``, in radians.

    The coefficients follow Student's t with ``dof`` degrees of freedom and ``covariance`` as its
    scale. One push adds noise with the standard deviations ``scatter`` (rad) and ``sensor_noise``
    (m, to the side of its stop).
    """

    coefficients: list[float]
    covariance: list[list[float]]
    scatter: float
    sensor_noise: float
    dof: float

    def mean(self, features: ArrayLike) -> Floats:
        """The expected angle. Each push's features lie along the last axis."""
        return np.asarray(np.dot(features, self.coefficients))

    def variance(self, features: ArrayLike) -> Floats:
        """The posterior variance of ``mean``. More pushes shrink it."""
        return np.asarray((np.dot(features, self.covariance) * features).sum(axis=-1))

    def noise(self, distance: ArrayLike) -> Floats:
        """The variance that a single push of ``distance`` (m) adds to the angle."""
        return np.asarray(self.scatter**2 + np.divide(self.sensor_noise, distance) ** 2)

    def interval(self, features: ArrayLike, more: Floats | float = 0.0) -> Interval:
        """The 95% interval of the mean or, with the ``noise`` as ``more`` variance, of one push."""
        from scipy.special import stdtrit  # slow to import, and most nodes never need it

        mean = self.mean(features)
        half = stdtrit(self.dof, 0.975) * np.sqrt(self.variance(features) + more)
        return Interval(*(np.asarray(value).tolist() for value in (mean, mean - half, mean + half)))

    def chance_between(
        self, low: Floats, high: Floats, features: ArrayLike, more: Floats
    ) -> Floats:
        """The probability of an angle from ``low`` to ``high``, with ``more`` variance added."""
        from scipy.special import stdtr

        mean, spread = self.mean(features), np.sqrt(self.variance(features) + more)
        below, above = (stdtr(self.dof, (end - mean) / spread) for end in (low, high))
        return np.asarray(above - below)

    def loosened(self, sds: ArrayLike) -> "Line":
        """The same line, with independent errors of these standard deviations added to it."""
        return replace(self, covariance=(self.covariance + np.diag(sds) ** 2).tolist())

    def to_document(self) -> Document:
        """The line as a calibration file stores it."""
        return asdict(self)

    @classmethod
    def from_document(cls, document: Document, size: int) -> "Line":
        """Reads a stored line of ``size`` coefficients.

        Raises KeyError, TypeError or ValueError if it is malformed.
        """
        coefficients = np.array(document["coefficients"], dtype=float).reshape(size)
        covariance = np.array(document["covariance"], dtype=float).reshape(size, size)
        scatter, noise, dof = (float(document[key]) for key in ("scatter", "sensor_noise", "dof"))
        total = np.abs(coefficients).sum() + np.abs(covariance).sum() + scatter + noise + dof
        if not (math.isfinite(total) and min(scatter, dof) > 0 and noise >= 0):
            raise InputError("a value of its direction is out of range")
        if np.linalg.eigvalsh(covariance).min() <= 0:
            raise InputError("'covariance' is not positive definite")
        return cls(coefficients.tolist(), covariance.tolist(), scatter, noise, dof)


class _Row(NamedTuple):
    trial: TrialId
    features: Sequence[float]
    angle: float
    distance: float


class LineFit:
    """Fits a ``Line`` to a stream of pushes.

    Args:
        belief: The prior. Its scatter sets the grid of noise levels.
        loose: The standard deviation by which each coefficient may move at a change point.
        earlier: A line that was fitted before, which then serves as the coefficients' prior.
    """

    def __init__(self, belief: Line, loose: Sequence[float], earlier: Line | None = None) -> None:
        self._belief, self._loose, self._earlier = belief, loose, earlier
        self._rows: deque[_Row] = deque(maxlen=_MEMORY)
        self._fit: tuple[Line, list[TrialId]] | None = None
        self._test, self._count, self._checkpoint = StepTest(), 0, _FIRST_CHECKPOINT
        self._expected: Line | None = None

    @property
    def informed(self) -> bool:
        """Whether the line has any data, from this run or an earlier one."""
        return bool(self._rows or self._earlier)

    @property
    def features(self) -> Floats:
        """The features of the pushes that are kept, a row for each."""
        return np.array([row.features for row in self._rows], dtype=float)

    def add(self, trial: TrialId, features: Sequence[float], angle: float, distance: float) -> bool:
        """Takes a push. Returns whether it shows that the world has changed."""
        self._rows.append(_Row(trial, features, angle, distance))
        self._fit, self._count = None, self._count + 1
        if (line := self._expected) is not None:
            variance = float(line.variance(features) + line.noise(distance))
            if count := self._test.add(angle - float(line.mean(features)), variance, line.dof):
                after = [self._rows.pop() for _ in range(count)][::-1]
                self._earlier = self.fit()[0].loosened(self._loose)
                self._rows, self._fit, self._expected = deque(after, _MEMORY), None, None
                self._test, self._count, self._checkpoint = StepTest(), count, _FIRST_CHECKPOINT
                return True
        # Change detection refits at fixed counts, so it does not depend on calls to `fit`.
        if self._count >= self._checkpoint:
            grown = math.ceil(self._count * _CHECKPOINT_GROWTH)
            self._checkpoint = min(grown, self._count + _LONGEST_UNFITTED)
            self._expected = self.fit()[0]
        return False

    def fit(self) -> tuple[Line, list[TrialId]]:
        """The line as it is now, and the trials that were left out of it."""
        if self._fit is None:
            self._fit = self._solve() if self._rows else (self._earlier or self._belief, [])
        return self._fit

    def _solve(self) -> tuple[Line, list[TrialId]]:
        """Leaves out the least credible push, and refits, until all that remain are credible."""
        trials, _, angles, distances = zip(*self._rows, strict=True)
        basis = np.column_stack([self.features, np.arange(1 - len(trials), 1) / 100])
        noise = (self._belief.scatter * _SCATTERS[:, None]) ** 2
        noise = noise + (_SENSORS[:, None] / distances) ** 2
        priors = [(1.0, self._belief)]
        if earlier := self._earlier:
            priors = [(_STILL_HOLDS, earlier), (1 - _STILL_HOLDS, earlier.loosened(self._loose))]
        good = np.ones(len(trials), bool)
        while True:
            cells = _Cells(
                priors, _DRIFT * self._belief.scatter, basis, np.array(angles), noise, good
            )
            densities = cells.leave_one_out()
            incredible = np.flatnonzero(densities < _OUTLIER_LOG_DENSITY)
            if not len(incredible) or (~good).sum() + 1 > _MOST_OUTLIERS * len(good):
                break
            worst = incredible[densities[incredible].argsort()[: 1 + len(good) // 50]]
            good[np.flatnonzero(good)[worst]] = False
        typical = float(np.median(distances))
        return cells.line(self._belief.scatter, typical), [trials[i] for i in np.flatnonzero(~good)]


class _Cells:
    """The posterior for each prior and noise level. The last coefficient is the drift."""

    def __init__(
        self,
        priors: list[tuple[float, Line]],
        drift: float,
        basis: Floats,
        angles: Floats,
        noise: Floats,
        good: Flags,
    ) -> None:
        self._basis, self._angles, noise = basis[good], angles[good], noise[:, good]
        basis, angles, size = self._basis, self._angles, basis.shape[1]
        self._products = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
        seen = ((1 / noise) @ self._products).reshape(-1, size, size)
        scores, means, covariances = [], [], []
        for weight, prior in priors:
            before = np.diag(np.full(size, drift**2))
            before[:-1, :-1] = prior.covariance
            centre = np.r_[prior.coefficients, 0.0]
            residuals = angles - basis @ centre
            pull = (residuals / noise) @ basis
            after = np.linalg.inv(seen + np.linalg.inv(before))
            move = (after @ pull[..., None])[..., 0]
            misfit = (residuals**2 / noise + np.log(noise)).sum(axis=1) - (move * pull).sum(axis=1)
            log_volume = np.linalg.slogdet(before)[1] - np.linalg.slogdet(after)[1]
            scores.append(math.log(weight) + _NOISE_LOG_PRIOR - (misfit + log_volume) / 2)
            means.append(centre + move)
            covariances.append(after)
        weights = np.exp(np.concatenate(scores) - np.max(scores))
        self._weights = weights / weights.sum()
        self._log_weights = np.concatenate(scores) - np.max(scores) - math.log(weights.sum())
        self._means, self._covariances = np.vstack(means), np.vstack(covariances)
        self._levels = np.arange(len(weights)) % len(_SCATTERS)
        self._noise = noise[self._levels]

    def leave_one_out(self) -> Floats:
        """Each fitted push's log density, as the others predict it."""
        variance = self._covariances.reshape(len(self._means), -1) @ self._products.T
        remainder = np.maximum(1 - variance / self._noise, 1e-12)
        residuals = (self._angles - self._means @ self._basis.T) / remainder
        variances = self._noise / remainder
        neg_log_density = (residuals**2 / variances + np.log(math.tau * variances)) / 2
        # Weights that have seen the push need a harmonic mean.
        terms = self._log_weights[:, None] + neg_log_density
        top = terms.max(axis=0)
        return np.asarray(-top - np.log(np.exp(terms - top).sum(axis=0)))

    def line(self, believed_scatter: float, distance: float) -> Line:
        """The Student's t nearest to this mixture, for pushes of about ``distance`` (m)."""
        weights = self._weights
        scatters, sensors = believed_scatter * _SCATTERS[self._levels], _SENSORS[self._levels]
        noise = scatters**2 + (sensors / distance) ** 2
        # A variance with `dof` degrees of freedom has a logarithm of variance 2/dof + 2/dof².
        spread = max(weights @ (np.log(noise) - weights @ np.log(noise)) ** 2, 1e-3)
        dof = (1 + math.sqrt(1 + 2 * spread)) / spread
        # A t's scale is the harmonic mean of its variance, which these weights give.
        scaled = weights / noise / (weights @ (1 / noise))
        mean = weights @ self._means
        apart = self._means - mean
        covariance = np.tensordot(scaled, self._covariances, 1) + (weights * apart.T) @ apart
        return Line(
            mean[:-1].tolist(),
            ((covariance + covariance.T)[:-1, :-1] / 2).tolist(),
            math.sqrt(scaled @ scatters**2),
            math.sqrt(scaled @ sensors**2),
            float(dof),
        )
