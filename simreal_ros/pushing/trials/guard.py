"""The box task on a real arm: what it adds to the drivers' safety guard.

The box must lie still and in its place before the arm sets out, because otherwise a hand may be
there. A swing that falters or snags is void. An arm that was halted beside the box goes round it.
"""

from simreal_ros.common.arrays import Floats
from simreal_ros.drivers import motions
from simreal_ros.drivers.arm import Arm, JointReading
from simreal_ros.drivers.clearance import Clearance
from simreal_ros.drivers.guard import Guard
from simreal_ros.drivers.mover import MotionWatch
from simreal_ros.pushing.planning.strike import with_poses
from simreal_ros.pushing.records.push import TrialRequest
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.trials import slow_push
from simreal_ros.pushing.trials.box_watch import STILL_ON_GO, STILL_UNASKED, BoxWatch
from simreal_ros.pushing.trials.sequencer import TrialSequencer
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.task.pushing.goal import Goal


class BoxGuard(Guard):
    """The guard of a rig's arm. It has the strike's home pose, and overrides none of the rules.

    Args:
        rig: The set-up.
        arm: What moves its joints.
        box: None where there is no camera. The operator's go then vouches for the box each time.
        fetches: Whether the arm puts the box back itself, which needs a ``box``.
        corrects: Whether it takes a policy's goals for slow pushes, which does too.

    Attributes:
        events: What the other nodes have yet to hear: see ``TrialSequencer``.
    """

    task: "BoxTask"

    def __init__(
        self,
        rig: Rig,
        arm: Arm,
        box: BoxWatch | None,
        fetches: bool = False,
        corrects: bool = False,
    ) -> None:
        posed = with_poses(rig)
        super().__init__(
            posed, arm, BoxTask(rig, box, Clearance(rig, posed.home), fetches, corrects)
        )
        self.events = self.task.events

    def request(self, request: TrialRequest) -> None:
        """A trial is to begin, or to go on with its next step."""
        self.task.request(request)
        self.step_requested()

    def push(self, goal: Goal, now: float) -> None:
        """Starts to push the box slowly to a policy's goal."""
        self.let_task_steer(lambda: self.task.push(goal, now), now)


class BoxTask(TrialSequencer):
    """The trial sequencer, with the interlocks and the prompts that a real arm needs."""

    motion_name = "strike"
    detour_advice = "Take the box away from the arm, or leave it in sight."

    def check_robot(self, robot: RobotConfig, clearance: Clearance) -> None:
        """Nothing: the driver's node checks a rig and all its strikes, if the arm is a real one."""

    @property
    def reuses_go(self) -> bool:
        """With ``hardware.confirm: first`` and a box that is watched, a trial's first step may."""
        first_step = self.pending and self.pending.step == 1
        return bool(self._rig.hardware.confirm == "first" and self._box and first_step)

    def failed_precondition(self, now: float, unasked: bool) -> str:
        """What is wrong with the box. An arm that is to fetch it takes it anywhere."""
        anywhere = bool(self.unattended and self.unattended.is_to_fetch)
        still_for = STILL_UNASKED if unasked else STILL_ON_GO
        return self._box.failed_precondition(now, still_for, anywhere) if self._box else ""

    def watch(self, robot: RobotConfig, clearance: Clearance, motion: Trajectory) -> MotionWatch:
        """Every trajectory is taken for a strike."""
        return _StrikeWatch(robot, clearance, motion)

    def detour(self, positions: Floats) -> MotionWatch | None:
        """Round the box, as it was last seen."""
        if not self._box:
            return None
        return slow_push.way_home(self._rig, self._clearance, positions, self._box.pose)

    def instruction(self, now: float, needs_go: bool) -> str:
        """What to do with the box, for the step that waits."""
        if (request := self.pending) is None:
            return "Wait for the next trial." if self.unattended else "Leave the box where it is."
        trial, problem = f"Trial {request.trial}", self.failed_precondition(now, unasked=False)
        if self.unattended:
            if not problem:
                return f"{trial}: the box is in sight."
            if request.step > 1:
                needs = f"{trial} needs the box where it had stopped, but {problem}."
                return f"{needs} `stop` gives it up."
            return f"{trial}: put the box on the lane ({problem})."
        if request.step > 1:
            deed = "push it to the target" if self.corrects else "follow and nudge it"
            go = "Clear the lane, then give the go."
            then = f"But {problem}: `stop` gives it up." if problem else go
            return f"{trial}: leave the box, for the arm to {deed}. {then}"
        if problem:
            return f"{trial}: put the box on its mark ({problem})."
        if needs_go:
            place = "the box is on its mark" if self._box else "put the box on its mark"
            return f"{trial}: {place}. Take your hands away, then give the go."
        return f"{trial}: hands away, the arm strikes in a moment."


class _StrikeWatch(MotionWatch):
    """Commits the arm as its swing begins, and notes a swing that falters or snags."""

    def __init__(self, robot: RobotConfig, clearance: Clearance, motion: Trajectory) -> None:
        super().__init__(robot, clearance, motion, low=True)
        # The time after which the tip can do no more to the box.
        times = motion.dense_times()
        farthest = float(times[robot.chain.position(motion.sample(times)[0])[:, 0].argmax()])
        # A step aside, or the way to a box down the lane, is not yet the swing.
        setting_out = motion.sets_out if motion.sets_out < farthest else 0.0
        self.commits_at = motions.first_movement(robot, motion, setting_out)
        self._strikes_until = farthest + robot.lag

    def see(
        self, elapsed: float, joints: JointReading | None, gap: float, longest_gap: float
    ) -> None:
        super().see(elapsed, joints, gap, longest_gap)
        if self._strikes_until and self.commits_at < elapsed < self._strikes_until + gap:
            if gap > longest_gap:
                self.problem = f"the swing faltered: {1000 * gap:.0f} ms passed between two goals"
            elif joints and motions.too_fast(self._robot, self.motion, joints.velocities):
                self.problem = "the swing was much faster than planned: did it snag?"
