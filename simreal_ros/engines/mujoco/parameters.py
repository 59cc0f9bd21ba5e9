"""All that can be fitted in an MJCF, and how each value is written into it."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.data.recording import Interface
from simreal_ros.engines import parameters
from simreal_ros.engines.model_files import ModelEdits
from simreal_ros.engines.mujoco import binary, contact, mjcf, tree, wheels
from simreal_ros.engines.mujoco.contact import ContactSettings, ContactTarget
from simreal_ros.engines.mujoco.drivetrain import ActuatorInput, Drivetrain
from simreal_ros.engines.mujoco.gravity import GravityCompensationSet, MountingSet
from simreal_ros.engines.mujoco.mjcf import MjcfModel
from simreal_ros.engines.parameters import (
    KINDS,
    TYPICAL_RATE,
    Parameter,
    ParameterSet,
    Values,
    written,
)
from simreal_ros.engines.simulator import FreeBody

# How many numbers each simple shape's ``size`` has.
_SIZES = {"SPHERE": 1, "CAPSULE": 2, "CYLINDER": 2, "ELLIPSOID": 3, "BOX": 3}
_SERVOS = ("position", "velocity", "intvelocity", "general")


def parameter_sets(model: MjcfModel, bodies: Mapping[str, FreeBody]) -> list[ParameterSet]:
    """Every parameter set of a flattened model, whose free bodies are ``bodies``."""
    m, found = model.compiled, list[ParameterSet]()
    for name, body in mjcf.free_bodies(m).items():
        found += [
            _FloorContact(model, name, body),
            _FootContact(model, name, body),
            _MjcfSize(model, name, body),
            _MjcfInertia(model, name, body, bodies[name].radius),
            _MjcfJointDynamics(model, name, int(m.body_jntadr[body])),
        ]
    joints, drivetrain = mjcf.joints(m), Drivetrain(m)
    for name, joint in joints.items():
        found.append(_MjcfJointDynamics(model, name, joint))
        actuator = drivetrain.driving.get(joint)
        if actuator and joint == next(
            j for j in actuator.moments if drivetrain.driving.get(j) is actuator
        ):
            moved = [other for other, one in joints.items() if one in drivetrain.groups[joint]]
            found.append(_Drive(model, name, joint, actuator, moved))
    links = {int(m.jnt_bodyid[joint]): name for name, joint in joints.items()}
    found += [_MjcfInertia(model, name, body) for body, name in links.items()]
    for base in dict.fromkeys(m.body_rootid[list(links)].tolist()):
        found += [MountingSet(model, base), GravityCompensationSet(model, base)]
    found += [wheels.WheelGeometrySet(model, base) for base in wheels.wheeled_bases(m)]
    found += [_Creep(model), _ArmContact(model)]
    for one in found if model.outlined else ():
        one.parameters = [own for own in one.parameters if own.kind not in binary.FROZEN_KINDS]
    return found


class _MjcfContact(ParameterSet):
    """A contact's friction and softness, starting from what MuJoCo makes of both surfaces."""

    def _offer(
        self,
        model: MjcfModel,
        name: str,
        geoms: list[int],
        start: ContactSettings,
        target: ContactTarget,
    ) -> None:
        if start.dim == 1 or not any(geom in model.geom_nodes for geom in geoms):
            return
        self._start, self._target = start, target
        # What must be written even if it is not fitted, for the contact to keep it.
        if target.new_pairs:
            self._restated = {"solref", "solimp", "condim", *(["margin"] if start.margin else [])}
        else:
            self._restated = set() if target.pairs else start.differing(model.compiled, geoms)
        shortest = 2 * model.compiled.opt.timestep  # MuJoCo lengthens any time that is shorter
        around = Parameter.around
        self.parameters = [
            around(name, "friction", start.friction[0]).within(0.005, 3.0),
            around(name, "contact_time", start.time).within(shortest, 0.1),
            around(name, "contact_damping", start.ratio).within(0.05, 4.0),
            around(name, "contact_softness", 1 - start.solimp[0]).within(1e-3, 0.9),
        ]
        if start.dim > 3:
            self.parameters.append(around(name, "spin_friction", start.friction[2]))
        if start.dim > 4:
            self.parameters.append(around(name, "roll_friction", start.friction[3]))

    def write(self, edits: ModelEdits, values: Values) -> None:
        if not (changed := self.changed(values)):
            return
        start, needed = self._start, set(self._restated)
        friction = [
            changed.get("friction", start.friction[0]),
            changed.get("spin_friction", start.friction[2]),
            changed.get("roll_friction", start.friction[3]),
        ]
        time = changed.get("contact_time", start.time)
        ratio = changed.get("contact_damping", start.ratio)
        softer = changed.get("contact_softness", 1 - start.solimp[0]) / (1 - start.solimp[0])
        solref = [-1 / (time * ratio) ** 2, -2 / time] if start.direct else [time, ratio]
        solimp = [*np.maximum(1 - softer * (1 - start.solimp[:2]), 1e-3), *start.solimp[2:]]
        if "contact_time" in changed or "contact_damping" in changed:
            needed.add("solref")
        if "contact_softness" in changed:
            needed.add("solimp")
        texts = {"solref": written(*solref), "solimp": written(*solimp), "condim": str(start.dim)}
        texts["margin"] = written(start.margin)
        self._target.write(edits, friction, **{key: texts[key] for key in texts if key in needed})


class _FloorContact(_MjcfContact):
    """A free body's contact with whatever it first lands on."""

    def __init__(self, model: MjcfModel, name: str, body: int) -> None:
        if geoms := mjcf.colliding(model.compiled, body).tolist():
            start, _, floor = contact.first_contact(model.compiled, geoms)
            self._offer(model, name, geoms, start, ContactTarget.isolated(model, body, floor))


class _FootContact(_MjcfContact):
    """The contact of a robot's last links with the floor, which it is named after."""

    def __init__(self, model: MjcfModel, name: str, base: int) -> None:
        m = model.compiled
        if not (ends := tree.foot_geoms(m, base)):
            return
        start, foot, floor = contact.first_contact(m, ends)
        if floor is not None:
            feet, label = contact.alike(m, foot, ends), m.geom(floor).name or "floor"
            label = label if list(mjcf.free_bodies(m)) == [name] else f"{name}_{label}"
            self._offer(
                model, label, [*feet, floor], start, ContactTarget.ruling(model, feet, floor)
            )
            self.parameters = [
                replace(one, owner=name, group="feet " + one.kind, by_default=False)
                for one in self.parameters
            ]


class _ArmContact(_MjcfContact):
    """The contact by which the jointed links strike a free body."""

    def __init__(self, model: MjcfModel) -> None:
        m = model.compiled
        self._joints, self._bodies = mjcf.joints(m), mjcf.free_bodies(m)
        links = set(m.jnt_bodyid[list(self._joints.values())].tolist())
        geoms = [int(geom) for link in sorted(links) for geom in mjcf.colliding(m, link)]
        struck = [geom for body in self._bodies.values() for geom in mjcf.colliding(m, body)]
        if geoms and struck:
            ruling = max(geoms[-1], struck[0], key=lambda geom: m.geom_priority[geom])
            # By two, since the body may itself come to outrank its floor by one.
            target = ContactTarget.outranking(model, geoms, by=2)
            self._offer(model, "arm", geoms, ContactSettings.of_geom(m, ruling), target)

    def affects(self, recorded: Collection[str]) -> bool:
        return all(set(names) & set(recorded) for names in (self._joints, self._bodies))


class _MjcfJointDynamics(ParameterSet):
    """A joint's damping, dry friction, armature and stiffness, and its range.

    Of a free joint, only a damping that the model already has is fitted.
    """

    def __init__(self, model: MjcfModel, name: str, joint: int) -> None:
        m = model.compiled
        self._name, self._node = name, model.joint_nodes.get(joint)
        dof, turning = m.jnt_dofadr[joint], m.jnt_type[joint] == mjcf.HINGE
        self._range = m.jnt_range[joint].copy() if m.jnt_limited[joint] else None
        self._unit = math.degrees(1) if turning and model.spec.compiler.degree else 1.0
        inertia, damping = float(m.dof_M0[dof]), float(m.dof_damping[dof])
        if self._node and m.jnt_type[joint] == mjcf.FREE and damping:
            self.parameters = [Parameter.around(name, "damping", damping, damping, sliding=True)]
        elif self._node and m.jnt_type[joint] != mjcf.FREE:
            starts = {
                "damping": (damping, TYPICAL_RATE * inertia),
                "dry_friction": (m.dof_frictionloss[dof], TYPICAL_RATE * inertia),
                "armature": (m.dof_armature[dof], inertia),
            }
            if stiffness := m.jnt_stiffness[joint]:
                starts["stiffness"] = stiffness, TYPICAL_RATE**2 * inertia
            self.parameters = [
                Parameter.around(name, kind, float(start), typical, True, sliding=not turning)
                for kind, (start, typical) in starts.items()
            ]

    def write(self, edits: ModelEdits, values: Values) -> None:
        if not self._node:
            return
        for kind, value in self.changed(values).items():
            edits.set(self._node, **{kind.replace("dry_friction", "frictionloss"): written(value)})
        wider = _widened(self._range, self._name, values)
        stops = [values.get(f"{self._name}.{side}_stop", math.nan) for side in ("lower", "upper")]
        if self._range is not None and (wider is not None or np.isfinite(stops).any()):
            ends = np.where(np.isnan(stops), self._range if wider is None else wider, stops)
            edits.set(self._node, range=written(*ends * self._unit))


class _Creep(ParameterSet):
    """The softness of all joints' dry friction.

    At MuJoCo's default, a loaded joint creeps where a real one sticks.
    """

    def __init__(self, model: MjcfModel) -> None:
        m, joints = model.compiled, mjcf.joints(model.compiled)
        self._names = set(joints)
        self._impedances = {
            model.joint_nodes[joint]: m.dof_solimp[m.jnt_dofadr[joint]].copy()
            for joint in joints.values()
            if joint in model.joint_nodes
        }
        start = max((1 - float(one[0]) for one in self._impedances.values()), default=0.0)
        if start > 0:
            self.parameters = [Parameter.around("joints", "creep", start).within(1e-4, 0.3)]

    def affects(self, recorded: Collection[str]) -> bool:
        return bool(self._names & set(recorded))

    def write(self, edits: ModelEdits, values: Values) -> None:
        for creep in self.changed(values).values():
            for node, impedance in self._impedances.items():
                softness = (1 - impedance[:2]) * creep / self.parameters[0].start
                edits.set(node, solimpfriction=written(*1 - softness, *impedance[2:]))


class _Drive(ParameterSet):
    """A position or velocity servo's gains, a motor's gear, and the limit on their force.

    They are named after the actuator's first joint, and bear on all the joints that it ``moves``.
    """

    def __init__(
        self, model: MjcfModel, name: str, joint: int, actuator: ActuatorInput, moves: list[str]
    ) -> None:
        compiled, stated = model.compiled.actuator(actuator.id), model.spec.actuators[actuator.id]
        self._name, self._node, self._scale = (
            name,
            model.actuator_nodes[actuator.id],
            actuator.scale,
        )
        self._gains, self._biases = np.array(stated.gainprm[:3]), np.array(stated.biasprm[:3])
        self._forces = np.array(compiled.forcerange.flat[:2])
        self._gear = float(compiled.gear.flat[0])
        self._moves = set(moves)
        clamped = actuator.servo and compiled.ctrllimited.flat[0] and not stated.inheritrange
        clamped = clamped and len(actuator.moments) == 1
        self._range = (
            np.sort(np.array(compiled.ctrlrange.flat[:2]) / self._scale) if clamped else None
        )
        # A positive third bias is a damping ratio, and a negative one a velocity gain.
        self._damper = "dampratio" if self._biases[2] > 0 else "kv"
        # Which bias the gain is: a stiffness, or for a plain velocity servo a damping.
        self._term = 1 if self._biases[1] else 2
        m, starts = model.compiled, dict[str, float]()
        if actuator.interface is not Interface.EFFORT and self._node.tag in _SERVOS:
            starts["gain"] = -self._biases[self._term]
            if self._term == 1:
                starts["velocity_gain"] = abs(self._biases[2])
        elif stated.biastype == mujoco.mjtBias.mjBIAS_NONE:
            starts["gear"] = abs(self._gear)
        if compiled.forcelimited.flat[0]:
            starts["force_limit"] = np.abs(self._forces).max()
        sliding = m.jnt_type[joint] == mjcf.SLIDE
        inertia = float(m.dof_M0[m.jnt_dofadr[joint]]) / (self._gear or 1) ** 2
        self.parameters = [
            self._parameter(kind, float(start), inertia, sliding)
            for kind, start in starts.items()
            if start > 0
        ]
        self._starts = starts
        if "gain" in starts:
            constant = Parameter.around(name, "motor_constant", 1.0, shared=True)
            self.parameters.append(replace(constant, by_default=False))

    def affects(self, recorded: Collection[str]) -> bool:
        return not self._moves.isdisjoint(recorded)

    def _parameter(self, kind: str, start: float, inertia: float, sliding: bool) -> Parameter:
        def around(typical: float = 0.0) -> Parameter:
            return Parameter.around(self._name, kind, start, typical, True, sliding)

        if kind == "velocity_gain" and self._damper == "dampratio":
            return replace(around(1.0), unit="1")
        if kind == "velocity_gain":
            return around(TYPICAL_RATE * inertia)
        if kind != "gain":
            return around()
        typical = inertia * TYPICAL_RATE ** (3 - self._term)
        gain = around() if start > typical / 10 else replace(around(typical), low=start / 2)
        return gain if self._term == 1 else replace(gain, unit=KINDS["damping"].units[int(sliding)])

    def write(self, edits: ModelEdits, values: Values) -> None:
        changed, node = self.changed(values), self._node
        if factor := changed.get("motor_constant"):
            for kind, start in self._starts.items():
                ratio = (
                    kind == "velocity_gain" and self._damper == "dampratio"
                )  # goes with the root
                changed[kind] = changed.get(kind, start) * factor ** (0.5 if ratio else 1)
        if node.tag == "general" and {"gain", "velocity_gain"} & set(changed):
            gains, biases = self._gains.copy(), self._biases.copy()
            factor = changed["gain"] / -biases[self._term] if "gain" in changed else 1.0
            gains[0] *= factor
            biases[[0, self._term]] *= factor
            biases[2] = math.copysign(changed.get("velocity_gain", biases[2]), biases[2])
            edits.set(node, gainprm=written(*gains), biasprm=written(*biases))
        else:
            keys = {"gain": "kp" if self._term == 1 else "kv", "velocity_gain": self._damper}
            edits.set(
                node, **{keys[kind]: written(changed[kind]) for kind in keys if kind in changed}
            )
        if "gear" in changed:
            edits.set(node, gear=written(math.copysign(changed["gear"], self._gear)))
        if "force_limit" in changed:
            factor = changed["force_limit"] / np.abs(self._forces).max()
            edits.set(node, forcerange=written(*self._forces * factor))
        if (wider := _widened(self._range, self._name, values)) is not None:
            edits.set(node, ctrlrange=written(*np.sort(wider * self._scale)))


class _MjcfSize(ParameterSet):
    """A scale factor on a body that is one simple shape."""

    def __init__(self, model: MjcfModel, name: str, body: int) -> None:
        m = model.compiled
        geoms = mjcf.colliding(m, body).tolist()
        if len(geoms) != 1 or not (node := model.geom_nodes.get(geoms[0])):
            return
        count = _SIZES.get(mujoco.mjtGeom(m.geom_type[geoms[0]]).name.removeprefix("mjGEOM_"))
        # The mass must not follow the shape: ``_MjcfInertia`` states that of the body itself.
        holder = model.body_nodes.get(int(m.geom_bodyid[geoms[0]]))
        stated = holder and any(model.files.children(holder, "inertial"))
        kept = holder and (stated or holder is model.body_nodes.get(body))
        if count and kept and "fromto" not in node.attributes and not _ignores_inertials(model):
            self._node, self._size = node, m.geom_size[geoms[0], :count].copy()
            self.parameters = [Parameter.around(name, "size", 1.0).within(0.9, 1.1)]

    def write(self, edits: ModelEdits, values: Values) -> None:
        if changed := self.changed(values):
            edits.set(self._node, size=written(*self._size * changed["size"]))


class _MjcfInertia(ParameterSet):
    """A body's mass, inertia and centre of mass, and the payload that a robot's link carries.

    Only a free body has a ``radius``. Of an arm's links, only the last one's mass is fitted by
    default: it carries the payload, and the others' masses set the scale of every force.
    """

    def __init__(self, model: MjcfModel, owner: str, body: int, radius: float = 0.0) -> None:
        m = model.compiled
        if body not in model.body_nodes or _ignores_inertials(model) or not m.body_mass[body]:
            return
        self._body = model.body_nodes[body]
        self._node = next(model.files.children(self._body, "inertial"), None)
        self._own, name = tree.inertial(m, body), mjcf.link_name(m, body)
        self._moments, self._axes = m.body_inertia[body].copy(), m.body_iquat[body].copy()
        mass, centre = self._own.mass, self._own.centre.tolist()
        reach = radius or max(float(np.linalg.norm(centre)), 0.02)
        last = tree.is_last_link(m, body)
        found = [
            replace(one, by_default=bool(radius) or (last and one.kind == "mass"))
            for one in parameters.inertial(name, mass, centre, reach)
        ]
        if not (radius and last):
            robot = np.flatnonzero(m.body_rootid == m.body_rootid[body])
            size = max(np.linalg.norm(m.body_pos[robot[1:]], axis=1).max(initial=0) / 3, reach)
            found += parameters.payload(name, centre, size, float(m.body_mass[robot].sum()))
        self.parameters = [replace(one, owner=owner) for one in found]

    def write(self, edits: ModelEdits, values: Values) -> None:
        changed = self.changed(values)
        if not (changed or (self.parameters and f"{self.parameters[0].owner}.size" in values)):
            return
        new = parameters.changed_inertial(self._own, self.parameters, values)
        texts = {"pos": written(*new.centre), "mass": written(new.mass)}
        factor = np.trace(new.inertia) / max(np.trace(self._own.inertia), 1e-30)
        if changed.get("payload"):
            texts["fullinertia"] = written(*new.inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]])
            if self._node:
                for key in ("diaginertia", *mjcf.ORIENTATIONS):
                    edits[self._node].remove_attribute(self._node, key)
        elif not self._node:
            texts |= {"quat": written(*self._axes), "diaginertia": written(*self._moments * factor)}
        else:
            kept = {"pos": (new.centre == self._own.centre).all(), "mass": "mass" not in changed}
            texts = {key: text for key, text in texts.items() if not kept[key]}
            for key in ("diaginertia", "fullinertia"):
                if abs(factor - 1) > 1e-12 and (stated := self._node.attributes.get(key)):
                    texts[key] = written(*np.array(stated.split(), float) * factor)
        if self._node:
            edits.set(self._node, **texts)
        else:
            attributes = " ".join(f'{key}="{text}"' for key, text in texts.items())
            edits[self._body].append(self._body, f"<inertial {attributes}/>")


def _ignores_inertials(model: MjcfModel) -> bool:
    return bool(model.spec.compiler.inertiafromgeom == 1)  # "true"


def _widened(ends: Floats | None, joint: str, values: Values) -> Floats | None:
    """A range widened to ``JOINT.lower`` and ``JOINT.upper``. None if it need not change."""
    lower, upper = values.get(f"{joint}.lower", math.inf), values.get(f"{joint}.upper", -math.inf)
    if ends is None or not (lower < ends[0] or upper > ends[1]):
        return None
    return np.array([min(ends[0], lower), max(ends[1], upper)])
