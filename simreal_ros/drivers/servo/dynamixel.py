"""The Dynamixel XM430-W210, on Protocol 2.0."""

import struct
import time
from collections.abc import Mapping, Sequence

from simreal_ros.drivers.arm import Fault
from simreal_ros.drivers.servo.packets import DynamixelCodec
from simreal_ros.drivers.servo.servos import TICKS, Reading, Registers, Servos, Setup, name_bits

_DRIVE_MODE, _MODE, _OFFSET, _LIMITS, _TORQUE, _HARDWARE_ERROR = 10, 11, 20, 48, 64, 70
_TEMPERATURE_LIMIT, _WATCHDOG, _PROFILE, _STATE = 31, 98, 108, 128
_ALERT = 0x80
_SPEED_UNIT = 0.229 * TICKS / 60
_WATCHDOG_PERIODS = 25  # of 20 ms: the servo stops by itself if this host falls silent
_TRIPPED = b"\xff"
_REBOOT_TIME = 0.5
_ERRORS = {
    1: "a voltage out of range",
    4: "overheating",
    8: "an encoder fault",
    16: "an electrical fault",
    32: "an overload",
}


class DynamixelServos(Servos):
    """XM430-W210 servos on one bus. Their watchdog stops them if this computer falls silent."""

    codec = DynamixelCodec()
    bauds = (57_600, 1_000_000, 115_200, 2_000_000, 3_000_000, 4_000_000, 9_600)
    model = (1030, "XM430-W210")
    model_address = 0
    goal_field = (116, 4)
    gain_field = (84, 2)
    usual_gain = 800  # the factory's
    borrowed_fields = ((_WATCHDOG, 1), (_PROFILE, 8))
    torque_address = _TORQUE

    @staticmethod
    def stiffness(gain: float, volts: float) -> float:
        """By the data sheet, 14 N m/rad at the factory's gain of 800 and 12 V."""
        return 1.44e-3 * gain * volts

    def set_up(self, servo: int) -> Setup:
        table = self.bus.read(servo, 0, _HARDWARE_ERROR + 1).data
        offset = struct.unpack_from("<i", table, _OFFSET)[0]
        for name, found, needed in (
            ("Operating Mode", table[_MODE], 3),
            ("Drive Mode", table[_DRIVE_MODE], 0),
            ("Homing Offset", offset, 0),
        ):
            if found != needed:
                raise Fault(
                    f"servo {servo} has {name} {found}: set it to {needed} in DYNAMIXEL Wizard"
                )
        if table[_HARDWARE_ERROR] and not table[_TORQUE]:
            self.bus.reboot(servo)  # the only way to clear it. Being limp, the servo drops nothing
            time.sleep(_REBOOT_TIME)
        self.cut_outs[servo] = table[_TEMPERATURE_LIMIT]
        highest, lowest = struct.unpack_from("<ii", table, _LIMITS)
        return Setup(lowest, highest, offset)

    def restore(self, servo: int, saved: Registers, holding: bool) -> None:
        """A tripped watchdog refuses the other registers, and cannot itself be written back."""
        found = self.save(servo)
        if found != saved and found[_WATCHDOG] == _TRIPPED:
            self.bus.write(servo, _WATCHDOG, b"\0")
        if found != saved and saved[_WATCHDOG] == _TRIPPED:
            saved = saved | {_WATCHDOG: b"\0"}
        super().restore(servo, saved, holding)

    def read(self, servos: Sequence[int]) -> dict[int, Reading]:
        readings = {}
        for servo, reply in self.bus.sync_read(servos, _STATE, 19).items():
            speed, position, volts, temperature = struct.unpack("<ii8xHB", reply.data)
            problem = ""
            if reply.error & _ALERT:
                errors = self.bus.read(servo, _HARDWARE_ERROR, 1).data[0]
                problem = name_bits(errors, _ERRORS) or "a hardware alert"
            # A limp servo counts whole turns, and forgets them when its torque comes on.
            readings[servo] = Reading(
                position % TICKS, speed * _SPEED_UNIT, volts / 10, temperature, problem
            )
        return readings

    def accept_goals(self, servo: int) -> None:
        self.bus.write(servo, _WATCHDOG, b"\0")  # one that has tripped refuses goals until then
        self.bus.write(servo, _WATCHDOG, bytes([_WATCHDOG_PERIODS]))

    def write_goals(self, goals: Mapping[int, tuple[int, float]]) -> None:
        # Profile acceleration (0: the most), profile velocity and goal lie side by side.
        data = {
            servo: struct.pack("<iii", 0, max(round(speed / _SPEED_UNIT), 1), goal)
            for servo, (goal, speed) in goals.items()
        }
        self.bus.sync_write(_PROFILE, data)
