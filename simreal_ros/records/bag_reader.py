"""Reads any rosbag2 bag, and checks what it read against what metadata.yaml promises."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import yaml

from simreal_ros.config.text import read_text
from simreal_ros.errors import InputError
from simreal_ros.records import bag_library, bag_storage
from simreal_ros.records.bag_storage import Message
from simreal_ros.records.run_folder import RunFolder

_METADATA = "metadata.yaml"
_MAX_METADATA_BYTES = 2**24


def is_bag(path: Path) -> bool:
    """Whether ``path`` should be opened as a bag rather than as a table."""
    return path.is_dir() or path.name == _METADATA or path.name.endswith(bag_storage.SUFFIXES)


def is_document(path: Path) -> bool:
    """Whether ``path`` is a YAML file of this package's, such as a calibration or a policy."""
    return path.suffix in (".yaml", ".yml") and path.name != _METADATA


class BagReader:
    """Opens a run's folder, a bag's folder, its metadata.yaml, or one data file.

    Once ``messages`` is exhausted, ``counts`` has each topic's count and ``warnings`` says what
    was missing.
    """

    def __init__(self, path: Path) -> None:
        bag_library.require()
        if path.name == _METADATA:
            path = path.parent
        elif RunFolder(path).bag.is_dir():
            path = RunFolder(path).bag
        self.path = path
        self.counts: Counter[str] = Counter()
        self.warnings: list[str] = []
        self._promised = 0
        self._files = self._list_files() if path.is_dir() else [path]

    def messages(self) -> Iterator[Message]:
        self.counts.clear()
        self.warnings.clear()
        for file in self._files:
            try:
                for message in bag_storage.read(file):
                    self.counts[message.topic] += 1
                    yield message
            except bag_storage.CutShort as reason:
                self.warnings.append(f"{file} was read as far as it goes: {reason}")
        if self.counts.total() < self._promised:
            self.warnings.append(
                f"{self.path / _METADATA} lists {self._promised} messages, "
                f"and only {self.counts.total()} could be read"
            )

    def _list_files(self) -> list[Path]:
        present = [file for file in self.path.iterdir() if file.name.endswith(bag_storage.SUFFIXES)]
        present.sort(key=_natural_order)
        metadata = self.path / _METADATA
        # A recorder that was killed leaves no metadata, and a power cut may leave it empty.
        if not metadata.exists() or not metadata.stat().st_size:
            if not present:
                raise InputError(f"{self.path} is not a run or a bag: it has no .mcap or .db3 file")
            return present
        try:
            document = yaml.safe_load(read_text(metadata, _MAX_METADATA_BYTES))
            information = document["rosbag2_bagfile_information"]
            self._promised = int(information["message_count"])
            # Old versions put the folder's name first, and folders get renamed.
            listed = [self.path / Path(name).name for name in information["relative_file_paths"]]
        except (yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError) as error:
            raise InputError(
                f"{metadata} is not rosbag2's metadata ({error}). "
                "Move it away to read the data files without it"
            ) from error
        for file in (file for file in listed if not file.exists()):
            raise InputError(f"{metadata} lists {file.name}, which is missing")
        return listed


def _natural_order(path: Path) -> list[str | int]:
    """Sorts bag_2 before bag_10."""
    parts = re.split(r"([0-9]+)", path.name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
