"""The topics between the driver and a ros2_control joint_trajectory_controller."""

from collections.abc import Sequence

from rcl_interfaces.srv import GetParameters
from rclpy.task import Future
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.hardware.controller_arm import ControllerArm
from simreal_ros.nodes import messages, topics
from simreal_ros.nodes.base import GraphNode
from simreal_ros.nodes.topics import Topic
from simreal_ros.robot.trajectory import Trajectory


class ControllerLink:
    """Implements ``Controller`` for its ``arm``."""

    def __init__(self, node: GraphNode) -> None:
        self._node, self.arm = node, ControllerArm(node.rig, self)
        name = f"{node.rig.hardware.controller}/joint_trajectory"
        self._publisher = node.advertise(Topic(name, JointTrajectory))
        node.listen(Topic(topics.JOINTS.name, JointState, depth=5), self._on_joints)
        self._parameters = node.create_client(
            GetParameters, f"{node.rig.hardware.controller}/get_parameters"
        )
        self._asked: Future | None = None

    def listening(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def joints(self) -> Sequence[str] | None:
        """From the controller's parameter of that name."""
        answer = self._asked.result() if self._asked and self._asked.done() else None
        return list(answer.values[0].string_array_value) if answer and answer.values else None

    def send(self, trajectory: Trajectory, linear: bool = False) -> None:
        message = messages.from_trajectory(trajectory)
        for point in message.points if linear else ():
            point.velocities = []
        self._publisher.publish(message)

    def _on_joints(self, message: JointState) -> None:
        if self._asked is None and self._parameters.service_is_ready():
            self._asked = self._parameters.call_async(GetParameters.Request(names=["joints"]))
        stamp = self._node.stamp_of(message) * 1e-9
        self.arm.measured(stamp, message.name, message.position, message.velocity)
