"""Converts the box task's estimates, targets, poses and goals, as ``messages`` does the rest."""

import math

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped, PoseStamped
from std_msgs.msg import Header

from simreal_ros.common.errors import InputError
from simreal_ros.common.transforms import Transform
from simreal_ros.data import key_values
from simreal_ros.data.recording import TrialId
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.estimation.experiment_design import Advice
from simreal_ros.pushing.records import lane_frame
from simreal_ros.pushing.rig import LANE_FRAME
from simreal_ros.pushing.task import PlanarPose, yaw_of
from simreal_ros.ros.support.messages import fill_pose, header, pairs, status
from simreal_ros.task.pushing.goal import Goal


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
    fill_pose(message.pose.position, message.pose.orientation, pose)
    return message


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
