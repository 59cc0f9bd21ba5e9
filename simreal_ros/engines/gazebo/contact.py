"""Reads and writes the friction and the restitution between a body and its support in Gazebo.

Of two surfaces DART takes the smaller friction, and Bullet the product. Bullet's Featherstone
plugin reads ``<bullet>`` in place of ``<ode>``, and applies each value twice. ``write_contact``
holds those rules, for identification and export alike.

DART bounds a contact's friction along two axes separately: its cone is a pyramid. A slide at 45° to
the axes falls 29% short, one at 20° bends to 7.5°, and a spin dies early. The cure is to tie the
axes to a *rotor*, a link that turns them at every step. Averaged over their angles, the pyramid's
force opposes each contact point's slip, and is 4/π times the bound. The rotor knows nothing of the
body's motion, and DART computes every force.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from xml.sax.saxutils import escape, quoteattr

from simreal_ros.common.arrays import Floats
from simreal_ros.engines.gazebo.sdf import ModelInstance, SdfModel, numbers
from simreal_ros.engines.model_files import ModelEdits
from simreal_ros.engines.parameters import written
from simreal_ros.engines.xml_edits import Texts, XmlNode

ROTOR = "simreal_rotor"  # the name of the link that `add_rotor` adds
# The pyramid repeats after a quarter turn. Its golden section spreads the angles most evenly.
ROTOR_ANGLE_PER_STEP = math.pi / 2 * (3 - math.sqrt(5)) / 2
ROTOR_MU_PER_FRICTION = math.pi / 4

_ODE = ("surface", "friction", "ode")
_ROTOR_DAMPING, _ROTOR_REST = 1e-8, 1e12
_ROTOR_XML = """
    <!-- simreal: this link turns the axes of DART's friction pyramid at every step, so that the
         box slides alike in all directions. Each mu and mu2 below is pi/4 of the friction. -->
    <link name="{name}"><inertial><mass>1e-6</mass>
      <inertia><ixx>1e-12</ixx><iyy>1e-12</iyy><izz>1e-12</izz></inertia></inertial></link>
    <joint name="{name}_joint" type="universal"><parent>{parent}</parent><child>{name}</child>
      <axis><xyz>0 0 1</xyz><dynamics><damping>{damping:g}</damping>
        <spring_stiffness>{stiffness:.6g}</spring_stiffness><spring_reference>{rest:g}</spring_reference></dynamics></axis>
      <axis2><xyz>1 0 0</xyz><dynamics><damping>{damping:g}</damping></dynamics></axis2></joint>
    """
_FDIR1 = f'<fdir1 xmlns:gz="http://gazebosim.org/schema" gz:expressed_in="{ROTOR}">1 0 0</fdir1>'


@dataclass(frozen=True, eq=False)
class Surface:
    """A collision of an SDF, or all those of a URDF's link, for which the first stands."""

    instance: ModelInstance
    link: XmlNode
    collision: XmlNode
    featherstone: bool

    @property
    def name(self) -> str:
        """Its scoped name, as in ``desk::top::collision``."""
        own = [] if self.instance.urdf else [self.collision.name]
        return "::".join([*self.instance.path, self.link.name, *own])

    @property
    def friction(self) -> float:
        """Its coefficient along the first friction direction, as the engine applies it."""
        if self.featherstone:
            path = ["surface", "friction", "bullet", "friction"]
            return float(numbers(self.collision, path, "1")[0]) ** 2
        if self.instance.urdf:
            stated = next((block for block in self._gazebo_blocks() if block.at("mu1")), None)
            return float(numbers(stated, ["mu1"], "1")[0])
        return self.ode("mu", 1.0)

    @property
    def least_friction(self) -> float:
        """The smaller coefficient of DART's two friction directions. Each is 1 unless stated."""
        if self.instance.urdf:
            stated = next((block for block in self._gazebo_blocks() if block.at("mu2")), None)
            return min(self.friction, float(numbers(stated, ["mu2"], "1")[0]))
        return min(self.friction, self.ode("mu2", 1.0))

    @property
    def restitution(self) -> float:
        """Its coefficient of restitution. A contact has the product of both surfaces'."""
        path = ["surface", "bounce", "restitution_coefficient"]
        return float(numbers(self.collision, path, "0")[0])

    def ode(self, key: str, default: float) -> float:
        """A number in its ``<friction><ode>``."""
        return float(numbers(self.collision, [*_ODE, key], str(default))[0])

    def height_under(self, point: Floats) -> float:
        """The height of its top, if it stands upright.

        That is -inf for a box that is not near the point's x and y, and NaN for a shape other than
        a box or a plane.
        """
        origin = ["origin", "xyz"] if self.instance.urdf else ["pose"]
        centre = self.instance.position + sum(
            numbers(one, origin, "0 0 0")[:3] for one in (self.link, self.collision)
        )
        shape = self.collision.at("geometry")
        if shape and shape.at("plane"):
            return float(centre[2])
        if not (shape and shape.at("box")):
            return math.nan
        half = numbers(shape, ["box", "size"], "1 1 1") / 2
        near = math.dist(centre[:2], point[:2]) <= math.hypot(*half[:2])
        return float(centre[2] + half[2]) if near else -math.inf

    def write(self, edits: ModelEdits, mu: float | None, restitution: float | None) -> None:
        """Write this surface's own coefficients. None leaves one as it is.

        Both go in one call, since both may have to add the ``<surface>``.
        """
        if self.instance.urdf:  # which cannot state a restitution
            if mu is not None:
                self._write_urdf(edits, written(mu))
            return
        surface = dict[str, Texts]()
        if mu is not None:
            surface["friction"] = self._friction_texts(mu)
        if restitution is not None:
            surface["bounce"] = {"restitution_coefficient": written(restitution)}
        if surface:
            edits[self.collision].set_values(self.collision, ["surface"], surface)

    def tie_to_rotor(self, edits: ModelEdits, mu: float) -> None:
        """Write an SDF collision's coefficient, with friction directions that the rotor turns."""
        document, node, missing = edits[self.collision], self.collision, list(_ODE)
        while missing and (child := node.at(missing[0])):
            node, missing = child, missing[1:]
        for old in node.children:
            if old.tag in ("mu", "mu2", "fdir1"):
                document.remove(old)
        text = f"<mu>{written(mu)}</mu><mu2>{written(mu)}</mu2>{_FDIR1}"
        for tag in reversed(missing):
            text = f"<{tag}>{text}</{tag}>"
        document.append(node, text)

    def _friction_texts(self, mu: float) -> Texts:
        if self.featherstone:
            return {"bullet": dict.fromkeys(("friction", "friction2"), written(math.sqrt(mu)))}
        texts = {"ode": dict.fromkeys(("mu", "mu2"), written(mu))}
        if self.collision.at("surface", "friction", "bullet"):
            texts["bullet"] = dict.fromkeys(("friction", "friction2"), written(mu))
        return texts

    def _write_urdf(self, edits: ModelEdits, mu: str) -> None:
        document, blocks = edits[self.link], self._gazebo_blocks()
        for block in blocks:
            document.set_values(block, [], {"mu1": mu, "mu2": mu})
        if not blocks:
            name, values = quoteattr(self.link.name), f"<mu1>{mu}</mu1><mu2>{mu}</mu2>"
            document.append(self.instance.node, f"  <gazebo reference={name}>{values}</gazebo>\n")
        for collision in self.link.all("collision"):  # a named one gets no friction from <gazebo>
            document.remove_attribute(collision, "name")

    def _gazebo_blocks(self) -> list[XmlNode]:
        blocks = self.instance.node.all("gazebo")
        return [block for block in blocks if block.attributes.get("reference") == self.link.name]


def surfaces(model: SdfModel, instances: Iterable[ModelInstance]) -> list[Surface]:
    """The surfaces of some of a world's models, in the files' order."""
    return [
        Surface(instance, link, collision, model.featherstone)
        for instance in instances
        for link in instance.links
        for collision in link.all("collision")[: 1 if instance.urdf else None]
    ]


def highest_under(candidates: Iterable[Surface], point: Floats) -> list[Surface]:
    """The box or plane that is highest under a point, with any that are level with it.

    This goes by the files' poses, and ignores rotations, so the engine may know better.
    """
    heights = {one: one.height_under(point) for one in candidates}
    under = {one: top for one, top in heights.items() if -math.inf < top <= point[2] + 1e-3}
    return [one for one, top in under.items() if top > max(under.values()) - 1e-4]


def write_contact(
    edits: ModelEdits,
    model: SdfModel,
    own: Sequence[Surface],
    supports: Sequence[Surface],
    friction: float | None,
    restitution: float | None = None,
    rotor: bool = False,
) -> dict[Surface, float]:
    """Write the friction and the restitution between a body and its supports.

    Args:
        edits: The edits to add to.
        model: The world.
        own: The body's surfaces.
        supports: The surfaces that it may rest on.
        friction: The contact's coefficient, or None to leave it.
        restitution: The same. The body gets it, and the supports get 1.
        rotor: Whether to tie the body's friction to its rotor. It cannot take a restitution then.

    Returns:
        The friction coefficient that was written for each surface that changed.
    """
    mus = {} if friction is None else _coefficients(model, own, supports, friction)
    bounces = dict[Surface, float]()
    if restitution is not None:
        bounces = dict.fromkeys(supports if restitution else (), 1.0)
        bounces |= dict.fromkeys(own, restitution)
    changed = dict[Surface, float]()
    # A file that is included twice is edited once.
    for one in {one.collision: one for one in bounces | mus}.values():
        mu = mus.get(one)
        if mu is not None and rotor and one in own:
            mu *= ROTOR_MU_PER_FRICTION
            one.tie_to_rotor(edits, mu)
        else:
            one.write(edits, mu, bounces.get(one))
        if mu is not None and friction is not None:
            changed[one] = mu
            if for_pybullet := one.link.at("contact", "lateral_friction"):
                edits.set(for_pybullet, value=written(friction))
    return changed


def has_rotor(instance: ModelInstance) -> bool:
    """Whether ``add_rotor`` has already been applied to a model."""
    return any(link.name == ROTOR for link in instance.links)


def add_rotor(edits: ModelEdits, surface: Surface, step: float) -> None:
    """Add a rotor to the link of an SDF's surface, for a physics step of ``step`` seconds.

    Being on the body, it changes nothing else in the user's world. It needs no plugin: a spring
    whose rest is very far away pulls it against a damper, at a steady rate. Its joint is a
    universal one, which tools that hold or publish each hinge leave alone.
    """
    model = surface.instance.node
    # It has to precede the collisions that name it, which would make it the canonical link.
    if "canonical_link" not in model.attributes:
        edits.set(model, canonical_link=surface.instance.links[0].name)
    xml = _ROTOR_XML.format(
        name=ROTOR,
        parent=escape(surface.link.name),
        damping=_ROTOR_DAMPING,
        stiffness=_ROTOR_DAMPING * ROTOR_ANGLE_PER_STEP / step / _ROTOR_REST,
        rest=_ROTOR_REST,
    )
    edits[model].replace(model.opened, model.opened, xml)


def _coefficients(
    model: SdfModel, own: Sequence[Surface], supports: Sequence[Surface], friction: float
) -> dict[Surface, float]:
    """The coefficients that surfaces need, for a body to have this friction on its supports.

    A support is left out if it can stay as it is. In DART that is one at least as rough. In Bullet
    it is all of them, provided that they have one and the same friction, and that is not zero.
    """
    if not model.bullet:
        slippery = [one for one in supports if one.least_friction < friction]
        return dict.fromkeys([*own, *slippery], friction)
    under = {one.friction for one in supports}
    if len(under) == 1 and min(under) > 0:
        return dict.fromkeys(own, friction / min(under))
    return dict.fromkeys(supports, 1.0) | dict.fromkeys(own, friction)
