"""What the guard watches while the arm moves."""

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.hardware import motions
from simreal_ros.hardware.arm import Fault, Joints
from simreal_ros.hardware.clearance import Clearance
from simreal_ros.robot.trajectory import Trajectory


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

    def see(self, elapsed: float, joints: Joints | None, gap: float, longest_gap: float) -> None:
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
