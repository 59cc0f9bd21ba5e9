"""The simulated bench as it really is, where that differs from what the rig says.

Everything is in the frame of the lane as it was laid out, which is the one that a camera sees.
"""

import math
from xml.etree.ElementTree import Element

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config import resources
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.robot import urdf
from simreal_ros.robot.chain import pose
from simreal_ros.sim.world import World
from simreal_ros.task.pose import PlanarPose
from simreal_ros.task.slide import GRAVITY


def gravity(world: World) -> Floats:
    """A positive tilt lowers the lane's left side or, as the first of two, its far end."""
    downhill = np.sin(_forward_and_left(world.tilt))
    return np.asarray(GRAVITY * np.r_[downhill, -np.sqrt(1 - downhill @ downhill)])


def base_pose(rig: Rig, world: World) -> Floats:
    """The pose of the URDF's root. A positive heading turns the lane to the left."""
    return np.asarray(np.linalg.inv(pose(world.shift, (0, 0, world.heading))) @ rig.base_pose)


def anchored_arm(rig: Rig, world: World) -> Element:
    """The URDF for a physics engine: fixed in the lane's frame, with undriven joints locked."""
    robot = urdf.parse(rig.urdf)
    for element in robot.iter():
        # An engine takes a link named "world" for its own world frame, which here is the lane's.
        for key in ("name", "link", "reference"):
            if element.get(key) == "world":
                element.set(key, "arm_world")
        if element.tag == "mesh":
            element.set("filename", str(resources.resolve(element.get("filename", ""), rig.meshes)))
    for joint in robot.findall("joint"):
        if joint.get("name") not in rig.chain.names:
            joint.set("type", "fixed")
    base, place = "arm_world" if rig.base_link == "world" else rig.base_link, base_pose(rig, world)
    urdf.attach(robot, "world", base, place[:3, 3], math.atan2(place[1, 0], place[0, 0]))
    return robot


def centre_of_mass(rig: Rig, world: World) -> Floats:
    """The box's, from its middle."""
    offset = np.r_[_forward_and_left(world.mass_offset), 0.0]
    if (np.abs(offset) >= np.array(rig.box.size) / 2).any():
        raise InputError(f"'world.mass_offset' of {world.mass_offset} m is outside the box")
    return np.asarray(offset)


def draw_placement(rig: Rig, world: World, rng: np.random.Generator) -> PlanarPose:
    """Where a hand puts the box. Without a scatter of its own, the yaw moves one end as much."""
    if not np.any(world.placement):
        return PlanarPose(0.0)
    scatter = np.atleast_1d(world.placement)
    turn = scatter[1] if len(scatter) > 1 else scatter[0] / rig.box.size[0]
    return PlanarPose(*rng.normal(0, [scatter[0], scatter[0], turn]).tolist())


def joint_zeros(rig: Rig, world: World) -> Floats:
    """Each joint's true angle where its encoder reads zero. By default the rig has it right."""
    for name in (name for name in world.joint_zeros if name not in rig.chain.names):
        raise InputError(
            f"'world.joint_zeros' names the joint '{name}'. "
            f"The arm has: {', '.join(rig.chain.names)}"
        )
    return np.array(
        [world.joint_zeros.get(name, rig.hardware.zeros.get(name, 0.0)) for name in rig.chain.names]
    )


def zero_errors(rig: Rig, world: World) -> Floats:
    """How far each joint really is beyond the angle that the driver reports."""
    known = [rig.hardware.zeros.get(name, 0.0) for name in rig.chain.names]
    errors = joint_zeros(rig, world) - known
    return np.asarray(errors - math.tau * np.round(errors / math.tau))


def _forward_and_left(value: object) -> Floats:
    values = np.atleast_1d(np.asarray(value, dtype=float))
    return values if len(values) == 2 else np.array([0.0, values[0]])
