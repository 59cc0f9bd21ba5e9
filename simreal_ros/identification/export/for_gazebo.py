"""Sets the friction between a box and its support in an SDF or a URDF."""

from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import escape

from simreal_ros.errors import InputError
from simreal_ros.identification.export import writer
from simreal_ros.identification.export.slide_check import NotChecked
from simreal_ros.identification.export.writer import Edit
from simreal_ros.identification.gazebo import contact
from simreal_ros.identification.gazebo.contact import Surface
from simreal_ros.identification.gazebo.model import GazeboModel
from simreal_ros.identification.model import Model
from simreal_ros.identification.parameters import written
from simreal_ros.sim.gazebo import engine, ground
from simreal_ros.sim.models.files import Draft, ModelFiles
from simreal_ros.sim.models.sdf import ROTOR, Contents, numbers

_MOST_TRIED = 8  # floors
# The same device as in the package's own ground, but on the box, so that nothing else changes.
_ROTOR_LINK = f"""
    <!-- simreal: this link turns the axes of DART's friction pyramid at every step, so that the box
         slides alike in all directions. Its collisions' mu and mu2 are pi/4 of the friction. -->
    <link name="{ROTOR}"><inertial><mass>1e-6</mass>
      <inertia><ixx>1e-12</ixx><iyy>1e-12</iyy><izz>1e-12</izz></inertia></inertial></link>
    <joint name="{ROTOR}_joint" type="revolute">
      <parent>{{parent}}</parent><child>{ROTOR}</child><axis><xyz>0 0 1</xyz></axis></joint>
    <plugin filename="gz-sim-joint-controller-system" name="gz::sim::systems::JointController">
      <joint_name>{ROTOR}_joint</joint_name><initial_velocity>{{speed}}</initial_velocity></plugin>
    """


class GazeboWriter:
    def __init__(self, files: ModelFiles, box: str) -> None:
        self._contents = contents = Contents(files)
        self._surfaces = [
            one for item in contents.items for link in item.links for one in Surface.all_of(item, link)
        ]
        self._box = self._named(box, "--box")
        self._item = self._box[0].item
        self.body, self.lone = self._item.path[0], not contents.world
        self._has_rotor = any(link.name == ROTOR for link in self._item.node.all("link"))
        self._takes_rotor = not (self.lone or contents.bullet or self._item.urdf)

    def write(self, draft: Draft, edit: Edit) -> Iterator[str]:
        floors = self._named(edit.floor, "--floor") if edit.floor else self._supports()
        rotor = self._has_rotor or (edit.isotropic and self._takes_rotor)
        shares = contact.shares(self._contents, self._box, floors, edit.friction)
        # A file that is included twice is edited once.
        for surface in {one.collision: one for one in shares}.values():
            turning = rotor and surface in self._box
            friction = shares[surface] * (ground.BOUND_PER_FRICTION if turning else 1)
            surface.write(draft, friction, None, ROTOR if turning else "")
            if pybullet := surface.link.at("contact", "lateral_friction"):
                draft.set(pybullet, value=written(edit.friction))
            yield f"set the friction of '{surface.name}' to {written(friction)}"
        if self._contents.bullet:
            yield f"Bullet multiplies the two surfaces' frictions, which makes {written(edit.friction)}"
        if rotor:
            self._add_rotor(draft)
            yield (
                f"the link '{ROTOR}' turns the axes of DART's friction pyramid, so that the box "
                f"slides alike in all directions. Its mu is therefore pi/4 of {written(edit.friction)}: "
                "scale the ranges likewise"
            )
        if not floors:
            yield writer.no_floor(edit.friction, "1, not" if self._contents.bullet else "at least")

    def open(self, copy: Path) -> Model:
        if not engine.installed():
            raise NotChecked(
                "this Python has no Gazebo. With its default engine, DART, a slide along a "
                "diagonal falls 29% short"
            )
        if any(b"<xacro:" in one.content for one in self._contents.files.documents.values()):
            raise NotChecked("the model holds xacro macros")
        return GazeboModel(copy)

    def other_floors(self, friction: float) -> list[str]:
        others = (one for one in self._surfaces if one.item is not self._item)
        odd = (
            one.name
            for one in others
            if (one.friction != 1 if self._contents.bullet else one.friction < friction)
        )
        return list(odd)[:_MOST_TRIED]

    def causes(self) -> Iterator[str]:
        for surface in self._box:
            if surface.link.value("gravity") in ("false", "0"):
                yield f"the link '{surface.link.name}' has no gravity"
        for surface in (*self._box, *self._supports()):
            for key in ("slip1", "slip2"):
                if numbers(surface.collision, ["surface", "friction", "ode", key], "0")[0]:
                    yield f"'{surface.name}' has a <{key}>, which lets it slip under any force"
        for plugin in self._item.node.all("plugin"):
            if ROTOR not in plugin.value("joint_name"):
                yield f"the plugin '{plugin.name}' may act on the box"
        if self._contents.step > 0.01:
            yield f"its max_step_size of {self._contents.step:g} s is too long for a slide"
        yield from writer.odd_gravity(self._contents.gravity)

    def _supports(self) -> list[Surface]:
        link = self._box[0].link
        place = self._item.place + numbers(link, ["pose"], "0 0 0")[:3]
        found = contact.supports(self._contents, place) if not self.lone else ()
        return [one for one in found if one.item is not self._item]

    def _named(self, name: str, option: str) -> list[Surface]:
        """By a model's, a link's or a collision's name, alone or after those around it."""
        links = [(item, link) for item in self._contents.items for link in item.links]
        # A URDF's robot often has the name of one of its links.
        own_link = any(item.urdf and link.name == name for item, link in links)
        found = [
            one
            for one in self._surfaces
            if (one.link.name == name if own_link else f"::{name}::" in f"::{one.name}::")
        ]
        names = [item.path[-1] for item in self._contents.items] + [link.name for _, link in links]
        if not found and name in names:
            raise InputError(f"'{name}' has no <collision>, so it touches nothing")
        if not found:
            raise writer.no_such_part(name, option, names)
        return found

    def _add_rotor(self, draft: Draft) -> None:
        """It has to precede the collisions that name it, which would make it the canonical link."""
        if self._has_rotor:
            return
        model, first = self._item.node, self._item.links[0]
        if "canonical_link" not in model.attributes:
            draft.set(model, canonical_link=first.name)
        speed = written(ground.TURN_PER_STEP / self._contents.step)
        rotor = _ROTOR_LINK.format(parent=escape(self._box[0].link.name), speed=speed)
        draft[model].replace(model.opened, model.opened, rotor)
