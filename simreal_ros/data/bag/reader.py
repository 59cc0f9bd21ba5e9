"""Reads any bag of ROS 2 or ROS 1, and checks what it read against what metadata.yaml promises."""

import re
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import yaml

from simreal_ros.common.errors import InputError
from simreal_ros.common.text import read_text
from simreal_ros.data.bag import decoding, storage
from simreal_ros.data.bag.storage import Channel, CutShort, Message, Wanted
from simreal_ros.data.run_folder import BAG_METADATA, RunFolder

_MAX_METADATA_BYTES = 2**24
_MCAP, _SQLITE, _ROS1 = b"\x89MCAP", b"SQLit", b"#ROSB"


def is_bag(path: Path) -> bool:
    """Whether ``path`` should be opened as a bag: any folder, a metadata.yaml, or a data file."""
    return path.is_dir() or path.name == BAG_METADATA or _is_data(path)


def is_document(path: Path) -> bool:
    """Whether ``path`` is a YAML file of this package's, such as a calibration or a policy."""
    return path.suffix in (".yaml", ".yml") and path.name != BAG_METADATA


class BagReader:
    """Opens a run's folder, a bag's folder, its metadata.yaml, or one data file.

    Once ``messages`` is exhausted, ``counts`` has each channel's count, wanted or not, and
    ``warnings`` says what was missing. ``distro`` is the recorder's ROS distribution, if stated.
    """

    def __init__(self, path: Path) -> None:
        storage.require()
        if path.name == BAG_METADATA:
            path = path.parent
        elif RunFolder(path).bag.is_dir():
            path = RunFolder(path).bag
        self.path = path
        self.counts: Counter[Channel] = Counter()
        self.warnings: list[str] = []
        self.distro = ""
        self._promised = 0
        self._files = self._list_files() if path.is_dir() else [path]
        self._unpacked: dict[Path, Path] = {}

    def messages(self, wanted: Wanted = lambda _: True) -> Iterator[Message]:
        """Yields the messages of the ``wanted`` channels in recorded order, still serialised."""
        counts: Counter[Channel] = Counter()
        for file in self._files:
            try:
                yield from self._read(file, wanted, counts)
            except CutShort as reason:
                self._warn(f"{file} was read as far as it goes: {reason}")
        if counts.total() < self._promised:
            self._warn(
                f"{self.path / BAG_METADATA} lists {self._promised} messages, "
                f"and only {counts.total()} could be read"
            )
        self.counts = +counts

    @property
    def is_whole(self) -> bool:
        """Whether ``messages`` has found all that the recorder is known to have written."""
        return self.counts.total() >= self._promised

    def channels(self) -> Counter[Channel]:
        """The channels that have messages, with their counts."""
        if not self.counts:
            list(self.messages(lambda _: False))
        return self.counts

    def decoded(self, channels: Collection[Channel]) -> Iterator[tuple[Message, Any]]:
        """Yields each message of ``channels`` with its decoded form, and warns of any that fail."""
        refused: list[str] = []
        for message in self.messages(channels.__contains__) if channels else ():
            try:
                yield message, decoding.decode(message)
            except InputError as error:
                refused.append(f"{message.topic}: {error}")
        if refused:
            self._warn(f"left out {len(refused)} messages, the first on {refused[0]}")

    def contents(self) -> str:
        """What the bag holds and what is wrong with it, for an error's message."""
        held = ", ".join(f"{c.topic} ({count})" for c, count in sorted(self.channels().items()))
        summary = (
            f"Its {self.counts.total()} messages are on: {held}" if held else "It has no messages"
        )
        return ". ".join([summary, *self.warnings])

    def _warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def _read(self, file: Path, wanted: Wanted, counts: Counter[Channel]) -> Iterator[Message]:
        from simreal_ros.data.bag import mcap_file

        try:
            with file.open("rb") as stream:
                magic = stream.read(len(_MCAP))
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}") from error
        if magic.startswith(storage.ZSTD):
            return self._read(self._unpack(file), wanted, counts)
        if len(magic) < len(_MCAP):
            raise CutShort("it is empty")
        readers = {
            _MCAP: mcap_file.read,
            _SQLITE: storage.read_sqlite,
            _ROS1: storage.read_ros1,
        }
        if magic not in readers:
            raise InputError(f"{file} is not an MCAP file, an SQLite file or a ROS 1 bag")
        return readers[magic](file, wanted, counts)

    def _unpack(self, file: Path) -> Path:
        """A plain copy, which lasts as long as this reader."""
        import zstandard

        if file not in self._unpacked:
            folder = tempfile.mkdtemp(prefix="simreal-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            plain = self._unpacked[file] = Path(folder, file.stem)
            try:
                with zstandard.open(file, "rb") as packed, plain.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked, 2**20)
            except (zstandard.ZstdError, OSError) as error:
                raise InputError(f"cannot decompress {file} into {folder}: {error}") from error
        return self._unpacked[file]

    def _list_files(self) -> list[Path]:
        present = [file for file in self.path.iterdir() if _is_data(file)]
        present.sort(key=_natural_order)
        metadata = self.path / BAG_METADATA
        # A recorder that was killed leaves no metadata, and a power cut may leave it empty.
        if not metadata.exists() or not metadata.stat().st_size:
            if not present:
                raise InputError(
                    f"{self.path} is not a run or a bag: it has no .mcap, .db3 or .bag file"
                )
            return present
        try:
            document = yaml.safe_load(read_text(metadata, _MAX_METADATA_BYTES))
            information = document["rosbag2_bagfile_information"]
            self._promised = int(information["message_count"])
            self.distro = str(information.get("ros_distro", ""))
            # Old versions put the folder's name first, and folders get renamed.
            listed = [self.path / Path(name).name for name in information["relative_file_paths"]]
        except (yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError) as error:
            raise InputError(
                f"{metadata} is not rosbag2's metadata ({error}). "
                "Move it away to read the data files without it"
            ) from error
        if missing := [file for file in listed if not file.exists()]:
            raise InputError(f"{metadata} lists {missing[0].name}, which is missing")
        return listed


def _is_data(path: Path) -> bool:
    return path.name.lower().endswith(storage.SUFFIXES)


def _natural_order(path: Path) -> list[str | int]:
    """Sorts bag_2 before bag_10."""
    parts = re.split(r"([0-9]+)", path.name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
