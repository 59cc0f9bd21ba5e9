"""Sets the friction between a box and its support in an MJCF.

MuJoCo takes the larger friction of two geoms, or that of the higher priority, so both get it.
"""

from collections.abc import Iterator
from pathlib import Path

import mujoco

from simreal_ros.common.errors import InputError
from simreal_ros.engines import model_files
from simreal_ros.engines.model_files import ModelEdits, ModelFiles, lay_out
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.mujoco.rollouts import silenced
from simreal_ros.engines.mujoco.simulator import MujocoSimulator
from simreal_ros.engines.parameters import written
from simreal_ros.engines.simulator import Simulator
from simreal_ros.engines.xml_edits import Node
from simreal_ros.pushing.export import writer
from simreal_ros.pushing.export.writer import SETTLING, Edit

_UPRIGHT = 0.7  # the least vertical part of a contact's normal, for it to bear the box


class MujocoWriter:
    """Without ``run``, the model is never loaded, and the box is taken to rest on its planes."""

    lone = False

    def __init__(self, files: ModelFiles, box: str, run: bool) -> None:
        self._files, self.body = files, ""
        self._parts: dict[Node, str] = {}  # the bodies and geoms, and how each is spoken of
        for world in files.children(files.root, "worldbody"):
            self._list(world, "the world")
        self._box = self._geoms(box, "--box")
        self._supports = [one for one in self._parts if one.attributes.get("type") == "plane"]
        self._causes: list[str] = []
        if run:
            mjcf.load(files.path)  # so that an error names the user's own file and line
            with silenced():
                self._settle()

    def write(self, draft: ModelEdits, edit: Edit) -> Iterator[str]:
        floors = self._geoms(edit.floor, "--floor") if edit.floor else self._supports
        friction = written(edit.friction)
        for geom in dict.fromkeys(self._box + floors):
            draft.set(geom, friction=_leading(geom, [friction]))
            yield f"set the friction of {self._parts[geom]} to {friction}"
        for pair in self._files.every("pair"):  # an explicit pair overrides both its geoms
            named = {pair.attributes.get("geom1"), pair.attributes.get("geom2")}
            if all(named & {geom.name for geom in side} for side in (self._box, floors)):
                draft.set(pair, friction=_leading(pair, [friction, friction]))
                both = " and ".join(sorted(map(repr, named)))
                yield f"set the friction of the pair {both} to {friction}"
        if edit.isotropic:
            root = self._files.root
            if options := list(self._files.children(root, "option")):
                draft.set(options[-1], cone="elliptic")
            else:
                draft[root].append(root, '  <option cone="elliptic"/>\n')
            yield "made the friction cone elliptic: the pyramid's friction depends on direction"
        if not floors:
            yield writer.no_floor(f"at most {friction}")

    def open(self, copy: Path) -> Simulator:
        return MujocoSimulator(copy)

    def other_floors(self, friction: float) -> list[str]:
        return []

    def causes(self) -> Iterator[str]:
        return iter(self._causes)

    def _list(self, parent: Node, owner: str) -> None:
        for index, geom in enumerate(self._files.children(parent, "geom"), 1):
            self._parts[geom] = (
                f"the geom '{geom.name}'" if geom.name else f"geom {index} of {owner}"
            )
        for index, body in enumerate(self._files.children(parent, "body"), 1):
            self._parts[body] = f"'{body.name}'" if body.name else f"body {index} of {owner}"
            self._list(body, self._parts[body])

    def _geoms(self, name: str, option: str) -> list[Node]:
        found = [part for part in self._parts if part.name == name]
        if not found:
            bodies_first = sorted(self._parts, key=lambda part: part.tag)
            raise writer.no_such_part(name, option, (part.name for part in bodies_first))
        for part in found:
            found += self._files.children(part, "body", "geom")
        if not (geoms := [part for part in dict.fromkeys(found) if part.tag == "geom"]):
            raise InputError(f"'{name}' has no <geom>, so it touches nothing")
        return geoms

    def _settle(self) -> None:
        """Lets the box come to rest, in a copy whose geoms all have names to know them by."""
        files, draft, geoms = self._files, ModelEdits(self._files), dict[str, Node]()
        for index, geom in enumerate(part for part in self._parts if part.tag == "geom"):
            geoms[geom.name or f"simreal_{index}"] = geom
            if not geom.name:
                draft.set(geom, name=f"simreal_{index}")
        with mjcf.loading(files.path):
            m = mjcf.read(
                lay_out(draft.finish(model_files.folder(f"named{id(self)}"), files.assets()))
            ).compile()
            data = mujoco.MjData(m)
            mujoco.mj_step(m, data, round(SETTLING / m.opt.timestep))
        own = {geom for geom in range(m.ngeom) if geoms.get(m.geom(geom).name) in self._box}
        moving = {int(m.body_weldid[m.geom_bodyid[geom]]) for geom in own}
        bearing = [
            contact
            for contact in data.contact
            if len(own & set(contact.geom.tolist())) == 1 and abs(contact.frame[2]) > _UPRIGHT
        ]
        under = sorted({geom for contact in bearing for geom in contact.geom.tolist()} - own)
        if under:
            self._supports = [geoms[name] for geom in under if (name := m.geom(geom).name) in geoms]
        if any(contact.dim == 1 for contact in bearing):
            self._causes.append("its contacts have a condim of 1, and so no friction")
        for name, body in mjcf.free_bodies(m).items():
            if body in moving:
                self.body = name
                self._causes += _forces_on(m, body)


def _forces_on(m: mujoco.MjModel, body: int) -> Iterator[str]:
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


def _leading(node: Node, values: list[str]) -> str:
    """The node's friction with its first values replaced. Spin and roll stay as they are."""
    return " ".join(values + node.attributes.get("friction", "").split()[len(values) :])
