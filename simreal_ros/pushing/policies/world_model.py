"""A learned world model: the slide's formula, with a Gaussian process for its residual.

The process models log friction against log speed. Its hyperparameters are averaged over a grid,
weighted by their marginal likelihood, so a uniform floor needs few extra pushes.
"""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.pushing import slide
from simreal_ros.pushing.policies.base import Policy

_KNOTS, _LATEST = 96, 120
# The grid of hyperparameters. Each cell has the kernel's amplitude, its length scale in log speed,
# and a factor on the believed noise.
_SHAPES = ((0.002, 1.0), *itertools.product((0.06, 0.2, 0.5), (0.3, 0.8, 2.5)))
_NOISES = {0.25: 0.1, 0.5: 0.15, 1.0: 0.55, 2.0: 0.2}
_CELLS = np.array([(*shape, noise) for shape in _SHAPES for noise in _NOISES])
_LOG_PRIOR = np.log(np.outer([3] + [1] * (len(_SHAPES) - 1), list(_NOISES.values()))).ravel()
_OUTLIER_SDS, _OUTLIER_ROUNDS = 3.5, 4  # standard deviations from what the other pushes predict
_LEAST_SCATTER = 0.003


class WorldModel(Policy):
    """Learns what the physics gets wrong, and plans through the corrected model.

    The weights are the logarithm of the distance at each of a grid of speeds, and its standard
    deviation; then the fraction of the pushes that it explains.
    """

    name, size = "world_model", 2 * _KNOTS + 1

    def _chance(self, target: ArrayLike, speed: ArrayLike) -> Floats:
        from scipy.special import ndtr

        mean, spread = (np.interp(np.log(speed), self._grid, row) for row in self._table)
        tolerance = self.rig.targets.tolerance
        near, far = np.maximum(np.subtract(target, tolerance), 1e-9), np.add(target, tolerance)
        return np.asarray(
            ndtr((np.log(far) - mean) / spread) - ndtr((np.log(near) - mean) / spread)
        )

    def practice_speed(self, rng: np.random.Generator, position: float) -> float:
        """A residual is known only where it was seen, so the pushes spread evenly over the lane."""
        targets = self.rig.targets
        aim = self._spread(len(self.samples) + 1, 0.9 * targets.min, 1.05 * targets.max)
        speed, distance, *_ = self._columns()[:, -_LATEST:]
        if len(speed) < 3:
            return float(self.rig.speeds.clip(self.estimate.speed_for(aim)))
        like = np.argsort(np.abs(distance - aim))[:3]
        friction = np.median(slide.friction_for(speed[like], distance[like]))
        return float(self.rig.speeds.clip(slide.speed_for(aim, friction)))

    @property
    def _grid(self) -> Floats:
        return np.linspace(math.log(self.rig.speeds.min), math.log(self.rig.speeds.max), _KNOTS)

    @property
    def _table(self) -> Floats:
        return self.weights[:-1].reshape(2, _KNOTS)

    def _as_modelled(self) -> float:
        """By its own outliers: the calibrator's include pushes that this model explains."""
        return float(self.weights[-1])

    def _speed_for(self, target: Floats) -> Floats:
        reached = np.maximum.accumulate(self._table[0])
        return np.asarray(np.exp(np.interp(np.log(target), reached, self._grid)))

    def _train(self) -> ArrayLike:
        rig, grid = self.rig, self._grid
        speed, distance, *_ = self._columns()[:, -_LATEST:]
        seen = np.log(speed)
        residual = np.log(slide.distance(speed, rig.belief.friction) / distance)
        noise, kept = self._noise(distance), np.ones(len(seen), bool)
        for _ in range(_OUTLIER_ROUNDS):
            x, y = seen[kept], residual[kept]
            inverse, probabilities = _cells(x, y, noise[kept])
            if not (outlying := _outliers(inverse, probabilities, y)).any():
                break
            kept[np.flatnonzero(kept)[outlying]] = False

        likely = probabilities > 1e-3 * probabilities.max()
        cells, inverse = _CELLS[likely], inverse[likely]
        probabilities = probabilities[likely] / probabilities[likely].sum()
        across = _kernel(cells, grid, x)
        means = across @ inverse @ y[:, None]
        posterior_variances = 1 + cells[:, :1] ** 2 - np.sum(across @ inverse * across, axis=2)
        mean = probabilities @ means[..., 0]
        predicted = slide.distance(np.exp(grid), rig.belief.friction * np.exp(mean))
        variances = (
            posterior_variances
            + (means[..., 0] - mean) ** 2
            + cells[:, 2:] ** 2 * self._noise(predicted)
        )
        explained = (len(x) + 2) / (len(seen) + 2)
        return [*np.log(predicted), *np.exp(probabilities @ np.log(variances) / 2), explained]

    def _noise(self, distance: Floats) -> Floats:
        scatter = max(self.rig.belief.scatter, _LEAST_SCATTER)
        return scatter**2 + (self.rig.believed_sensor_noise / distance) ** 2


def _kernel(cells: Floats, first: Floats, second: Floats) -> Floats:
    """A level that is known to within a factor e, plus a Matérn 3/2 residual."""
    size, length = cells[:, 0, None, None], cells[:, 1, None, None]
    apart = math.sqrt(3) * np.abs(first[:, None] - second) / length
    return np.asarray(1 + size**2 * (1 + apart) * np.exp(-apart))


def _cells(x: Floats, y: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Each cell's inverse covariance of the pushes, and its posterior probability."""
    covariance = _kernel(_CELLS, x, x) + _CELLS[:, 2, None, None] ** 2 * np.diag(noise)
    inverse = np.linalg.inv(covariance).astype(float)
    scores = _LOG_PRIOR - (inverse @ y @ y + np.linalg.slogdet(covariance)[1]) / 2
    probabilities = np.exp(scores - scores.max())
    return inverse, probabilities / probabilities.sum()


def _outliers(inverse: Floats, probabilities: Floats, y: Floats) -> Flags:
    """Marks the worst leave-one-out errors alone: an outlier inflates those of its neighbours."""
    scores = np.abs(probabilities @ (inverse @ y / np.sqrt(np.einsum("cii->ci", inverse))))
    return np.asarray((scores > max(_OUTLIER_SDS, scores.max(initial=0) / 2)) & (len(y) > 3))
