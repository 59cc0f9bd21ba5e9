"""Compares the configured kinematics with the ``robot_description`` of the arm to be driven.

All UR models share their joints' and controllers' names, so nothing else tells them apart.
"""

import math
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.robot import urdf
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.kinematics import BASE, Chain

_SAME_POSITION, _SAME_TILT = 0.005, math.radians(1)  # m and rad
_AROUND = 0.5  # rad or m to either side of the work pose, on each joint in turn
_CURE = (
    "Make the rig from that description: save it as arm.urdf, and run "
    "`simreal align --urdf arm.urdf --backend ros2_control`"
)


def describes(text: str, robot: RobotConfig) -> bool:
    """Whether this URDF has the robot's joints. One that lacks them is of some other machine."""
    joints = {joint.get("name") for joint in urdf.parse(text).findall("joint")}
    return joints.issuperset(joint.name for joint in robot.chain.leading)


def check(text: str, robot: RobotConfig, around: Floats) -> None:
    """Raises InputError unless the URDF in ``text`` has the robot's kinematics.

    Both must put the tip within 5 mm of each other near the pose ``around``, on an upright base.
    They may differ in their links' names and frames, and in what the arm stands on.
    """
    live, own = urdf.parse(text), urdf.parse(robot.urdf)
    names = [joint.name for joint in robot.chain.leading]
    ours = urdf.read_chain(own, robot.arm.tip, np.eye(4), point=robot.contact_point)
    theirs = _chain(live, names)
    problem = f"the rig '{robot.name}' is not this arm's: robot_description ('{live.get('name')}')"
    if list(theirs.names) != names:
        raise InputError(f"{problem} has the joints {', '.join(theirs.names)}. {_CURE}")

    to_ours = _between_roots(own, live, names)
    if (tilt := math.acos(min(to_ours[2, 2], 1.0))) > _SAME_TILT:
        raise InputError(f"{problem} has its base tilted by {math.degrees(tilt):.0f}°. {_CURE}")
    steps = _AROUND * np.eye(len(names))
    poses = around[: len(names)] + np.vstack([0 * steps[0], steps, -steps])
    tips = to_ours @ theirs.tip_pose(poses) @ _tip_in(theirs, live, robot, ours, to_ours)
    if (apart := np.linalg.norm(tips[:, :3] - ours.position(poses), axis=1).max()) > _SAME_POSITION:
        raise InputError(f"{problem} puts the tip up to {1000 * apart:.0f} mm elsewhere. {_CURE}")


def limits(text: str, robot: RobotConfig) -> Chain:
    """The robot's joints with the limits of a URDF that has passed ``check``, for a motion's check.

    A lab narrows them there for its cables and walls, and a maker's model knows nothing of that.
    """
    joints = []
    for joint in _chain(urdf.parse(text), [one.name for one in robot.chain.leading]).joints:
        zero = robot.hardware.zeros.get(joint.name, 0.0)
        joints.append(replace(joint, lower=joint.lower + zero, upper=joint.upper + zero))
    return Chain(joints, np.eye(4), robot.chain.joints[len(joints) :])


def _chain(live: Element, names: list[str]) -> Chain:
    """The chain to the last of these joints. All others are made fixed, in ``live`` too."""
    for joint in live.findall("joint"):
        if joint.get("name") not in names:  # such as a lift, which stays as it was when aligned
            joint.set("type", "fixed")
    last = next(joint for joint in live.findall("joint") if joint.get("name") == names[-1])
    return urdf.read_chain(live, urdf.child_of(last), np.eye(4))


def _between_roots(own: Element, live: Element, names: list[str]) -> Floats:
    """The pose of the live root in the configured one's, by the last base link that both have."""
    first = next(joint for joint in own.findall("joint") if joint.get("name") == names[0])
    for link in reversed(urdf.links_to(own, urdf.child_of(first))[:-1]):
        if _has(live, link) and (mount := urdf.mount(live, link, names, np.eye(4)))[0] == BASE:
            return np.asarray(urdf.mount(own, link, names, np.eye(4))[1] @ np.linalg.inv(mount[1]))
    return np.eye(4)


def _tip_in(
    theirs: Chain, live: Element, robot: RobotConfig, ours: Chain, to_ours: Floats
) -> Floats:
    """The tip in the live arm's last frame. A tool that it lacks is the configured one."""
    if _has(live, robot.arm.tip):
        mounted = urdf.mount(live, robot.arm.tip, theirs.names, np.eye(4))[1]
        return np.asarray(mounted @ np.r_[robot.contact_point, 1])
    zeros = np.zeros(len(ours.names))
    return np.asarray(np.linalg.solve(to_ours @ theirs.tip_pose(zeros), ours.tip_pose(zeros)[:, 3]))


def _has(robot: Element, link: str) -> bool:
    return any(one.get("name") == link for one in robot.findall("link"))
