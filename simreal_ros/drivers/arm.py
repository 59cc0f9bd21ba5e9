"""What the safety guard needs of an arm, whoever drives its motors."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.robot.trajectory import Trajectory


class Fault(InputError):
    """The arm cannot be trusted to move. The message says why, and what to do."""


class JointReading(NamedTuple):
    """The joints' positions and velocities, in the chain's order and in SI units."""

    positions: Floats
    velocities: Floats


class Arm(Protocol):
    """Whatever drives the joints. Only the guard commands it.

    A method that finds the arm unsound raises Fault. Times are seconds on one steady clock.
    """

    holding: bool  # whether any servo of ours was last seen to have its torque on
    lets_go: bool  # whether it can lie limp, and is parked and released at the end
    longest_gap: float  # between two polls, beyond which a motion falters

    @property
    def stopping(self) -> bool:
        """Whether a ``hold`` has yet to be seen to work. ``poll`` sees to that."""

    @property
    def interlock(self) -> str:
        """Why it must not begin a motion now, although nothing is at fault. Mostly empty."""

    @property
    def answers(self) -> bool:
        """Whether any of its servos answers."""

    @property
    def sunk_to(self) -> Floats | None:
        """The joints' positions, once an arm that is being lowered sinks no further."""

    @property
    def cut_out(self) -> float:
        """The temperature in °C above which a servo drops its load."""

    @property
    def temperatures(self) -> Mapping[str, float]:
        """The temperature of each joint's servo in °C, where that is known."""

    def connect(self) -> None:
        """Finds the arm and checks its set-up, anew after a fault. Moves nothing."""

    def poll(self, now: float) -> JointReading | None:
        """Keeps the motion going and measures the joints. None if no new reading came."""

    def engage(self) -> bool:
        """Takes hold where the arm stands. Returns whether it was limp until now."""

    def check(self, motion: Trajectory) -> None:
        """Raises InputError if the motion breaks a limit that only the arm knows."""

    def follow(self, motion: Trajectory, now: float, sets_down: bool = False) -> None:
        """Starts a motion that has been checked. One that ``sets_down`` ends where it may lie."""

    def lower(self) -> None:
        """Lets it sink slowly under its own weight, whatever its faults.

        ``poll`` sees to that, and ``hold`` or ``release`` ends it.
        """

    def hold(self) -> None:
        """Stops where it is, at once or as soon as it can be reached. Never raises."""

    def release(self) -> None:
        """Lets every joint go limp that can be, and then raises for any that could not."""

    def figures(self) -> Document:
        """Key figures of its health, for /diagnostics."""

    def close(self) -> None:
        """Disconnects. Each joint stays as it is, holding or limp."""
