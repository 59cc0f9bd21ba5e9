"""The driver node: a real or emulated arm behind the safety guard, on topics and services."""

import posixpath
import time
from collections.abc import Callable
from dataclasses import replace

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from rclpy.executors import Executor
from rclpy.serialization import deserialize_message
from std_msgs.msg import String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.drivers import operator, readiness
from simreal_ros.drivers.arm import Arm
from simreal_ros.drivers.guard import State
from simreal_ros.drivers.servo.arm import ServoArm
from simreal_ros.pushing.planning import preflight
from simreal_ros.pushing.records.push import TrialRequest
from simreal_ros.pushing.trials.box_watch import BoxWatch
from simreal_ros.pushing.trials.guard import BoxGuard
from simreal_ros.pushing.trials.slow_push import alignment_warning
from simreal_ros.ros.bringup import isolation
from simreal_ros.ros.support import box_messages, frames, messages, topics, trial_topics
from simreal_ros.ros.support.box_node import BoxNode
from simreal_ros.ros.support.clocks import SteadyClock
from simreal_ros.ros.support.controller import ControllerLink
from simreal_ros.ros.support.node import TICK
from simreal_ros.ros.support.trial_topics import TrialEventPublisher, alarm_of

_PROMPT_PERIOD = 1.5  # s between instructions that differ only in detail
_FOR_CALLBACKS = 0.003  # s
_STOP_WITHIN = 2.0  # s, at the end of the run
_DISCOVERY = 2.0  # s for a controller's topics to be found, before the operator hears of it
_CLOCK_STOPPED = 1.0  # s
_MOVING = (State.HOMING, State.FETCHING, State.READY, State.STRIKING, State.PUSHING)


class DriverNode(BoxNode):
    """Runs the guard's cycle at ``hardware.rate``, on a servo bus or a ros2_control controller.

    It takes the policy's trajectories and goals, the box's poses and the operator's ``arm/*``
    services. It publishes the guard's state, the operator's prompt and how each step ended.
    """

    def __init__(self) -> None:
        super().__init__("driver")
        self._own_servos = not self.parameter(
            "ros2_control", False, "Whether to drive `hardware.controller` instead of a servo bus"
        )
        watch = self.parameter("watch_box", True, "Whether `box/pose` must show the box in place")
        corrects = self.parameter("corrects", False, "Whether to push the box to each `box/goal`")
        fetches = self.options.reset == "arm"
        self._time = SteadyClock(self)
        if self._own_servos and self._time.simulated:
            raise InputError("servos on a bus cannot follow 'use_sim_time'")
        self._link = None if self._own_servos else ControllerLink(self, self._time)
        self._arm: Arm = self._link.arm if self._link else ServoArm(self.rig)
        self._box = BoxWatch(self.rig) if watch else None
        self._guard = BoxGuard(self.rig, self._arm, self._box, fetches, corrects)
        self._unattended = self._guard.task.unattended
        self._connected = self._closing = False
        self._next_cycle = self._next_prompt = self._first_try = 0.0
        self._announced: tuple[State | None, str] = None, ""
        self._announced_reason = ""
        self._last_figures: Document = {}

        self._joints = self.advertise(topics.JOINTS) if self._own_servos else None
        self._trial_events = TrialEventPublisher(self, executes=True, fetches=fetches)
        self._prompt, self._state = self.advertise(topics.PROMPT), self.advertise(topics.ARM_STATE)
        self.listen(topics.TRAJECTORY, self._on_trajectory, raw=True)
        if corrects:
            self.listen(topics.GOAL, self._on_goal)
        self.listen(topics.DIAGNOSTICS, self._on_report)
        if (fetches or corrects) and (lack := alignment_warning(self.rig)):
            self.get_logger().warning(lack)
        trial_topics.listen_requests(self, self._on_reset)
        if self._box:
            newest = replace(topics.POSE, depth=3)
            self.listen(newest, frames.ArmPoseFilter(self, newest, self._on_pose).add)
        self._serve("go", lambda: self._guard.go(self._time()))
        self._serve("stop", lambda: self._guard.stop("the operator stopped the arm"))
        self._serve("clear", self._guard.clear)
        self._serve("park", lambda: self._guard.park(self._time()))
        self._serve("release", self._guard.release)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        figures = {"holding": self._arm.holding, **self._arm.figures(), **self._last_figures}
        if self._unattended:
            figures |= self._unattended.figures()
        return self._guard.state.value, figures

    def alarm(self) -> tuple[bytes, str] | None:
        if self._guard.state is State.STOPPED:
            return DiagnosticStatus.ERROR, f"stopped: {self._guard.reason}"
        warm = (DiagnosticStatus.WARN, str(self._guard.heat)) if self._guard.heat.warm else None
        return alarm_of(self._unattended) or warm

    def tick(self) -> None:
        if self._link:
            self._link.tick()
        if self._time.standing > _CLOCK_STOPPED and self._guard.state in _MOVING:
            self._guard.stop("/clock stands still, so the arm's motion cannot be watched")

    def work(self) -> float:
        super().work()
        if not (self._connected or self._connect()):
            return TICK
        return self._cycle_when_due()

    def close(self, executor: Executor) -> None:
        """Parks, with the stop service still answering, and waits until a brake has worked."""
        guard, self._closing = self._guard, True
        try:
            if guard.state not in (State.STOPPED, State.DISARMED):
                if self._arm.holding:
                    self.get_logger().info("parking the arm")
                guard.park(self._time())
            while guard.state in (State.PARKING, State.LOWERING):
                executor.spin_once(timeout_sec=self._cycle_when_due())
            self._announce(time.monotonic())
            deadline = time.monotonic() + _STOP_WITHIN
            while self._arm.stopping and time.monotonic() < deadline:
                executor.spin_once(timeout_sec=self._cycle_when_due())
        finally:
            self._bid_farewell()

    def _bid_farewell(self) -> None:
        """The terminal and the live page get the same last word on the arm."""
        farewell, at_risk = operator.farewell(self._guard), self._arm.holding or self._arm.stopping
        self._last_figures = {"farewell": farewell, "at_risk": at_risk} if self._connected else {}
        self._arm.hold()
        self._arm.close()
        if at_risk:
            self.get_logger().warning(farewell)

    def _connect(self) -> bool:
        """An arm that cannot be reached at the start ends the run, with the reason.

        A controller may be starting in the same launch, so it is waited for.
        """
        if not self.health.graph_is_up:
            return False
        if not self._first_try:
            if not (self._own_servos and isolation.is_emulated(self.rig.hardware.port)):
                readiness.check_alignment(
                    self.rig, self._own_servos
                )  # a launcher has, but there may be none
                preflight.check_for_real_arm(self.rig)
            self._first_try = time.monotonic()
        try:
            if self._time.simulated and not self._time():
                raise InputError("'use_sim_time' is set, and nothing publishes /clock")
            self._arm.connect()
            if self._link and self._link.awaits_description:
                return False
        except InputError as error:
            waited, patience = time.monotonic() - self._first_try, 2 * self.options.peer_timeout
            if not self._link or self._link.arm.mismatch or waited > patience:
                raise
            if waited > _DISCOVERY:
                self.health.complain(f"waiting {patience} s for the arm: {error}")
            return False
        for limitation in (self._link.limitation, self._link.uncompared) if self._link else ():
            if limitation:
                self.get_logger().warning(limitation)
        if isinstance(self._arm, ServoArm):
            self._arm.check_supply()
        self._connected = True
        return True

    def _cycle_when_due(self) -> float:
        """Runs a control cycle if one is due, and returns the seconds until the next."""
        now, period = time.monotonic(), 1 / self.rig.hardware.rate
        if now >= self._next_cycle:
            late = now - self._next_cycle > period
            self._next_cycle = (now if late else self._next_cycle) + period
            if (joints := self._guard.cycle(self._time())) and self._joints:
                self._joints.publish(
                    messages.joint_state(self.now(), self.rig.chain.names, *joints)
                )
            self._announce(now)
            # On a slow bus, the stop service and the box's poses must still get their turn.
            self._next_cycle = max(self._next_cycle, time.monotonic() + _FOR_CALLBACKS)
        return max(self._next_cycle - time.monotonic(), 0.0)

    def _announce(self, now: float) -> None:
        """Publishes the trial's events, and the state and the prompt if they have changed."""
        guard = self._guard
        while guard.events:
            self._trial_events.publish(guard.events.popleft(), self.now())
        state = State.READY if guard.about_to_move else guard.state
        changed = state is not self._announced[0]
        if changed:
            self._state.publish(String(data=state.value))
        if guard.reason not in ("", self._announced_reason):
            changed = True
            self.health.complain(f"stopped: {guard.reason}")
        self._announced_reason = guard.reason
        if changed or now >= self._next_prompt:
            instruction = operator.instruction(guard, self._time())
            if instruction != self._announced[1] and not (
                self._closing and state is State.DISARMED
            ):
                self._next_prompt = now + _PROMPT_PERIOD
                self._prompt.publish(String(data=instruction))
            self._announced = state, instruction

    def _on_trajectory(self, data: bytes) -> None:
        self._guard.require_ready()  # first: decoding a long trajectory would delay a stop
        try:
            trajectory = messages.to_trajectory(deserialize_message(data, JointTrajectory))
        except InputError as error:
            self._guard.refuse(str(error))
            raise
        # Cycles count from the strike's start, so that every strike is sampled alike.
        self._next_cycle = time.monotonic()
        self._guard.play(trajectory, self._time())

    def _on_goal(self, message: PoseStamped) -> None:
        try:
            goal = box_messages.to_goal(message)
        except InputError as error:
            self._guard.refuse(str(error))
            raise
        self._guard.push(goal, self._time())

    def _on_report(self, message: DiagnosticArray) -> None:
        """The run's orchestrator says here whether it is paused."""
        orchestrator = posixpath.join(self.get_namespace(), "trials")
        for entry in (entry for entry in message.status if entry.name == orchestrator):
            paused = any(item.key == "paused" and item.value != "no" for item in entry.values)
            if paused != self._guard.paused:
                self._guard.pause(paused)
                self._next_prompt = 0.0

    def _on_reset(self, request: TrialRequest) -> None:
        self._guard.request(request)
        self._next_prompt = 0.0

    def _on_pose(self, message: PoseStamped) -> None:
        assert self._box is not None
        age = (self.now() - self.stamp_of(message)) * 1e-9
        self._box.see(
            self._time() - age, *box_messages.to_pose(message), age, box_messages.lean_of(message)
        )

    def _serve(self, name: str, action: Callable[[], None]) -> None:
        def answer(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                if not self._connected and name != "stop":
                    raise InputError("the arm is not connected yet")
                action()
                response.success, response.message = True, self._guard.state.value
            except InputError as error:
                response.success, response.message = False, str(error)
            return response

        self.create_service(Trigger, f"arm/{name}", answer)


NODE = DriverNode
