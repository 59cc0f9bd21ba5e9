"""The pushing task as a Gymnasium environment, with domain randomisation over a calibration.

Importing this module registers ``SimrealPush-v0``. It needs the ``gymnasium`` extra.
"""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.common.errors import InputError, needs_extra
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.policies import training_worlds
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
    """A batch of trials in training worlds: what the single and the vector environment share."""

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
        self._worlds = training_worlds.TrainingWorlds(rig, curve, count, np.random.default_rng(0))
        self._trials = TrialBatch(Target(np.zeros(count)), rig.targets, pushes)
        self.observations = gymnasium.spaces.Box(0, rig.lane.length, (2,), np.float32)
        self.actions = gymnasium.spaces.Box(rig.speeds.min, rig.speeds.max, (1,), np.float32)

    def observe(self) -> Values:
        return observation(self._trials.target.x, self._trials.box.x)

    def begin(self, which: Flags, rng: np.random.Generator) -> None:
        self._trials.restart(which, Target(self._rig.targets.draw(rng, which.sum())))
        self._worlds.redraw(which, rng)

    def push(self, action: ArrayLike, rng: np.random.Generator) -> tuple[Floats, Flags, Flags]:
        """Pushes once in each trial. Returns the rewards, which trials are over, and which hit."""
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
    """Strike a box so that it slides to a target. Each episode is one trial, in a new world.

    - **Observation:** the target's distance and the box's position down the lane, in m.
    - **Action:** the speed of the strike in m/s, clipped to the rig's limits.
    - **Reward:** at the trial's end, 1 for a hit, or else minus the miss in m. Before that, 0.

    Args:
        rig: A ``Rig``, or a bundled rig's name or a rig file's path.
        calibration: An ``Estimate``, or what ``Estimate.load`` takes. Each episode's world is drawn
            from its posterior. Without one, the world is the rig's belief.
        pushes: 1, or 2 to allow a nudge after a push that stopped short.

    Attributes:
        observation_space: A ``Box`` of shape (2,), from 0 to the lane's length.
        action_space: A ``Box`` of shape (1,), from the rig's least speed to its greatest.

    Raises:
        InputError: If the rig or the calibration cannot be loaded, the calibration is of another
            rig, or ``pushes`` is neither 1 nor 2.

    Examples:
        >>> import gymnasium
        >>> env = gymnasium.make("simreal_ros.envs:SimrealPush-v0", rig="gym")
        >>> (target, position), info = env.reset(seed=0)
        >>> speed = (2 * 9.81 * 0.25 * target) ** 0.5  # the rig believes in a friction of 0.25
        >>> observation, reward, terminated, truncated, info = env.step([speed])
        >>> reward, terminated, info
        (1.0, True, {'is_success': True})
    """

    def __init__(
        self, rig: Rig | Name = "gym", calibration: Estimate | Name | None = None, pushes: int = 1
    ) -> None:
        self._episodes = _Episodes(rig, calibration, pushes, 1)
        self.observation_space = self._episodes.observations
        self.action_space = self._episodes.actions

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Values, dict[str, Any]]:
        """Starts a trial, with a new target and a new world.

        Args:
            seed: Seeds the targets, the worlds and the noise from here on.
            options: Not used.

        Returns:
            The observation, in which the box is at 0 m; and an empty info.
        """
        super().reset(seed=seed)
        self._episodes.begin(np.ones(1, bool), self.np_random)
        return self._episodes.observe()[0], {}

    def step(self, action: Values) -> tuple[Values, float, bool, bool, dict[str, Any]]:
        """Strikes the box, and lets it slide to rest.

        Args:
            action: The speed in m/s, as an array of one element.

        Returns:
            The observation; the reward; whether the trial is over; False, as no trial is truncated;
            and an info whose ``is_success`` says whether it hit.

        Raises:
            InputError: If the action is not exactly one speed, or is NaN.
        """
        (reward,), (over,), (hit,) = self._episodes.push(action, self.np_random)
        info = {"is_success": bool(hit)}
        return self._episodes.observe()[0], float(reward), bool(over), False, info


class PushVectorEnv(VectorEnv):  # type: ignore[type-arg, unused-ignore]
    """Many ``PushEnv`` in one array operation, each with its own target and world.

    An environment whose trial is over resets on its next step. That step ignores its action, and
    gives it no reward.

    Args:
        num_envs: How many environments there are.
        rig: As for ``PushEnv``.
        calibration: As for ``PushEnv``.
        pushes: As for ``PushEnv``.

    Attributes:
        num_envs: How many environments there are.
        single_observation_space: That of one ``PushEnv``.
        single_action_space: That of one ``PushEnv``.
        observation_space: A ``Box`` of shape (num_envs, 2), in m.
        action_space: A ``Box`` of shape (num_envs, 1), in m/s.

    Raises:
        InputError: As for ``PushEnv``, or if ``num_envs`` is less than 1.

    Examples:
        >>> import gymnasium
        >>> envs = gymnasium.make_vec("simreal_ros.envs:SimrealPush-v0", 1000, rig="gym")
        >>> observations, info = envs.reset(seed=0)
        >>> speeds = (2 * 9.81 * 0.25 * observations[:, :1]) ** 0.5
        >>> observations, rewards, terminated, truncated, info = envs.step(speeds)
        >>> rewards.shape, bool(info["is_success"].mean() > 0.8)
        ((1000,), True)
    """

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
        """Starts a trial in every environment.

        Args:
            seed: Seeds the targets, the worlds and the noise of all environments from here on.
            options: Not used.

        Returns:
            The observations, a row for each environment; and an empty info.
        """
        super().reset(seed=seed)
        self._over = np.zeros(self.num_envs, bool)
        self._episodes.begin(~self._over, self.np_random)
        return self._episodes.observe(), {}

    def step(self, actions: Values) -> tuple[Values, Floats, Flags, Flags, dict[str, Any]]:
        """Strikes the box in each environment, or resets one whose trial was over.

        Args:
            actions: A speed in m/s for each environment.

        Returns:
            Arrays of the observations, the rewards, which trials are over and which were truncated
            (none); and an info. Its ``is_success`` marks the hits, and ``_is_success`` the
            environments that did not reset.

        Raises:
            InputError: If there is not exactly one speed for each environment, or one is NaN.
        """
        reward, over, hit = self._episodes.push(actions, self.np_random)
        playing = ~self._over
        self._episodes.begin(self._over, self.np_random)
        self._over = over & playing
        info = {"is_success": hit & playing, "_is_success": playing}
        truncated = np.zeros_like(playing)
        return self._episodes.observe(), reward * playing, self._over.copy(), truncated, info


gymnasium.register(
    "SimrealPush-v0", f"{__name__}:PushEnv", vector_entry_point=f"{__name__}:PushVectorEnv"
)
