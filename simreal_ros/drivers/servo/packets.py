"""The wire formats of Feetech's STS servos and of Dynamixel Protocol 2.0."""

import struct
from collections.abc import Callable
from typing import NamedTuple

PING, READ, WRITE, REBOOT, SYNC_READ, SYNC_WRITE = 0x01, 0x02, 0x03, 0x08, 0x82, 0x83
BROADCAST = 0xFE


class Reply(NamedTuple):
    """A servo's status packet: its id, its error byte, and the data that was asked for."""

    id: int
    error: int
    data: bytes


class Codec:
    """The packet format of one family of servos."""

    header: bytes
    longest: int  # no reply that this package asks for is longer

    def encode(self, servo: int, instruction: int, parameters: bytes = b"") -> bytes:
        """The packet of an instruction to one servo, or to ``BROADCAST``."""
        raise NotImplementedError

    def fields(self, *values: int) -> bytes:
        """Addresses and lengths, as this format's instructions carry them."""
        raise NotImplementedError

    def take(self, buffer: bytearray, wanted: Callable[[Reply, bytes], bool]) -> Reply | None:
        """Removes the first whole, sound and wanted reply from ``buffer``, and all before it.

        Every header is tried, so a false one cannot hide the packet behind it.
        """
        start = buffer.find(self.header)
        while start >= 0:
            packet = bytes(buffer[start : start + self._size(buffer, start)])
            if (reply := self._decode(packet)) and wanted(reply, packet):
                del buffer[: start + len(packet)]
                return reply
            start = buffer.find(self.header, start + 1)
        del buffer[: -self.longest]
        return None

    def _size(self, buffer: bytearray, start: int) -> int:
        raise NotImplementedError

    def _decode(self, packet: bytes) -> Reply | None:
        raise NotImplementedError


class FeetechCodec(Codec):
    """``FF FF id length instruction parameters checksum``. A reply has its error bits for one."""

    header = b"\xff\xff"
    longest = 259

    def encode(self, servo: int, instruction: int, parameters: bytes = b"") -> bytes:
        body = bytes([servo, len(parameters) + 2, instruction]) + parameters
        return self.header + body + bytes([~sum(body) & 0xFF])

    def fields(self, *values: int) -> bytes:
        return bytes(values)

    def _size(self, buffer: bytearray, start: int) -> int:
        return 4 + int.from_bytes(buffer[start + 3 : start + 4], "little")

    def _decode(self, packet: bytes) -> Reply | None:
        if len(packet) < 6 or packet != self.encode(packet[2], packet[4], packet[5:-1]):
            return None
        return Reply(packet[2], packet[4], packet[5:-1])


class DynamixelCodec(Codec):
    """``FF FF FD 00 id length instruction parameters CRC``, with FD added after any FF FF FD."""

    header = b"\xff\xff\xfd\x00"
    longest = 512
    _STATUS = 0x55
    _PLAIN, _STUFFED = b"\xff\xff\xfd", b"\xff\xff\xfd\xfd"

    def encode(self, servo: int, instruction: int, parameters: bytes = b"") -> bytes:
        body = (bytes([instruction]) + parameters).replace(self._PLAIN, self._STUFFED)
        packet = self.header + struct.pack("<BH", servo, len(body) + 2) + body
        return packet + struct.pack("<H", _crc(packet))

    def fields(self, *values: int) -> bytes:
        return struct.pack(f"<{len(values)}H", *values)

    def _size(self, buffer: bytearray, start: int) -> int:
        return min(7 + int.from_bytes(buffer[start + 5 : start + 7], "little"), self.longest)

    def _decode(self, packet: bytes) -> Reply | None:
        if len(packet) < 11:
            return None
        body = packet[7:-2].replace(self._STUFFED, self._PLAIN)
        if packet != self.encode(packet[4], self._STATUS, body[1:]):
            return None
        return Reply(packet[4], body[1], body[2:])


def _crc_of_byte(byte: int) -> int:
    crc = byte << 8
    for _ in range(8):
        crc = (crc << 1 ^ (0x8005 if crc & 0x8000 else 0)) & 0xFFFF
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def _crc(data: bytes) -> int:
    """CRC-16 with the polynomial 0x8005, from zero, unreflected."""
    crc = 0
    for byte in data:
        crc = (crc << 8 & 0xFFFF) ^ _CRC_TABLE[crc >> 8 ^ byte]
    return crc
