"""The safety guard. Nothing reaches the arm but through it, whatever a policy sends.

                         fetching        ┌────goal─────▶ pushing ───┐
                           ▲ ▼           │                          ▼
disarmed ─go─▶ homing ─▶ waiting ─go─▶ ready ─trajectory─▶ striking ─▶ waiting ...
   ▲ ▲
   │ └── parking ◀─park── any armed state
   └──clear── stopped ◀─stop, or any fault── any state
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum

from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.hardware.arm import Arm, Fault, Joints
from simreal_ros.hardware.box_watch import STILL_ON_GO, STILL_UNASKED, BoxWatch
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
_PARK_WARNING = 2.0  # for whoever has a hand near the box


class State(Enum):
    DISARMED = "disarmed"
    HOMING = "homing"
    WAITING = "waiting"
    FETCHING = "fetching"
    READY = "ready"
    STRIKING = "striking"
    PUSHING = "pushing"
    PARKING = "parking"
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
        self.reason = ""  # why it stopped
        self._since = 0.0  # when it became ready, or was told to park
        self._trusted = False  # whether a go has allowed a strike since arming

    @property
    def joints(self) -> Joints | None:
        return self._mover.joints

    @property
    def needs_go(self) -> bool:
        """Whether the next strike does."""
        if self._unattended:
            return not self._unattended.permitted
        cue, trusted = self.turns.cue, self._trusted and self._rig.hardware.confirm == "first"
        return not (trusted and self.box and cue and cue.step == 1 and self.homing.at_home)

    @property
    def about_to_strike(self) -> bool:
        """Whether the arm may move without another go."""
        return self.state is State.READY or (self.state is State.WAITING and not self.needs_go)

    def objection(self, now: float, still_for: float = STILL_ON_GO) -> str:
        """Why the arm must not set out. One that is to fetch the box takes it anywhere."""
        anywhere = bool(self._unattended and self._unattended.is_to_fetch)
        box = self.box.objection(now, still_for, anywhere) if self.box else ""
        return self.arm.hindrance or box

    def cycle(self, now: float) -> Joints | None:
        """Call at the control rate. Returns the joints if they were measured anew."""
        try:
            fresh = self._mover.cycle(now)
            self._advance(now)
        except Fault as fault:
            if self.state is not State.STOPPED:
                self.turns.call_operator(str(fault))
                self.stop(str(fault))
            elif str(fault)[:30] not in self.reason and len(self.reason) < 400:
                self.reason += f"; and {fault}"
            return None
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

        If the arm fetches the box, that second go allows all that follows.
        """
        self._require(State.DISARMED, State.WAITING)
        if hindrance := self.arm.hindrance:
            raise InputError(hindrance)
        if self.state is State.DISARMED or not (self.homing.at_home or self._unattended):
            way = self.homing.way_home()
            with self._stopping_on_fault():
                self.homing.take_hold()
            self.state, self._trusted = State.HOMING, False
            self._mover.start_next_cycle(way)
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
        """Holds the arm where it is, until ``clear``. A later step that is waiting is given up."""
        if self.state is State.WAITING:
            self.turns.give_up_later_step()
        self._halt(reason)
        self.turns.withdraw(reason)
        self.state, self.reason = State.STOPPED, reason

    def pause(self) -> None:
        """Whoever has paused the run or the arm does not expect it to strike when it resumes."""
        self._trusted = False
        if self._unattended:
            self._unattended.withdraw()

    def clear(self) -> None:
        """Lifts a stop if the arm is sound. It then stays where it is, and needs a new go."""
        self._require(State.STOPPED)
        with self._stopping_on_fault():
            self.arm.connect()
        self.state, self.reason, self._mover.joints = State.DISARMED, "", None
        if self._unattended:
            self._unattended.call = ""

    def park(self, now: float) -> None:
        """Goes back to where the arm lay limp, and lets go. Knowing no such place, it holds."""
        if self.state in (State.STOPPED, State.DISARMED):
            raise InputError(f"the arm is {self.state.value}, so it does not move")
        if self.state is State.PARKING:
            return
        self._halt(reason := "the arm was told to park")
        self.turns.withdraw(reason)
        self.state = State.DISARMED if self.homing.rest is None else State.PARKING
        self._since = now

    def release(self) -> None:
        """Lets go on the spot, for an operator who is supporting the arm."""
        self._require(State.STOPPED, State.DISARMED)
        self.homing.beside_the_box = False
        self.arm.release()

    def _advance(self, now: float) -> None:
        mover = self._mover
        if hindrance := self.arm.hindrance:
            self.turns.call_operator(hindrance)
            self.pause()
        if self.state is State.WAITING:
            self._begin_unasked(now)
        elif self.state is State.READY:
            if now - self._since > _GO_LASTS or self.objection(now) or self.turns.is_withdrawn:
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
            if now - self._since > _PARK_WARNING:
                self.homing.park(now)
        elif watch := mover.arrive(now):
            self._arrive(watch)

    def _begin_unasked(self, now: float) -> None:
        if self._unattended and self._unattended.call:
            self.turns.give_up_later_step()  # whoever answers the call may move the box
        if self.turns.cue is None or self.needs_go:
            return
        if self._unattended is None:
            if not self.objection(now, STILL_UNASKED):
                self._offer(now)
            return
        step = self.turns.next(now, self.arm.temperature)
        if step is Next.FETCH:
            self.state = State.FETCHING
        elif step is Next.OFFER:
            self._offer(now)

    def _arrive(self, watch: MotionWatch) -> None:
        self.homing.beside_the_box = False
        if self.state is State.STRIKING:
            self.turns.conclude_strike(watch.flaw)
        if self.state is not State.PARKING:
            self.state = State.WAITING
        elif self._mover.sets_down:
            self.arm.release()
            self.state = State.DISARMED

    def _offer(self, now: float) -> None:
        self.state, self._since = State.READY, now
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
            self.stop(str(fault))
            raise
