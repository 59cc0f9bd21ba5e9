"""The base class of the nodes that run trials, and the services that pause them."""

import json
from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import String
from std_srvs.srv import Trigger

from simreal_ros.common import documents
from simreal_ros.common.documents import Document
from simreal_ros.drivers.operator import OperatorRules
from simreal_ros.evaluation.gate import Gate
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.records.push import Push, Strike, TrialRequest
from simreal_ros.pushing.records.run_info import RunInfo
from simreal_ros.pushing.report import wording
from simreal_ros.pushing.report.conclusion import TrialTally
from simreal_ros.ros.support import box_messages, messages, topics
from simreal_ros.ros.support.box_node import BoxNode
from simreal_ros.ros.support.frames import LaneBroadcaster

_PAUSED = "paused: nothing begins until the run is resumed"


class OrchestratorNode(BoxNode):
    """Begins each trial, waits for its push, and prints a line on how it went.

    No trial begins until the last one is calibrated and, with a recorder, on the disk. It also
    publishes the run's description on ``run``, and keeps the tally and the gate.

    Attributes:
        seed: The run's seed.
        gate: The sequential test that may end the run, if it has one.
        planned: The most trials to make, or None for no limit.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        policy, require = self.options.policy, self.options.gate
        self.seed = self.options.seed or 0
        progress = self.declare_progress()
        earlier = progress.trials
        self.gate = Gate.of(earlier, require) if require else None
        self.planned = self.options.trials or None
        self.trial: int | None = None  # the one under way
        self._tally = TrialTally.of(earlier)
        self._push: Push | None = None
        self._estimate: Estimate | None = None
        self._on_disk = False

        start = self.starting_estimate()
        saved = catalog.saved_at(policy) if policy else None
        trained = documents.load(saved) if saved else None
        name = trained["method"] if trained else policy
        file = self.parameter("policy_file", "", "The file of a module:Class, for the record")
        digest = self.parameter("policy_sha256", "", "That file's digest, for the record")
        options = self.parameter("run_options", "", "What resuming needs, as JSON, for the record")
        info = RunInfo(
            self.rig,
            self.options.backend,
            self.seed,
            start.to_document() if start else None,
            policy=name,
            trained=trained,
            gate=require or None,
            code={"file": file, "sha256": digest} if digest else None,
            options=json.loads(options) if options else None,
            follows=progress.fingerprint(),
        )
        self.advertise(topics.RUN).publish(String(data=info.to_json()))
        self.listen(topics.PUSH, self._on_push)
        self.listen(topics.CALIBRATION, self._on_calibration)
        self.listen(topics.RECORDED, self._on_recorded)
        self._pause = _Pause(self, lambda: self.trial)
        self._lane_frame = LaneBroadcaster(self)

    def begin_next(self) -> int | None:
        """Starts the next trial and returns its number, or None if there are no more."""
        raise NotImplementedError

    def go_on(self, push: Push) -> None:
        """Asks for the nudge that follows a push which has not ended its trial."""

    def state(self) -> tuple[str, Document]:
        doing = "starting" if self.trial is None else f"at trial {self.trial}"
        if self._pause.asked:
            doing = "paused" if self._pause.state == "paused" else f"pausing in trial {self.trial}"
        return doing, {
            "paused": self._pause.state,
            "trial": self.trial,
            **vars(self._tally),
            "planned": self.planned,
            "gate": self.gate and self.gate.summary() | {"explanation": self.gate.explain()},
        }

    @property
    def done(self) -> int:
        """The number of finished trials, with those from before the run was resumed."""
        return self._tally.trials

    @property
    def is_over(self) -> bool:
        """Whether the gate has a verdict, or all planned trials are made."""
        settled = self.gate is not None and self.gate.verdict != "inconclusive"
        return settled or self.done == self.planned

    def may_begin(self) -> bool:
        """Whether all that a trial needs is there."""
        return self.health.graph_is_up

    def tick(self) -> None:
        if self.may_begin():
            self._lane_frame.tick()

    def work(self) -> float:
        wait = super().work()
        if self.trial is None and self.may_begin() and (not self._pause.asked or self.is_over):
            self._await_push()
            self.trial = self.begin_next()
            self.finished = self.trial is None
        if self.finished:
            return 0.0
        self._pause.report_change()
        return wait

    def _on_push(self, message: DiagnosticArray) -> None:
        push = messages.to_record(Push, message)
        if push.trial == self.trial:
            self._push = push
            self._end_if_complete()

    def _on_calibration(self, message: DiagnosticArray) -> None:
        estimate, trial = box_messages.to_estimate(message)
        if trial == self.trial:
            self._estimate = estimate
            self._end_if_complete()

    def _on_recorded(self, message: DiagnosticArray) -> None:
        if messages.to_record(TrialRequest, message).trial == self.trial:
            self._on_disk = True
            self._end_if_complete()

    def _end_if_complete(self) -> None:
        if self.trial is not None and self._push and self._estimate and self._on_disk:
            push = self._push
            print(wording.describe(push, self._estimate), flush=True)
            self._await_push()
            self._pause.see_push(push)
            if push.final:
                self._tally.add(push)
                self.trial = None
                if self.gate:
                    self.gate.add(push)
                if self.is_watched:
                    self.health.report()
            else:
                self.go_on(push)

    def _await_push(self) -> None:
        self._push, self._estimate = None, None
        self._on_disk = "recorder" not in self.peers


class _Pause:
    """Serves ``run/pause`` and ``run/resume``.

    A pause holds back the next trial. A driver hears of it, and withdraws its strike too.
    ``under_way`` gives the number of the trial that has begun, if there is one.
    """

    def __init__(self, node: BoxNode, under_way: Callable[[], int | None]) -> None:
        self._node, self._under_way = node, under_way
        self._has_arm, self._rules = "driver" in node.peers, OperatorRules()
        self._struck = self._measured = (0, 0)  # the latest trial and step of each
        self._reported = "no"
        self.asked = False
        if self._has_arm:
            node.listen(topics.ARM_STATE, self._on_arm)
            node.listen(topics.STRIKE, self._on_strike)
        node.create_service(Trigger, "run/pause", self._on_pause)
        node.create_service(Trigger, "run/resume", self._on_resume)

    @property
    def state(self) -> str:
        """One of no, pausing and paused. An arm's run is paused once the arm is at rest."""
        if not self.asked:
            return "no"
        if self._has_arm:
            return "pausing" if self._rules.moving or self._struck > self._measured else "paused"
        return "paused" if self._under_way() is None else "pausing"

    def see_push(self, push: Push) -> None:
        """Takes each push once it is on record."""
        self._measured = self._under_way() or 0, push.step

    def report_change(self) -> None:
        """Reports on /diagnostics at once if the state has changed."""
        if self.state != self._reported:
            self._reported = self.state
            self._node.health.report()
            if self.state == "paused":
                self._node.get_logger().info(_PAUSED)

    def _on_arm(self, message: String) -> None:
        self._rules.arm = message.data

    def _on_strike(self, message: DiagnosticArray) -> None:
        strike = messages.to_record(Strike, message)
        if strike.trial == self._under_way():
            self._struck = strike.trial, strike.step

    def _on_pause(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.asked = True
        if self.state == "paused":
            return self._answer(response, _PAUSED)
        if self._has_arm:
            text = "pausing: the arm ends a motion that has begun. To keep it still, stop it"
            return self._answer(response, text)
        return self._answer(response, f"pausing once trial {self._under_way()} is over")

    def _on_resume(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        was, self.asked = self.asked, False
        if not was:
            return self._answer(response, "the run was not paused")
        arm = ". The arm needs a new go" if self._has_arm else ""
        return self._answer(response, f"the run goes on{arm}")

    def _answer(self, response: Trigger.Response, text: str) -> Trigger.Response:
        self.report_change()
        response.success, response.message = True, text
        return response
