"""A two-step policy that maximises the expected success: aim short, look, nudge.

A push that overshoots cannot be mended, and one that falls short can. How short to aim is worked
out for each target from the calibrator's predictive spread. The nudge has a model of its own,
because an arm that follows through on so slow a blow may carry the box: it slides ``offset`` plus
``scale`` times what the calibrator would predict.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.planning.strike import check_nudging, nudge_follow_through
from simreal_ros.pushing.policies.base import Policy
from simreal_ros.pushing.rig import Rig

_KNOTS = 25  # targets for which the aim is worked out
_SHORTFALLS = 0.4 * np.linspace(0, 1, 28) ** 1.5  # as fractions of the target
_GAPS = np.linspace(0, 1, 40) ** 3  # where the first push may leave the box, from near to far
_LATEST_NUDGES = 100
_CLEAN_BLOW = 0.7  # the prior chance that a nudge slides as any other push does
_BELIEF_WEIGHT = 10  # the weight of the rig's believed noise, in pushes
_OUTLIER_SDS = 3.0  # standard deviations


class TwoPush(Policy):
    """Aims short, looks where the box stopped, and nudges it onto the target.

    The first seven weights are the nudge's offset, scale, sensor noise and 2 by 2 covariance. Then
    come, for each of a row of targets, the fraction by which to aim short and the chance of
    success.
    """

    name, size, pushes = "two_push", 7 + 2 * _KNOTS, 2

    def __init__(self, rig: Rig) -> None:
        check_nudging(rig)
        super().__init__(rig)

    def nudge_for(self, target: ArrayLike, position: ArrayLike) -> Floats:
        return self._nudge_speed(self.weights, np.subtract(target, position))

    def _chance(self, target: ArrayLike, speed: ArrayLike) -> Floats:
        return np.asarray(self._plan(target)[1])

    def _nudge_chance(self, target: float, position: float, speed: float) -> Floats:
        return self._nudge_success(self.weights, np.asarray(target - position))

    def practice_speed(self, rng: np.random.Generator, position: float) -> float:
        """Strikes over the range of targets, and nudges by a few tolerances from each stop."""
        targets = self.rig.targets
        if position:
            aim = targets.tolerance * rng.uniform(2, 4)
        elif (made := self.estimate.pushes) < 2:
            # The ends of the range teach the most. The near one comes first, as the safer.
            aim = (targets.min, targets.max)[made]
        else:  # only a nudge from there shows whether nudges work on a part of the lane
            aim = targets.min + (targets.max - targets.min) * _bisecting(made - 1)
        return float(self.rig.speeds.clip(self.estimate.speed_for(aim)))

    def _speed_for(self, target: Floats) -> Floats:
        return np.asarray(self.estimate.speed_for(target * (1 - self._plan(target)[0])))

    def _plan(self, target: ArrayLike) -> Floats:
        """The shortfall and the chance at the nearest knot: a blend of good aims may be bad."""
        targets = self.rig.targets
        knot = np.interp(
            np.asarray(target, dtype=float), [targets.min, targets.max], [0, _KNOTS - 1]
        )
        return self.weights[7:].reshape(2, _KNOTS)[:, np.rint(knot).astype(int)]

    def _train(self) -> ArrayLike:
        rig, estimate, nudge = self.rig, self._cautious_estimate(), self._fit_nudges()
        targets = np.linspace(rig.targets.min, rig.targets.max, _KNOTS)[:, None]
        speeds = self.rig.speeds.clip(estimate.speed_for(targets * (1 - _SHORTFALLS)))
        # Bands in which the box may stop: first the target's, then ever shorter ones.
        tolerance = rig.targets.tolerance
        gaps = tolerance + np.maximum(targets - tolerance, 0) * _GAPS
        edges = targets - np.column_stack([np.full(_KNOTS, -tolerance), gaps])
        shorter = estimate.chance_below(speeds[..., None], edges[:, None, :])
        mended = self._nudge_success(nudge, (gaps[:, 1:] + gaps[:, :-1]) / 2)
        worth = np.column_stack([np.ones(_KNOTS), mended])
        success = np.einsum("tab,tb->ta", -np.diff(shorter), worth)
        return [*nudge, *_SHORTFALLS[success.argmax(axis=1)], *success.max(axis=1)]

    def _cautious_estimate(self) -> Estimate:
        """A few pushes may agree by luck, and an aim that trusts them overshoots.

        So the noise is taken to be no less than the rig believes, until many have shown it.
        """
        rig, estimate, curve = self.rig, self.estimate, self.estimate.planning_curve
        middle = rig.targets.middle
        believed = float(rig.believed_variance(middle))
        weight = _BELIEF_WEIGHT / (_BELIEF_WEIGHT + estimate.pushes)
        factor = 1 + weight * max(believed / float(curve.noise(middle)) - 1, 0)
        wider = replace(
            curve,
            scatter=curve.scatter * factor**0.5,
            sensor_noise=curve.sensor_noise * factor**0.5,
            covariance=np.multiply(curve.covariance, factor).tolist(),
        )
        return replace(estimate, informative_curve=wider)

    def _fit_nudges(self) -> Floats:
        """Bayesian regression, averaged over a clean blow and one that carries the box."""
        rig, curve = self.rig, self.estimate.planning_curve
        speed, distance, _, start = self._columns()
        speed, distance = speed[start > 0][-_LATEST_NUDGES:], distance[start > 0][-_LATEST_NUDGES:]
        typical = 3 * rig.targets.tolerance
        # The box was measured before the nudge as well as after it.
        sensor = max(curve.sensor_noise, rig.believed_sensor_noise, 1e-4)
        noise = 2 * sensor**2 + (curve.scatter * typical) ** 2
        variance = float(curve.variance(self.estimate.speed_for(typical)))
        carry = nudge_follow_through(rig) / 2
        priors = [
            (_CLEAN_BLOW, np.array([0, 1.0]), np.diag([1e-8, variance])),
            (1 - _CLEAN_BLOW, np.array([carry, 1.0]), np.diag([carry**2, variance + 0.25**2])),
        ]
        basis = np.column_stack([np.ones(len(speed)), self.estimate.predict(speed).mean])
        if len(speed) > 2:
            excess = distance - basis[:, 1]
            sound = np.abs(excess - np.sort(excess)[len(excess) // 2]) < _OUTLIER_SDS * noise**0.5
            basis, distance = basis[sound], distance[sound]

        scores, means, covariances = [], [], []
        for weight, mean, covariance in priors:
            spread = basis @ covariance @ basis.T + noise * np.eye(len(distance))
            error = distance - basis @ mean
            kalman_gain = np.linalg.solve(spread, basis @ covariance).T
            misfit = error @ np.linalg.solve(spread, error) + np.linalg.slogdet(spread)[1]
            scores.append(np.log(weight) - misfit / 2)
            means.append(mean + kalman_gain @ error)
            covariances.append(covariance - kalman_gain @ basis @ covariance)
        probabilities = np.exp(np.array(scores) - max(scores))
        probabilities /= probabilities.sum()
        mean = probabilities @ means
        apart = np.array(means) - mean
        covariance = np.tensordot(probabilities, covariances, 1) + (probabilities * apart.T) @ apart
        return np.array([mean[0], max(mean[1], 0.1), sensor, *covariance.ravel()])

    def _nudge_speed(self, nudge: Floats, gap: Floats) -> Floats:
        offset, scale = nudge[:2]
        return self.rig.speeds.clip(
            self.estimate.speed_for(np.maximum((gap - offset) / scale, 1e-4))
        )

    def _nudge_success(self, nudge: Floats, gap: Floats) -> Floats:
        """The probability that a nudge across ``gap`` (m) ends within the tolerance."""
        offset, scale, sensor, of_offset, shared, _, of_scale = nudge[:7]
        plain = self.estimate.predict(self._nudge_speed(nudge, gap)).mean
        variance = of_offset + plain * (2 * shared + plain * of_scale)
        spread = np.sqrt(
            variance + 2 * sensor**2 + (self.estimate.planning_curve.scatter * gap) ** 2
        )
        error, tolerance = offset + scale * plain - gap, self.rig.targets.tolerance
        curve = self.estimate.planning_curve  # the believed noise adds degrees of freedom
        below = replace(curve, dof=curve.dof + _BELIEF_WEIGHT / 2).chance_below
        return below((tolerance - error) / spread) - below((-tolerance - error) / spread)


def _bisecting(count: int) -> float:
    """Van der Corput's sequence: 1/2, 1/4, 3/4, 1/8... Each is the farthest from those before."""
    return int(f"{count:b}"[::-1], 2) / (1 << count.bit_length())
