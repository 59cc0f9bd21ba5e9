"""Chooses the push that would teach the most."""

import numpy as np

from simreal_ros.calibration.estimate import Estimate
from simreal_ros.model.rig import Rig


def most_informative_speed(estimate: Estimate, rig: Rig) -> float:
    """The safe speed that most shrinks the doubt about where the rig's targets are reached.

    A speed is safe if the box stays on the lane even at the far end of its prediction interval.
    """
    curve, limits = estimate.reach, rig.speeds
    speeds = np.geomspace(limits.min, limits.max, 48)
    predicted = estimate.predict(speeds)
    safe = np.asarray(predicted.high) <= rig.lane.length
    if not safe.any():
        return float(limits.min)
    needed = estimate.speed_for(np.linspace(rig.targets.min, rig.targets.max, 9))
    shared = curve.basis(speeds) @ curve.covariance @ curve.basis(needed).T
    learned = np.sum(shared**2, axis=1) / (curve.doubt(speeds) + curve.noise(predicted.mean))
    return float(speeds[np.where(safe, learned, -1).argmax()])
