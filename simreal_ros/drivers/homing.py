"""The arm's own slow moves: from where it lies to its home pose, and back to rest."""

import math

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers import motions
from simreal_ros.drivers.arm import Arm, Fault
from simreal_ros.drivers.clearance import Clearance
from simreal_ros.drivers.mover import MotionWatch, Mover
from simreal_ros.drivers.task import Task
from simreal_ros.robot.config import RobotConfig

# How far a joint may have to go to the start, as (rad, m). The move is straight in joint space, and
# checked against the table alone. A servo arm starts folded, and `hardware.via` is a planned way.
_NEAR_THE_START, _UNFOLDING = (math.pi / 4, 0.3), (math.pi, 1.0)
_AT_THE_WRAP = 0.03  # rad


class Homing:
    """Plans and checks the moves to the home pose and to rest.

    Attributes:
        found_at: Where the arm lay limp when it first took hold, or None if it was holding.
        let_go_at: Where it last went limp to cool.
        needs_detour: Whether it was halted while the task steered it, so that something may be
            in the direct way.
        due: Whether it must be taken home, wherever it is measured.
    """

    def __init__(
        self, robot: RobotConfig, arm: Arm, mover: Mover, clearance: Clearance, task: Task
    ) -> None:
        self._robot, self._arm, self._mover, self._task = robot, arm, mover, task
        self._home, self._work, self._stated_rest = robot.home, robot.work_pose, robot.rest
        self._clearance = clearance
        if self._stated_rest is not None:
            clearance.check_rest(self._stated_rest)
        self.found_at: Floats | None = None
        self.let_go_at = self._home
        self.needs_detour = self.due = False

    @property
    def rest(self) -> Floats | None:
        """Where the arm may be let go: where it was found lying, or else at ``poses.rest``."""
        return self._stated_rest if self.found_at is None else self.found_at

    @property
    def at_home(self) -> bool:
        """Whether the arm was last measured near its home pose, and no move there is ``due``."""
        return not self.due and self._mover.is_at(self._home)

    @property
    def was_moved(self) -> bool:
        """Whether it has left the place where it went limp."""
        return not self._mover.is_at(self.let_go_at)

    def way_home(self) -> MotionWatch:
        """The move home. Raises InputError if there is none, or if it would be a wide sweep."""
        self._check_distance()
        self._check_wraps()
        try:
            return self._detour() or self._route(self._home)
        except InputError as error:
            raise InputError(f"{error}: bring the arm nearer to its start first") from error

    def take_hold(self) -> None:
        """Engages the arm where it stands, and notes where it first lay."""
        # Later it may be in someone's hands, after a `release`.
        if self._arm.engage() and self.found_at is None:
            self.found_at = self._mover.positions

    def park(self, now: float) -> None:
        """Starts the next leg of the way to ``rest``. The last one sets the arm down."""
        assert self.rest is not None
        try:
            if leg := self._detour():
                self._mover.stroke(leg)
            else:
                self._mover.start(self._route(self.rest, sets_down=True), now, sets_down=True)
        except InputError as error:
            raise Fault(f"it cannot park: {error}") from error

    def _check_distance(self) -> None:
        """Poses between home, the work pose and the end of the last motion count as near."""
        robot, here, driven_to = self._robot, self._mover.positions, self._mover.driven_to
        known = np.array([self._home, self._work, self._home if driven_to is None else driven_to])
        apart = np.abs(here - np.clip(here, known.min(axis=0), known.max(axis=0)))
        by_the_via = len(motions.waypoints(robot, here, self._home)) > 2
        most = _UNFOLDING if self._arm.lets_go or by_the_via else _NEAR_THE_START
        far = apart > np.array([most[joint.slides] for joint in robot.chain.joints])
        if self._arm.lets_go:  # its wrist and its gripper turn between stops, and sweep nothing
            far &= np.isin(robot.chain.names, robot.main_joints)
        if far.any():
            raise InputError(
                "the arm is too far from its start, and nothing knows what is in its way: "
                f"{'move' if self._arm.lets_go else 'jog'} {self._moves(far)}, or near there"
            )

    def _check_wraps(self) -> None:
        """A servo cannot be driven across the place where its encoder passes from 4095 to 0."""
        robot, here = self._robot, self._mover.positions
        encoders = here - [robot.zeros.get(name, 0.0) for name in robot.chain.names]
        beyond = (np.abs(here) > math.pi) | (np.abs(encoders) > math.pi - _AT_THE_WRAP)
        if (beyond := beyond & np.isin(robot.chain.names, robot.hardware.uncalibrated)).any():
            name = robot.chain.names[beyond.argmax()]
            raise InputError(
                f"'{name}' cannot be driven from here, as its encoder wraps on the way: turn it by "
                "hand to about how it is in its working pose"
            )

    def _moves(self, which: Flags) -> str:
        joints, here = self._robot.chain.joints, self._mover.positions
        return ", ".join(
            f"'{joints[i].name}' from {joints[i].describe(here[i])} to "
            f"{joints[i].describe(self._home[i])}"
            for i in np.flatnonzero(which)
        )

    def _detour(self) -> MotionWatch | None:
        if not self.needs_detour or self.at_home:
            return None
        return self._task.detour(self._mover.positions)

    def _route(self, goal: Floats, sets_down: bool = False) -> MotionWatch:
        motion = self._clearance.route(self._mover.positions, goal, sets_down)
        return MotionWatch(self._robot, self._clearance, self._task.checked_move(motion, sets_down))
