"""A Gymnasium wrapper that puts a user's own MuJoCo environment on a corrected model."""

import os
import weakref
from typing import Any, NoReturn

import mujoco
import numpy as np

from simreal_ros.common.errors import InputError, needs_extra
from simreal_ros.engines.actuator_model import ActuatorModel
from simreal_ros.engines.mujoco import actuation
from simreal_ros.engines.mujoco.transplant import Transplant
from simreal_ros.engines.parameters import DELAY
from simreal_ros.engines.simulator import PdLoop
from simreal_ros.sysid.correction import Correction

with needs_extra("gymnasium"):
    import gymnasium

_PROBES = 4  # draws, which show what any draw changes
_wrapped: "weakref.WeakValueDictionary[int, mujoco.MjModel]" = weakref.WeakValueDictionary()


class CorrectedEnv(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Runs a MuJoCo environment on a corrected model, with its delay, offsets and actuator model.

    The environment needs no change. It may load the model as it came or the corrected file, alone
    or in a larger scene, and must keep its ``MjModel`` in an attribute. That model is changed in
    place. Its joints' positions and commands become those of the robot's encoders.

    Args:
        env: The environment.
        correction: A ``Correction``, or the folder that ``simreal identify`` wrote.
        randomise: Whether each reset draws anew. If not, the best fit is used.
        pd: Where the robot was recorded under a PD loop outside the model, whether the environment
            closes that loop too. Only the loop's target is then delayed. Give False for a policy
            that sends torques.

    Attributes:
        correction: The one that is in effect: the fit, or this episode's draw. With ``randomise``,
            a reset's ``info["draw"]`` is the seed with which ``Correction.draw`` gives it again.

    Raises:
        InputError: The folder holds no correction made in MuJoCo, or the environment's model is
            not to be found, or lacks a part that the correction changes.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        correction: Correction | str | os.PathLike[str],
        randomise: bool = True,
        pd: bool = True,
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"the environment must be a gymnasium.Env, and is {env!r:.80}")
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, _disable_deepcopy=True, correction=correction, randomise=randomise, pd=pd
        )
        gymnasium.Wrapper.__init__(self, env)
        fit = correction if isinstance(correction, Correction) else Correction.load(correction)
        draws = [fit.draw(seed) for seed in range(_PROBES)]
        self._fit, self._randomise, self._rng = fit, randomise, np.random.default_rng()
        self._starts = {one.name: one.start for one in fit.parameters}
        self._model = m = held_by(env, mujoco.MjModel)
        if id(m) in _wrapped:
            raise InputError("this MjModel is wrapped already: give each environment its own")
        fits = fit.with_values({}, actuators=False), fit.with_values(fit.values, actuators=False)
        compiled = [self._compiled(one) for one in (*fits, *draws)]
        self._transplant = Transplant(m, compiled[:2], compiled[2:], fit.joints)
        _wrapped[id(m)] = m
        names = {name: m.joint(k).name for name, k in self._transplant.joints.items() if k >= 0}
        loops = {
            names[name]: PdLoop(joint.kp, joint.kd or 0.0)
            for name, joint in fit.joints.items()
            if pd and joint.kp is not None
        }
        plain = m.nu and all(actuation.is_plain(m, k) for k in range(len(m.actuator_gaintype)))
        needed = m.nu and (fit.actuators or fit.simulator.delay_with(fit.values))
        self._hook = (
            actuation.Hook(m, loops, self._transplant.actuators) if plain or needed else None
        )
        self._names = names
        self.use(fit)

    def use(self, correction: Correction) -> None:
        """Puts the environment on other values. With ``randomise``, that lasts until a reset.

        Args:
            correction: One that ``draw`` or ``with_values`` made of this environment's.
        """
        self._apply(correction)
        self._start()

    def _apply(self, correction: Correction) -> None:
        if self._hook:
            self._hook.release()
        self._transplant.apply(self._compiled(correction), correction.offsets)
        self.correction, values = correction, _running(correction)
        network = correction.actuators.network if correction.actuators else None
        self._actuators = ActuatorModel(values, network)
        self._actuators.joints = [self._names[name] for name in self._actuators.joints]
        self._delay = correction.simulator.delay_with(values)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Draws a model, and resets the environment.

        Args:
            seed: Seeds the environment and the draws. It gives the environment the same random
                numbers as it would unwrapped.
            options: Are passed on.
        """
        if seed is not None:
            self._rng = np.random.default_rng([seed, 1])
        added = {}
        if self._randomise:
            added["draw"] = int(self._rng.integers(2**31))
            self._apply(self._fit.draw(added["draw"]))
        elif self._hook:  # so that it starts from whatever the environment's reset writes
            self._hook.release()
        observation, info = self.env.reset(seed=seed, options=options)
        self._start()
        if held_by(self.env, mujoco.MjModel) is not self._model:
            raise InputError(
                "the environment makes a new MjModel when it is reset, which drops the correction. "
                "Make it once, or let the environment take each from Correction.sample"
            )
        return observation, info | added

    def joint(self, name: str) -> Any:
        """MuJoCo's view of a joint in the environment's model.

        Args:
            name: Its name in the corrected model.
        """
        return self._model.joint(self._transplant.joints[name])

    def __reduce__(self) -> NoReturn:
        raise TypeError("a copy of a CorrectedEnv would lose its delay: wrap a new environment")

    def _start(self) -> None:
        if self._hook:
            self._hook.start(self._actuators, self._delay)

    def _compiled(self, correction: Correction) -> mujoco.MjModel:
        """Every value is stated, so that all of these models have the same contact pairs."""
        values = {**self._starts, **_running(correction), DELAY: 0.0}
        return correction.simulator.compiled(values, visuals=False)


def held_by(env: gymnasium.Env[Any, Any], kind: type) -> Any:
    """The ``MjModel`` or the ``MjData`` that an environment, or one of its attributes, keeps."""
    own = vars(env.unwrapped)
    nested = (part for one in own.values() for part in getattr(one, "__dict__", {}).values())
    for parts in ([own.get("model"), own.get("data")], own.values(), nested):
        if len(found := {id(one): one for one in parts if isinstance(one, kind)}) == 1:
            return found.popitem()[1]
    name = "model" if kind is mujoco.MjModel else "data"
    raise InputError(
        f"{type(env.unwrapped).__name__} must keep its {kind.__name__} in the attribute '{name}'"
    )


def _running(correction: Correction) -> dict[str, float]:
    """Its values as they are with its actuator model."""
    parts = correction.actuators
    return parts.added_to(correction.values) if parts else dict(correction.values)
