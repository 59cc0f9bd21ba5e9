"""The page's words: what the run is doing, what the operator should do, what a button would."""

from typing import NamedTuple

from simreal_ros.drivers.operator import Command
from simreal_ros.evaluation.conclusion import Conclusion
from simreal_ros.ros.dashboard.status import RunStatus


class Guidance(NamedTuple):
    """The banner at the top of the page: what the run is doing, and what the operator should do.

    ``tone`` is idle, running, asking (for the operator), moving or stopped.
    """

    tone: str
    headline: str
    instruction: str


_MOVING = {"ready": "About to strike", "fetching": "Fetching the box", "pushing": "Pushing the box"}
_VERDICTS = {"pass": ("running", "The gate is passed"), "fail": ("stopped", "The gate is failed")}


def guide(status: RunStatus) -> Guidance:
    """The banner for a status. On an arm, its instruction is the prompt that the console shows."""
    prompt = status.prompt
    if status.conclusion:
        return _concluded(status, status.conclusion)
    if status.farewell:
        return Guidance("stopped" if status.at_risk else "idle", "Ending", status.farewell)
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
    if status.driven or not (status.trial or status.tally.trials):
        return Guidance("idle", "Starting", "Wait for the nodes to find each other.")
    if status.paused == "pausing":
        return Guidance("running", "Pausing", prompt or "The trial under way is finished first.")
    headline = _MOVING.get(status.activity, status.activity.capitalize()) or "Running"
    return Guidance("running", headline, prompt or "No real arm is in this run.")


def _concluded(status: RunStatus, conclusion: Conclusion) -> Guidance:
    """The banner of a run that has ended. What is still dangerous comes first."""
    arm, gate = conclusion.warning or status.farewell, status.gate
    tone, headline, result = "idle", "The run has ended", ""
    if conclusion.failure:
        tone, headline = "stopped", "The run has failed"
        result = f"{conclusion.failure[:1].upper()}{conclusion.failure[1:].rstrip('.')}."
    elif gate and gate.verdict in _VERDICTS:
        tone, headline = _VERDICTS[gate.verdict]
    elif conclusion.interrupted:
        result = "It was interrupted."
    if conclusion.warning or status.at_risk:
        return Guidance("stopped", headline, f"{arm} {result}".strip())
    return Guidance(tone, headline, f"{result} {arm}".strip())


def captions(status: RunStatus) -> dict[Command, str]:
    """What each of the large buttons does in this run."""
    if not status.driven:
        resume = "pausing after this trial" if status.paused == "pausing" else "the trials"
        return {
            Command.PAUSE: "after this trial",
            Command.RESUME: resume,
            Command.GO: "on with the trials",
            Command.STOP: "pauses after this trial",
        }
    go = "the arm will keep moving" if status.unattended else "let the arm move"
    return {
        Command.PAUSE: "begin no new strike",
        Command.RESUME: "then give a Go",
        Command.GO: "move to the start" if status.arm in ("", "disarmed") else go,
        Command.STOP: "hold the arm now",
    }
