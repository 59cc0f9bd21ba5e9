"""Opens a user's SDF or URDF, and makes of it a world that Gazebo steps headless.

``SdfModel`` is how identification, export and ``run --model`` all open one. Nothing here needs
Gazebo to be installed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.engines.drives import MOVING
from simreal_ros.engines.model_files import URDF, ModelCopy, ModelEdits, ModelFiles, lay_out
from simreal_ros.engines.xml_edits import XmlNode

# Systems that show, log or command. Whoever steps the world commands its joints.
_UNWANTED = re.compile(
    "broadcaster|sensors|user-?commands|controller|ros2?_control|publisher|log-?record",
    re.IGNORECASE,
)
_PHYSICS = '<plugin filename="gz-sim-physics-system" name="gz::sim::systems::Physics"/>'
_ANY_INERTIAL = (
    '<inertial><mass value="1"/>'
    '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>'
)
# Of two surfaces Gazebo takes the smaller friction, and the product of their restitutions.
_GROUND = (
    '<model name="simreal_ground"><static>true</static><link name="l"><collision name="ground">'
    "<geometry><plane><normal>0 0 1</normal><size>400 400</size></plane></geometry><surface>"
    "<friction><ode><mu>100</mu><mu2>100</mu2></ode></friction>"
    "<bounce><restitution_coefficient>1</restitution_coefficient></bounce>"
    "</surface></collision></link></model>"
)


@dataclass
class ModelInstance:
    """One model in the world. A file that is included twice gives two, which share their nodes.

    ``path`` is the names of the models around it, and then its own. ``position`` is its origin in
    the world, by the sum of the poses' translations alone. Its ``plugins`` are also those that an
    ``<include>`` adds to it, or merges into it.
    """

    path: tuple[str, ...]
    node: XmlNode
    static: bool
    position: Floats
    links: list[XmlNode] = field(default_factory=list)
    joints: list[XmlNode] = field(default_factory=list)
    plugins: list[XmlNode] = field(default_factory=list)

    @property
    def urdf(self) -> bool:
        """Whether it is a URDF's robot."""
        return self.node.tag == URDF

    @property
    def anchored(self) -> bool:
        """Whether one of its own joints ties it to the world."""
        return any(joint_end(joint, "parent") == "world" for joint in self.joints)

    @property
    def moving_joints(self) -> list[XmlNode]:
        """Its revolute, continuous and prismatic joints."""
        return [joint for joint in self.joints if joint.attributes.get("type") in MOVING]

    @property
    def base(self) -> XmlNode:
        """The link that hangs from no other."""
        hung = {joint_end(joint, "child") for joint in self.joints}
        return next((link for link in self.links if link.name not in hung), self.links[0])


class SdfModel:
    """What a user's SDF or URDF holds, with the files that it includes.

    Attributes:
        files: The parsed files.
        world: The ``<world>``, or None for a file that holds only a model.
        instances: Every model, with nested ones after their parents.
        step: The physics step, in seconds.
        gravity: In the world's frame, in m/s².
        bullet: Whether the physics engine is Bullet, rather than the default, DART.
        featherstone: Whether it is Bullet's Featherstone plugin.
    """

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.files = files = ModelFiles(path, content)
        self.world = files.root.at("world")
        lone = [files.root] if files.root.tag == URDF else files.root.children
        nodes = self.world.children if self.world else lone
        self.instances = [
            one for node in nodes for one in self._instances(node, (), False, np.zeros(3))
        ]
        physics = self.world and self.world.at("physics")
        self.step = float(numbers(physics, ["max_step_size"], "0.001")[0])
        self.gravity = numbers(self.world, ["gravity"], "0 0 -9.8")
        engines = [one.value("engine", "filename") for one in files.every("plugin")]
        self.bullet = any("bullet" in name for name in engines)
        self.featherstone = any("featherstone" in name for name in engines)

    @property
    def free(self) -> list[ModelInstance]:
        """The top-level models that nothing holds in place."""
        joints = self.world.all("joint") if self.world else []
        held = {joint_end(joint, "child").split("::")[0] for joint in joints}
        for one in self.instances:
            if one.static or one.anchored or (one.moving_joints and not self.world):
                held.add(one.path[0])
        top = (one for one in self.instances if len(one.path) == 1)
        return [one for one in top if one.links and one.path[0] not in held]

    def write_world(self, edits: ModelEdits, folder: Path, added: str = "") -> Path:
        """Write the edited model as a world that runs as fast as it can, and return its file.

        A file without a world gets one: with a ground under an object, and an arm's base fixed.
        ``added`` is the XML of more elements for the world.
        """
        for plugin in self.files.every("plugin"):
            if _UNWANTED.search(plugin.name + plugin.attributes.get("filename", "")):
                edits[plugin].remove(plugin)
        if not self.world:
            return lay_out(self._within_a_world(edits, folder, added))
        document = edits[self.world]
        for physics in self.world.all("physics"):
            document.set_values(physics, [], {"real_time_factor": "0"})
        if not self.world.at("physics"):
            added += _physics(self.step)
        if not any("physics" in one.name.lower() for one in self.world.all("plugin")):
            added += _PHYSICS
        document.append(self.world, added)
        return lay_out(edits.copy_into(folder))

    def _within_a_world(self, edits: ModelEdits, folder: Path, added: str) -> ModelCopy:
        first = self.instances[0] if self.instances else None
        if first and first.moving_joints and not (first.static or first.anchored):
            base = first.base.name
            ends = f"<parent>world</parent><child>{escape(base)}</child></joint>"
            if first.urdf:
                ends = f'<parent link="world"/><child link={quoteattr(base)}/></joint>'
                ends += '<link name="world"/>'
                if not first.base.at("inertial"):  # Gazebo would drop the link, with all below it
                    edits[first.base].append(first.base, _ANY_INERTIAL)
            edits[first.node].append(first.node, f'<joint name="simreal_base" type="fixed">{ends}')
        copy = edits.copy_into(folder / "model")
        included = f"<include><uri>{escape(str(next(iter(copy))))}</uri></include>"
        ground = _GROUND if self.free else ""
        inside = f"{_physics(self.step)}{_PHYSICS}{ground}{included}{added}"
        world = f'<sdf version="1.9"><world name="simreal">{inside}</world></sdf>'
        return {folder / "world.sdf": world.encode(), **copy}

    def _instances(
        self, node: XmlNode, around: tuple[str, ...], static: bool, position: Floats
    ) -> Iterator[ModelInstance]:
        """The model that an element is or includes, if any, and those nested in it."""
        model = self._model(node)
        if not model:
            return
        name = node.value("name") if node.tag == "include" else ""
        static = static or any(one.value("static") in ("true", "1") for one in (node, model))
        position = position + numbers(node if node.at("pose") else model, ["pose"], "0 0 0")[:3]
        found = ModelInstance((*around, name or model.name), model, static, position)
        found.static |= any(block.value("static") in ("true", "1") for block in model.all("gazebo"))
        yield found
        pending = model.children + (node.all("plugin") if node is not model else [])
        for child in pending:
            if child.attributes.get("merge") == "true" and (merged := self._model(child)):
                pending += merged.children + child.all("plugin")
            elif child.tag in ("plugin", "gazebo"):
                found.plugins += child.all("plugin") if child.tag == "gazebo" else [child]
            elif child.tag in ("link", "joint"):
                (found.links if child.tag == "link" else found.joints).append(child)
            else:
                yield from self._instances(child, found.path, static, position)

    def _model(self, node: XmlNode) -> XmlNode | None:
        if node in self.files.included:
            root = self.files.documents[self.files.included[node]].root
            return root if root.tag == URDF else root.at("model")
        return node if node.tag in ("model", URDF) else None


def joint_end(joint: XmlNode, role: str) -> str:
    """The name of a joint's ``parent`` or ``child`` link."""
    found = joint.at(role)
    return found.attributes.get("link", found.text.strip()) if found else ""


def numbers(node: XmlNode | None, path: list[str], default: str) -> Floats:
    """The numbers at a path of tags under ``node``, or else those in ``default``.

    The last step of the path may also be an attribute, as in a URDF.
    """
    holder = node.at(*path[:-1]) if node and path[:-1] else node
    text = holder.attributes.get(path[-1]) or holder.value(path[-1]) if holder else ""
    try:
        return np.array((text or default).split(), dtype=float)
    except ValueError:
        raise InputError(f"the model's <{path[-1]}> is '{text}', which is not a number") from None


def _physics(step: float) -> str:
    pace = f"<max_step_size>{step}</max_step_size><real_time_factor>0</real_time_factor>"
    return f'<physics name="simreal" type="ignored">{pace}</physics>'


def tag(kind: str, /, *children: Element, **attributes: str) -> Element:
    """Build an element with children. Unlike in a template, no name or path is taken for markup."""
    element = Element(kind, attributes)
    element.extend(children)
    return element


def value(kind: str, *values: object) -> Element:
    """Build an element whose text is the values, separated by spaces."""
    element = Element(kind)
    element.text = " ".join(map(str, values))
    return element
