"""The simulated bench as it really is, where that differs from what the rig says.

That includes where its camera and its markers are, which the tracker has to find out. Everything is
in the frame of the lane as it was laid out, which is the one that a camera sees.
"""

import math
from xml.etree.ElementTree import Element

import numpy as np

from simreal_ros.common import paths
from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.slide import GRAVITY
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.tracking import layout
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot import urdf
from simreal_ros.robot.kinematics import pose

CAMERA_TILT = math.radians(12)
_LEAST_VISIBLE = 0.4  # m. Any nearer, the far marker would lie on the printed sheet.


def gravity(world: World) -> Floats:
    """The gravity vector over a tilted table, in m/s².

    A positive tilt lowers the lane's left side or, as the first of two, its far end.
    """
    downhill = np.sin(_forward_and_left(world.tilt))
    return np.asarray(GRAVITY * np.r_[downhill, -np.sqrt(1 - downhill @ downhill)])


def base_pose(rig: Rig, world: World) -> Floats:
    """The true 4×4 pose of the URDF's root. A positive heading turns the lane to the left."""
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
            element.set("filename", str(paths.resolve(element.get("filename", ""), rig.meshes)))
    for joint in robot.findall("joint"):
        if joint.get("name") not in rig.chain.names:
            joint.set("type", "fixed")
    base, root = "arm_world" if rig.base_link == "world" else rig.base_link, base_pose(rig, world)
    urdf.attach(robot, "world", base, root[:3, 3], math.atan2(root[1, 0], root[0, 0]))
    return robot


def centre_of_mass(rig: Rig, world: World) -> Floats:
    """The box's centre of mass, in metres from its middle."""
    offset = np.r_[_forward_and_left(world.mass_offset), 0.0]
    if (np.abs(offset) >= np.array(rig.box.size) / 2).any():
        raise InputError(f"'world.mass_offset' of {world.mass_offset} m is outside the box")
    return np.asarray(offset)


def draw_placement(rig: Rig, world: World, rng: np.random.Generator) -> PlanarPose:
    """Where a hand puts the box. Without a scatter of its own, the yaw moves one end as much."""
    if not np.any(world.placement):
        return PlanarPose(0.0)
    scatter = np.atleast_1d(world.placement)
    yaw = scatter[1] if len(scatter) > 1 else scatter[0] / rig.box.size[0]
    return PlanarPose(*rng.normal(0, [scatter[0], scatter[0], yaw]).tolist())


def joint_zeros(rig: Rig, world: World) -> Floats:
    """Each joint's true angle where its encoder reads zero. By default the rig has it right."""
    if unknown := [name for name in world.joint_zeros if name not in rig.chain.names]:
        raise InputError(
            f"'world.joint_zeros' names the joint '{unknown[0]}'. "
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


def visible_length(rig: Rig) -> float:
    """The metres of the lane that the camera sees."""
    wanted = max(1.6 * rig.targets.max, _LEAST_VISIBLE)
    return rig.lane.length if rig.scene.camera_pose else min(rig.lane.length, wanted)


def focal_length(rig: Rig, width: int) -> float:
    """The camera's focal length in pixels, for an image so many pixels wide."""
    return width / 2 / math.tan(rig.scene.field_of_view / 2)


def camera_pose(rig: Rig, tilt: float = CAMERA_TILT) -> Floats:
    """The optical frame's pose: the rig's, or else over the lane from its right, a little askew."""
    if rig.scene.camera_pose:
        return pose(rig.scene.camera_pose[:3], rig.scene.camera_pose[3:])
    near, far = -0.14, visible_length(rig) + 0.1
    distance = (far - near) / 2 / math.tan(rig.scene.field_of_view / 2) + rig.box.size[2]
    aimed = pose([(near + far) / 2, 0.03, 0], [math.pi + tilt, 0.03, 0.015])
    return np.asarray(aimed @ pose([0, 0, -distance]))


def table_markers(rig: Rig) -> dict[int, tuple[float, float, float]]:
    """The x, y and yaw of each marker on the table."""
    sheet = {number: (x, y, 0.0) for number, (x, y) in layout.sheet_centres(rig).items()}
    half_width, far = rig.lane.width / 2, visible_length(rig)
    loose = ((0.6 * far, -half_width, 0.2), (far, half_width, -0.15))
    return sheet | dict(zip(layout.LOOSE_IDS, loose, strict=True))


def _forward_and_left(value: object) -> Floats:
    """A key that holds either a value to the left, or one forward and one to the left."""
    values = np.atleast_1d(np.asarray(value, dtype=float))
    return values if len(values) == 2 else np.array([0.0, values[0]])
