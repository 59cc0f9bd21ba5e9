"""The connections between the driver and a ros2_control joint_trajectory_controller."""

import math
import posixpath
import time
from collections.abc import Callable, Sequence

from rcl_interfaces.srv import GetParameters
from rclpy.task import Future
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, String
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.common.arrays import Floats
from simreal_ros.drivers.ros2_control.arm import ControllerArm
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.ros.support import controller_action, messages, topics
from simreal_ros.ros.support.controller_action import ControllerAction
from simreal_ros.ros.support.node import GraphNode
from simreal_ros.ros.support.topics import Topic

# MERGED Listens for the URDF that an arm's own bring-up publishes.


def listen(node: GraphNode, controller: str, callback: Callable[[str], None]) -> str:
    """Subscribes beside the ``controller``, where its manager does. Returns the topic's name."""
    name = posixpath.join(posixpath.dirname(controller), "robot_description")
    node.listen(Topic(name, String, 1, latched=True), lambda message: callback(message.data))
    return name


_UR_SCALING = "speed_scaling_state_broadcaster/speed_scaling"  # in percent
_TRAILS = 2.0  # s by which a controller's action or description may be discovered after its topic
_DESCRIPTION_COMES = 10.0  # s, once its publisher has been found


class ControllerLink:
    """Implements ``Controller`` for its ``arm``: by the action, or failing that by the topic."""

    def __init__(self, node: GraphNode, clock: Callable[[], float]) -> None:
        self._node, self._clock, self.arm = node, clock, ControllerArm(node.rig, self, clock)
        name = node.rig.hardware.controller
        self._publisher = node.advertise(Topic(f"{name}/joint_trajectory", JointTrajectory))
        self._action = (
            ControllerAction(node, self.arm, clock) if controller_action.installed() else None
        )
        self._by_action, self._topic_found = False, math.inf
        node.listen(Topic(topics.JOINTS.name, JointState, depth=5), self._on_joints)
        scaling = posixpath.join(posixpath.dirname(name), _UR_SCALING)
        node.listen(Topic(scaling, Float64, depth=1), self._on_scaling)
        self._parameters = node.create_client(GetParameters, f"{name}/get_parameters")
        self._asked: Future | None = None
        self._description = listen(node, name, self.arm.see_description)
        self._first_connected = math.inf

    @property
    def awaits_description(self) -> bool:
        """Ask once the controller has been found: its description may be discovered after it."""
        self._first_connected = min(self._first_connected, time.monotonic())
        patience = _DESCRIPTION_COMES if self._node.count_publishers(self._description) else _TRAILS
        return not self.arm.described and time.monotonic() < self._first_connected + patience

    @property
    def uncompared(self) -> str:
        """Empty if the rig has been compared with the arm's own description."""
        if self.arm.described:
            return ""
        return (
            f"nothing publishes this arm's URDF on {self._description}, so the rig's could not be "
            "compared with it"
        )

    @property
    def limitation(self) -> str:
        """What cannot be known of this controller, and why. Empty if there is its action."""
        if self._by_action:
            return ""
        why = "it offers no action" if self._action else "control_msgs is not installed"
        return (
            f"{self.arm.status.name} is sent its trajectories by topic, because {why}. That it is "
            "inactive, or rejects one, shows only when the arm does not follow"
        )

    def tick(self) -> None:
        if self._asked is None and self._parameters.service_is_ready():
            self._asked = self._parameters.call_async(GetParameters.Request(names=["joints"]))
        if self._action:
            self._action.tick()

    def listening(self) -> bool:
        """Once the action has been found it is kept to, so that no brake overtakes its motion."""
        ready = bool(self._action and self._action.ready())
        self._by_action |= ready
        if self._by_action or not self._publisher.get_subscription_count():
            return ready
        self._topic_found = min(self._topic_found, time.monotonic())
        return not self._action or time.monotonic() > self._topic_found + _TRAILS

    def joints(self) -> Sequence[str] | None:
        """From the controller's parameter of that name."""
        answer = self._asked.result() if self._asked and self._asked.done() else None
        return list(answer.values[0].string_array_value) if answer and answer.values else None

    def send(self, points: Trajectory, accelerations: Floats | None) -> None:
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

    def _on_joints(self, message: JointState) -> None:
        stamp = self._node.stamp_of(message) * 1e-9
        self.arm.measured(stamp, message.name, message.position, message.velocity)

    def _on_scaling(self, message: Float64) -> None:
        self.arm.status.hear_scaling(_UR_SCALING, self._clock(), message.data / 100)
