"""Keeps a simulated arm out of a namespace in which another arm lives.

The node is for a launcher to ask, before it starts anything there.
"""

import posixpath
import time

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.ros.support import topics
from simreal_ros.ros.support.node import GraphNode

_DISCOVERY = 1.0  # s
_NOT_YET_KNOWN = "_NODE_NAME_UNKNOWN_"  # a publisher may be discovered before its node is


def refuse_other_publishers(node: GraphNode, topic: str) -> None:
    """Raises if anyone but the nodes of this run publishes on a topic that is its to simulate."""
    own = {posixpath.join(node.get_namespace(), name) for name in (node.get_name(), *node.peers)}
    for other in node.get_publishers_info_by_topic(topic):
        name = posixpath.join(other.node_namespace, other.node_name)
        if name not in own and other.node_name != _NOT_YET_KNOWN:
            raise InputError(
                f"{name} publishes {node.resolve_topic_name(topic)}, and a simulated run must not "
                "mix with a live arm or another simulator: give this run a namespace of its own"
            )


class NamespaceCheckNode(GraphNode):
    def __init__(self) -> None:
        super().__init__("lookout")
        self._namespaces = self.parameter("namespaces", ["/"], "Where no arm may be")
        self._deadline = time.monotonic() + _DISCOVERY
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        return "looking for a live arm", {}

    def tick(self) -> None:
        for namespace in self._namespaces:
            refuse_other_publishers(self, posixpath.join(namespace, topics.JOINTS.name))
        self.finished = time.monotonic() > self._deadline


NODE = NamespaceCheckNode
