"""A node's report on /diagnostics, and what it learns from the reports of the others.

The nodes of a run start working only once each has heard all the others. The /diagnostics
endpoints are a node's last, so by then every other topic is connected too, and no first message
is lost. Afterwards a peer that falls silent ends the run.
"""

import posixpath
import time
from collections.abc import Callable
from typing import Any, Protocol

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.duration import Duration

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import SimrealError
from simreal_ros.data import key_values
from simreal_ros.ros.support import messages, topics
from simreal_ros.ros.support.topics import Topic

_ERROR_SHOWN_FOR, _HEARD_WITHIN = 10.0, 1.0  # seconds
_BEATS_TO_START = 60


class Reporter(Protocol):
    """What ``Health`` needs of its node. ``GraphNode`` documents each method."""

    hardware_id: str

    def state(self) -> tuple[str, Document]: ...
    def alarm(self) -> tuple[bytes, str] | None: ...
    def now(self) -> int: ...
    def advertise(self, topic: Topic) -> Any: ...
    def listen(self, topic: Topic, callback: Callable[[Any], None]) -> None: ...
    def get_fully_qualified_name(self) -> str: ...
    def get_logger(self) -> Any: ...


class Health:
    """One node's heartbeat on /diagnostics, and its watchdog over its peers.

    Silence is counted in this node's own beats, one a second, so a suspended machine blames no one.

    Args:
        node: The node that reports.
        peers: The names of the run's nodes, within the node's namespace.
        run: The id of the run. Reports of other runs do not count.
        patience: The seconds of a peer's silence that end the run.
        optional: Whether to go on without peers that never come.
    """

    def __init__(
        self, node: Reporter, peers: list[str], run: int, patience: int, optional: bool = False
    ) -> None:
        self._node, self._run, self._patience, self._optional = node, str(run), patience, optional
        self._name = node.get_fully_qualified_name()
        self._started = time.time_ns()
        namespace = posixpath.dirname(self._name)
        self._silent = {posixpath.join(namespace, peer): 0 for peer in peers if peer}
        self._silent.pop(self._name, None)
        self._unheard, self._unready = set(self._silent), set(self._silent)
        self._error, self._error_time, self._errors = "", -_ERROR_SHOWN_FOR, 0
        self._next_beat = self._next_call = 0.0
        self._last_word: str | None = None
        self._publisher = node.advertise(topics.DIAGNOSTICS)
        if self._silent:
            node.listen(topics.DIAGNOSTICS, self._on_report)

    @property
    def graph_is_up(self) -> bool:
        """Whether every node of the run has heard every other."""
        return not self._unready

    def complain(self, problem: str) -> None:
        """Logs and reports a problem. One that keeps coming back is logged now and then."""
        self._errors += 1
        now = time.monotonic()
        if problem != self._error or now - self._error_time > _ERROR_SHOWN_FOR / 2:
            self._error, self._error_time = problem, now
            self._node.get_logger().error(problem)
            self.report()

    def sign_off(self, error: str) -> None:
        """Sends the node's last report, with any ``error`` that ends it, and awaits its arrival."""
        self._last_word = error
        self.report()
        self._publisher.wait_for_all_acked(Duration(seconds=_HEARD_WITHIN))

    def tick(self) -> None:
        """Sends the heartbeat when it is due, and more often until the graph is up.

        Raises:
            SimrealError: A peer never came, or has fallen silent.
        """
        now = time.monotonic()
        if now >= self._next_beat:
            self._next_beat = now + 1
            self._count_silence()
            self.report()
        elif self._unready and now >= self._next_call:
            self.report()

    def _count_silence(self) -> None:
        absent = {peer for peer in self._unheard if self._silent[peer] >= self._patience}
        if absent and self._optional:
            self._node.get_logger().warning(f"going on without {', '.join(sorted(absent))}")
            self._silent = {peer: n for peer, n in self._silent.items() if peer not in absent}
            self._unheard -= absent
            self._unready -= absent
        for peer in self._silent:
            self._silent[peer] += 1
            if peer in self._unheard and self._silent[peer] > _BEATS_TO_START:
                raise SimrealError(f"the node {peer} was not heard within {_BEATS_TO_START} s")
            if peer not in self._unheard and self._silent[peer] > self._patience:
                raise SimrealError(f"the node {peer} has been silent for {self._patience} s")

    def report(self) -> None:
        """Publishes the node's status now."""
        self._next_call = time.monotonic() + 0.1
        text, details = self._node.state()
        level = DiagnosticStatus.OK
        if self._last_word is not None:
            level, text = (
                (DiagnosticStatus.ERROR, self._last_word) if self._last_word else (level, text)
            )
        elif alarm := self._node.alarm():
            level, text = alarm
        elif time.monotonic() - self._error_time < _ERROR_SHOWN_FOR:
            level, text = DiagnosticStatus.ERROR, self._error
        elif self._unheard:
            level, text = DiagnosticStatus.WARN, f"waiting for {', '.join(sorted(self._unheard))}"
        values: Document = {
            **details,
            "errors": self._errors,
            "connected": not self._unheard,
            "ended": None if self._last_word is None else True,
            "run": int(self._run),
            "started": self._started,
        }
        self._publisher.publish(
            messages.status(
                self._node.now(),
                self._name,
                key_values.flatten(values),
                level=level,
                message=text,
                hardware_id=self._node.hardware_id,
            )
        )

    def _on_report(self, message: DiagnosticArray) -> None:
        for entry in message.status:
            values = {item.key: item.value for item in entry.values}
            started = values.get("started", "")
            if entry.name == self._name and started.isdecimal() and int(started) < self._started:
                raise SimrealError(
                    f"another {self._name} is already running: stop that run, or give this one "
                    "its own namespace"
                )
            if entry.name in self._silent and values.get("run") == self._run:
                self._silent[entry.name] = 0
                if values.get("connected") == "true":
                    self._unready.discard(entry.name)
                if entry.name in self._unheard:
                    self._unheard.remove(entry.name)
                    self.report()
