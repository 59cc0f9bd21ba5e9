"""The operator's rules, which the console and the live page share.

The guard has the last word on every command. These rules decide what the operator meant.
"""

from enum import Enum

from simreal_ros.hardware.guard import State

# Seconds. An Enter this soon after the arm was moving, or after a go, was meant to stop it.
STILL_A_STOP = 1.5


class Command(str, Enum):
    GO = "go"
    STOP = "stop"
    CLEAR = "clear"
    PARK = "park"
    RELEASE = "release"
    PAUSE = "pause"
    RESUME = "resume"

    @property
    def service(self) -> str:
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
    """``arm`` is the driver's last state, or empty. ``closing`` is set once the run is ending.

    Only an arm that ``lets_go``, and is ``holding``, is parked or released.
    """

    def __init__(self, lets_go: bool = True) -> None:
        self.arm = ""
        self.closing, self.holding = False, True
        self._unused = () if lets_go else (Command.PARK, Command.RELEASE)
        self._last_active = self._paused_at = -STILL_A_STOP

    @property
    def help(self) -> str:
        words = [one.value for one in Command if one not in (Command.GO, *self._unused)]
        return f"Enter gives the go, and stops an arm that moves. Or type: {', '.join(words)}."

    @property
    def moving(self) -> bool:
        return bool(self.arm) and self.arm not in _AT_REST

    @property
    def may_yet_park(self) -> bool:
        """Whether the end of the run would still move the arm."""
        return self.arm not in ("", State.DISARMED.value, State.STOPPED.value)

    def see(self, arm: str, now: float) -> None:
        if self.moving:
            self._last_active = now
        self.arm = arm

    def given(self, command: Command, now: float) -> None:
        if command is Command.GO:
            self._last_active = now
        elif command is Command.PAUSE:
            self._paused_at = now

    def refused(self) -> None:
        """Nothing moves, so the next Enter is a go again."""
        self._last_active = -STILL_A_STOP

    def meaning(self, line: str, now: float) -> Command | None:
        """The command that a typed line stands for, or None for a reading.

        Whoever types at an arm that moves wants it to stop, whatever keys they hit.
        """
        typed = _BY_WORD.get(line.lower())
        if self.closing or (self.moving and typed not in _MEANT_IN_MOTION):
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
