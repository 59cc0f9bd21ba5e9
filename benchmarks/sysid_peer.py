"""The same fits in mujoco.sysid. It is told the structure that `simreal identify` has to find."""

import io
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import NamedTuple

import mujoco
import numpy as np
from mujoco import sysid
from support.witness import Throw

Setter = Callable[[mujoco.MjSpec, float], None]
Unknowns = dict[str, tuple[float, float, float, Setter | None]]  # a start, and the bounds
Sequences = list[tuple[np.ndarray, sysid.TimeSeries, sysid.TimeSeries]]
ITERATIONS = 20


class Fit(NamedTuple):
    xml: str
    values: dict[str, float]
    margins: dict[str, float]


def bodies(xml: str, throws: Sequence[Throw], cone: str, contact: bool) -> Fit:
    """The friction and, with ``contact``, the contact's softness and the centre of mass."""
    spec = mujoco.MjSpec.from_string(xml.replace("<option", f'<option cone="{cone}"'))
    body = {"objtype": mujoco.mjtObj.mjOBJ_XBODY, "objname": spec.bodies[1].name}
    spec.add_sensor(name="place", type=mujoco.mjtSensor.mjSENS_FRAMEPOS, **body)
    unknowns: Unknowns = {"friction": (1.0, 0.01, 2.0, _each("geoms", "friction", 0))}
    if contact:
        unknowns["time"] = 0.02, 0.005, 0.1, _each("geoms", "solref", 0)
        unknowns["ratio"] = 1.0, 0.05, 4.0, _each("geoms", "solref", 1)
        unknowns["centre"] = 0.0, -0.025, 0.025, lambda s, v: np.put(s.bodies[1].ipos, 2, v)
    model = spec.compile()
    sequences = [
        (
            sysid.create_initial_state(model, poses[0], velocity, np.zeros(0)),
            sysid.TimeSeries(times, np.zeros((len(times), 0))),
            sysid.TimeSeries.from_names(times, poses[:, :3], model),
        )
        for times, poses, velocity in throws
    ]
    return _fit(spec, sequences, unknowns)


def _add_encoder(spec: mujoco.MjSpec, name: str) -> None:
    spec.add_sensor(
        name=name,
        type=mujoco.mjtSensor.mjSENS_JOINTPOS,
        objtype=mujoco.mjtObj.mjOBJ_JOINT,
        objname=name,
    )


def joints(xml: str, motions: Sequence[dict], names: Sequence[str], seconds: float = 20.0) -> Fit:
    """One of each parameter for all joints, without limits, on the start of each motion."""
    spec = mujoco.MjSpec.from_string(xml)
    for name in names:
        _add_encoder(spec, name)
        spec.joint(name).limited = mujoco.mjtLimited.mjLIMITED_FALSE
    for actuator in spec.actuators:
        actuator.ctrllimited = mujoco.mjtLimited.mjLIMITED_FALSE
    model, sequences = spec.compile(), []
    for motion in motions:
        used = motion["t"] <= seconds
        positions, commands = (
            np.column_stack([motion[f"{name}.{key}"][used] for name in names])
            for key in ("position", "command")
        )
        spare, times = model.nu - len(names), motion["t"][used]
        sequences.append(
            (
                sysid.create_initial_state(
                    model, np.pad(positions[0], (0, spare)), np.zeros(model.nv), np.zeros(0)
                ),
                sysid.TimeSeries(times, np.pad(commands, [(0, 0), (0, spare)])),
                sysid.TimeSeries.from_names(times, positions, model),
            )
        )

    def gain(edited: mujoco.MjSpec, value: float) -> None:
        _each("actuators", "gainprm", 0)(edited, value)
        _each("actuators", "biasprm", 1)(edited, -value)

    # It raises if a rollout diverges, as a light joint does under the model's strongest damper.
    lightest = 0.001 + 3 * model.opt.timestep * bool(model.actuator_biasprm[0, 2])
    unknowns: Unknowns = {
        "gain": (model.actuator_gainprm[0, 0], 1.0, 2000.0, gain),
        "damping": (model.dof_damping[0], 0.0, 10.0, _each("joints", "damping", 0)),
        "dry_friction": (
            max(model.dof_frictionloss[0], 0.01),
            0.0,
            2.0,
            _each("joints", "frictionloss", 0),
        ),
        "armature": (model.dof_armature[0], lightest, 0.5, _each("joints", "armature", 0)),
        "delay": (0.01, 0.0, 0.1, None),
    }
    if damper := -model.actuator_biasprm[0, 2]:
        unknowns["velocity_gain"] = (
            damper,
            0.0,
            5.0,
            lambda s, v: _each("actuators", "biasprm", 2)(s, -v),
        )
    fit = _fit(spec, sequences, unknowns)
    # It interpolates commands, which makes them half a period earlier than if each is held.
    fit.values["delay"] -= np.median(np.diff(times)) / 2
    return fit


def driven(spec: mujoco.MjSpec, motions: Sequence[dict], names: Sequence[str], masses: bool) -> Fit:
    """Each kind of joint's armature and frictions, a delay, and perhaps the links' masses.

    Joints whose names differ only in a leg's prefix are of one kind. Each motion starts from its
    logged state.
    """
    unknowns: Unknowns = {"delay": (0.01, 0.0, 0.1, None)}
    kinds: dict[str, list[str]] = {}
    for name in names:
        _add_encoder(spec, name)
        kinds.setdefault(name.split("_", 1)[-1], []).append(name)

    def setter(joints: list[str], attribute: str) -> Setter:
        def write(edited: mujoco.MjSpec, value: float) -> None:
            for name in joints:
                owner = edited.joint(name).parent if attribute == "mass" else edited.joint(name)
                setattr(owner, attribute, [value, 0, 0] if attribute == "damping" else value)

        return write

    for kind, joints in kinds.items():
        for attribute, most in (("armature", 1.0), ("damping", 20.0), ("frictionloss", 10.0)):
            start = max(np.ravel(getattr(spec.joint(joints[0]), attribute))[0], 0.01)
            unknowns[f"{kind}.{attribute}"] = start, 0.0, most, setter(joints, attribute)
        if masses:
            mass = spec.joint(joints[0]).parent.mass
            unknowns[f"{kind}.mass"] = mass, mass / 4, mass * 4, setter(joints, "mass")
    model, sequences = spec.compile(), []
    for motion in motions:
        positions, velocities, commands = (
            np.column_stack([motion[f"{name}.{key}"] for name in names])
            for key in ("position", "velocity", "command")
        )
        times, order = motion["t"] - motion["t"][0], np.argsort([model.joint(n).id for n in names])
        state = positions[0, order], velocities[0, order], np.zeros(0)
        sequences.append(
            (
                sysid.create_initial_state(model, *state),
                sysid.TimeSeries(times, commands),
                sysid.TimeSeries.from_names(times, positions, model),
            )
        )
    fit = _fit(spec, sequences, unknowns)
    fit.values["delay"] = max(fit.values["delay"] - np.median(np.diff(times)) / 2, 0.0)
    return fit


def _each(elements: str, attribute: str, index: int) -> Setter:
    def setter(spec: mujoco.MjSpec, value: float) -> None:
        for element in getattr(spec, elements):
            values = np.array(getattr(element, attribute))
            np.put(values, index, value)
            setattr(element, attribute, values if values.ndim else float(values))

    return setter


def _fit(spec: mujoco.MjSpec, sequences: Sequences, unknowns: Unknowns) -> Fit:
    parameters, options = sysid.ParameterDict(), {}
    for name, (start, low, high, setter) in unknowns.items():
        modifier = setter and (lambda edited, one, setter=setter: setter(edited, one.value[0]))
        parameters.add(sysid.Parameter(name, start, low, high, modifier=modifier))
    if "delay" in unknowns:
        transform = sysid.SignalTransform()
        transform.delay("*", parameters["delay"])
        options["modify_residual"] = transform.apply
    names = list(map(str, range(len(sequences))))
    recorded = sysid.ModelSequences("model", spec, names, *map(list, zip(*sequences, strict=True)))
    residual = sysid.build_residual_fn(models_sequences=[recorded], **options)
    with redirect_stdout(io.StringIO()):
        fitted, result = sysid.optimize(parameters, residual, verbose=False, max_iters=ITERATIONS)
    margins = sysid.calculate_intervals(residual(result.x, fitted)[0], result.jac)[1]
    values = dict(zip(unknowns, result.x.tolist(), strict=True))
    for name, (*_, setter) in unknowns.items():
        if setter:
            setter(spec, values[name])
    spec.compile()
    return Fit(spec.to_xml(), values, dict(zip(unknowns, margins.tolist(), strict=True)))
