"""Bayesian regression of a curve, averaged over noise levels and over how much it may bend.

This is Bayesian model averaging. The coefficients are a curve's three, and its wear. Given a noise
level and a prior, their posterior is Gaussian. Each such pair is one *cell* of a grid, weighted by
its marginal likelihood, so the simple cells dominate for as long as they explain the pushes.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simreal_ros.arrays import Flags, Floats, Indices
from simreal_ros.calibration import priors
from simreal_ros.calibration.curve import Curve, powers
from simreal_ros.calibration.priors import SCATTER, SENSOR, Prior

# Cells down to this log weight are kept: without an outlier, they may be the likeliest.
_LOG_WEIGHT_RANGE = 15.0
_WIDTHS = np.linspace(0.4, 3.2, 15)
_TILTS = np.linspace(0, 2, 21)


@dataclass(frozen=True)
class Dataset:
    """Pushes as arrays. ``time`` is a push's number in hundreds."""

    log_speed: Floats
    time: Floats
    log_value: Floats
    distance: Floats

    def __len__(self) -> int:
        return len(self.distance)

    def __getitem__(self, index: Flags | slice) -> "Dataset":
        return Dataset(
            self.log_speed[index], self.time[index], self.log_value[index], self.distance[index]
        )

    @cached_property
    def basis(self) -> Floats:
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
        products = _outer(np.column_stack([data.basis, data.log_value]))
        variances = data.variances()
        moments = ((1 / variances) @ products).reshape(-1, 5, 5)
        return cls(moments, np.log(variances).sum(axis=1))

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.moments + other.moments, self.log_variance + other.log_variance)


class Posterior:
    """The cells that still matter, each with its weight, mean and covariance."""

    def __init__(self, prior: Prior, sums: Sums) -> None:
        self._prior = prior
        move = np.eye(5)
        move[:4, :4] = prior.to_centre
        moments = move @ sums.moments @ move.T
        # A cell's matrix is the prior's plus the pushes'. The cells lie along the last axis.
        cells = (prior.moments[..., None] + moments.transpose(1, 2, 0)[:, :, None]).reshape(
            5, 5, -1
        )
        log_determinants = _sweep(cells)
        scores = (
            prior.log_constants[:, None] + (priors.NOISE_LOG_PRIOR - sums.log_variance / 2)
        ).ravel()
        scores -= (cells[4, 4] + log_determinants) / 2
        kept = np.flatnonzero(scores > scores.max() - _LOG_WEIGHT_RANGE)
        cells = cells[..., kept]
        self._levels = kept % len(SCATTER)
        self._means, self._covariances = cells[4, :4].T, -cells[:4, :4].reshape(16, -1).T
        self._log_weights = scores[kept] - _log_sum(scores[kept])

    def log_density(self, data: Dataset, fitted: Flags) -> tuple[Floats, Floats]:
        """Each push's leave-one-out log predictive density, and its residual.

        ``fitted`` marks the pushes that are in the fit.
        """
        basis = data.basis @ self._prior.to_centre.T
        residuals = data.log_value - self._means @ basis.T
        variance = self._covariances @ _outer(basis).T
        noise = data.variances(self._levels)
        # The leave-one-out identities of linear regression take a fitted push out again.
        remainder = np.where(fitted, np.maximum(1 - variance / noise, 1e-12), 1.0)
        variances = np.where(fitted, noise / remainder, noise + variance)
        densities = -0.5 * ((residuals / remainder) ** 2 / variances + np.log(math.tau * variances))
        sign = np.where(fitted, -1.0, 1.0)  # weights that have seen the push need a harmonic mean
        density = sign * _log_sum(self._log_weights[:, None] + sign * densities)
        return density, np.exp(self._log_weights) @ residuals

    def curve(self, distance: float) -> Curve:
        """The Student's t nearest to this mixture, for pushes of about ``distance``."""
        from scipy.special import stdtrit  # slow to import, and most nodes never need it

        weights = np.exp(self._log_weights)
        mean = weights @ self._means
        by_level = np.bincount(self._levels, weights, len(SCATTER)).astype(float)
        log_noise = np.log(SCATTER**2 + (SENSOR / distance) ** 2)
        typical = by_level @ log_noise
        # A variance with `dof` degrees of freedom has a logarithm of variance 2/dof + 2/dof².
        spread = max(by_level @ (log_noise - typical) ** 2, 1e-4)
        dof = (1 + math.sqrt(1 + 2 * spread)) / spread
        # The t's scale is chosen to match the mixture's 95% interval. The cells are then reweighted
        # toward low noise until their mean noise equals that scale. That shrinks the part of the
        # covariance that comes from noise, and leaves the prior's part as it is.
        scale = (_quantile(by_level, np.exp(log_noise / 2)) / stdtrit(dof, 0.975)) ** 2
        tilts = np.exp(-_TILTS[:, None] * (log_noise - typical))
        tilts /= (tilts @ by_level)[:, None]
        tilt = tilts[np.abs(np.log(tilts @ (by_level * np.exp(log_noise)) / scale)).argmin()]
        scaled = weights * tilt[self._levels]
        apart = self._means - mean
        covariance = (scaled @ self._covariances).reshape(4, 4)
        covariance += (scaled * apart.T) @ apart
        on_grid = by_level.reshape(len(priors.SENSORS), -1)
        return Curve(
            speed=math.exp(self._prior.centre),
            coefficients=mean[:3].tolist(),
            covariance=((covariance + covariance.T)[:3, :3] / 2).tolist(),
            scatter=math.sqrt((by_level * tilt) @ SCATTER**2),
            sensor_noise=math.sqrt((by_level * tilt) @ SENSOR**2),
            dof=float(dof),
            scatter_range=_range(priors.SCATTERS, on_grid.sum(axis=0), priors.SCATTER_STEP),
            sensor_noise_range=_range(priors.SENSORS, on_grid.sum(axis=1), priors.SENSOR_STEP),
            wear=float(mean[3]),
            wear_sd=math.sqrt(covariance[3, 3]),
        )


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


def _quantile(weights: Floats, sds: Floats) -> float:
    """The half-width that holds 95% of a mixture of centred Gaussians."""
    from scipy.special import ndtr

    widths = math.sqrt(weights @ sds**2) * _WIDTHS
    return float(np.interp(0.975, ndtr(widths[:, None] / sds) @ weights, widths))


def _range(values: Floats, weights: Floats, step: float) -> list[float]:
    """The 95% interval of a quantity that is known only on a grid, out to the cells' edges."""
    low, high = values[np.searchsorted(np.cumsum(weights), [0.025, 0.975])]
    return [float(low / step**0.5), float(max(high * step**0.5, 0.001))]


def _outer(columns: Floats) -> Floats:
    return (columns[:, :, None] * columns[:, None, :]).reshape(-1, columns.shape[1] ** 2)


def _log_sum(values: Floats) -> Floats:
    top = values.max(axis=0)
    return np.asarray(top + np.log(np.exp(values - top).sum(axis=0)))
