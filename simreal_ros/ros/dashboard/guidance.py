"""The page's words: what the run is doing, what the operator should do, what a button would."""

from collections.abc import Collection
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


_VERDICTS = {"pass": ("running", "The gate is passed"), "fail": ("stopped", "The gate is failed")}


def guide(status: RunStatus) -> Guidance:
    """The banner for a status. On an arm, its instruction is the prompt that the console shows."""
    prompt, words = status.prompt, status.WORDS
    if status.conclusion:
        return _concluded(status, status.conclusion)
    if status.farewell:
        return Guidance("stopped" if status.at_risk else "idle", "Ending", status.farewell)
    if status.arm == "stopped":
        return Guidance("stopped", "Stopped", prompt.removeprefix("STOPPED: "))
    if status.arm not in ("", "disarmed", "waiting"):
        return Guidance("moving", words.doing.get(status.arm, status.arm.capitalize()), prompt)
    if status.closing:
        return Guidance("idle", "Ending", "")
    if status.paused == "paused":
        resume = "Go" if Command.GO in status.offered and not status.driven else "Resume"
        return Guidance("asking", "Paused", f"{prompt} {resume} lets the run go on.".strip())
    if status.arm:
        headline = "Disarmed" if status.arm == "disarmed" else "The arm is waiting"
        return Guidance("asking", headline, prompt)
    if status.activity == "waiting":
        return Guidance("asking", "Waiting", prompt)
    if status.driven or not _has_begun(status):
        return Guidance("idle", "Starting", "Wait for the nodes to find each other.")
    if status.paused == "pausing":
        return Guidance("running", "Pausing", prompt or "The trial under way is finished first.")
    headline = words.doing.get(status.activity, status.activity.capitalize()) or "Running"
    return Guidance("running", headline, prompt or words.running)


def _has_begun(status: RunStatus) -> bool:
    if status.has_trials:
        return bool(status.trial or status.tally.trials)
    return all(node.message != "starting" for node in status.nodes)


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


def captions(status: RunStatus, stand_ins: Collection[Command]) -> dict[Command, str]:
    """What each of the large buttons does. Without a driver, Go and Stop must be ``stand_ins``."""
    if not status.driven:
        resume = "pausing after this trial" if status.paused == "pausing" else "the trials"
        own = {Command.PAUSE: "after this trial", Command.RESUME: resume}
        others = {Command.GO: "on with the trials", Command.STOP: "pauses after this trial"}
        return own | {one: others[one] for one in stand_ins} if status.has_trials else {}
    go = "the arm will keep moving" if status.unattended else "let the arm move"
    return {
        Command.PAUSE: status.WORDS.pause,
        Command.RESUME: "then give a Go",
        Command.GO: "move to the start" if status.arm in ("", "disarmed") else go,
        Command.STOP: "hold the arm now",
    }
