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
from simreal_ros.records.lane_frame import Link
from simreal_ros.records.transform import Transform, normalised
from simreal_ros.task.target import Target

BOX_FRAME, TARGET_FRAME = "lane_box", "lane_target"

_LEAST_PERIOD = 0.01  # s of real time: a fast simulator sends thousands of poses a second
_LISTEN_FIRST = 1.0  # s for which others' frames are awaited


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
    """Joins the lane to the arm's root, unless someone else does, sooner or later."""

    def __init__(self, node: GraphNode) -> None:
        self._node = node
        self._due: float | None = None
        self._publisher: Publisher | None = None
        self._link: Link | None = None
        self._listener = tf.Listener(node) if tf.installed() else None
        if self._listener:
            self._listener.follow()
        else:
            node.get_logger().info(
                "tf2 is not installed, so no frames are published on TF, and `box/pose` and "
                f"`target` must be in the frame '{LANE_FRAME}' or '{node.rig.base_link}'"
            )

    def tick(self) -> None:
        """Call it once the trials may begin: by then, a tracker's own frames are on TF."""
        self._due = self._due or time.monotonic() + _LISTEN_FIRST
        if not self._listener or time.monotonic() < self._due:
            return
        node, parents = self._node, self._listener.parents
        if self._link and parents.get(self._link.child) == self._link.parent:
            del parents[self._link.child]  # this node's own
        if (link := lane_frame.missing_link(node.rig, parents)) == self._link:
            return
        # A latched transform cannot be taken back, but it ends with its publisher.
        if self._publisher and self._link:
            node.destroy_publisher(self._publisher)
            node.get_logger().warning(
                f"another node has begun to place '{self._link.child}' on TF, so this one has "
                "stopped. Start that node before the run, so that no listener hears both"
            )
        self._link, self._publisher = link, node.advertise(tf.topic(tf.STATIC, 1)) if link else None
        if link:
            stamped = messages.from_transform(link.pose, node.now(), link.parent, link.child)
            tf.send(self._publisher, stamped)
