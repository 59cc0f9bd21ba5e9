"""Listens for the URDF that an arm's own bring-up publishes."""

import posixpath
from collections.abc import Callable

from std_msgs.msg import String

from simreal_ros.nodes.base import GraphNode
from simreal_ros.nodes.topics import Topic


def listen(node: GraphNode, controller: str, callback: Callable[[str], None]) -> str:
    """Subscribes beside the ``controller``, where its manager does. Returns the topic's name."""
    name = posixpath.join(posixpath.dirname(controller), "robot_description")
    node.listen(Topic(name, String, 1, latched=True), lambda message: callback(message.data))
    return name
