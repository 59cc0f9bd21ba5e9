"""The seam between the driver node and what its arm is used for."""

from collections.abc import Callable

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.arm import Arm
from simreal_ros.drivers.guard import Guard
from simreal_ros.drivers.servo.arm import ServoArm
from simreal_ros.robot.config import RobotConfig
from simreal_ros.ros.bringup import isolation
from simreal_ros.ros.support.clocks import SteadyClock
from simreal_ros.ros.support.controller import ControllerLink
from simreal_ros.ros.support.node import GraphNode


class DriverJob:
    """The ROS side of a guard's task. A subclass is made from the node alone, and sets ``guard``.

    Attributes:
        time: The guard's clock.
        link: The connection to the trajectory controller, or None on a servo bus.
        cycle_now: Has the node count its control cycles from this moment. The node sets it.
        prompt_now: Has it renew the operator's prompt without the usual wait. Likewise.
    """

    guard: Guard
    cycle_now: Callable[[], None]
    prompt_now: Callable[[], None]

    def __init__(self, node: GraphNode, robot: RobotConfig, by_controller: bool) -> None:
        self.node, self.robot, self.time = node, robot, SteadyClock(node)
        if self.time.simulated and not by_controller:
            raise InputError("servos on a bus cannot follow 'use_sim_time'")
        self.link = ControllerLink(node, robot, self.time) if by_controller else None
        self.arm: Arm = self.link.arm if self.link else ServoArm(robot)

    @property
    def is_emulated(self) -> bool:
        """Whether an emulator on this computer is behind the servos' port."""
        return not self.link and isolation.is_emulated(self.robot.hardware.port)

    def check_before_connecting(self) -> None:
        """Raises InputError if this arm must not be driven. There may have been no launcher."""

    def limitations(self) -> list[str]:
        """Warnings of what cannot be known of the arm, once it is connected. Some may be empty."""
        return [self.link.limitation, self.link.uncompared] if self.link else []

    def cycled(self, stamp: int) -> None:
        """Called after each of the guard's cycles, with the time of its reading in ns."""

    def announce(self) -> None:
        """Publishes what has happened since the last call."""

    def figures(self) -> Document:
        """Key figures for /diagnostics."""
        return {}

    def alarm(self) -> tuple[bytes, str] | None:
        """A diagnostic level and a sentence, while something needs a person."""
        return None
