"""The base class of the nodes that write a run's bag, which a crash does not spoil."""

import errno
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from rclpy.executors import Executor
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, SimrealError, listed
from simreal_ros.data.bag.writer import BagTopic, BagWriter
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.ros.support import message_types
from simreal_ros.ros.support.node import GraphNode
from simreal_ros.ros.support.topics import Topic

_COMMIT_PERIOD = 1.0  # seconds of real time
_RESERVE = 2**21  # bytes left free for closing the bag
_QUEUED = 1000  # messages of a followed topic, which wait while the disk is busy


class RecordingNode(GraphNode):
    """Keeps a bag, and puts it on the disk once a second and at each ``commit``.

    A subclass calls ``open_bag``. It then gives messages to ``write``, or topics to ``follow``.

    Attributes:
        folder: Where the run is recorded.
        unpublished: The followed topics that have had no publisher yet.
    """

    folder: RunFolder

    def __init__(self) -> None:
        super().__init__("recorder")
        self.unpublished: list[str] = []
        self._messages = 0
        self._next_commit = 0.0
        self._failed = False

    def open_bag(self, folder: RunFolder, known: Mapping[str, Topic]) -> None:
        """Creates and locks the folder, with a bag for the ``known`` topics, by full name."""
        described = [_describe(name, topic) for name, topic in known.items()]
        self.folder = folder
        folder.claim()
        self._lock = folder.lock()
        with self.writing():
            self._bag = BagWriter(folder.bag, described)

    def follow(self, names: Iterable[str] = ()) -> None:
        """Records these topics too, by their full names, each from when it has a publisher.

        The publishers say which type and which quality of service it has.

        Raises:
            SimrealError: A topic has several types, or one that is not installed.
        """
        self.unpublished = [one for one in (*self.unpublished, *names) if not self._subscribe(one)]

    def write(self, name: str, time_ns: int, data: bytes) -> None:
        """Adds a serialised message to the bag."""
        with self.writing():
            self._bag.write(name, time_ns, data)
        self._messages += 1

    def commit(self) -> None:
        """Returns once all that was written is on the disk."""
        self._next_commit = time.monotonic() + _COMMIT_PERIOD
        with self.writing():
            self._bag.commit()
            free = shutil.disk_usage(self.folder.bag).free
        if free < _RESERVE:
            raise _RecordingError(self._stopped("the disk is full"))

    def finish(self) -> None:
        """Writes the run's other files, once the bag is closed."""

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Within the block, an error of the disk ends the run, and says what is kept."""
        try:
            yield
        except OSError as error:
            self._failed = True
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            raise _RecordingError(
                self._stopped("the disk is full" if full else str(error))
            ) from error

    def state(self) -> tuple[str, Document]:
        return f"recording to {self.folder.path}", {"messages": self._messages}

    def tick(self) -> None:
        self.follow()
        if time.monotonic() >= self._next_commit:
            self.commit()

    def close(self, executor: Executor) -> None:
        if self._failed:
            return
        deadline, seen = time.monotonic() + 1, -1
        while self._messages != seen and time.monotonic() < deadline:
            seen = self._messages
            for _ in range(5):  # a spin may serve the clock, which is not recorded
                executor.spin_once(timeout_sec=0.01)
        with self.writing():
            self._bag.close()
            self.finish()

    def _subscribe(self, name: str) -> bool:
        if not (publishers := self.get_publishers_info_by_topic(name)):
            return False
        first, *others = types = sorted({one.topic_type for one in publishers})
        try:
            if others:
                raise InputError(f"it has the types {listed(types)}")
            kind = message_types.load(first)
        except InputError as error:
            raise _RecordingError(f"cannot record {name}: {error}") from error
        offered = [one.qos_profile for one in publishers]
        latched = all(one.durability == DurabilityPolicy.TRANSIENT_LOCAL for one in offered)
        reliable = all(one.reliability == ReliabilityPolicy.RELIABLE for one in offered)
        topic = Topic(name, kind, _QUEUED, latched)
        qos = topic.qos()
        qos.reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        with self.writing():
            self._bag.add_topic(_describe(name, topic, reliable))
        self.listen(topic, lambda data: self.write(name, time.time_ns(), data), raw=True, qos=qos)
        return True

    def _stopped(self, cause: str) -> str:
        return f"cannot write to {self.folder.path}: {cause}. The finished trials are in its bag"


def _describe(name: str, topic: Topic, reliable: bool = True) -> BagTopic:
    kind = topic.type
    return BagTopic(
        name, message_types.name_of(kind), message_types.definition(kind), topic.latched, reliable
    )


class _RecordingError(SimrealError):
    """The run cannot be recorded any further. An ``InputError`` would only refuse one message."""

    exit_status = InputError.exit_status
