"""Bayesian regression of a curve, averaged over noise levels and over how much it may bend.

Given a noise level and a prior, the posterior of the three coefficients is Gaussian and has a
closed form. Each such pair is a *cell*. The cells are solved together and weighed by their
evidence, so a world whose friction is constant pays almost nothing for the freedom to bend.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simreal_ros.calibration.curve import Curve, powers, shift
from simreal_ros.model.slide import Floats

Mask = NDArray[np.bool_]

# The noise levels: relative scatter from push to push, and metres of error in a distance.
_SCATTER, _SENSOR = (
    grid.ravel() for grid in np.meshgrid(np.geomspace(0.001, 0.5, 25), [0.0, 0.003, 0.01, 0.03])
)
_NOISE_LOG_PRIOR = -0.5 * np.log(_SCATTER / 0.02) ** 2 - 1.0 * (_SENSOR > 0.02)

# Before any push, the level is known to within a factor e. The shapes: prior weight, and the
# standard deviations of slope and curvature.
_LEVEL_SD = 1.0
_SHAPES = ((0.5, 0.003, 0.001), (0.25, 0.08, 0.03), (0.25, 0.35, 0.15))
# The chance that a saved calibration still holds. The rest lets new pushes overrule it.
_SAVED_WEIGHT = 0.9


@dataclass(frozen=True)
class Sample:
    """Pushes as arrays: log speed, the log of the quantity, and the distance slid."""

    log_speed: Floats
    log_value: Floats
    distance: Floats

    def __len__(self) -> int:
        return len(self.distance)

    def __getitem__(self, index: Mask | slice) -> "Sample":
        return Sample(self.log_speed[index], self.log_value[index], self.distance[index])

    def variances(self, levels: NDArray[np.intp] | slice = slice(None)) -> Floats:
        """Each push's noise variance, with a row per noise level."""
        return _SCATTER[levels, None] ** 2 + (_SENSOR[levels, None] / self.distance) ** 2


@dataclass(frozen=True)
class Sums:
    """All that the fit needs of any number of pushes, at each noise level.

    ``moments`` holds the weighted products of (1, log speed, its square, log value).
    """

    moments: Floats
    log_variance: Floats

    @classmethod
    def of(cls, sample: Sample) -> "Sums":
        columns = np.column_stack([powers(sample.log_speed), sample.log_value])
        products = (columns[:, :, None] * columns[:, None, :]).reshape(-1, 16)
        variances = sample.variances()
        return cls(((1 / variances) @ products).reshape(-1, 4, 4), np.log(variances).sum(axis=1))

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.moments + other.moments, self.log_variance + other.log_variance)


class Prior:
    """A mixture of Gaussians over the coefficients, about the log speed ``centre``."""

    def __init__(self, level: float, saved: Curve | None, centre: float) -> None:
        self.centre = centre
        weights = [weight for weight, _, _ in _SHAPES]
        means = [np.array([math.log(level), 0, 0])] * len(_SHAPES)
        covariances = [np.diag([_LEVEL_SD, slope, bend]) ** 2 for _, slope, bend in _SHAPES]
        if saved:
            weights.append(_SAVED_WEIGHT / (1 - _SAVED_WEIGHT))
            move = shift(math.log(saved.speed) - centre).T
            means.append(move @ saved.coefficients)
            covariances.append(move @ saved.covariance @ move.T)
        self.weights = np.array(weights) / sum(weights)
        self.means, self.covariances = np.array(means), np.array(covariances)
        self.precisions = np.linalg.inv(self.covariances)
        self.pulls = np.einsum("pij,pj->pi", self.precisions, self.means)
        self.log_constants = np.log(self.weights) - 0.5 * (
            np.linalg.slogdet(self.covariances)[1] + np.sum(self.pulls * self.means, axis=1)
        )


class Posterior:
    """The cells that still matter, each with its weight, mean and covariance."""

    def __init__(self, prior: Prior, sums: Sums) -> None:
        self._centre = prior.centre
        move = np.eye(4)
        move[:3, :3] = shift(prior.centre)
        moments = move @ sums.moments @ move.T
        precisions = prior.precisions[:, None] + moments[:, :3, :3]
        pulls = prior.pulls[:, None] + moments[:, :3, 3]
        covariances = np.linalg.inv(precisions)
        means = np.einsum("pnij,pnj->pni", covariances, pulls)
        misfit = moments[:, 3, 3] - np.sum(means * pulls, axis=-1)
        log_weights = (prior.log_constants[:, None] + _NOISE_LOG_PRIOR) - 0.5 * (
            misfit + sums.log_variance + np.linalg.slogdet(precisions)[1]
        )
        # Faint cells are kept: once an outlier is left out, they are the ones that count.
        kept = np.nonzero(log_weights > log_weights.max() - 30)
        self._levels, self._means, self._covariances = kept[1], means[kept], covariances[kept]
        self._log_weights = log_weights[kept] - _log_sum(log_weights[kept])

    def log_density(self, sample: Sample, fitted: Mask) -> Floats:
        """How well each push is predicted by all the others; ``fitted`` marks those in the fit."""
        basis = powers(sample.log_speed - self._centre)
        residuals = sample.log_value - self._means @ basis.T
        products = (basis[:, :, None] * basis[:, None, :]).reshape(-1, 9)
        doubt = self._covariances.reshape(-1, 9) @ products.T
        noise = sample.variances(self._levels)
        # The leave-one-out identities of linear regression take a fitted push out again.
        remainder = np.maximum(1 - doubt / noise, 1e-12)
        variances = np.where(fitted, noise / remainder, noise + doubt)
        residuals = np.where(fitted, residuals / remainder, residuals)
        densities = -0.5 * (residuals**2 / variances + np.log(2 * math.pi * variances))
        sign = np.where(fitted, -1.0, 1.0)  # weights that have seen the push need a harmonic mean
        return sign * _log_sum(self._log_weights[:, None] + sign * densities)

    def curve(self, distance: float) -> Curve:
        """The Student's t nearest to this mixture, for pushes of about ``distance``."""
        weights = np.exp(self._log_weights)
        mean = weights @ self._means
        apart = self._means - mean
        covariance = np.tensordot(weights, self._covariances, 1) + (weights * apart.T) @ apart
        scatter, sensor = _SCATTER[self._levels] ** 2, _SENSOR[self._levels] ** 2
        log_noise = np.log(scatter + sensor / distance**2)
        typical = weights @ log_noise
        # A variance with `dof` degrees of freedom has a logarithm of variance 2/dof + 2/dof².
        spread = max(weights @ (log_noise - typical) ** 2, 1e-4)
        dof = (1 + math.sqrt(1 + 2 * spread)) / spread
        to_scale = math.exp(typical - 1 / dof) / (weights @ np.exp(log_noise))
        return Curve(
            speed=math.exp(self._centre),
            coefficients=mean.tolist(),
            covariance=(to_scale * (covariance + covariance.T) / 2).tolist(),
            scatter=math.sqrt(to_scale * (weights @ scatter)),
            sensor_noise=math.sqrt(to_scale * (weights @ sensor)),
            dof=float(dof),
        )


def _log_sum(values: Floats) -> Floats:
    top = values.max(axis=0)
    return np.asarray(top + np.log(np.exp(values - top).sum(axis=0)))
