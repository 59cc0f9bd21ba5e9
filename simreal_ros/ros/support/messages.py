"""Converts between the package's own types and standard ROS messages.

Stamps are in ns, lengths in m and angles in rad. Records travel as the key-value pairs of a
``DiagnosticArray``, so the package needs no message of its own.

Every number goes through ``float()`` here: rclpy sends an int or a NumPy scalar in a float field as
garbage, without an error.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration, Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import TransformStamped
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from simreal_ros.common.errors import InputError
from simreal_ros.common.transforms import Transform
from simreal_ros.data import key_values
from simreal_ros.data.key_values import Pairs, Record
from simreal_ros.robot.trajectory import MAX_DURATION, Trajectory


def time(nanoseconds: int) -> Time:
    """A stamp as a ``Time``."""
    return Time(sec=nanoseconds // 10**9, nanosec=nanoseconds % 10**9)


def nanoseconds(stamp: Time | Duration) -> int:
    """A ``Time`` or a ``Duration`` in ns."""
    return int(stamp.sec * 10**9 + stamp.nanosec)


def header(stamp: int, frame: str = "") -> Header:
    """A header with this stamp and frame."""
    return Header(stamp=time(stamp), frame_id=frame)


def clock(stamp: int) -> Clock:
    """The message for /clock."""
    return Clock(clock=time(stamp))


def number(value: float) -> Float64:
    """A ``Float64``, from any kind of number."""
    return Float64(data=float(value))


def status(stamp: int, name: str, pairs: Pairs, **fields: str | bytes) -> DiagnosticArray:
    """An array of one status, with ``pairs`` as its values and any other ``fields`` of it."""
    values = [KeyValue(key=key, value=value) for key, value in pairs]
    return DiagnosticArray(
        header=header(stamp), status=[DiagnosticStatus(name=name, values=values, **fields)]
    )


def pairs(message: DiagnosticArray) -> Pairs:
    """The key-value pairs of all statuses in a message."""
    return [(item.key, item.value) for entry in message.status for item in entry.values]


def from_record(record: object, stamp: int) -> DiagnosticArray:
    """A record, such as a push or a strike, as one status that is named after its class."""
    return status(stamp, type(record).__name__.lower(), key_values.from_record(record))


def to_record(kind: type[Record], message: DiagnosticArray) -> Record:
    """The record of class ``kind`` in a message. Raises ``InputError`` if it is malformed."""
    return key_values.to_record(kind, pairs(message))


def from_transform(pose: Transform, stamp: int, parent: str, child: str) -> TransformStamped:
    """The TF link that gives ``child`` this pose in ``parent``."""
    message = TransformStamped(header=header(stamp, parent), child_frame_id=child)
    fill_pose(message.transform.translation, message.transform.rotation, pose)
    return message


def fill_pose(position: Any, rotation: Any, pose: Transform) -> None:
    """Sets a message's position and quaternion."""
    position.x, position.y, position.z = _floats(pose.position)
    rotation.x, rotation.y, rotation.z, rotation.w = _floats(pose.rotation)


def joint_state(
    stamp: int,
    names: Sequence[str],
    positions: Iterable[float],
    velocities: Iterable[float] = (),
    efforts: Iterable[float] = (),
) -> JointState:
    """The message for ``joint_states``."""
    return JointState(
        header=header(stamp),
        name=list(names),
        position=_floats(positions),
        velocity=_floats(velocities),
        effort=_floats(efforts),
    )


def to_joint_sample(
    message: JointState,
) -> tuple[int, Sequence[str], Sequence[float], Sequence[float]]:
    """The stamp, names, positions and velocities in a message."""
    return nanoseconds(message.header.stamp), message.name, message.position, message.velocity


def from_trajectory(trajectory: Trajectory) -> JointTrajectory:
    """A trajectory's message. Its stamp stays zero, which ros2_control reads as "start now"."""
    message = JointTrajectory(joint_names=list(trajectory.names))
    for seconds, positions, velocities in zip(
        trajectory.times, trajectory.positions, trajectory.velocities, strict=True
    ):
        whole, rest = divmod(round(seconds * 1e9), 10**9)
        message.points.append(
            JointTrajectoryPoint(
                positions=_floats(positions),
                velocities=_floats(velocities),
                time_from_start=Duration(sec=whole, nanosec=rest),
            )
        )
    return message


def to_trajectory(message: JointTrajectory) -> Trajectory:
    """A message's trajectory. Raises ``InputError`` if a position or a velocity is missing."""
    joints, points = len(message.joint_names), message.points
    if any(len(point.positions) != joints or len(point.velocities) != joints for point in points):
        raise InputError("each point of the trajectory needs a position and a velocity per joint")
    if points and nanoseconds(points[-1].time_from_start) > MAX_DURATION * 1e9:
        raise InputError(f"the trajectory lasts longer than {MAX_DURATION:g} s")
    return Trajectory(
        tuple(message.joint_names),
        np.array([nanoseconds(point.time_from_start) for point in points]) * 1e-9,
        np.array([point.positions for point in points], dtype=float),
        np.array([point.velocities for point in points], dtype=float),
    )


def _floats(values: Iterable[float]) -> list[float]:
    return [float(value) for value in values]
