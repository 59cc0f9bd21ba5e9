"""A run's coordinate frames: messages are transformed into the lane's, and its own go on TF.

The filters take ``box/pose`` and ``target`` in any frame. A message waits for its transform in a
queue, so the executor that serves the arm's stop never blocks. Without tf2 they take only the
lane's frame and the arm's root, and the broadcasters do nothing.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from geometry_msgs.msg import PointStamped, PoseStamped
from rclpy.clock import Clock, ClockType
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile

from simreal_ros.common.errors import InputError
from simreal_ros.common.transforms import Transform, normalised
from simreal_ros.pushing.records import lane_frame
from simreal_ros.pushing.records.lane_frame import LaneFrame, Link, TransformQueue
from simreal_ros.pushing.rig import LANE_FRAME, Rig
from simreal_ros.pushing.task import Target
from simreal_ros.ros.support import box_messages, messages, tf, topics
from simreal_ros.ros.support.box_node import BoxNode
from simreal_ros.ros.support.node import TICK, GraphNode
from simreal_ros.ros.support.topics import Topic

Refused = Callable[[InputError], None]

_TRANSFORMS_PER_POSE = 10  # in a short queue: /tf carries other bodies and the arm's links too

# Not `box` and `target`, which a motion-capture system may have given its own bodies: a frame with
# two parents breaks TF for every listener.
BOX_FRAME, TARGET_FRAME = "lane_box", "lane_target"

_LEAST_PERIOD = 0.01  # s of real time: a fast simulator sends thousands of poses a second
_LISTEN_FIRST = 1.0  # s for which others' frames are awaited


def listen_poses(
    node: BoxNode,
    callback: Callable[[PoseStamped], None],
    depth: int = topics.POSE.depth,
    refused: Refused | None = None,
    qos: QoSProfile | None = None,
) -> None:
    """Calls back with each ``box/pose`` in the lane's frame, in order and with its own stamp.

    A pose may wait for its transform, but the node never does. One that cannot be transformed, or
    that ``callback`` refuses, goes to ``refused`` or else to the node's health.
    """
    topic = replace(topics.POSE, depth=depth)
    node.listen(topic, PoseFilter(node, node.rig, topic, callback, refused).add, qos=qos)


def listen_targets(node: BoxNode, callback: Callable[[PointStamped], None]) -> None:
    """Calls back with each ``target`` in the lane's frame."""
    targets = _TargetFilter(node, node.rig, topics.TARGET, callback)
    targets.follow()  # a target comes once, and needs the transforms from before it
    node.listen(topics.TARGET, targets.add)


def ignore(_: InputError) -> None:
    """Drops a refusal, for a node that leaves it to the meter to say why a pose is refused."""


class _Filter:
    """Transforms the messages of one topic into the lane's frame, as their transforms arrive."""

    def __init__(
        self,
        node: GraphNode,
        rig: Rig,
        topic: Topic,
        callback: Callable[[Any], None],
        refused: Refused | None = None,
    ) -> None:
        self._node, self._rig, self._topic, self._callback = node, rig, topic, callback
        self._tf = tf.Listener(node, self._release) if tf.installed() else None
        self._lane = LaneFrame(rig, self._tf.lookup if self._tf else None)
        refused = refused or partial(node.report_refusal, topic)
        self._queue = TransformQueue(self._lane, self._deliver, refused, topic.type is PoseStamped)
        self._following = self._warned = False
        self._frames: set[str] = set()  # that have needed TF

    def add(self, message: Any) -> None:
        """Takes a stamped message, and calls back with it now or once its transform has come."""
        frame, stamp = message.header.frame_id, messages.nanoseconds(message.header.stamp)
        if self._tf and frame not in self._frames and self._lane.needs_tf(frame):
            if not self._frames:
                steady = Clock(clock_type=ClockType.STEADY_TIME)
                self._node.create_timer(TICK, self._tick, clock=steady)
            self._frames.add(frame)
            if not self._tf.connects(LANE_FRAME, frame.lstrip("/")):  # by /tf_static alone
                self.follow()
        self._queue.add(message, frame, max(stamp, 0), time.monotonic())

    def follow(self) -> None:
        """Subscribes to /tf, which is not heard until it is needed."""
        if self._tf and not self._following:
            self._following = True
            self._tf.follow(_TRANSFORMS_PER_POSE * self._topic.depth)

    def _in_lane(self, message: Any, frame: Transform) -> Any:
        raise NotImplementedError

    def _release(self) -> None:
        self._queue.release(time.monotonic())

    def _tick(self) -> None:
        self._release()
        if not self._warned and (warning := self._lane.disagreement()):
            self._warned = True
            self._node.get_logger().warning(warning)

    def _deliver(self, message: Any, frame: Transform) -> None:
        there = lane_frame.is_lane(message.header.frame_id)
        self._callback(message if there else self._in_lane(message, frame))


class PoseFilter(_Filter):
    """Does the work of ``listen_poses`` for a node that subscribes by itself, and calls ``add``."""

    def _in_lane(self, message: PoseStamped, frame: Transform) -> PoseStamped:
        given = Transform.of(message.pose.position, message.pose.orientation)
        return box_messages.from_pose(lane_frame.box_in_lane(frame, given), message.header.stamp)


class ArmPoseFilter(PoseFilter):
    """The driver's pose filter. It refuses poses while TF has the lane elsewhere than the rig."""

    _disagreement = ""

    def _tick(self) -> None:
        self._disagreement = self._lane.disagreement(self._rig.hardware.placement)
        super()._tick()

    def _deliver(self, message: PoseStamped, frame: Transform) -> None:
        if self._disagreement:
            raise InputError(self._disagreement)
        super()._deliver(message, frame)


class _TargetFilter(_Filter):
    def _in_lane(self, message: PointStamped, frame: Transform) -> PointStamped:
        x, y, _ = (frame @ Transform.of(message.point)).position
        return box_messages.target(x, messages.nanoseconds(message.header.stamp), y)


class BoxBroadcaster:
    """Publishes the box's frame on /tf."""

    def __init__(self, node: BoxNode) -> None:
        self._publisher = node.advertise(tf.topic(tf.MOVING)) if tf.installed() else None
        self._due, self._stamp = 0.0, 0

    def send(self, message: PoseStamped, stamp: int) -> None:
        """Publishes a pose that is in the lane's frame, unless one was sent a moment ago."""
        if self._publisher and stamp != self._stamp and (now := time.monotonic()) >= self._due:
            self._due, self._stamp = now + _LEAST_PERIOD, stamp
            position, rotation = Transform.of(message.pose.position, message.pose.orientation)
            pose = Transform(position, normalised(rotation))
            tf.send(self._publisher, messages.from_transform(pose, stamp, LANE_FRAME, BOX_FRAME))


class TargetBroadcaster:
    """Publishes the target's frame on /tf_static: it holds until the next, with none between."""

    def __init__(self, node: BoxNode) -> None:
        self._node = node
        self._publisher = node.advertise(tf.topic(tf.STATIC, 1)) if tf.installed() else None

    def send(self, target: Target) -> None:
        """Moves the frame to ``target``."""
        if self._publisher:
            pose, now = Transform((float(target.x), float(target.y), 0.0)), self._node.now()
            tf.send(self._publisher, messages.from_transform(pose, now, LANE_FRAME, TARGET_FRAME))


class LaneBroadcaster:
    """Joins the lane's frame to the arm's root on /tf_static, unless another node does."""

    def __init__(self, node: BoxNode) -> None:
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
        """Publishes or withdraws the link, as the other frames on TF require.

        Call it once the trials may begin: by then, a tracker's own frames are on TF.
        """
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
