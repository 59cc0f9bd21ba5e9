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
        self.sequencer = TrialSequencer(rig, self._box, clearance, fetches, corrects)
        self.time = 0.0
        self._waiting = self._answered = False
        self._has_camera = simulation.scene.intrinsics is not None

    @property
    def steers(self) -> bool:
        """Whether it is pushing, or looking at the box before a step."""
        return self._waiting or self.sequencer.pushing

    @property
    def busy(self) -> bool:
        """Whether it steers, or the simulation is still playing a motion."""
        return self.steers or self._simulation.busy

    @property
    def awaits_box(self) -> bool:
        """Whether the simulated person has put the box down, and waits for it to be seen."""
        return self._waiting and self.sequencer.is_withdrawn

    def request(self, request: TrialRequest) -> None:
        """Begin to get the box ready for a push. Call it while not ``busy``.

        If the arm does not fetch the box, the caller answers a trial's first step itself.
        """
        self.sequencer.request(request)
        self._waiting = self.sequencer.unattended is not None or request.step > 1
        self._simulation.measure_anew()

    def follow(self, trajectory: Trajectory) -> None:
        """Start a policy's strike, or refuse it with ``InputError``."""
        if self.steers:
            raise InputError("a trajectory came before the box was ready")
        self._simulation.follow(trajectory)

    def push(self, goal: Goal) -> None:
        """Start pushing toward a policy's goal, or refuse it with ``InputError``."""
        if self.steers:
            raise InputError("a goal came before the box was ready")
        try:
            if self.sequencer.is_withdrawn:
                raise InputError("the arm has called the operator")
            self.sequencer.push(goal, self.time)
        except InputError as error:
            self.sequencer.conclude(str(error))
            raise
        self._simulation.measure_anew()

    def see(self, pose: PlanarPose, age: float = 0.0, lean: float = 0.0) -> None:
        """Take a measured pose of the box, ``age`` seconds old, that leans by ``lean`` radians."""
        self._box.see(self.time - age, *pose, age, lean)

    def step(self) -> Frame:
        """Let one frame period pass, and steer by what is then measured."""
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
            self.sequencer.call_operator(str(fault))
            self.sequencer.withdraw(str(fault))
        if self.sequencer.pushing:
            self.sequencer.steer(self.time, self._arm)
        elif self._waiting and not self._simulation.busy:
            self._attend()
        return frame

    def _attend(self) -> None:
        """Take the next step toward offering the box to the policy."""
        sequencer, unattended = self.sequencer, self.sequencer.unattended
        assert sequencer.pending is not None
        if unattended is None:
            if self._box.in_sight(self.time):
                sequencer.offer()
            else:
                sequencer.give_up_later_step()
            self._waiting = False
        elif not unattended.permitted:
            self._play_the_operator(unattended.call)
        elif (step := sequencer.next(self.time)) is Next.OFFER:
            sequencer.offer()
            self._waiting = False
        elif step is Next.CALL and sequencer.pending.step > 1:
            self._waiting = False

    def _play_the_operator(self, call: str) -> None:
        """The person answers a call by putting the box back, and gives the go once it is seen."""
        assert self.sequencer.unattended is not None
        if call and not self._answered:
            if not self._simulation.world.operator:
                raise InputError(f"nobody answers the call, as 'world.operator' is false: {call}")
            self._simulation.reset()
            self._answered = True
        elif not self._box.failed_precondition(self.time, STILL_ON_GO, anywhere=True):
            self.sequencer.unattended.permit()
            self._answered = False


class _SimulatedArm:
    """The simulation's arm, as the sequencer's ``StrokePlayer``."""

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
        """Take a frame, and raise ``Fault``, as on a real arm, if the joints do not follow."""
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
