"""The way from a measured push to the ``push`` topic, which the meter and the tape share."""

from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import JointState

from simreal_ros.measurement.tip import TipWatch
from simreal_ros.nodes import messages, topics
from simreal_ros.nodes.base import GraphNode
from simreal_ros.records.push import Push, Strike


class PushPublisher:
    """Adds what the joints showed of each push: the tip's speed and the arm's delay."""

    def __init__(self, node: GraphNode) -> None:
        self._node, self._tip = node, TipWatch(node.rig)
        self._publisher = node.advertise(topics.PUSH)
        self.count = 0
        node.listen(topics.JOINTS, self._on_joints)

    def announce(self, strike: Strike, message: DiagnosticArray) -> None:
        self.announce_at(strike, self._node.stamp_of(message))

    def announce_at(self, strike: Strike, stamp: int) -> None:
        self._tip.announce(strike, stamp)

    def publish(self, push: Push, stamp: int) -> None:
        self.count += 1
        self._publisher.publish(messages.from_record(self._tip.annotate(push), stamp))

    def _on_joints(self, message: JointState) -> None:
        self._tip.add(*messages.to_joint_sample(message))
