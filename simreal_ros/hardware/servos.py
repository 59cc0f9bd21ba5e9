"""What the two servo families have in common. Positions are in ticks, and speeds in ticks/s."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from simreal_ros.hardware.bus import Bus
from simreal_ros.hardware.packets import Codec

TICKS = 4096  # in a turn
_AT_REST = 60  # ticks/s

Registers = dict[int, bytes]  # by address


class Setup(NamedTuple):
    """What a servo has stored: its travel, and the offset that it applies to its encoder."""

    lowest: int
    highest: int
    offset: int


class Reading(NamedTuple):
    """``problem`` is the servo's own complaint, in words. ``temperature`` may be a spike.

    ``holding`` is whether it has torque. A family in which a goal switches the torque on reports
    that with every reading, and any other leaves it None.
    """

    position: int
    velocity: float
    voltage: float
    temperature: int
    problem: str
    holding: bool | None = None

    @property
    def at_rest(self) -> bool:
        return abs(self.velocity) <= _AT_REST


class Servos:
    """The servos of one family on one bus."""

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
        return int.from_bytes(self.bus.read(servo, self.model_address, 2, tries).data, "little")

    def goal_of(self, servo: int) -> int:
        return int.from_bytes(self.bus.read(servo, *self.goal_field).data, "little")

    def gain_of(self, servo: int) -> int:
        return int.from_bytes(self.bus.read(servo, *self.gain_field).data, "little")

    def is_holding(self, servo: int) -> bool:
        return bool(self.bus.read(servo, self.torque_address, 1).data[0])

    def save(self, servo: int) -> Registers:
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
        """The reply's error bits are left to ``read``: an overloaded servo must still let go."""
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
    known = [name for bit, name in names.items() if value & bit]
    return " and ".join(known) or (f"the error {value:#04x}" if value else "")
