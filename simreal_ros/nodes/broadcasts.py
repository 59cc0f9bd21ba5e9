"""The frames that a run puts on TF. Without tf2, each of these does nothing.

The names are not ``box`` and ``target``, which a motion-capture system may have given its own
bodies: a frame with two parents breaks TF for every listener.
"""

import time

from geometry_msgs.msg import PoseStamped
from rclpy.publisher import Publisher

from simreal_ros.config.rig import LANE_FRAME
from simreal_ros.nodes import messages, tf
from simreal_ros.nodes.base import GraphNode
from simreal_ros.records import lane_frame
from simreal_ros.records.transform import Transform, normalised
from simreal_ros.task.target import Target

BOX_FRAME, TARGET_FRAME = "lane_box", "lane_target"

_LEAST_PERIOD = 0.01  # s of real time: a fast simulator sends thousands of poses a second
_LISTEN_FIRST = 1.0  # s after the graph is up, for another's `lane` to be heard


class BoxBroadcaster:
    def __init__(self, node: GraphNode) -> None:
        self._publisher = node.advertise(tf.topic(tf.MOVING)) if tf.installed() else None
        self._due, self._stamp = 0.0, 0

    def send(self, message: PoseStamped, stamp: int) -> None:
        if self._publisher and stamp != self._stamp and (now := time.monotonic()) >= self._due:
            self._due, self._stamp = now + _LEAST_PERIOD, stamp
            position, rotation = Transform.of(message.pose.position, message.pose.orientation)
            pose = Transform(position, normalised(rotation))
            tf.send(self._publisher, messages.from_transform(pose, stamp, LANE_FRAME, BOX_FRAME))


class TargetBroadcaster:
    """Static, since a target holds until the next, and nothing lies between two of them."""

    def __init__(self, node: GraphNode) -> None:
        self._node = node
        self._publisher = node.advertise(tf.topic(tf.STATIC, 1)) if tf.installed() else None

    def send(self, target: Target) -> None:
        if self._publisher:
            pose, now = Transform((float(target.x), float(target.y), 0.0)), self._node.now()
            tf.send(self._publisher, messages.from_transform(pose, now, LANE_FRAME, TARGET_FRAME))


class LaneBroadcaster:
    """Hangs the lane from the arm's root, unless someone else connects it, sooner or later."""

    def __init__(self, node: GraphNode) -> None:
        self._node = node
        self._listener = tf.Listener(node, self._give_way) if tf.installed() else None
        self._publisher: Publisher | None = None
        self._due: float | None = None
        self._decided = False

    def tick(self) -> None:
        """Call it once the graph is up."""
        node, now = self._node, time.monotonic()
        if self._decided:
            return
        if self._listener is None:
            self._decided = True
            node.get_logger().info(
                "tf2 is not installed, so no frames are published on TF, and `box/pose` and "
                f"`target` must be in the frame '{LANE_FRAME}' or '{node.rig.base_link}'"
            )
        elif self._due is None:
            self._due = now + _LISTEN_FIRST
            self._listener.follow()
        elif now >= self._due:
            self._decided = True
            if lane_frame.may_attach(node.rig, self._listener.parents):
                self._publisher = node.advertise(tf.topic(tf.STATIC, 1))
                pose, root = lane_frame.in_root(node.rig), node.rig.base_link
                link = messages.from_transform(pose, node.now(), root, LANE_FRAME)
                tf.send(self._publisher, link)

    def _give_way(self) -> None:
        """A latched transform cannot be taken back, but it ends with its publisher."""
        if self._publisher and self._listener:
            parents = self._listener.parents
            ours = parents.get(LANE_FRAME) == self._node.rig.base_link
            others = {c: p for c, p in parents.items() if not (ours and c == LANE_FRAME)}
            if not lane_frame.may_attach(self._node.rig, others):
                self._node.destroy_publisher(self._publisher)
                self._publisher = None
                self._node.get_logger().warning(
                    f"another node has begun to place '{LANE_FRAME}' on TF, so this one has stopped"
                )
