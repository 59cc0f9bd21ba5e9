"""The safety guard. Nothing reaches the arm but through it, whatever a policy sends.

                         fetching        ┌────goal─────▶ pushing ───┐
                           ▲ ▼           │                          ▼
disarmed ─go─▶ homing ─▶ waiting ─go─▶ ready ─trajectory─▶ striking ─▶ waiting ...
   ▲ ▲
   │ └── parking ◀─park── any armed state
   └──clear── stopped ◀─stop, or any fault── any state

An arm of servos is not left under load until it overheats. It parks if it is warm or its operator
does not come, and one that runs unattended waits limp (cooling) and then homes again. One that
cannot park, or is stopped and so must not be driven, sinks under its own weight (lowering).
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum

import numpy as np

from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.hardware import motions
from simreal_ros.hardware.arm import Arm, Fault, Joints
from simreal_ros.hardware.box_watch import STILL_ON_GO, STILL_UNASKED, BoxWatch
from simreal_ros.hardware.heat import Heat
from simreal_ros.hardware.homing import Homing
from simreal_ros.hardware.motion_watch import MotionWatch
from simreal_ros.hardware.mover import Mover
from simreal_ros.hardware.turns import Turns
from simreal_ros.hardware.unattended import Next
from simreal_ros.records.push import Cue
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.task.pushing.goal import Goal

# Seconds.
_GO_LASTS = 30.0
_PARK_WARNING, _UNASKED_WARNING = 2.0, 10.0  # for whoever has a hand near the box
AWAITS_OPERATOR = 120.0  # under load
_LONGEST_LOWERING, _LONGEST_COOLING = 30.0, 3600.0
_ASLEEP = 5.0  # between two cycles. Planning a stroke takes well under this


class State(Enum):
    DISARMED = "disarmed"
    HOMING = "homing"
    WAITING = "waiting"
    FETCHING = "fetching"
    READY = "ready"
    STRIKING = "striking"
    PUSHING = "pushing"
    PARKING = "parking"
    LOWERING = "lowering"
    COOLING = "cooling"
    STOPPED = "stopped"


class Guard:
    """A request that is refused raises InputError, and moves nothing.

    ``box`` is None where there is no camera; the operator's go then vouches for the box each time.
    With one, the arm may put the box back (``fetches``), and take a policy's goals (``corrects``).
    """

    def __init__(
        self,
        rig: Rig,
        arm: Arm,
        box: BoxWatch | None,
        fetches: bool = False,
        corrects: bool = False,
    ) -> None:
        self._rig, self.arm, self.box = rig, arm, box
        self._mover = Mover(rig, arm)
        self.homing = Homing(rig, arm, self._mover, box)
        self._clearance = self.homing.clearance
        self.turns = Turns(rig, box, self._clearance, fetches, corrects)
        self.events, self._unattended = self.turns.events, self.turns.unattended
        self.state = State.DISARMED
        self.heat = Heat(rig.hardware.max_temperature)
        self.reason = ""  # why it stopped
        self.relief = ""  # why it goes limp, or has, if nobody asked for that
        self.paused = False
        self._due = math.inf  # when a go or cooling has lasted too long, or a warning is over
        self._cycled = self._relief_due = math.inf
        self._let_go_at = np.empty(0)
        self._trusted = False  # whether a go has allowed a strike since arming
        self._pausing = False  # whether a pause has yet to end the permission to go on
        self._lowered = False  # since arming. It is tried once, so that a stop can forbid it

    @property
    def joints(self) -> Joints | None:
        return self._mover.joints

    @property
    def needs_go(self) -> bool:
        """Whether the next strike does."""
        if self._unattended:
            return not self._unattended.permitted
        cue, trusted = self.turns.cue, self._trusted and self._rig.hardware.confirm == "first"
        first_step = cue and cue.step == 1 and not self.must_cool
        return not (trusted and self.box and first_step and self.homing.at_home)

    @property
    def _may_strike(self) -> bool:
        return self._unattended.permitted if self._unattended else self._trusted

    @property
    def must_cool(self) -> bool:
        """A warm arm begins no trial, but finishes one."""
        return self.heat.warm and not (self.turns.cue and self.turns.cue.step > 1)

    @property
    def hindrance(self) -> str:
        """Why no go is taken now, although nothing is at fault. Mostly empty."""
        if self.paused:
            return "the run is paused"
        warm = self.heat.warm and self.state is State.DISARMED
        return str(self.heat) if warm else self.arm.hindrance

    @property
    def about_to_strike(self) -> bool:
        """Whether the arm may move without another go."""
        return self.state is State.READY or (self.state is State.WAITING and not self.needs_go)

    def objection(self, now: float, still_for: float = STILL_ON_GO) -> str:
        """Why the arm must not set out. One that is to fetch the box takes it anywhere."""
        anywhere = bool(self._unattended and self._unattended.is_to_fetch)
        box = self.box.objection(now, still_for, anywhere) if self.box else ""
        return self.hindrance or box

    def cycle(self, now: float) -> Joints | None:
        """Call at the control rate. Returns the joints if they were measured anew."""
        fresh, gap, self._cycled = None, now - self._cycled, now
        try:
            if gap > _ASLEEP and self.state not in (State.DISARMED, State.STOPPED):
                raise Fault(f"this computer stalled, or was suspended, for {gap:.0f} s")
            fresh = self._mover.cycle(now)
            self._advance(now)
        except Fault as fault:
            if self.state not in (State.STOPPED, State.LOWERING):
                self.turns.call_operator(str(fault))
                self._stop(str(fault))
            else:
                self._add_reason(str(fault))
        self.heat.see(self.arm.temperatures)
        self._relieve(now)
        return fresh

    def request(self, cue: Cue) -> None:
        """A trial is to begin, or to go on with its next step."""
        self.turns.request(cue)
        if self.state is State.READY:
            self.state = State.WAITING
        elif self.state is State.STOPPED:
            self.turns.give_up_later_step()

    def go(self, now: float) -> None:
        """The operator's go: to take hold and move home, and then to allow one strike.

        If the arm fetches the box, that second go allows all that follows. If it does not, and is
        warm, the go parks it.
        """
        self._require(State.DISARMED, State.WAITING)
        if hindrance := self.hindrance:
            raise InputError(hindrance)
        if self.must_cool and not self._unattended:
            self._put_down(now + _PARK_WARNING, str(self.heat))
        elif self.state is State.DISARMED or not (self.homing.at_home or self._unattended):
            with self._stopping_on_fault():
                self._go_home()
            self._end_call()
        elif self.turns.cue is None or self.turns.given_up:
            raise InputError("no trial is waiting to begin")
        elif objection := self.objection(now):
            raise InputError(objection)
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
            problem = f"no strike has the operator's go ({error})"
            self.refuse(problem)
            raise InputError(problem) from error

    def strike(self, trajectory: Trajectory, now: float) -> None:
        """Starts a policy's trajectory, or refuses the whole of it."""
        with self._accepting(now):
            motion = trajectory.executed_by(self._rig.chain, self._mover.positions)
            self._clearance.check_low_motion(motion, "strike")
            motions.check_tool_speed(self._rig, motion)
            self.arm.check(motion)
        self.state = State.STRIKING
        self._mover.start(MotionWatch(self._rig, self._clearance, motion, strikes=True), now)

    def push(self, goal: Goal, now: float) -> None:
        """Starts to push the box slowly to a policy's goal."""
        with self._accepting(now):
            self.turns.push(goal, now)
        self.state = State.PUSHING

    def refuse(self, problem: str) -> None:
        """Ends the step on offer without a strike. One that is under way is not affected."""
        if self.state not in (State.STRIKING, State.PUSHING):
            self.turns.conclude(problem)
        if self.state is State.READY:
            self.state = State.WAITING

    def stop(self, reason: str) -> None:
        """The operator's stop. It holds the arm where it is until ``clear``, or until it is hot."""
        self._stop(reason)
        self._end_call()

    def pause(self, paused: bool = True) -> None:
        """Withdraws a strike whose swing has not begun. A swing or a slow push is finished.

        Whoever has paused the run does not expect a strike when it resumes, so that needs a go.
        """
        self.paused, self._pausing = paused, self._pausing or paused

    def clear(self) -> None:
        """Lifts a stop if the arm is sound. It then stays where it is, and needs a new go."""
        self._require(State.STOPPED)
        with self._stopping_on_fault():
            self.arm.connect()
        self.state, self.reason, self._mover.joints = State.DISARMED, "", None
        self._lowered, self._relief_due = False, math.inf
        self._end_call()

    def park(self, now: float) -> None:
        """Goes back to where the arm lay limp, and lets go. Knowing no such place, it sinks."""
        if self.state is State.STOPPED:
            raise InputError("the arm is stopped, so it does not move until you give `clear`")
        if self.state is State.DISARMED:
            if not self.arm.holding:
                raise InputError("the arm is disarmed, so it does not move")
            with self._stopping_on_fault():
                self.homing.take_hold()
        self.turns.withdraw(reason := "the arm was told to park")
        if self.state not in (State.PARKING, State.LOWERING):
            self._halt(reason)
            self._put_down(now + _PARK_WARNING)

    def release(self) -> None:
        """Lets go on the spot, for an operator who is supporting the arm."""
        self._require(State.STOPPED, State.DISARMED)
        self.homing.beside_the_box = False
        self.arm.release()

    def _advance(self, now: float) -> None:
        mover = self._mover
        if hindrance := self.arm.hindrance:
            self.turns.call_operator(hindrance)
            self._end_permission()
        if self._pausing and self.state not in (State.FETCHING, State.PUSHING):
            self._pausing = False
            self._end_permission()
        if self.state is State.WAITING:
            self._begin_unasked(now)
        elif self.state is State.READY:
            if now > self._due or self.objection(now) or not self._may_strike:
                self.state = State.WAITING
        elif self.state in (State.FETCHING, State.PUSHING):
            mover.arrive(now)
            self.homing.beside_the_box = True
            if self.turns.push_on(now, mover):
                self.state, self.homing.beside_the_box = State.WAITING, not self.homing.at_home
        elif mover.watch and now - mover.since < mover.watch.swings_at:
            if objection := self.objection(now):
                self._halt(objection)
                self.state = State.WAITING
                self.turns.call_operator(f"the strike was called off: {objection}")
        elif self.state is State.PARKING and not mover.watch:
            if now > self._due:
                self.homing.park(now)
        elif self.state is State.COOLING:
            self._cool(now)
        elif watch := mover.arrive(now):
            self._arrive(watch, now)

    def _begin_unasked(self, now: float) -> None:
        if self._unattended and self._unattended.call:
            self.turns.give_up_later_step()  # whoever answers the call may move the box
        if self.turns.cue is None or self.needs_go:
            return
        if self._unattended is None:
            if not self.objection(now, STILL_UNASKED):
                self._offer(now)
            return
        if self.must_cool:
            self._put_down(now + _PARK_WARNING, str(self.heat))
        elif (step := self.turns.next(now)) is Next.FETCH:
            self.state = State.FETCHING
        elif step is Next.OFFER:
            self._offer(now)

    def _arrive(self, watch: MotionWatch, now: float) -> None:
        self.homing.beside_the_box = False
        if self.state is State.STRIKING:
            self.turns.conclude_strike(watch.flaw)
        if self.state is not State.PARKING:
            self.state = State.WAITING
        elif self._mover.sets_down:
            self.arm.release()
            self._lie(now)

    def _go_home(self) -> None:
        way = self.homing.way_home()
        self.homing.take_hold()
        self.state, self.relief, self._trusted, self._lowered = State.HOMING, "", False, False
        self._mover.start_next_cycle(way)

    def _relieve(self, now: float) -> None:
        """Takes the load off an arm that is hot, or whose operator does not come."""
        driven = self.state not in (State.STOPPED, State.DISARMED)
        called = bool(self._unattended and self._unattended.call)
        if self.state is State.PARKING or self._lowered or not self.arm.holding:
            self._relief_due = math.inf
        elif self.heat.hot:
            self._relief_due = min(self._relief_due, now if driven else now + _UNASKED_WARNING)
        elif called or (self.heat.warm and self.state is State.WAITING):
            self._relief_due = min(self._relief_due, now + AWAITS_OPERATOR)
        else:
            self._relief_due = math.inf
        if self.state is State.LOWERING:
            self._lower(now)
        elif now >= self._relief_due:
            why = str(self.heat) if self.heat.warm else "nobody has answered its call"
            self.turns.call_operator(why)
            self._halt(why)
            self.turns.withdraw(why)
            self._put_down(now + _UNASKED_WARNING, why, driven)

    def _put_down(self, when: float, relief: str = "", driven: bool = True) -> None:
        """Has a halted arm go limp, beginning ``when`` its warning is over."""
        self._due, self.relief = when, relief
        if not self.arm.lets_go or self.state is State.COOLING:
            self.state = State.DISARMED
        elif driven and self.homing.rest is not None:
            self.state = State.PARKING
        else:
            self.state = State.LOWERING

    def _lower(self, now: float) -> None:
        if not self.arm.holding:
            self.homing.beside_the_box = False
            self._lie(now)
        elif now > self._due + _LONGEST_LOWERING:
            self._stop("it could not be lowered")
        elif now > self._due and not self._lowered:
            self._lowered = True
            self.arm.lower()

    def _lie(self, now: float) -> None:
        """The arm has gone limp."""
        if self.reason:
            self._stop(self.reason)
        elif self._unattended and self._unattended.permitted:
            self.state, self._due = State.COOLING, now + _LONGEST_COOLING
            self._let_go_at = self._mover.positions
        else:
            self.state = State.DISARMED

    def _cool(self, now: float) -> None:
        """The arm takes hold again by itself only if nobody seems to have been at the desk."""
        assert self._unattended is not None
        if not self._unattended.permitted:
            self.state = State.DISARMED
        elif not self._mover.is_at(self._let_go_at):
            self.turns.call_operator("the arm was moved while it lay limp")
        elif now > self._due:
            self.turns.call_operator(f"after an hour, {self.heat}")
        elif not self.heat.warm and self._unattended.next(now) in (Next.FETCH, Next.OFFER):
            try:
                self._go_home()
            except InputError as error:
                raise Fault(str(error)) from error

    def _stop(self, reason: str) -> None:
        """A later step that is waiting is given up."""
        if self.state is State.WAITING:
            self.turns.give_up_later_step()
        self._lowered |= self.state is State.LOWERING
        self._halt(reason)
        self.turns.withdraw(reason)
        self.state = State.STOPPED
        self._add_reason(reason)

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
        self.state, self._due = State.READY, now + _GO_LASTS
        self.turns.offer()

    def _halt(self, reason: str) -> None:
        self._mover.halt()
        if self.state is State.STRIKING:
            self.turns.conclude(reason)

    def _require(self, *states: State) -> None:
        if self.state not in states:
            reason = f": {self.reason}" if self.reason else ""
            raise InputError(f"the arm is {self.state.value}{reason}")

    @contextmanager
    def _accepting(self, now: float) -> Iterator[None]:
        """For the checks of what a policy has sent. If one fails, its step ends."""
        self.require_ready()
        try:
            if objection := self.objection(now):
                raise InputError(objection)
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
