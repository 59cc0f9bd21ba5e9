"""The topics on which trials are requested, and on which a backend says how they went.

An orchestrator signs its requests on ``reset``, so that no other publisher can derail its run.
"""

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

_REQUESTERS = {"trials", "exciter"}
_QUEUED = 20  # so that a stray request cannot push the orchestrator's out of the queue


def advertise_requests(node: GraphNode) -> Callable[[TrialRequest], None]:
    """Returns a function that publishes a trial request, signed as this run's."""
    publisher = node.advertise(topics.RESET)

    def publish(request: TrialRequest) -> None:
        message = messages.from_record(request, node.now())
        message.status[0].hardware_id = _signature(node)
        publisher.publish(message)

    return publish


def listen_requests(node: GraphNode, callback: Callable[[TrialRequest], None]) -> None:
    """Calls back with each trial request of this run's orchestrator, and refuses others.

    A node that was started alone has no orchestrator of its own, and follows anyone.
    """
    has_orchestrator = bool(node.supervisor and _REQUESTERS.intersection(node.peers))

    def check(message: DiagnosticArray) -> None:
        request = messages.to_record(TrialRequest, message)
        if has_orchestrator and message.status[0].hardware_id != _signature(node):
            raise InputError(
                f"the request for trial {request.trial} is not from this run's orchestrator"
            )
        callback(request)

    node.listen(replace(topics.RESET, depth=_QUEUED), check, adapt=not has_orchestrator)


def _signature(node: GraphNode) -> str:
    return f"run {node.supervisor}"


class TrialEventPublisher:
    """Publishes the events of a trial sequencer, for the driver and the simulator alike.

    Every backend answers on ``ready``. One that ``executes`` also has ``executed``, and one that
    ``fetches`` the box has ``fetch`` and ``call``.
    """

    def __init__(self, node: GraphNode, executes: bool, fetches: bool) -> None:
        used: dict[type[Event], Topic] = {TrialRequest: topics.READY}
        used |= {Execution: topics.EXECUTED} if executes else {}
        used |= {Fetch: topics.FETCH, Call: topics.CALL} if fetches else {}
        self._node = node
        self._publishers = {kind: node.advertise(topic) for kind, topic in used.items()}

    def publish(self, event: Event, stamp: int) -> None:
        """Publishes the event on its topic, and logs a void trial or a call for the operator."""
        self._publishers[type(event)].publish(messages.from_record(event, stamp))
        if isinstance(event, Execution) and event.problem:
            self._node.get_logger().warning(f"trial {event.trial} is void: {event.problem}")
        elif isinstance(event, Call):
            self._node.get_logger().error(operator.calling(event.reason))
            self._node.health.report()


def alarm_of(unattended: Unattended | None) -> tuple[bytes, str] | None:
    """The error for /diagnostics while a call for the operator is unanswered."""
    if unattended and unattended.call:
        return DiagnosticStatus.ERROR, operator.calling(unattended.call)
    return None
