"""Converts between the package's own types and standard ROS messages.

Stamps are in ns, lengths in m and angles in rad. Records travel as the key-value pairs of a
``DiagnosticArray``, so the package needs no message of its own.

Every number goes through ``float()`` here: rclpy sends an int or a NumPy scalar in a float field as
garbage, without an error.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration, Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import PointStamped, PoseStamped, TransformStamped
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from simreal_ros.common.errors import InputError
from simreal_ros.common.transforms import Transform
from simreal_ros.data.recording import TrialId
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.estimation.experiment_design import Advice
from simreal_ros.pushing.records import key_values, lane_frame
from simreal_ros.pushing.records.key_values import AnyRecord, Pairs, Record
from simreal_ros.pushing.rig import LANE_FRAME
from simreal_ros.pushing.task import PlanarPose, yaw_of
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.task.pushing.goal import Goal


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


def from_record(record: AnyRecord, stamp: int) -> DiagnosticArray:
    """A record, such as a push or a strike, as one status that is named after its class."""
    return status(stamp, type(record).__name__.lower(), key_values.from_record(record))


def to_record(kind: type[Record], message: DiagnosticArray) -> Record:
    """The record of class ``kind`` in a message. Raises ``InputError`` if it is malformed."""
    return key_values.to_record(kind, pairs(message))


def from_estimate(
    estimate: Estimate, trial: TrialId | None, advice: Advice, stamp: int
) -> DiagnosticArray:
    """The message for ``calibration``: an estimate as of ``trial``, and the push it advises."""
    document = {"trial": trial, **estimate.to_document(), "next_push": advice.speed}
    document |= {"expected_success": advice.success, "explore": advice.explore}
    return status(stamp, "calibration", key_values.flatten(document))


def to_estimate(message: DiagnosticArray) -> tuple[Estimate, TrialId | None]:
    """The estimate in a ``calibration`` message, and the last trial that it includes."""
    document = key_values.nest(pairs(message))
    return Estimate.from_document(document, "the message"), document.get("trial")


def target(distance: float, stamp: int, sideways: float = 0.0) -> PointStamped:
    """A target in the lane's frame, at ``distance`` along the lane and ``sideways`` to its left."""
    message = PointStamped(header=header(stamp, LANE_FRAME))
    message.point.x, message.point.y = float(distance), float(sideways)
    return message


def box_pose(stamp: int, x: float, y: float, z: float, yaw: float = 0.0) -> PoseStamped:
    """The pose of an upright box in the lane's frame."""
    message = PoseStamped(header=header(stamp, LANE_FRAME))
    position, orientation = message.pose.position, message.pose.orientation
    position.x, position.y, position.z = float(x), float(y), float(z)
    orientation.z, orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)
    return message


def from_pose(pose: Transform, stamp: Time) -> PoseStamped:
    """A pose in the lane's frame, with the stamp of the message that it came from."""
    message = PoseStamped(header=Header(stamp=stamp, frame_id=LANE_FRAME))
    _fill(message.pose.position, message.pose.orientation, pose)
    return message


def from_transform(pose: Transform, stamp: int, parent: str, child: str) -> TransformStamped:
    """The TF link that gives ``child`` this pose in ``parent``."""
    message = TransformStamped(header=header(stamp, parent), child_frame_id=child)
    _fill(message.transform.translation, message.transform.rotation, pose)
    return message


def _fill(position: Any, rotation: Any, pose: Transform) -> None:
    position.x, position.y, position.z = _floats(pose.position)
    rotation.x, rotation.y, rotation.z, rotation.w = _floats(pose.rotation)


def to_pose(message: PoseStamped) -> PlanarPose:
    """The pose in the table's plane. Raises ``InputError`` unless it is in the lane's frame."""
    if not lane_frame.is_lane(message.header.frame_id):
        raise InputError(
            f"the pose is in the frame '{message.header.frame_id}', not '{LANE_FRAME}'"
        )
    position, q = message.pose.position, message.pose.orientation
    return PlanarPose(position.x, position.y, yaw_of(q.x, q.y, q.z, q.w))


def lean_of(message: PoseStamped) -> float:
    """The angle between a pose's z axis and the vertical."""
    q = message.pose.orientation
    return 2 * math.atan2(math.hypot(q.x, q.y), math.hypot(q.z, q.w))


def from_goal(goal: Goal, stamp: int) -> PoseStamped:
    """The message for ``box/goal``. An orientation of all zeros stands for any yaw.

    The tolerances are left to the backend.
    """
    message = box_pose(stamp, goal.x, goal.y, 0.0, goal.yaw or 0.0)
    if goal.yaw is None:
        message.pose.orientation.w = 0.0
    return message


def to_goal(message: PoseStamped) -> Goal:
    """The goal in a ``box/goal`` message."""
    (x, y, yaw), q = to_pose(message), message.pose.orientation
    return Goal(float(x), float(y), float(yaw) if any((q.x, q.y, q.z, q.w)) else None)


def joint_state(
    stamp: int, names: Sequence[str], positions: Iterable[float], velocities: Iterable[float]
) -> JointState:
    """The message for ``joint_states``."""
    return JointState(
        header=header(stamp),
        name=list(names),
        position=_floats(positions),
        velocity=_floats(velocities),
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
    return Trajectory(
        tuple(message.joint_names),
        np.array([nanoseconds(point.time_from_start) for point in points]) * 1e-9,
        np.array([point.positions for point in points], dtype=float),
        np.array([point.velocities for point in points], dtype=float),
    )


def _floats(values: Iterable[float]) -> list[float]:
    return [float(value) for value in values]
