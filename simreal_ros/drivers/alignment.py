"""Whether the joints' zeros and the table were measured, on the very arm that is about to move."""

import json
import zlib

from simreal_ros.common.errors import InputError
from simreal_ros.drivers.servo import mapping
from simreal_ros.robot.config import JOGGED, REHEARSAL, RobotConfig


def check(robot: RobotConfig, on_bus: bool) -> None:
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
