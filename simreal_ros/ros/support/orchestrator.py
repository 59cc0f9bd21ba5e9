"""The loop of trials for any task, and the services that pause it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from diagnostic_msgs.msg import DiagnosticArray
from std_srvs.srv import Trigger

from simreal_ros.common.documents import Document
from simreal_ros.data.scores import Scored
from simreal_ros.drivers.operator import Command
from simreal_ros.evaluation.conclusion import Tallied, TrialTally
from simreal_ros.evaluation.gate import EXIT_STATUS, Gate, Terms
from simreal_ros.ros.support import messages, topics
from simreal_ros.ros.support.node import GraphNode

_PAUSED = "paused: nothing begins until the run is resumed"


class LastRecord(Scored, Tallied, Protocol):
    """The record that ends a trial, as the gate and the tally need it."""


@dataclass(frozen=True)
class Receipt:
    """The recorder's word that the latest record of a trial is on the disk."""

    trial: int


class OrchestratorNode(GraphNode):
    """Begins each trial once the last has ended, and keeps the tally and the gate.

    A subclass calls ``count_from``, implements ``begin_next`` and ``advance``, and calls
    ``end_trial`` once a result is ``on_disk``.

    Attributes:
        gate: The sequential test that may end the run, if it has one.
        planned: The most trials to make, or None for no limit.
        trial: The number of the trial under way, if there is one.
        on_disk: Whether the recorder, if any, has answered since ``await_receipt``.
        pause: What holds the next trial back.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.gate: Gate | None = None
        self.planned: int | None = None
        self.trial: int | None = None
        self.on_disk = False
        self.pause = RunPause(self)
        self._tally = TrialTally()
        self._verdict_as_status = False
        self.listen(topics.RECORDED, self._on_recorded)

    def count_from(
        self, earlier: Sequence[LastRecord], require: float | None, terms: Terms
    ) -> None:
        """Starts the tally, and a gate if a rate is required, with a resumed run's trials."""
        self.gate = Gate.of(earlier, require, terms) if require else None
        self._tally = TrialTally.of(earlier)

    def declare_verdict(self) -> None:
        """Declares the parameter by which the node ends with its gate's verdict."""
        self._verdict_as_status = self.parameter(
            "verdict_as_status",
            True,
            "Whether to print the gate's verdict, and end with its status",
        )

    def begin_next(self) -> int | None:
        """Starts the next trial and returns its number, or None if there are no more."""
        raise NotImplementedError

    def advance(self) -> None:
        """Carries the trial under way on, now that its latest record is ``on_disk``."""
        raise NotImplementedError

    def await_receipt(self) -> None:
        """Says that a new record of the trial is on its way to the recorder."""
        self.on_disk = "recorder" not in self.peers

    def end_trial(self, record: LastRecord) -> None:
        """Counts the trial under way, so that the next may begin."""
        self._tally.add(record)
        self.trial = None
        if self.gate:
            self.gate.add(record)
        if self.is_watched:
            self.health.report()

    def state(self) -> tuple[str, Document]:
        idle = "between trials" if self.done else "starting"
        doing = idle if self.trial is None else f"at trial {self.trial}"
        if self.pause.asked:
            doing = "paused" if self.pause.state == "paused" else f"pausing in trial {self.trial}"
        return doing, {
            "paused": self.pause.state,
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

    def unfinished(self) -> str:
        """What the operator is told while a pause has yet to take hold, and else nothing."""
        return "" if self.trial is None else f"pausing once trial {self.trial} is over"

    def resumed(self) -> str:
        """What the operator is told when a pause ends."""
        return "the run goes on"

    def work(self) -> float:
        wait = super().work()
        if self.trial is None and self.may_begin() and (not self.pause.asked or self.is_over):
            self.await_receipt()
            self.trial = self.begin_next()
            if self.trial is None:
                self._conclude()
                return 0.0
        self.pause.report_change()
        return wait

    def _conclude(self) -> None:
        self.finished = True
        if self.gate and self._verdict_as_status:
            print(f"{self.gate.verdict.upper()}: {self.gate.explain()}", flush=True)
            self.exit_status = EXIT_STATUS[self.gate.verdict].node

    def _on_recorded(self, message: DiagnosticArray) -> None:
        if messages.to_record(Receipt, message).trial == self.trial:
            self.on_disk = True
            self.advance()


class RunPause:
    """Serves ``run/pause`` and ``run/resume``. A pause holds back the next trial.

    Attributes:
        held: Why the run has paused by itself, if it has. A resume ends that too.
    """

    def __init__(self, node: OrchestratorNode) -> None:
        self.node, self.held = node, ""
        self._by_operator, self._reported = False, "no"
        node.create_service(Trigger, Command.PAUSE.service, self._on_pause)
        node.create_service(Trigger, Command.RESUME.service, self._on_resume)

    @property
    def asked(self) -> bool:
        """Whether no trial may begin."""
        return self._by_operator or bool(self.held)

    @property
    def state(self) -> str:
        """One of no, pausing and paused."""
        return "no" if not self.asked else "pausing" if self.node.unfinished() else "paused"

    def report_change(self) -> None:
        """Reports on /diagnostics at once if the state has changed."""
        if self.state != self._reported:
            self._reported = self.state
            self.node.health.report()
            if self.state == "paused":
                self.node.get_logger().info(f"paused: {self.held}" if self.held else _PAUSED)

    def _on_pause(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._by_operator = True
        return self._answer(response, self.node.unfinished() or _PAUSED)

    def _on_resume(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        was, self._by_operator, self.held = self.asked, False, ""
        return self._answer(response, self.node.resumed() if was else "the run was not paused")

    def _answer(self, response: Trigger.Response, text: str) -> Trigger.Response:
        self.report_change()
        response.success, response.message = True, text
        return response
