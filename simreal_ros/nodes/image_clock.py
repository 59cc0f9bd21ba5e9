"""When each image on the topic was captured, by the node's clock."""

import math
import time
from functools import partial

from simreal_ros.config.documents import Document
from simreal_ros.nodes import images
from simreal_ros.nodes.base import GraphNode
from simreal_ros.task.pose import STALE
from simreal_ros.vision import stamps
from simreal_ros.vision.stamps import StampCorrector

_RESTART = 0.25  # s without an image, at the least, when a camera driver starts again
_PATIENCE = 1.5  # s of stale images before the reason is told


class ImageClock:
    """Each new publisher has its offset measured. A stream that only stalls keeps its own."""

    def __init__(self, node: GraphNode) -> None:
        self._node = node
        self._new_corrector = partial(StampCorrector, node.rig, node.options.reset == "arm")
        self._corrector = self._new_corrector()
        self._publishers: set[bytes] = set()
        self._arrived = self._fresh = -math.inf
        self._age = 0.0
        self._warned = False

    def capture_time(self, stamp: int) -> int:
        """Raises for an image that must give no pose."""
        arrival, now = self._node.now(), time.monotonic()
        if now - self._arrived > _RESTART and self._has_new_publisher():
            self._corrector, self._fresh, self._warned = self._new_corrector(), now, False
        self._arrived = now
        captured = self._corrector.capture_time(stamp, arrival)
        self._age = (arrival - captured) * 1e-9
        if abs(self._age) <= STALE:
            self._fresh = now
        if (offset := self._corrector.offset) and not self._warned:
            self._warned = True
            self._node.get_logger().warning(
                f"{stamps.describe(offset)}, which is taken out as an offset. If it is a real "
                "delay, a hand at the box is seen late: give the go only with the lane clear"
            )
        return captured

    def figures(self) -> Document:
        offset = self._corrector.offset
        return {"stamp_offset": offset and round(offset, 4), "image_age": round(self._age, 3)}

    def problem(self) -> str:
        """Why the driver takes the poses for stale, if it has for a while."""
        if abs(self._age) <= STALE or self._arrived - self._fresh < _PATIENCE:
            return ""
        advice = self._corrector.why_uncorrected(self._age)
        if advice and (self._corrector.offset is None or self._age < 0):
            wrong = f"the images' stamps are over {STALE:g} s from this clock, and {advice}"
            return wrong if "driver" in self._node.peers else ""  # without an arm, it may be a bag
        return (
            f"the images have fallen over {STALE:g} s behind: lower the camera's size or "
            "rate, and start its driver again"
        )

    def _has_new_publisher(self) -> bool:
        node = self._node
        present = {
            bytes(publisher.endpoint_gid)
            for topic in images.sources(node).values()
            for publisher in node.get_publishers_info_by_topic(node.resolve_topic_name(topic.name))
        }
        new = present - self._publishers
        self._publishers |= present
        return bool(new)
