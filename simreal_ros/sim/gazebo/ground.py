"""The plane that the box slides on, with the same friction in every direction.

DART bounds a contact's friction along two axes separately: its cone is a pyramid. A slide at 45° to
the axes falls 29% short, one at 20° bends to 7.5°, and a spin dies early. So the axes are tied to a
rotor, which turns them at every step. Averaged over their angles, the pyramid's force opposes each
contact point's slip, and is 4/π times the bound. The rotor knows nothing of the box, and DART
computes every force.
"""

import math
from xml.etree.ElementTree import Element

import numpy as np

from simreal_ros.errors import InputError
from simreal_ros.sim import workbench
from simreal_ros.sim.gazebo.sdf import friction, tag, value
from simreal_ros.sim.world import World

# The pyramid repeats after a quarter turn. Its golden section spreads the angles most evenly.
TURN_PER_STEP = math.pi / 2 * (3 - math.sqrt(5)) / 2
BOUND_PER_FRICTION = math.pi / 4
MODEL, ROTOR_JOINT = "ground", "turn"
_GROUND, _ROTOR = "ground", "rotor"


def check(world: World) -> None:
    """A box at rest has to hold at every angle of the axes, so only the bound keeps it there."""
    gravity = workbench.gravity(world)
    slope = math.atan2(np.hypot(*gravity[:2]), -gravity[2])
    steepest = math.atan(BOUND_PER_FRICTION * world.friction)
    if slope > steepest:
        raise InputError(
            f"'world.tilt' of {slope:.3f} rad is too steep for Gazebo: at a friction of "
            f"{world.friction:g}, its box creeps on more than {steepest:.3f} rad"
        )


def model(world: World, step: float) -> Element:
    """``step`` is the physics step in seconds. Gazebo turns the rotor, also under ``gz sim``."""
    axis = value("fdir1", 1, 0, 0)
    axis.set("gz:expressed_in", _ROTOR)
    plane = tag("geometry", tag("plane", value("normal", 0, 0, 1), value("size", 400, 400)))
    surface = friction(BOUND_PER_FRICTION * world.friction, axis)
    return tag(
        "model",
        tag("link", name=_ROTOR),  # before the collision that names it
        tag("link", tag("collision", plane, surface, name=_GROUND), name=_GROUND),
        tag("joint", value("parent", "world"), value("child", _GROUND), name="fix", type="fixed"),
        tag(
            "joint",
            value("parent", _GROUND),
            value("child", _ROTOR),
            tag("axis", value("xyz", 0, 0, 1)),
            name=ROTOR_JOINT,
            type="revolute",
        ),
        tag(
            "plugin",
            value("joint_name", ROTOR_JOINT),
            value("initial_velocity", TURN_PER_STEP / step),
            filename="gz-sim-joint-controller-system",
            name="gz::sim::systems::JointController",
        ),
        name=MODEL,
    )
