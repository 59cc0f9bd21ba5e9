"""Ridge regression of log speed on a quadratic in log distance, and the policies that use it.

The regression shrinks toward the weights that simulation teaches. Co-training and fine-tuning
differ only in the matrix of that penalty. Imitation and ``calibrated_randomized`` fit the same
curve to other data.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation.curve import powers
from simreal_ros.pushing.policies import training_worlds
from simreal_ros.pushing.policies.base import BlindPractice, Policy
from simreal_ros.pushing.rig import Rig

# The prior standard deviations of the level, the slope and the curvature.
PRIOR_SDS = np.array([1.0, 0.15, 0.05])


class SpeedFit(NamedTuple):
    """The fitted weights, and their mean squared leave-one-out error in log speed."""

    weights: Floats
    held_out: float


class CurvePolicy(Policy):
    """A policy whose three weights give log speed as a quadratic in the log target distance."""

    size = 3

    def _speed_for(self, target: Floats) -> Floats:
        return np.asarray(np.exp(np.minimum(features(self.rig, target) @ self.weights, 10)))


def features(rig: Rig, distance: Floats) -> Floats:
    """The regressors 1, z and z², where z is the log distance about the targets' middle."""
    return powers(np.log(distance / math.sqrt(rig.targets.min * rig.targets.max)))


def fit(rig: Rig, distance: Floats, speed: Floats, start: Floats, penalty: Floats) -> SpeedFit:
    """Fits log ``speed`` to ``distance`` by ridge regression toward the weights ``start``.

    ``penalty`` is the 3 by 3 matrix of the quadratic cost of leaving them.
    """
    basis = features(rig, distance)
    errors = np.log(speed) - basis @ start
    solver = np.linalg.solve(basis.T @ basis + penalty, basis.T)
    step, leverage = solver @ errors, np.einsum("ij,ji->i", basis, solver)
    left_out = (errors - basis @ step) / np.maximum(1 - leverage, 1e-12)
    return SpeedFit(start + step, float(np.mean(left_out**2)) if len(speed) else 0.0)


def least_squares(basis: Floats, values: Floats) -> Floats:
    """The ordinary least-squares coefficients of ``values`` on the columns of ``basis``."""
    return np.linalg.lstsq(basis, values, rcond=None)[0].astype(float)


@lru_cache(maxsize=4)
def trained_in_simulation(rig: Rig) -> tuple[Floats, Floats]:
    """The weights that the believed world teaches, and the mean outer product of its features."""
    friction, rng = rig.belief.friction, np.random.default_rng(0)
    speed = slide.speed_for(training_worlds.near_targets(rig), friction)
    basis = features(rig, training_worlds.believed_push(rig, speed, friction, rng))
    return least_squares(basis, np.log(speed)), basis.T @ basis / len(speed)


class _Mixed(CurvePolicy, BlindPractice):
    """Learns from real pushes, regularised toward simulation by a cross-validated weight."""

    regularisation_weights: tuple[float, ...]  # the first serves until a push can be held out

    def _train(self) -> ArrayLike:
        start, moments = trained_in_simulation(self.rig)
        speed, distance, *_ = self._columns()
        fits = [
            fit(self.rig, distance, speed, start, weight * self._penalty(moments))
            for weight in self.regularisation_weights[: None if len(speed) > 1 else 1]
        ]
        return min(fits, key=lambda fit: fit.held_out).weights

    def _penalty(self, moments: Floats) -> Floats:
        raise NotImplementedError


class CoTrained(_Mixed):
    """Co-training on both kinds of push. The weight is how many real ones the simulated equal."""

    name, regularisation_weights = "cotrained", (1.0, 100.0, 10.0, 3.0, 0.3, 0.1, 0.01, 0.001)

    def _penalty(self, moments: Floats) -> Floats:
        return moments


class FineTuned(_Mixed):
    """Fine-tuning: starts from the weights trained in simulation, and fits the real pushes."""

    name, regularisation_weights = "finetuned", (0.01, 10.0, 1.0, 0.1, 0.001, 0.0001)

    def _penalty(self, moments: Floats) -> Floats:
        return np.diag(PRIOR_SDS**-2)
