"""A positive quantity as a function of speed, with what is still uncertain about it."""

from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.errors import InputError
from simreal_ros.model.documents import Document
from simreal_ros.model.slide import Floats

# Beyond this distance in log speed from the data, the mean is held level and only the doubt grows.
REACH = 1.5


@dataclass(frozen=True)
class Interval:
    """A best value, and the bounds of its 95% interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Curve:
    """``log(value) = a + b z + c z²``, where ``z = log(speed / self.speed)``.

    The coefficients follow Student's t with ``dof`` degrees of freedom and ``covariance`` as its
    scale. One push adds ``scatter`` (relative) and ``sensor_noise`` (metres of its distance).
    """

    speed: float
    coefficients: list[float]
    covariance: list[list[float]]
    scatter: float
    sensor_noise: float
    dof: float

    def value(self, speed: ArrayLike) -> Floats:
        z = np.clip(np.log(np.divide(speed, self.speed)), -REACH, REACH)
        return np.asarray(np.exp(powers(z) @ self.coefficients))

    def doubt(self, speed: ArrayLike) -> Floats:
        """The variance of the logarithm of ``value``, which more pushes would shrink."""
        basis = self.basis(speed)
        return np.asarray(np.sum((basis @ self.covariance) * basis, axis=-1))

    def noise(self, distance: ArrayLike) -> Floats:
        """The variance that a single push of this length adds."""
        return np.asarray(self.scatter**2 + np.divide(self.sensor_noise, distance) ** 2)

    def basis(self, speed: ArrayLike) -> Floats:
        return powers(np.log(np.divide(speed, self.speed)))

    def bounds(self, mean: ArrayLike, variance: ArrayLike) -> tuple[Floats, Floats]:
        """The 95% interval around ``mean``, given the variance of its logarithm."""
        factor = np.exp(np.minimum(self._quantile * np.sqrt(variance), 30))
        return np.divide(mean, factor), np.multiply(mean, factor)

    def interval(self, speed: float) -> Interval:
        mean = self.value(speed)
        low, high = self.bounds(mean, self.doubt(speed))
        return Interval(float(mean), float(low), float(high))

    def to_document(self) -> Document:
        return asdict(self)

    @classmethod
    def from_document(cls, document: Document) -> "Curve":
        """Raises KeyError, TypeError or ValueError where a key is missing or malformed."""
        numbers = {key: float(document[key]) for key in ("speed", "scatter", "sensor_noise", "dof")}
        coefficients = np.array(document["coefficients"], dtype=float).reshape(3)
        covariance = np.array(document["covariance"], dtype=float).reshape(3, 3)
        for key in (*numbers, "coefficients", "covariance"):
            if (
                not np.isfinite(np.array(document[key], dtype=float)).all()
                or numbers.get(key, 0) < 0
            ):
                raise InputError(f"'{key}' is {document[key]}")
        if not numbers["speed"] or not numbers["dof"] or np.abs(coefficients).max() > 100:
            raise InputError("'speed', 'dof' or 'coefficients' is out of range")
        if np.linalg.eigvalsh(covariance).min() <= 0:
            raise InputError("'covariance' is not positive definite")
        return cls(coefficients=coefficients.tolist(), covariance=covariance.tolist(), **numbers)

    @cached_property
    def _quantile(self) -> float:
        from scipy.special import stdtrit  # slow to import, and most nodes never need it

        return float(stdtrit(self.dof, 0.975))


def powers(z: ArrayLike) -> Floats:
    """1, z and z², along a new last axis."""
    return np.asarray(np.asarray(z, dtype=float)[..., None] ** np.arange(3))


def shift(offset: float) -> Floats:
    """The matrix that takes ``powers(z)`` to ``powers(z - offset)``."""
    return np.array([[1, 0, 0], [-offset, 1, 0], [offset**2, -2 * offset, 1]], dtype=float)
