"""Reads one data file of a bag: MCAP or SQLite, compressed or not, finished or cut short."""

import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from simreal_ros.errors import InputError

SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")

_MCAP, _SQLITE, _ZSTD = b"\x89MCAP", b"SQLit", b"\x28\xb5\x2f\xfd"


class Message(NamedTuple):
    topic: str
    type: str
    time_ns: int
    data: bytes


class CutShort(Exception):
    """The file ends, or is damaged, after the messages that were read."""


def read(path: Path) -> Iterator[Message]:
    """The file's messages in the order they were recorded, each still serialised."""
    try:
        with path.open("rb") as file:
            magic = file.read(5)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if magic.startswith(_ZSTD):
        yield from _read_compressed(path)
    elif magic == _MCAP:
        yield from _read_mcap(path)
    elif magic == _SQLITE:
        yield from _read_sqlite(path)
    elif len(magic) < len(_MCAP):
        raise CutShort("it is empty")
    else:
        raise InputError(f"{path} is neither an MCAP nor an SQLite file")


def payload(message: Message) -> bytes:
    """The message's CDR bytes. These begin with a zero, so a compressed message stands out."""
    import zstandard

    if not message.data.startswith(_ZSTD):
        return message.data
    try:
        return zstandard.ZstdDecompressor().decompressobj().decompress(message.data)
    except zstandard.ZstdError as error:
        raise InputError(f"it cannot be decompressed: {error}") from error


def _read_compressed(path: Path) -> Iterator[Message]:
    import zstandard

    with tempfile.TemporaryDirectory(prefix="simreal-") as folder:
        plain = Path(folder, path.stem)
        try:
            with zstandard.open(path, "rb") as packed, plain.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        except (zstandard.ZstdError, OSError) as error:
            raise InputError(f"cannot decompress {path} into {folder}: {error}") from error
        yield from read(plain)


def _read_mcap(path: Path) -> Iterator[Message]:
    """Reads from the front, because a recorder that was killed has written no index."""
    import zstandard
    from mcap import records
    from mcap.exceptions import McapError
    from mcap.stream_reader import StreamReader

    types: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    with path.open("rb") as file:
        reader = StreamReader(file, validate_crcs=True, record_size_limit=path.stat().st_size)
        try:
            for record in reader.records:
                if isinstance(record, records.Message):
                    yield Message(*channels[record.channel_id], record.log_time, record.data)
                elif isinstance(record, records.Schema):
                    types[record.id] = record.name
                elif isinstance(record, records.Channel):
                    channels[record.id] = (record.topic, types.get(record.schema_id, ""))
        except (
            McapError,
            zstandard.ZstdError,
            struct.error,
            ValueError,
            KeyError,
            RuntimeError,
            OverflowError,
            MemoryError,
        ) as error:
            at_end = not file.read(1)
            raise CutShort("it was not closed" if at_end else "it is damaged") from error


def _read_sqlite(path: Path) -> Iterator[Message]:
    # Read-only mode would still leave files beside the bag. It is needed only to see the
    # write-ahead log of a recorder that did not finish.
    log = path.with_name(f"{path.name}-wal")
    mode = "mode=ro" if log.exists() and log.stat().st_size else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as database:
            rows = database.execute(
                "SELECT name, type, timestamp, data FROM messages "
                "CROSS JOIN topics ON topic_id = topics.id ORDER BY messages.id"
            )
            yield from map(Message._make, rows)
    except sqlite3.Error as error:
        raise CutShort(str(error)) from error
