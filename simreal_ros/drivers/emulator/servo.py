"""What an emulated servo of either make has: a register table in front of a motor.

The emulator shares no packet code and no register names with the driver, so that a misreading of
a data sheet would have to be made twice. The makers' SDKs check it in the tests.
"""

import math
from collections.abc import Iterator
from typing import Any, ClassVar, Protocol

from simreal_ros.common.arrays import Flags, Floats

RADIANS_PER_TICK = math.tau / 4096
_EVERYONE = 254

# An STS3215 that held 1.5 N m was 15 °C warmer after 10 minutes (SO-ARM100#134). That gives the
# resistance, for a time constant that is a guess. The XM430 is taken to be alike.
_THERMAL_TIME, _THERMAL_RESISTANCE = 1500.0, 32.0  # s and °C/W

Request = tuple[int, int, bytes]  # id, instruction, parameters


class ServoPhysics(Protocol):
    """Whatever moves the emulated joints. Each array has an element per joint, in true radians.

    Each servo runs a profile to its ``goal``, no faster than its ``speed_limit``, and pulls its
    joint toward that profile by its P ``gain``. The emulator writes the five arrays in place.
    """

    goal: Floats
    speed_limit: Floats
    gain: Floats
    powered: Flags
    blocked: Flags

    @property
    def angles(self) -> Floats:
        """The output shafts' positions."""

    @property
    def velocities(self) -> Floats:
        """The output shafts' velocities."""

    @property
    def profile(self) -> Floats:
        """Where each servo's profile has got to."""


class _Element:
    """The motor's own element of the array of the same name in its ``ServoPhysics``."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, motor: "Motor", owner: type) -> Any:
        return getattr(motor.physics, self._name)[motor.index].item()

    def __set__(self, motor: "Motor", value: float) -> None:
        getattr(motor.physics, self._name)[motor.index] = value


class Motor:
    """One servo's joint in the physics, with angles in radians of the servo's encoder.

    The encoder reads ``origin`` where the joint's true angle is zero, and counts in the direction
    of ``sign``.
    """

    powered, blocked, speed_limit, gain = _Element(), _Element(), _Element(), _Element()

    def __init__(
        self, physics: ServoPhysics, index: int, origin: float, sign: float, volts: float
    ) -> None:
        self.physics, self.index, self.volts = physics, index, volts
        self._origin, self._sign = origin, sign

    @property
    def angle(self) -> float:
        """Where the output shaft is."""
        return self._encoded(self.physics.angles[self.index])

    @property
    def velocity(self) -> float:
        """How fast it turns, in rad/s."""
        return self._sign * float(self.physics.velocities[self.index])

    @property
    def profile(self) -> float:
        """Where the servo's profile has got to, on its way to the goal."""
        return self._encoded(self.physics.profile[self.index])

    @property
    def goal(self) -> float:
        """Where the servo has been told to go."""
        return self._encoded(self.physics.goal[self.index])

    @goal.setter
    def goal(self, angle: float) -> None:
        self.physics.goal[self.index] = self._sign * (angle - self._origin)

    def _encoded(self, true_angle: float) -> float:
        return self._origin + self._sign * float(true_angle)


class Device:
    """An emulated servo: a register table in front of a ``Motor``. Each make is a subclass.

    Attributes:
        error: The make's error bits.
        misread: Ticks that are added to the position it reports.
        temperature: The true one in °C, which falls to ``idle_temperature`` without a load.
        silent: Whether it ignores every request, as with a broken cable.
    """

    width: ClassVar[int]  # bytes in an address or a length

    def __init__(self, servo_id: int, motor: Motor) -> None:
        self.id, self.motor = servo_id, motor
        self.table = bytearray(256)
        self.error = self.misread = 0
        self.temperature = self.idle_temperature = 35.0
        self.silent = False
        motor.goal = 0.0  # so that torque without a fresh goal makes it jump

    def put(self, address: int, size: int, value: int) -> None:
        """Stores a little-endian value in the register table."""
        self.table[address : address + size] = (value % 256**size).to_bytes(size, "little")

    def get(self, address: int, size: int) -> int:
        """The little-endian value at an address of the register table."""
        return int.from_bytes(self.table[address : address + size], "little")

    @property
    def ticks(self) -> int:
        """The position that its encoder gives, with ``misread``."""
        return round(self.motor.angle / RADIANS_PER_TICK) + self.misread

    @classmethod
    def requests(cls, received: bytearray) -> Iterator[Request]:
        """Takes each whole request off the front of ``received``."""
        raise NotImplementedError

    def reply(self, data: bytes = b"", refusal: int = 0) -> bytes:
        """The status packet that carries ``data``, or the code of a ``refusal``."""
        raise NotImplementedError

    def calibrate(self, lowest: int, highest: int, offset: int) -> None:
        """Stores what LeRobot's calibration stores, on a make that LeRobot calibrates."""

    def ping(self) -> bytes:
        """The reply to a ping."""
        return self.reply()

    def reboot(self) -> bytes:
        """Restarts it, on a make that can, and returns the reply."""
        return b""

    def read(self, address: int, size: int) -> bytes:
        """The reply to a read of its registers."""
        raise NotImplementedError

    def write(self, address: int, data: bytes) -> bytes:
        """Writes to its registers, acts on them, and returns the reply."""
        raise NotImplementedError

    def trip(self, bits: int) -> None:
        """Raises error flags, with what follows from them on this make."""
        self.error |= bits

    def warm(self, watts: float, seconds: float) -> None:
        """Lets the winding make this much heat for so long."""
        steady = self.idle_temperature + _THERMAL_RESISTANCE * watts
        self.temperature += (steady - self.temperature) * -math.expm1(-seconds / _THERMAL_TIME)

    def lose_power(self) -> None:
        """It goes limp, and forgets all but its EEPROM."""
        self.error, self.motor.powered = 0, False

    def quiet_for(self, seconds: float) -> None:
        """Tells its watchdog, if it has one, how long the bus has carried no request."""


def answer(devices: dict[int, Device], request: Request) -> list[bytes]:
    """The reply packets to one request."""
    target, instruction, parameters = request
    awake = {servo: device for servo, device in devices.items() if not device.silent}
    width = next(iter(devices.values())).width
    address, size = (
        int.from_bytes(parameters[n * width : (n + 1) * width], "little") for n in (0, 1)
    )
    rest = parameters[2 * width :]
    if instruction == 0x82:
        return [awake[servo].read(address, size) for servo in rest if servo in awake]
    if instruction == 0x83:
        for start in range(0, len(rest), size + 1):
            if rest[start] in awake:
                awake[rest[start]].write(address, rest[start + 1 : start + 1 + size])
        return []
    replies = []
    for device in (device for servo, device in awake.items() if target in (servo, _EVERYONE)):
        if instruction == 1:
            replies.append(device.ping())
        elif instruction == 2:
            replies.append(device.read(address, size))
        elif instruction == 3:
            replies.append(device.write(address, parameters[width:]))
        elif instruction == 8:
            replies.append(device.reboot())
    return replies if target != _EVERYONE or instruction == 1 else []
