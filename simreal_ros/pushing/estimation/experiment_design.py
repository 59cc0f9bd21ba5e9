"""Bayesian optimal experimental design: the most informative push, and whether it pays.

The criterion is the expected reduction of the predictive variance at the rig's targets
(I-optimality), over a grid of speeds that keep the box on the lane.
"""

from dataclasses import dataclass, replace

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing.estimation import steering
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.rig import Rig

# Before any push the interval is too wide to act on. The first push is safe on any floor whose
# friction is at least this fraction of what the rig believes.
_LEAST_FRICTION = 0.42
# A push for learning's sake pays while it adds this much to the chance of a hit.
_WORTH_A_PUSH = 0.005


@dataclass(frozen=True)
class Advice:
    """The most informative next push, and whether it is worth making.

    Attributes:
        speed: The speed to command for it, in m/s. Of the speeds that keep the box on the lane, it
            most reduces the uncertainty of slides to the rig's targets.
        success: The fraction of the rig's targets that one push should hit with the present
            estimate, from 0 to 1. It is corrected by how earlier forecasts came out.
        gain: How much the model expects that fraction to rise after a push at ``speed``.

    Examples:
        >>> from simreal_ros import Calibrator
        >>> calibrator = Calibrator("gym")
        >>> while (advice := calibrator.advice()).explore:
        ...     slid = advice.speed**2 / (2 * 9.81 * 0.35)  # stands in for the robot
        ...     calibrator.observe(advice.speed, slid)
        >>> calibrator.pushes < 10 and advice.success > 0.9
        True
    """

    speed: float
    success: float
    gain: float

    @property
    def explore(self) -> bool:
        """Whether a push only to learn from pays: ``gain`` is half a percentage point or more."""
        return self.gain >= _WORTH_A_PUSH


def advise(estimate: Estimate, rig: Rig) -> Advice:
    """Chooses the safe speed that most shrinks the posterior variance at the rig's targets.

    A speed is safe if the box stays on the lane even at the far end of its prediction interval.
    """
    curve, limits = estimate.planning_curve, rig.speeds
    span = estimate.speed_for([rig.targets.min, rig.targets.max])
    slowest, fastest = np.clip(span * [0.95, 1.05], limits.min, limits.max)
    within = slowest * (fastest / slowest) ** np.linspace(0, 1, 24)
    speeds = np.r_[limits.min * (slowest / limits.min) ** np.linspace(0, 1, 8), within]
    predicted = estimate.predict(speeds)
    # After one short slide, the informative prior's interval can be the wider of the two.
    as_planned = replace(estimate, effective_curve=curve).predict(speeds)
    farthest = np.maximum(predicted.high, as_planned.high)
    blind = curve.variance(curve.speed) > 0.1 and not estimate.pushes
    if blind:
        farthest = np.minimum(farthest, predicted.mean / _LEAST_FRICTION)
    safe = farthest <= rig.lane.length
    # The curve is only roughly a parabola, so it is learnt at the speeds at which it is used.
    if safe[-len(within) :].any():
        safe[: -len(within)] = False

    targets = rig.targets.evenly(12)
    needed = estimate.speed_for(targets)
    shared = curve.basis(speeds) @ curve.covariance @ curve.basis(needed).T
    learned = shared**2 / (curve.variance(speeds) + curve.noise(predicted.mean))[:, None]
    # The variance is relative and the tolerance in metres, so far targets weigh more.
    best = int(np.where(safe, learned @ targets**2, -1).argmax())
    if blind:  # which speeds will be needed is unknown, and a long slide is measured best
        best = int(np.where(safe, speeds, -1).argmax())

    in_line = steering.chance_in_line(estimate.direction, rig, needed, targets)
    # A target just out of reach may still be hit, at the nearest speed within the limits.
    reachable = (limits.min <= needed) & (needed <= limits.max)
    nearest = np.where(reachable, targets, estimate.predict(limits.clip(needed)).mean)
    room = (targets - nearest + [[-rig.targets.tolerance], [rig.targets.tolerance]]) / nearest

    def chances(variance: Floats) -> Floats:
        spread = np.sqrt(np.maximum(variance, 0) + curve.noise(nearest))
        return np.asarray(np.diff(curve.chance_below(room / spread), axis=0)[0] * in_line)

    now, then = chances(curve.variance(needed)), chances(curve.variance(needed) - learned[best])
    success, gain = estimate.record.correct(now).mean(), np.mean(reachable * (then - now))
    return Advice(float(speeds[best]), float(success), float(gain))
