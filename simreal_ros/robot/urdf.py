"""Reads an arm's chain from its URDF."""

import math
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.errors import InputError
from simreal_ros.robot.chain import Chain, Joint, pose


def parse(text: str) -> Element:
    """The ``<robot>`` element of a URDF."""
    try:
        robot = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise InputError(f"the URDF is not valid XML: {error}") from error
    if robot.tag != "robot":
        raise InputError(f"the URDF begins with <{robot.tag}>, not <robot>")
    if any("xacro" in element.tag for element in robot.iter()):
        raise InputError("the URDF holds xacro macros: expand them with `xacro FILE > arm.urdf`")
    return robot


def base_link(robot: Element, tip: str) -> str:
    """The root of the tree that ``tip`` hangs from."""
    joints = _path(robot, tip)
    return _link(joints[0], "parent") if joints else tip


def read_chain(robot: Element, tip: str, base_pose: Floats) -> Chain:
    """The chain from the root to ``tip``, in a frame where the root is at ``base_pose``."""
    joints, origin = [], base_pose
    for element in _path(robot, tip):
        origin = origin @ pose(_triple(element, "origin", "xyz"), _triple(element, "origin", "rpy"))
        if element.get("type") != "fixed":
            joints.append(_joint(element, origin))
            origin = np.eye(4)
    if not joints:
        raise InputError(f"no joint of the URDF moves the link '{tip}'")
    return Chain(joints, origin)


def attach(robot: Element, parent: str, child: str, xyz: Floats, yaw: float) -> None:
    """Fixes the link ``child`` to ``parent``, and adds whichever of them the robot lacks."""
    present = {link.get("name") for link in robot.findall("link")}
    for name in (parent, child):
        if name not in present:
            ElementTree.SubElement(robot, "link", name=name)
    joint = ElementTree.SubElement(robot, "joint", name=f"{parent}_to_{child}", type="fixed")
    ElementTree.SubElement(joint, "parent", link=parent)
    ElementTree.SubElement(joint, "child", link=child)
    ElementTree.SubElement(joint, "origin", xyz=" ".join(map(str, xyz)), rpy=f"0 0 {yaw}")


def _path(robot: Element, tip: str) -> list[Element]:
    links = [link.get("name", "") for link in robot.findall("link")]
    if tip not in links:
        raise InputError(f"the URDF has no link '{tip}'. It has: {', '.join(links)}")
    leading_to = {_link(joint, "child"): joint for joint in robot.findall("joint")}
    path: list[Element] = []
    link = tip
    while link in leading_to:
        if leading_to[link] in path:
            raise InputError(f"the URDF's joints form a loop at the link '{link}'")
        path.insert(0, leading_to[link])
        link = _link(path[0], "parent")
    return path


def _link(joint: Element, role: str) -> str:
    element = joint.find(role)
    if element is None or not element.get("link"):
        raise InputError(f"the URDF's joint '{joint.get('name')}' has no {role} link")
    return element.attrib["link"]


def _joint(element: Element, origin: Floats) -> Joint:
    name, kind = element.get("name", ""), element.get("type")
    if kind not in ("revolute", "continuous", "prismatic") or element.find("mimic") is not None:
        raise InputError(
            f"the URDF's joint '{name}' must be revolute, continuous, prismatic or fixed, "
            "and mimic no other"
        )
    axis = _triple(element, "axis", "xyz", default="1 0 0")
    if not axis.any():
        raise InputError(f"the URDF's joint '{name}' has an axis of length zero")
    lower, upper, velocity = (
        float(_numbers(element, "limit", key, "0", 1)[0]) for key in ("lower", "upper", "velocity")
    )
    if kind == "continuous":
        lower, upper = -math.inf, math.inf
    if velocity <= 0 or lower >= upper:
        raise InputError(
            f"the URDF's joint '{name}' needs a <limit> with a velocity, and lower below upper"
        )
    unit = axis / np.linalg.norm(axis)
    return Joint(name, kind == "prismatic", origin, unit, lower, upper, velocity)


def _triple(joint: Element, tag: str, key: str, default: str = "0 0 0") -> Floats:
    return _numbers(joint, tag, key, default, 3)


def _numbers(joint: Element, tag: str, key: str, default: str, count: int) -> Floats:
    element = joint.find(tag)
    text = default if element is None else element.get(key, default)
    try:
        values = np.array(text.split(), dtype=float)
    except ValueError:
        values = np.empty(0)
    if len(values) != count or not np.isfinite(values).all():
        raise InputError(
            f"the URDF's joint '{joint.get('name')}' has <{tag} {key}=\"{text}\">, "
            f"which is not {count} number{'s' * (count > 1)}"
        )
    return values
