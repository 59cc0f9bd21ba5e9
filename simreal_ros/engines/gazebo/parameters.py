"""Sizes, inertias and joints in an SDF or a URDF."""

import math
from dataclasses import replace

import numpy as np

from simreal_ros.engines import parameters
from simreal_ros.engines.gazebo.controller import PositionController
from simreal_ros.engines.gazebo.sdf import Item, numbers
from simreal_ros.engines.model_files import ModelEdits
from simreal_ros.engines.parameters import Parameter, Part, Values, written
from simreal_ros.engines.xml_edits import Node

_MOMENTS = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")


class SdfSize(Part):
    """A factor on a body that is one box or one sphere."""

    def __init__(self, item: Item) -> None:
        shapes = [
            shape
            for link in item.links
            for c in link.all("collision")
            for shape in c.all("geometry")
        ]
        self.parameters, self._urdf = [], item.urdf
        for tag, self._key in (("box", "size"), ("sphere", "radius")) if len(shapes) == 1 else ():
            if shape := shapes[0].at(tag):
                self._shape = shape
                self.parameters = [Parameter.around(item.path[0], "size", 1.0).within(0.9, 1.1)]
                break

    def write(self, draft: ModelEdits, values: Values) -> None:
        for factor in self._changed(values).values():
            size = numbers(self._shape, [self._key], "1") * factor
            _set(draft, self._urdf, self._shape, [], {self._key: written(*size)})


class SdfInertia(Part):
    """Of a link that states its own. Of an arm's, only the last link's mass is fitted unasked."""

    def __init__(self, item: Item, link: Node, owner: str, free: bool, last: bool = False) -> None:
        self._urdf, self._node, self.parameters = item.urdf, link.at("inertial"), []
        self.mass = float(numbers(self._node, ["mass"], "1")[0])
        self.moments = {
            key: float(numbers(self._node, ["inertia", key], "1" if key[1] == key[2] else "0")[0])
            for key in _MOMENTS
        }
        self.pose = numbers(
            self._node,
            ["origin", "xyz"] if item.urdf else ["pose"],
            "0 0 0" + " 0 0 0" * (not item.urdf),
        )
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

    def write(self, draft: ModelEdits, values: Values) -> None:
        if not (self._node and (changed := self._changed(values))):
            return
        mass = changed.get("mass", self.mass)
        if "mass" in changed:
            draft[self._node].set_values(self._node, [], {"mass": written(mass)})
        if (factor := changed.get("inertia", 1.0) * mass / self.mass) != 1:
            moments = {key: written(value * factor) for key, value in self.moments.items() if value}
            _set(draft, self._urdf, self._node, ["inertia"], moments)
        centre = [changed.get(f"centre_{a}", at) for a, at in zip("xyz", self.pose, strict=False)]
        if centre != self.pose[:3].tolist():
            path, key = (["origin"], "xyz") if self._urdf else ([], "pose")
            _set(draft, self._urdf, self._node, path, {key: written(*centre, *self.pose[3:])})


class SdfJointDynamics(Part):
    """A joint's damping and friction, its limits, and what its controller has to go by."""

    def __init__(
        self, item: Item, joint: Node, name: str, child: SdfInertia, plugin: Node | None
    ) -> None:
        self._urdf, self._name, self._plugin = item.urdf, name, plugin
        self._axis = joint if item.urdf else joint.at("axis") or joint
        self.sliding = joint.attributes.get("type") == "prismatic"
        self.controller = PositionController.of(plugin)
        damping, friction, self.lower, self.upper, effort, speed = (
            float(numbers(self._axis, path.split(), default)[0])
            for path, default in {
                "dynamics damping": "0", "dynamics friction": "0", "limit lower": "-inf",
                "limit upper": "inf", "limit effort": "-1", "limit velocity": "-1",
            }.items()
        )  # fmt: skip
        if joint.attributes.get("type") == "continuous" or self.upper > 1e9:
            self.lower, self.upper = -math.inf, math.inf
        lever = 1.0 if self.sliding else child.radius**2 + float(child.pose[:3] @ child.pose[:3])
        typical = max(parameters.TYPICAL_RATE * child.mass * lever, 0.02 * min(effort, 100), 1e-6)
        starts = {"damping": (damping, typical), "dry_friction": (friction, typical)}
        if self.controller.by_force:
            starts["gain"] = self.controller.p_gain, 0.0
            starts["velocity_gain"] = self.controller.d_gain, self.controller.d_gain
        starts |= {"force_limit": (effort, 0.0), "speed_limit": (speed, 0.0)}
        self.parameters = [
            Parameter.around(name, kind, start, usual, shared=True)
            for kind, (start, usual) in starts.items()
            if usual or 0 < start < 1e9
        ]

    def controlled(self, values: Values) -> PositionController:
        changed, own = self._changed(values), self.controller
        return own._replace(
            p_gain=changed.get("gain", own.p_gain), d_gain=changed.get("velocity_gain", own.d_gain)
        )

    def write(self, draft: ModelEdits, values: Values) -> None:
        changed = self._changed(values)
        changed |= {
            key: values[n] for key in ("lower", "upper") if (n := f"{self._name}.{key}") in values
        }
        for tag, keys in {
            "dynamics": {"damping": "damping", "dry_friction": "friction"},
            "limit": {
                "lower": "lower",
                "upper": "upper",
                "force_limit": "effort",
                "speed_limit": "velocity",
            },
        }.items():
            if texts := {
                key: written(changed[kind]) for kind, key in keys.items() if kind in changed
            }:
                _set(draft, self._urdf, self._axis, [tag], texts)

    def write_gains(self, draft: ModelEdits, values: Values) -> None:
        changed, keys = self._changed(values), {"gain": "p_gain", "velocity_gain": "d_gain"}
        if self._plugin:
            gains = {key: written(changed[kind]) for kind, key in keys.items() if kind in changed}
            draft[self._plugin].set_values(self._plugin, [], gains)


def _set(draft: ModelEdits, urdf: bool, node: Node, path: list[str], texts: dict[str, str]) -> None:
    """What an SDF has as elements, a URDF has as attributes."""
    holder = node.at(*path) if path else node
    if not urdf:
        draft[node].set_values(node, path, texts)
    elif holder:
        draft.set(holder, **texts)
    else:
        attributes = " ".join(f'{key}="{text}"' for key, text in texts.items())
        draft[node].append(node, f"<{path[0]} {attributes}/>")
