"""A body's contact, size and inertia in an MJCF."""

import math
from collections.abc import Collection
from dataclasses import replace

import mujoco
import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.identification import parameters
from simreal_ros.identification.mujoco.elements import Elements
from simreal_ros.identification.parameters import Parameter, Part, Values, written
from simreal_ros.sim.models import mjcf
from simreal_ros.sim.models.files import Draft
from simreal_ros.sim.models.markup import Node

_ARM = "arm"
_SIZES = {"SPHERE": 1, "CAPSULE": 2, "CYLINDER": 2, "ELLIPSOID": 3, "BOX": 3}
_LONGEST_FALL = 2.0  # s


class Contact(Part):
    """How some geoms meet others. It starts from what the engine makes of both surfaces.

    It is written into explicit pairs where the model has them. Otherwise the geoms get the highest
    priority, so that nothing else on the same floor changes.
    """

    def __init__(self, elements: Elements, name: str, geoms: list[int], met: "_Meeting | None") -> None:
        m = elements.model
        self.parameters, self._needs = [], list[Collection[str]]()
        self._pairs: list[Node] = []
        self._geoms = [elements.geoms[geom] for geom in geoms if geom in elements.geoms]
        if not (self._geoms and met):
            return
        self._met = met
        others = np.delete(m.geom_priority, geoms)
        self._priority = int(others.max(initial=0)) + (2 if name == _ARM else 1)
        self._ranked = bool(m.geom_priority[geoms].min() >= self._priority)
        self._inherited = met.differs_from(m, geoms)
        shortest = 2 * m.opt.timestep  # MuJoCo lengthens any time that is shorter
        around = Parameter.around
        self.parameters = [
            around(name, "friction", met.friction[0]).within(0.005, 3.0),
            around(name, "contact_time", met.time).within(shortest, 0.1),
            around(name, "contact_damping", met.ratio).within(0.05, 4.0),
            around(name, "contact_softness", 1 - met.solimp[0]).within(1e-3, 0.9),
            *[around(name, "spin_friction", met.friction[2])] * (met.dim > 3),
            *[around(name, "roll_friction", met.friction[3])] * (met.dim > 4),
        ] * (met.dim > 1)

    @classmethod
    def of_body(cls, elements: Elements, name: str, body: int) -> "Contact":
        m = elements.model
        geoms = mjcf.colliding(m, body).tolist()
        contact = cls(elements, name, geoms, _first_meeting(m, geoms))
        own, fixed = ({m.geom(one).name for one in ids} for ids in (geoms, mjcf.colliding(m, 0)))
        for pair in elements.files.every("pair"):
            named = {pair.attributes.get(key) for key in ("geom1", "geom2")}
            if named & own and named & fixed:
                contact._pairs.append(pair)
        return contact

    @classmethod
    def of_arm(cls, elements: Elements) -> "Contact":
        """How the jointed links strike a free body."""
        m = elements.model
        links = set(m.jnt_bodyid[list(mjcf.joints(m).values())].tolist())
        geoms = [int(geom) for link in sorted(links) for geom in mjcf.colliding(m, link)]
        struck = [geom for body in mjcf.free_bodies(m).values() for geom in mjcf.colliding(m, body)]
        met = None
        if geoms and struck:
            first = max(geoms[-1], struck[0], key=lambda geom: m.geom_priority[geom])
            met = _Meeting.of_geom(m, first)
        contact = cls(elements, _ARM, geoms, met)
        contact._needs = [list(mjcf.joints(m)), list(mjcf.free_bodies(m))]
        return contact

    def bears_on(self, recorded: Collection[str]) -> bool:
        if self._needs:
            return all(set(names) & set(recorded) for names in self._needs)
        return super().bears_on(recorded)

    def write(self, draft: Draft, values: Values) -> None:
        if not (changed := self._changed(values)):
            return
        met = self._met
        slide = changed.get("friction", met.friction[0])
        spin = changed.get("spin_friction", met.friction[2])
        roll = changed.get("roll_friction", met.friction[3])
        softer = changed.get("contact_softness", 1 - met.solimp[0]) / (1 - met.solimp[0])
        time, ratio = changed.get("contact_time", met.time), changed.get("contact_damping", met.ratio)
        attributes = {
            "friction": written(*[slide, slide, spin, roll, roll] if self._pairs else [slide, spin, roll]),
            "solref": written(*[-1 / (time * ratio) ** 2, -2 / time] if met.direct else [time, ratio]),
            "solimp": written(*np.maximum(1 - softer * (1 - met.solimp[:2]), 1e-3), *met.solimp[2:]),
            "condim": str(met.dim),
        }
        needed = {"friction"} | (set() if self._pairs else self._inherited)
        needed |= {"solref"} if {"contact_time", "contact_damping"} & set(changed) else set()
        needed |= {"solimp"} if "contact_softness" in changed else set()
        attributes = {key: text for key, text in attributes.items() if key in needed}
        if not (self._pairs or self._ranked):
            attributes["priority"] = str(self._priority)
        for node in self._pairs or self._geoms:
            draft.set(node, **attributes)


class _Meeting:
    """A contact's settings. ``friction`` has its five coefficients."""

    def __init__(self, friction: Floats, solref: Floats, solimp: Floats, dim: int) -> None:
        self.friction, self.solref, self.solimp = (np.array(v) for v in (friction, solref, solimp))
        self.dim, self.direct = int(dim), bool(solref[0] < 0)
        self.time, self.ratio = map(float, solref)
        if self.direct:  # a stiffness and a damping
            damping = max(-self.ratio, 1e-3)
            self.time, self.ratio = 2 / damping, damping / 2 / math.sqrt(-self.time)

    @classmethod
    def of_geom(cls, m: mujoco.MjModel, geom: int) -> "_Meeting":
        friction = np.maximum(m.geom_friction[geom][[0, 0, 1, 2, 2]], 1e-5)
        return cls(friction, m.geom_solref[geom], m.geom_solimp[geom], m.geom_condim[geom])

    def differs_from(self, m: mujoco.MjModel, geoms: list[int]) -> set[str]:
        """The attributes that the other surface had a say in."""
        settings = {"solref": self.solref, "solimp": self.solimp, "condim": self.dim}
        return {
            key
            for key, value in settings.items()
            if not np.allclose(getattr(m, f"geom_{key}")[geoms], value)
        }


def _first_meeting(m: mujoco.MjModel, geoms: list[int]) -> _Meeting | None:
    """The contact that the geoms make with something fixed, once they are let go."""
    data, fixed = mujoco.MjData(m), set(mjcf.colliding(m, 0).tolist())
    for _ in range(round(_LONGEST_FALL / m.opt.timestep) if geoms else 0):
        mujoco.mj_step(m, data)
        for contact in data.contact:
            if set(contact.geom.tolist()) & set(geoms) and set(contact.geom.tolist()) & fixed:
                return _Meeting(contact.friction, contact.solref, contact.solimp, contact.dim)
    return _Meeting.of_geom(m, geoms[0]) if geoms else None


class Size(Part):
    """A factor on a body that is one simple shape."""

    def __init__(self, elements: Elements, name: str, body: int) -> None:
        m, self.parameters = elements.model, []
        geoms = mjcf.colliding(m, body).tolist()
        if len(geoms) != 1 or not (node := elements.geoms.get(geoms[0])):
            return
        count = _SIZES.get(mujoco.mjtGeom(m.geom_type[geoms[0]]).name.removeprefix("mjGEOM_"))
        if count and "fromto" not in node.attributes:
            self._node, self._size = node, m.geom_size[geoms[0], :count].copy()
            self.parameters = [Parameter.around(name, "size", 1.0).within(0.9, 1.1)]

    def write(self, draft: Draft, values: Values) -> None:
        if changed := self._changed(values):
            draft.set(self._node, size=written(*self._size * changed["size"]))


class Inertia(Part):
    """A free body has a ``radius``. Of an arm's links, only the last is fitted unasked: it carries
    the payload, and the others' masses set the scale of every force.
    """

    def __init__(self, elements: Elements, owner: str, body: int, radius: float = 0.0) -> None:
        m, self.parameters = elements.model, []
        ignored = elements.spec.compiler.inertiafromgeom == 1  # "true" overrides an <inertial>
        if body not in elements.bodies or ignored or not m.body_mass[body]:
            return
        self._body = elements.bodies[body]
        self._node = next(elements.files.children(self._body, "inertial"), None)
        self._mass, self._centre = float(m.body_mass[body]), m.body_ipos[body].tolist()
        self._moments, self._axes = m.body_inertia[body].copy(), m.body_iquat[body].copy()
        name = owner if radius else m.body(body).name or owner
        reach = radius or max(float(np.linalg.norm(self._centre)), 0.02)
        found = parameters.inertial(name, self._mass, self._centre, reach)
        last = body not in m.body_weldid[m.body_parentid[m.jnt_bodyid]]
        self.parameters = [
            replace(one, owner=owner, usual=bool(radius) or (last and one.kind == "mass")) for one in found
        ]

    def write(self, draft: Draft, values: Values) -> None:
        if not (changed := self._changed(values)):
            return
        mass = changed.get("mass", self._mass)
        centre = [changed.get(f"centre_{a}", at) for a, at in zip("xyz", self._centre, strict=True)]
        factor = changed.get("inertia", 1.0) * mass / self._mass
        if not self._node:
            draft[self._body].append(
                self._body,
                f'<inertial pos="{written(*centre)}" quat="{written(*self._axes)}" '
                f'mass="{written(mass)}" diaginertia="{written(*self._moments * factor)}"/>',
            )
            return
        attributes = {"mass": written(mass)} if "mass" in changed else {}
        if centre != self._centre:
            attributes["pos"] = written(*centre)
        for key in {"diaginertia", "fullinertia"} & set(self._node.attributes) if factor != 1 else ():
            attributes[key] = written(*np.array(self._node.attributes[key].split(), float) * factor)
        draft.set(self._node, **attributes)
