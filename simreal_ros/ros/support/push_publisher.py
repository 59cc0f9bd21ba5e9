"""The way from a measured push to the ``push`` topic, which the meter and the tape share."""

from dataclasses import replace

from sensor_msgs.msg import JointState
from std_msgs.msg import Float64

from simreal_ros.common.errors import InputError
from simreal_ros.pushing.measurement.tip import TipWatch
from simreal_ros.pushing.records.push import Push, Strike
from simreal_ros.ros.support import messages, topics
from simreal_ros.ros.support.box_node import BoxNode


class PushPublisher:
    """Publishes each push, with what other topics showed of it. ``count`` is how many it has.

    It adds the tip's speed and the arm's delay, from the joints, and the systematic error that the
    tracker allows for.
    """

    def __init__(self, node: BoxNode) -> None:
        self._node, self._tip = node, TipWatch(node.rig)
        self._publisher = node.advertise(topics.PUSH)
        self.count = 0
        self._error: float | None = None
        node.listen(topics.JOINTS, self._on_joints)
        node.listen(topics.SYSTEMATIC_ERROR, self._on_error)

    def announce(self, strike: Strike, stamp: int) -> None:
        """Starts to watch the joints for a strike that was announced at ``stamp``, in ns."""
        self._tip.announce(strike, stamp)

    def publish(self, push: Push, stamp: int) -> None:
        """Publishes a push that ended at ``stamp``, in ns."""
        self.count += 1
        push = replace(self._tip.annotate(push), systematic_error=self._error)
        self._publisher.publish(messages.from_record(push, stamp))

    def _on_error(self, message: Float64) -> None:
        if not 0 <= message.data <= 1:
            raise InputError(f"the systematic error is {message.data}, and must be from 0 to 1")
        self._error = message.data

    def _on_joints(self, message: JointState) -> None:
        self._tip.add(*messages.to_joint_sample(message))
