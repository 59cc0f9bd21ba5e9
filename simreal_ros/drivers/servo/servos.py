"""The interface of a family of bus servos, and a scan of a port for them.

Positions are in ticks of the encoder, and speeds in ticks/s.
"""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import ClassVar, NamedTuple

from simreal_ros.drivers.arm import Fault
from simreal_ros.drivers.servo.bus import Bus, PortLost
from simreal_ros.drivers.servo.packets import Codec

TICKS = 4096  # in a turn
_AT_REST = 60  # ticks/s

_USUAL_IDS = range(1, 13)  # that a scan tries, besides those that it is given
_SCAN_TIMEOUT = 0.035  # s

Registers = dict[int, bytes]  # by address


class Setup(NamedTuple):
    """What a servo has stored: its travel, and the offset that it applies to its encoder."""

    lowest: int
    highest: int
    offset: int


class Reading(NamedTuple):
    """One servo's state, with its supply in volts and its temperature in °C.

    ``problem`` is the servo's own complaint, in words. ``temperature`` may be a spike. ``holding``
    is whether it has torque. A family in which a goal switches the torque on reports that with
    every reading, and any other leaves it None.
    """

    position: int
    velocity: float
    voltage: float
    temperature: int
    problem: str
    holding: bool | None = None

    @property
    def at_rest(self) -> bool:
        """Whether it turns at no more than about 0.1 rad/s."""
        return abs(self.velocity) <= _AT_REST


class Servos:
    """The servos of one family on one bus, each addressed by its id.

    A subclass gives the family's registers, and is listed in ``robot.servo_protocols``.
    """

    codec: ClassVar[Codec]
    bauds: ClassVar[tuple[int, ...]]
    model: ClassVar[tuple[int, str]]
    model_address: ClassVar[int]
    goal_field: ClassVar[tuple[int, int]]  # address and size
    gain_field: ClassVar[tuple[int, int]]  # of the position loop's P gain
    usual_gain: ClassVar[int]
    borrowed_fields: ClassVar[tuple[tuple[int, int], ...]]  # what the driver changes as it runs
    torque_address: ClassVar[int]

    def __init__(self, bus: Bus) -> None:
        self.bus = bus
        self.cut_outs: dict[int, int] = {}  # °C, of each servo that has been set up

    @staticmethod
    def stiffness(gain: float, volts: float) -> float:
        """Roughly how many N m a radian of error brings, at a P gain and a supply voltage."""
        raise NotImplementedError

    def model_of(self, servo: int, tries: int = 4) -> int:
        """The model number that the servo reports."""
        return int.from_bytes(self.bus.read(servo, self.model_address, 2, tries).data, "little")

    def goal_of(self, servo: int) -> int:
        """The goal position that the servo has stored."""
        return int.from_bytes(self.bus.read(servo, *self.goal_field).data, "little")

    def gain_of(self, servo: int) -> int:
        """The P gain of the servo's position loop."""
        return int.from_bytes(self.bus.read(servo, *self.gain_field).data, "little")

    def is_holding(self, servo: int) -> bool:
        """Whether the servo's torque is switched on."""
        return bool(self.bus.read(servo, self.torque_address, 1).data[0])

    def save(self, servo: int) -> Registers:
        """The registers that the driver will change, for ``restore``."""
        return {field[0]: self.bus.read(servo, *field).data for field in self.borrowed_fields}

    def restore(self, servo: int, saved: Registers, holding: bool) -> None:
        """Writes back what has changed. A servo that is ``holding`` must be at rest at its goal."""
        changed = {address for address, _ in saved.items() - self.save(servo).items()}
        for address in sorted(changed):
            self.bus.write(servo, address, saved[address])

    def torque(self, servos: Sequence[int]) -> dict[int, bool]:
        """Whether each servo that answers is holding."""
        replies = self.bus.sync_read(servos, self.torque_address, 1)
        return {servo: bool(reply.data[0]) for servo, reply in replies.items()}

    def set_torque(self, servo: int, on: bool) -> None:
        """Switches the servo's torque on or off.

        The reply's error bits are left to ``read``: an overloaded servo must still let go.
        """
        self.bus.write(servo, self.torque_address, bytes([on]))

    def set_up(self, servo: int) -> Setup:
        """Checks that the servo is in position control, and learns its units. Moves nothing."""
        raise NotImplementedError

    def read(self, servos: Sequence[int]) -> dict[int, Reading]:
        """The state of each servo that answers."""
        raise NotImplementedError

    def accept_goals(self, servo: int) -> None:
        """Clears whatever would make the servo refuse a goal."""

    def write_goals(self, goals: Mapping[int, tuple[int, float]]) -> None:
        """Sends each servo a position and a speed. No speed is ever zero, which means no limit."""
        raise NotImplementedError


def name_bits(value: int, names: Mapping[int, str]) -> str:
    """The error bits that are set in ``value``, in words. Empty if none is."""
    known = [name for bit, name in names.items() if value & bit]
    return " and ".join(known) or (f"the error {value:#04x}" if value else "")


class FoundServo(NamedTuple):
    """A servo that answered a scan, with the baud rate at which it did."""

    id: int
    baud: int
    model: int
    reading: Reading | None
    gain: int | None  # known only of the family's own model


def scan(port: str, family: type[Servos], baud: int, ids: list[int]) -> list[FoundServo]:
    """Searches a port for servos. It only reads, so nothing moves.

    It tries ``baud`` first, and the family's other rates only while some of ``ids`` are missing.
    """
    found: dict[int, FoundServo] = {}
    for rate in dict.fromkeys([baud, *family.bauds]):
        if found and found.keys() >= set(ids):
            break
        try:
            bus = Bus(port, rate, family.codec, _SCAN_TIMEOUT)
        except PortLost:
            if rate == baud:
                raise
            continue  # not every adapter has every rate
        with closing(bus):
            servos = family(bus)
            for servo in sorted({*ids, *_USUAL_IDS} - found.keys()):
                with suppress(Fault):
                    model = servos.model_of(servo, tries=2 if servo in ids else 1)
                    gain = servos.gain_of(servo) if model == family.model[0] else None
                    found[servo] = FoundServo(
                        servo, rate, model, servos.read([servo]).get(servo), gain
                    )
    return list(found.values())
