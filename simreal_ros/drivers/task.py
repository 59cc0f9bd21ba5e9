"""The seam between the safety guard and the task that the arm is used for.

The guard alone moves the arm and changes state. A task answers its questions, and hears how each
step has ended. A step is one motion that a policy may ask for, and a trial has one step or several.
"""

import math
from enum import Enum, auto
from typing import Protocol

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers import readiness
from simreal_ros.drivers.arm import Arm
from simreal_ros.drivers.clearance import Clearance
from simreal_ros.drivers.mover import MotionWatch, Mover
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.trajectory import Trajectory


class Next(Enum):
    """What an arm that runs unattended does next, while a step waits."""

    WAIT = auto()
    FETCH = auto()  # it must first put things back for the trial
    OFFER = auto()  # the step may begin
    CALL = auto()  # the operator has just been called


class Permission(Protocol):
    """An arm's permission to keep moving without a go for each step."""

    permitted: bool
    call: str  # the reason for a call to the operator that is unanswered, or empty

    def permit(self) -> None:
        """Grants it, on the operator's go. Raises InputError if it is held already."""

    def withdraw(self) -> None:
        """Ends it, until the next go."""

    def call_operator(self, reason: str) -> None:
        """Ends it and calls for a person, if it is held."""

    def next(self, now: float) -> Next:
        """What the arm should do now. Asking begins nothing, but may call the operator."""


class Task:
    """The default task has no interlocks: a step always waits, and each needs the operator's go.

    A task with more rules overrides what it needs. Times are seconds on the guard's clock.

    Attributes:
        motion_name: What messages call a policy's trajectory.
        given_up: Whether the step that waits will only be refused.
        leaves_home: Whether each motion needs a move home after it, however near it seems to end.
        unattended: None, unless the arm may run without a go for each step.
        detour_advice: What the operator must do before an arm takes a ``detour``.
    """

    motion_name = "motion"
    given_up = leaves_home = False
    unattended: Permission | None = None
    detour_advice = ""

    # What the guard asks.

    def check_robot(self, robot: RobotConfig, clearance: Clearance) -> None:
        """Raises InputError unless the arm is aligned, and its links and speed limit are known.

        The guard calls it once, as it is made. It never checks a motion's torques.
        """
        readiness.check_alignment(robot, on_bus=bool(robot.hardware.protocol))
        clearance.check_shapes()
        readiness.check_links(robot)
        if math.isinf(robot.max_tool_speed):
            raise InputError("state how fast the tool may move, in 'hardware.max_tool_speed' (m/s)")

    def check_arm(self, arm: Arm) -> None:
        """Raises InputError if the connected arm cannot do the task. Asked before it homes."""

    def checked_move(self, move: Trajectory, sets_down: bool) -> Trajectory:
        """The arm's own move home or to rest, perhaps slowed. Raises InputError to forbid it."""
        return move

    @property
    def has_step(self) -> bool:
        """Whether a step is waiting, or under way."""
        return True

    @property
    def mid_trial(self) -> bool:
        """Whether that step continues a trial, which even a warm arm finishes."""
        return False

    @property
    def reuses_go(self) -> bool:
        """Whether that step may begin on the go for an earlier one."""
        return False

    def failed_precondition(self, now: float, unasked: bool) -> str:
        """Why the arm must not set out, or empty. If ``unasked``, no go vouches for this step."""
        return ""

    def watch(self, robot: RobotConfig, clearance: Clearance, motion: Trajectory) -> MotionWatch:
        """What supervises a policy's trajectory, once that has passed the guard's checks.

        It may still raise InputError, to refuse the motion.
        """
        return MotionWatch(robot, clearance, motion, low=True)

    def instruction(self, now: float, needs_go: bool) -> str:
        """What to tell the operator of a sound arm that waits."""
        return "Clear the arm's reach, then give the go: it may then play one motion."

    # What the guard reports.

    def offer(self) -> None:
        """The step that waits has the go, so a policy may send its motion."""

    def conclude(self, problem: str) -> None:
        """The step on offer, if any, was refused or cut short."""

    def conclude_motion(self, problem: str) -> None:
        """A policy's trajectory has run to its end. ``problem`` is empty unless it was spoilt."""

    def give_up_later_step(self) -> None:
        """A trial that has begun cannot go on."""

    def call_operator(self, reason: str) -> None:
        """Something needs a person. This does nothing unless the arm is running unattended."""
        if self.unattended:
            self.unattended.call_operator(reason)

    def withdraw(self, reason: str) -> None:
        """The arm has been halted, which ends the permission to go on."""
        if self.unattended:
            self.unattended.withdraw()

    # For a task that steers the arm itself, in slow strokes that it plans as it goes.

    def next(self, now: float) -> Next:
        """What an unattended arm does now. A task that answers FETCH has begun to steer."""
        return Next.WAIT

    def steer(self, now: float, arm: Mover) -> bool:
        """Called in each cycle while it steers. Returns whether it is done, and the arm at rest."""
        return True

    def detour(self, positions: Floats) -> MotionWatch | None:
        """The way home for an arm that was halted while steered. None if the direct one will do.

        Raises InputError if there is no way.
        """
        return None
