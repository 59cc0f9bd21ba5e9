"""The pushing task as a Gymnasium environment, made from a rig and a calibration.

Each episode is one trial, in a world drawn from the calibration's posterior. The observation
is the target and the box's position, and the action the speed, all in SI units. The reward is 1
for a hit, and otherwise minus the miss in metres, at the trial's end.
"""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simreal_ros.arrays import Flags, Floats
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError, needs_extra
from simreal_ros.policies import simulated
from simreal_ros.policies.custom import observation

with needs_extra("gymnasium"):
    import gymnasium
    from gymnasium.vector import AutoresetMode, VectorEnv
    from gymnasium.vector.utils import batch_space

__all__ = ["PushEnv", "PushVectorEnv"]

Name = str | os.PathLike[str]
Values = NDArray[np.float32]


class _Trials:
    """So many trials at once."""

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
        self._pushes = pushes
        self._worlds = simulated.Worlds(rig, calibration, count, np.random.default_rng(0))
        self._target, self._position, self._made = np.zeros((3, count))
        self.observations = gymnasium.spaces.Box(0, rig.lane.length, (2,), np.float32)
        self.actions = gymnasium.spaces.Box(rig.speeds.min, rig.speeds.max, (1,), np.float32)

    def observe(self) -> Values:
        return observation(self._target, self._position)

    def begin(self, which: Flags, rng: np.random.Generator) -> None:
        targets = self._rig.targets
        self._target[which] = targets.draw(rng, which.sum())
        self._position[which] = self._made[which] = 0
        self._worlds.redraw(which, rng)

    def push(self, action: ArrayLike, rng: np.random.Generator) -> tuple[Floats, Flags, Flags]:
        """The rewards, which trials are over, and which hit."""
        rig, speed = self._rig, np.asarray(action, dtype=float).ravel()
        if speed.shape != self._target.shape or np.isnan(speed).any():
            raise InputError(f"the action must be one speed for each environment, not {action!r}")
        slid = self._worlds.push(rig.speeds.clip(speed), rng)
        self._position = np.minimum(self._position + slid, rig.lane.length)
        self._made += 1
        miss = self._position - self._target
        hit = np.abs(miss) <= rig.targets.tolerance
        over = hit | (miss > 0) | (self._made >= self._pushes)
        return np.where(hit, 1.0, -np.abs(miss) * over), over, hit


class PushEnv(gymnasium.Env[Values, Values]):
    """Without a ``calibration``, the world is the rig's belief. ``pushes`` of 2 allows a nudge."""

    def __init__(
        self, rig: Rig | Name = "gym", calibration: Estimate | Name | None = None, pushes: int = 1
    ) -> None:
        self._trials = _Trials(rig, calibration, pushes, 1)
        self.observation_space, self.action_space = self._trials.observations, self._trials.actions

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Values, dict[str, Any]]:
        super().reset(seed=seed)
        self._trials.begin(np.ones(1, bool), self.np_random)
        return self._trials.observe()[0], {}

    def step(self, action: Values) -> tuple[Values, float, bool, bool, dict[str, Any]]:
        (reward,), (over,), (hit,) = self._trials.push(action, self.np_random)
        info = {"is_success": bool(hit)}
        return self._trials.observe()[0], float(reward), bool(over), False, info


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
        self.num_envs, self._trials = num_envs, _Trials(rig, calibration, pushes, num_envs)
        self.single_observation_space = self._trials.observations
        self.single_action_space = self._trials.actions
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._over = np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Values, dict[str, Any]]:
        super().reset(seed=seed)
        self._over = np.zeros(self.num_envs, bool)
        self._trials.begin(~self._over, self.np_random)
        return self._trials.observe(), {}

    def step(self, actions: Values) -> tuple[Values, Floats, Flags, Flags, dict[str, Any]]:
        reward, over, hit = self._trials.push(actions, self.np_random)
        playing = ~self._over
        self._trials.begin(self._over, self.np_random)
        self._over = over & playing
        info = {"is_success": hit & playing, "_is_success": playing}
        return self._trials.observe(), reward * playing, self._over.copy(), playing & False, info


gymnasium.register(
    "SimrealPush-v0", f"{__name__}:PushEnv", vector_entry_point=f"{__name__}:PushVectorEnv"
)
