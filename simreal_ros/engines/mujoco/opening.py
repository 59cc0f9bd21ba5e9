"""Turns whatever MuJoCo can run into an MJCF in which every element can be edited."""

import copy
import re
from pathlib import Path

import mujoco
import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Interface, Recording
from simreal_ros.engines import drives, model_files
from simreal_ros.engines.model_files import ModelFiles
from simreal_ros.engines.mujoco import binary, from_urdf, mjcf
from simreal_ros.engines.mujoco.mjcf import MjcfModel
from simreal_ros.engines.simulator import joint_logs

_COMPARED = ("body_", "jnt_", "dof_", "geom_", "pair_", "eq_", "tendon_", "actuator_", "key_")


def editable(source: object, recording: Recording) -> MjcfModel:
    """A file, an ``MjSpec`` or an ``MjModel`` as an MJCF. Its ``notes`` say what that took.

    ``recording`` helps to decide what drives a URDF's joints.

    Raises:
        InputError: It is none of those, or MuJoCo refuses it.
    """
    if isinstance(source, mujoco.MjModel):
        return _outlined(copy.copy(source), Path("model.mjb"))
    if isinstance(source, mujoco.MjSpec):
        return _of_spec(source)
    if not isinstance(source, Path):
        raise InputError(f"{source!r:.80} is not the path of a file, an MjModel or an MjSpec")
    with mjcf.loading(source):
        if source.suffix == model_files.MJB:
            with mjcf.silenced():
                model = _outlined(mujoco.MjModel.from_binary_path(str(source)), source)
            if (stated := binary.companion(source)).exists():
                model.files = ModelFiles(stated).saved_as(source, binary.outline(model.compiled))
            return model
        if model_files.format_of(source) == model_files.URDF:
            return _of_urdf(source, recording)
        model = MjcfModel(source)
        spec = model.spec  # first, so that a malformed file gets MuJoCo's own message
        if not any(model.files.every(*mjcf.GENERATORS)):
            return model
        model = _saved(spec, source, model.files)
    model.notes.append(
        f"{source.name} generates some of its elements, so it runs as MuJoCo saves it"
    )
    return model


def _saved(spec: mujoco.MjSpec, path: Path, files: ModelFiles) -> MjcfModel:
    return MjcfModel(path, files.saved_as(path.with_suffix(".xml"), spec.to_xml().encode()))


def _of_urdf(path: Path, recording: Recording) -> MjcfModel:
    urdf, notes = MjcfModel(path).urdf, list[str]()
    interfaces = drives.interfaces(urdf.root, recording)
    for name, logs in joint_logs(recording).items():
        if interfaces.get(name) and any(one.has_gains and "kd" in one.channels for one in logs):
            interfaces[name] = Interface.EFFORT
    spec = from_urdf.to_spec(urdf, interfaces, notes, free=recording.base == "free")
    model = _saved(spec, path, urdf)
    driven = drives.described(interfaces, drives.mimics(urdf.root))
    model.notes += [
        "a URDF cannot hold MuJoCo's contacts or actuators, so it runs as MuJoCo's own MJCF of it, "
        + (f"with {driven}" if driven else "free on a floor at z = 0"),
        *notes,
    ]
    model.from_urdf = True
    return model


def _of_spec(given: mujoco.MjSpec) -> MjcfModel:
    """The MJCF that MuJoCo saves if that compiles alike, and otherwise the compiled model."""
    path = Path(given.modelfiledir, re.sub(r"\W+", "_", given.modelname or "model") + ".xml")
    with mjcf.loading(Path("the MjSpec")):
        spec = given.copy()
        spec.assets = dict(given.assets)
        m = spec.compile()
    try:
        model = MjcfModel(path, ModelFiles(path, spec.to_xml().encode()))
        if not given.assets and are_alike(m, model.compiled):
            return model
    except (ValueError, InputError, mujoco.FatalError):
        pass
    model = _outlined(m, Path(path.stem + model_files.MJB))
    model.notes.append("the MjSpec cannot be saved as an MJCF on its own, so it is used compiled")
    return model


def _outlined(m: mujoco.MjModel, path: Path) -> MjcfModel:
    model_files.check_step(m.opt.timestep, path)
    model = MjcfModel(path, ModelFiles(path, binary.outline(m)))
    model.compiled, model.outlined = m, True
    return model


def are_alike(one: mujoco.MjModel, other: mujoco.MjModel) -> bool:
    """Whether two models have the same dynamics, to the precision with which MuJoCo writes XML."""
    pairs = [(getattr(one, k), getattr(other, k)) for k in dir(one) if k.startswith(_COMPARED)]
    pairs += [(getattr(one.opt, k), getattr(other.opt, k)) for k in dir(one.opt) if k[0] != "_"]
    return all(
        np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=1e-3, atol=1e-5, equal_nan=True)
        for a, b in pairs
    )
