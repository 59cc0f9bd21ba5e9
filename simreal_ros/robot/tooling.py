"""Changes that a rig makes to its URDF, so that a maker's description can be used as it comes."""

from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from simreal_ros.errors import InputError, listed
from simreal_ros.robot import urdf

STRIKER = "simreal_striker"
_MASS = 0.1  # kg, of a striker that was not weighed


def mount_striker(robot: Element, link: str, striker: Mapping[str, float]) -> None:
    """Fixes a rod along the z axis of ``link``. It ends in a ball, and is half as thick as that.

    One that was mounted before is replaced.
    """
    for element in [*robot.findall(f"link[@name='{STRIKER}']")] + [
        joint for joint in robot.findall("joint") if joint.find(f"*[@link='{STRIKER}']") is not None
    ]:
        robot.remove(element)
    urdf.base_link(robot, link)  # raises if there is no such link
    radius, mass = striker["diameter"] / 2, striker.get("mass", _MASS)
    if (rod := ball_centre(striker)) < radius:
        raise InputError("'arm.striker.length' includes the ball, so it is at least its 'diameter'")
    urdf.attach(robot, link, STRIKER, np.zeros(3), 0.0)
    added = robot.findall(f"link[@name='{STRIKER}']")[0]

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
    """How far it is from the link that the striker is mounted on."""
    return striker["length"] - striker["diameter"] / 2


def drop_collisions(robot: Element, names: Iterable[str]) -> None:
    links = {link.get("name", ""): link for link in robot.findall("link")}
    for name in names:
        if name not in links:
            raise InputError(
                f"'arm.ignore' names the link '{name}'. The URDF has: {listed(list(links), 40)}"
            )
        for collision in links[name].findall("collision"):
            links[name].remove(collision)
