"""Reads an MCAP file: by its index where it has one, and otherwise from the front.

The libraries are imported with this module, so import it only when a bag is opened.
"""

import os
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.summary import Summary

from simreal_ros.data.bag import storage
from simreal_ros.data.bag.storage import Channel, CutShort, Message, Wanted

_END = b"\x89MCAP0\r\n"
_PREFIX = 9  # bytes before each record: its opcode and its length
_FAULTS = (
    McapError,
    zstandard.ZstdError,
    struct.error,
    ValueError,
    LookupError,
    RuntimeError,
    OverflowError,
    MemoryError,
    OSError,
)


def read(path: Path, wanted: Wanted, counts: Counter[Channel]) -> Iterator[Message]:
    """Yields the messages of the ``wanted`` channels, and counts all, as ``storage`` describes."""
    size = path.stat().st_size
    with path.open("rb") as file:
        summary = _summary(file, size)
        file.seek(0)
        try:
            if summary:
                yield from _by_index(file, summary, wanted, counts)
            else:
                stream = StreamReader(file, validate_crcs=True, record_size_limit=size)
                yield from _from_the_front(stream.records, wanted, counts)
        except _FAULTS as error:
            raise CutShort("it is damaged" if file.read(1) else "it was not closed") from error


def _summary(file: BinaryIO, size: int) -> Summary | None:
    """None unless it indexes every message. A recorder that was killed has written none."""
    try:
        reader = SeekingReader(file, record_size_limit=size)
        file.seek(-len(_END), os.SEEK_END)
        summary = reader.get_summary() if file.read() == _END else None
    except _FAULTS:
        return None
    if not (summary and summary.statistics and summary.chunk_indexes):
        return None
    counted = summary.statistics.channel_message_counts.keys()
    described = all(c.schema_id in (0, *summary.schemas) for c in summary.channels.values())
    return summary if counted and counted <= summary.channels.keys() and described else None


def _channel(record: records.Channel, schemas: Mapping[int, records.Schema]) -> Channel:
    if not (schema := schemas.get(record.schema_id)):
        return storage.channel(record.topic, "")
    text = schema.data.decode(errors="replace")
    return storage.channel(record.topic, schema.name, schema.encoding if text else "", text)


def _from_the_front(
    stream: Iterable[records.McapRecord], wanted: Wanted, counts: Counter[Channel]
) -> Iterator[Message]:
    schemas: dict[int, records.Schema] = {}
    channels: dict[int, tuple[Channel, bool]] = {}
    for record in stream:
        if isinstance(record, records.Message):
            channel, chosen = channels[record.channel_id]
            counts[channel] += 1
            if chosen:
                yield Message(channel, record.log_time, record.data)
        elif isinstance(record, records.Schema):
            schemas[record.id] = record
        elif isinstance(record, records.Channel):
            channel = _channel(record, schemas)
            channels[record.id] = channel, wanted(channel)


def _by_index(
    file: BinaryIO, summary: Summary, wanted: Wanted, counts: Counter[Channel]
) -> Iterator[Message]:
    assert summary.statistics
    chosen = {}
    for number, count in summary.statistics.channel_message_counts.items():
        channel = _channel(summary.channels[number], summary.schemas)
        if wanted(channel):
            chosen[number] = channel
        else:
            counts[channel] += count
    for index in sorted(summary.chunk_indexes, key=lambda index: index.chunk_start_offset):
        indexed = index.message_index_offsets
        if chosen and (not indexed or indexed.keys() & chosen.keys()):
            for record in _in_chunk(file, index, chosen):
                if isinstance(record, records.Message) and record.channel_id in chosen:
                    counts[chosen[record.channel_id]] += 1
                    yield Message(chosen[record.channel_id], record.log_time, record.data)


def _in_chunk(
    file: BinaryIO, index: records.ChunkIndex, chosen: Mapping[int, Channel]
) -> Iterable[records.McapRecord]:
    """Where the chunk is not compressed, the chosen messages are picked from between the others."""
    stream, indexed = ReadDataStream(file), index.message_index_offsets
    if index.compression or indexed.keys() <= chosen.keys():
        file.seek(index.chunk_start_offset + _PREFIX)
        return breakup_chunk(records.Chunk.read(stream), validate_crc=True)
    offsets: list[int] = []
    for number in indexed.keys() & chosen.keys():
        file.seek(indexed[number] + _PREFIX)
        offsets += [offset for _, offset in records.MessageIndex.read(stream).records]
    messages, first = [], index.chunk_start_offset + index.chunk_length - index.uncompressed_size
    for offset in sorted(offsets):
        file.seek(first + offset + 1)
        if (length := stream.read8()) > index.uncompressed_size:
            raise ValueError("a message is longer than its chunk")
        messages.append(records.Message.read(stream, length))
    return messages
