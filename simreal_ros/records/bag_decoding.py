"""Decodes, without ROS, the message types that pushes and joint logs are read from.

SQLite bags from before Iron carry no definitions, so the layouts are given here.
"""

import struct
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from simreal_ros.errors import InputError
from simreal_ros.records import bag_storage
from simreal_ros.records.bag_storage import Message
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.task.pose import yaw_of

DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
POSE = "geometry_msgs/msg/PoseStamped"
TEXT = "std_msgs/msg/String"
JOINTS = "sensor_msgs/msg/JointState"
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
SEPARATOR = "\n" + "=" * 80 + "\nMSG: "

_HEADER = (
    "std_msgs/Header\nbuiltin_interfaces/Time stamp\nstring frame_id",
    "builtin_interfaces/Time\nint32 sec\nuint32 nanosec",
)
_LAYOUTS = {
    DIAGNOSTICS: (
        "std_msgs/Header header\ndiagnostic_msgs/DiagnosticStatus[] status",
        "diagnostic_msgs/DiagnosticStatus\nuint8 level\nstring name\nstring message\n"
        "string hardware_id\ndiagnostic_msgs/KeyValue[] values",
        "diagnostic_msgs/KeyValue\nstring key\nstring value",
        *_HEADER,
    ),
    POSE: ("std_msgs/Header header\nfloat64[3] position\nfloat64[4] orientation", *_HEADER),
    JOINTS: ("std_msgs/Header header\nstring[] name\nfloat64[] position", *_HEADER),
    TRAJECTORY: (
        "std_msgs/Header header\nstring[] names\ntrajectory_msgs/JointTrajectoryPoint[] points",
        "trajectory_msgs/JointTrajectoryPoint\nfloat64[] positions\nfloat64[] velocities\n"
        "float64[] accelerations\nfloat64[] effort\nint32 sec\nuint32 nanosec",
        *_HEADER,
    ),
    TEXT: ("string data",),
}


def pairs(message: Message) -> list[tuple[str, str]]:
    """The keys and values of a DiagnosticArray."""
    return [(item.key, item.value) for status in _decode(message).status for item in status.values]


def pose(message: Message) -> tuple[int, float, float, float]:
    """The stamp, x, y and yaw of a PoseStamped."""
    decoded = _decode(message)
    x, y, _ = decoded.position
    return stamp(message), x, y, yaw_of(*decoded.orientation)


def stamp(message: Message) -> int:
    return header_stamp(bag_storage.payload(message))


def joint_positions(message: Message) -> dict[str, float]:
    state = _decode(message)
    return dict(zip(state.name, state.position, strict=False))


def trajectory(message: Message) -> Trajectory:
    decoded = _decode(message)
    times = np.array([point.sec + 1e-9 * point.nanosec for point in decoded.points])
    try:
        positions, velocities = (
            np.array([getattr(point, name) for point in decoded.points], dtype=float)
            for name in ("positions", "velocities")
        )
    except ValueError as error:
        raise InputError("the points of a trajectory differ in length") from error
    return Trajectory(tuple(decoded.names), times, positions, velocities)


def text(message: Message) -> str:
    return str(_decode(message).data)


def header_stamp(data: bytes) -> int:
    """The stamp of any serialised message that begins with a header."""
    seconds, nanoseconds = struct.unpack_from("<iI" if data[1] & 1 else ">iI", data, 4)
    return int(seconds * 10**9 + nanoseconds)


def _decode(message: Message) -> Any:
    data = bag_storage.payload(message)
    try:
        return _decoder(message.type)(data)
    except (struct.error, ValueError, IndexError) as error:
        raise InputError(f"it is not a {message.type}: {error}") from error


@cache
def _decoder(type_name: str) -> Callable[[bytes], Any]:
    from mcap.records import Schema
    from mcap_ros2.decoder import DecoderFactory

    layout = SEPARATOR.join(_LAYOUTS[type_name]).encode()
    schema = Schema(id=1, name=type_name, encoding="ros2msg", data=layout)
    decoder = DecoderFactory().decoder_for("cdr", schema)
    assert decoder is not None
    return decoder
