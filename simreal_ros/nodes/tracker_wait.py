"""Holds a run's first trial back until a tracker that is none of its nodes is heard."""

import posixpath

from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import String

from simreal_ros.config.documents import Document
from simreal_ros.nodes import topics
from simreal_ros.nodes.base import GraphNode
from simreal_ros.records import key_values
from simreal_ros.task.pose import STALE

_PUBLISH_POSES = {"simulator", "tracker", "player"}


class TrackerWait:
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
    if abs(age) > STALE:
        return (
            f"its poses are stamped over {STALE:g} s {'ago' if age > 0 else 'ahead'}. Stamp them "
            "at capture, by a synchronised clock, and see that this computer keeps up with them"
        )
    return ""
