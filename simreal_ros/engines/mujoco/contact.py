"""Friction and softness of contacts in an MJCF."""

import math
from collections.abc import Collection
from xml.sax.saxutils import quoteattr

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.engines.model_files import ModelEdits
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.mujoco.mjcf import Elements
from simreal_ros.engines.mujoco.rollouts import silenced
from simreal_ros.engines.parameters import Parameter, Part, Values, written
from simreal_ros.engines.xml_edits import Node

_ARM = "arm"
_LONGEST_FALL = 2.0  # s


class MjcfContact(Part):
    """How some geoms meet others. It starts from what the engine makes of both surfaces.

    No other contact should change. So it goes into explicit pairs, which are added if anything else
    that moves could touch the geoms. Otherwise the geoms get a priority above the floor's.
    """

    def __init__(
        self, elements: Elements, name: str, geoms: list[int], met: "_ContactParameters | None"
    ) -> None:
        m = elements.model
        self.parameters, self._needs = [], list[Collection[str]]()
        self._pairs: list[Node] = []
        self._new_pairs: list[list[tuple[Node, str]]] = []  # two geoms, each with its name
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
    def of_body(cls, elements: Elements, name: str, body: int) -> "MjcfContact":
        m = elements.model
        geoms = mjcf.colliding(m, body).tolist()
        with silenced():
            met, floor = _first_meeting(m, geoms)
        contact = cls(elements, name, geoms, met)
        own, fixed = ({m.geom(one).name for one in ids} for ids in (geoms, mjcf.colliding(m, 0)))
        for pair in elements.files.every("pair"):
            named = {pair.attributes.get(key) for key in ("geom1", "geom2")}
            if named & own and named & fixed:
                contact._pairs.append(pair)
        others = any(len(mjcf.colliding(m, one)) for one in range(1, m.nbody) if one != body)
        if others and not contact._pairs and {floor, *geoms} <= set(elements.geoms):
            contact._new_pairs = [
                [(elements.geoms[one], m.geom(one).name or f"geom{one}") for one in (floor, geom)]
                for geom in geoms
            ]
        return contact

    @classmethod
    def of_arm(cls, elements: Elements) -> "MjcfContact":
        """How the jointed links strike a free body."""
        m = elements.model
        links = set(m.jnt_bodyid[list(mjcf.joints(m).values())].tolist())
        geoms = [int(geom) for link in sorted(links) for geom in mjcf.colliding(m, link)]
        struck = [geom for body in mjcf.free_bodies(m).values() for geom in mjcf.colliding(m, body)]
        met = None
        if geoms and struck:
            first = max(geoms[-1], struck[0], key=lambda geom: m.geom_priority[geom])
            met = _ContactParameters.of_geom(m, first)
        contact = cls(elements, _ARM, geoms, met)
        contact._needs = [list(mjcf.joints(m)), list(mjcf.free_bodies(m))]
        return contact

    def bears_on(self, recorded: Collection[str]) -> bool:
        if self._needs:
            return all(set(names) & set(recorded) for names in self._needs)
        return super().bears_on(recorded)

    def write(self, draft: ModelEdits, values: Values) -> None:
        if not (changed := self._changed(values)):
            return
        met, paired = self._met, bool(self._pairs or self._new_pairs)
        slide = changed.get("friction", met.friction[0])
        spin = changed.get("spin_friction", met.friction[2])
        roll = changed.get("roll_friction", met.friction[3])
        softer = changed.get("contact_softness", 1 - met.solimp[0]) / (1 - met.solimp[0])
        time, ratio = (
            changed.get("contact_time", met.time),
            changed.get("contact_damping", met.ratio),
        )
        attributes = {
            "friction": written(
                *[slide, slide, spin, roll, roll] if paired else [slide, spin, roll]
            ),
            "solref": written(
                *[-1 / (time * ratio) ** 2, -2 / time] if met.direct else [time, ratio]
            ),
            "solimp": written(
                *np.maximum(1 - softer * (1 - met.solimp[:2]), 1e-3), *met.solimp[2:]
            ),
            "condim": str(met.dim),
        }
        if self._new_pairs:
            self._add_pairs(draft, attributes)
            return
        needed = {"friction"} | (set() if self._pairs else self._inherited)
        needed |= {"solref"} if {"contact_time", "contact_damping"} & set(changed) else set()
        needed |= {"solimp"} if "contact_softness" in changed else set()
        attributes = {key: text for key, text in attributes.items() if key in needed}
        if not (self._pairs or self._ranked):
            attributes["priority"] = str(self._priority)
        for node in self._pairs or self._geoms:
            draft.set(node, **attributes)

    def _add_pairs(self, draft: ModelEdits, attributes: dict[str, str]) -> None:
        lines = ""
        for pair in self._new_pairs:
            for node, name in (one for one in pair if not one[0].name):
                draft.set(node, name=name)
            settings = {"geom1": pair[0][1], "geom2": pair[1][1]} | attributes
            lines += f"    <pair {' '.join(f'{k}={quoteattr(v)}' for k, v in settings.items())}/>\n"
        root = draft.files.root
        draft[root].append(root, f"  <contact>\n{lines}  </contact>\n")


class _ContactParameters:
    """A contact's settings. ``friction`` has its five coefficients."""

    def __init__(self, friction: Floats, solref: Floats, solimp: Floats, dim: int) -> None:
        self.friction, self.solref, self.solimp = (np.array(v) for v in (friction, solref, solimp))
        self.dim, self.direct = int(dim), bool(solref[0] < 0)
        self.time, self.ratio = map(float, solref)
        if self.direct:  # a stiffness and a damping
            damping = max(-self.ratio, 1e-3)
            self.time, self.ratio = 2 / damping, damping / 2 / math.sqrt(-self.time)

    @classmethod
    def of_geom(cls, m: mujoco.MjModel, geom: int) -> "_ContactParameters":
        friction = np.maximum(m.geom_friction[geom][[0, 0, 1, 2, 2]], 1e-5)
        return cls(friction, m.geom_solref[geom], m.geom_solimp[geom], m.geom_condim[geom])

    def differs_from(self, m: mujoco.MjModel, geoms: list[int]) -> set[str]:
        """The attributes that the other surface had a say in."""
        settings = {"solref": self.solref, "solimp": self.solimp, "condim": np.array(self.dim)}
        return {
            key
            for key, value in settings.items()
            if not np.allclose(getattr(m, f"geom_{key}")[geoms], value)
        }


def _first_meeting(m: mujoco.MjModel, geoms: list[int]) -> tuple[_ContactParameters | None, int]:
    """The contact that the geoms make once they are let go, and the fixed geom that it is with."""
    data, fixed = mujoco.MjData(m), set(mjcf.colliding(m, 0).tolist())
    for _ in range(round(_LONGEST_FALL / m.opt.timestep) if geoms else 0):
        mujoco.mj_step(m, data)
        for contact in data.contact:
            touching = set(contact.geom.tolist())
            if touching & set(geoms) and touching & fixed:
                met = _ContactParameters(
                    contact.friction, contact.solref, contact.solimp, contact.dim
                )
                return met, min(touching & fixed)
    return _ContactParameters.of_geom(m, geoms[0]) if geoms else None, -1
