"""What an SDF or a URDF holds, and how it becomes a world that Gazebo steps unwatched."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.engines.model_files import URDF, ModelEdits, ModelFiles
from simreal_ros.engines.xml_edits import Node

_MOVING = ("revolute", "continuous", "prismatic")
# Systems that show, log or command. Whoever steps the world commands its joints.
_UNWANTED = re.compile(
    "broadcaster|sensors|user-?commands|controller|ros2?_control|publisher|log-?record",
    re.IGNORECASE,
)
_PHYSICS = '<plugin filename="gz-sim-physics-system" name="gz::sim::systems::Physics"/>'
# Of two surfaces Gazebo takes the smaller friction, and the product of their restitutions.
_GROUND = (
    '<model name="simreal_ground"><static>true</static><link name="l"><collision name="ground">'
    "<geometry><plane><normal>0 0 1</normal><size>400 400</size></plane></geometry><surface>"
    "<friction><ode><mu>100</mu><mu2>100</mu2></ode></friction>"
    "<bounce><restitution_coefficient>1</restitution_coefficient></bounce>"
    "</surface></collision></link></model>"
)


@dataclass
class Item:
    """A model in the world. ``path`` names it and those around it, and ``place`` is its origin."""

    path: tuple[str, ...]
    node: Node
    static: bool
    place: Floats
    links: list[Node] = field(default_factory=list)
    joints: list[Node] = field(default_factory=list)

    @property
    def urdf(self) -> bool:
        return self.node.tag == URDF

    @property
    def moving_joints(self) -> list[Node]:
        return [joint for joint in self.joints if joint.attributes.get("type") in _MOVING]

    @property
    def base(self) -> Node:
        """The link that hangs from no other."""
        hung = {end(joint, "child") for joint in self.joints}
        return next((link for link in self.links if link.name not in hung), self.links[0])


class Contents:
    """A file without a world gets one: with a ground under an object, and an arm's base fixed."""

    def __init__(self, files: ModelFiles) -> None:
        self.files, self.world = files, files.root.at("world")
        lone = [files.root] if files.root.tag == URDF else files.root.children
        nodes = self.world.children if self.world else lone
        self.items = [item for node in nodes for item in self._items(node, (), False, np.zeros(3))]
        physics = self.world and self.world.at("physics")
        self.step = float(numbers(physics, ["max_step_size"], "0.001")[0])
        self.gravity = numbers(self.world, ["gravity"], "0 0 -9.8")
        engines = [one.value("engine", "filename") for one in files.every("plugin")]
        self.bullet = any("bullet" in name for name in engines)
        # That Bullet plugin reads <bullet> in place of <ode>, and applies each value twice.
        self.featherstone = any("featherstone" in name for name in engines)

    @property
    def free(self) -> list[Item]:
        """The models that nothing holds in place."""
        held = (
            {end(j, "child").split("::")[0] for j in self.world.all("joint")}
            if self.world
            else set()
        )
        for item in self.items:
            anchored = any(end(joint, "parent") == "world" for joint in item.joints)
            if item.static or anchored or (item.moving_joints and not self.world):
                held.add(item.path[0])
        return [
            one
            for one in self.items
            if len(one.path) == 1 and one.links and one.path[0] not in held
        ]

    def runnable(
        self, draft: ModelEdits, folder: Path, added: str = ""
    ) -> dict[Path, bytes | Path]:
        """The files of a world that runs as fast as it can. ``added`` is more of its elements."""
        for plugin in self.files.every("plugin"):
            if _UNWANTED.search(plugin.name + plugin.attributes.get("filename", "")):
                draft[plugin].remove(plugin)
        if not self.world:
            return self._within_a_world(draft, folder, added)
        markup = draft[self.world]
        for physics in self.world.all("physics"):
            markup.set_values(physics, [], {"real_time_factor": "0"})
        if not self.world.at("physics"):
            added += _physics(self.step)
        if not any("physics" in one.name.lower() for one in self.world.all("plugin")):
            added += _PHYSICS
        markup.append(self.world, added)
        return draft.finish(folder)

    def _within_a_world(
        self, draft: ModelEdits, folder: Path, added: str
    ) -> dict[Path, bytes | Path]:
        for item in (item for item in self.items[:1] if item.moving_joints and not item.static):
            if not any(end(joint, "parent") == "world" for joint in item.joints):
                base = item.base.name
                ends = f"<parent>world</parent><child>{escape(base)}</child></joint>"
                if item.urdf:
                    ends = f'<parent link="world"/><child link={quoteattr(base)}/></joint>'
                    ends += '<link name="world"/>'
                draft[item.node].append(
                    item.node, f'<joint name="simreal_base" type="fixed">{ends}'
                )
        copy = draft.finish(folder / "model")
        included = f"<include><uri>{escape(str(next(iter(copy))))}</uri></include>"
        ground = _GROUND if self.free else ""
        inside = f"{_physics(self.step)}{_PHYSICS}{ground}{included}{added}"
        world = f'<sdf version="1.9"><world name="simreal">{inside}</world></sdf>'
        return {folder / "world.sdf": world.encode(), **copy}

    def _items(
        self, node: Node, around: tuple[str, ...], static: bool, place: Floats
    ) -> Iterator[Item]:
        model = self._model(node)
        if not model:
            return
        name = node.value("name") if node.tag == "include" else ""
        static = static or any(one.value("static") in ("true", "1") for one in (node, model))
        place = place + numbers(node if node.at("pose") else model, ["pose"], "0 0 0")[:3]
        item, pending = (
            Item((*around, name or model.name), model, static, place),
            list(model.children),
        )
        item.static |= any(block.value("static") in ("true", "1") for block in model.all("gazebo"))
        yield item
        for child in pending:
            if child.attributes.get("merge") == "true" and (merged := self._model(child)):
                pending += merged.children
            elif child.tag in ("link", "joint"):
                (item.links if child.tag == "link" else item.joints).append(child)
            else:
                yield from self._items(child, item.path, static, place)

    def _model(self, node: Node) -> Node | None:
        if node in self.files.included:
            root = self.files.documents[self.files.included[node]].root
            return root if root.tag == URDF else root.at("model")
        return node if node.tag in ("model", URDF) else None


def end(joint: Node, role: str) -> str:
    """The name of a joint's parent or child."""
    found = joint.at(role)
    return found.attributes.get("link", found.text.strip()) if found else ""


def numbers(node: Node | None, path: list[str], default: str) -> Floats:
    """An element's text. The last step of the path may also be an attribute, as in a URDF."""
    holder = node.at(*path[:-1]) if node and path[:-1] else node
    text = holder.attributes.get(path[-1]) or holder.value(path[-1]) if holder else ""
    try:
        return np.array((text or default).split(), dtype=float)
    except ValueError:
        raise InputError(f"the model's <{path[-1]}> is '{text}', which is not a number") from None


def _physics(step: float) -> str:
    pace = f"<max_step_size>{step}</max_step_size><real_time_factor>0</real_time_factor>"
    return f'<physics name="simreal" type="ignored">{pace}</physics>'


# MERGED Builds SDF as elements, so that a name or a path is never taken for markup.


def tag(kind: str, /, *children: Element, **attributes: str) -> Element:
    element = Element(kind, attributes)
    element.extend(children)
    return element


def value(kind: str, *values: object) -> Element:
    element = Element(kind)
    element.text = " ".join(map(str, values))
    return element


def friction(coefficient: float, *settings: Element) -> Element:
    """A collision's ``<surface>``. Of two that touch, Gazebo takes the smaller coefficient."""
    ode = tag("ode", value("mu", coefficient), value("mu2", coefficient), *settings)
    return tag("surface", tag("friction", ode))
