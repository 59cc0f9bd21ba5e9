"""The trial runner: has the box put back, sets a target, and waits for the result."""

import posixpath

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from std_msgs.msg import String

from simreal_ros.common.documents import Document
from simreal_ros.evaluation.gate import EXIT_STATUS
from simreal_ros.pushing import task
from simreal_ros.pushing.records import key_values
from simreal_ros.pushing.records.push import Push, TrialRequest
from simreal_ros.pushing.task import MAX_POSE_AGE, PlanarPose
from simreal_ros.ros.support import messages, topics, trial_topics
from simreal_ros.ros.support.node import GraphNode
from simreal_ros.ros.support.orchestrator import OrchestratorNode

# MERGED Holds a run's first trial back until a tracker that is none of its nodes is heard.

_PUBLISH_POSES = {"simulator", "tracker", "player"}


class _ExternalTrackerWait:
    """Goes by the meter's report, since each node discovers the tracker in its own time."""

    def __init__(self, node: GraphNode) -> None:
        self._node = node
        self._meter = posixpath.join(node.get_namespace(), "meter")
        self._topic = node.resolve_topic_name(topics.POSE.name)
        self._told = ""
        self.waiting_for = ""
        if "meter" in node.peers and not _PUBLISH_POSES.intersection(node.peers):
            self.waiting_for = self._describe("the meter has not reported")
            self._prompt = node.advertise(topics.PROMPT)
            node.listen(topics.DIAGNOSTICS, self._on_report)

    def _on_report(self, message: DiagnosticArray) -> None:
        for entry in message.status if self.waiting_for else ():
            if entry.name != self._meter:
                continue
            figures = key_values.nest((item.key, item.value) for item in entry.values)
            if figures.get("run") == self._node.supervisor:
                problem = _problem(figures)
                self.waiting_for = problem and self._describe(problem)
                if self._node.health.graph_is_up:
                    self._tell()

    def _describe(self, problem: str) -> str:
        return f"the external tracker, on {self._topic}: {problem}"

    def _tell(self) -> None:
        if self.waiting_for != self._told:
            self._told = self.waiting_for
            text = f"Waiting for {self._told}." if self._told else "The external tracker is heard."
            self._prompt.publish(String(data=text))
            if "console" not in self._node.peers:
                self._node.get_logger().info(text)


def _problem(meter: Document) -> str:
    """Empty once the meter has poses that the driver would strike on."""
    if (age := meter.get("pose_age")) is None:
        if refusal := meter.get("refusal"):
            return f"its pose is refused, because {refusal}"
        return "its poses have stopped" if meter.get("poses") else "no pose has come"
    if abs(age) > MAX_POSE_AGE:
        return (
            f"its poses are stamped over {MAX_POSE_AGE:g} s {'ago' if age > 0 else 'ahead'}. "
            "Stamp them at capture, by a synchronised clock, and see that this computer keeps up "
            "with them"
        )
    return ""


class TrialsNode(OrchestratorNode):
    def __init__(self) -> None:
        super().__init__("trials")
        self._verdict_as_status = self.parameter(
            "verdict_as_status",
            True,
            "Whether to print the gate's verdict, and end with its status",
        )
        self._rng = np.random.default_rng(self.seed)
        for _ in range(self.done):  # a resumed run goes on with the targets that it would have had
            task.draw_target(self.rig, self._rng)
        self._reset, self._target = (
            trial_topics.advertise_requests(self),
            self.advertise(topics.TARGET),
        )
        self._tracker = _ExternalTrackerWait(self)
        self.join_graph()

    def may_begin(self) -> bool:
        return super().may_begin() and not self._tracker.waiting_for

    def alarm(self) -> tuple[bytes, str] | None:
        if self.health.graph_is_up and self._tracker.waiting_for:
            return DiagnosticStatus.WARN, f"waiting for {self._tracker.waiting_for}"
        return None

    def begin_next(self) -> int | None:
        if self.is_over:
            self._conclude()
            return None
        self._reset(TrialRequest(self.done + 1))
        if self.planned:
            x, y = task.draw_target(self.rig, self._rng)
            self._target.publish(messages.target(x, self.now(), y))
        return self.done + 1

    def _conclude(self) -> None:
        if self.gate and self._verdict_as_status:
            print(f"{self.gate.verdict.upper()}: {self.gate.explain()}", flush=True)
            self.exit_status = EXIT_STATUS[self.gate.verdict].node

    def go_on(self, push: Push) -> None:
        request = TrialRequest(self.done + 1, push.step + 1).seen_at(
            push.stop or PlanarPose(push.start)
        )
        self._reset(request)


NODE = TrialsNode
