"""The arm's own ways: from where it lies to its start, and back to where it may be let go."""

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.hardware import slow_push
from simreal_ros.hardware.arm import Arm, Fault
from simreal_ros.hardware.box_watch import BoxWatch
from simreal_ros.hardware.clearance import Clearance
from simreal_ros.hardware.motion_watch import MotionWatch
from simreal_ros.hardware.mover import Mover
from simreal_ros.task.strike import StrikePlanner


class Homing:
    """An arm that was halted ``beside_the_box`` goes round it, as it was last seen."""

    def __init__(self, rig: Rig, arm: Arm, mover: Mover, box: BoxWatch | None) -> None:
        self._rig, self._arm, self._mover, self._box = rig, arm, mover, box
        self._home = StrikePlanner(rig).home
        self.clearance = Clearance(rig, self._home)
        self.rest: Floats | None = None  # where the arm lay limp, and so may be let go again
        self.beside_the_box = False

    @property
    def at_home(self) -> bool:
        return self._mover.is_at(self._home)

    def way_home(self) -> MotionWatch:
        """Raises if there is none."""
        try:
            return self._round_the_box() or self._route(self._home)
        except InputError as error:
            raise InputError(f"{error}: bring the arm nearer to its start first") from error

    def take_hold(self) -> None:
        # Later it may be in someone's hands, after a `release`.
        if self._arm.engage() and self.rest is None:
            self.rest = self._mover.positions

    def park(self, now: float) -> None:
        """Starts the next leg of the way to ``rest``. The last one sets the arm down."""
        assert self.rest is not None
        try:
            if leg := self._round_the_box():
                self._mover.stroke(leg)
            else:
                self._mover.start(self._route(self.rest, sets_down=True), now, sets_down=True)
        except InputError as error:
            raise Fault(f"it cannot park: {error}") from error

    def _round_the_box(self) -> MotionWatch | None:
        if not (self.beside_the_box and self._box) or self.at_home:
            return None
        return slow_push.way_home(self._rig, self.clearance, self._mover.positions, self._box.pose)

    def _route(self, goal: Floats, sets_down: bool = False) -> MotionWatch:
        motion = self.clearance.route(self._mover.positions, goal, sets_down)
        return MotionWatch(self._rig, self.clearance, motion)
