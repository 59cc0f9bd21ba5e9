"""The safety guard. Nothing reaches the arm but through it, whatever a policy sends.

disarmed ─go─▶ homing ─▶ waiting ─go─▶ ready ─trajectory─▶ striking ─▶ waiting ...
   ▲ ▲
   │ └── parking ◀─park── any armed state
   └──clear── stopped ◀─stop, or any fault── any state
"""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.hardware import motions
from simreal_ros.hardware.arm import Arm, Fault, Joints
from simreal_ros.hardware.box_watch import BoxWatch
from simreal_ros.hardware.clearance import Clearance
from simreal_ros.hardware.motion_watch import MotionWatch
from simreal_ros.records.push import Cue, Execution
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.task.strike import StrikePlanner

# Seconds.
_STILL_ON_GO = 0.5  # the box must have lain still this long for the operator's go
_STILL_UNASKED = 2.0  # and this long where `hardware.confirm` asks for no go
_GO_LASTS = 30.0
_PARK_WARNING = 2.0  # for whoever has a hand near the box
_STALLED = 0.25  # between two cycles


class State(Enum):
    DISARMED = "disarmed"
    HOMING = "homing"
    WAITING = "waiting"
    READY = "ready"
    STRIKING = "striking"
    PARKING = "parking"
    STOPPED = "stopped"


class Guard:
    """A request that is refused raises InputError, and moves nothing.

    ``box`` is None where there is no camera; the operator's go then vouches for the box each time.
    ``events`` collects what the graph must hear: a Cue once a strike may come, and its Execution.
    """

    def __init__(self, rig: Rig, arm: Arm, box: BoxWatch | None) -> None:
        self._rig, self._arm, self._box = rig, arm, box
        self._home = StrikePlanner(rig).home
        self._clearance = Clearance(rig, self._home)
        self._settling = motions.settling_time(rig)
        self.state = State.DISARMED
        self.reason = ""  # why it stopped
        self.events: deque[Cue | Execution] = deque()
        self.joints: Joints | None = None
        self._rest: Floats | None = None  # where the arm lay limp, and so may be let go again
        self._cue: Cue | None = None
        self._offered: Cue | None = None  # the trial that a policy may be about to strike for
        self._watch: MotionWatch | None = None  # of the motion under way
        self._since = self._cycled = 0.0
        self._starting = False
        self._trusted = False  # whether a go has allowed a strike since arming

    def cycle(self, now: float) -> Joints | None:
        """Call at the control rate. Returns the joints if they were measured anew."""
        if self._starting and self._watch:  # taking hold took a while, so the move starts only now
            self._start(self.state, self._watch, now)
        gap, self._cycled = now - max(self._cycled, self._since), now
        try:
            if self._watch and gap > max(_STALLED, self._arm.longest_gap):
                raise Fault(f"this computer stalled for {gap:.2f} s while the arm was moving")
            fresh = self._arm.poll(now)
            self.joints = fresh or self.joints
            if self._watch:
                self._watch.see(now - self._since, fresh, gap, self._arm.longest_gap)
            self._advance(now)
        except Fault as fault:
            if self.state is not State.STOPPED:
                self.stop(str(fault))
            elif str(fault)[:30] not in self.reason and len(self.reason) < 400:
                self.reason += f"; and {fault}"
            return None
        return fresh

    @property
    def about_to_strike(self) -> bool:
        """Whether a strike may come without another go."""
        unasked = self.state is State.WAITING and self._cue is not None and not self._needs_go()
        return unasked or self.state is State.READY

    def request(self, cue: Cue) -> None:
        """A trial is to begin, or to go on with a nudge."""
        self._cue = cue
        if self._box:
            self._box.mark = cue.start if cue.step > 1 else 0.0
        if self.state is State.READY:
            self.state = State.WAITING

    def go(self, now: float) -> None:
        """The operator's go: to take hold and move home, or, at home, to allow one strike."""
        self._require(State.DISARMED, State.WAITING)
        if hindrance := self._arm.hindrance:
            raise InputError(hindrance)
        positions = self._positions()
        if self.state is State.DISARMED or not motions.near(self._rig, positions, self._home):
            try:
                motion = self._clearance.route(positions, self._home)
            except InputError as error:
                raise InputError(f"{error}: bring the arm nearer to its start first") from error
            with self._stopping_on_fault():
                # Later it may be in someone's hands, after a `release`.
                if self._arm.engage() and self._rest is None:
                    self._rest = positions
            self._trusted = False
            self._watch = MotionWatch(self._rig, self._clearance, motion)
            self.state, self._starting = State.HOMING, True
        elif self._cue is None:
            raise InputError("no trial is waiting to begin")
        elif objection := self._objection(now, _STILL_ON_GO):
            raise InputError(objection)
        else:
            self._trusted = True
            self._offer(self._cue, now)

    def require_ready(self) -> None:
        """Refuses a trajectory that comes without the operator's go, whatever it holds."""
        try:
            self._require(State.READY)
        except InputError as error:
            problem = f"no strike has the operator's go ({error})"
            self.refuse(problem)
            raise InputError(problem) from error

    def strike(self, trajectory: Trajectory, now: float) -> None:
        """Starts a policy's trajectory, or refuses the whole of it."""
        self.require_ready()
        try:
            if objection := self._objection(now, _STILL_ON_GO):
                raise InputError(objection)
            motion = trajectory.executed_by(self._rig.chain, self._positions())
            self._clearance.check_strike(motion)
            self._arm.check(motion)
        except InputError as error:
            self.refuse(str(error))
            raise
        watch = MotionWatch(self._rig, self._clearance, motion, strikes=True)
        self._start(State.STRIKING, watch, now)

    def refuse(self, problem: str) -> None:
        """Ends the trial on offer without a strike. A strike under way is not affected."""
        if self.state is not State.STRIKING:
            self._conclude(problem)
        if self.state is State.READY:
            self.state = State.WAITING

    def stop(self, reason: str) -> None:
        """Holds the arm where it is, until ``clear``. A nudge that is waiting is given up."""
        if self.state is State.WAITING and self._cue and self._cue.step > 1 and not self._offered:
            self._offered = self._cue  # the strike that answers this is refused, as any is now
            self.events.append(self._cue)
        self._halt(reason)
        self.state, self.reason = State.STOPPED, reason

    def clear(self) -> None:
        """Lifts a stop if the arm is sound. It then stays where it is, and needs a new go."""
        self._require(State.STOPPED)
        with self._stopping_on_fault():
            self._arm.connect()
        self.state, self.reason, self.joints = State.DISARMED, "", None

    def park(self, now: float) -> None:
        """Goes back to where the arm lay limp, and lets go. Knowing no such place, it holds."""
        if self.state in (State.STOPPED, State.DISARMED):
            raise InputError(f"the arm is {self.state.value}, so it does not move")
        if self.state is State.PARKING:
            return
        self._halt("the arm was told to park")
        self.state, self._since = State.DISARMED if self._rest is None else State.PARKING, now

    def release(self) -> None:
        """Lets go on the spot, for an operator who is supporting the arm."""
        self._require(State.STOPPED, State.DISARMED)
        self._arm.release()

    def instruction(self, now: float) -> str:
        """What the operator should do now."""
        if self.state is State.STOPPED:
            return f"STOPPED: {self.reason}. When all is safe, give `clear`."
        if self.state in (State.DISARMED, State.WAITING) and (hindrance := self._arm.hindrance):
            return f"Wait: {hindrance}."
        if self.state is State.DISARMED:
            first = (
                "Let the arm lie unsupported: it is let go there at the end."
                if self._arm.lets_go
                else "Keep the arm's emergency stop at hand."
            )
            return f"{first} Clear the arm's reach, then give the go: it moves slowly to its start."
        if self.state is State.PARKING:
            return "Stand clear: the arm parks in a moment."
        if self.state is not State.WAITING:
            return "Stand clear."
        if self._cue is None:
            return "Leave the box where it is."
        if self._cue.step > 1:
            objection = self._objection(now, _STILL_ON_GO)
            return (
                f"Trial {self._cue.trial}: leave the box, for the arm to follow and nudge it. "
                + (
                    f"But {objection}: `stop` gives it up."
                    if objection
                    else "Clear the lane, then give the go."
                )
            )
        if self._box and (objection := self._objection(now, _STILL_ON_GO)):
            return f"Trial {self._cue.trial}: put the box on its mark ({objection})."
        if self._needs_go():
            place = "the box is on its mark" if self._box else "put the box on its mark"
            return f"Trial {self._cue.trial}: {place}. Take your hands away, then give the go."
        return f"Trial {self._cue.trial}: hands away, the arm strikes in a moment."

    def _advance(self, now: float) -> None:
        elapsed = now - self._since
        if self._arm.hindrance:  # whoever paused the arm does not expect a strike when it resumes
            self._trusted = False
        if self.state is State.WAITING:
            if self._cue and not self._needs_go() and not self._objection(now, _STILL_UNASKED):
                self._offer(self._cue, now)
        elif self.state is State.READY:
            if elapsed > _GO_LASTS or self._objection(now, _STILL_ON_GO):
                self.state = State.WAITING
        elif self._watch and elapsed < self._watch.swings_at:
            if objection := self._objection(now, _STILL_ON_GO):
                self._halt(objection)
                self.state = State.WAITING
        elif self.state is State.PARKING and not self._watch and elapsed > _PARK_WARNING:
            assert self._rest is not None
            try:
                motion = self._clearance.route(self._positions(), self._rest, sets_down=True)
            except InputError as error:
                raise Fault(f"it cannot park: {error}") from error
            self._start(State.PARKING, MotionWatch(self._rig, self._clearance, motion), now)
        elif self._watch and elapsed > self._watch.motion.duration + self._settling:
            self._arrive(self._watch)

    def _arrive(self, watch: MotionWatch) -> None:
        if not motions.near(self._rig, self._positions(), watch.motion.positions[-1]):
            raise Fault("the arm did not reach the end of its move: is it blocked?")
        self._watch = None
        if self.state is State.STRIKING:
            self._conclude(watch.flaw)
        if self.state is State.PARKING:
            self._arm.release()
            self.state = State.DISARMED
        else:
            self.state = State.WAITING

    def _needs_go(self) -> bool:
        at_home = self.joints and motions.near(self._rig, self.joints.positions, self._home)
        unasked = self._rig.hardware.confirm == "first" and self._box and not self._box.mark
        return not (unasked and self._trusted and at_home)

    def _objection(self, now: float, still_for: float) -> str:
        return self._arm.hindrance or (self._box.objection(now, still_for) if self._box else "")

    def _offer(self, cue: Cue, now: float) -> None:
        self.state, self._since, self._offered = State.READY, now, cue
        self.events.append(cue.seen_at(self._box.pose) if self._box else cue)

    def _conclude(self, problem: str) -> None:
        if self._offered:
            self.events.append(Execution(self._offered.trial, problem))
            if self._cue == self._offered:
                self._cue = None
        self._offered = None

    def _start(self, state: State, watch: MotionWatch, now: float) -> None:
        self.state, self._watch, self._since, self._starting = state, watch, now, False
        self._arm.follow(watch.motion, now, sets_down=state is State.PARKING)

    def _halt(self, reason: str) -> None:
        self._arm.hold()
        self._watch = None
        if self.state is State.STRIKING:
            self._conclude(reason)

    def _positions(self) -> Floats:
        if self.joints is None:
            raise InputError("the arm's joints have not been measured yet")
        return self.joints.positions

    def _require(self, *states: State) -> None:
        if self.state not in states:
            reason = f": {self.reason}" if self.reason else ""
            raise InputError(f"the arm is {self.state.value}{reason}")

    @contextmanager
    def _stopping_on_fault(self) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            self.stop(str(fault))
            raise
