"""All that touches tf2, which a ROS distribution has and the wheels on PyPI lack."""

import importlib
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from geometry_msgs.msg import TransformStamped
from rclpy.publisher import Publisher
from rclpy.time import Time

from simreal_ros.common.transforms import NotAtThatTime, NoTransform, TooOld, Transform
from simreal_ros.ros.support import messages
from simreal_ros.ros.support.node import GraphNode
from simreal_ros.ros.support.topics import Topic

MOVING, STATIC = "/tf", "/tf_static"
_DEPTH = 100  # as tf2's own listener
_RESTART = 10**9  # ns by which a frame's stamps go back when a bag loops or a simulator restarts


@cache
def installed() -> bool:
    """Whether tf2 can be imported."""
    try:
        importlib.import_module("tf2_ros")
    except ImportError:
        return False
    return True


def topic(name: str, depth: int = _DEPTH) -> Topic:
    """The topic ``MOVING`` or ``STATIC``. It needs tf2."""
    from tf2_msgs.msg import TFMessage

    return Topic(name, TFMessage, depth, latched=name == STATIC)


def send(publisher: Publisher, link: TransformStamped) -> None:
    """Publishes one transform.

    tf2's static broadcaster would not do: it never replaces a frame's first transform.
    """
    publisher.publish(publisher.msg_type(transforms=[link]))


class Listener:
    """tf2's buffer, filled by the node's own executor, which calls ``on_news`` after each message.

    A busy /tf costs a Python node much of its time, so it is heard only from ``follow`` on.
    ``parents`` has the parent of each frame that has been heard.
    """

    def __init__(self, node: GraphNode, on_news: Callable[[], None] = lambda: None) -> None:
        import tf2_ros

        self._tf2, self._buffer = tf2_ros, tf2_ros.Buffer()
        self._node, self._on_news = node, on_news
        self._stamps: dict[str, int] = {}
        self.parents: dict[str, str] = {}
        node.listen(topic(STATIC), partial(self._on_transforms, True), adapt=False)

    def follow(self, depth: int = _DEPTH) -> None:
        """Subscribes to /tf, as well as to /tf_static."""
        self._node.listen(topic(MOVING, min(depth, _DEPTH)), partial(self._on_transforms, False))

    def connects(self, parent: str, child: str) -> bool:
        """Whether the two frames are in one tree."""
        return bool(self._buffer.can_transform_core(parent, child, Time())[0])

    def lookup(self, parent: str, child: str, stamp: int) -> Transform:
        """The pose of ``child`` in ``parent`` at ``stamp``, in ns.

        Raises:
            NoTransform: The frames are not connected. As ``NotAtThatTime`` or ``TooOld``, they are,
                but not at that time.
        """
        try:
            found = self._buffer.lookup_transform_core(parent, child, Time(nanoseconds=stamp))
        except self._tf2.TransformException as error:
            raise self._failure(parent, child, stamp)(str(error)) from error
        return Transform.of(found.transform.translation, found.transform.rotation)

    def _failure(self, parent: str, child: str, stamp: int) -> type[NoTransform]:
        """tf2's own exception may blame the time although the frames are in different trees."""
        try:
            latest = self._buffer.lookup_transform_core(parent, child, Time()).header.stamp
        except self._tf2.TransformException:
            return NoTransform
        return TooOld if stamp < messages.nanoseconds(latest) else NotAtThatTime

    def _on_transforms(self, static: bool, message: Any) -> None:
        for link in message.transforms:
            child, stamp = link.child_frame_id.lstrip("/"), messages.nanoseconds(link.header.stamp)
            self.parents[child] = link.header.frame_id.lstrip("/")
            if static:
                self._buffer.set_transform_static(link, STATIC)
                continue
            if stamp < self._stamps.get(child, 0) - _RESTART:
                self._buffer.clear()  # which keeps the static ones
                self._stamps.clear()
            self._stamps[child] = stamp
            self._buffer.set_transform(link, MOVING)
        self._on_news()
