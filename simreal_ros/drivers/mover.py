"""Plays one checked motion at a time on the arm, and watches it to its end."""

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers import motions
from simreal_ros.drivers.arm import Arm, Fault, JointReading
from simreal_ros.drivers.clearance import Clearance
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.trajectory import Trajectory

_STALLED = 0.25  # s between two cycles


class MotionWatch:
    """Checks in each cycle that the arm follows one motion, and stays above the table.

    Times are seconds into the motion. A ``low`` one may be planned to pass just over the table.

    Attributes:
        commits_at: The time until which a failed precondition still calls the motion off.
        problem: What has spoilt the motion, short of a fault. A task's own watch sets these two.
    """

    def __init__(
        self, robot: RobotConfig, clearance: Clearance, motion: Trajectory, low: bool = False
    ) -> None:
        self._robot, self._clearance, self.motion = robot, clearance, motion
        self._floor = clearance.floor(motion, low)
        self.commits_at, self.problem = 0.0, ""

    def see(
        self, elapsed: float, joints: JointReading | None, gap: float, longest_gap: float
    ) -> None:
        """Takes each cycle's reading, if there is one. Raises Fault if the arm must stop.

        ``gap`` is the time since the cycle before, and ``longest_gap`` what the arm can bridge.
        """
        if joints:
            motions.check_following(self._robot, self.motion, elapsed, joints.positions)
            self._clearance.check_measured(joints.positions, self._floor)

    def is_over(self, elapsed: float) -> bool:
        """Whether the motion has ended, and the arm has had time to settle."""
        return elapsed > self.motion.duration + motions.settling_time(self._robot)

    def check_arrival(self, positions: Floats) -> None:
        """Raises Fault unless the joints are near the motion's end."""
        if not motions.near(self._robot, positions, self.motion.positions[-1]):
            raise Fault("the arm did not reach the end of its move: is it blocked?")


class Mover:
    """Starts, supervises and halts the arm's motions, and keeps its latest ``joints``.

    Attributes:
        watch: That of the motion under way, or None.
        since: When that motion began.
        sets_down: Whether it ends where the arm may lie limp.
        driven_to: Where the last motion has taken the arm.
    """

    def __init__(self, robot: RobotConfig, arm: Arm) -> None:
        self._robot, self._arm = robot, arm
        self.joints: JointReading | None = None
        self.watch: MotionWatch | None = None
        self.driven_to: Floats | None = None
        self.since = self._cycled = 0.0
        self.sets_down = self._starting = False

    @property
    def positions(self) -> Floats:
        """The latest joint positions. Raises InputError before the first reading."""
        if self.joints is None:
            raise InputError("the arm's joints have not been measured yet")
        return self.joints.positions

    def is_at(self, positions: Floats) -> bool:
        """Whether the arm was last measured near this pose."""
        return self.joints is not None and motions.near(
            self._robot, self.joints.positions, positions
        )

    def start(self, watch: MotionWatch, now: float, sets_down: bool = False) -> None:
        """Has the arm follow a motion that has been checked."""
        self.watch, self.since, self.sets_down, self._starting = watch, now, sets_down, False
        self._arm.follow(watch.motion, now, sets_down=sets_down)

    def start_next_cycle(self, watch: MotionWatch) -> None:
        """As ``start``, for a motion that took so long to prepare that ``now`` is out of date."""
        self.watch, self._starting = watch, True

    def stroke(self, watch: MotionWatch) -> None:
        """Starts a stroke that the task has checked. Raises InputError if the arm forbids it."""
        if interlock := self._arm.interlock:
            raise InputError(interlock)
        self._arm.check(watch.motion)
        self.start_next_cycle(watch)

    def halt(self) -> None:
        """Ends the motion, and has the arm hold where it is."""
        self._arm.hold()
        self.watch = None

    def cycle(self, now: float) -> JointReading | None:
        """Polls the arm, and returns any new reading. Raises Fault if the arm must stop."""
        if self._starting and self.watch:
            self.start(self.watch, now)
        gap, self._cycled = now - max(self._cycled, self.since), now
        if self.watch and gap > max(_STALLED, self._arm.longest_gap):
            raise Fault(f"this computer stalled for {gap:.2f} s while the arm was moving")
        fresh = self._arm.poll(now)
        self.joints = fresh or self.joints
        if self.watch:
            self.watch.see(now - self.since, fresh, gap, self._arm.longest_gap)
            self.driven_to = self.positions
        return fresh

    def arrive(self, now: float) -> MotionWatch | None:
        """Ends a motion whose time is up, and returns its watch. Raises if the arm fell short."""
        watch = self.watch
        if watch is None or not watch.is_over(now - self.since):
            return None
        watch.check_arrival(self.positions)
        self.watch = None
        return watch
