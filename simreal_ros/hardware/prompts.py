"""What the operator should do now, in each state of the guard."""

from simreal_ros.hardware.guard import Guard, State
from simreal_ros.hardware.unattended import Unattended

KEEPS_MOVING = "the arm will then keep moving by itself, until you stop or pause it"


def instruction(guard: Guard, now: float) -> str:
    state, unattended = guard.state, guard.turns.unattended
    if state is State.STOPPED:
        return f"STOPPED: {_sentence(guard.reason)} When all is safe, give `clear`."
    if state is State.PARKING:
        return "Stand clear: the arm parks in a moment."
    if unattended and unattended.rest:
        return f"Stand clear: {unattended.rest}, and then goes on by itself."
    if unattended and unattended.permitted:
        return "Stand clear: the arm keeps moving by itself."
    if state not in (State.DISARMED, State.WAITING):
        return "Stand clear."
    if hindrance := guard.arm.hindrance:
        return f"Wait: {hindrance}."
    if state is State.DISARMED:
        first = (
            "Let the arm lie unsupported: it is let go there at the end."
            if guard.arm.lets_go
            else "Keep the arm's emergency stop at hand."
        )
        if guard.homing.beside_the_box:
            first = "Take the box away from the arm, or leave it in sight."
        return f"{first} Clear the arm's reach, then give the go: it moves slowly to its start."
    return _to_go_unattended(guard, unattended, now) if unattended else _to_strike(guard, now)


def calling(reason: str) -> str:
    return f"OPERATOR NEEDED: {_sentence(reason)}"


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."


def _to_go_unattended(guard: Guard, unattended: Unattended, now: float) -> str:
    """Each of these says what a go would allow, even if none is due yet."""
    if unattended.call:
        first = f"{calling(unattended.call)} Put that right."
    elif (cue := guard.turns.cue) is None:
        first = "Wait for the next trial."
    else:
        objection = guard.objection(now)
        first = f"Trial {cue.trial}: " + (
            f"put the box on the lane ({objection})." if objection else "the box is in sight."
        )
    return f"{first} Clear the arm's reach, then give the go: {KEEPS_MOVING}."


def _to_strike(guard: Guard, now: float) -> str:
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
