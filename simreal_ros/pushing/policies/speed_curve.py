"""The learner that the hybrids share: log speed as a parabola in log distance."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation.curve import Curve, powers
from simreal_ros.pushing.policies.base import BlindPractice, Policy
from simreal_ros.pushing.rig import Rig

# MERGED The simulators that policies train in. They know the rig and the pushes seen, never the
# MERGED truth.

PUSHES = 2000  # that a method trains on


def useful_range(rig: Rig) -> tuple[float, float]:
    """The rig's targets, and a little beyond."""
    return 0.8 * rig.targets.min, 1.05 * rig.targets.max


def believed_push(rig: Rig, speed: Floats, friction: ArrayLike, rng: np.random.Generator) -> Floats:
    """Measured distances on floors of ``friction``, with the noise that the rig believes in."""
    slid = slide.distance(speed, friction) * np.exp(rng.normal(0, rig.belief.scatter, speed.shape))
    return np.maximum(slid + rng.normal(0, rig.believed_sensor_noise, speed.shape), 1e-4)


class TrainingWorlds:
    """``count`` worlds, each drawn from the posterior of the effective friction.

    Without a curve they are all the rig's belief.
    """

    def __init__(self, rig: Rig, curve: Curve | None, count: int, rng: np.random.Generator) -> None:
        self._rig, self._curve = rig, curve
        self._errors, self._scales = np.zeros((count, 3)), np.ones(count)
        self.redraw(np.ones(count, bool), rng)

    def redraw(self, which: ArrayLike, rng: np.random.Generator) -> None:
        if curve := self._curve:
            chosen = np.flatnonzero(which)
            # Student's t: one chi-squared draw scales both a world's error and its noise.
            self._scales[chosen] = np.sqrt(curve.dof / rng.chisquare(curve.dof, len(chosen)))
            self._errors[chosen] = rng.multivariate_normal([0] * 3, curve.covariance, len(chosen))

    def push(self, speed: Floats, rng: np.random.Generator) -> Floats:
        """One measured distance in each world, scatter included."""
        if (curve := self._curve) is None:
            return believed_push(self._rig, speed, self._rig.belief.friction, rng)
        scatter, sensor = rng.normal(size=(2, len(speed))) * self._scales
        error = self._scales * (curve.basis(speed) * self._errors).sum(axis=1)
        friction = curve.value(speed) * np.exp(np.clip(error + curve.scatter * scatter, -5, 5))
        measured: Floats = slide.distance(speed, friction) + curve.sensor_noise * sensor
        return np.maximum(measured, 1e-4)


# The prior standard deviations of the level, the slope and the curvature.
PRIOR_SDS = np.array([1.0, 0.15, 0.05])


class SpeedFit(NamedTuple):
    weights: Floats
    held_out: float  # the mean square error on each pair, when it is left out of the fit


class CurvePolicy(Policy):
    size = 3

    def _speed_for(self, target: Floats) -> Floats:
        return np.asarray(np.exp(np.minimum(features(self.rig, target) @ self.weights, 10)))


def features(rig: Rig, distance: Floats) -> Floats:
    return powers(np.log(distance / math.sqrt(rig.targets.min * rig.targets.max)))


def fit(rig: Rig, distance: Floats, speed: Floats, start: Floats, penalty: Floats) -> SpeedFit:
    """Ridge regression toward ``start``, with the matrix ``penalty``."""
    basis = features(rig, distance)
    errors = np.log(speed) - basis @ start
    solver = np.linalg.solve(basis.T @ basis + penalty, basis.T)
    step, leverage = solver @ errors, np.einsum("ij,ji->i", basis, solver)
    left_out = (errors - basis @ step) / np.maximum(1 - leverage, 1e-12)
    return SpeedFit(start + step, float(np.mean(left_out**2)) if len(speed) else 0.0)


def near_targets(rig: Rig) -> Floats:
    return np.linspace(*useful_range(rig), PUSHES)


def least_squares(basis: Floats, values: Floats) -> Floats:
    return np.linalg.lstsq(basis, values, rcond=None)[0].astype(float)


@lru_cache(maxsize=4)
def trained_in_simulation(rig: Rig) -> tuple[Floats, Floats]:
    """The weights that the believed world teaches, and the mean moments of its pushes."""
    friction, rng = rig.belief.friction, np.random.default_rng(0)
    speed = slide.speed_for(near_targets(rig), friction)
    basis = features(rig, believed_push(rig, speed, friction, rng))
    return least_squares(basis, np.log(speed)), basis.T @ basis / len(speed)


# MERGED: Policies that learn from simulated and real pushes together.


class _Mixed(CurvePolicy, BlindPractice):
    """Regularises toward the simulation, with a weight chosen by leave-one-out error."""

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
    """Co-training: the regularisation weight is how many real pushes the simulated count as."""

    name, regularisation_weights = "cotrained", (1.0, 100.0, 10.0, 3.0, 0.3, 0.1, 0.01, 0.001)

    def _penalty(self, moments: Floats) -> Floats:
        return moments


class FineTuned(_Mixed):
    """Starts from the weights trained in simulation, and moves them to fit the real pushes."""

    name, regularisation_weights = "finetuned", (0.01, 10.0, 1.0, 0.1, 0.001, 0.0001)

    def _penalty(self, moments: Floats) -> Floats:
        return np.diag(PRIOR_SDS**-2)
