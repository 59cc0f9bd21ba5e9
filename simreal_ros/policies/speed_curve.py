"""The learner that the hybrids share: log speed as a parabola in log distance."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.calibration.curve import powers
from simreal_ros.config.rig import Rig
from simreal_ros.policies import simulated
from simreal_ros.policies.base import Policy
from simreal_ros.task import slide

# The prior standard deviations of the level, the slope and the curvature.
PRIOR_SDS = np.array([1.0, 0.15, 0.05])


class Fit(NamedTuple):
    weights: Floats
    held_out: float  # the mean square error on each pair, when it is left out of the fit


class CurvePolicy(Policy):
    size = 3

    def _speed_for(self, target: Floats) -> Floats:
        return np.asarray(np.exp(np.minimum(features(self.rig, target) @ self.weights, 10)))


def features(rig: Rig, distance: Floats) -> Floats:
    return powers(np.log(distance / math.sqrt(rig.targets.min * rig.targets.max)))


def fit(rig: Rig, distance: Floats, speed: Floats, start: Floats, penalty: Floats) -> Fit:
    """Ridge regression toward ``start``, with the matrix ``penalty``."""
    basis = features(rig, distance)
    errors = np.log(speed) - basis @ start
    solver = np.linalg.solve(basis.T @ basis + penalty, basis.T)
    step, leverage = solver @ errors, np.einsum("ij,ji->i", basis, solver)
    left_out = (errors - basis @ step) / np.maximum(1 - leverage, 1e-12)
    return Fit(start + step, float(np.mean(left_out**2)) if len(speed) else 0.0)


def near_targets(rig: Rig) -> Floats:
    return np.linspace(*simulated.useful_range(rig), simulated.PUSHES)


def least_squares(basis: Floats, values: Floats) -> Floats:
    return np.linalg.lstsq(basis, values, rcond=None)[0].astype(float)


@lru_cache(maxsize=4)
def trained_in_simulation(rig: Rig) -> tuple[Floats, Floats]:
    """The weights that the believed world teaches, and the mean moments of its pushes."""
    friction, rng = rig.belief.friction, np.random.default_rng(0)
    speed = slide.speed_for(near_targets(rig), friction)
    basis = features(rig, simulated.believed_push(rig, speed, friction, rng))
    return least_squares(basis, np.log(speed)), basis.T @ basis / len(speed)
