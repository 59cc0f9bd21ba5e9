"""A log-quadratic model of a positive quantity against speed, with Student's t uncertainty.

The friction and the arm's gains are each one ``Curve``. ``regression`` fits them.
"""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError

# Beyond this distance in log speed from the data, the mean is held and only the variance grows.
Z_LIMIT = 1.5

_STORED_SHAPES: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("speed", "scatter", "sensor_noise", "dof", "wear", "wear_sd"), ()),
    **dict.fromkeys(("scatter_range", "sensor_noise_range"), (2,)),
    "coefficients": (3,),
    "covariance": (3, 3),
}
_SIGNED = ("coefficients", "covariance", "wear")
_TABLE = np.sinh(np.linspace(-5, 5, 401))  # the scores at which the t's distribution is tabulated


@dataclass(frozen=True)
class Interval:
    """A best value and the bounds of its 95% interval, all in the unit of the quantity.

    The bounds need not be symmetric about the best value. Where a method is given an array, each
    attribute of its result is an array of the same shape.

    Attributes:
        mean: The best value.
        low: The lower bound.
        high: The upper bound.

    Examples:
        >>> from simreal_ros import Calibrator
        >>> calibrator = Calibrator("gym")
        >>> calibrator.observe(speed=2.0, distance=0.58)
        >>> friction = calibrator.estimate().friction
        >>> friction.low < 0.35 < friction.high
        True
    """

    mean: float
    low: float
    high: float

    def widened(self, fraction: float) -> "Interval":
        """Widens the interval of a positive quantity by a relative systematic error.

        Args:
            fraction: How far the quantity may be off either way, as 0.02 for 2%.

        Returns:
            The same best value, with ``low`` divided and ``high`` multiplied by ``1 + fraction``.
        """
        return Interval(self.mean, self.low / (1 + fraction), self.high * (1 + fraction))


@dataclass(frozen=True)
class Curve:
    """The posterior of ``log(value) = a + b z + c z²``, where ``z = log(speed / self.speed)``.

    Attributes:
        speed: The speed about which the curve is expanded, in m/s: the pushes' geometric mean.
        coefficients: The level ``a``, the slope ``b`` and the curvature ``c``.
        covariance: The scale matrix of the coefficients' Student's t.
        scatter: The relative standard deviation of the value from push to push.
        sensor_noise: The standard deviation of a measured distance, in m.
        dof: The degrees of freedom of the Student's t.
        scatter_range: The 95% interval of ``scatter``.
        sensor_noise_range: The 95% interval of ``sensor_noise``, in m.
        wear: The change in ``a`` over a hundred pushes.
        wear_sd: The standard deviation of ``wear``.
        pooled: Whether the curve is a prior made from other robots.
    """

    speed: float
    coefficients: list[float]
    covariance: list[list[float]]
    scatter: float
    sensor_noise: float
    dof: float
    scatter_range: list[float]
    sensor_noise_range: list[float]
    wear: float
    wear_sd: float
    pooled: bool = False

    def value(self, speed: ArrayLike) -> Floats:
        """The best value at ``speed`` (m/s). It is held constant beyond ``Z_LIMIT``."""
        z = np.minimum(np.maximum(np.log(np.divide(speed, self.speed)), -Z_LIMIT), Z_LIMIT)
        return np.asarray(np.exp(self.log_value_at(z)))

    def log_value_at(self, z: Any) -> Any:
        """The log value at ``z``, unclipped. A plain number stays plain, which is faster."""
        level, slope, curvature = self.coefficients
        return level + z * (slope + z * curvature)

    def log_value_after(self, speed: float, pushes: int) -> float:
        """The log value at ``speed`` after so many more pushes of wear, in plain arithmetic."""
        z = min(max(math.log(speed / self.speed), -Z_LIMIT), Z_LIMIT)
        return float(self.log_value_at(z) + self.wear * pushes / 100)

    def variance(self, speed: ArrayLike) -> Floats:
        """The posterior variance of the logarithm of ``value``. More pushes shrink it."""
        return np.asarray(self.variance_at(np.log(np.divide(speed, self.speed))))

    def variance_at(self, z: Any) -> Any:
        """``variance`` as a function of ``z``. A plain number stays plain, which is faster."""
        (aa, ab, ac), (_, bb, bc), (_, _, cc) = self.covariance
        return aa + z * (2 * ab + z * (2 * ac + bb + z * (2 * bc + z * cc)))

    def noise(self, distance: ArrayLike) -> Floats:
        """The variance that a single push of ``distance`` (m) adds to the log value."""
        return np.asarray(self.scatter**2 + np.divide(self.sensor_noise, distance) ** 2)

    def basis(self, speed: ArrayLike) -> Floats:
        """The regressors 1, z and z² at ``speed``, along a new last axis."""
        return powers(np.log(np.divide(speed, self.speed)))

    def bounds(self, mean: ArrayLike, variance: ArrayLike) -> tuple[Floats, Floats]:
        """The 95% interval around ``mean``, given the variance of its logarithm."""
        factor = np.exp(np.minimum(self.quantile * np.sqrt(variance), 30))
        return np.divide(mean, factor), np.multiply(mean, factor)

    def interval(self, speed: float) -> Interval:
        """The value at ``speed``, with its 95% credible interval. A push's noise is not in it."""
        mean = self.value(speed)
        low, high = self.bounds(mean, self.variance(speed))
        return Interval(float(mean), float(low), float(high))

    def slope(self) -> Interval:
        """The exponent of speed at ``self.speed``: zero where the value does not depend on it."""
        mean, half = self.coefficients[1], self.quantile * math.sqrt(self.covariance[1][1])
        return Interval(mean, mean - half, mean + half)

    def chance_within(self, scores: ArrayLike) -> Floats:
        """The probability of an error within ``scores`` times its scale, to either side."""
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(self.dof, scores) - 1)

    def chance_below(self, scores: Floats) -> Floats:
        """The Student's t's cumulative probability at ``scores``. Many are read off a table."""
        from scipy.special import stdtr

        if scores.size <= len(_TABLE):
            return np.asarray(stdtr(self.dof, scores))
        return np.asarray(np.interp(scores, _TABLE, stdtr(self.dof, _TABLE)))

    def with_free_level(self, sd: float) -> "Curve":
        """The same shape, with ``sd`` more uncertainty in the logarithm of its level."""
        return replace(self, covariance=(self.covariance + np.diag([sd**2, 0, 0])).tolist())

    def to_document(self) -> Document:
        """The curve as a calibration file stores it."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not False}

    @classmethod
    def from_document(cls, document: Document) -> "Curve":
        """Reads a stored curve. Raises KeyError, TypeError or ValueError if it is malformed."""
        values = {}
        for key, shape in _STORED_SHAPES.items():
            array = np.array(document[key], dtype=float).reshape(shape)
            if not np.isfinite(array).all() or (key not in _SIGNED and (array < 0).any()):
                raise InputError(f"'{key}' is {document[key]}")
            values[key] = array.tolist()
        if not (values["speed"] and values["dof"]) or np.abs(values["coefficients"]).max() > 100:
            raise InputError("'speed', 'dof' or 'coefficients' is out of range")
        if np.linalg.eigvalsh(values["covariance"]).min() <= 0:
            raise InputError("'covariance' is not positive definite")
        return cls(**values, pooled=document.get("pooled") is True)

    @cached_property
    def quantile(self) -> float:
        """The half-width of the Student's t's 95% interval, in units of its scale."""
        from scipy.special import stdtrit  # slow to import, and most nodes never need it

        return float(stdtrit(self.dof, 0.975))


def powers(z: ArrayLike) -> Floats:
    """1, z and z², along a new last axis."""
    result = np.ones((*np.shape(z), 3))
    result[..., 1] = z
    result[..., 2] = result[..., 1] ** 2
    return result


def shift(offset: float) -> Floats:
    """The matrix that takes ``powers(z)`` to ``powers(z - offset)``."""
    return np.array([[1, 0, 0], [-offset, 1, 0], [offset**2, -2 * offset, 1]], dtype=float)
