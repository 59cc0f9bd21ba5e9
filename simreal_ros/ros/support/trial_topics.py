"""The cues on ``reset``. A run's leader signs its own, so that no other can derail its turns."""

from collections.abc import Callable
from dataclasses import replace

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus

from simreal_ros.common.errors import InputError
from simreal_ros.drivers import operator
from simreal_ros.pushing.records.push import Call, Execution, Fetch, TrialRequest
from simreal_ros.pushing.trials.sequencer import Event
from simreal_ros.pushing.trials.unattended import Unattended
from simreal_ros.ros.support import messages, topics
from simreal_ros.ros.support.node import GraphNode
from simreal_ros.ros.support.topics import Topic

_LEADERS = {"trials", "exciter"}
_QUEUED = 20  # so that a stray cue cannot push the leader's out of the queue


def advertise(node: GraphNode) -> Callable[[TrialRequest], None]:
    """Returns the function that publishes a cue."""
    publisher = node.advertise(topics.RESET)

    def publish(cue: TrialRequest) -> None:
        message = messages.from_record(cue, node.now())
        message.status[0].hardware_id = _signature(node)
        publisher.publish(message)

    return publish


def listen(node: GraphNode, callback: Callable[[TrialRequest], None]) -> None:
    """A node that was started alone has no leader of its own, and follows anyone."""
    led = bool(node.supervisor and _LEADERS.intersection(node.peers))

    def check(message: DiagnosticArray) -> None:
        cue = messages.to_record(TrialRequest, message)
        if led and message.status[0].hardware_id != _signature(node):
            raise InputError(f"its cue for trial {cue.trial} is not from this run's leader")
        callback(cue)

    node.listen(replace(topics.RESET, depth=_QUEUED), check, adapt=not led)


def _signature(node: GraphNode) -> str:
    return f"run {node.supervisor}"


# MERGED Publishes a backend's side of taking turns, for the driver and the simulator alike.


class TurnTopics:
    def __init__(self, node: GraphNode, executes: bool, fetches: bool) -> None:
        used: dict[type[Event], Topic] = {TrialRequest: topics.READY}
        used |= {Execution: topics.EXECUTED} if executes else {}
        used |= {Fetch: topics.FETCH, Call: topics.CALL} if fetches else {}
        self._node = node
        self._publishers = {kind: node.advertise(topic) for kind, topic in used.items()}

    def publish(self, event: Event, stamp: int) -> None:
        self._publishers[type(event)].publish(messages.from_record(event, stamp))
        if isinstance(event, Execution) and event.problem:
            self._node.get_logger().warning(f"trial {event.trial} is void: {event.problem}")
        elif isinstance(event, Call):
            self._node.get_logger().error(operator.calling(event.reason))
            self._node.health.report()


def alarm_of(unattended: Unattended | None) -> tuple[bytes, str] | None:
    """For /diagnostics, while a call is unanswered."""
    if unattended and unattended.call:
        return DiagnosticStatus.ERROR, operator.calling(unattended.call)
    return None
