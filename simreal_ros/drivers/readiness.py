"""Whether enough is known of an arm for the guard's checks to mean anything.

Its joints' zeros and its table must have been measured, on the very arm that is about to move, and
its URDF must give each link's shape and mass.
"""

import json
import zlib
from collections.abc import Iterable

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.drivers.servo import mapping
from simreal_ros.robot.config import JOGGED, REHEARSAL, RobotConfig


def check_alignment(robot: RobotConfig, on_bus: bool) -> None:
    """Raises InputError unless ``simreal align`` measured a real arm, as it is calibrated now.

    Servos ``on_bus`` need measured zeros. An arm behind a controller knows its own.
    """
    hardware = robot.hardware
    if hardware.aligned_on == REHEARSAL:
        raise InputError(
            f"the rig '{robot.name}' comes from a rehearsal of `simreal align`, so its zeros and "
            "its lane are made up: align the real arm, from the rig that you began with"
        )
    if hardware.aligned_on not in ("", JOGGED) and hardware.aligned_on != fingerprint(robot):
        raise InputError(
            f"the servos' calibration has changed since the rig '{robot.name}' was aligned, so its "
            "zeros no longer hold: run `simreal align` again"
        )
    if not (hardware.zeros or (hardware.aligned_on and not on_bus)):
        unknown, how = ("its joints' zeros are", "--port PORT")
        if not on_bus:
            unknown, how = "the table and the box are", "--backend ros2_control"
        raise InputError(
            f"the rig '{robot.name}' is not aligned: nobody has measured where {unknown}, so a "
            f"strike may meet the table. Run `simreal align --rig RIG {how}`, and use the rig that "
            "it writes. If you have measured the rig yourself, state its 'hardware.zeros'"
        )


def fingerprint(robot: RobotConfig) -> str:
    """A checksum of the servos' calibration, on which any measured zeros depend."""
    readings = [
        (float(servo.zero), servo.ticks_per_radian > 0, servo.expected and servo.expected.offset)
        for servo in mapping.load_mappings(robot.as_encoded)
    ]
    return f"servos-{zlib.crc32(json.dumps(readings).encode()):08x}"


def check_links(robot: RobotConfig) -> None:
    """Raises InputError if a collision mesh's file is missing, or a moving link's inertia."""
    problems = [
        f"the collision mesh of the link '{link}' is missing: {error}"
        for link, error in robot.links.unread.items()
        if error.missing
    ][:1]
    if bare := without_inertia(robot):
        problems.append(
            f"the URDF gives no mass and inertia for {listed(bare)}, so no torque can be checked "
            "or simulated. Give each an <inertial>, or expand the description's xacro file, which "
            "may have them where a ready-made URDF does not"
        )
    if problems:
        raise InputError(". Also, ".join(problems))


def without_inertia(robot: RobotConfig) -> list[str]:
    """The first link of each set that moves as one, and has no mass or no moment of inertia."""
    links = robot.links
    solid = {body.carrier for body in links.bodies if body.mass > 0 and body.inertia.trace() > 0}
    bare = [carrier for carrier in dict.fromkeys(links.carriers) if carrier not in solid]
    return [links.names[links.carriers.index(carrier)] for carrier in bare]


def unchecked_shapes(robot: RobotConfig, watched: Iterable[int], pose: Floats) -> list[str]:
    """Why links could not be checked against the table. Empty if all can.

    Args:
        robot: The arm.
        watched: The links that must clear the table, as indices into ``robot.links.names``.
        pose: Any joint positions of the arm.
    """
    links, problems = robot.links, []
    if links.unread:
        problems.append(
            f"{listed(list(links.unread))} cannot be checked against the table, so a real arm "
            f"refuses the rig: {next(iter(links.unread.values()))}"
        )
    shaped = [link for link, _ in links.solids(pose)] + list(links.unread)
    covered = {links.carriers[links.names.index(link)] for link in shaped}
    shapeless: dict[int, str] = {}  # the first link of each set that moves as one
    for index in watched:
        if links.carriers[index] not in covered:
            shapeless.setdefault(links.carriers[index], links.names[index])
    if shapeless:
        problems.append(
            f"{listed(list(shapeless.values()))} cannot be checked against the table, so a real "
            "arm refuses the rig: give each a <collision>, or list it in 'arm.ignore' if it has no "
            "body"
        )
    return problems
