"""Reads an arm's kinematic chain from a URDF, and edits the URDF in memory.

The edits add a striker and remove collision shapes, so that a maker's description can be used as it
comes. Every function raises InputError for a URDF that is malformed.
"""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.robot.kinematics import BASE, Chain, ChainJoint, pose

_STRIKER = "simreal_striker"
_STRIKER_MASS = 0.1  # kg, of a striker that was not weighed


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


def read_chain(
    robot: Element,
    tip: str,
    base_pose: Floats,
    held: Iterable[str] = (),
    point: Sequence[float] = (0, 0, 0),
) -> Chain:
    """Build the kinematic chain from the URDF's root to a link.

    Args:
        robot: The ``<robot>`` element.
        tip: The link at which the chain ends.
        base_pose: The root's 4×4 pose in the frame in which the chain is to give positions.
        held: Other moving joints to include, such as a gripper's. The rest stand at zero.
        point: The tip's position in the frame of its link.

    Raises:
        InputError: If the link or a held joint does not exist, or a joint is of an unsupported
            type, mimics another, or lacks limits.
    """
    moving = [element for element in _path(robot, tip) if element.get("type") != "fixed"]
    if not moving:
        raise InputError(f"no joint of the URDF moves the link '{tip}'")
    others = {
        element.get("name", ""): element
        for element in robot.findall("joint")
        if element.get("type") != "fixed" and element not in moving
    }
    if unknown := [name for name in held if name not in others]:
        raise InputError(
            f"'arm.hold' names the joint '{unknown[0]}'. The moving joints that do not lead to "
            f"'{tip}' are: {', '.join(others) or 'none'}"
        )
    branches = sorted((others[name] for name in held), key=lambda one: _depth(robot, one))
    names = [element.get("name", "") for element in moving + branches]
    joints = []
    for element in moving + branches:
        parent, mounted = mount(robot, _link(element, "parent"), names, base_pose)
        joints.append(_joint(element, mounted @ origin_of(element), parent))
    end = mount(robot, tip, names, base_pose)[1] @ pose(point)
    return Chain(joints[: len(moving)], end, joints[len(moving) :])


def base_link(robot: Element, tip: str) -> str:
    """The root of the tree that ``tip`` hangs from."""
    return links_to(robot, tip)[0]


def links_to(robot: Element, tip: str) -> list[str]:
    """The links from the root to ``tip``, with both."""
    return [*(_link(joint, "parent") for joint in _path(robot, tip)), tip]


def child_of(joint: Element) -> str:
    """The name of a joint's child link."""
    return _link(joint, "child")


def base_height(robot: Element, tip: str) -> float:
    """How far above the root the arm stands: the last link toward ``tip`` that no joint moves."""
    fixed = itertools.takewhile(lambda joint: joint.get("type") == "fixed", _path(robot, tip))
    return float(reduce(np.matmul, map(origin_of, fixed), np.eye(4))[2, 3])


def end_link(robot: Element, moved_by: Collection[str] = ()) -> str:
    """The link at the arm's end: its tool frame, or else its flange.

    Joints that mimic each other are a gripper's fingers, and not part of the arm. If the joints
    that it is ``moved_by`` are given, it lies just beyond one of them, and is any of several ends.
    """
    fingers = {mimic.get("joint") for mimic in robot.findall("joint/mimic")}
    fingers |= {joint.get("name") for joint in robot.findall("joint[mimic]")}
    ends: dict[tuple[str, ...], list[tuple[float, int, str]]] = {}
    for name in (link.get("name", "") for link in robot.findall("link")):
        path = _path(robot, name)
        moving = tuple(one.get("name", "") for one in path if one.get("type") != "fixed")
        if moving and not fingers.intersection(moving) and moving[-1] in (moved_by or moving):
            reach = np.linalg.norm(mount(robot, name, moving, np.eye(4))[1][:3, 3])
            ends.setdefault(moving, []).append((round(float(reach), 4), len(path), name))
    most = max(map(len, ends), default=0)
    found = [max(links)[2] for moving, links in ends.items() if len(moving) == most]
    if not found:
        raise InputError("no joint of the URDF moves")
    if len(found) > 1 and not moved_by:
        raise InputError(
            f"the URDF has several ends: {', '.join(found)}. "
            "Name the link that strikes, with --set arm.tip=LINK"
        )
    return found[0]


def mount(robot: Element, link: str, names: Sequence[str], base_pose: Floats) -> tuple[int, Floats]:
    """Which of the joints ``names`` carries a link, and the link's pose in that joint's frame.

    Any other joint stands at zero.
    """
    carrier, mounted = BASE, base_pose
    for element in _path(robot, link):
        if (name := element.get("name", "")) in names:
            carrier, mounted = names.index(name), np.eye(4)
        else:
            mounted = mounted @ origin_of(element)
    return carrier, mounted


def origin_of(element: Element) -> Floats:
    """The 4×4 transform of an element's ``<origin>``, or the identity if it has none."""
    return pose(_triple(element, "origin", "xyz"), _triple(element, "origin", "rpy"))


def numbers(owner: Element, tag: str, key: str, default: str, count: int) -> Floats:
    """The ``count`` finite numbers in the attribute ``key`` of the ``tag`` within ``owner``."""
    element = owner.find(tag)
    text = default if element is None else element.get(key, default)
    try:
        values = np.array(text.split(), dtype=float)
    except ValueError:
        values = np.empty(0)
    if len(values) != count or not np.isfinite(values).all():
        named = f"{owner.tag} '{owner.get('name')}'" if owner.get("name") else f"<{owner.tag}>"
        raise InputError(
            f'the URDF\'s {named} has <{tag} {key}="{text}">, '
            f"which is not {count} number{'s' if count > 1 else ''}"
        )
    return values


def attach(robot: Element, parent: str, child: str, xyz: Floats, yaw: float) -> None:
    """Fix the link ``child`` to ``parent``, and add whichever of them the robot lacks."""
    present = {link.get("name") for link in robot.findall("link")}
    for name in (parent, child):
        if name not in present:
            SubElement(robot, "link", name=name)
    joint = SubElement(robot, "joint", name=f"{parent}_to_{child}", type="fixed")
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)
    SubElement(joint, "origin", xyz=" ".join(map(str, xyz)), rpy=f"0 0 {yaw}")


def mount_striker(robot: Element, link: str, striker: Mapping[str, float]) -> None:
    """Fix a rod along the z axis of ``link``, in place of any that was mounted before.

    The rod ends in a ball, and is half as thick as that. ``striker`` has the whole ``length``, the
    ball's ``diameter``, and perhaps a ``mass``.
    """
    for element in [*robot.findall(f"link[@name='{_STRIKER}']")] + [
        joint
        for joint in robot.findall("joint")
        if joint.find(f"*[@link='{_STRIKER}']") is not None
    ]:
        robot.remove(element)
    base_link(robot, link)  # raises if there is no such link
    radius, mass = striker["diameter"] / 2, striker.get("mass", _STRIKER_MASS)
    if (rod := ball_centre(striker)) < radius:
        raise InputError("'arm.striker.length' includes the ball, so it is at least its 'diameter'")
    attach(robot, link, _STRIKER, np.zeros(3), 0.0)
    added = robot.findall(f"link[@name='{_STRIKER}']")[0]

    inertial = SubElement(added, "inertial")
    across, along = mass * (3 * radius**2 + rod**2) / 12, mass * radius**2 / 2
    moments = {"ixx": across, "iyy": across, "izz": along, "ixy": 0, "ixz": 0, "iyz": 0}
    SubElement(inertial, "origin", xyz=f"0 0 {rod / 2:g}")
    SubElement(inertial, "mass", value=f"{mass:g}")
    SubElement(inertial, "inertia", {key: f"{value:g}" for key, value in moments.items()})
    shapes = (
        ("cylinder", rod / 2, {"radius": f"{radius / 2:g}", "length": f"{rod:g}"}),
        ("sphere", rod, {"radius": f"{radius:g}"}),
    )
    for role in ("visual", "collision"):
        for kind, height, size in shapes:
            shape = SubElement(added, role)
            SubElement(shape, "origin", xyz=f"0 0 {height:g}")
            SubElement(SubElement(shape, "geometry"), kind, size)


def ball_centre(striker: Mapping[str, float]) -> float:
    """The distance from the link that a striker is mounted on to the centre of its ball."""
    return striker["length"] - striker["diameter"] / 2


def drop_collisions(robot: Element, names: Iterable[str]) -> None:
    """Remove the collision shapes of the named links."""
    links = {link.get("name", ""): link for link in robot.findall("link")}
    for name in names:
        if name not in links:
            raise InputError(
                f"'arm.ignore' names the link '{name}'. The URDF has: {listed(list(links), 40)}"
            )
        for collision in links[name].findall("collision"):
            links[name].remove(collision)


def _path(robot: Element, tip: str) -> list[Element]:
    """The joints from the root to ``tip``, in that order."""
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


def _depth(robot: Element, joint: Element) -> int:
    return len(_path(robot, _link(joint, "child")))


def _link(joint: Element, role: str) -> str:
    element = joint.find(role)
    if element is None or not element.get("link"):
        raise InputError(f"the URDF's joint '{joint.get('name')}' has no {role} link")
    return element.attrib["link"]


def _joint(element: Element, origin: Floats, parent: int) -> ChainJoint:
    name, kind = element.get("name", ""), element.get("type")
    if kind not in ("revolute", "continuous", "prismatic") or element.find("mimic") is not None:
        raise InputError(
            f"the URDF's joint '{name}' must be revolute, continuous, prismatic or fixed, "
            "and mimic no other"
        )
    axis = _triple(element, "axis", "xyz", default="1 0 0")
    if not axis.any():
        raise InputError(f"the URDF's joint '{name}' has an axis of length zero")
    lower, upper, velocity, effort = (
        float(numbers(element, "limit", key, "0", 1)[0])
        for key in ("lower", "upper", "velocity", "effort")
    )
    if kind == "continuous":
        lower, upper = -math.inf, math.inf
    if velocity <= 0 or lower >= upper:
        raise InputError(
            f"the URDF's joint '{name}' needs a <limit> with a velocity, and lower below upper"
        )
    unit = axis / np.linalg.norm(axis)
    effort = effort if effort > 0 else math.inf  # exporters write 0 or -1 for one that is unknown
    return ChainJoint(
        name, kind == "prismatic", origin, unit, lower, upper, velocity, parent, effort
    )


def _triple(owner: Element, tag: str, key: str, default: str = "0 0 0") -> Floats:
    return numbers(owner, tag, key, default, 3)
