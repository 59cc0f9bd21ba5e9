"""Camera topics, raw or compressed, and their messages as arrays and intrinsics."""

import time
from array import array
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from rclpy.clock import Clock, ClockType
from sensor_msgs.msg import CameraInfo, CompressedImage
from sensor_msgs.msg import Image as ImageMessage

from simreal_ros.camera import frames, stream
from simreal_ros.camera.frames import Image
from simreal_ros.camera.intrinsics import Intrinsics
from simreal_ros.ros.support import messages, topics
from simreal_ros.ros.support.node import GraphNode
from simreal_ros.ros.support.topics import Topic

_FRAME = "camera_optical"

Message: TypeAlias = ImageMessage | CompressedImage


def sources(node: GraphNode) -> dict[str, Topic]:
    """The camera's raw and compressed topics, by their transport.

    As with image_transport, the compressed topic follows a remapping of the raw one.
    """
    raw, compressed = topics.IMAGE, topics.COMPRESSED_IMAGE
    name = node.resolve_topic_name(compressed.name)
    if name == node.resolve_topic_name(compressed.name, only_expand=True):
        name = f"{node.resolve_topic_name(raw.name)}/compressed"
    return {stream.RAW: raw, stream.COMPRESSED: replace(compressed, name=name)}


def listen(node: GraphNode, callback: Callable[[Message], None]) -> None:
    """Calls back once for each of the camera's frames, raw or compressed.

    A driver compresses, and sends, only what has a subscriber. So the other topic is given up.
    """
    choice, offered = stream.TransportChoice(), sources(node)

    def on_image(kind: str, message: Message) -> None:
        if choice.takes(kind, messages.nanoseconds(message.header.stamp), time.monotonic()):
            callback(message)

    def subscribe() -> None:
        choice.check(time.monotonic())
        for kind, topic in offered.items():
            present = [one for one in node.subscriptions if one.msg_type is topic.type]
            if kind not in choice.wanted:
                for subscription in present:
                    node.destroy_subscription(subscription)
            elif not present:
                node.listen(topic, partial(on_image, kind))

    subscribe()
    node.create_timer(stream.SILENCE / 4, subscribe, clock=Clock(clock_type=ClockType.STEADY_TIME))


def to_array(message: Message, colour: bool = False) -> Image:
    """Decodes an image, as grey unless ``colour`` is asked for."""
    if isinstance(message, CompressedImage):
        return frames.decompress(memoryview(message.data), message.format, colour)
    size = (message.width, message.height, message.step)
    return frames.decode(
        memoryview(message.data), *size, message.encoding, bool(message.is_bigendian), colour
    )


def to_intrinsics(message: CameraInfo) -> Intrinsics | None:
    """The camera's intrinsics, or None if it was never calibrated and its driver sends zeros."""
    if not message.k[0]:
        return None
    size = (message.width, message.height)
    return Intrinsics.build(list(message.k), list(message.d), message.distortion_model, size)


class CameraPublisher:
    """Publishes a simulated camera the way a camera driver does."""

    def __init__(self, node: GraphNode, intrinsics: Intrinsics) -> None:
        assert intrinsics.size is not None
        self._images, self._infos = node.advertise(topics.IMAGE), node.advertise(topics.CAMERA_INFO)
        self._info = CameraInfo(
            width=intrinsics.size[0],
            height=intrinsics.size[1],
            distortion_model="plumb_bob",
            d=intrinsics.distortion.tolist(),
            k=intrinsics.matrix.ravel().tolist(),
        )

    def publish(self, stamp: int, pixels: Image) -> None:
        """Publishes a grey or RGB image and its camera info, both with ``stamp`` in ns."""
        height, width = pixels.shape[:2]
        encoding = "rgb8" if pixels.ndim == 3 else "mono8"
        self._info.header = header = messages.header(stamp, _FRAME)
        self._infos.publish(self._info)
        image = ImageMessage(
            header=header, width=width, height=height, step=pixels[0].size, encoding=encoding
        )
        image.data = array("B", pixels.tobytes())  # any other type is checked byte by byte
        self._images.publish(image)
