"""The rig's URDF as Gazebo loads it: fixed where the bench has it, with its meshes found."""

import math
from xml.etree.ElementTree import Element

from simreal_ros.config import resources
from simreal_ros.config.rig import Rig
from simreal_ros.robot import urdf
from simreal_ros.sim import workbench
from simreal_ros.sim.gazebo.sdf import tag, value
from simreal_ros.sim.world import World


def build(rig: Rig, world: World) -> Element:
    robot = urdf.parse(rig.urdf)
    _add_friction(robot, world)
    for element in robot.iter():
        # Gazebo takes a link named "world" for its own world frame, which here is the lane's.
        for key in ("name", "link", "reference"):
            if element.get(key) == "world":
                element.set(key, "arm_world")
        if element.tag == "mesh":
            element.set("filename", str(resources.resolve(element.get("filename", ""), rig.meshes)))
    base = "arm_world" if rig.base_link == "world" else rig.base_link
    pose = workbench.base_pose(rig, world)
    urdf.attach(robot, "world", base, pose[:3, 3], math.atan2(pose[1, 0], pose[0, 0]))
    return robot


def _add_friction(robot: Element, world: World) -> None:
    """Gives the tip's friction to every link that collides, unless the URDF gives it another."""
    stated = [block.get("reference") for block in robot.findall("gazebo[mu1]")]
    if stated:
        world.refuse(
            ["tip_friction"],
            f'contradicts the URDF, whose <gazebo reference="{stated[0]}"> has a <mu1>. '
            "Change the friction there, or remove it",
        )
    for link in robot.findall("link[collision]"):
        if (name := link.attrib["name"]) not in stated:
            coefficients = (value(key, world.tip_friction) for key in ("mu1", "mu2"))
            robot.append(tag("gazebo", *coefficients, reference=name))
