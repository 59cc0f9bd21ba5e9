"""The pushing task as a Gymnasium environment, made from a rig and a calibration.

Each episode is one trial, in a world drawn from the calibration's posterior. The observation
is the target and the box's position, and the action the speed, all in SI units. The reward is 1
for a hit, and otherwise minus the miss in metres, at the trial's end.
"""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.common.errors import InputError, needs_extra
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.policies import speed_curve
from simreal_ros.pushing.policies.custom import observation
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import Action, PlanarPose, Target
from simreal_ros.pushing.trials.batch import TrialBatch

with needs_extra("gymnasium"):
    import gymnasium
    from gymnasium.vector import AutoresetMode, VectorEnv
    from gymnasium.vector.utils import batch_space

__all__ = ["PushEnv", "PushVectorEnv"]

Name = str | os.PathLike[str]
Values = NDArray[np.float32]


class _Episodes:
    """What the single and the vector environment share."""

    def __init__(
        self, rig: Rig | Name, calibration: Estimate | Name | None, pushes: int, count: int
    ) -> None:
        self._rig = rig = rig if isinstance(rig, Rig) else Rig.load(rig)
        if calibration is not None and not isinstance(calibration, Estimate):
            calibration = Estimate.load(calibration)
        if calibration:
            calibration.check_rig(rig)
        if pushes not in (1, 2) or count < 1:
            raise InputError(
                f"'pushes' is {pushes} and 'num_envs' {count}: use 1 or 2, and 1 or more"
            )
        curve = calibration.effective_curve if calibration else None
        self._worlds = speed_curve.TrainingWorlds(rig, curve, count, np.random.default_rng(0))
        self._trials = TrialBatch(Target(np.zeros(count)), rig.targets, pushes)
        self.observations = gymnasium.spaces.Box(0, rig.lane.length, (2,), np.float32)
        self.actions = gymnasium.spaces.Box(rig.speeds.min, rig.speeds.max, (1,), np.float32)

    def observe(self) -> Values:
        return observation(self._trials.target.x, self._trials.box.x)

    def begin(self, which: Flags, rng: np.random.Generator) -> None:
        self._trials.restart(which, Target(self._rig.targets.draw(rng, which.sum())))
        self._worlds.redraw(which, rng)

    def push(self, action: ArrayLike, rng: np.random.Generator) -> tuple[Floats, Flags, Flags]:
        """The rewards, which trials are over, and which hit."""
        rig, speed = self._rig, np.asarray(action, dtype=float).ravel()
        if speed.shape != self._trials.target.x.shape or np.isnan(speed).any():
            raise InputError(f"the action must be one speed for each environment, not {action!r}")

        def slide(action: Action, box: PlanarPose, _: object) -> PlanarPose:
            slid = self._worlds.push(action.speed, rng)
            return PlanarPose(np.minimum(box.x + slid, rig.lane.length))

        trials = self._trials.step(Action(rig.speeds.clip(speed)), slide)
        miss, over, hit = np.abs(trials.box.x - trials.target.x), trials.over, trials.hits
        return np.where(hit, 1.0, -miss * over), over, hit


class PushEnv(gymnasium.Env[Values, Values]):
    """Without a ``calibration``, the world is the rig's belief. ``pushes`` of 2 allows a nudge."""

    def __init__(
        self, rig: Rig | Name = "gym", calibration: Estimate | Name | None = None, pushes: int = 1
    ) -> None:
        self._episodes = _Episodes(rig, calibration, pushes, 1)
        self.observation_space, self.action_space = (
            self._episodes.observations,
            self._episodes.actions,
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Values, dict[str, Any]]:
        super().reset(seed=seed)
        self._episodes.begin(np.ones(1, bool), self.np_random)
        return self._episodes.observe()[0], {}

    def step(self, action: Values) -> tuple[Values, float, bool, bool, dict[str, Any]]:
        (reward,), (over,), (hit,) = self._episodes.push(action, self.np_random)
        info = {"is_success": bool(hit)}
        return self._episodes.observe()[0], float(reward), bool(over), False, info


class PushVectorEnv(VectorEnv):  # type: ignore[type-arg, unused-ignore]
    """``num_envs`` of the same in one array operation. A finished one resets on its next step."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        rig: Rig | Name = "gym",
        calibration: Estimate | Name | None = None,
        pushes: int = 1,
    ) -> None:
        self.num_envs, self._episodes = num_envs, _Episodes(rig, calibration, pushes, num_envs)
        self.single_observation_space = self._episodes.observations
        self.single_action_space = self._episodes.actions
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._over = np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Values, dict[str, Any]]:
        super().reset(seed=seed)
        self._over = np.zeros(self.num_envs, bool)
        self._episodes.begin(~self._over, self.np_random)
        return self._episodes.observe(), {}

    def step(self, actions: Values) -> tuple[Values, Floats, Flags, Flags, dict[str, Any]]:
        reward, over, hit = self._episodes.push(actions, self.np_random)
        playing = ~self._over
        self._episodes.begin(self._over, self.np_random)
        self._over = over & playing
        info = {"is_success": hit & playing, "_is_success": playing}
        return self._episodes.observe(), reward * playing, self._over.copy(), playing & False, info


gymnasium.register(
    "SimrealPush-v0", f"{__name__}:PushEnv", vector_entry_point=f"{__name__}:PushVectorEnv"
)
