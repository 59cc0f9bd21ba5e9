"""Finds a box and its floor in an SDF or a URDF, and sets the friction between them."""

from collections.abc import Iterator
from pathlib import Path

from simreal_ros.common.errors import InputError
from simreal_ros.engines.gazebo import contact
from simreal_ros.engines.gazebo.contact import Surface
from simreal_ros.engines.gazebo.sdf import SdfModel, numbers
from simreal_ros.engines.gazebo.simulator import GazeboSimulator
from simreal_ros.engines.model_files import ModelEdits, holds_macros
from simreal_ros.engines.parameters import written
from simreal_ros.engines.simulator import Simulator
from simreal_ros.pushing.export import writer
from simreal_ros.pushing.export.writer import FrictionChange, FrictionWriter, NotChecked

_MOST_TRIED = 8  # floors


class GazeboWriter(FrictionWriter):
    """The writer for an SDF or a URDF. It needs Gazebo only to ``open`` a copy."""

    def __init__(self, path: Path, box: str) -> None:
        self._model = model = SdfModel(path)
        self._surfaces = contact.surfaces(model, model.instances)
        self._box = self._named(box, "--box")
        self._instance = self._box[0].instance
        self.files, self.body, self.worldless = model.files, self._instance.path[0], not model.world

    def write(self, edits: ModelEdits, change: FrictionChange) -> list[str]:
        model, friction = self._model, written(change.friction)
        floors = self._named(change.floor, "--floor") if change.floor else self._supports()
        rotor = contact.has_rotor(self._instance)
        if change.isotropic and not (rotor or model.bullet or self._instance.urdf):
            contact.add_rotor(edits, self._box[0], model.step)
            rotor = True
        mus = contact.write_contact(edits, model, self._box, floors, change.friction, rotor=rotor)
        notes = [f"set the friction of '{one.name}' to {written(mu)}" for one, mu in mus.items()]
        if model.bullet:
            notes.append(f"Bullet multiplies the two surfaces' frictions, which makes {friction}")
        if model.featherstone:
            notes.append(
                "its Featherstone plugin applies each value twice, so the file has square roots"
            )
        if rotor:
            notes.append(
                f"the link '{contact.ROTOR}' makes the box slide alike in all directions. With it, "
                f"mu is pi/4 of the friction of {friction}: scale the ranges likewise"
            )
        if not floors:
            notes.append(writer.no_floor("1" if model.bullet else f"at least {friction}"))
        return notes

    def open(self, copy: Path) -> Simulator:
        if not GazeboSimulator.installed():
            raise NotChecked(
                "this Python has no Gazebo. In its default engine, DART, a slide along a diagonal "
                "falls 29% short"
            )
        if any(holds_macros(one.content) for one in self.files.documents.values()):
            raise NotChecked("the model holds xacro macros")
        return GazeboSimulator(copy)

    def other_floors(self, friction: float) -> list[str]:
        known = self._box + self._supports()
        others = (one for one in self._surfaces if one not in known)
        matter = [one for one in others if self._model.bullet or one.least_friction < friction]
        return [one.name for one in matter[:_MOST_TRIED]]

    def causes(self) -> Iterator[str]:
        for one in self._box:
            if one.link.value("gravity") in ("false", "0"):
                yield f"the link '{one.link.name}' has no gravity"
        for one in (*self._box, *self._supports()):
            for key in ("slip1", "slip2"):
                if one.ode(key, 0.0):
                    yield f"'{one.name}' has a <{key}>, which lets it slip under any force"
        for plugin in self._instance.node.all("plugin"):
            yield f"the plugin '{plugin.name}' may act on the box"
        if self._model.step > 0.01:
            yield f"its max_step_size of {self._model.step:g} s is too long for a slide"
        yield from writer.odd_gravity(self._model.gravity)

    def _supports(self) -> list[Surface]:
        """The highest surfaces under the box, of any other model."""
        position = self._instance.position + numbers(self._box[0].link, ["pose"], "0 0 0")[:3]
        others = (one for one in self._surfaces if one.instance.path[0] != self.body)
        return contact.highest_under(others, position)

    def _named(self, name: str, option: str) -> list[Surface]:
        """The surfaces of a model, a link or a collision, whose name may be scoped."""
        instances = self._model.instances
        # A URDF's robot often has the name of one of its links.
        of_urdf = any(one.urdf and link.name == name for one in instances for link in one.links)
        found = [
            one
            for one in self._surfaces
            if (one.link.name == name if of_urdf else f"::{name}::" in f"::{one.name}::")
        ]
        # Many a collision is called "box" for its shape.
        found = [one for one in found if name in (*one.instance.path, one.link.name)] or found
        names = [one.path[-1] for one in instances]
        names += [link.name for one in instances for link in one.links]
        if not found and name in names:
            raise InputError(f"'{name}' has no <collision>, so it touches nothing")
        if not found:
            raise writer.no_such_part(name, option, names)
        return found
