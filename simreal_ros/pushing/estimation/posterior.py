"""Bayesian linear regression of a curve, with model averaging over noise levels and priors.

The coefficients are a curve's three, and its wear. Given a noise level and one component of the
prior, their posterior is Gaussian. Each such pair is one *cell* of a grid, weighted by its marginal
likelihood, so the simple cells dominate for as long as they explain the pushes.

Pushes (a ``Dataset``) are reduced to sufficient statistics (``Sums``), which give a ``Posterior``:
a mixture of hundreds of Gaussians. ``student_t_curve`` summarises that as one ``Curve``.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simreal_ros.common.arrays import Flags, Floats, Indices, Numbers
from simreal_ros.pushing.estimation import priors
from simreal_ros.pushing.estimation.curve import Curve, powers
from simreal_ros.pushing.estimation.priors import SCATTER, SENSOR, Prior

# Cells down to this log weight are kept: without an outlier, they may be the likeliest.
_LOG_WEIGHT_RANGE = 15.0
_TO_WEAK_PRIOR = priors.WEAK_NOISE - priors.INFORMATIVE_NOISE

_WIDTHS = np.linspace(0.4, 3.2, 15)  # the half-widths that are tried, in standard deviations
_TILTS = np.linspace(0, 2, 21)  # the powers of the noise by which the cells may be reweighted
# Heavier tails would also stretch the prior's part of the covariance, which is Gaussian.
_LEAST_DOF = 2.0
# The mean of a scattered quantity lies above its median, by half its relative variance. Either may
# be meant by "the friction", so this much of that variance counts as an error of the level.
_SKEW = 1 / 3


@dataclass(frozen=True)
class Dataset:
    """Samples of one curve, an element for each push.

    ``time`` is the push's number, in hundreds. ``distance`` is the slide's length in m, which sets
    how much the sensor's noise matters.
    """

    log_speed: Floats
    time: Floats
    log_value: Floats
    distance: Floats

    def __len__(self) -> int:
        return len(self.distance)

    def __getitem__(self, index: Flags | slice) -> "Dataset":
        return Dataset(*(column[index] for column in self.columns))

    @property
    def columns(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The four arrays, in the order of the fields."""
        return self.log_speed, self.time, self.log_value, self.distance

    @cached_property
    def basis(self) -> Floats:
        """The design matrix: 1, log speed, its square, and time."""
        return np.column_stack([powers(self.log_speed), self.time])

    def variances(self, levels: Indices | slice = slice(None)) -> Floats:
        """Each push's noise variance, with a row per noise level."""
        return np.asarray(SCATTER[levels, None] ** 2 + (SENSOR[levels, None] / self.distance) ** 2)


@dataclass(frozen=True)
class Sums:
    """The sufficient statistics of any number of pushes, at each noise level.

    ``moments`` holds the weighted products of the basis and the log value.
    """

    moments: Floats
    log_variance: Floats

    @classmethod
    def of(cls, data: Dataset) -> "Sums":
        """The sufficient statistics of ``data``. Those of two sets of pushes can be added."""
        products = _outer(np.column_stack([data.basis, data.log_value]))
        variances = data.variances()
        moments = ((1 / variances) @ products).reshape(-1, 5, 5)
        return cls(moments, np.log(math.tau * variances).sum(axis=1))

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.moments + other.moments, self.log_variance + other.log_variance)


@dataclass(frozen=True)
class Posterior:
    """A mixture of Gaussians over the coefficients: the cells whose weight is not negligible.

    Attributes:
        prior: The prior, about whose centre the coefficients are taken.
        log_evidence: The log marginal likelihood of the pushes, but for a constant of the prior's.
        levels: Each cell's noise level, as an index into ``SCATTER`` and ``SENSOR``.
        log_weights: Each cell's log posterior probability.
        means: Each cell's four coefficients.
        covariances: Each cell's covariance, flattened to 16 numbers.
    """

    prior: Prior
    log_evidence: float
    levels: Indices
    log_weights: Floats
    means: Floats
    covariances: Floats

    @classmethod
    def of(cls, prior: Prior, sums: Sums) -> "Posterior":
        """Solves every cell, and weighs them under the informative prior on the noise."""
        move = np.eye(5)
        move[:4, :4] = prior.to_centre
        moments = move @ sums.moments @ move.T
        # A cell's matrix is the prior's plus the pushes'. The cells lie along the last axis.
        cells = prior.moments[..., None] + moments.transpose(1, 2, 0)[:, :, None]
        cells = cells.reshape(5, 5, -1)
        log_determinants = _sweep(cells)
        by_level = priors.INFORMATIVE_NOISE - sums.log_variance / 2
        scores = (prior.log_constants[:, None] + by_level).ravel()
        scores -= (cells[4, 4] + log_determinants) / 2
        kept = np.flatnonzero(scores > scores.max() - _LOG_WEIGHT_RANGE)
        cells, total = cells[..., kept], float(_log_sum(scores[kept]))
        means, covariances = cells[4, :4].T, -cells[:4, :4].reshape(16, -1).T
        return cls(prior, total, kept % len(SCATTER), scores[kept] - total, means, covariances)

    @classmethod
    def mixture(cls, parts: Sequence["Posterior"], log_probabilities: Floats) -> "Posterior":
        """The average of posteriors that have one prior, with these log probabilities."""
        if len(parts) == 1:
            return parts[0]
        cells = (
            (part.levels, part.log_weights + log_probability, part.means, part.covariances)
            for part, log_probability in zip(parts, log_probabilities, strict=True)
        )
        return cls(parts[0].prior, math.nan, *map(np.concatenate, zip(*cells, strict=True)))

    def under_weak_prior(self) -> "Posterior":
        """The same cells, reweighted from the informative prior on the noise to the weak one."""
        scores = self.log_weights + _TO_WEAK_PRIOR[self.levels]
        total = float(_log_sum(scores))
        return replace(self, log_evidence=self.log_evidence + total, log_weights=scores - total)

    @cached_property
    def weights(self) -> Floats:
        """Each cell's posterior probability."""
        return np.exp(self.log_weights)

    @cached_property
    def mean(self) -> Floats:
        """The posterior mean of the four coefficients."""
        return np.asarray(self.weights @ self.means)

    def log_density(self, data: Dataset, fitted: Flags) -> tuple[Floats, Floats]:
        """Each push's leave-one-out log predictive density, and its residual.

        ``fitted`` marks the pushes that are in the fit.
        """
        basis = data.basis @ self.prior.to_centre.T
        residuals = data.log_value - self.means @ basis.T
        variance = self.covariances @ _outer(basis).T
        noise = data.variances(self.levels)
        # The leave-one-out identities of linear regression take a fitted push out again.
        remainder = np.where(fitted, np.maximum(1 - variance / noise, 1e-12), 1.0)
        variances = np.where(fitted, noise / remainder, noise + variance)
        densities = -0.5 * ((residuals / remainder) ** 2 / variances + np.log(math.tau * variances))
        sign = np.where(fitted, -1.0, 1.0)  # weights that have seen the push need a harmonic mean
        density = sign * _log_sum(self.log_weights[:, None] + sign * densities)
        return density, self.weights @ residuals


def student_t_curve(posterior: Posterior, distance: float, centre: Floats | None = None) -> Curve:
    """The Student's t that has the mixture's 95% interval, for pushes of about ``distance`` (m).

    Given the coefficients of a ``centre``, it lies about those, and its intervals are wide enough
    to hold from there.
    """
    from scipy.special import stdtrit  # slow to import, and most nodes never need it

    weights, levels = posterior.weights, posterior.levels
    by_level = np.bincount(levels, weights, len(SCATTER)).astype(float)
    noise = SCATTER**2 + (SENSOR / distance) ** 2
    log_noise = np.log(noise)
    log_noise -= by_level @ log_noise
    # A variance with `dof` degrees of freedom has a logarithm of variance 2/dof + 2/dof².
    spread = max(by_level @ log_noise**2, 1e-4)
    dof = max((1 + math.sqrt(1 + 2 * spread)) / spread, 0 if centre is None else _LEAST_DOF)
    # The t's scale is chosen to match the mixture's 95% interval. The cells are then reweighted
    # toward low noise until their mean noise equals that scale. That shrinks the part of the
    # covariance that comes from noise, and leaves the prior's part as it is.
    scale = (half_width(by_level, noise) / stdtrit(dof, 0.975)) ** 2
    tilts = np.exp(-_TILTS[:, None] * log_noise)
    tilts /= (tilts @ by_level)[:, None]
    tilt = tilts[np.abs(np.log(tilts @ (by_level * noise) / scale)).argmin()]
    scaled, tilted = weights * tilt[levels], by_level * tilt
    mean = posterior.mean if centre is None else centre
    apart = posterior.means - mean
    covariance = (scaled @ posterior.covariances).reshape(4, 4) + (scaled * apart.T) @ apart
    if centre is not None:
        covariance[0, 0] += (_SKEW * scale) ** 2
    on_grid = by_level.reshape(len(priors.SENSORS), -1)
    return Curve(
        speed=math.exp(posterior.prior.centre),
        coefficients=mean[:3].tolist(),
        covariance=((covariance + covariance.T)[:3, :3] / 2).tolist(),
        scatter=math.sqrt(tilted @ SCATTER**2),
        sensor_noise=math.sqrt(tilted @ SENSOR**2),
        dof=float(dof),
        scatter_range=_range(priors.SCATTERS, on_grid.sum(axis=0), priors.SCATTER_STEP),
        sensor_noise_range=_range(priors.SENSORS, on_grid.sum(axis=1), priors.SENSOR_STEP),
        wear=float(mean[3]),
        wear_sd=math.sqrt(covariance[3, 3]),
    )


def half_width(weights: Floats, variances: Floats, means: Numbers = 0.0) -> float:
    """The half-width, about zero, that holds 95% of a mixture of Gaussians."""
    from scipy.special import ndtr

    widths, sds = math.sqrt(weights @ (variances + means**2)) * _WIDTHS, np.sqrt(variances)
    inside = ndtr((widths[:, None] - means) / sds) - ndtr((-widths[:, None] - means) / sds)
    return float(np.interp(0.95, inside @ weights, widths))


def _range(values: Floats, weights: Floats, step: float) -> list[float]:
    """The 95% interval of a quantity that is known only on a grid, out to the cells' edges."""
    low, high = values[weights.cumsum().searchsorted((0.025, 0.975))]
    return [float(low / step**0.5), float(max(high * step**0.5, 0.001))]


def _sweep(cells: Floats) -> Floats:
    """Applies the sweep operator to each cell's matrix in place, and returns log determinants.

    That leaves minus the covariance in the top left, the mean in the last row, and the misfit in
    the corner: all in a few array operations, where LAPACK would be called once for each cell.
    """
    pivots = np.empty((4, cells.shape[-1]))
    for index in range(4):
        pivots[index] = cells[index, index]
        column = cells[index] / pivots[index]
        cells -= column[:, None] * cells[index]
        cells[index] = cells[:, index] = column
        cells[index, index] = -1 / pivots[index]
    return np.asarray(np.log(pivots.prod(axis=0)))


def _outer(columns: Floats) -> Floats:
    return (columns[:, :, None] * columns[:, None, :]).reshape(-1, columns.shape[1] ** 2)


def _log_sum(values: Floats) -> Floats:
    """Log-sum-exp along the first axis."""
    top = values.max(axis=0)
    return np.asarray(top + np.log(np.exp(values - top).sum(axis=0)))
