"""Runs a user's own class as a policy, with the Gymnasium environment's observation and action."""

import hashlib
import inspect
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simreal_ros.common import user_code
from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.planning.strike import check_nudging
from simreal_ros.pushing.policies.base import Declined, Policy
from simreal_ros.pushing.records.push import Push
from simreal_ros.pushing.rig import Rig


def observation(target: ArrayLike, position: ArrayLike) -> NDArray[np.float32]:
    """The target's distance and the box's position down the lane, in m, along the last axis."""
    return np.stack(np.broadcast_arrays(target, position), axis=-1).astype(np.float32)


def _find_class(name: str) -> Any:
    """The class that ``module:Class`` names. The module may lie in the working folder."""
    found = user_code.find(name, "policy")
    if not (isinstance(found, type) and callable(getattr(found, "act", None))):
        raise InputError(f"the policy '{name}' must be a class with a method act(observation)")
    if getattr(found, "pushes", 1) not in (1, 2):
        raise InputError(f"the policy '{name}' must have 'pushes' of 1 or 2")
    return found


def is_class(name: str) -> bool:
    """Whether a run's recorded policy is a ``module:Class``, and none of the methods."""
    return ":" in name


def provenance(name: str) -> Document:
    """The file that defines the class, and its digest: a name outlives any edit of the code."""
    file = getattr(inspect.getmodule(_find_class(name)), "__file__", None)
    if not (file and Path(file).is_file()):
        return {}
    return {"file": file, "sha256": hashlib.sha256(Path(file).read_bytes()).hexdigest()}


class Custom(Policy):
    """Adapts the user's ``module:Class`` to ``Policy``.

    If the class raises, or answers with a speed outside the rig's limits, the strike is declined.
    The speed is never clipped to fit.
    """

    def __init__(self, rig: Rig, name: str) -> None:
        super().__init__(rig)
        kind = _find_class(name)
        with user_code.blaming(f"the policy '{name}' cannot be made from the rig"):
            self._own = kind(rig)
        self.name = name
        self.pushes, self.learns = getattr(kind, "pushes", 1), hasattr(kind, "observe")
        if self.pushes > 1:
            check_nudging(rig)

    def learn(self, push: Push) -> None:
        if self.learns and push.speed and push.free_distance:
            with user_code.blaming(f"the policy '{self.name}' failed in observe"):
                self._own.observe(push.speed, push.free_distance)

    def nudge_for(self, target: ArrayLike, position: ArrayLike) -> Floats:
        shown = observation(target, position)
        return np.reshape([self._act(one) for one in shown.reshape(-1, 2)], shown.shape[:-1])

    def _speed_for(self, target: Floats) -> Floats:
        return self.nudge_for(target, 0.0)

    def _target_of(self, speed: float, position: float, step: int) -> float:
        """Where the slide is expected to end: the user's class is asked only for real strikes."""
        return position + self.estimate.predict(speed).mean

    def _act(self, shown: NDArray[np.float32]) -> float:
        with user_code.blaming(f"the policy '{self.name}' failed in act", Declined):
            speed = float(np.asarray(self._own.act(shown), dtype=float).item())
        limits = self.rig.speeds
        if not limits.min - 1e-6 <= speed <= limits.max + 1e-6:  # a float32 may round past a limit
            raise Declined(
                f"the policy '{self.name}' chose {speed:g} m/s, and the rig's speeds are "
                f"{limits.min:g} to {limits.max:g} m/s"
            )
        return float(self.rig.speeds.clip(speed))
