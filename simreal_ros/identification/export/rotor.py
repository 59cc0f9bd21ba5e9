"""Makes a box slide alike in all directions in DART, as ``sim.gazebo.ground`` does for a floor.

This rotor is on the box, so that nothing else in the user's world changes. It needs no plugin: a
spring whose rest is very far away pulls it against a damper, at a steady rate. Its joint is a
universal one, which tools that hold or publish each hinge leave alone.
"""

from xml.sax.saxutils import escape

from simreal_ros.sim.gazebo.ground import BOUND_PER_FRICTION, TURN_PER_STEP
from simreal_ros.sim.models.files import Draft
from simreal_ros.sim.models.markup import Node
from simreal_ros.sim.models.sdf import Item

NAME = "simreal_rotor"
SHARE = BOUND_PER_FRICTION  # of the friction, that is written as mu
_DAMPING, _REST = 1e-8, 1e12
_MARKUP = """
    <!-- simreal: this link turns the axes of DART's friction pyramid at every step, so that the
         box slides alike in all directions. Each mu and mu2 below is pi/4 of the friction. -->
    <link name="{name}"><inertial><mass>1e-6</mass>
      <inertia><ixx>1e-12</ixx><iyy>1e-12</iyy><izz>1e-12</izz></inertia></inertial></link>
    <joint name="{name}_joint" type="universal"><parent>{parent}</parent><child>{name}</child>
      <axis><xyz>0 0 1</xyz><dynamics><damping>{damping:g}</damping>
        <spring_stiffness>{stiffness:.6g}</spring_stiffness><spring_reference>{rest:g}</spring_reference></dynamics></axis>
      <axis2><xyz>1 0 0</xyz><dynamics><damping>{damping:g}</damping></dynamics></axis2></joint>
    """
_DIRECTION = f'<fdir1 xmlns:gz="http://gazebosim.org/schema" gz:expressed_in="{NAME}">1 0 0</fdir1>'


def is_in(item: Item) -> bool:
    return any(link.name == NAME for link in item.links)


def add(draft: Draft, item: Item, link: Node, step: float) -> None:
    """It has to precede the collisions that name it, which would make it the canonical link."""
    model = item.node
    if "canonical_link" not in model.attributes:
        draft.set(model, canonical_link=item.links[0].name)
    stiffness = _DAMPING * TURN_PER_STEP / step / _REST
    markup = _MARKUP.format(
        name=NAME, parent=escape(link.name), damping=_DAMPING, stiffness=stiffness, rest=_REST
    )
    draft[model].replace(model.opened, model.opened, markup)


def tie(draft: Draft, collision: Node, mu: str) -> None:
    """Sets a collision's friction, along the rotor's axes."""
    markup, node, missing = draft[collision], collision, ["surface", "friction", "ode"]
    while missing and (child := node.at(missing[0])):
        node, missing = child, missing[1:]
    for old in (one for one in node.children if one.tag in ("mu", "mu2", "fdir1")):
        markup.remove(old)
    text = f"<mu>{mu}</mu><mu2>{mu}</mu2>{_DIRECTION}"
    for tag in reversed(missing):
        text = f"<{tag}>{text}</{tag}>"
    markup.append(node, text)
