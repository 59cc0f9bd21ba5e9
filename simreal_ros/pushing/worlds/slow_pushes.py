"""Slow pushing in a simulator: by the driver's rules, and from measured poses alone."""

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.arm import Fault, JointReading
from simreal_ros.drivers.clearance import Clearance
from simreal_ros.drivers.mover import MotionWatch
from simreal_ros.drivers.task import Next
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.records.push import TrialRequest
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.trials.box_watch import STILL_ON_GO, BoxWatch
from simreal_ros.pushing.trials.sequencer import TrialSequencer
from simreal_ros.pushing.worlds.simulation import Frame, Simulation
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.task.pushing.goal import Goal


class SlowPushes:
    """Steps a simulation whose arm ``fetches`` the box, or ``corrects`` a strike, or both.

    ``time`` counts only the frames in which something is under way. So the wait for the other nodes
    changes nothing, and the same seed gives the same pushes. With a camera, give it the tracker's
    poses with ``see``.
    """

    def __init__(self, rig: Rig, simulation: Simulation, fetches: bool, corrects: bool) -> None:
        self._simulation, self._box = simulation, BoxWatch(rig)
        self._box.sees_yaw = True  # any tracker will do: a simulated blow on a corner harms nothing
        self._arm = _SimulatedArm(simulation)
        clearance = Clearance(rig, StrikePlanner(rig).home)
        self.turns = TrialSequencer(rig, self._box, clearance, fetches, corrects)
        self.time = 0.0
        self._waiting = self._answered = False
        self._has_camera = simulation.scene.intrinsics is not None

    @property
    def steers(self) -> bool:
        """Whether it is pushing, or looking at the box before a step."""
        return self._waiting or self.turns.pushing

    @property
    def busy(self) -> bool:
        return self.steers or self._simulation.busy

    @property
    def awaits_box(self) -> bool:
        """Whether the simulated person has put the box down, and waits for it to be seen."""
        return self._waiting and self.turns.is_withdrawn

    def request(self, cue: TrialRequest) -> None:
        """Call it while not ``busy``. Without fetches, a first step is the caller's to answer."""
        self.turns.request(cue)
        self._waiting = self.turns.unattended is not None or cue.step > 1
        self._simulation.measure_anew()

    def follow(self, trajectory: Trajectory) -> None:
        """Starts a policy's strike, or refuses it."""
        if self.steers:
            raise InputError("a trajectory came before the box was ready")
        self._simulation.follow(trajectory)

    def push(self, goal: Goal) -> None:
        """Starts on a policy's goal, or refuses it."""
        if self.steers:
            raise InputError("a goal came before the box was ready")
        try:
            if self.turns.is_withdrawn:
                raise InputError("the arm has called the operator")
            self.turns.push(goal, self.time)
        except InputError as error:
            self.turns.conclude(str(error))
            raise
        self._simulation.measure_anew()

    def see(self, pose: PlanarPose, age: float = 0.0, lean: float = 0.0) -> None:
        self._box.see(self.time - age, *pose, age, lean)

    def step(self) -> Frame:
        """Lets one frame period pass."""
        counts, frame = self.busy or self._has_camera, self._simulation.step()
        if not counts:
            return frame
        self.time += self._simulation.period
        if not self._has_camera:
            self.see(frame.box, lean=self._simulation.box_lean)
        try:
            self._arm.see(frame)
        except Fault as fault:
            self._arm.halt()
            self.turns.call_operator(str(fault))
            self.turns.withdraw(str(fault))
        if self.turns.pushing:
            self.turns.steer(self.time, self._arm)
        elif self._waiting and not self._simulation.busy:
            self._attend()
        return frame

    def _attend(self) -> None:
        turns, unattended = self.turns, self.turns.unattended
        assert turns.pending is not None
        if unattended is None:
            if self._box.in_sight(self.time):
                turns.offer()
            else:
                turns.give_up_later_step()
            self._waiting = False
        elif not unattended.permitted:
            self._play_the_operator(unattended.call)
        elif (step := turns.next(self.time)) is Next.OFFER:
            turns.offer()
            self._waiting = False
        elif step is Next.CALL and turns.pending.step > 1:
            self._waiting = False

    def _play_the_operator(self, call: str) -> None:
        """The person answers a call by putting the box back, and gives the go once it is seen."""
        assert self.turns.unattended is not None
        if call and not self._answered:
            if not self._simulation.world.operator:
                raise InputError(f"nobody answers the call, as 'world.operator' is false: {call}")
            self._simulation.reset()
            self._answered = True
        elif not self._box.failed_precondition(self.time, STILL_ON_GO, anywhere=True):
            self.turns.unattended.permit()
            self._answered = False


class _SimulatedArm:
    """Implements ``turns.StrokePlayer``."""

    positions: Floats

    def __init__(self, simulation: Simulation) -> None:
        self._simulation, self._elapsed = simulation, 0.0
        self.watch: MotionWatch | None = None

    def stroke(self, watch: MotionWatch) -> None:
        self._simulation.stroke(watch.motion)
        self.watch, self._elapsed = watch, -self._simulation.world.latency

    def halt(self) -> None:
        self._simulation.hold()
        self.watch = None

    def see(self, frame: Frame) -> None:
        """Raises, as on a real arm, if the joints do not do as they were told."""
        self.positions, period = frame.positions, self._simulation.period
        if self.watch is None:
            return
        self._elapsed += period
        self.watch.see(
            self._elapsed, JointReading(frame.positions, frame.velocities), period, period
        )
        if self.watch.is_over(self._elapsed):
            self.watch.check_arrival(frame.positions)
            self.watch = None
