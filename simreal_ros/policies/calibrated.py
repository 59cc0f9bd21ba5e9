"""The policies that go by the calibrator. Before any push, its estimate is the rig's belief."""

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arrays import Floats
from simreal_ros.calibration import next_push
from simreal_ros.calibration.curve import powers
from simreal_ros.policies import simulated, speed_curve
from simreal_ros.policies.base import Declined, Policy

_INFORMATIVE_PUSHES = 3  # as many as the curve has coefficients


class Calibrated(Policy):
    """Inverts the calibrator's latest estimate."""

    name = "calibrated"

    def check(self, target: float) -> None:
        """The nearest speed within the limits will do, if that might still hit."""
        limits, tolerance = self.rig.speeds, self.rig.targets.tolerance
        wanted = self.estimate.speed_for(target)
        if not limits.min <= wanted <= limits.max:
            expected = self.estimate.predict(self.rig.speeds.clip(wanted))
            if not expected.low - tolerance <= target <= expected.high + tolerance:
                raise Declined(
                    f"the target at {target:.3f} m is out of reach: it needs {wanted:.2f} m/s, "
                    f"and the rig's speeds are {limits.min:g} to {limits.max:g} m/s"
                )

    def practice_speed(self, rng: np.random.Generator, position: float) -> float:
        """The most informative pushes come first, and then ones all over the range of targets.

        The former keep to a few speeds, and would never show that the model is wrong between them.
        """
        estimate, targets = self.estimate, self.rig.targets
        if estimate.pushes >= _INFORMATIVE_PUSHES:
            speed = float(self.speed_for(self._spread(len(self.samples), targets.min, targets.max)))
            if estimate.predict(speed).high <= self.rig.lane.length:
                return speed
        return next_push.advise(estimate, self.rig).speed

    def _speed_for(self, target: Floats) -> Floats:
        return np.asarray(self.estimate.speed_for(target))


class CalibratedRandomized(speed_curve.CurvePolicy, Calibrated):
    """Calibrates, then trains on worlds drawn from what remains uncertain."""

    name = "calibrated_randomized"

    def _train(self) -> ArrayLike:
        rig, rng, estimate = self.rig, np.random.default_rng(0), self.estimate
        speed = estimate.speed_for(speed_curve.near_targets(rig))
        curve = estimate.planning_curve if estimate.pushes else None
        worlds = simulated.Worlds(rig, curve, len(speed), rng)
        distance = worlds.push(speed, rng)
        # The speeds were chosen and the distances are noisy. Fitting the first to the second
        # would flatten the curve, so each speed is paired with its typical distance.
        by_speed = powers(np.log(speed))
        typical = by_speed @ speed_curve.least_squares(by_speed, np.log(distance))
        basis = speed_curve.features(rig, np.exp(typical))
        return speed_curve.least_squares(basis, np.log(speed))
