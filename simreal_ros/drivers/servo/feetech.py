"""The Feetech STS3215, as in the SO-101.

It has no watchdog, so its last goal stays in force. Any goal switches its torque on.
"""

import struct
from collections.abc import Mapping, Sequence

from simreal_ros.drivers.arm import Fault
from simreal_ros.drivers.servo.bus import Bus
from simreal_ros.drivers.servo.packets import FeetechCodec
from simreal_ros.drivers.servo.servos import Reading, Registers, Servos, Setup, name_bits

_LIMITS, _PHASE, _OFFSET, _MODE, _TORQUE, _ACCELERATION = 9, 18, 31, 33, 40, 41
_TEMPERATURE_LIMIT, _PROTECTION, _TIME_AND_SPEED = 13, 19, 44
_STATE = struct.Struct("<B15xHH2xBBxB")  # from the torque switch to the error flags
_CUT_OUTS = 0x05  # voltage and heat: these errors cut the output, but leave the switch on
_ACCELERATION_CAP, _FASTEST = 85, 254  # in 100 ticks/s², so 39 rad/s²
_FINE_SPEED, _MULTI_TURN = 0x04, 0x10  # bits of the phase register
_ERRORS = {
    1: "a voltage out of range",
    2: "an encoder fault",
    4: "overheating",
    8: "too much current",
    32: "an overload",
}


class FeetechServos(Servos):
    """STS3215 servos on one bus."""

    codec = FeetechCodec()
    bauds = (1_000_000, 500_000, 250_000, 128_000, 115_200, 76_800, 57_600, 38_400)
    model = (777, "STS3215")
    model_address = 3
    goal_field = (42, 2)
    gain_field = (21, 1)
    usual_gain = 16  # LeRobot's, and half the factory's
    borrowed_fields = (
        (_PHASE, 1),
        (_ACCELERATION, 1),
        (_TIME_AND_SPEED, 4),
        (_ACCELERATION_CAP, 1),
    )
    torque_address = _TORQUE

    def __init__(self, bus: Bus) -> None:
        super().__init__(bus)
        self._speed_units: dict[int, int] = {}
        self._protections: dict[int, int] = {}  # those that each servo has enabled

    @staticmethod
    def stiffness(gain: float, volts: float) -> float:
        """Arms have been measured at 12 to 24 N m/rad, at LeRobot's gain of 16."""
        return 0.11 * gain * volts

    def set_up(self, servo: int) -> Setup:
        table = self.bus.read(servo, 0, _TORQUE + 1).data
        if table[_MODE]:
            raise Fault(f"servo {servo} is in mode {table[_MODE]}: set mode 0, position control")
        if table[_PHASE] & _MULTI_TURN and not table[_TORQUE]:
            # Readings would run past one turn. LeRobot clears this bit too.
            self.bus.write(servo, _PHASE, bytes([table[_PHASE] & ~_MULTI_TURN]))
        if self.bus.read(servo, _ACCELERATION_CAP, 1).data[0] != _FASTEST:
            self.bus.write(servo, _ACCELERATION_CAP, bytes([_FASTEST]))  # as LeRobot does
        self._speed_units[servo] = 1 if table[_PHASE] & _FINE_SPEED else 50
        self._protections[servo] = table[_PROTECTION] & _CUT_OUTS
        self.cut_outs[servo] = table[_TEMPERATURE_LIMIT]
        lowest, highest = struct.unpack_from("<HH", table, _LIMITS)
        return Setup(lowest, highest, _signed(struct.unpack_from("<H", table, _OFFSET)[0], 11))

    def restore(self, servo: int, saved: Registers, holding: bool) -> None:
        if holding:  # the phase decides how positions are counted, so it must not change now
            saved = {address: data for address, data in saved.items() if address != _PHASE}
        super().restore(servo, saved, holding)
        if not holding and self.is_holding(servo):  # in case a speed switches it on, as a goal may
            self.set_torque(servo, False)

    def read(self, servos: Sequence[int]) -> dict[int, Reading]:
        readings = {}
        for servo, reply in self.bus.sync_read(servos, _TORQUE, _STATE.size).items():
            torque, position, speed, volts, temperature, errors = _STATE.unpack(reply.data)
            readings[servo] = Reading(
                _signed(position, 15),
                _signed(speed, 15) * self._speed_units.get(servo, 1),
                volts / 10,
                temperature,
                name_bits(reply.error | errors, _ERRORS),
                holding=bool(torque) and not errors & self._protections.get(servo, 0),
            )
        return readings

    def write_goals(self, goals: Mapping[int, tuple[int, float]]) -> None:
        # Acceleration, goal, time (unused) and speed lie side by side.
        data = {
            servo: struct.pack(
                "<BHHH", _FASTEST, goal, 0, max(round(speed / self._speed_units[servo]), 1)
            )
            for servo, (goal, speed) in goals.items()
        }
        self.bus.sync_write(_ACCELERATION, data)


def _signed(value: int, bit: int) -> int:
    """Feetech keeps a sign bit beside the magnitude."""
    magnitude = value & ((1 << bit) - 1)
    return -magnitude if value >> bit & 1 else magnitude
