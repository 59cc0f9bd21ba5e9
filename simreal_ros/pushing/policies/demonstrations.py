"""Teleoperation, and behaviour cloning from the strikes that it demonstrates."""

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, NotEnoughEvidence
from simreal_ros.pushing.policies import speed_curve
from simreal_ros.pushing.policies.base import Policy
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose, Target


class Teleop(Policy):
    """A person types the speed of each strike. ``chosen`` is the one that waits to be used."""

    name = "teleop"
    chosen: float | None = None

    def choose(self, text: str) -> None:
        """Takes a typed speed in m/s. Raises InputError unless it is within the rig's limits."""
        limits = self.rig.speeds
        try:
            speed = float(text.lower().removesuffix("m/s").replace(",", "."))
        except ValueError:
            speed = 0.0
        if not limits.min <= speed <= limits.max:
            raise InputError(f"'{text}' is not a speed from {limits.min:g} to {limits.max:g} m/s")
        self.chosen = speed

    def check_usable(self, unattended: bool) -> None:
        if unattended:
            raise InputError(
                "under teleop a person chooses every strike: it cannot practise or be frozen"
            )

    def _speed_for(self, target: Floats) -> Floats:
        speed, self.chosen = self.chosen, None  # one speed typed is good for one strike
        assert speed is not None
        return np.full_like(target, speed)


class Imitation(speed_curve.CurvePolicy):
    """Behaviour cloning: fits the speeds that a demonstrator chose for each target.

    If ``filtered``, it copies only the pushes that hit.
    """

    name, learns = "imitation", False

    def __init__(self, rig: Rig, filtered: bool = True) -> None:
        super().__init__(rig)
        self._filtered = filtered

    def check_usable(self, unattended: bool) -> None:
        if not self.samples:
            raise InputError(
                "imitation needs demonstrations: run with the policy teleop, then "
                "`simreal train RUN --policy imitation`, and give the file that it saves"
            )

    def used(self) -> int:
        """How many demonstrations it copies."""
        return len(self._demonstrations()[0])

    def _demonstrations(self) -> tuple[Floats, Floats]:
        """The targets and speeds worth copying. If none hit, the nearest miss must do."""
        speed, distance, target, _ = self._columns()
        miss = np.where(target > 0, np.abs(distance - target), np.inf)
        if not np.isfinite(miss).any():
            raise NotEnoughEvidence("imitation needs demonstrations: pushes that had a target")
        good = np.isfinite(miss)
        if self._filtered:
            hit = Target(target).is_hit(PlanarPose(distance), self.rig.targets)
            good &= hit | (miss == miss.min())
        return target[good], speed[good]

    def _train(self) -> ArrayLike:
        # A single demonstration leaves the shape open, so the simulator's breaks the tie.
        start, _ = speed_curve.trained_in_simulation(self.rig)
        penalty = np.diag(0.03**2 * speed_curve.PRIOR_SDS**-2)
        return speed_curve.fit(self.rig, *self._demonstrations(), start, penalty).weights
