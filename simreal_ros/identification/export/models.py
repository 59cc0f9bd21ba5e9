"""Sets the friction between a box and its floor, in SDF, URDF or MJCF.

Each simulator has its own rule for two surfaces that meet. Gazebo takes the smaller friction, and
MuJoCo the larger, so the floor may have to change along with the box.
"""

from collections.abc import Iterator
from xml.sax.saxutils import quoteattr

from simreal_ros.errors import InputError
from simreal_ros.sim.models.markup import Markup, Node

_ODE = ["surface", "friction", "ode"]


def set_friction(
    content: bytes, source: str, friction: float, box: str, floor: str
) -> tuple[bytes, list[str]]:
    """The edited file, and a line on each thing that was done or that the user must mind."""
    markup = Markup(content, source)
    writers = {"sdf": _sdf, "robot": _urdf, "mujoco": _mjcf}
    if markup.root.tag not in writers:
        raise InputError(
            f"{source} begins with <{markup.root.tag}>, so it is not SDF, URDF or MJCF"
        )
    report = list(writers[markup.root.tag](markup, f"{friction:.5g}", box, floor))
    return markup.edited(), report


def _sdf(markup: Markup, friction: str, box: str, floor: str) -> Iterator[str]:
    parts = [*markup.root.below("model"), *markup.root.below("link")]
    boxes = _surfaces(parts, box, "--box", "collision")
    if floor:
        floors = _surfaces(parts, floor, "--floor", "collision")
    else:
        floors = [part for part in markup.root.below("collision") if part.at("geometry", "plane")]
    slippery = [part for part in floors if _least_mu(part) < float(friction)]
    for collision in dict.fromkeys(boxes + slippery):
        markup.set_values(collision, _ODE, {"mu": friction, "mu2": friction})
        if bullet := collision.at("surface", "friction", "bullet"):
            markup.set_values(bullet, [], {"friction": friction, "friction2": friction})
        yield f"set the friction of the collision '{collision.name}' to {friction}"
    if not floors:
        yield _mind_the_floor(friction, "at least")


def _urdf(markup: Markup, friction: str, box: str, floor: str) -> Iterator[str]:
    links = markup.root.all("link")
    for name in filter(None, (box, floor)):
        _surfaces(links, name, "--box" if name == box else "--floor", "collision")
        blocks = [b for b in markup.root.all("gazebo") if b.attributes.get("reference") == name]
        for block in blocks:
            markup.set_values(block, [], {"mu1": friction, "mu2": friction})
        if not blocks:
            values = f"<mu1>{friction}</mu1><mu2>{friction}</mu2>"
            markup.append(markup.root, f"  <gazebo reference={quoteattr(name)}>{values}</gazebo>\n")
        for link in (link for link in links if link.name == name):
            if pybullet := link.at("contact", "lateral_friction"):
                markup.set_attribute(pybullet, "value", friction)
        yield f"set the friction of the link '{name}' to {friction}"
    if not floor:
        yield _mind_the_floor(friction, "at least")


def _mjcf(markup: Markup, friction: str, box: str, floor: str) -> Iterator[str]:
    worlds = markup.root.all("worldbody")
    parts = [part for world in worlds for tag in ("body", "geom") for part in world.below(tag)]
    boxes = _surfaces(parts, box, "--box", "geom")
    planes = [part for part in parts if part.attributes.get("type") == "plane"]
    floors = _surfaces(parts, floor, "--floor", "geom") if floor else planes
    for geom in dict.fromkeys(boxes + floors):
        markup.set_attribute(geom, "friction", _leading(geom, [friction]))
        yield f"set the friction of the geom '{geom.name}' to {friction}"
    for pair in markup.root.below("pair"):  # an explicit pair overrides both its geoms
        named = {pair.attributes.get("geom1"), pair.attributes.get("geom2")}
        if all(named & {geom.name for geom in side} for side in (boxes, floors)):
            markup.set_attribute(pair, "friction", _leading(pair, [friction, friction]))
            yield f"set the friction of their contact pair to {friction}"
    if not floors:
        yield _mind_the_floor(friction, "at most")


def _surfaces(parts: list[Node], name: str, option: str, tag: str) -> list[Node]:
    named = [part for part in parts if part.name == name]
    if not named:
        names = ", ".join(dict.fromkeys(part.name for part in parts if part.name)) or "nothing"
        raise InputError(
            f"the file has no '{name}': name the right part with {option}. It has: {names}"
        )
    found = [
        surface for part in named for surface in ([part] if part.tag == tag else part.below(tag))
    ]
    if not found:
        raise InputError(f"'{name}' has no <{tag}>, so it touches nothing")
    return list(dict.fromkeys(found))


def _least_mu(collision: Node) -> float:
    try:
        return min(
            float(mu.text) if (mu := collision.at(*_ODE, tag)) else 1.0 for tag in ("mu", "mu2")
        )
    except ValueError:
        return 0.0


def _leading(node: Node, values: list[str]) -> str:
    """The node's friction with its first values replaced. Spin and roll stay as they are."""
    return " ".join(values + node.attributes.get("friction", "").split()[len(values) :])


def _mind_the_floor(friction: str, bound: str) -> str:
    return f"no floor was found: its friction must be {bound} {friction}, or name it with --floor"
