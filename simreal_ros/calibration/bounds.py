"""Learns from a slide of which only a least length is known, as when the box left the lane."""

import dataclasses
import math

import numpy as np

from simreal_ros.calibration.curve import Curve
from simreal_ros.task import slide

_LEAST_CHANCE = 0.005


def at_least(reach: Curve, speed: float, distance: float) -> Curve | None:
    """The curve, given that ``speed`` slid at least ``distance``. None if that is hardly credible.

    The posterior is cut off where it contradicts the push, and replaced by its first two moments.
    """
    basis, covariance = reach.basis(speed), np.array(reach.covariance)
    sd = math.sqrt(reach.doubt(speed) + reach.noise(distance))
    room = math.log(slide.friction_for(speed, distance) / reach.value(speed)) / sd
    chance = math.erfc(-room / math.sqrt(2)) / 2
    if chance < _LEAST_CHANCE * min(1.0, (0.1 / sd) ** 8):  # a vague curve has no say
        return None
    pull = math.exp(-(room**2) / 2) / math.sqrt(math.tau) / chance
    shared = covariance @ basis / sd
    return dataclasses.replace(
        reach,
        coefficients=(reach.coefficients - pull * shared).tolist(),
        covariance=(covariance - pull * (pull + room) * np.outer(shared, shared)).tolist(),
    )
