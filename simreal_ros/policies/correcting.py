"""Strike, look, and push the box slowly onto the target if it missed."""

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.errors import InputError
from simreal_ros.policies.calibrated import Calibrated
from simreal_ros.records.push import Push
from simreal_ros.task.action import Action
from simreal_ros.task.pose import PlanarPose
from simreal_ros.task.pushing.workspace import Workspace
from simreal_ros.task.target import Target


class Correcting(Calibrated):
    """The weights count its slow pushes: those that hit, and all of them."""

    name, size = "correcting", 2
    corrects, refits = True, False

    def act(self, target: Target, box: PlanarPose, step: int) -> Action:
        raise InputError(
            f"the policy '{self.name}' pushes by contact, which this simulation lacks. Judge it "
            f"with `simreal run --backend mujoco --policy {self.name} --gate RATE`"
        )

    def strike_for(self, target: Target, box: PlanarPose) -> Action:
        """Toward a target beyond the rig's own, it strikes only as far as it is known to."""
        near, far = self.rig.targets.min, self.rig.targets.max
        return super().act(Target(np.clip(target.x, near, far), target.y), box, 1)

    def reaches(self, target: Target) -> bool:
        return Workspace.of(self.rig).holds(float(target.x), float(target.y))

    def forecast(self, action: Action, target: Target, box: PlanarPose, step: int) -> float:
        by_strike = super().forecast(action, target, box, step)
        return by_strike + (1 - by_strike) * self.correction_chance() * self.reaches(target)

    def correction_chance(self) -> float:
        """Laplace's rule of succession."""
        hits, count = self.weights
        return float((hits + 1) / (count + 2))

    def learn(self, push: Push) -> None:
        super().learn(push)
        if push.step > 1 and push.success is not None:
            self.weights = np.add(self.weights, [push.success, 1])

    def _train(self) -> ArrayLike:
        return [0, 0]
