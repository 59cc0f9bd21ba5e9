"""A positive quantity as a function of speed, with what is still uncertain about it."""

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

_SHAPES: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("speed", "scatter", "sensor_noise", "dof", "wear", "wear_sd"), ()),
    **dict.fromkeys(("scatter_range", "sensor_noise_range"), (2,)),
    "coefficients": (3,),
    "covariance": (3, 3),
}
_TABLE = np.sinh(np.linspace(-5, 5, 401))
_SIGNED = ("coefficients", "covariance", "wear")


@dataclass(frozen=True)
class Interval:
    """A best value, and the bounds of its 95% interval."""

    mean: float
    low: float
    high: float

    def widened(self, share: float) -> "Interval":
        """That of a positive value which may also be off by so much, either way."""
        return Interval(self.mean, self.low / (1 + share), self.high * (1 + share))


@dataclass(frozen=True)
class Curve:
    """``log(value) = a + b z + c z²``, where ``z = log(speed / self.speed)``.

    The coefficients follow Student's t with ``dof`` degrees of freedom and ``covariance`` as its
    scale. One push adds ``scatter`` (relative) and ``sensor_noise`` (metres of its distance), whose
    95% intervals are the ranges. ``wear`` is the change in ``a`` over a hundred pushes.
    A ``pooled`` curve is of other robots.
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
        z = np.minimum(np.maximum(np.log(np.divide(speed, self.speed)), -Z_LIMIT), Z_LIMIT)
        return np.asarray(np.exp(self.log_value_at(z)))

    def log_value_at(self, z: Any) -> Any:
        """``z`` may be a plain number."""
        level, slope, bend = self.coefficients
        return level + z * (slope + z * bend)

    def log_value_after(self, speed: float, pushes: int) -> float:
        """The log value once so many more pushes have worn it. It is plain arithmetic, so fast."""
        z = min(max(math.log(speed / self.speed), -Z_LIMIT), Z_LIMIT)
        return float(self.log_value_at(z) + self.wear * pushes / 100)

    def variance(self, speed: ArrayLike) -> Floats:
        """The posterior variance of the logarithm of ``value``. More pushes shrink it."""
        return np.asarray(self.variance_at(np.log(np.divide(speed, self.speed))))

    def variance_at(self, z: Any) -> Any:
        """The same at ``z``, which may be a plain number."""
        (aa, ab, ac), (_, bb, bc), (_, _, cc) = self.covariance
        return aa + z * (2 * ab + z * (2 * ac + bb + z * (2 * bc + z * cc)))

    def noise(self, distance: ArrayLike) -> Floats:
        """The variance that a single push of this length adds."""
        return np.asarray(self.scatter**2 + np.divide(self.sensor_noise, distance) ** 2)

    def basis(self, speed: ArrayLike) -> Floats:
        return powers(np.log(np.divide(speed, self.speed)))

    def bounds(self, mean: ArrayLike, variance: ArrayLike) -> tuple[Floats, Floats]:
        """The 95% interval around ``mean``, given the variance of its logarithm."""
        factor = np.exp(np.minimum(self.quantile * np.sqrt(variance), 30))
        return np.divide(mean, factor), np.multiply(mean, factor)

    def interval(self, speed: float) -> Interval:
        mean = self.value(speed)
        low, high = self.bounds(mean, self.variance(speed))
        return Interval(float(mean), float(low), float(high))

    def slope(self) -> Interval:
        """The exponent of speed at ``self.speed``: zero where the value does not depend on it."""
        mean, half = self.coefficients[1], self.quantile * math.sqrt(self.covariance[1][1])
        return Interval(mean, mean - half, mean + half)

    def chance_within(self, scores: ArrayLike) -> Floats:
        """The chance of an error smaller than so many times its scale."""
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(self.dof, scores) - 1)

    def chance_below(self, scores: Floats) -> Floats:
        """The chance of an error below so many times its scale. Many are read off a table."""
        from scipy.special import stdtr

        if scores.size <= len(_TABLE):
            return np.asarray(stdtr(self.dof, scores))
        return np.asarray(np.interp(scores, _TABLE, stdtr(self.dof, _TABLE)))

    def with_free_level(self, sd: float) -> "Curve":
        """The same shape, with ``sd`` more uncertainty in the logarithm of its level."""
        return replace(self, covariance=(self.covariance + np.diag([sd**2, 0, 0])).tolist())

    def to_document(self) -> Document:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not False}

    @classmethod
    def from_document(cls, document: Document) -> "Curve":
        """Raises KeyError, TypeError or ValueError where a key is missing or malformed."""
        values = {}
        for key, shape in _SHAPES.items():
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
