"""An emulated Feetech STS3215."""

import math
import random
from collections.abc import Iterator

from simreal_ros.drivers.emulator.servo import RADIANS_PER_TICK, Device, Motor, Request

_HOT, _COOLS_BY = 4, 5  # the error bit, and °C below the limit at which it clears
_SPIKES, _HIGHEST_SPIKE = 102 / 12_000, 150  # of the readings of a servo that moves, and °C
_MOVES = 0.05  # rad/s


class Sts3215(Device):
    """The STS3215's registers and packets.

    Its motor's angle is the reported one: the homing offset is already taken off. A goal switches
    its torque on. Too much heat cuts its output but leaves that switch on, so it returns to its
    goal once it has cooled.
    """

    width = 1

    def __init__(self, servo_id: int, motor: Motor) -> None:
        super().__init__(servo_id, motor)
        self._random = random.Random(servo_id)
        self._is_cut_out = False  # with the switch on
        self.put(3, 2, 777)
        self.put(5, 1, servo_id)
        self.put(11, 2, 4095)
        self.put(13, 1, 70)  # °C
        self.put(18, 1, 0x0C)  # phase: speeds in ticks/s, and a speed of 0 is full speed
        self.put(19, 1, 44)  # the errors that cut the output
        self.put(21, 1, round(motor.gain))

    def calibrate(self, lowest: int, highest: int, offset: int) -> None:
        self.put(9, 2, lowest)
        self.put(11, 2, highest)
        self.put(31, 2, _with_sign_bit(offset, 11))

    @classmethod
    def requests(cls, received: bytearray) -> Iterator[Request]:
        while len(received) >= 6:
            end = received[3] + 4
            if received[0] == received[1] == 0xFF != received[2] and end >= 6:
                if len(received) < end:
                    return
                if sum(received[2:end]) % 256 == 255:
                    request = received[2], received[4], bytes(received[5 : end - 1])
                    del received[:end]
                    yield request
                    continue
            del received[0]

    def reply(self, data: bytes = b"", refusal: int = 0) -> bytes:
        inner = [self.id, len(data) + 2, self.error, *data]
        return bytes([255, 255, *inner, 255 - sum(inner) % 256])

    def read(self, address: int, size: int) -> bytes:
        self.put(56, 2, _with_sign_bit(self._position(), 15))
        self.put(58, 2, _with_sign_bit(round(self.motor.velocity / self._speed_unit()), 15))
        self.table[62:66] = round(10 * self.motor.volts), self._thermometer(), 0, self.error
        self.table[40] = self.motor.powered or self._is_cut_out
        return self.reply(bytes(self.table[address : address + min(size, 250)]))

    def write(self, address: int, data: bytes) -> bytes:
        written = range(address, address + len(data))
        if written and (written[-1] < 56 or written == range(85, 86)):
            self.table[written.start : written.stop] = data
            self.motor.gain = self.table[21]
            if 40 in written:
                self._switch(self.table[40] == 1)
            if 42 in written:
                goal = min(max(self.get(42, 2), self.get(9, 2)), self.get(11, 2))
                # It never crosses from 4095 to 0, but goes the long way round.
                turns = self.ticks - self._position()
                self.motor.goal = (goal + turns - self.misread) * RADIANS_PER_TICK
                self._switch(True)
            unlimited = math.inf if self.table[18] & 0x08 else 0.0
            self.motor.speed_limit = self.get(46, 2) * self._speed_unit() or unlimited
        return self.reply()

    def warm(self, watts: float, seconds: float) -> None:
        super().warm(watts, seconds)
        on = self.motor.powered or self._is_cut_out
        if round(self.temperature) > self.table[13]:
            self.error |= _HOT
        elif round(self.temperature) + _COOLS_BY < self.table[13]:
            self.error &= ~_HOT
        self._switch(on)

    def lose_power(self) -> None:
        super().lose_power()
        self.table[40:48], self._is_cut_out = bytes(8), False

    def _switch(self, on: bool) -> None:
        self._is_cut_out = on and bool(self.error & self.table[19] & _HOT)
        self.motor.powered = on and not self._is_cut_out

    def _position(self) -> int:
        """Whole turns are lost, but for those that ``misread`` adds."""
        return (self.ticks - self.misread) % 4096 + self.misread

    def _thermometer(self) -> int:
        true = round(self.temperature)
        spikes = abs(self.motor.velocity) > _MOVES and self._random.random() < _SPIKES
        return self._random.randint(min(true, _HIGHEST_SPIKE), _HIGHEST_SPIKE) if spikes else true

    def _speed_unit(self) -> float:
        return RADIANS_PER_TICK * (1 if self.table[18] & 0x04 else 50)


def _with_sign_bit(value: int, bit: int) -> int:
    return abs(value) | (value < 0) << bit
