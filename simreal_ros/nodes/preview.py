"""Shows a USB camera, whose images are on no topic, to whoever subscribes."""

import time
from array import array

from sensor_msgs.msg import CompressedImage

from simreal_ros.nodes import messages
from simreal_ros.nodes.base import GraphNode
from simreal_ros.nodes.topics import Topic
from simreal_ros.vision import preview
from simreal_ros.vision.aruco import Image

PREVIEW = Topic("camera/preview/compressed", CompressedImage, 1)


class Preview:
    def __init__(self, node: GraphNode) -> None:
        self._publisher = node.advertise(PREVIEW)
        self._due = 0.0

    def offer(self, stamp: int, image: Image) -> None:
        if (now := time.monotonic()) >= self._due and self._publisher.get_subscription_count():
            self._due = now + preview.PERIOD
            message = CompressedImage(header=messages.header(stamp), format="jpeg")
            message.data = array("B", preview.jpeg(image))
            self._publisher.publish(message)
