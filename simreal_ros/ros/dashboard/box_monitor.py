"""The box task's part of the page: the arm, the box, its target, and the friction."""

from dataclasses import astuple, dataclass
from typing import ClassVar

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.drivers.operator import Command, OperatorRules
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.estimation.steering import StopRegion
from simreal_ros.pushing.records.push import Execution, Push, PushOutcome, Strike, TrialRequest
from simreal_ros.pushing.report import wording
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose, Target
from simreal_ros.ros.dashboard import solids
from simreal_ros.ros.dashboard.monitor import RunMonitor
from simreal_ros.ros.dashboard.status import CurvePoint, PageWords, Panel, RunStatus, extended

_MOST_RESULTS = 20
_UNSEEN_AFTER = 1.0  # s


@dataclass(frozen=True)
class TrialResult:
    """Whether a trial hit, and the (x, y) in m where the box came to rest, if that was measured."""

    hit: bool
    stop: tuple[float, float] | None


@dataclass(frozen=True)
class BoxStatus(RunStatus):
    """Adds what is drawn on the lane. ``chance`` is the policy's probability of a hit."""

    WORDS = PageWords(
        {"ready": "About to strike", "fetching": "Fetching the box", "pushing": "Pushing the box"},
        running="No real arm is in this run.",
        pause="begin no new strike",
        success="hit",
    )

    target: StopRegion | None = None
    prediction: StopRegion | None = None
    chance: float | None = None
    results: tuple[TrialResult, ...] = ()


class BoxMonitor(RunMonitor):
    """The monitor of a run that strikes a box.

    Attributes:
        joints: The arm's latest joint positions, in the order of its chain.
        box: The box's latest pose, and when it was seen.
    """

    STATUS = BoxStatus
    # A simulator has no driver. It can only be held between trials.
    STAND_INS: ClassVar = {Command.GO: Command.RESUME, Command.STOP: Command.PAUSE}
    status: BoxStatus

    def __init__(self, rig: Rig, rules: OperatorRules, nodes: list[str]) -> None:
        super().__init__(rig.name, rules, nodes)
        self.rig = rig
        self.about |= solids.describe(rig) | {"script": "box.js"}
        self._estimate: Estimate | None = None
        self._next_target: StopRegion | None = None
        self._request, self._ready, self._struck = TrialRequest(0), TrialRequest(0), Strike(0)
        self._pushed, self._executed = Push(0, PushOutcome.DECLINED), Execution(0)
        self.joints: Floats | None = None
        self.box: tuple[PlanarPose, float] | None = None
        self.update(has_trials=True, panels=(Panel("friction", "Friction", "\N{EN DASH}"),))

    def motion(self, now: float) -> Document:
        joints, box = self.joints, self.box
        return {
            "joints": None if joints is None else solids.frames(self.rig, joints),
            "box": box and [round(float(value), 4) for value in box[0]],
            "box_seen": bool(box and now - box[1] < _UNSEEN_AFTER),
        }

    def see_prompt(self, text: str) -> None:
        # The tracker's are never taken back. Its health says the same, for as long as it is true.
        if not text.startswith("Camera: "):
            super().see_prompt(text)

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
            results = (*self.status.results, TrialResult(push.success, stop))[-_MOST_RESULTS:]
            recent = tuple("success" if one.hit else "failure" for one in results)
            self.update(results=results, recent=recent)

    def see_estimate(self, estimate: Estimate) -> None:
        """Takes the calibrator's estimate, and adds it to the friction's history."""
        self._estimate = estimate
        mean, low, high = (float(value) for value in astuple(estimate.friction))
        digits = 4 if high - low < 0.002 else 3
        panel = Panel(
            "friction",
            "Effective friction" if estimate.effective else "Friction",
            f"{mean:.{digits}f}",
            f"{low:.{digits}f} to {high:.{digits}f} (95%)",
            extended(self.status.panels[0].curve, CurvePoint(estimate.pushes, mean, low, high)),
            "pushes",
        )
        self.update(panels=(panel,))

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
