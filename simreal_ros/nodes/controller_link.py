"""The topics between the driver and a ros2_control joint_trajectory_controller."""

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

    def listening(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def send(self, trajectory: Trajectory, linear: bool = False) -> None:
        message = messages.from_trajectory(trajectory)
        for point in message.points if linear else ():
            point.velocities = []
        self._publisher.publish(message)

    def _on_joints(self, message: JointState) -> None:
        stamp = self._node.stamp_of(message) * 1e-9
        self.arm.measured(stamp, message.name, message.position, message.velocity)
