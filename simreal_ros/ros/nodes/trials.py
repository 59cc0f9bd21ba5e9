"""The trials node: has the box put back, sets a target, and waits for the result."""

import posixpath

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from std_msgs.msg import String

from simreal_ros.common.documents import Document
from simreal_ros.data import key_values
from simreal_ros.pushing import task
from simreal_ros.pushing.records.push import Push, TrialRequest
from simreal_ros.pushing.task import MAX_POSE_AGE, PlanarPose
from simreal_ros.ros.support import box_messages, topics, trial_topics
from simreal_ros.ros.support.box_node import BoxNode
from simreal_ros.ros.support.box_orchestrator import BoxOrchestratorNode

_PUBLISH_POSES = {"simulator", "tracker", "player"}


class TrialsNode(BoxOrchestratorNode):
    """The orchestrator of a run of trials. Its targets are drawn from the run's seed."""

    def __init__(self) -> None:
        super().__init__("trials")
        self.declare_verdict()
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
            return None
        self._reset(TrialRequest(self.done + 1))
        if self.planned:
            x, y = task.draw_target(self.rig, self._rng)
            self._target.publish(box_messages.target(x, self.now(), y))
        return self.done + 1

    def go_on(self, push: Push) -> None:
        request = TrialRequest(self.done + 1, push.step + 1).seen_at(
            push.stop or PlanarPose(push.start)
        )
        self._reset(request)


class _ExternalTrackerWait:
    """Holds the first trial back until a tracker that is none of the run's nodes is heard.

    It goes by the meter's report, since each node discovers the tracker in its own time.
    ``waiting_for`` says what is missing, and is empty once nothing is.
    """

    def __init__(self, node: BoxNode) -> None:
        self._node = node
        self._meter = posixpath.join(node.get_namespace(), "meter")
        self._topic = node.resolve_topic_name(topics.POSE.name)
        self._announced = ""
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
                problem = _pose_problem(figures)
                self.waiting_for = problem and self._describe(problem)
                if self._node.health.graph_is_up:
                    self._announce()

    def _describe(self, problem: str) -> str:
        return f"the external tracker, on {self._topic}: {problem}"

    def _announce(self) -> None:
        if self.waiting_for != self._announced:
            self._announced = self.waiting_for
            text = (
                f"Waiting for {self._announced}."
                if self._announced
                else "The external tracker is heard."
            )
            self._prompt.publish(String(data=text))
            if "console" not in self._node.peers:
                self._node.get_logger().info(text)


def _pose_problem(meter: Document) -> str:
    """Why the meter has no poses that the driver would strike on, or nothing if it has."""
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


NODE = TrialsNode
