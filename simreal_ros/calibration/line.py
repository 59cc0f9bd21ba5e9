"""An angle as a linear function of what is known of a push, with what is still uncertain."""

import math
from dataclasses import asdict, dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arrays import Floats
from simreal_ros.calibration.curve import Interval
from simreal_ros.config.documents import Document
from simreal_ros.errors import InputError


@dataclass(frozen=True)
class Line:
    """``angle = coefficients @ features``.

    The coefficients follow Student's t with ``dof`` degrees of freedom and ``covariance`` as its
    scale. One push adds ``scatter`` (radians) and ``sensor_noise`` (metres at its stop).
    """

    coefficients: list[float]
    covariance: list[list[float]]
    scatter: float
    sensor_noise: float
    dof: float

    def mean(self, features: ArrayLike) -> Floats:
        return np.asarray(np.dot(features, self.coefficients))

    def variance(self, features: ArrayLike) -> Floats:
        """That of the mean. More pushes shrink it."""
        return np.asarray((np.dot(features, self.covariance) * features).sum(axis=-1))

    def noise(self, distance: ArrayLike) -> Floats:
        """The variance that a single push of this length adds."""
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
        from scipy.special import stdtr

        mean, spread = self.mean(features), np.sqrt(self.variance(features) + more)
        below, above = (stdtr(self.dof, (end - mean) / spread) for end in (low, high))
        return np.asarray(above - below)

    def loosened(self, sds: ArrayLike) -> "Line":
        """The same, with so much more uncertainty in each coefficient."""
        return replace(self, covariance=(self.covariance + np.diag(sds) ** 2).tolist())

    def to_document(self) -> Document:
        return asdict(self)

    @classmethod
    def from_document(cls, document: Document, size: int) -> "Line":
        """Raises KeyError, TypeError or ValueError where a key is missing or malformed."""
        coefficients = np.array(document["coefficients"], dtype=float).reshape(size)
        covariance = np.array(document["covariance"], dtype=float).reshape(size, size)
        scatter, noise, dof = (float(document[key]) for key in ("scatter", "sensor_noise", "dof"))
        total = np.abs(coefficients).sum() + np.abs(covariance).sum() + scatter + noise + dof
        if not (math.isfinite(total) and min(scatter, dof) > 0 and noise >= 0):
            raise InputError("a value of its direction is out of range")
        if np.linalg.eigvalsh(covariance).min() <= 0:
            raise InputError("'covariance' is not positive definite")
        return cls(coefficients.tolist(), covariance.tolist(), scatter, noise, dof)
