"""Plays a user's policy in their environment, on given values of a corrected model."""

import functools
import math
import numbers
import random
import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

from simreal_ros.common import user_code
from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, needs_extra
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.parameters import Values
from simreal_ros.sysid.correction import Correction
from simreal_ros.transfer import policies
from simreal_ros.transfer.environment import CorrectedEnv, held_by

with needs_extra("gymnasium"):
    import gymnasium

RETURN, SUCCESS, TERMINATED, STEPS = "return", "success", "terminated", "steps"
_SUCCESS_KEYS = ("is_success", "success")
_MOST_STEPS = 100_000
_MARGIN, _FASTER = 0.1, 1.25  # of a joint's recorded travel; times its recorded speed
_LEAST_MARGIN, _LEAST_SPEED = 0.02, 0.1  # rad, and rad/s. A slide's are a tenth, in m.
_playing = threading.Lock()  # a Dask worker's threads share the environment, and NumPy's seed


@dataclass(frozen=True)
class EnvSetup:
    """Where episodes are played.

    Attributes:
        folder: That of the correction.
        env: ``module:name`` of what makes the environment.
        steps: After how many an episode is cut off. None leaves that to the environment.
        pd: As ``CorrectedEnv`` takes it.
        run: Tells one command's episodes from another's, whose files may have been different.
    """

    folder: Path
    env: str
    steps: int | None
    pd: bool
    run: str


class EpisodeResult(NamedTuple):
    """How an episode went.

    Attributes:
        metrics: Its return, its steps, whether it ``terminated`` and, if the environment says, its
            ``success``. Any other number in the steps' ``info`` has its mean here.
        beyond: By joint and by "position" or "speed", the steps in which that went unrecorded ways.
        diverged: Whether the physics did, after which MuJoCo starts it again.
    """

    metrics: dict[str, float]
    beyond: Counter[tuple[str, str]]
    diverged: bool


@dataclass(frozen=True)
class Episodes:
    """A task for ``workers.run``: an episode for each seed, all on one set of values."""

    setup: EnvSetup
    policy: str
    values: Values
    actuators: bool
    seeds: Sequence[int]

    def run(self) -> list[EpisodeResult]:
        """Raises an InputError that names the policy or the environment, if one of them fails."""
        with _playing, mjcf.silenced():
            fit, env = _opened(self.setup)
            env.use(fit.with_values(self.values, actuators=self.actuators))
            return [self._episode(env, seed) for seed in self.seeds]

    def _episode(self, env: CorrectedEnv, seed: int) -> EpisodeResult:
        theirs = f"the environment '{self.setup.env}' failed", f"the policy '{self.policy}' failed"
        begin = _policy(self.policy, self.setup.run)
        random.seed(seed)
        np.random.seed(seed)
        with user_code.blaming(f"{theirs[0]} in reset"):
            observation, _ = env.reset(seed=seed)
        with user_code.blaming(theirs[1]):
            act = begin()
        data = held_by(env, mujoco.MjData)
        unstable = data.warning[mujoco.mjtWarning.mjWARN_BADQACC]
        earlier, total, reported, states = unstable.number, 0.0, defaultdict(list), []
        for _ in range(self.setup.steps or _MOST_STEPS):
            with user_code.blaming(theirs[1]):
                action = _checked(act(observation), env.action_space)
            with user_code.blaming(f"{theirs[0]} in step"):
                observation, reward, terminated, truncated, info = env.step(action)
                total += float(reward)
                for key, value in info.items():
                    if isinstance(value, numbers.Real | np.bool_):
                        reported[SUCCESS if key in _SUCCESS_KEYS else str(key)].append(float(value))
                if not math.isfinite(total):
                    raise InputError(f"it gave a reward of {reward}")
            states.append(np.concatenate((data.qpos, data.qvel)))
            if terminated or truncated:
                break
        else:
            if not self.setup.steps:
                raise InputError(f"an episode has not ended in {_MOST_STEPS:,} steps: give --steps")
        own = {RETURN: total, STEPS: float(len(states)), TERMINATED: float(bool(terminated))}
        if SUCCESS in reported:
            own[SUCCESS] = float(reported.pop(SUCCESS)[-1] == 1)
        for key, each in reported.items():
            if math.isfinite(mean := sum(each) / len(each)):
                own[f"info.{key}" if key in own else key] = mean
        return EpisodeResult(
            own, _beyond(env, np.array(states), len(data.qpos)), unstable.number > earlier
        )


@functools.lru_cache(1)
def _opened(setup: EnvSetup) -> tuple[Correction, CorrectedEnv]:
    fit, make = Correction.load(setup.folder), user_code.find(setup.env, "environment")
    with user_code.blaming(f"the environment '{setup.env}' cannot be made without arguments"):
        env = make()
    if isinstance(env, CorrectedEnv):
        raise InputError(f"'{setup.env}' must make your own environment, without CorrectedEnv")
    return fit, CorrectedEnv(env, fit, randomise=False, pd=setup.pd)


@functools.lru_cache
def _policy(name: str, run: str) -> Any:
    return policies.load(name)


def _checked(action: Any, space: gymnasium.Space[Any]) -> Any:
    """An action in its space's shape. A batch of one, as a network gives, counts as one."""
    if space.shape is None:  # such as a dict of spaces
        return action
    if action is None:
        raise InputError("it returned None")
    found = np.asarray(action, float)
    if found.squeeze().shape != tuple(size for size in space.shape if size != 1):
        raise InputError(f"its action has the shape {found.shape}, and must have {space.shape}")
    if not np.isfinite(found).all():
        raise InputError(f"its action is not finite: {found}")
    typed = found.reshape(space.shape).astype(space.dtype)
    if not (isinstance(space, gymnasium.spaces.Box) or (typed == found).all()):
        raise InputError(f"its action is {found}, and must be of whole numbers")
    return typed if space.shape else typed[()]


def _beyond(env: CorrectedEnv, states: Floats, positions: int) -> Counter[tuple[str, str]]:
    counts = Counter[tuple[str, str]]()
    for name, logged in env.correction.joints.items():
        joint = env.joint(name)
        turns = joint.type[0] == mjcf.HINGE
        off = states[:, joint.qposadr[0]] - (logged.low + logged.high) / 2
        if turns and not joint.limited[0]:
            off = (off + math.pi) % math.tau - math.pi
        travel, scale = logged.high - logged.low, 1 if turns else 0.1
        reach = travel / 2 + max(_MARGIN * travel, _LEAST_MARGIN * scale)
        fastest = max(_FASTER * logged.speed, _LEAST_SPEED * scale)
        counts[name, "position"] = int((np.abs(off) > reach).sum())
        counts[name, "speed"] = int(
            (np.abs(states[:, positions + joint.dofadr[0]]) > fastest).sum()
        )
    return +counts
