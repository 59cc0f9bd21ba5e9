"""Updates a curve with a censored slide, known only by a lower bound: the box left the lane."""

import dataclasses
import math

import numpy as np

from simreal_ros.calibration.curve import Curve
from simreal_ros.task import slide

_LEAST_CHANCE = 0.005


def at_least(curve: Curve, speed: float, distance: float) -> Curve | None:
    """The curve, given that ``speed`` slid at least ``distance``. None if that is hardly credible.

    The posterior is truncated at the bound, and approximated by matching its first two moments.
    """
    basis, covariance = curve.basis(speed), np.array(curve.covariance)
    sd = math.sqrt(curve.variance(speed) + curve.noise(distance))
    room = math.log(slide.friction_for(speed, distance) / curve.value(speed)) / sd
    chance = math.erfc(-room / math.sqrt(2)) / 2
    if chance < _LEAST_CHANCE * min(1.0, (0.1 / sd) ** 8):  # a wide curve rejects nothing
        return None
    pull = math.exp(-(room**2) / 2) / math.sqrt(math.tau) / chance
    shared = covariance @ basis / sd
    return dataclasses.replace(
        curve,
        coefficients=(curve.coefficients - pull * shared).tolist(),
        covariance=(covariance - pull * (pull + room) * np.outer(shared, shared)).tolist(),
    )
