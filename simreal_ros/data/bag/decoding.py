"""Decodes a bag's messages without ROS, by the definitions that the bag itself holds."""

import struct
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from simreal_ros.common.errors import InputError
from simreal_ros.data.bag.storage import ZSTD, Channel, Message

DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
TEXT = "std_msgs/msg/String"
_RULE = "=" * 80 + "\n"
SEPARATOR = f"\n{_RULE}MSG: "


def decode(message: Message) -> Any:
    """A message as an object with its fields as attributes. Raises an InputError if it is none."""
    decoder, data = _decoder(message.channel), message.data
    if isinstance(decoder, str):
        raise InputError(decoder)
    try:
        return decoder(_unpacked(data) if data.startswith(ZSTD) else data)
    except Exception as error:  # the decoder is generated code, and fails as the bytes have it
        raise InputError(f"it is not a {message.channel.type}: {error}") from error


def pairs(decoded: Any) -> list[tuple[str, str]]:
    """The keys and values of a DiagnosticArray."""
    return [(item.key, item.value) for status in decoded.status for item in status.values]


def stamp(decoded: Any) -> int:
    """A decoded message's header stamp in nanoseconds, or 0 if it has no header."""
    return nanoseconds(decoded.header.stamp) if hasattr(decoded, "header") else 0


def nanoseconds(time: Any) -> int:
    """A ROS Time or Duration, in nanoseconds."""
    return int(time.sec * 10**9 + time.nanosec)


def header_stamp(data: bytes) -> int:
    """The stamp (ns) of a serialised ROS 2 message that begins with a header."""
    seconds, rest = struct.unpack_from("<iI" if data[1] & 1 else ">iI", data, 4)
    return int(seconds * 10**9 + rest)


def header_frame(data: bytes) -> str:
    """The header's ``frame_id`` of such a message, likewise."""
    (length,) = struct.unpack_from("<I" if data[1] & 1 else ">I", data, 12)
    return data[16 : 15 + length].decode(errors="replace")


def _unpacked(data: bytes) -> bytes:
    import zstandard

    return zstandard.ZstdDecompressor().decompressobj().decompress(data)


@lru_cache(maxsize=256)
def _decoder(channel: Channel) -> Callable[[bytes], Any] | str:
    """A type's decoder, or why there is none. Each has its own store, so none can spoil another."""
    from rosbags import typesys

    _, kind, encoding, definition = channel
    if encoding not in ("", "ros1msg", "ros2msg", "ros2idl"):
        return f"its messages are in {encoding}, and not ROS messages"
    store = typesys.get_typestore(typesys.Stores.EMPTY if encoding else typesys.Stores.ROS2_HUMBLE)
    try:
        if encoding == "ros2idl":
            for part in filter(None, definition.split(_RULE)):
                text = part.partition("\n")[2] if part.startswith("IDL: ") else part
                store.register(typesys.get_types_from_idl(text))
        elif encoding:
            store.register(typesys.get_types_from_msg(definition, kind))
        store.get_msgdef(kind)
    except KeyError as error:
        return f"the bag does not define the type {error}: record it as MCAP, which does"
    except (typesys.TypesysError, SyntaxError, RecursionError) as error:
        return f"the bag's definition of {kind} cannot be read: {str(error)[:200]}"
    deserialize = store.deserialize_ros1 if encoding == "ros1msg" else store.deserialize_cdr
    return partial(deserialize, typename=kind)
