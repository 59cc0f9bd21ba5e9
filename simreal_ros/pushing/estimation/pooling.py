"""Random-effects meta-analysis of many robots' calibrations, to give a new robot a prior.

The curves' coefficients are taken one by one, with a random effect for the robot (DerSimonian and
Laird's estimate). The prior for a new robot is the fleet's mean, with the spread between robots as
its variance. So it inherits what they share, and none of what sets one apart. A robot that the
others predict badly, by a leave-one-out t-test, is named and left out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.pushing.estimation.curve import Curve, shift

# What is compared: the level, slope and bend of the effective friction, and the log of the noise.
_TRAITS = ("friction", "speed_dependence", "bend", "scatter")
# The prior standard deviation between robots of each, and its weight in robots.
_PRIOR_SDS, _PRIOR_WEIGHT = np.array([0.05, 0.02, 0.005, 0.3]), 2
# The chance that a fleet of like robots has one named, for each trait.
_FALSE_ALARM = np.array([0.035, 0.005, 0.005, 0.005])
_FEWEST_TO_TEST = 3  # robots


@dataclass(frozen=True)
class Pool:
    """What a fleet's robots have in common.

    Attributes:
        prior: The effective friction to expect of a new robot.
        spread: The relative standard deviation of the friction from robot to robot.
        unlike: For each robot that was left out, by its index, the trait that sets it apart.
    """

    prior: Curve
    spread: float
    unlike: dict[int, str]


def pool(curves: Sequence[Curve], length: float) -> Pool:
    """Pools the robots' effective frictions. ``length`` is that of a typical slide, in m."""
    speed = math.exp(np.median([math.log(curve.speed) for curve in curves]))
    traits = np.array([_traits(curve, speed, length) for curve in curves])
    values, variances = traits.transpose(1, 0, 2)
    kept, unlike = np.ones(len(curves), bool), dict[int, str]()
    while kept.sum() >= max(_FEWEST_TO_TEST, len(curves) / 2 + 1):
        if (odd := _oddest(values, variances, kept)) is None:
            break
        kept[odd[0]], unlike[odd[0]] = False, _TRAITS[odd[1]]

    mean, between, of_mean = _random_effects(values[kept], variances[kept])
    alike = [curve for curve, inside in zip(curves, kept, strict=True) if inside]
    typical = alike[int(np.argsort(values[kept, -1])[len(alike) // 2])]
    prior = replace(
        typical,
        speed=speed,
        coefficients=mean[:3].tolist(),
        covariance=np.diag((between + of_mean)[:3]).tolist(),
        dof=float(len(alike) - 1 + _PRIOR_WEIGHT),
        wear=0.0,
        pooled=True,
    )
    return Pool(prior, math.sqrt(between[0]), unlike)


def _traits(curve: Curve, speed: float, length: float) -> tuple[Floats, Floats]:
    """A curve's value for each of ``_TRAITS``, about the common ``speed``; and their variances."""
    move = shift(math.log(curve.speed / speed)).T
    inflation = 1 + 2 / curve.dof  # a t is wider than its scale
    return (
        np.append(move @ curve.coefficients, math.log(curve.noise(length)) / 2),
        np.append(inflation * np.diag(move @ curve.covariance @ move.T), 1 / curve.dof),
    )


def _random_effects(values: Floats, variances: Floats) -> tuple[Floats, Floats, Floats]:
    """For each trait: the mean, the variance between robots, and the variance of the mean."""
    weights, dof = 1 / (variances + (_PRIOR_SDS / 5) ** 2), len(values) - 1
    total = weights.sum(axis=0)
    misfit = (weights * (values - (weights * values).sum(axis=0) / total) ** 2).sum(axis=0)
    scale = np.maximum(total - (weights**2).sum(axis=0) / total, 1e-12)
    seen = np.maximum((misfit - dof) / scale + (_PRIOR_SDS / 5) ** 2, 0)
    between = (dof * seen + _PRIOR_WEIGHT * _PRIOR_SDS**2) / (dof + _PRIOR_WEIGHT)
    weights = 1 / (variances + between)
    return (weights * values).sum(axis=0) / weights.sum(axis=0), between, 1 / weights.sum(axis=0)


def _oddest(values: Floats, variances: Floats, kept: Flags) -> tuple[int, int] | None:
    """The robot and the trait that the others predict worst, if that is beyond chance."""
    from scipy.special import stdtr

    indices, worst, found = np.flatnonzero(kept), 1.0, None
    for trait in range(len(_TRAITS)):
        apart = np.abs(values[indices, trait] - np.median(values[indices, trait]))
        order = indices[
            np.argsort(apart / np.sqrt(variances[indices, trait] + _PRIOR_SDS[trait] ** 2))
        ]
        robot, others = order[-1], order[:-1]
        mean, between, of_mean = (
            x[trait] for x in _random_effects(values[others], variances[others])
        )
        score = abs(values[robot, trait] - mean) / math.sqrt(
            between + of_mean + variances[robot, trait]
        )
        chance = 2 * len(indices) * stdtr(len(others) - 1 + _PRIOR_WEIGHT, -score)
        if chance / _FALSE_ALARM[trait] < worst:
            worst, found = chance / _FALSE_ALARM[trait], (int(robot), trait)
    return found
