"""Reads and writes a contact's friction and softness in an MJCF.

MuJoCo takes a contact's settings from an explicit ``<pair>`` if there is one, or else from the geom
of the higher priority. At equal priority it takes the larger friction, and mixes the softness.
``ContactTarget`` holds those rules, for identification and export alike.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from xml.sax.saxutils import quoteattr

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.engines.model_files import ModelEdits, ModelFiles
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.mujoco.mjcf import MjcfModel
from simreal_ros.engines.parameters import written
from simreal_ros.engines.xml_edits import XmlNode

_LONGEST_FALL = 2.0  # s
_SURFACE = (
    "friction",
    "solref",
    "solimp",
    "condim",
    "priority",
    "margin",
    "contype",
    "conaffinity",
)

_NamedGeom = tuple[XmlNode, str]  # with the name that it has, or will be given


@dataclass(frozen=True)
class ContactTarget:
    """The elements into which a contact's settings must be written for MuJoCo to use them.

    Attributes:
        geoms: Geoms that get the settings.
        pairs: Existing pairs that get them.
        new_pairs: Pairs to add with them.
        priority: The priority to give ``geoms``, unless None.
    """

    geoms: Sequence[XmlNode] = ()
    pairs: Sequence[XmlNode] = ()
    new_pairs: Sequence[tuple[_NamedGeom, _NamedGeom]] = ()
    priority: int | None = None

    @classmethod
    def both_sides(
        cls, files: ModelFiles, geoms: Sequence[XmlNode], supports: Sequence[XmlNode]
    ) -> "ContactTarget":
        """The geoms of both surfaces, and any pair between them.

        This needs no compiled model, and leaves the softness mixed as it was. But it also changes
        the friction of each surface against anything else.
        """
        pairs = _pairs(files, {one.name for one in geoms}, {one.name for one in supports})
        return cls(list(dict.fromkeys([*geoms, *supports])), pairs)

    @classmethod
    def isolated(cls, model: MjcfModel, body: int, floor: int | None) -> "ContactTarget":
        """A free body's contact with the fixed geoms, so that no other contact changes.

        That is its existing pairs. Without any, it gets pairs with the geom ``floor``, and with the
        fixed geoms that are just like it. Only where none can be added do its geoms outrank all.
        """
        m, nodes = model.compiled, model.geom_nodes
        geoms = mjcf.colliding(m, body).tolist()
        own, fixed = ({m.geom(one).name for one in ids} for ids in (geoms, mjcf.colliding(m, 0)))
        if pairs := _pairs(model.files, own, fixed):
            return cls(pairs=pairs)

        def named(geom: int) -> _NamedGeom:
            return nodes[geom], m.geom(geom).name or f"geom{geom}"

        if floor is None or model.outlined or not {floor, *geoms} <= set(nodes):
            return cls.outranking(model, geoms)
        return cls(
            new_pairs=[
                (named(support), named(geom))
                for support in alike(m, floor, mjcf.colliding(m, 0))
                if support in nodes
                for geom in geoms
                if m.geom_contype[geom] & m.geom_conaffinity[floor]
                or m.geom_contype[floor] & m.geom_conaffinity[geom]
            ]
        )

    @classmethod
    def ruling(cls, model: MjcfModel, geoms: list[int], floor: int) -> "ContactTarget":
        """What already decides some geoms' contact with a floor: pairs, one side, or else both."""
        m, nodes = model.compiled, model.geom_nodes
        if pairs := _pairs(model.files, {m.geom(one).name for one in geoms}, {m.geom(floor).name}):
            return cls(pairs=pairs)
        top = m.geom_priority[[*geoms, floor]].max()
        return cls([nodes[g] for g in (*geoms, floor) if g in nodes and m.geom_priority[g] == top])

    @classmethod
    def outranking(cls, model: MjcfModel, geoms: list[int], by: int = 1) -> "ContactTarget":
        """Geoms whose settings hold in all their contacts, by a priority above every other's."""
        m, nodes = model.compiled, model.geom_nodes
        priority = int(np.delete(m.geom_priority, geoms).max(initial=0)) + by
        enough = (m.geom_priority[geoms] >= priority).all()
        return cls(
            [nodes[one] for one in geoms if one in nodes], priority=None if enough else priority
        )

    def write(self, edits: ModelEdits, friction: Sequence[float], **attributes: str) -> None:
        """Write a friction, and other attributes such as ``solref``.

        ``friction`` is the sliding coefficient, and may go on with the torsional and the rolling
        one. Those that it leaves out stay as they are.
        """
        of_geom = [written(value) for value in friction]
        # A pair has two coefficients for sliding, one for torsion and two for rolling.
        of_pair = [of_geom[k] for k in (0, 0, 1, 2, 2) if k < len(of_geom)]
        rank = {} if self.priority is None else {"priority": str(self.priority)}
        for geom in self.geoms:
            edits.set(geom, friction=_leading(geom, of_geom), **attributes, **rank)
        for pair in self.pairs:
            edits.set(pair, friction=_leading(pair, of_pair), **attributes)
        if self.new_pairs:
            self._add_pairs(edits, {"friction": " ".join(of_pair)} | attributes)

    def _add_pairs(self, edits: ModelEdits, attributes: dict[str, str]) -> None:
        lines = ""
        for pair in self.new_pairs:
            for node, name in pair:
                if not node.name:
                    edits.set(node, name=name)
            settings = {"geom1": pair[0][1], "geom2": pair[1][1]} | attributes
            lines += f"    <pair {' '.join(f'{k}={quoteattr(v)}' for k, v in settings.items())}/>\n"
        root = edits.files.root
        edits[root].append(root, f"  <contact>\n{lines}  </contact>\n")


class ContactSettings:
    """A contact's settings as MuJoCo uses them.

    Attributes:
        friction: The five coefficients of a pair.
        solref: As in MJCF.
        solimp: As in MJCF.
        dim: Its ``condim``.
        margin: The distance at which it begins to push, in metres.
        direct: Whether ``solref`` is in the form of a negative stiffness and damping.
        time: The time constant that ``solref`` amounts to in either form, in seconds.
        ratio: The damping ratio that it amounts to.
    """

    def __init__(
        self, friction: Floats, solref: Floats, solimp: Floats, dim: int, margin: float = 0.0
    ) -> None:
        self.margin = float(margin)
        self.friction, self.solref, self.solimp = (np.array(v) for v in (friction, solref, solimp))
        self.dim, self.direct = int(dim), bool(solref[0] < 0)
        self.time, self.ratio = map(float, solref)
        if self.direct:
            damping = max(-self.ratio, 1e-3)
            self.time, self.ratio = 2 / damping, damping / 2 / math.sqrt(-self.time)

    @classmethod
    def of_geom(cls, m: mujoco.MjModel, geom: int) -> "ContactSettings":
        """The settings of a contact in which this geom has the higher priority."""
        friction = np.maximum(m.geom_friction[geom][[0, 0, 1, 2, 2]], 1e-5)
        return cls(friction, m.geom_solref[geom], m.geom_solimp[geom], m.geom_condim[geom])

    def differing(self, m: mujoco.MjModel, geoms: list[int]) -> set[str]:
        """The attributes, besides friction, that are not simply these geoms' own."""
        settings = {"solref": self.solref, "solimp": self.solimp, "condim": np.array(self.dim)}
        return {
            key
            for key, value in settings.items()
            if not np.allclose(getattr(m, f"geom_{key}")[geoms], value)
        }


def first_contact(m: mujoco.MjModel, geoms: list[int]) -> tuple[ContactSettings, int, int | None]:
    """Let the model run until one of the geoms touches a fixed geom.

    Returns:
        That contact's settings, that geom, and the fixed one. If they touch none, the first geom's
        own settings, that geom, and None.
    """
    data, fixed = mujoco.MjData(m), set(mjcf.colliding(m, 0).tolist())
    with mjcf.silenced():
        for _ in range(round(_LONGEST_FALL / m.opt.timestep) if fixed else 0):
            mujoco.mj_step(m, data)
            for index, touching in enumerate(map(set, data.contact.geom.tolist())):
                if touching & set(geoms) and touching & fixed:
                    one = data.contact[index]
                    settings = ContactSettings(
                        one.friction, one.solref, one.solimp, one.dim, one.includemargin
                    )
                    return settings, min(touching & set(geoms)), min(touching & fixed)
    return ContactSettings.of_geom(m, geoms[0]), geoms[0], None


def alike(m: mujoco.MjModel, geom: int, among: Iterable[int]) -> list[int]:
    """Those of some geoms whose surface has the same settings as this one's."""
    surfaces = np.column_stack([getattr(m, f"geom_{key}") for key in _SURFACE])
    return [int(other) for other in among if (surfaces[other] == surfaces[geom]).all()]


def make_cone_elliptic(edits: ModelEdits) -> None:
    """Replace the default pyramidal friction cone, whose friction depends on direction."""
    root = edits.files.root
    if options := list(edits.files.children(root, "option")):
        edits.set(options[-1], cone="elliptic")
    else:
        edits[root].append(root, '  <option cone="elliptic"/>\n')


def _pairs(files: ModelFiles, names: Collection[str], others: Collection[str]) -> list[XmlNode]:
    """The explicit pairs between two sets of geoms, which are given by name."""

    def joins(pair: XmlNode) -> bool:
        ends = {pair.attributes.get("geom1"), pair.attributes.get("geom2")}
        return not (ends.isdisjoint(names) or ends.isdisjoint(others))

    return list(filter(joins, files.every("pair")))


def _leading(node: XmlNode, values: list[str]) -> str:
    """An element's friction with its first coefficients replaced."""
    return " ".join(values + node.attributes.get("friction", "").split()[len(values) :])
