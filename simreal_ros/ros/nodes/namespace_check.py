"""The namespace check: keeps a simulated arm out of a namespace in which another arm lives."""

import posixpath
import time

from simreal_ros.common.documents import Document
from simreal_ros.ros.support import topics
from simreal_ros.ros.support.box_node import BoxNode

_DISCOVERY = 1.0  # s


class NamespaceCheckNode(BoxNode):
    """Fails if ``joint_states`` has a publisher in any of the ``namespaces``.

    A launch runs it before it starts anything there. On the graph, its name is ``lookout``.
    """

    def __init__(self) -> None:
        super().__init__("lookout")
        self._namespaces = self.parameter(
            "namespaces", ["/"], "The namespaces in which no arm may be"
        )
        self._deadline = time.monotonic() + _DISCOVERY
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        return "looking for a live arm", {}

    def tick(self) -> None:
        for namespace in self._namespaces:
            self.refuse_other_publishers(posixpath.join(namespace, topics.JOINTS.name))
        self.finished = time.monotonic() > self._deadline


NODE = NamespaceCheckNode
