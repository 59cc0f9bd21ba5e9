"""Plays one checked motion at a time on the arm, and watches it to its end."""

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.hardware import motions
from simreal_ros.hardware.arm import Arm, Fault, Joints
from simreal_ros.hardware.motion_watch import MotionWatch

_STALLED = 0.25  # s between two cycles


class Mover:
    """``watch`` is that of the motion under way, which began at ``since``.

    ``driven_to`` is where the last motion has taken the arm.
    """

    def __init__(self, rig: Rig, arm: Arm) -> None:
        self._rig, self._arm = rig, arm
        self.joints: Joints | None = None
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

    def cycle(self, now: float) -> Joints | None:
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
