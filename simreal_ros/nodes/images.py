"""Camera messages: to and from arrays and lenses."""

from array import array

from sensor_msgs.msg import CameraInfo
from sensor_msgs.msg import Image as ImageMessage

from simreal_ros.nodes import messages, topics
from simreal_ros.nodes.base import GraphNode
from simreal_ros.vision import frames
from simreal_ros.vision.aruco import Image
from simreal_ros.vision.intrinsics import Intrinsics

_FRAME = "camera_optical"


def to_array(message: ImageMessage, colour: bool = False) -> Image:
    size = (message.width, message.height, message.step)
    return frames.decode(
        memoryview(message.data), *size, message.encoding, bool(message.is_bigendian), colour
    )


def to_intrinsics(message: CameraInfo) -> Intrinsics | None:
    """None for a camera that was never calibrated, whose driver sends zeros."""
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
        height, width = pixels.shape[:2]
        encoding = "rgb8" if pixels.ndim == 3 else "mono8"
        self._info.header = header = messages.header(stamp, _FRAME)
        self._infos.publish(self._info)
        image = ImageMessage(
            header=header, width=width, height=height, step=pixels[0].size, encoding=encoding
        )
        image.data = array("B", pixels.tobytes())  # any other type is checked byte by byte
        self._images.publish(image)
