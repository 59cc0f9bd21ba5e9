"""The snapshot node: saves a sample of the camera's stream, for ``simreal doctor`` to look at."""

import pickle
import time
from pathlib import Path

from sensor_msgs.msg import CameraInfo

from simreal_ros.camera.stream import StreamSample
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.ros.support import images, topics
from simreal_ros.ros.support.box_node import BoxNode

_WAIT = 5.0  # s


class SnapshotNode(BoxNode):
    """Pickles a ``StreamSample`` into the file ``out``, or fails if no image comes."""

    def __init__(self) -> None:
        super().__init__("snapshot")
        self._out = Path(self.parameter("out", "snapshot.pickle", "Where to save the sample"))
        self._deadline = time.monotonic() + _WAIT
        self._sample = StreamSample()
        self.listen(topics.CAMERA_INFO, self._on_info)
        images.listen(self, self._on_image)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        return "waiting for an image", {}

    def tick(self) -> None:
        if self._sample.complete:
            self._out.write_bytes(pickle.dumps(self._sample))
            self.finished = True
        elif time.monotonic() > self._deadline:
            names = (self.resolve_topic_name(one.name) for one in images.sources(self).values())
            which = "further" if self._sample.stamps else "usable"
            raise InputError(f"no {which} image came on {' or '.join(names)} within {_WAIT:g} s")

    def _on_info(self, message: CameraInfo) -> None:
        self._sample.intrinsics = images.to_intrinsics(message)

    def _on_image(self, message: images.Message) -> None:
        self._sample.add(self.stamp_of(message), self.now(), images.to_array(message))
        self._deadline = time.monotonic() + _WAIT


NODE = SnapshotNode
