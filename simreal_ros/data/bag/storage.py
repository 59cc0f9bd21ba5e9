"""The channels and messages of a bag, and the readers of its SQLite and ROS 1 data files.

A reader yields the messages of the ``wanted`` channels, and adds every channel's to ``counts``. It
raises ``CutShort`` where a file ends early or is damaged. MCAP is in ``mcap_file``.
"""

import sqlite3
import struct
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from simreal_ros.common import requirements
from simreal_ros.common.errors import InputError

SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd", ".bag", ".bag.active")
ZSTD = b"\x28\xb5\x2f\xfd"


class Channel(NamedTuple):
    """A topic, with its type as the bag defines it: in ``ros2msg``, ``ros2idl`` or ``ros1msg``.

    SQLite bags from before Iron carry no definitions.
    """

    topic: str
    type: str
    encoding: str = ""
    definition: str = ""


class Message(NamedTuple):
    """A recorded message, still serialised."""

    channel: Channel
    time_ns: int  # when it was recorded
    data: bytes

    @property
    def topic(self) -> str:
        """The topic's full name."""
        return self.channel.topic


class CutShort(Exception):
    """The file ends, or is damaged, after the messages that were read."""


Wanted = Callable[[Channel], bool]


def channel(topic: str, kind: str, encoding: str = "", definition: str = "") -> Channel:
    """Makes a ``Channel``, with the topic and the type spelt as in ROS 2."""
    if kind.count("/") == 1:
        kind = kind.replace("/", "/msg/")
    return Channel("/" + topic.lstrip("/"), kind, encoding, definition)


def read_sqlite(path: Path, wanted: Wanted, counts: Counter[Channel]) -> Iterator[Message]:
    """Reads a ROS 2 ``.db3`` file, also of a recorder that was killed."""
    # Read-only mode would still leave files beside the bag. It is needed only to see the
    # write-ahead log of a recorder that did not finish.
    log = path.with_name(f"{path.name}-wal")
    mode = "mode=ro" if log.exists() and log.stat().st_size else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as database:
            channels = _sqlite_channels(database)
            chosen = ", ".join(f"{number:d}" for number in channels if wanted(channels[number]))
            for number, time_ns, data in database.execute(
                f"SELECT topic_id, timestamp, CASE WHEN topic_id IN ({chosen}) THEN data END "
                "FROM messages ORDER BY id"
            ):
                counts[channels[number]] += 1
                if data is not None:
                    yield Message(channels[number], time_ns, data)
    except (sqlite3.Error, KeyError) as error:
        raise CutShort(f"it is damaged ({error})") from error


def _sqlite_channels(database: sqlite3.Connection) -> dict[int, Channel]:
    definitions = {}
    if database.execute("PRAGMA table_info(message_definitions)").fetchall():
        rows = database.execute(
            "SELECT topic_type, encoding, encoded_message_definition FROM message_definitions"
        )
        definitions = {kind: (encoding, text) for kind, encoding, text in rows if text}
    return {
        number: channel(topic, kind, *definitions.get(kind, ()))
        for number, topic, kind in database.execute("SELECT id, name, type FROM topics")
    }


def read_ros1(path: Path, wanted: Wanted, counts: Counter[Channel]) -> Iterator[Message]:
    """Reads a ROS 1 ``.bag`` file. One without its index is an InputError."""
    from rosbags.rosbag1 import Reader, ReaderError

    faults = (ReaderError, AssertionError, struct.error, ValueError, LookupError, OSError)
    reader = Reader(path)
    try:
        reader.open()
    except faults as error:
        raise InputError(
            f"{path} is a ROS 1 bag that was not closed, or is damaged ({error}). "
            "Mend a copy with `rosbag reindex`"
        ) from error
    with closing(reader):
        channels, chosen = {}, []
        for link in reader.connections:
            channels[link.id] = channel(link.topic, link.msgtype, "ros1msg", link.msgdef.data)
            if wanted(channels[link.id]):
                chosen.append(link)
            else:
                counts[channels[link.id]] += link.msgcount
        try:
            for link, time_ns, data in reader.messages(chosen) if chosen else ():
                counts[channels[link.id]] += 1
                yield Message(channels[link.id], time_ns, data)
        except (*faults, RuntimeError) as error:
            raise CutShort("it is damaged") from error


def require() -> None:
    """Raises an InputError that says how to install the bag libraries, if one is missing.

    They have no Ubuntu package, so they are looked for only when a bag is opened.
    """
    if not all(map(find_spec, ("mcap", "rosbags", "zstandard"))):
        raise InputError(f"bags need mcap, rosbags and zstandard. Run: {requirements.command()}")
