"""Plays one checked motion at a time on the arm, and watches it to its end."""

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers import motions
from simreal_ros.drivers.arm import Arm, Fault, JointReading
from simreal_ros.drivers.clearance import Clearance
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot.trajectory import Trajectory

# MERGED What the guard watches while the arm moves.


class MotionWatch:
    """Times are seconds into the motion.

    In a strike, the box must lie still until ``swings_at``, and ``flaw`` is what has spoilt the
    swing, short of a fault. A strike or a ``low`` motion is planned to pass just over the table.
    """

    def __init__(
        self,
        rig: Rig,
        clearance: Clearance,
        motion: Trajectory,
        strikes: bool = False,
        low: bool = False,
    ) -> None:
        self._rig, self._clearance, self.motion = rig, clearance, motion
        self._floor = clearance.floor(motion, strikes or low)
        self.flaw = ""
        self.swings_at = self._strikes_until = 0.0
        if strikes:
            farthest = motions.farthest_forward(rig, motion)
            # A step aside, or the way to a box down the lane, is not yet the swing.
            setting_out = motion.sets_out if motion.sets_out < farthest else 0.0
            self.swings_at = motions.first_movement(rig, motion, setting_out)
            self._strikes_until = farthest + rig.lag

    def see(
        self, elapsed: float, joints: JointReading | None, gap: float, longest_gap: float
    ) -> None:
        """Takes each cycle, ``gap`` after the one before. Raises if the arm must stop."""
        if joints:
            motions.check_following(self._rig, self.motion, elapsed, joints.positions)
            self._clearance.check_measured(joints.positions, self._floor)
        if self._strikes_until and self.swings_at < elapsed < self._strikes_until + gap:
            if gap > longest_gap:
                self.flaw = f"the swing faltered: {1000 * gap:.0f} ms passed between two goals"
            elif joints and motions.too_fast(self._rig, self.motion, joints.velocities):
                self.flaw = "the swing was much faster than planned: did it snag?"

    def is_over(self, elapsed: float) -> bool:
        return elapsed > self.motion.duration + motions.settling_time(self._rig)

    def check_arrival(self, positions: Floats) -> None:
        if not motions.near(self._rig, positions, self.motion.positions[-1]):
            raise Fault("the arm did not reach the end of its move: is it blocked?")


_STALLED = 0.25  # s between two cycles


class Mover:
    """``watch`` is that of the motion under way, which began at ``since``.

    ``driven_to`` is where the last motion has taken the arm.
    """

    def __init__(self, rig: Rig, arm: Arm) -> None:
        self._rig, self._arm = rig, arm
        self.joints: JointReading | None = None
        self.watch: MotionWatch | None = None
        self.driven_to: Floats | None = None
        self.since = self._cycled = 0.0
        self.sets_down = self._starting = False

    @property
    def positions(self) -> Floats:
        if self.joints is None:
            raise InputError("the arm's joints have not been measured yet")
        return self.joints.positions

    def is_at(self, positions: Floats) -> bool:
        return self.joints is not None and motions.near(self._rig, self.joints.positions, positions)

    def start(self, watch: MotionWatch, now: float, sets_down: bool = False) -> None:
        self.watch, self.since, self.sets_down, self._starting = watch, now, sets_down, False
        self._arm.follow(watch.motion, now, sets_down=sets_down)

    def start_next_cycle(self, watch: MotionWatch) -> None:
        """For a motion whose preparation has taken a while, so that the time is no longer known."""
        self.watch, self._starting = watch, True

    def stroke(self, watch: MotionWatch) -> None:
        """Starts a stroke of a slow push, unless the arm itself forbids it."""
        if hindrance := self._arm.hindrance:
            raise InputError(hindrance)
        self._arm.check(watch.motion)
        self.start_next_cycle(watch)

    def halt(self) -> None:
        self._arm.hold()
        self.watch = None

    def cycle(self, now: float) -> JointReading | None:
        """Returns the joints if they were measured anew. Raises if the arm must stop."""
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
