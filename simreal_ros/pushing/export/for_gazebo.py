"""Sets the friction between a box and its support in an SDF or a URDF.

DART takes the smaller friction of two surfaces, and Bullet their product.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from simreal_ros.common.errors import InputError
from simreal_ros.engines.gazebo import bindings
from simreal_ros.engines.gazebo.contact import Surface
from simreal_ros.engines.gazebo.sdf import Contents, Item, numbers
from simreal_ros.engines.gazebo.simulator import GazeboSimulator
from simreal_ros.engines.model_files import ModelEdits, ModelFiles
from simreal_ros.engines.parameters import written
from simreal_ros.engines.simulator import Simulator
from simreal_ros.engines.xml_edits import Node
from simreal_ros.pushing.export import writer
from simreal_ros.pushing.export.writer import Edit, NotChecked
from simreal_ros.pushing.worlds.gazebo.world_file import BOUND_PER_FRICTION, TURN_PER_STEP

# MERGED Makes a box slide alike in all directions in DART, as ``sim.gazebo.ground`` does for a
# MERGED floor.
# MERGED This rotor is on the box, so that nothing else in the user's world changes. It needs no
# MERGED plugin: a
# MERGED spring whose rest is very far away pulls it against a damper, at a steady rate. Its joint
# MERGED is a
# MERGED universal one, which tools that hold or publish each hinge leave alone.

NAME = "simreal_rotor"
SHARE = BOUND_PER_FRICTION  # of the friction, that is written as mu
_DAMPING, _REST = 1e-8, 1e12
_MARKUP = """
    <!-- simreal: this link turns the axes of DART's friction pyramid at every step, so that the
         box slides alike in all directions. Each mu and mu2 below is pi/4 of the friction. -->
    <link name="{name}"><inertial><mass>1e-6</mass>
      <inertia><ixx>1e-12</ixx><iyy>1e-12</iyy><izz>1e-12</izz></inertia></inertial></link>
    <joint name="{name}_joint" type="universal"><parent>{parent}</parent><child>{name}</child>
      <axis><xyz>0 0 1</xyz><dynamics><damping>{damping:g}</damping>
        <spring_stiffness>{stiffness:.6g}</spring_stiffness><spring_reference>{rest:g}</spring_reference></dynamics></axis>
      <axis2><xyz>1 0 0</xyz><dynamics><damping>{damping:g}</damping></dynamics></axis2></joint>
    """
_DIRECTION = f'<fdir1 xmlns:gz="http://gazebosim.org/schema" gz:expressed_in="{NAME}">1 0 0</fdir1>'


def is_in(item: Item) -> bool:
    return any(link.name == NAME for link in item.links)


def add(draft: ModelEdits, item: Item, link: Node, step: float) -> None:
    """It has to precede the collisions that name it, which would make it the canonical link."""
    model = item.node
    if "canonical_link" not in model.attributes:
        draft.set(model, canonical_link=item.links[0].name)
    stiffness = _DAMPING * TURN_PER_STEP / step / _REST
    markup = _MARKUP.format(
        name=NAME, parent=escape(link.name), damping=_DAMPING, stiffness=stiffness, rest=_REST
    )
    draft[model].replace(model.opened, model.opened, markup)


def tie(draft: ModelEdits, collision: Node, mu: str) -> None:
    """Sets a collision's friction, along the rotor's axes."""
    markup, node, missing = draft[collision], collision, ["surface", "friction", "ode"]
    while missing and (child := node.at(missing[0])):
        node, missing = child, missing[1:]
    for old in (one for one in node.children if one.tag in ("mu", "mu2", "fdir1")):
        markup.remove(old)
    text = f"<mu>{mu}</mu><mu2>{mu}</mu2>{_DIRECTION}"
    for tag in reversed(missing):
        text = f"<{tag}>{text}</{tag}>"
    markup.append(node, text)


_ODE = ["surface", "friction", "ode"]
_MOST_TRIED = 8  # floors


class _Collision(NamedTuple):
    """In a URDF, the first stands for all of its link's."""

    model: int  # the item's index
    link: Node
    node: Node
    name: str


class GazeboWriter:
    def __init__(self, files: ModelFiles, box: str) -> None:
        self._contents = contents = Contents(files)
        self._collisions = [
            _Collision(
                index, link, one, "::".join([*item.path, link.name, *[one.name] * (not item.urdf)])
            )
            for index, item in enumerate(contents.items)
            for link in item.links
            for one in link.all("collision")[: 1 if item.urdf else None]
        ]
        self._box = self._named(box, "--box")
        self._item = self._item_of(self._box[0])
        self.body, self.lone = self._item.path[0], not contents.world

    def write(self, draft: ModelEdits, edit: Edit) -> Iterator[str]:
        floors = self._named(edit.floor, "--floor") if edit.floor else self._supports()
        bullet, friction = self._contents.bullet, written(edit.friction)
        if bullet:
            shares = self._bullet_shares(floors, edit.friction)
        else:
            slippery = [one for one in floors if self._friction(one) < edit.friction]
            shares = dict.fromkeys(self._box + slippery, edit.friction)
        new_rotor = edit.isotropic and not (bullet or self._item.urdf or is_in(self._item))
        turning = new_rotor or is_in(self._item)
        for one in {one.node: one for one in shares}.values():  # a file may be included twice
            if turning and one in self._box:
                tie(draft, one.node, value := written(SHARE * shares[one]))
            else:
                value = written(shares[one])
                self._surface(one).write(draft, shares[one], None)
            if pybullet := one.link.at("contact", "lateral_friction"):
                draft.set(pybullet, value=friction)
            yield f"set the friction of '{one.name}' to {value}"
        if bullet:
            yield f"Bullet multiplies the two surfaces' frictions, which makes {friction}"
        if self._contents.featherstone:
            yield "its Featherstone plugin applies each value twice, so the file has square roots"
        if new_rotor:
            add(draft, self._item, self._box[0].link, self._contents.step)
        if turning:
            yield (
                f"the link '{NAME}' makes the box slide alike in all directions. With it, mu "
                f"is pi/4 of the friction of {friction}: scale the ranges likewise"
            )
        if not floors:
            yield writer.no_floor("1" if bullet else f"at least {friction}")

    def open(self, copy: Path) -> Simulator:
        if not bindings.installed():
            raise NotChecked(
                "this Python has no Gazebo. In its default engine, DART, a slide along a diagonal "
                "falls 29% short"
            )
        if any(b"<xacro:" in one.content for one in self._contents.files.documents.values()):
            raise NotChecked("the model holds xacro macros")
        return GazeboSimulator(copy)

    def other_floors(self, friction: float) -> list[str]:
        known = self._box + self._supports()
        others = (one for one in self._collisions if one not in known)
        matter = [one for one in others if self._contents.bullet or self._friction(one) < friction]
        return [one.name for one in matter[:_MOST_TRIED]]

    def causes(self) -> Iterator[str]:
        for one in self._box:
            if one.link.value("gravity") in ("false", "0"):
                yield f"the link '{one.link.name}' has no gravity"
        for one in (*self._box, *self._supports()):
            for key in ("slip1", "slip2"):
                if numbers(one.node, [*_ODE, key], "0")[0]:
                    yield f"'{one.name}' has a <{key}>, which lets it slip under any force"
        for plugin in self._item.node.all("plugin"):
            yield f"the plugin '{plugin.name}' may act on the box"
        if self._contents.step > 0.01:
            yield f"its max_step_size of {self._contents.step:g} s is too long for a slide"
        yield from writer.odd_gravity(self._contents.gravity)

    def _bullet_shares(self, floors: list[_Collision], friction: float) -> dict[_Collision, float]:
        """A floor is left as it is, unless it has no friction or more than one."""
        under = {self._surface(floor).friction for floor in floors}
        if len(under) == 1 and min(under) > 0:
            return dict.fromkeys(self._box, friction / min(under))
        return dict.fromkeys(floors, 1.0) | dict.fromkeys(self._box, friction)

    def _friction(self, one: _Collision) -> float:
        """The smaller of its two directions'."""
        second = float(numbers(one.node, [*_ODE, "mu2"], "inf")[0])
        return min(self._surface(one).friction, second)

    def _supports(self) -> list[_Collision]:
        """The highest surface under the box, by the file's poses. The engine has the last word."""
        place = self._item.place + numbers(self._box[0].link, ["pose"], "0 0 0")[:3]
        others = (one for one in self._collisions if self._item_of(one).path[0] != self.body)
        tops = {one: self._surface(one).top(place) for one in others}
        under = {one: top for one, top in tops.items() if -math.inf < top <= place[2] + 1e-3}
        return [one for one, top in under.items() if top > max(under.values()) - 1e-4]

    def _named(self, name: str, option: str) -> list[_Collision]:
        """By a model's, a link's or a collision's name, alone or after those around it."""
        items = self._contents.items
        # A URDF's robot often has the name of one of its links.
        of_urdf = any(item.urdf and link.name == name for item in items for link in item.links)
        found = [
            one
            for one in self._collisions
            if (one.link.name == name if of_urdf else f"::{name}::" in f"::{one.name}::")
        ]
        # Many a collision is called "box" for its shape.
        found = [one for one in found if name in (*self._item_of(one).path, one.link.name)] or found
        names = [item.path[-1] for item in items] + [
            link.name for item in items for link in item.links
        ]
        if not found and name in names:
            raise InputError(f"'{name}' has no <collision>, so it touches nothing")
        if not found:
            raise writer.no_such_part(name, option, names)
        return found

    def _item_of(self, one: _Collision) -> Item:
        return self._contents.items[one.model]

    def _surface(self, one: _Collision) -> Surface:
        return Surface(self._item_of(one), one.link, one.node, self._contents.featherstone)
