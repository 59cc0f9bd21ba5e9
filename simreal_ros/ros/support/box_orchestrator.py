"""The base class of the nodes that run trials of the box task."""

import json

from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import String

from simreal_ros.common import documents
from simreal_ros.drivers.operator import OperatorRules
from simreal_ros.evaluation.gate import HITS
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.records.push import Push, Strike
from simreal_ros.pushing.records.run_info import RunInfo
from simreal_ros.pushing.report import wording
from simreal_ros.ros.support import box_messages, messages, topics
from simreal_ros.ros.support.box_node import BoxNode
from simreal_ros.ros.support.frames import LaneBroadcaster
from simreal_ros.ros.support.orchestrator import OrchestratorNode


class BoxOrchestratorNode(OrchestratorNode, BoxNode):
    """Waits for each trial's push, and prints a line on how it went.

    No trial begins until the last one is calibrated and, with a recorder, on the disk. It also
    publishes the run's description on ``run``. A driver hears of a pause, and withdraws its strike,
    so an arm's run is paused once the arm is at rest.

    Attributes:
        seed: The run's seed.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        policy, require = self.options.policy, self.options.gate
        self.seed = self.options.seed or 0
        progress = self.declare_progress()
        self.count_from(progress.trials, require, HITS)
        self.planned = self.options.trials or None
        self._push: Push | None = None
        self._estimate: Estimate | None = None
        self._has_arm, self._rules = "driver" in self.peers, OperatorRules()
        self._struck = self._measured = (0, 0)  # the latest trial and step of each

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
        if self._has_arm:
            self.listen(topics.ARM_STATE, self._on_arm)
            self.listen(topics.STRIKE, self._on_strike)
        self._lane_frame = LaneBroadcaster(self)

    def go_on(self, push: Push) -> None:
        """Asks for the nudge that follows a push which has not ended its trial."""

    def tick(self) -> None:
        if self.may_begin():
            self._lane_frame.tick()

    def await_receipt(self) -> None:
        super().await_receipt()
        self._push, self._estimate = None, None

    def advance(self) -> None:
        if self.trial is not None and self._push and self._estimate and self.on_disk:
            push = self._push
            print(wording.describe(push, self._estimate), flush=True)
            self.await_receipt()
            self._measured = self.trial, push.step
            if push.final:
                self.end_trial(push)
            else:
                self.go_on(push)

    def unfinished(self) -> str:
        if not self._has_arm:
            return super().unfinished()
        if self._rules.moving or self._struck > self._measured:
            return "pausing: the arm ends a motion that has begun. To keep it still, stop it"
        return ""

    def resumed(self) -> str:
        return super().resumed() + (". The arm needs a new go" if self._has_arm else "")

    def _on_push(self, message: DiagnosticArray) -> None:
        push = messages.to_record(Push, message)
        if push.trial == self.trial:
            self._push = push
            self.advance()

    def _on_calibration(self, message: DiagnosticArray) -> None:
        estimate, trial = box_messages.to_estimate(message)
        if trial == self.trial:
            self._estimate = estimate
            self.advance()

    def _on_arm(self, message: String) -> None:
        self._rules.arm = message.data

    def _on_strike(self, message: DiagnosticArray) -> None:
        strike = messages.to_record(Strike, message)
        if strike.trial == self.trial:
            self._struck = strike.trial, strike.step
