"""The TF of a bag, for a ``box/pose`` that another recorder kept in its tracker's own frame."""

from functools import cached_property

from simreal_ros.records.bag_reader import BagReader
from simreal_ros.records.bag_storage import Channel
from simreal_ros.records.tf_history import History
from simreal_ros.records.transform import Transform

TF = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")


def is_static(channel: Channel) -> bool:
    return channel.topic.endswith("/tf_static")


class Transforms:
    """Read when first needed: those in the robot's namespace if there are any, or else /tf."""

    def __init__(self, bag: BagReader, namespace: str) -> None:
        self._bag, self._namespace = bag, namespace.strip("/")

    def lookup(self, parent: str, child: str, stamp: int) -> Transform:
        return self._history.lookup(parent, child, stamp)

    @cached_property
    def _history(self) -> History:
        def under(namespace: str) -> list[Channel]:
            transforms = (channel for channel in self._bag.channels() if channel.type in TF)
            return [c for c in transforms if c.topic.rpartition("/")[0].strip("/") == namespace]

        history = History()
        for message, decoded in self._bag.decoded(under(self._namespace) or under("")):
            for link in decoded.transforms:
                history.add(link, is_static(message.channel))
        return history
