"""All that can be fitted in an SDF or a URDF, and how each value is written into it."""

import copy
import math
from dataclasses import replace

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.engines import parameters
from simreal_ros.engines.gazebo import contact
from simreal_ros.engines.gazebo.controller import (
    EnforcedLimits,
    PositionController,
    controller_plugin,
)
from simreal_ros.engines.gazebo.sdf import ModelInstance, SdfModel, joint_end, numbers
from simreal_ros.engines.model_files import ModelEdits
from simreal_ros.engines.parameters import Parameter, ParameterSet, Values, written
from simreal_ros.engines.xml_edits import XmlDocument, XmlNode

_MOMENTS = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
_UNLIMITED = 1e9  # beyond which a limit stands for none
# Under each element of a joint's axis, the key that holds each kind of value.
JOINT_KEYS = {
    "dynamics": {"damping": "damping", "dry_friction": "friction"},
    "limit": {
        "lower": "lower",
        "upper": "upper",
        "force_limit": "effort",
        "speed_limit": "velocity",
    },
}


def body_parameter_sets(
    model: SdfModel, instance: ModelInstance, position: Floats
) -> list[ParameterSet]:
    """Every parameter set of a free body that Gazebo has put at ``position``."""
    return [_SdfContact(model, instance, position), _SdfSize(instance), _body_inertia(instance)]


def joint_parameter_sets(dynamics: "SdfJointDynamics") -> list[ParameterSet]:
    """Every parameter set of a joint."""
    return [dynamics, dynamics.child]


def radius_of_gyration(instance: ModelInstance) -> float:
    """That of a free body's heaviest link, in metres."""
    return _body_inertia(instance).radius


class _SdfContact(ParameterSet):
    """The friction and the restitution between a free body and the fixed surfaces under it."""

    def __init__(self, model: SdfModel, instance: ModelInstance, position: Floats) -> None:
        self._model, self._own = model, contact.surfaces(model, [instance])
        if not self._own or (instance.urdf and model.featherstone):  # which cannot state a <bullet>
            return
        self._supports = _supports(model, position)
        name, own = instance.path[0], self._own[0]
        support = self._supports[0] if self._supports else None
        under = support.friction if support else math.inf
        friction = own.friction * under if model.bullet else min(own.friction, under)
        self.parameters = [
            Parameter.around(name, "friction", min(max(friction, 1e-3), 100)).within(0.005, 3.0)
        ]
        if not instance.urdf:
            bounce = own.restitution * (support.restitution if support else 1)
            self.parameters.append(
                Parameter(f"{name}.restitution", "restitution", name, bounce, 0.0, 1.0, 0.1)
            )

    def write(self, edits: ModelEdits, values: Values) -> None:
        if changed := self.changed(values):
            friction, restitution = changed.get("friction"), changed.get("restitution")
            contact.write_contact(
                edits, self._model, self._own, self._supports, friction, restitution
            )


class _SdfSize(ParameterSet):
    """A scale factor on a body that is one box or one sphere."""

    def __init__(self, instance: ModelInstance) -> None:
        collisions = [one for link in instance.links for one in link.all("collision")]
        shapes = [shape for one in collisions for shape in one.all("geometry")]
        inertials = [one for link in instance.links for one in link.all("inertial")]
        if any(one.attributes.get("auto") in ("true", "1") for one in inertials):
            return  # its mass would follow its size
        if len(shapes) == 1 and (shape := shapes[0].at("box") or shapes[0].at("sphere")):
            self._urdf, self._shape = instance.urdf, shape
            self._key = "size" if shape.tag == "box" else "radius"
            self.parameters = [Parameter.around(instance.path[0], "size", 1.0).within(0.9, 1.1)]

    def write(self, edits: ModelEdits, values: Values) -> None:
        for factor in self.changed(values).values():
            size = numbers(self._shape, [self._key], "1") * factor
            set_in(edits[self._shape], self._urdf, self._shape, [], {self._key: written(*size)})


class _SdfInertia(ParameterSet):
    """The mass, inertia and centre of mass of a link that states its own.

    Of an arm's links, only the ``last`` one's mass is fitted by default.
    """

    def __init__(
        self, instance: ModelInstance, link: XmlNode, owner: str, free: bool, last: bool = False
    ) -> None:
        self._urdf, self._node = instance.urdf, link.at("inertial")
        self.mass = float(numbers(self._node, ["mass"], "1")[0])
        self.moments = {
            key: float(numbers(self._node, ["inertia", key], "1" if key[1] == key[2] else "0")[0])
            for key in _MOMENTS
        }
        if instance.urdf:
            self.pose = numbers(self._node, ["origin", "xyz"], "0 0 0")
        else:
            self.pose = numbers(self._node, ["pose"], "0 0 0 0 0 0")
        self.radius = math.sqrt(
            sum(self.moments[key] for key in _MOMENTS[:3]) / 2 / (self.mass or 1)
        )
        if not (self._node and self._node.at("inertia") and self.mass):
            self.radius = 0.05
            return
        name = owner if free else link.name
        reach = self.radius if free else max(float(np.linalg.norm(self.pose[:3])), 0.02)
        found = parameters.inertial(name, self.mass, self.pose[:3].tolist(), reach)
        self.parameters = [
            replace(one, owner=owner, by_default=free or (last and one.kind == "mass"))
            for one in found
        ]

    def write(self, edits: ModelEdits, values: Values) -> None:
        if not (self._node and (changed := self.changed(values))):
            return
        mass = changed.get("mass", self.mass)
        if "mass" in changed:
            edits[self._node].set_values(self._node, [], {"mass": written(mass)})
        if (factor := changed.get("inertia", 1.0) * mass / self.mass) != 1:
            moments = {key: written(value * factor) for key, value in self.moments.items() if value}
            set_in(edits[self._node], self._urdf, self._node, ["inertia"], moments)
        centre = [changed.get(f"centre_{a}", at) for a, at in zip("xyz", self.pose, strict=False)]
        if centre != self.pose[:3].tolist():
            path, key = (["origin"], "xyz") if self._urdf else ([], "pose")
            set_in(
                edits[self._node],
                self._urdf,
                self._node,
                path,
                {key: written(*centre, *self.pose[3:])},
            )


class SdfJointDynamics(ParameterSet):
    """A joint's damping, dry friction and limits, and its controller's gains.

    Attributes:
        lower: Its least position, in rad or m.
        upper: Its greatest.
        sliding: Whether it is prismatic.
        controller: Its controller, with the model's own gains.
        zero_limits: Which of its ``force_limit`` and ``speed_limit`` are zero.
        child: The inertia of the link that it moves.
    """

    def __init__(self, model: SdfModel, instance: ModelInstance, joint: XmlNode, name: str) -> None:
        links = {link.name: link for link in instance.links}
        link = links.get(joint_end(joint, "child"), instance.base)
        last = all(joint_end(one, "parent") != link.name for one in instance.moving_joints)
        self.child = child = _SdfInertia(instance, link, name, free=False, last=last)
        self._urdf, self._name = instance.urdf, name
        self._plugin = controller_plugin(model.files, joint.name)
        self._axis = joint if instance.urdf else joint.at("axis") or joint
        self.sliding = joint.attributes.get("type") == "prismatic"
        self.controller = PositionController.of(self._plugin)
        damping, friction, self.lower, self.upper, effort, speed = (
            float(numbers(self._axis, path.split(), default)[0])
            for path, default in {
                "dynamics damping": "0", "dynamics friction": "0", "limit lower": "-inf",
                "limit upper": "inf", "limit effort": "-1", "limit velocity": "-1",
            }.items()
        )  # fmt: skip
        if joint.attributes.get("type") == "continuous" or self.upper > _UNLIMITED:
            self.lower, self.upper = -math.inf, math.inf
        self._speed = speed if speed > 0 else math.inf
        self.zero_limits = [
            k for k, v in (("force_limit", effort), ("speed_limit", speed)) if not v
        ]
        lever = 1.0 if self.sliding else child.radius**2 + float(child.pose[:3] @ child.pose[:3])
        typical = max(parameters.TYPICAL_RATE * child.mass * lever, 0.02 * min(effort, 100), 1e-6)
        starts = {"damping": (damping, typical), "dry_friction": (friction, typical)}
        if self.controller.by_force:
            starts["gain"] = self.controller.p_gain, 0.0
            starts["velocity_gain"] = self.controller.d_gain, self.controller.d_gain
        starts |= {"force_limit": (effort, 0.0), "speed_limit": (speed, 0.0)}
        self.parameters = [
            Parameter.around(name, kind, start, size, shared=True, sliding=self.sliding)
            for kind, (start, size) in starts.items()
            if size or 0 < start < _UNLIMITED
        ]

    def controller_with(self, values: Values) -> PositionController:
        """The joint's controller, with any gains that ``values`` changes."""
        changed, own = self.changed(values), self.controller
        return own._replace(
            p_gain=changed.get("gain", own.p_gain), d_gain=changed.get("velocity_gain", own.d_gain)
        )

    def limits_with(self, values: Values) -> EnforcedLimits:
        """The joint's range and top speed, with any that ``values`` changes."""
        own = {"lower": self.lower, "upper": self.upper, "speed_limit": self._speed}
        return EnforcedLimits(*(values.get(f"{self._name}.{key}", at) for key, at in own.items()))

    def as_velocity_servo(self, reached: float) -> "SdfJointDynamics":
        """The same for a joint that Gazebo moves as it is told, and that has ``reached`` a speed.

        Masses and frictions do nothing to it below its effort limit. So only its top speed is
        fitted by default, and not to below what the robot did.
        """
        other = copy.copy(self)
        other.child = copy.copy(self.child)
        other.child.parameters = [replace(p, by_default=False) for p in self.child.parameters]
        other.parameters = [
            replace(one, low=max(one.low, min(reached, one.start)))
            if one.kind == "speed_limit"
            else replace(one, by_default=False)
            for one in self.parameters
        ]
        return other

    def write(self, edits: ModelEdits, values: Values) -> None:
        for tag, texts in self.texts(values).items():
            set_in(edits[self._axis], self._urdf, self._axis, [tag], texts)

    def texts(self, values: Values) -> dict[str, dict[str, str]]:
        """What ``values`` change in the joint: by the element of its axis, and by key."""
        changed = self.changed(values)
        changed |= {
            key: values[n] for key in JOINT_KEYS["limit"] if (n := f"{self._name}.{key}") in values
        }
        return {
            tag: {key: written(changed[kind]) for kind, key in keys.items() if kind in changed}
            for tag, keys in JOINT_KEYS.items()
            if changed.keys() & keys
        }

    def write_gains(self, edits: ModelEdits, values: Values) -> None:
        """Write the gains into the controller's plugin, which a rollout's world leaves out."""
        changed, keys = self.changed(values), {"gain": "p_gain", "velocity_gain": "d_gain"}
        if self._plugin:
            gains = {key: written(changed[kind]) for kind, key in keys.items() if kind in changed}
            edits[self._plugin].set_values(self._plugin, [], gains)


def _body_inertia(instance: ModelInstance) -> _SdfInertia:
    """The inertia of a free body's heaviest link."""
    massive = [link for link in instance.links if link.at("inertial")] or [instance.base]
    link = max(massive, key=lambda one: numbers(one.at("inertial"), ["mass"], "1")[0])
    return _SdfInertia(instance, link, instance.path[0], free=True)


def _supports(model: SdfModel, position: Floats) -> list[contact.Surface]:
    """The highest fixed surface under a point, and those whose height only the engine knows."""
    free = {one.path[0] for one in model.free}
    fixed = [one for one in model.instances if one.path[0] not in free and not one.moving_joints]
    surfaces = contact.surfaces(model, fixed)
    level = contact.highest_under(surfaces, position)
    highest = sorted(level, key=lambda one: one.height_under(position))[-1:]
    return highest + [one for one in surfaces if math.isnan(one.height_under(position))]


def set_in(
    document: XmlDocument, urdf: bool, node: XmlNode, path: list[str], texts: dict[str, str]
) -> None:
    """Set values under ``path``: as elements in an SDF, and as attributes in a URDF."""
    holder = node.at(*path) if path else node
    if not urdf:
        document.set_values(node, path, texts)
    elif holder:
        for key, text in texts.items():
            document.set_attribute(holder, key, text)
    else:
        attributes = " ".join(f'{key}="{text}"' for key, text in texts.items())
        document.append(node, f"<{path[0]} {attributes}/>")
