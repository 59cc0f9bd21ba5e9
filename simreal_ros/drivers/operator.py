"""The person at the arm: their commands, and what they are told in each state of the guard.

The guard has the last word on every command. ``OperatorRules`` only decides what the operator
meant, in the same way for the console and the live page.
"""

import math
from enum import Enum

from simreal_ros.drivers.guard import AWAITS_OPERATOR, Guard, State

# Seconds. An Enter this soon after the arm was moving, or after a go, was meant to stop it.
STILL_A_STOP = 1.5
KEEPS_MOVING = "the arm will then keep moving by itself, until you stop or pause it"


class Command(str, Enum):
    """What the operator can ask for. Each value is the word that they type."""

    GO = "go"
    STOP = "stop"
    CLEAR = "clear"
    PARK = "park"
    RELEASE = "release"
    PAUSE = "pause"
    RESUME = "resume"

    @property
    def service(self) -> str:
        """The name of the ROS service that takes it."""
        return f"{'run' if self in (Command.PAUSE, Command.RESUME) else 'arm'}/{self.value}"

    @property
    def halts(self) -> bool:
        """Whether it can only make less happen, and so is safe at any time."""
        return self in (Command.STOP, Command.PAUSE)


_BY_WORD = {command.value: command for command in Command}
# In any other state the arm moves, or may at any moment.
_AT_REST = {
    State.DISARMED.value: {Command.GO, Command.PARK, Command.RELEASE},
    State.WAITING.value: {Command.GO, Command.PARK},
    State.STOPPED.value: {Command.CLEAR, Command.RELEASE},
}
_GOING_LIMP = (State.PARKING.value, State.LOWERING.value, State.COOLING.value, State.WAKING.value)
_MEANT_IN_MOTION = (Command.PARK, Command.PAUSE, Command.RESUME)


class OperatorRules:
    """Turns typed lines and buttons into commands, erring toward a stop. Times are in seconds.

    Only an arm that ``lets_go``, and is ``holding``, is parked or released. In a run that never
    ``pauses``, that word stops an arm that moves.

    Attributes:
        arm: The driver's last state, or empty.
        closing: Whether the run is ending.
    """

    def __init__(self, lets_go: bool = True, pauses: bool = True) -> None:
        self.arm = ""
        self.closing, self.holding = False, True
        self._unused = () if lets_go else (Command.PARK, Command.RELEASE)
        self._unpaused = () if pauses else (Command.PAUSE, Command.RESUME)
        self._last_active = self._paused_at = -STILL_A_STOP

    @property
    def help(self) -> str:
        """A line that lists what may be typed."""
        words = [
            one.value for one in Command if one not in (Command.GO, *self._unused, *self._unpaused)
        ]
        return f"Enter gives the go, and stops an arm that moves. Or type: {', '.join(words)}."

    @property
    def moving(self) -> bool:
        """Whether the arm moves, or may at any moment."""
        return bool(self.arm) and self.arm not in _AT_REST

    @property
    def may_yet_park(self) -> bool:
        """Whether the end of the run would still move the arm."""
        return self.arm not in ("", State.DISARMED.value, State.STOPPED.value)

    def see(self, arm: str, now: float) -> None:
        """Takes each state that the driver publishes."""
        if self.moving:
            self._last_active = now
        self.arm = arm

    def given(self, command: Command, now: float) -> None:
        """Notes that a command has been sent."""
        if command is Command.GO:
            self._last_active = now
        elif command is Command.PAUSE:
            self._paused_at = now

    def refused(self) -> None:
        """Notes that a go was refused. Nothing moves, so the next Enter is a go again."""
        self._last_active = -STILL_A_STOP

    def meaning(self, line: str, now: float) -> Command | None:
        """The command that a typed line stands for, or None if it is none, as a measurement.

        Whoever types at an arm that moves wants it to stop, whatever keys they hit.
        """
        typed = _BY_WORD.get(line.lower())
        meant = typed in _MEANT_IN_MOTION and typed not in self._unpaused
        if self.closing or (self.moving and not meant):
            return Command.STOP
        if not line:
            return Command.STOP if now - self._last_active < STILL_A_STOP else Command.GO
        return typed

    def applicable(self, paused: bool, now: float) -> set[Command]:
        """The commands that make sense now. A go does only where Enter would mean one."""
        if self.closing:
            return {Command.STOP}
        commands = {Command.STOP, Command.RESUME if paused else Command.PAUSE}
        commands |= _AT_REST.get(self.arm, set())
        if self.moving and self.arm not in _GOING_LIMP:
            commands.add(Command.PARK)
        if not self.holding:
            commands -= {Command.PARK, Command.RELEASE}
        if paused or self.meaning("", now) is not Command.GO:
            commands.discard(Command.GO)
        if now - self._paused_at < STILL_A_STOP:  # a second tap on the button that pauses
            commands.discard(Command.RESUME)
        return commands.difference(self._unused)


def instruction(guard: Guard, now: float) -> str:
    """What the operator should do now."""
    state, unattended = guard.state, guard.task.unattended
    because = f", because {guard.relief.reason}" if guard.relief.reason else ""
    if state is State.STOPPED:
        stopped = f"STOPPED: {_sentence(guard.reason)} When all is safe, give `clear`."
        return f"{stopped} {_load(guard)}".strip()
    if state is State.PARKING:
        return f"Stand clear: the arm parks in a moment{because}."
    if state is State.LOWERING:
        return f"Stand clear: the arm sinks slowly in a moment{because}."
    if state is State.COOLING:
        return f"Stand clear: the arm lies limp, and goes on by itself later: {guard.heat}."
    if state is State.WAKING:
        return "Stand clear: the arm has cooled, and gets up by itself in a moment."
    if unattended and unattended.permitted:
        return "Stand clear: the arm keeps moving by itself."
    if state not in (State.DISARMED, State.WAITING):
        return "Stand clear."
    if state is State.DISARMED:
        parts = [calling(unattended.call) if unattended and unattended.call else "", _load(guard)]
        return " ".join(filter(None, [*parts, _to_arm(guard)]))
    if interlock := guard.interlock:
        return f"Wait: {interlock}. {_deadline(guard)}".strip()
    return _to_go_unattended(guard, unattended.call, now) if unattended else _to_go(guard, now)


def farewell(guard: Guard) -> str:
    """How the arm is left as the run ends."""
    if guard.arm.stopping:
        return (
            "The arm was not seen to stop: use its emergency stop, or support it and cut its power."
        )
    if guard.arm.holding:
        because = f", because {guard.reason}" if guard.reason else ""
        return (
            f"The arm is left holding its position{because}. Support it and switch it off now: a "
            "servo that holds for long overheats, and drops it."
        )
    return "The arm is limp." if guard.arm.lets_go else "The arm's controller holds it."


def calling(reason: str) -> str:
    """The prompt of an unattended arm that needs a person."""
    return f"OPERATOR NEEDED: {_sentence(reason)}"


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."


def _load(guard: Guard) -> str:
    """What holds the arm up, while it is not driven, and for how long."""
    if not guard.arm.holding:
        why = guard.relief.reason
        return f"The arm has gone limp, because {why}." if why else ""
    if not guard.arm.answers:
        return "No servo answers, so the arm may be holding or limp: support it."
    holds = "The arm still holds its position: support it before you switch it off."
    if guard.heat.warm and guard.relief.forbidden:
        return f"{holds} You have stopped it from sinking, so a hot servo will drop it."
    if guard.heat.warm and math.isinf(guard.relief.due):
        return f"{holds} A servo is warm: above {guard.heat.limit:g} °C, the arm sinks."
    return f"{holds} {_deadline(guard)}".strip()


def _deadline(guard: Guard) -> str:
    """What the arm will do unasked, if anything."""
    if math.isinf(guard.relief.due):
        return ""
    parks = guard.state is State.WAITING and guard.homing.rest is not None
    when = "in a moment" if guard.heat.hot else f"within {AWAITS_OPERATOR / 60:g} minutes"
    return f"Left alone, the arm {'parks' if parks else 'sinks'} {when}."


def _to_arm(guard: Guard) -> str:
    if guard.heat.warm and guard.arm.holding:
        return f"To take its load off, give `park`, or support it and give `release`: {guard.heat}."
    if interlock := guard.interlock:
        return f"Wait: {interlock}."
    go = "Clear the arm's reach, then give the go: it moves slowly to its start."
    if guard.homing.needs_detour:
        return f"{guard.task.detour_advice} {go}".strip()
    if not guard.arm.lets_go:
        return f"Keep the arm's emergency stop at hand. {go}"
    if guard.arm.holding or guard.homing.found_at is not None:
        return go
    return f"Let the arm lie unsupported: it is let go there at the end. {go}"


def _to_go_unattended(guard: Guard, call: str, now: float) -> str:
    """Each of these says what a go would allow, even if none is due yet."""
    first = (
        f"{calling(call)} Put that right." if call else guard.task.instruction(now, guard.needs_go)
    )
    go = f"Clear the arm's reach, then give the go: {KEEPS_MOVING}."
    return f"{first} {go} {_deadline(guard)}".strip()


def _to_go(guard: Guard, now: float) -> str:
    if guard.must_cool:
        way = "sinks" if guard.homing.rest is None else "parks"
        go = f"Clear the arm's reach, then give the go: it {way}."
        return f"The arm is warm: {guard.heat}. {go} {_deadline(guard)}"
    if guard.task.has_step and not guard.homing.at_home:
        return "Clear the arm's reach, then give the go: it moves slowly to its start."
    return guard.task.instruction(now, guard.needs_go)
