"""The policies that aim by system identification: they invert the calibrator's estimate.

Before any push, that estimate is the rig's belief.
"""

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.estimation import experiment_design
from simreal_ros.pushing.estimation.curve import powers
from simreal_ros.pushing.policies import speed_curve, training_worlds
from simreal_ros.pushing.policies.base import Declined, Policy
from simreal_ros.pushing.records.push import Push
from simreal_ros.pushing.task import Action, PlanarPose, Target
from simreal_ros.task.pushing.workspace import Workspace

_INFORMATIVE_PUSHES = 3  # as many as the curve has coefficients


class Calibrated(Policy):
    """Strikes at the speed that the calibrator's latest estimate gives for the target."""

    name = "calibrated"

    def check(self, target: float) -> None:
        """Declines a target that not even the nearest speed within the limits might hit."""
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
        """Makes the most informative pushes first, and then ones all over the range of targets.

        The former keep to a few speeds, and would never show that the model is wrong between them.
        """
        estimate, targets = self.estimate, self.rig.targets
        if estimate.pushes >= _INFORMATIVE_PUSHES:
            speed = float(self.speed_for(self._spread(len(self.samples), targets.min, targets.max)))
            if estimate.predict(speed).high <= self.rig.lane.length:
                return speed
        return experiment_design.advise(estimate, self.rig).speed

    def _speed_for(self, target: Floats) -> Floats:
        return np.asarray(self.estimate.speed_for(target))


class CalibratedRandomized(speed_curve.CurvePolicy, Calibrated):
    """Calibrates, then trains a speed curve on worlds drawn from the posterior."""

    name = "calibrated_randomized"

    def _train(self) -> ArrayLike:
        rig, rng, estimate = self.rig, np.random.default_rng(0), self.estimate
        speed = estimate.speed_for(training_worlds.near_targets(rig))
        curve = estimate.planning_curve if estimate.pushes else None
        worlds = training_worlds.TrainingWorlds(rig, curve, len(speed), rng)
        distance = worlds.push(speed, rng)
        # The speeds were chosen and the distances are noisy. Fitting the first to the second
        # would flatten the curve, so each speed is paired with its typical distance.
        by_speed = powers(np.log(speed))
        typical = by_speed @ speed_curve.least_squares(by_speed, np.log(distance))
        basis = speed_curve.features(rig, np.exp(typical))
        return speed_curve.least_squares(basis, np.log(speed))


class Correcting(Calibrated):
    """Strikes, looks, and pushes the box slowly onto the target if it missed.

    The two weights count its slow pushes: those that hit, and all of them.
    """

    name, size = "correcting", 2
    corrects, refits = True, False

    def act(self, target: Target, box: PlanarPose, step: int) -> Action:
        """Raises InputError: a simulation that asks for strikes alone cannot play this policy."""
        raise InputError(
            f"the policy '{self.name}' pushes by contact, which this simulation lacks. Judge it "
            f"with `simreal run --backend mujoco --policy {self.name} --gate RATE`"
        )

    def strike_for(self, target: Target, box: PlanarPose) -> Action:
        """The opening strike. It goes no farther or nearer than the rig's own targets do."""
        near, far = self.rig.targets.min, self.rig.targets.max
        return super().act(Target(np.clip(target.x, near, far), target.y), box, 1)

    def reaches(self, target: Target) -> bool:
        return Workspace.of(self.rig).holds(float(target.x), float(target.y))

    def forecast(self, action: Action, target: Target, box: PlanarPose, step: int) -> float:
        """The chance that the strike hits, or else that the slow push after it does."""
        by_strike = super().forecast(action, target, box, step)
        return by_strike + (1 - by_strike) * self.correction_chance() * self.reaches(target)

    def correction_chance(self) -> float:
        """The probability that a slow push hits, by Laplace's rule of succession."""
        hits, count = self.weights
        return float((hits + 1) / (count + 2))

    def learn(self, push: Push) -> None:
        super().learn(push)
        if push.step > 1 and push.success is not None:
            self.weights = np.add(self.weights, [push.success, 1])

    def _train(self) -> ArrayLike:
        return [0, 0]
