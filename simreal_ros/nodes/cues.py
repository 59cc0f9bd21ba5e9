"""The cues on ``reset``. A run's leader signs its own, so that no other can derail its turns."""

from collections.abc import Callable
from dataclasses import replace

from diagnostic_msgs.msg import DiagnosticArray

from simreal_ros.errors import InputError
from simreal_ros.nodes import messages, topics
from simreal_ros.nodes.base import GraphNode
from simreal_ros.records.push import Cue

_LEADERS = {"trials", "exciter"}
_QUEUED = 20  # so that a stray cue cannot push the leader's out of the queue


def advertise(node: GraphNode) -> Callable[[Cue], None]:
    """Returns the function that publishes a cue."""
    publisher = node.advertise(topics.RESET)

    def publish(cue: Cue) -> None:
        message = messages.from_record(cue, node.now())
        message.status[0].hardware_id = _signature(node)
        publisher.publish(message)

    return publish


def listen(node: GraphNode, callback: Callable[[Cue], None]) -> None:
    """A node that was started alone has no leader of its own, and follows anyone."""
    led = bool(node.supervisor and _LEADERS.intersection(node.peers))

    def check(message: DiagnosticArray) -> None:
        cue = messages.to_record(Cue, message)
        if led and message.status[0].hardware_id != _signature(node):
            raise InputError(f"its cue for trial {cue.trial} is not from this run's leader")
        callback(cue)

    node.listen(replace(topics.RESET, depth=_QUEUED), check, adapt=not led)


def _signature(node: GraphNode) -> str:
    return f"run {node.supervisor}"
