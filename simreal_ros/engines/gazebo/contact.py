"""The friction and the bounce between a body and its support, in an SDF or a URDF."""

import math
from collections.abc import Iterator
from xml.sax.saxutils import quoteattr

from simreal_ros.common.arrays import Floats
from simreal_ros.engines.gazebo.sdf import Contents, Item, numbers
from simreal_ros.engines.model_files import ModelEdits
from simreal_ros.engines.parameters import Parameter, Part, Values, written
from simreal_ros.engines.xml_edits import Node, Texts

_ODE = ["surface", "friction", "ode"]
_BOUNCE = ["surface", "bounce", "restitution_coefficient"]


class Surface:
    """A collision of an SDF, or all those of a URDF's link."""

    def __init__(self, item: Item, link: Node, collision: Node, featherstone: bool = False) -> None:
        self._item, self._link, self._collision = item, link, collision
        self._blocks = [
            b for b in item.node.all("gazebo") if b.attributes.get("reference") == link.name
        ]
        stated = next((block for block in self._blocks if block.at("mu1")), None)
        self.friction = float(
            numbers(*((stated, ["mu1"]) if item.urdf else (collision, [*_ODE, "mu"])), "1")[0]
        )
        if featherstone:
            self.friction = (
                float(numbers(collision, ["surface", "friction", "bullet", "friction"], "1")[0])
                ** 2
            )
        self._featherstone = featherstone
        self.restitution = float(numbers(collision, _BOUNCE, "0")[0])
        self.bounces = not item.urdf

    @classmethod
    def all_of(cls, contents: Contents, item: Item) -> list["Surface"]:
        return [
            cls(item, link, one, contents.featherstone)
            for link in item.links
            for one in link.all("collision")[: 1 if item.urdf else None]
        ]

    def write(self, draft: ModelEdits, friction: float | None, restitution: float | None) -> None:
        markup, surface = draft[self._link], dict[str, Texts]()
        if friction is not None and self._item.urdf:
            self._write_urdf(draft, written(friction))
        elif friction is not None and self._featherstone:
            root = written(math.sqrt(friction))
            surface["friction"] = {"bullet": dict.fromkeys(("friction", "friction2"), root)}
        elif friction is not None:
            frictions = {"ode": dict.fromkeys(("mu", "mu2"), written(friction))}
            if self._collision.at("surface", "friction", "bullet"):
                frictions["bullet"] = dict.fromkeys(("friction", "friction2"), written(friction))
            surface["friction"] = frictions
        if restitution is not None and self.bounces:
            surface["bounce"] = {_BOUNCE[-1]: written(restitution)}
        if surface:
            markup.set_values(self._collision, ["surface"], surface)

    def _write_urdf(self, draft: ModelEdits, friction: str) -> None:
        markup, robot = draft[self._link], self._item.node
        for block in self._blocks:
            markup.set_values(block, [], {"mu1": friction, "mu2": friction})
        if not self._blocks:
            values = f"<mu1>{friction}</mu1><mu2>{friction}</mu2>"
            markup.append(
                robot, f"  <gazebo reference={quoteattr(self._link.name)}>{values}</gazebo>\n"
            )
        for collision in self._link.all("collision"):  # a named one gets no friction from <gazebo>
            markup.remove_attribute(collision, "name")

    def top(self, under: Floats) -> float:
        """Its height under a point, if it stands upright. NaN for a shape that does not say."""
        origin = ["origin", "xyz"] if self._item.urdf else ["pose"]
        place = self._item.place + sum(
            numbers(one, origin, "0 0 0")[:3] for one in (self._link, self._collision)
        )
        shape = self._collision.at("geometry")
        if shape and shape.at("plane"):
            return float(place[2])
        if not (shape and shape.at("box")):
            return math.nan
        half = numbers(shape, ["box", "size"], "1 1 1") / 2
        return (
            float(place[2] + half[2])
            if math.dist(place[:2], under[:2]) <= math.hypot(*half[:2])
            else -math.inf
        )


class SdfContact(Part):
    """Between a body and its support. DART takes the smaller friction, Bullet the product."""

    def __init__(self, contents: Contents, item: Item, position: Floats) -> None:
        self._own = Surface.all_of(contents, item)
        self._supports, self._bullet = list(supports(contents, position)), contents.bullet
        self.parameters = []
        if not self._own or (item.urdf and contents.featherstone):  # which cannot state a <bullet>
            return
        own, name = self._own[0], item.path[0]
        self._under = self._supports[0].friction if self._supports else math.inf
        friction = own.friction * self._under if self._bullet else min(own.friction, self._under)
        self.parameters.append(
            Parameter.around(name, "friction", min(max(friction, 1e-3), 100)).within(0.005, 3.0)
        )
        if own.bounces:
            bounce = own.restitution * (self._supports[0].restitution if self._supports else 1)
            self.parameters.append(
                Parameter(f"{name}.restitution", "restitution", name, bounce, 0.0, 1.0, 0.1)
            )

    def write(self, draft: ModelEdits, values: Values) -> None:
        changed = self._changed(values)
        friction, bounce = changed.get("friction"), changed.get("restitution")
        shared = friction / self._under if friction and self._bullet and self._under else friction
        for surface in self._own:
            surface.write(draft, shared, bounce)
        for support in self._supports:
            slippery = friction and not self._bullet and support.friction < friction
            support.write(draft, friction if slippery else None, 1.0 if bounce else None)


def supports(contents: Contents, position: Floats) -> Iterator[Surface]:
    """The highest fixed surface under a point, and those whose height only the engine knows."""
    free = {item.path[0] for item in contents.free}
    fixed = [item for item in contents.items if item.path[0] not in free and not item.moving_joints]
    surfaces = [one for item in fixed for one in Surface.all_of(contents, item)]
    below = [one for one in surfaces if -math.inf < one.top(position) <= position[2] + 1e-3]
    yield from sorted(below, key=lambda one: one.top(position))[-1:]
    yield from (one for one in surfaces if math.isnan(one.top(position)))
