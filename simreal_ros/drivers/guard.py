"""The safety guard. Nothing reaches the arm but through it, whatever a policy sends.

                         fetching        ┌────goal─────▶ pushing ───┐
                           ▲ ▼           │                          ▼
disarmed ─go─▶ homing ─▶ waiting ─go─▶ ready ─trajectory─▶ striking ─▶ waiting ...
   ▲ ▲
   │ └── parking ◀─park── any armed state
   └──clear── stopped ◀─stop, or any fault── any state

An arm of servos is not left under load until it overheats. It parks if it is warm or its operator
does not come, and one that runs unattended waits limp (cooling), gives warning (waking)
and homes again. One that cannot park, or is stopped and so must not be driven, sinks under its own
weight (lowering).
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum

from simreal_ros.common.errors import InputError
from simreal_ros.drivers import motions
from simreal_ros.drivers.arm import Arm, Fault, JointReading
from simreal_ros.drivers.clearance import Clearance
from simreal_ros.drivers.homing import Homing
from simreal_ros.drivers.mover import MotionWatch, Mover
from simreal_ros.drivers.task import Next, Task
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.trajectory import Trajectory

# Seconds.
_GO_LASTS = 30.0
_PARK_WARNING, _UNASKED_WARNING = 2.0, 10.0  # for whoever has a hand near the arm
AWAITS_OPERATOR = 120.0  # under load
_LONGEST_LOWERING, _LONGEST_COOLING = 45.0, 3600.0
_ASLEEP = 5.0  # between two cycles. Planning a stroke takes well under this

_WARM, _COOLED = 10.0, 15.0  # °C below the limit
_BELOW_CUT_OUT = 5.0  # °C: the highest limit, which leaves time to put the arm down
_TOO_WARM, _UNANSWERED = "a servo got too warm", "nobody answered its call"


class State(Enum):
    """The guard's states. Their values are published on ``arm/state``."""

    DISARMED = "disarmed"
    HOMING = "homing"
    WAITING = "waiting"
    FETCHING = "fetching"  # the task steers the arm, to put things back for a trial
    READY = "ready"
    STRIKING = "striking"  # the arm plays a policy's trajectory
    PUSHING = "pushing"  # the task steers the arm, toward a policy's goal
    PARKING = "parking"
    LOWERING = "lowering"
    COOLING = "cooling"
    WAKING = "waking"
    STOPPED = "stopped"


class Guard:
    """The state machine that arms, homes, moves, stops and parks an arm.

    A request that is refused raises InputError, and moves nothing. Each ``now`` is in seconds, on
    one steady clock.

    Args:
        robot: The arm's configuration, which must have a home pose.
        arm: What moves its joints. The caller connects it, and closes it.
        task: Further interlocks, and whose turn it is. By default there are none.

    Attributes:
        reason: Why the arm is stopped. Empty if it is not.

    Raises:
        InputError: The task finds that too little is known of the arm to move it.

    Examples:
        >>> guard = Guard(robot, arm := ServoArm(robot))
        >>> arm.connect()  # from here on, call guard.cycle(now) at the control rate
        >>> guard.go(now)  # the arm takes hold, and moves home
        >>> guard.go(now)  # once it waits there, this allows one motion
        >>> guard.play(trajectory, now)
        >>> guard.park(now)
    """

    def __init__(self, robot: RobotConfig, arm: Arm, task: Task | None = None) -> None:
        self._robot, self.arm, self.task = robot, arm, task or Task()
        self._mover = Mover(robot, arm)
        self._clearance = Clearance(robot, robot.home)
        self.task.check_robot(robot, self._clearance)
        self.homing = Homing(robot, arm, self._mover, self._clearance, self.task)
        self._unattended = self.task.unattended
        self.state = State.DISARMED
        self.heat = Heat(robot.hardware.max_temperature)
        self.reason = ""
        self.relief = Relief()
        self.paused = False
        self._entered = self._cycled = math.inf  # when the state began, and the last cycle
        self._warning = 0.0  # s from then until the arm may begin to park or to sink
        self._trusted = False  # whether a go has allowed a motion since arming
        self._pausing = False  # whether a pause has yet to end the permission to go on

    @property
    def joints(self) -> JointReading | None:
        """The latest reading, if there has been one since the start or the last ``clear``."""
        return self._mover.joints

    @property
    def needs_go(self) -> bool:
        """Whether the next step needs the operator's go."""
        if self._unattended:
            return not self._unattended.permitted
        trusted = self._trusted and self.task.reuses_go
        return not (trusted and not self.must_cool and self.homing.at_home)

    @property
    def _may_move(self) -> bool:
        return self._unattended.permitted if self._unattended else self._trusted

    @property
    def must_cool(self) -> bool:
        """Whether the arm is too warm to go on. A warm arm begins no trial, but finishes one."""
        return self.heat.warm and not self.task.mid_trial

    @property
    def interlock(self) -> str:
        """Why no go is taken now, although nothing is at fault. Mostly empty."""
        if self.paused:
            return "the run is paused"
        warm = self.heat.warm and self.state is State.DISARMED
        return str(self.heat) if warm else self.arm.interlock

    @property
    def about_to_move(self) -> bool:
        """Whether the arm may move without another go."""
        return self.state is State.READY or (self.state is State.WAITING and not self.needs_go)

    def cycle(self, now: float) -> JointReading | None:
        """Runs one control cycle, and returns the joints if they were measured anew.

        Call it at ``hardware.rate``. A fault is not raised: it stops the arm, and sets ``reason``.
        """
        fresh, gap, self._cycled = None, now - self._cycled, now
        try:
            if gap > _ASLEEP and self.state not in (State.DISARMED, State.STOPPED):
                raise Fault(f"this computer stalled, or was suspended, for {gap:.0f} s")
            fresh = self._mover.cycle(now)
            self._advance(now)
        except Fault as fault:
            if self.state not in (State.STOPPED, State.LOWERING):
                self.task.call_operator(str(fault))
                self._stop(str(fault))
            else:
                self._add_reason(str(fault))
        # A fault ends each cycle early for as long as it lasts, and the heat must still be minded.
        self.heat.see(self.arm.temperatures, self.arm.cut_out)
        self.homing.needs_detour &= self.arm.holding or not self.arm.lets_go
        self._relieve(now)
        if self.state is State.LOWERING:
            self._lower(now)
        return fresh

    def step_requested(self) -> None:
        """Call it when the task has been given a new step. That ends the offer of the last."""
        if self.state is State.READY:
            self.state = State.WAITING
        elif self.state is State.STOPPED:
            self.task.give_up_later_step()

    def go(self, now: float) -> None:
        """The operator's go: to take hold and move home, and then to allow one motion.

        If the task runs unattended, that second go allows all that follows. If it does not, and
        the arm is warm, the go parks it.
        """
        self._require(State.DISARMED, State.WAITING)
        if interlock := self.interlock:
            raise InputError(interlock)
        if self.must_cool and not self._unattended:
            self._put_down(now, _PARK_WARNING, _TOO_WARM)
        elif self.state is State.DISARMED or not (self.homing.at_home or self._unattended):
            with self._stopping_on_fault():
                self._go_home()
            self._end_call()
        elif not self.task.has_step or self.task.given_up:
            raise InputError("no trial is waiting to begin")
        elif problem := self._failed_precondition(now):
            raise InputError(problem)
        elif self._unattended:
            self._unattended.permit()
        else:
            self._trusted = True
            self._offer(now)

    def require_ready(self) -> None:
        """Refuses a trajectory or a goal that comes without the go, whatever it holds."""
        try:
            self._require(State.READY)
        except InputError as error:
            problem = f"no {self.task.motion_name} has the operator's go ({error})"
            self.refuse(problem)
            raise InputError(problem) from error

    def play(self, trajectory: Trajectory, now: float, at_once: bool = True) -> None:
        """Starts a policy's trajectory, or refuses the whole of it.

        It must have the go, and keep to the URDF's limits, clear of the table, below the tool's
        speed limit and within the limits that only the arm knows. One that takes long to check
        should not start ``at_once``, but with the next cycle, since ``now`` will be out of date.
        """
        with self._accepting(now):
            motion = trajectory.executed_by(self._robot.chain, self._mover.positions)
            self._clearance.check_low_motion(motion, self.task.motion_name)
            motions.check_tool_speed(self._robot, motion)
            self.arm.check(motion)
            watch = self.task.watch(self._robot, self._clearance, motion)
        self.state = State.STRIKING
        if at_once:
            self._mover.start(watch, now)
        else:
            self._mover.start_next_cycle(watch)

    def let_task_steer(self, begin: Callable[[], None], now: float) -> None:
        """Spends the go on the task's own strokes, unless ``begin`` raises InputError."""
        with self._accepting(now):
            begin()
        self.state = State.PUSHING

    def refuse(self, problem: str) -> None:
        """Ends the step on offer without a motion. One that is under way is not affected."""
        if self.state not in (State.STRIKING, State.PUSHING):
            self.task.conclude(problem)
        if self.state is State.READY:
            self.state = State.WAITING

    def stop(self, reason: str) -> None:
        """The operator's stop. It holds the arm where it is until ``clear``, or until it is hot."""
        self.relief.forbidden |= self.state is State.LOWERING and self.heat.hot
        self._stop(reason)
        self._end_call()

    def pause(self, paused: bool = True) -> None:
        """Withdraws a motion that is not yet committed. Any other, and any steering, is finished.

        Whoever has paused the run does not expect a motion when it resumes, so that needs a go.
        """
        self.paused, self._pausing = paused, self._pausing or paused
        self._end_call()

    def clear(self) -> None:
        """Lifts a stop if the arm is sound. It then stays where it is, and needs a new go."""
        self._require(State.STOPPED)
        self._end_call()
        with self._stopping_on_fault():
            self.arm.connect()
        self.state, self.reason, self._mover.joints = State.DISARMED, "", None
        self.relief = Relief()

    def park(self, now: float) -> None:
        """Goes back to where the arm lay limp, and lets go. Knowing no such place, it sinks."""
        if self.state is State.STOPPED:
            raise InputError("the arm is stopped, so it does not move until you give `clear`")
        if self.state is State.DISARMED:
            if not self.arm.holding:
                raise InputError("the arm is disarmed, so it does not move")
            with self._stopping_on_fault():
                self.homing.take_hold()
        self.task.withdraw(reason := "the arm was told to park")
        if self.state in (State.PARKING, State.LOWERING):
            return
        self._halt(reason)
        if self.arm.lets_go and self.state not in (State.COOLING, State.WAKING):
            self._put_down(now, _PARK_WARNING)
        else:
            self.state = State.DISARMED

    def release(self) -> None:
        """Lets go on the spot, for an operator who is supporting the arm."""
        self._require(State.STOPPED, State.DISARMED)
        self.arm.release()

    def _failed_precondition(self, now: float, unasked: bool = False) -> str:
        """Why the arm must not set out. Empty if it may."""
        of_the_task = self.task.failed_precondition(now, unasked)
        return self.interlock or of_the_task

    def _advance(self, now: float) -> None:
        mover, elapsed = self._mover, now - self._entered
        if interlock := self.arm.interlock:
            self.task.call_operator(interlock)
            self._end_permission()
        if self._pausing and self.state not in (State.FETCHING, State.PUSHING):
            self._pausing = False
            self._end_permission()
        match self.state:
            case State.WAITING:
                self._begin_unasked(now)
            case State.READY:
                if elapsed > _GO_LASTS or self._failed_precondition(now) or not self._may_move:
                    self.state = State.WAITING
            case State.FETCHING | State.PUSHING:
                mover.arrive(now)
                self.homing.needs_detour = True
                if self.task.steer(now, mover):
                    self.state, self.homing.needs_detour = State.WAITING, not self.homing.at_home
            case State.STRIKING if mover.watch and now - mover.since < mover.watch.commits_at:
                if problem := self._failed_precondition(now):
                    self._halt(problem)
                    self.state = State.WAITING
                    self.task.call_operator(
                        f"the {self.task.motion_name} was called off: {problem}"
                    )
            case State.PARKING if not mover.watch:
                if elapsed > self._warning:
                    self.homing.park(now)
            case State.COOLING | State.WAKING:
                self._cool(now)
            case _:
                if watch := mover.arrive(now):
                    self._arrive(watch, now)

    def _begin_unasked(self, now: float) -> None:
        if self._unattended and self._unattended.call:
            self.task.give_up_later_step()  # whoever answers the call may move things
        if not self.task.has_step or self.needs_go:
            return
        if self._unattended is None:
            if not self._failed_precondition(now, unasked=True):
                self._offer(now)
        elif self.must_cool:
            self._put_down(now, _PARK_WARNING, _TOO_WARM)
        elif (step := self.task.next(now)) is Next.FETCH:
            self.state = State.FETCHING
        elif step is Next.OFFER:
            self._offer(now)

    def _arrive(self, watch: MotionWatch, now: float) -> None:
        self.homing.needs_detour = False
        self.homing.due = self.state is State.STRIKING and self.task.leaves_home
        if self.state is State.STRIKING:
            self.task.conclude_motion(watch.problem)
        if self.state is not State.PARKING:
            self.state = State.WAITING
        elif self._mover.sets_down:
            self._let_go(now)

    def _go_home(self) -> None:
        self.task.check_arm(self.arm)
        way = self.homing.way_home()
        self.homing.take_hold()
        self.state, self.relief, self._trusted = State.HOMING, Relief(), False
        self._mover.start_next_cycle(way)

    def _relieve(self, now: float) -> None:
        """Takes the load off an arm that is hot, or whose operator does not come."""
        driven = self.state not in (State.STOPPED, State.DISARMED)
        going_limp = self.state in (State.PARKING, State.LOWERING)
        called = bool(self._unattended and self._unattended.call)
        if going_limp or not (self.arm.holding and self.arm.answers):
            self.relief.cancel()
        elif self.heat.hot:
            self.relief.within(0.0 if driven else _UNASKED_WARNING, now)
        elif called or (self.heat.warm and self.state is State.WAITING):
            self.relief.within(AWAITS_OPERATOR, now)
        else:
            self.relief.cancel()
        if now >= self.relief.due:
            why = str(self.heat) if self.heat.warm else _UNANSWERED
            self.task.call_operator(why)
            self._halt(why)
            self.task.withdraw(why)
            self.task.give_up_later_step()
            self._put_down(now, _UNASKED_WARNING, _TOO_WARM if self.heat.warm else why, driven)

    def _put_down(self, now: float, warning: float, why: str = "", driven: bool = True) -> None:
        """Has a halted arm go limp, after so many seconds of ``warning``."""
        parks = driven and self.homing.rest is not None
        self._enter(State.PARKING if parks else State.LOWERING, now)
        self._warning, self.relief.reason = warning, why

    def _lower(self, now: float) -> None:
        """An arm may come to a balance in the air. It then has no load, and keeps its torque."""
        arm, elapsed, sunk_to = self.arm, now - self._entered - self._warning, self.arm.sunk_to
        if arm.holding and arm.answers and sunk_to is None and elapsed < _LONGEST_LOWERING:
            if elapsed > 0:
                arm.lower()
            return
        arm.hold()
        if not arm.holding:  # it has lost its power on the way
            self.relief.reason = ""
        with suppress(Fault):  # a servo that cannot be released has been named for its silence
            if not arm.holding or (sunk_to is not None and self._clearance.lies(sunk_to)):
                self._let_go(now)
        if self.state is State.LOWERING:
            self.task.call_operator(f"the arm has found nowhere to lie, and {self.heat}")
            self.state = State.STOPPED if self.reason else State.DISARMED

    def _let_go(self, now: float) -> None:
        self.arm.release()
        if self.reason:
            self.state = State.STOPPED
        elif self._unattended and self._unattended.permitted:
            self._enter(State.COOLING, now)
            self.homing.let_go_at = self._mover.positions
        else:
            self.state = State.DISARMED

    def _cool(self, now: float) -> None:
        """The arm takes hold again by itself only if nobody seems to have been at the desk."""
        assert self._unattended is not None
        elapsed = now - self._entered
        if not self._unattended.permitted:
            self.state = State.DISARMED
        elif self.homing.was_moved:
            self.task.call_operator("the arm was moved while it lay limp")
        elif self.state is State.COOLING:
            if not self.heat.warm:
                self._enter(State.WAKING, now)
            elif elapsed > _LONGEST_COOLING:
                self.task.call_operator(f"after an hour, {self.heat}")
        elif self._unattended.next(now) in (Next.FETCH, Next.OFFER) and elapsed > _UNASKED_WARNING:
            try:
                self._go_home()
            except InputError as error:
                raise Fault(str(error)) from error

    def _stop(self, reason: str) -> None:
        """A later step that is waiting is given up."""
        if self.state is State.WAITING:
            self.task.give_up_later_step()
        self._halt(reason)
        self.task.withdraw(reason)
        self.state = State.STOPPED
        self._add_reason(reason)

    def _enter(self, state: State, now: float) -> None:
        self.state, self._entered = state, now

    def _add_reason(self, reason: str) -> None:
        if reason[:30] not in self.reason and len(self.reason) < 400:
            self.reason += f"; and {reason}" if self.reason else reason

    def _end_call(self) -> None:
        if self._unattended:
            self._unattended.call = ""

    def _end_permission(self) -> None:
        self._trusted = False
        if self._unattended:
            self._unattended.withdraw()

    def _offer(self, now: float) -> None:
        self._enter(State.READY, now)
        self.task.offer()

    def _halt(self, reason: str) -> None:
        self._mover.halt()
        if self.state is State.STRIKING:
            self.task.conclude(reason)

    def _require(self, *states: State) -> None:
        if self.state not in states:
            reason = f": {self.reason}" if self.reason else ""
            raise InputError(f"the arm is {self.state.value}{reason}")

    @contextmanager
    def _accepting(self, now: float) -> Iterator[None]:
        """For the checks of what a policy has sent. If one fails, its step ends."""
        self.require_ready()
        try:
            if problem := self._failed_precondition(now):
                raise InputError(problem)
            yield
        except InputError as error:
            self.refuse(str(error))
            raise

    @contextmanager
    def _stopping_on_fault(self) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            self._stop(str(fault))
            raise


class Heat:
    """A thermostat on the warmest servo.

    It is ``warm`` from 10 °C below ``limit`` until it has cooled by 5 °C, and ``hot`` above
    ``limit``.
    """

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.warm = self.hot = False
        self._joint, self._degrees = "", 0.0

    def see(self, temperatures: Mapping[str, float], cut_out: float) -> None:
        """Takes each joint's servo's temperature, and that at which one drops its load, in °C."""
        self.limit = min(self.limit, cut_out - _BELOW_CUT_OUT)
        if temperatures:
            self._joint, self._degrees = max(temperatures.items(), key=lambda item: item[1])
            self.warm = self._degrees > self.limit - (_COOLED if self.warm else _WARM)
            self.hot = self._degrees > self.limit

    def __str__(self) -> str:
        return (
            f"the servo of '{self._joint}' is at {self._degrees:g} °C, and must cool to "
            f"{self.limit - _COOLED:g} °C"
        )


@dataclass
class Relief:
    """When an arm that holds a load will be put down, although nobody has asked for that.

    ``reason`` is why it last was. An operator who stops a hot arm's sinking has ``forbidden`` it.
    """

    due: float = math.inf
    reason: str = ""
    forbidden: bool = False

    def within(self, seconds: float, now: float) -> None:
        """Brings it forward to at most so many seconds from now, unless it is forbidden."""
        self.due = math.inf if self.forbidden else min(self.due, now + seconds)

    def cancel(self) -> None:
        """Calls it off."""
        self.due = math.inf
