"""All that touches control_msgs, which a ROS distribution has and the wheels on PyPI lack."""

import posixpath
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

from rclpy.action import ActionClient
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rclpy.task import Future
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.drivers.ros2_control.arm import ControllerArm
from simreal_ros.drivers.ros2_control.status import Listed
from simreal_ros.ros.support.node import GraphNode
from simreal_ros.ros.support.topics import Topic

_STATE_PERIOD = 0.004  # s: a controller may publish at 1 kHz, and decoding takes its time
_LIST_PERIOD = 1.0  # s


def installed() -> bool:
    return bool(find_spec("control_msgs"))


class ControllerAction:
    """The controller's FollowJointTrajectory action and its state, and its manager's list."""

    def __init__(self, node: GraphNode, arm: ControllerArm, clock: Callable[[], float]) -> None:
        from control_msgs.action import FollowJointTrajectory
        from control_msgs.msg import JointTrajectoryControllerState

        self._node, self._arm, self._status, self._clock = node, arm, arm.status, clock
        name = arm.status.name
        self._goal_type = FollowJointTrajectory.Goal
        self._client = ActionClient(node, FollowJointTrajectory, f"{name}/follow_joint_trajectory")
        self._goals = 0
        self._state = Topic(f"{name}/controller_state", JointTrajectoryControllerState)
        newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        node.listen(self._state, self._on_state, raw=True, qos=newest)
        self._next_state = self._next_list = 0.0
        self._manager: Any = None
        self._asked: Future | None = None
        if find_spec("controller_manager_msgs"):
            from controller_manager_msgs.srv import ListControllers

            service = posixpath.join(posixpath.dirname(name), "controller_manager/list_controllers")
            self._manager = node.create_client(ListControllers, service)

    def ready(self) -> bool:
        return bool(self._client.server_is_ready())

    def send(self, trajectory: JointTrajectory) -> None:
        """It replaces the goal before it, whose fate no longer matters."""
        self._goals += 1
        answer = self._client.send_goal_async(self._goal_type(trajectory=trajectory))
        answer.add_done_callback(partial(self._on_answer, self._goals))

    def tick(self) -> None:
        """While the controller is silent, asks its manager why."""
        self._status.reports = bool(self._node.count_publishers(self._state.name))
        if self._status.is_heard(self._clock()):
            self._status.listed = None
        elif self._manager and time.monotonic() >= self._next_list:
            self._next_list = time.monotonic() + _LIST_PERIOD
            if self._asked and not self._asked.done():  # the manager has gone, or has not come yet
                self._manager.remove_pending_request(self._asked)
                self._status.listed = None
            self._asked = self._manager.call_async(self._manager.srv_type.Request())
            self._asked.add_done_callback(self._on_list)

    def _on_list(self, answer: Future) -> None:
        controllers = answer.result().controller
        self._status.listed = [Listed(one.name, one.state, one.type) for one in controllers]

    def _on_state(self, data: bytes) -> None:
        if (now := time.monotonic()) < self._next_state:
            return
        self._next_state = now + _STATE_PERIOD
        state = deserialize_message(data, self._state.type)
        self._status.hear(self._clock(), getattr(state, "speed_scaling_factor", 0.0))
        stamp, measured = self._node.stamp_of(state) * 1e-9, state.feedback
        self._arm.measured(
            stamp, state.joint_names, measured.positions, measured.velocities, own=True
        )

    def _on_answer(self, goal: int, answer: Future) -> None:
        if goal != self._goals:
            return
        if answer.result().accepted:
            answer.result().get_result_async().add_done_callback(partial(self._on_result, goal))
        else:
            self._status.rejected()

    def _on_result(self, goal: int, answer: Future) -> None:
        from action_msgs.msg import GoalStatus

        ended = answer.result()
        if goal != self._goals or ended.status == GoalStatus.STATUS_SUCCEEDED:
            return
        if ended.status == GoalStatus.STATUS_CANCELED:
            self._status.cancelled()
        else:
            self._status.aborted(ended.result.error_code, ended.result.error_string)
