"""Writes a rosbag2 bag that opens at any moment, also after the writer was killed.

Messages wait in memory until ``commit``, which puts them on disk as one indexed MCAP chunk and
brings metadata.yaml up to date. The metadata is version 5, which every ROS 2 from Humble on reads.
"""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import yaml

from simreal_ros.common.documents import Document
from simreal_ros.data.bag import storage
from simreal_ros.data.run_folder import BAG_METADATA, replace_file
from simreal_ros.version import __version__

# An MCAP writer keeps every chunk's index in memory. Starting a new file bounds that.
COMMITS_PER_FILE = 1000

_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


@dataclass(frozen=True)
class BagTopic:
    """A topic to record. ``definition`` is its type's .msg file, followed by those that it uses."""

    name: str
    type: str
    definition: str
    latched: bool = False
    reliable: bool = True

    def offered_qos(self) -> str:
        """The publisher's QoS as YAML in rmw's enums, which ``ros2 bag play`` offers again."""
        forever = {"sec": 9223372036, "nsec": 854775807}
        profile = {
            "history": 1,
            "depth": 10,
            "reliability": 1 if self.reliable else 2,
            "durability": 1 if self.latched else 2,
            "deadline": dict(forever),
            "lifespan": dict(forever),
            "liveliness": 1,
            "liveliness_lease_duration": dict(forever),
            "avoid_ros_namespace_conventions": False,
        }
        return yaml.safe_dump([profile], sort_keys=False)


@dataclass
class _File:
    name: str
    count: int = 0
    first: int = 0
    last: int = 0
    commits: int = 0


class BagWriter:
    """Writes an MCAP bag of these topics into ``folder``, which exists and holds no bag."""

    def __init__(self, folder: Path, topics: list[BagTopic]) -> None:
        storage.require()
        self._folder = folder
        self._topics = {topic: topic.offered_qos() for topic in topics}
        self._counts: Counter[str] = Counter()
        self._files: list[_File] = []
        self._dirty = False
        self._open_file()
        self._sync()

    def add_topic(self, topic: BagTopic) -> None:
        """Adds a topic whose type was not known when the bag was opened."""
        self._topics[topic] = topic.offered_qos()
        self._register(topic)

    def write(self, topic: str, time_ns: int, data: bytes) -> None:
        """Adds a serialised message, which is safe from a crash after the next ``commit``."""
        if self._files[-1].commits >= COMMITS_PER_FILE:
            self._close_file()
            self._open_file()
        self._writer.add_message(self._channels[topic], time_ns, data, time_ns)
        self._counts[topic] += 1
        self._dirty = True
        file = self._files[-1]
        file.first = min(file.first, time_ns) if file.count else time_ns
        file.last = max(file.last, time_ns)
        file.count += 1

    def commit(self) -> None:
        """Returns once everything written so far is on the disk."""
        if self._dirty:
            self._files[-1].commits += 1
            self._sync()

    def close(self) -> None:
        """Finishes the last data file with its index, and writes the final metadata."""
        self._close_file()
        self._write_metadata()

    def _open_file(self) -> None:
        from mcap.writer import Writer

        file = _File(f"{self._folder.name}_{len(self._files)}.mcap")
        self._stream = (self._folder / file.name).open("xb")
        self._files.append(file)
        self._writer = Writer(self._stream)
        self._writer.start(profile="ros2", library=f"simreal_ros {__version__}")
        self._schemas: dict[str, int] = {}
        self._channels: dict[str, int] = {}
        for topic in self._topics:
            self._register(topic)

    def _register(self, topic: BagTopic) -> None:
        if topic.type not in self._schemas:
            text = topic.definition.encode()
            self._schemas[topic.type] = self._writer.register_schema(topic.type, "ros2msg", text)
        qos = {"offered_qos_profiles": self._topics[topic]}
        schema = self._schemas[topic.type]
        self._channels[topic.name] = self._writer.register_channel(topic.name, "cdr", schema, qos)

    def _close_file(self) -> None:
        with self._stream:
            self._writer.finish()
            self._stream.flush()
            os.fsync(self._stream.fileno())

    def _sync(self) -> None:
        self._writer.flush()
        os.fsync(self._stream.fileno())
        self._write_metadata()
        self._dirty = False

    def _write_metadata(self) -> None:
        filled = [file for file in self._files if file.count] or self._files
        whole = _File(
            "",
            count=sum(file.count for file in filled),
            first=min(file.first for file in filled),
            last=max(file.last for file in filled),
        )
        information = {
            "version": 5,
            "storage_identifier": "mcap",
            **_extent(whole),
            "topics_with_message_count": [
                {
                    "topic_metadata": {
                        "name": topic.name,
                        "type": topic.type,
                        "serialization_format": "cdr",
                        "offered_qos_profiles": qos,
                    },
                    "message_count": self._counts[topic.name],
                }
                for topic, qos in self._topics.items()
            ],
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [file.name for file in self._files],
            "files": [{"path": file.name, **_extent(file)} for file in self._files],
        }
        text = yaml.dump(
            {"rosbag2_bagfile_information": information}, None, _Dumper, sort_keys=False
        )
        replace_file(self._folder / BAG_METADATA, text.encode())


def _extent(file: _File) -> Document:
    return {
        "starting_time": {"nanoseconds_since_epoch": file.first},
        "duration": {"nanoseconds": file.last - file.first},
        "message_count": file.count,
    }
