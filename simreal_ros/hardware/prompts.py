"""What the operator should do now, in each state of the guard."""

import math

from simreal_ros.hardware.guard import AWAITS_OPERATOR, Guard, State
from simreal_ros.hardware.unattended import Unattended

KEEPS_MOVING = "the arm will then keep moving by itself, until you stop or pause it"


def instruction(guard: Guard, now: float) -> str:
    state, unattended = guard.state, guard.turns.unattended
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
    if hindrance := guard.hindrance:
        return f"Wait: {hindrance}. {_deadline(guard)}".strip()
    return _to_go_unattended(guard, unattended, now) if unattended else _to_strike(guard, now)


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
    if hindrance := guard.hindrance:
        return f"Wait: {hindrance}."
    go = "Clear the arm's reach, then give the go: it moves slowly to its start."
    if guard.homing.beside_the_box:
        return f"Take the box away from the arm, or leave it in sight. {go}"
    if not guard.arm.lets_go:
        return f"Keep the arm's emergency stop at hand. {go}"
    if guard.arm.holding or guard.homing.rest is not None:
        return go
    return f"Let the arm lie unsupported: it is let go there at the end. {go}"


def _to_go_unattended(guard: Guard, unattended: Unattended, now: float) -> str:
    """Each of these says what a go would allow, even if none is due yet."""
    if unattended.call:
        first = f"{calling(unattended.call)} Put that right."
    elif (cue := guard.turns.cue) is None:
        first = "Wait for the next trial."
    elif (objection := guard.objection(now)) and cue.step > 1:
        first = f"Trial {cue.trial} needs the box where it had stopped, but {objection}."
        first += " `stop` gives it up."
    else:
        first = f"Trial {cue.trial}: " + (
            f"put the box on the lane ({objection})." if objection else "the box is in sight."
        )
    go = f"Clear the arm's reach, then give the go: {KEEPS_MOVING}."
    return f"{first} {go} {_deadline(guard)}".strip()


def _to_strike(guard: Guard, now: float) -> str:
    if guard.must_cool:
        way = "sinks" if guard.homing.rest is None else "parks"
        go = f"Clear the arm's reach, then give the go: it {way}."
        return f"The arm is warm: {guard.heat}. {go} {_deadline(guard)}"
    if (cue := guard.turns.cue) is None:
        return "Leave the box where it is."
    if not guard.homing.at_home:
        return "Clear the arm's reach, then give the go: it moves slowly to its start."
    trial, objection = f"Trial {cue.trial}", guard.objection(now)
    if cue.step > 1:
        deed = "push it to the target" if guard.turns.corrects else "follow and nudge it"
        go = "Clear the lane, then give the go."
        then = f"But {objection}: `stop` gives it up." if objection else go
        return f"{trial}: leave the box, for the arm to {deed}. {then}"
    if objection:
        return f"{trial}: put the box on its mark ({objection})."
    if guard.needs_go:
        place = "the box is on its mark" if guard.box else "put the box on its mark"
        return f"{trial}: {place}. Take your hands away, then give the go."
    return f"{trial}: hands away, the arm strikes in a moment."
