"""A joint's mechanics and its actuator in an MJCF."""

import math
from collections.abc import Collection
from dataclasses import replace

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.engines import parameters
from simreal_ros.engines.model_files import ModelEdits
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.mujoco.mjcf import Elements
from simreal_ros.engines.parameters import TYPICAL_RATE, Parameter, Part, Values, written


class MjcfJointDynamics(Part):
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

    def write(self, draft: ModelEdits, values: Values) -> None:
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

    def write(self, draft: ModelEdits, values: Values) -> None:
        for creep in self._changed(values).values():
            for node, impedance in self._impedances.items():
                softness = (1 - impedance[:2]) * creep / self.parameters[0].start
                draft.set(node, solimpfriction=written(*1 - softness, *impedance[2:]))


class Drive(Part):
    """A position or velocity servo's gains, a motor's gear, and the limit on their force."""

    def __init__(self, elements: Elements, name: str, actuator: mjcf.ActuatorInput) -> None:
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

    def write(self, draft: ModelEdits, values: Values) -> None:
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


# MERGED A body's size and inertia in an MJCF.

_SIZES = {"SPHERE": 1, "CAPSULE": 2, "CYLINDER": 2, "ELLIPSOID": 3, "BOX": 3}


class MjcfSize(Part):
    """A factor on a body that is one simple shape."""

    def __init__(self, elements: Elements, name: str, body: int) -> None:
        m, self.parameters = elements.model, []
        geoms = mjcf.colliding(m, body).tolist()
        if len(geoms) != 1 or not (node := elements.geoms.get(geoms[0])):
            return
        count = _SIZES.get(mujoco.mjtGeom(m.geom_type[geoms[0]]).name.removeprefix("mjGEOM_"))
        if count and "fromto" not in node.attributes:
            self._node, self._size = node, m.geom_size[geoms[0], :count].copy()
            self.parameters = [Parameter.around(name, "size", 1.0).within(0.9, 1.1)]

    def write(self, draft: ModelEdits, values: Values) -> None:
        if changed := self._changed(values):
            draft.set(self._node, size=written(*self._size * changed["size"]))


class MjcfInertia(Part):
    """A free body has a ``radius``. Of an arm's links, only the last is fitted unasked: it carries
    the payload, and the others' masses set the scale of every force.
    """

    def __init__(self, elements: Elements, owner: str, body: int, radius: float = 0.0) -> None:
        m, self.parameters = elements.model, []
        ignored = elements.spec.compiler.inertiafromgeom == 1  # "true" overrides an <inertial>
        if body not in elements.bodies or ignored or not m.body_mass[body]:
            return
        self._body = elements.bodies[body]
        self._node = next(elements.files.children(self._body, "inertial"), None)
        self._mass, self._centre = float(m.body_mass[body]), m.body_ipos[body].tolist()
        self._moments, self._axes = m.body_inertia[body].copy(), m.body_iquat[body].copy()
        name = owner if radius else m.body(body).name or owner
        reach = radius or max(float(np.linalg.norm(self._centre)), 0.02)
        found = parameters.inertial(name, self._mass, self._centre, reach)
        last = body not in m.body_weldid[m.body_parentid[m.jnt_bodyid]]
        self.parameters = [
            replace(one, owner=owner, by_default=bool(radius) or (last and one.kind == "mass"))
            for one in found
        ]

    def write(self, draft: ModelEdits, values: Values) -> None:
        if not (changed := self._changed(values)):
            return
        mass = changed.get("mass", self._mass)
        centre = [changed.get(f"centre_{a}", at) for a, at in zip("xyz", self._centre, strict=True)]
        factor = changed.get("inertia", 1.0) * mass / self._mass
        if not self._node:
            draft[self._body].append(
                self._body,
                f'<inertial pos="{written(*centre)}" quat="{written(*self._axes)}" '
                f'mass="{written(mass)}" diaginertia="{written(*self._moments * factor)}"/>',
            )
            return
        attributes = {"mass": written(mass)} if "mass" in changed else {}
        if centre != self._centre:
            attributes["pos"] = written(*centre)
        for key in (
            {"diaginertia", "fullinertia"} & set(self._node.attributes) if factor != 1 else ()
        ):
            attributes[key] = written(*np.array(self._node.attributes[key].split(), float) * factor)
        draft.set(self._node, **attributes)
