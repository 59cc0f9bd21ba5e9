"""Hears ``box/pose`` and ``target`` in any frame, and hands them on in the lane's."""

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
from simreal_ros.pushing.rig import LANE_FRAME
from simreal_ros.pushing.task import Target
from simreal_ros.ros.support import messages, tf, topics
from simreal_ros.ros.support.node import TICK, GraphNode
from simreal_ros.ros.support.topics import Topic

Refused = Callable[[InputError], None]

_TRANSFORMS_PER_POSE = 10  # in a short queue: /tf carries other bodies and the arm's links too


def listen_poses(
    node: GraphNode,
    callback: Callable[[PoseStamped], None],
    depth: int = topics.POSE.depth,
    refused: Refused | None = None,
    qos: QoSProfile | None = None,
) -> None:
    """Calls back with each ``box/pose`` in the lane's frame, in order and with its own stamp.

    A pose may wait for its transform, but the node never does. One that cannot be placed, or that
    ``callback`` refuses, goes to ``refused`` or else to the node's health.
    """
    topic = replace(topics.POSE, depth=depth)
    node.listen(topic, PoseFilter(node, topic, callback, refused).add, qos=qos)


def listen_targets(node: GraphNode, callback: Callable[[PointStamped], None]) -> None:
    """The same for ``target``."""
    targets = _TargetFilter(node, topics.TARGET, callback)
    targets.follow()  # a target comes once, and needs the transforms from before it
    node.listen(topics.TARGET, targets.add)


def complain(node: GraphNode, topic: Topic, error: InputError) -> None:
    node.health.complain(f"refused a message on '{topic.name}': {error}")


def ignore(_: InputError) -> None:
    """For a node that leaves it to the meter to say why a pose is refused."""


class _Filter:
    def __init__(
        self,
        node: GraphNode,
        topic: Topic,
        callback: Callable[[Any], None],
        refused: Refused | None = None,
    ) -> None:
        self._node, self._topic, self._callback = node, topic, callback
        self._tf = tf.Listener(node, self._release) if tf.installed() else None
        self._lane = LaneFrame(node.rig, self._tf.lookup if self._tf else None)
        refused = refused or partial(complain, node, topic)
        self._queue = TransformQueue(self._lane, self._deliver, refused, topic.type is PoseStamped)
        self._following = self._warned = False
        self._frames: set[str] = set()  # that have needed TF

    def add(self, message: Any) -> None:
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
        if self._tf and not self._following:
            self._following = True
            self._tf.follow(_TRANSFORMS_PER_POSE * self._topic.depth)

    def _moved(self, message: Any, frame: Transform) -> Any:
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
        self._callback(message if there else self._moved(message, frame))


class PoseFilter(_Filter):
    """``listen_poses`` for a node that subscribes by itself, and calls ``add``."""

    def _moved(self, message: PoseStamped, frame: Transform) -> PoseStamped:
        given = Transform.of(message.pose.position, message.pose.orientation)
        return messages.from_pose(lane_frame.box_in_lane(frame, given), message.header.stamp)


class ArmPoseFilter(PoseFilter):
    """For a node that moves the arm. It refuses poses while TF has the lane in the wrong place."""

    _disagreement = ""

    def _tick(self) -> None:
        self._disagreement = self._lane.disagreement(self._node.rig.hardware.placement)
        super()._tick()

    def _deliver(self, message: PoseStamped, frame: Transform) -> None:
        if self._disagreement:
            raise InputError(self._disagreement)
        super()._deliver(message, frame)


class _TargetFilter(_Filter):
    def _moved(self, message: PointStamped, frame: Transform) -> PointStamped:
        x, y, _ = (frame @ Transform.of(message.point)).position
        return messages.target(x, messages.nanoseconds(message.header.stamp), y)


# MERGED The frames that a run puts on TF. Without tf2, each of these does nothing.
# MERGED The names are not ``box`` and ``target``, which a motion-capture system may have given its
# MERGED own
# MERGED bodies: a frame with two parents breaks TF for every listener.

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
