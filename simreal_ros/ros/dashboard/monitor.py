"""Keeps a run's status up to date, from what its nodes publish."""

from dataclasses import replace
from typing import Any

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.operator import Command, OperatorRules
from simreal_ros.evaluation.conclusion import Conclusion, TrialTally, Verdict
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.estimation.steering import StopRegion
from simreal_ros.pushing.records.push import Execution, Push, PushOutcome, Strike, TrialRequest
from simreal_ros.pushing.report import wording
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose, Target
from simreal_ros.ros.dashboard.status import FrictionSample, NodeHealth, RunStatus, TrialResult

# Seconds.
FRESH_FOR = 2.0  # a status that is older starts nothing
_SILENT_AFTER = 3.0  # a node reports once a second

_MOST_SAMPLES, _MOST_RESULTS, _MOST_PROMPTS, _MOST_NODES = 128, 20, 4, 32
_ORCHESTRATORS = ("trials", "player", "exciter")
# A simulator has no driver. It can only be held between trials.
_WITHOUT_DRIVER = {Command.GO: Command.RESUME, Command.STOP: Command.PAUSE}


class RunMonitor:
    """Builds the page's ``status`` from the run's messages, and decides which commands it takes.

    One thread calls the methods. Any may read the attributes, which are only ever replaced. Times
    are in seconds of real time.

    Attributes:
        status: The run as it is now.
        time: The time of the last ``tick``.
        joints: The arm's latest joint positions, in the order of its chain.
        box: The box's latest pose, and when it was seen.
    """

    def __init__(self, rig: Rig, rules: OperatorRules, nodes: list[str]) -> None:
        self.rig, self._rules = rig, rules
        self._reports = {name: (NodeHealth(name, "silent", "starting"), 0.0) for name in nodes}
        self._served: set[Command] = set()
        self._estimate: Estimate | None = None
        self._next_target: StopRegion | None = None
        self._signed_off: set[str] = set()
        self._request, self._ready, self._struck = TrialRequest(0), TrialRequest(0), Strike(0)
        self._pushed, self._executed = Push(0, PushOutcome.DECLINED), Execution(0)
        self.status = RunStatus(driven="driver" in nodes, nodes=())
        self.time = 0.0
        self.joints: Floats | None = None
        self.box: tuple[PlanarPose, float] | None = None  # and when it was seen

    def update(self, **changes: Any) -> None:
        """Replaces these fields of the status."""
        self.status = replace(self.status, **changes)

    def tick(self, now: float, served: set[Command]) -> None:
        """Brings the status up to ``now``. ``served`` are the commands whose services are there."""
        self._served = served
        self._refresh(now)
        self.time = now

    def admit(self, command: Command, revision: int, shown_at: float, now: float) -> Command:
        """The command to send for a button that was pressed on the status of this ``revision``.

        Raises:
            InputError: The page was out of date, or the command does not apply. A command that
                halts is never refused.
        """
        if not command.halts:
            self.admit_input(revision, shown_at, now)
            if command not in self._offered(now):
                raise InputError(f"'{command.value}' does not apply now")
        self._next_revision()
        return command if self.status.driven else _WITHOUT_DRIVER.get(command, command)

    def admit_input(self, revision: int, shown_at: float, now: float) -> None:
        """Raises ``InputError`` for input that was delayed, or made on an outdated status."""
        if not 0 <= now - shown_at <= FRESH_FOR:
            raise InputError("the page was out of date. Look again, then press again")
        if revision != self.status.revision:
            raise InputError("the run has moved on since. Look again, then press again")

    def see_arm(self, state: str, now: float) -> None:
        """Takes the driver's state, from ``arm/state``."""
        self._rules.see(state, now)
        self._next_revision(arm=state, driven=True)
        self._refresh(now)

    def see_prompt(self, text: str) -> None:
        """Takes an instruction for the operator."""
        # The tracker's are never taken back. Its health says the same, for as long as it is true.
        if not text.startswith("Camera: "):
            self.update(prompt=text, prompts=(*self.status.prompts, text)[-_MOST_PROMPTS:])

    def see_report(self, health: NodeHealth, figures: Document, now: float) -> None:
        """Takes a node's report on /diagnostics, with its values as ``figures``."""
        if health.name in self._reports or len(self._reports) < _MOST_NODES:
            self._reports[health.name] = health, now
        if health.name in _ORCHESTRATORS:
            self._see_progress(figures)
        if health.name == "driver":
            self._rules.holding = bool(figures.get("holding", True))
            if farewell := figures.get("farewell"):
                self.update(farewell=str(farewell), at_risk=bool(figures.get("at_risk")))
        if figures.get("ended"):
            self._signed_off.add(health.name)
        self._refresh(now)

    def conclude(self, conclusion: Conclusion) -> None:
        """Ends the status. The launcher's counts are those that it prints, so they win."""
        status = self.status

        def last(health: NodeHealth) -> NodeHealth:
            if health.name not in self._signed_off and conclusion.failure:
                return NodeHealth(health.name, "error", "died")
            return health if health.level == "error" else NodeHealth(health.name, "ended", "ended")

        self._signed_off.add("dashboard")
        self.update(
            conclusion=conclusion,
            tally=conclusion.tally or status.tally,
            gate=conclusion.gate or status.gate,
            nodes=tuple(last(health) for health, _ in self._reports.values()),
            offered=frozenset(),
            takes_readings=False,
        )

    def see_request(self, request: TrialRequest) -> None:
        """Takes the orchestrator's request for a trial, or for its next step."""
        self._request = request
        self._next_revision(trial=request.trial)
        self._show_activity()

    def see_ready(self, request: TrialRequest) -> None:
        """Takes the backend's answer that the box is ready."""
        self._ready = request
        self._show_activity()

    def see_execution(self, execution: Execution) -> None:
        """Takes the backend's report on how a motion went."""
        self._executed = execution
        self._show_last_trial()

    def see_target(self, target: Target) -> None:
        """Takes the next target, which is shown once the box is back."""
        region = StopRegion.of_target(float(target.x), float(target.y), self.rig.targets)
        if region != self.status.target:  # a fast strike may be heard of before its target
            self._next_target = region
            self._show_next_target()

    def see_box(self, pose: PlanarPose, now: float) -> None:
        """Takes the box's pose."""
        self.box = pose, now
        self._show_next_target()

    def see_strike(self, strike: Strike) -> None:
        """Takes the policy's strike, and shows its target and where it is predicted to stop."""
        rig, estimate, x = self.rig, self._estimate, strike.target
        self._next_target, self._struck = None, strike
        self._show_activity()
        self.update(
            target=StopRegion.of_target(x, strike.target_y, rig.targets) if x else None,
            prediction=StopRegion.predicted(strike, estimate, rig.lane) if estimate else None,
            chance=strike.chance,
            prompt=self.status.prompt if self.status.driven else "",  # a driver renews its own
        )

    def see_push(self, push: Push) -> None:
        """Takes a measured push, and adds a hit or a miss to the latest results."""
        self._pushed = push
        self._show_activity()
        self._show_last_trial()
        if push.success is not None:
            stop = (float(pose.x), float(pose.y)) if (pose := push.stop) else None
            results = (*self.status.results, TrialResult(push.success, stop))
            self.update(results=results[-_MOST_RESULTS:])

    def see_estimate(self, estimate: Estimate) -> None:
        """Takes the calibrator's estimate, and adds it to the friction's history."""
        self._estimate = estimate
        earlier = [one for one in self.status.friction if one.pushes < estimate.pushes]
        samples = _thinned([*earlier, FrictionSample(estimate.pushes, estimate.friction)])
        self.update(friction=tuple(samples), effective=estimate.effective)

    def _show_activity(self) -> None:
        """Topics keep no order among each other, so this goes by their trials and steps."""
        requested, ready, struck, pushed = (
            (one.trial, one.step)
            for one in (self._request, self._ready, self._struck, self._pushed)
        )
        activity = ""
        if requested == struck != pushed:
            activity = "pushing" if self._struck.is_slow else "striking"
        elif (
            self.status.unattended and self._request.step == 1 and requested not in (ready, struck)
        ):
            activity = "fetching"
        self.update(activity=activity)

    def _show_last_trial(self) -> None:
        push, executed = self._pushed, self._executed
        if push.trial and push.final:
            problem = executed.problem if executed.trial == push.trial else ""
            self.update(last_trial=wording.result(push, self.rig.targets, problem))

    def _show_next_target(self) -> None:
        """Until the box is back, it is shown with the target that it was struck at."""
        away = self.box and self.status.target and self.box[0].x > self.rig.box.size[0] / 2
        if self._next_target and not away:
            self.update(target=self._next_target, prediction=None, chance=None)
            self._next_target = None

    def _see_progress(self, figures: Document) -> None:
        counts = (figures.get(key, 0) for key in ("trials", "successes", "practice"))
        gate = figures.get("gate")
        verdict = Verdict.from_summary(gate) if isinstance(gate, dict) else None
        self.update(tally=TrialTally(*counts), planned=figures.get("planned"), gate=verdict)
        if (paused := figures.get("paused", "no")) != self.status.paused:
            self._next_revision(paused=paused)

    def _next_revision(self, **changes: Any) -> None:
        self.update(revision=self.status.revision + 1, **changes)

    def _refresh(self, now: float) -> None:
        nodes = tuple(
            health
            if now - heard < _SILENT_AFTER or health.name in self._signed_off
            else replace(health, level="silent")
            for health, heard in self._reports.values()
        )
        self.update(nodes=nodes, offered=self._offered(now), closing=self._rules.closing)

    def _offered(self, now: float) -> frozenset[Command]:
        status = self.status
        commands = self._rules.applicable(status.paused != "no", now) & self._served
        if status.driven:
            return frozenset(commands | {Command.STOP})
        commands.discard(Command.STOP)
        return frozenset(
            commands | {one for one, sent in _WITHOUT_DRIVER.items() if sent in commands}
        )


def _thinned(samples: list[FrictionSample]) -> list[FrictionSample]:
    """Drops the sample whose neighbours lie closest, so that the rest span the whole run."""
    if len(samples) > _MOST_SAMPLES:
        inner = range(1, len(samples) - 1)
        del samples[min(inner, key=lambda at: samples[at + 1].pushes - samples[at - 1].pushes)]
    return samples
