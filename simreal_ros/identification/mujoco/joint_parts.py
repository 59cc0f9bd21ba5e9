"""A joint's mechanics and its actuator in an MJCF."""

import math
from collections.abc import Collection

import mujoco
import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.identification.mujoco.elements import Elements
from simreal_ros.identification.parameters import TYPICAL_RATE, Parameter, Part, Values, written
from simreal_ros.sim.models import mjcf
from simreal_ros.sim.models.files import Draft


class Mechanics(Part):
    """Of a free joint, only a damping that the model already has is fitted."""

    def __init__(self, elements: Elements, name: str, joint: int) -> None:
        m, self.parameters = elements.model, []
        self._name, self._node = name, elements.joints.get(joint)
        dof, turning = m.jnt_dofadr[joint], m.jnt_type[joint] == mjcf.HINGE
        self._range = m.jnt_range[joint].copy() if m.jnt_limited[joint] else None
        self._unit = math.degrees(1) if turning and elements.spec.compiler.degree else 1.0
        inertia, damping = float(m.dof_M0[dof]), float(m.dof_damping[dof])
        if self._node and m.jnt_type[joint] == mjcf.FREE and damping:
            self.parameters = [Parameter.around(name, "damping", damping, damping)]
        elif self._node and m.jnt_type[joint] != mjcf.FREE:
            starts = {
                "damping": (damping, TYPICAL_RATE * inertia),
                "dry_friction": (m.dof_frictionloss[dof], TYPICAL_RATE * inertia),
                "armature": (m.dof_armature[dof], inertia),
            }
            if stiffness := m.jnt_stiffness[joint]:
                starts["stiffness"] = stiffness, stiffness
            self.parameters = [
                Parameter.around(name, kind, float(start), typical, shared=True)
                for kind, (start, typical) in starts.items()
            ]

    def write(self, draft: Draft, values: Values) -> None:
        if not self._node:
            return
        for kind, value in self._changed(values).items():
            draft.set(self._node, **{kind.replace("dry_friction", "frictionloss"): written(value)})
        if (wider := _widened(self._range, self._name, values)) is not None:
            draft.set(self._node, range=written(*wider * self._unit))


class Creep(Part):
    """MuJoCo's dry friction is soft: by default a loaded joint creeps where a real one sticks."""

    def __init__(self, elements: Elements) -> None:
        m, joints = elements.model, mjcf.joints(elements.model)
        self._names = set(joints)
        self._impedances = {
            elements.joints[joint]: m.dof_solimp[m.jnt_dofadr[joint]].copy()
            for joint in joints.values()
            if joint in elements.joints
        }
        start = max((1 - float(one[0]) for one in self._impedances.values()), default=0.0)
        self.parameters = [Parameter.around("joints", "creep", start).within(1e-4, 0.3)] * (
            start > 0
        )

    def bears_on(self, recorded: Collection[str]) -> bool:
        return bool(self._names & set(recorded))

    def write(self, draft: Draft, values: Values) -> None:
        for creep in self._changed(values).values():
            for node, impedance in self._impedances.items():
                softness = (1 - impedance[:2]) * creep / self.parameters[0].start
                draft.set(node, solimpfriction=written(*1 - softness, *impedance[2:]))


class Drive(Part):
    """A position or velocity servo's gains, a motor's gear, and the limit on their force."""

    def __init__(self, elements: Elements, name: str, actuator: mjcf.Actuator) -> None:
        compiled, stated = (
            elements.model.actuator(actuator.id),
            elements.spec.actuators[actuator.id],
        )
        self._name, self._node, self._scale = name, elements.actuators[actuator.id], actuator.scale
        self._gains, self._biases = np.array(stated.gainprm[:3]), np.array(stated.biasprm[:3])
        self._forces = np.array(compiled.forcerange.flat[:2])
        self._gear = float(compiled.gear.flat[0])
        clamped = actuator.servo and compiled.ctrllimited.flat[0] and not stated.inheritrange
        self._range = (
            np.sort(np.array(compiled.ctrlrange.flat[:2]) / self._scale) if clamped else None
        )
        # A positive third bias is a damping ratio, and a negative one a velocity gain.
        self._damper = "dampratio" if self._biases[2] > 0 else "kv"
        starts = {}
        if self._node.tag in ("position", "velocity", "general") and self._biases.any():
            starts["gain"] = self._gains[0]
            if actuator.servo and self._biases[2]:
                starts["velocity_gain"] = abs(self._biases[2])
        elif stated.biastype == mujoco.mjtBias.mjBIAS_NONE and self._gear > 0:
            starts["gear"] = self._gear
        if compiled.forcelimited.flat[0]:
            starts["force_limit"] = np.abs(self._forces).max()
        self._servo = actuator.servo
        self.parameters = [
            Parameter.around(
                name, kind, float(start), start * (kind == "velocity_gain"), shared=True
            )
            for kind, start in starts.items()
            if start > 0
        ]

    def write(self, draft: Draft, values: Values) -> None:
        changed, node = self._changed(values), self._node
        if node.tag == "general" and {"gain", "velocity_gain"} & set(changed):
            gains, biases = self._gains.copy(), self._biases.copy()
            factor = changed.get("gain", gains[0]) / gains[0]
            gains[0] *= factor
            biases[1 if self._servo else 2] *= factor
            biases[2] = math.copysign(changed.get("velocity_gain", biases[2]), biases[2])
            draft.set(node, gainprm=written(*gains), biasprm=written(*biases))
        else:
            keys = {"gain": "kp" if self._servo else "kv", "velocity_gain": self._damper}
            draft.set(
                node, **{keys[kind]: written(changed[kind]) for kind in keys if kind in changed}
            )
        if "gear" in changed:
            draft.set(node, gear=written(changed["gear"]))
        if "force_limit" in changed:
            factor = changed["force_limit"] / np.abs(self._forces).max()
            draft.set(node, forcerange=written(*self._forces * factor))
        if (wider := _widened(self._range, self._name, values)) is not None:
            draft.set(node, ctrlrange=written(*np.sort(wider * self._scale)))


def _widened(ends: Floats | None, joint: str, values: Values) -> Floats | None:
    """None unless the values reach beyond these ends."""
    if ends is None:
        return None
    lower, upper = values.get(f"{joint}.lower", math.inf), values.get(f"{joint}.upper", -math.inf)
    return (
        np.array([min(ends[0], lower), max(ends[1], upper)])
        if lower < ends[0] or upper > ends[1]
        else None
    )
