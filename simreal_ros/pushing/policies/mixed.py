"""Policies that learn from simulated and real pushes together."""

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing.policies import speed_curve
from simreal_ros.pushing.policies.base import BlindPractice


class _Mixed(speed_curve.CurvePolicy, BlindPractice):
    """Regularises toward the simulation, with a weight chosen by leave-one-out error."""

    regularisation_weights: tuple[float, ...]  # the first serves until a push can be held out

    def _train(self) -> ArrayLike:
        start, moments = speed_curve.trained_in_simulation(self.rig)
        speed, distance, *_ = self._columns()
        fits = [
            speed_curve.fit(self.rig, distance, speed, start, weight * self._penalty(moments))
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
        return np.diag(speed_curve.PRIOR_SDS**-2)
