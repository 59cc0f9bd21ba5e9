"""The connections between the driver and a ros2_control joint_trajectory_controller."""

import math
import posixpath
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.action import ActionClient
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rclpy.task import Future
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, String
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.common.arrays import Floats
from simreal_ros.drivers.ros2_control.arm import ControllerArm
from simreal_ros.drivers.ros2_control.status import Listed
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.ros.support import messages, topics
from simreal_ros.ros.support.node import GraphNode
from simreal_ros.ros.support.topics import Topic

_STATE_PERIOD = 0.004  # s: a controller may publish at 1 kHz, and decoding takes its time
_LIST_PERIOD = 1.0  # s

_UR_SCALING = "speed_scaling_state_broadcaster/speed_scaling"  # in percent
_DISCOVERY_LAG = (
    2.0  # s by which a controller's action or description may be discovered after its topic
)
_DESCRIPTION_COMES = 10.0  # s, once its publisher has been found


class ControllerLink:
    """The ROS side of its ``arm``: it sends trajectories, and passes on what the controller says.

    It sends them by the controller's action or, failing that, by its topic. ``clock`` gives the
    driver's time in seconds. ``on_send`` is called with each message that has been sent.
    ``known_joints`` are those of a controller that cannot be asked.
    """

    def __init__(self, node: GraphNode, robot: RobotConfig, clock: Callable[[], float]) -> None:
        self._node, self._clock = node, clock
        self.on_send: Callable[[JointTrajectory], None] = lambda _: None
        self.known_joints: Sequence[str] | None = None
        self.arm = ControllerArm(robot, self, clock)
        name = robot.hardware.controller
        self._publisher = node.advertise(Topic(f"{name}/joint_trajectory", JointTrajectory))
        self._action = (
            _ControllerAction(node, self.arm, clock) if find_spec("control_msgs") else None
        )
        self._by_action, self._topic_found = False, math.inf
        node.listen(Topic(topics.JOINTS.name, JointState, depth=5), self._on_joints)
        scaling = posixpath.join(posixpath.dirname(name), _UR_SCALING)
        node.listen(Topic(scaling, Float64, depth=1), self._on_scaling)
        self._parameters = node.create_client(GetParameters, f"{name}/get_parameters")
        self._asked: Future | None = None
        # The arm's own bring-up publishes its URDF beside the controller, for its manager.
        self._description = posixpath.join(posixpath.dirname(name), "robot_description")
        description = Topic(self._description, String, 1, latched=True)
        node.listen(description, lambda message: self.arm.see_description(message.data))
        self._first_connected = math.inf

    @property
    def awaits_description(self) -> bool:
        """Whether the arm's URDF may still come. Ask once the controller has been found."""
        self._first_connected = min(self._first_connected, time.monotonic())
        patience = (
            _DESCRIPTION_COMES if self._node.count_publishers(self._description) else _DISCOVERY_LAG
        )
        return not self.arm.described and time.monotonic() < self._first_connected + patience

    @property
    def uncompared(self) -> str:
        """A warning if the rig's URDF was not compared with the arm's own, or else nothing."""
        if self.arm.described:
            return ""
        return (
            f"nothing publishes this arm's URDF on {self._description}, so the rig's could not be "
            "compared with it"
        )

    @property
    def limitation(self) -> str:
        """A warning of what cannot be known of a controller without its action, or else nothing."""
        if self._by_action:
            return ""
        why = "it offers no action" if self._action else "control_msgs is not installed"
        return (
            f"{self.arm.status.name} is sent its trajectories by topic, because {why}. That it is "
            "inactive, or rejects one, shows only when the arm does not follow"
        )

    def tick(self) -> None:
        """Asks for the controller's joints once, and keeps its status up to date."""
        if self._asked is None and self._parameters.service_is_ready():
            self._asked = self._parameters.call_async(GetParameters.Request(names=["joints"]))
        if self._action:
            self._action.tick()

    def listening(self) -> bool:
        """Whether a trajectory that is sent now would reach the controller.

        Once the action has been found it is kept to, so that no brake overtakes its motion.
        """
        ready = bool(self._action and self._action.ready())
        self._by_action |= ready
        if self._by_action or not self._publisher.get_subscription_count():
            return ready
        self._topic_found = min(self._topic_found, time.monotonic())
        return not self._action or time.monotonic() > self._topic_found + _DISCOVERY_LAG

    def joints(self) -> Sequence[str] | None:
        """The controller's parameter ``joints``, or ``known_joints`` until it has answered."""
        answer = self._asked.result() if self._asked and self._asked.done() else None
        if answer and answer.values:
            return list(answer.values[0].string_array_value)
        return self.known_joints

    def send(self, points: Trajectory, accelerations: Floats | None) -> None:
        """Sends a trajectory. Without ``accelerations``, it has positions alone."""
        message = messages.from_trajectory(points)
        for index, point in enumerate(message.points):
            if accelerations is None:
                point.velocities = []
            elif index:
                point.accelerations = accelerations[index].tolist()
        if self._action and self._by_action:
            self._action.send(message)
        else:
            self._publisher.publish(message)
        self.on_send(message)

    def _on_joints(self, message: JointState) -> None:
        stamp = self._node.stamp_of(message) * 1e-9
        self.arm.measured(stamp, message.name, message.position, message.velocity)

    def _on_scaling(self, message: Float64) -> None:
        self.arm.status.hear_scaling(_UR_SCALING, self._clock(), message.data / 100)


class _ControllerAction:
    """The controller's FollowJointTrajectory action and its state, and its manager's list.

    Only this class touches control_msgs, which a ROS distribution has and the wheels on PyPI lack.
    """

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
        """Sends a goal. It replaces the one before, whose fate no longer matters."""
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
