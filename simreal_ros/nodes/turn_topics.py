"""Publishes a backend's side of taking turns, for the driver and the simulator alike."""

from diagnostic_msgs.msg import DiagnosticStatus

from simreal_ros.hardware import prompts
from simreal_ros.hardware.turns import Event
from simreal_ros.hardware.unattended import Unattended
from simreal_ros.nodes import messages, topics
from simreal_ros.nodes.base import GraphNode
from simreal_ros.nodes.topics import Topic
from simreal_ros.records.push import Cue, Execution
from simreal_ros.records.unattended import Call, Fetch


class TurnTopics:
    def __init__(self, node: GraphNode, executes: bool, fetches: bool) -> None:
        used: dict[type[Event], Topic] = {Cue: topics.READY}
        used |= {Execution: topics.EXECUTED} if executes else {}
        used |= {Fetch: topics.FETCH, Call: topics.CALL} if fetches else {}
        self._node = node
        self._publishers = {kind: node.advertise(topic) for kind, topic in used.items()}

    def publish(self, event: Event, stamp: int) -> None:
        self._publishers[type(event)].publish(messages.from_record(event, stamp))
        if isinstance(event, Execution) and event.problem:
            self._node.get_logger().warning(f"trial {event.trial} is void: {event.problem}")
        elif isinstance(event, Call):
            self._node.get_logger().error(prompts.calling(event.reason))
            self._node.health.report()


def alarm_of(unattended: Unattended | None) -> tuple[bytes, str] | None:
    """For /diagnostics, while a call is unanswered."""
    if unattended and unattended.call:
        return DiagnosticStatus.ERROR, prompts.calling(unattended.call)
    return None
