"""An emulated Dynamixel XM430-W210."""

import math
import re
from collections.abc import Iterator

from simreal_ros.drivers.emulator.servo import RADIANS_PER_TICK, Device, Motor, Request

_START = bytes([0xFF, 0xFF, 0xFD, 0x00])
_SPEED_UNIT = 0.229 * math.tau / 60
_RANGE, _LIMIT, _ACCESS = 4, 6, 7  # the codes of a refusal
_TRIPPED = 255
_FACTORY_GAIN = 800


class Xm430(Device):
    """The XM430's registers and packets, with its bus watchdog and its shutdown on errors."""

    width = 2

    def __init__(self, servo_id: int, motor: Motor) -> None:
        super().__init__(servo_id, motor)
        self.put(0, 2, 1030)
        self.table[6:12] = 45, servo_id, 1, 250, 0, 3
        self.put(31, 1, 80)  # °C
        self.put(48, 4, 4095)
        self._reset_ram()

    @classmethod
    def requests(cls, received: bytearray) -> Iterator[Request]:
        while len(received) >= 10:
            end = 7 + received[5] + 256 * received[6]
            if received.startswith(_START) and 10 <= end <= 1024:
                if len(received) < end:
                    return
                if _checksum(received[: end - 2]) == received[end - 2 : end]:
                    body = re.sub(b"(\xff\xff\xfd)\xfd", rb"\1", received[7 : end - 2])
                    request = received[4], body[0], body[1:]
                    del received[:end]
                    yield request
                    continue
            del received[0]

    def reply(self, data: bytes = b"", refusal: int = 0) -> bytes:
        body = bytes([0x55, refusal | (0x80 if self.error else 0)]) + data
        body = re.sub(b"(\xff\xff\xfd)", b"\\1\xfd", body)
        packet = _START + bytes([self.id]) + (len(body) + 2).to_bytes(2, "little") + body
        return packet + _checksum(packet)

    def ping(self) -> bytes:
        return self.reply(bytes(self.table[:2] + self.table[6:7]))

    def reboot(self) -> bytes:
        acknowledgement = self.reply()
        self.lose_power()
        return acknowledgement

    def read(self, address: int, size: int) -> bytes:
        self.table[64], self.table[70], self.table[146] = (
            self.motor.powered,
            self.error,
            round(self.temperature),
        )
        self.put(128, 4, round(self.motor.velocity / _SPEED_UNIT))
        self.put(132, 4, self.ticks)
        self.put(144, 2, round(10 * self.motor.volts))
        return self.reply(bytes(self.table[address : address + size]))

    def write(self, address: int, data: bytes) -> bytes:
        written = range(address, address + len(data))
        if not written or written[-1] >= 120 or (address < 64 and self.motor.powered):
            return self.reply(refusal=_ACCESS)
        if self.table[98] == _TRIPPED and (address, data) != (98, b"\0") and written[-1] >= 98:
            return self.reply(refusal=_RANGE)
        before = bytes(self.table)
        self.table[written.start : written.stop] = data
        if 116 in written:
            if not self.get(52, 4) <= self.get(116, 4) <= self.get(48, 4):
                self.table[:] = before
                return self.reply(refusal=_LIMIT)
            self.motor.goal = (self.get(116, 4) - self.misread % 4096) * RADIANS_PER_TICK
        if 64 in written:
            self.motor.powered = bool(self.table[64]) and not self.error
            if self.motor.powered:
                self.misread %= 4096  # whole turns, counted while limp, are forgotten
        self.motor.speed_limit = self.get(112, 4) * _SPEED_UNIT or math.inf
        self.motor.gain = self.get(84, 2)
        return self.reply()

    def trip(self, bits: int) -> None:
        super().trip(bits)
        if bits & 52:  # the factory's shutdown mask
            self.motor.powered = False

    def warm(self, watts: float, seconds: float) -> None:
        super().warm(watts, seconds)
        if round(self.temperature) > self.table[31]:
            self.trip(4)

    def lose_power(self) -> None:
        super().lose_power()
        self._reset_ram()

    def quiet_for(self, seconds: float) -> None:
        if self.motor.powered and 0 < self.table[98] < _TRIPPED and seconds > 0.02 * self.table[98]:
            self.table[98] = _TRIPPED
            self.motor.goal = self.motor.profile

    def _reset_ram(self) -> None:
        self.table[64:] = bytes(256 - 64)
        self.motor.gain = _FACTORY_GAIN
        self.put(84, 2, _FACTORY_GAIN)


def _checksum(data: bytes | bytearray) -> bytes:
    register = 0
    for byte in data:
        register ^= byte << 8
        for _ in range(8):
            register <<= 1
            if register & 0x10000:
                register ^= 0x18005
    return register.to_bytes(2, "little")
