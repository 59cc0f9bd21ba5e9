"""Finds a box and its floor in an MJCF, and sets the friction of both."""

from collections.abc import Iterator
from pathlib import Path

import mujoco

from simreal_ros.common.errors import InputError
from simreal_ros.engines.model_files import ModelEdits
from simreal_ros.engines.mujoco import contact, mjcf
from simreal_ros.engines.mujoco.contact import ContactTarget
from simreal_ros.engines.mujoco.mjcf import MjcfModel
from simreal_ros.engines.mujoco.simulator import MujocoSimulator
from simreal_ros.engines.parameters import written
from simreal_ros.engines.simulator import Simulator
from simreal_ros.engines.xml_edits import XmlNode
from simreal_ros.pushing.export import writer
from simreal_ros.pushing.export.writer import SETTLING, FrictionChange, FrictionWriter

_UPRIGHT = 0.7  # the least vertical part of a contact's normal, for it to bear the box


class MujocoWriter(FrictionWriter):
    """The writer for an MJCF.

    Without ``run``, MuJoCo never loads the model, and the box is taken to rest on its planes.
    """

    worldless = False

    def __init__(self, path: Path, box: str, run: bool) -> None:
        self._model = model = MjcfModel(path)
        self.files, self.body = model.files, ""
        self._box = self._geoms(box, "--box")
        self._supports = [one for one in model.tree if one.attributes.get("type") == "plane"]
        self._causes: list[str] = []
        if run:
            with mjcf.silenced():
                self._settle()

    def write(self, edits: ModelEdits, change: FrictionChange) -> list[str]:
        floors = self._geoms(change.floor, "--floor") if change.floor else self._supports
        target = ContactTarget.both_sides(self.files, self._box, floors)
        target.write(edits, [change.friction])
        changed = [self._model.tree[geom] for geom in target.geoms]
        for pair in target.pairs:
            names = sorted({repr(pair.attributes.get(key)) for key in ("geom1", "geom2")})
            changed.append(f"the pair {' and '.join(names)}")
        friction = written(change.friction)
        notes = [f"set the friction of {one} to {friction}" for one in changed]
        if change.isotropic:
            contact.make_cone_elliptic(edits)
            notes.append(
                "made the friction cone elliptic: the pyramid's friction depends on direction"
            )
        if not floors:
            notes.append(writer.no_floor(f"at most {friction}"))
        return notes

    def open(self, copy: Path) -> Simulator:
        return MujocoSimulator(copy)

    def other_floors(self, friction: float) -> list[str]:
        return []

    def causes(self) -> Iterator[str]:
        return iter(self._causes)

    def _geoms(self, name: str, option: str) -> list[XmlNode]:
        """The geom of that name, and all those within the body of that name."""
        found = [part for part in self._model.tree if part.name == name]
        if not found:
            bodies_first = sorted(self._model.tree, key=lambda part: part.tag)
            raise writer.no_such_part(name, option, (part.name for part in bodies_first))
        for part in found:
            found += self.files.children(part, "body", "geom")
        if not (geoms := [part for part in dict.fromkeys(found) if part.tag == "geom"]):
            raise InputError(f"'{name}' has no <geom>, so it touches nothing")
        return geoms

    def _settle(self) -> None:
        """Let the box come to rest, to learn its free body, its supports and what acts on it."""
        m, nodes = self._model.compiled, self._model.geom_nodes
        own = {geom for geom, node in nodes.items() if node in self._box}
        moving = {int(m.body_weldid[m.geom_bodyid[geom]]) for geom in own}
        data = self._model.after(SETTLING)
        bearing = [
            one
            for one in data.contact
            if len(own & set(one.geom.tolist())) == 1 and abs(one.frame[2]) > _UPRIGHT
        ]
        if under := sorted({geom for one in bearing for geom in one.geom.tolist()} - own):
            self._supports = [nodes[geom] for geom in under if geom in nodes]
        if any(one.dim == 1 for one in bearing):
            self._causes.append("its contacts have a condim of 1, and so no friction")
        for name, body in mjcf.free_bodies(m).items():
            if body in moving:
                self.body = name
                self._causes += _forces_on(m, body)


def _forces_on(m: mujoco.MjModel, body: int) -> Iterator[str]:
    """A line on each setting that changes a free body's slide."""
    for setting in ("damping", "frictionloss", "armature"):
        if value := getattr(m, f"dof_{setting}")[m.body_dofadr[body]]:
            yield f'the box\'s free joint has {setting}="{value:g}", which acts on a slide too'
    if m.jnt_stiffness[m.body_jntadr[body]]:
        yield "the box's free joint has a stiffness, which pulls it back"
    if m.body_gravcomp[body]:
        yield "the box has gravcomp, which takes weight off its support"
    if m.opt.viscosity or m.opt.density > 10:
        yield "the viscosity and density in its <option> put the box in a fluid"
    if m.opt.timestep > 0.01:
        yield f"its timestep of {m.opt.timestep:g} s is too long for a slide"
    yield from writer.odd_gravity(m.opt.gravity)
