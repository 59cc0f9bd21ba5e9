"""A user's policy, from a Python callable or an ONNX file, as a function of the observation."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from simreal_ros.common import user_code
from simreal_ros.common.errors import InputError, listed, needs_extra
from simreal_ros.common.paths import user_path

Act = Callable[[Any], Any]

_ONNX_TYPES = {"tensor(double)": np.float64, "tensor(int64)": np.int64}


def load(name: str) -> Callable[[], Act]:
    """What gives the policy for each new episode.

    ``name`` is an ONNX file, or ``module:name`` of a callable or of a class of them. A class is
    made anew for each episode, and any other object's ``reset`` is called. An object with a
    ``predict``, as in Stable-Baselines3, is asked for its deterministic action.
    """
    if name.lower().endswith(".onnx"):
        act = _onnx(user_path(name))
        return lambda: act
    found = user_code.find(name, "policy")
    if not (callable(found) or hasattr(found, "predict") or hasattr(found, "act")):
        raise InputError(f"the policy '{name}' must be a function from an observation to an action")

    def begin() -> Act:
        policy = found() if isinstance(found, type) else found
        if policy is found and hasattr(policy, "reset"):
            policy.reset()
        if hasattr(policy, "predict"):
            return lambda observation: policy.predict(observation, deterministic=True)[0]
        return getattr(policy, "act", policy)  # type: ignore[no-any-return]

    return begin


def _onnx(path: Path) -> Act:
    """Its first output is the action. Several inputs take an observation's entries by name."""
    with needs_extra("onnx"):
        import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # episodes share the cores
    with user_code.blaming(f"the policy {path} cannot be loaded"):
        session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    inputs, output = session.get_inputs(), session.get_outputs()[0].name

    def act(observation: Any) -> Any:
        given = observation if isinstance(observation, Mapping) else {inputs[0].name: observation}
        feed = {}
        for one in inputs:
            if one.name not in given:
                raise InputError(f"it takes '{one.name}', and is given only {listed([*given])}")
            values = np.asarray(given[one.name], _ONNX_TYPES.get(one.type, np.float32))
            feed[one.name] = values[None] if values.ndim < len(one.shape) else values
        return session.run([output], feed)[0]

    return act
