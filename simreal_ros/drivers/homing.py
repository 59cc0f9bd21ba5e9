"""The arm's own ways: from where it lies to its start, and back to where it may be let go."""

import math

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers import motions
from simreal_ros.drivers.arm import Arm, Fault
from simreal_ros.drivers.clearance import Clearance
from simreal_ros.drivers.mover import MotionWatch, Mover
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.trials import slow_push
from simreal_ros.pushing.trials.box_watch import BoxWatch

# How far a joint may have to go to the start, as (rad, m). The move is straight in joint space, and
# checked against the table alone. A servo arm starts folded, and `hardware.via` is a planned way.
_NEAR_THE_START, _UNFOLDING = (math.pi / 4, 0.3), (math.pi, 1.0)
_AT_THE_WRAP = 0.03  # rad


class Homing:
    """An arm that was halted ``beside_the_box`` goes round it, as it was last seen."""

    def __init__(self, rig: Rig, arm: Arm, mover: Mover, box: BoxWatch | None) -> None:
        self._rig, self._arm, self._mover, self._box = rig, arm, mover, box
        planner = StrikePlanner(rig)
        self._home, self._contact = planner.home, planner.swing.contact
        self.clearance = Clearance(rig, self._home)
        self.rest: Floats | None = None  # where the arm lay limp, and so may be let go again
        self.let_go_at = self._home  # where it last went limp
        self.beside_the_box = False

    @property
    def at_home(self) -> bool:
        return self._mover.is_at(self._home)

    @property
    def was_moved(self) -> bool:
        """Whether it has left the place where it went limp."""
        return not self._mover.is_at(self.let_go_at)

    def way_home(self) -> MotionWatch:
        """Raises if there is none, or if it would be a wide sweep."""
        self._check_distance()
        self._check_wraps()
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

    def _check_distance(self) -> None:
        """Poses between the start, the box and the end of the last motion count as near."""
        rig, here, driven_to = self._rig, self._mover.positions, self._mover.driven_to
        known = np.array(
            [self._home, self._contact, self._home if driven_to is None else driven_to]
        )
        apart = np.abs(here - np.clip(here, known.min(axis=0), known.max(axis=0)))
        by_the_via = len(motions.waypoints(rig, here, self._home)) > 2
        most = _UNFOLDING if self._arm.lets_go or by_the_via else _NEAR_THE_START
        far = apart > np.array([most[joint.slides] for joint in rig.chain.joints])
        if self._arm.lets_go:  # its wrist and its gripper turn between stops, and sweep nothing
            far &= np.isin(rig.chain.names, list(rig.arm.swing))
        if far.any():
            raise InputError(
                "the arm is too far from its start, and nothing knows what is in its way: "
                f"{'move' if self._arm.lets_go else 'jog'} {self._moves(far)}, or near there"
            )

    def _check_wraps(self) -> None:
        """A servo cannot be driven across the place where its encoder passes from 4095 to 0."""
        rig, here = self._rig, self._mover.positions
        encoders = here - [rig.zeros.get(name, 0.0) for name in rig.chain.names]
        beyond = (np.abs(here) > math.pi) | (np.abs(encoders) > math.pi - _AT_THE_WRAP)
        if (beyond := beyond & np.isin(rig.chain.names, rig.hardware.uncalibrated)).any():
            name = rig.chain.names[beyond.argmax()]
            raise InputError(
                f"'{name}' cannot be driven from here, as its encoder wraps on the way: turn it by "
                "hand to about how it is when it meets the box"
            )

    def _moves(self, which: Flags) -> str:
        joints, here = self._rig.chain.joints, self._mover.positions
        return ", ".join(
            f"'{joints[i].name}' from {joints[i].describe(here[i])} to "
            f"{joints[i].describe(self._home[i])}"
            for i in np.flatnonzero(which)
        )

    def _round_the_box(self) -> MotionWatch | None:
        if not (self.beside_the_box and self._box) or self.at_home:
            return None
        return slow_push.way_home(self._rig, self.clearance, self._mover.positions, self._box.pose)

    def _route(self, goal: Floats, sets_down: bool = False) -> MotionWatch:
        motion = self.clearance.route(self._mover.positions, goal, sets_down)
        return MotionWatch(self._rig, self.clearance, motion)
