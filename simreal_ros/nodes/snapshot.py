"""The snapshot node: saves one camera image, for ``simreal doctor`` to look at."""

import time

import cv2
from sensor_msgs.msg import Image as ImageMessage

from simreal_ros.config.documents import Document
from simreal_ros.errors import InputError
from simreal_ros.nodes import images, topics
from simreal_ros.nodes.base import GraphNode

_WAIT = 5.0  # s


class SnapshotNode(GraphNode):
    def __init__(self) -> None:
        super().__init__("snapshot")
        self._out = self.parameter("out", "snapshot.png", "Where to save the image")
        self._deadline = time.monotonic() + _WAIT
        self.listen(topics.IMAGE, self._on_image)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        return "waiting for an image", {}

    def tick(self) -> None:
        if time.monotonic() > self._deadline:
            topic = self.resolve_topic_name(topics.IMAGE.name)
            raise InputError(f"no usable image came on {topic} within {_WAIT:g} s")

    def _on_image(self, message: ImageMessage) -> None:
        self.finished = cv2.imwrite(self._out, images.to_array(message))


NODE = SnapshotNode
