"""The driver node: a real or emulated arm behind the safety guard, on topics and services."""

import inspect
import time
from collections.abc import Callable
from pkgutil import resolve_name

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.executors import Executor
from std_msgs.msg import String
from std_srvs.srv import Trigger

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.drivers import operator
from simreal_ros.drivers.guard import State
from simreal_ros.drivers.servo.arm import ServoArm
from simreal_ros.ros.support import messages, topics
from simreal_ros.ros.support.driver_job import DriverJob
from simreal_ros.ros.support.node import TICK, GraphNode

_JOBS = {
    "box": "simreal_ros.ros.support.box_job:BoxJob",
    "record": "simreal_ros.ros.support.record_job:RecordJob",
}
_PROMPT_PERIOD = 1.5  # s between instructions that differ only in detail
_FOR_CALLBACKS = 0.003  # s
_STOP_WITHIN = 2.0  # s, at the end of the run
_DISCOVERY = 2.0  # s for a controller's topics to be found, before the operator hears of it
_CLOCK_STOPPED = 1.0  # s
_MOVING = (State.HOMING, State.FETCHING, State.READY, State.STRIKING, State.PUSHING)


class DriverNode(GraphNode):
    """Runs the guard's cycle at ``hardware.rate``, on a servo bus or a ros2_control controller.

    It takes the operator's ``arm/*`` services, and publishes the guard's state and the operator's
    prompt. Its ``DriverJob`` brings the robot, and the motions that it is to make.
    """

    def __init__(self) -> None:
        super().__init__("driver")
        name = self.parameter("job", "box", f"What the arm is used for: {' or '.join(_JOBS)}")
        if name not in _JOBS:
            raise InputError(f"the parameter 'job' is '{name}', and must be {' or '.join(_JOBS)}")
        job: DriverJob = resolve_name(_JOBS[name])(self)
        self._job, self._robot, self._time = job, job.robot, job.time
        self._link, self._arm, self._guard = job.link, job.arm, job.guard
        self.hardware_id = job.robot.name
        self._connected = self._closing = False
        self._next_cycle = self._next_prompt = self._first_try = 0.0
        self._announced: tuple[State | None, str] = None, ""
        self._announced_reason = ""
        self._last_figures: Document = {}
        job.cycle_now, job.prompt_now = self._cycle_now, self._prompt_now

        self._joints = None if self._link else self.advertise(topics.JOINTS)
        self._prompt, self._state = self.advertise(topics.PROMPT), self.advertise(topics.ARM_STATE)
        self._serve("go", lambda: self._guard.go(self._time()))
        self._serve("stop", lambda: self._guard.stop("the operator stopped the arm"))
        self._serve("clear", self._guard.clear)
        self._serve("park", lambda: self._guard.park(self._time()))
        self._serve("release", self._guard.release)
        # rclpy's first log line would do this, for 50 ms and perhaps in the middle of a brake.
        inspect.stack()
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        figures = {"holding": self._arm.holding, **self._arm.figures(), **self._last_figures}
        return self._guard.state.value, figures | self._job.figures()

    def alarm(self) -> tuple[bytes, str] | None:
        if self._guard.state is State.STOPPED:
            return DiagnosticStatus.ERROR, f"stopped: {self._guard.reason}"
        warm = (DiagnosticStatus.WARN, str(self._guard.heat)) if self._guard.heat.warm else None
        return self._job.alarm() or warm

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
            self._job.check_before_connecting()
            self._first_try = time.monotonic()
        try:
            if self._time.simulated and not self._time():
                raise InputError("'use_sim_time' is set, and nothing publishes /clock")
            self._arm.connect()
            if self._link and self._link.awaits_description:
                return False
        except InputError as error:
            waited, patience = time.monotonic() - self._first_try, 2 * self.peer_timeout
            if not self._link or self._link.arm.mismatch or waited > patience:
                raise
            if waited > _DISCOVERY:
                self.health.complain(f"waiting {patience} s for the arm: {error}")
            return False
        for limitation in filter(None, self._job.limitations()):
            self.get_logger().warning(limitation)
        if isinstance(self._arm, ServoArm):
            self._arm.check_supply()
        self._connected = True
        return True

    def _cycle_when_due(self) -> float:
        """Runs a control cycle if one is due, and returns the seconds until the next."""
        now, period = time.monotonic(), 1 / self._robot.hardware.rate
        if now >= self._next_cycle:
            late = now - self._next_cycle > period
            self._next_cycle = (now if late else self._next_cycle) + period
            joints, stamp = self._guard.cycle(self._time()), self.now()
            if joints and self._joints:
                self._joints.publish(messages.joint_state(stamp, self._robot.chain.names, *joints))
            self._job.cycled(stamp)
            self._announce(now)
            # On a slow bus, the stop service and the job's topics must still get their turn.
            self._next_cycle = max(self._next_cycle, time.monotonic() + _FOR_CALLBACKS)
        return max(self._next_cycle - time.monotonic(), 0.0)

    def _announce(self, now: float) -> None:
        """Publishes the job's events, and the state and the prompt if they have changed."""
        guard = self._guard
        self._job.announce()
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

    def _cycle_now(self) -> None:
        self._next_cycle = time.monotonic()

    def _prompt_now(self) -> None:
        self._next_prompt = 0.0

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
