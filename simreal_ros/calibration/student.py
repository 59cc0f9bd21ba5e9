"""Sums up a posterior, a mixture of hundreds of Gaussians, as one curve with Student's t errors."""

import math

import numpy as np

from simreal_ros.arrays import Floats, Numbers
from simreal_ros.calibration import priors
from simreal_ros.calibration.curve import Curve
from simreal_ros.calibration.posterior import Posterior
from simreal_ros.calibration.priors import SCATTER, SENSOR

_WIDTHS = np.linspace(0.4, 3.2, 15)
_TILTS = np.linspace(0, 2, 21)
# Heavier tails would also stretch the prior's part of the covariance, which is Gaussian.
_LEAST_DOF = 2.0
# The mean of a scattered quantity lies above its median, by half its relative variance. Either may
# be meant by "the friction", so this share of that variance counts as an error of the level.
_SKEW = 1 / 3


def nearest(posterior: Posterior, distance: float, centre: Floats | None = None) -> Curve:
    """The t with the mixture's 95% interval, for pushes of about ``distance``.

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
