"""The page's words: what the run is doing, what the operator should do, what a button would."""

from typing import NamedTuple

from simreal_ros.dashboard.status import RunStatus
from simreal_ros.hardware.operator import Command
from simreal_ros.records.push import Push


class Guidance(NamedTuple):
    """``tone`` is idle, running, asking (for the operator), moving or stopped."""

    tone: str
    headline: str
    instruction: str


_MOVING = {"ready": "About to strike", "fetching": "Fetching the box", "pushing": "Pushing the box"}

_RESULT = "The terminal has its result."
_NOT_PARKED = "The arm was not parked, and may still hold. Support it before you switch it off."


def guide(status: RunStatus) -> Guidance:
    """On an arm, the instruction is the prompt that the console shows."""
    prompt = status.prompt
    if status.ended:
        parked = status.arm in ("", "disarmed")
        return Guidance("idle", "The run has ended", _RESULT if parked else _NOT_PARKED)
    if status.arm == "stopped":
        return Guidance("stopped", "Stopped", prompt.removeprefix("STOPPED: "))
    if status.arm not in ("", "disarmed", "waiting"):
        return Guidance("moving", _MOVING.get(status.arm, status.arm.capitalize()), prompt)
    if status.closing:
        return Guidance("idle", "Ending", "")
    if status.paused == "paused":
        resume = "Resume" if status.driven else "Go"
        return Guidance("asking", "Paused", f"{prompt} {resume} lets the run go on.".strip())
    if status.arm:
        headline = "Disarmed" if status.arm == "disarmed" else "The arm is waiting"
        return Guidance("asking", headline, prompt)
    if status.driven or not (status.trial or status.trials):
        return Guidance("idle", "Starting", "Wait for the nodes to find each other.")
    if status.paused == "pausing":
        return Guidance("running", "Pausing", prompt or "The trial under way is finished first.")
    return Guidance("running", "Running", prompt or "Nothing to do: no real arm is in this run.")


def captions(status: RunStatus) -> dict[Command, str]:
    """What each of the large buttons does in this run."""
    resume = "pausing after this trial" if status.paused == "pausing" else "the trials"
    pause = {Command.PAUSE: "after this trial", Command.RESUME: resume}
    if not status.driven:
        return pause | {Command.GO: "on with the trials", Command.STOP: "pauses after this trial"}
    go = "the arm will keep moving" if status.unattended else "let the arm move"
    if status.arm in ("", "disarmed"):
        go = "move to the start"
    return pause | {Command.GO: go, Command.STOP: "hold the arm now"}


def result(push: Push) -> str:
    """How a trial ended."""
    if push.stop is None:
        return push.outcome.value.replace("_", " ")
    if push.miss is None:
        return f"slid {push.distance:.3f} m"
    return f"{'hit' if push.success else 'miss'}, {100 * push.miss:+.1f} cm"
