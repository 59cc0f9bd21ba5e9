"""The base class of the nodes that serve the live page, and pass on its commands."""

import posixpath
import queue
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.executors import Executor

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.options import PageOptions
from simreal_ros.data import key_values
from simreal_ros.drivers.operator import Command
from simreal_ros.evaluation.conclusion import Conclusion
from simreal_ros.ros.bringup.graph import PAGE
from simreal_ros.ros.dashboard.access import ListenAddress
from simreal_ros.ros.dashboard.monitor import RunMonitor
from simreal_ros.ros.dashboard.server import PageRequest, PageServer
from simreal_ros.ros.dashboard.status import NodeHealth
from simreal_ros.ros.support import topics
from simreal_ros.ros.support.node import TICK, GraphNode
from simreal_ros.ros.support.operator_link import OperatorLink

_LEVELS = {DiagnosticStatus.OK: "ok", DiagnosticStatus.WARN: "warn"}
_SWITCH_INTERVAL = 0.001  # s that either thread may keep the other waiting, and with it a stop
_LAST_REPORTS, _LINGERS = 0.2, 20.0  # s


class PageNode(GraphNode):
    """Feeds a ``RunMonitor`` from the nodes' reports, and carries out the page's requests.

    A subclass calls ``serve`` with its monitor, which it makes from ``rules`` and ``nodes``. The
    node outlives the others, to show how the run has ended.
    """

    monitor: RunMonitor

    def __init__(self) -> None:
        super().__init__(PAGE)
        sys.setswitchinterval(_SWITCH_INTERVAL)
        self._link = OperatorLink(self)
        self.rules, self.nodes = self._link.rules, list(filter(None, self.peers))
        self._conclusion = self.parameter(
            "conclusion", "", "The file in which the launcher will say how the run has ended"
        )
        self._requests: queue.SimpleQueue[PageRequest] = queue.SimpleQueue()
        self._requested = self.create_guard_condition(self._on_requests)

    def serve(self, monitor: RunMonitor, camera: bool = False) -> None:
        """Opens the page, and prints its link. With ``camera``, it shows each ``photograph``."""
        self.monitor = monitor
        address = ListenAddress.parse(self.declare_options(PageOptions).dashboard_address)
        about = {"namespace": self.get_namespace(), "camera": camera}
        self._server = PageServer(address, monitor, self._submit, self.photograph, about)
        # Printed, and not logged: /rosout would carry the token to the whole network.
        print(f"Live page: {self._server.access.link}", flush=True)
        if not self._server.private:
            self.get_logger().warning(
                "the page is on the network, unencrypted: whoever has the link commands the run"
            )
        self.listen(topics.DIAGNOSTICS, self._on_reports)

    def follow_driver(self) -> None:
        """Shows the state and the prompts of the run's driver, and offers its commands."""
        self.listen(topics.ARM_STATE, lambda m: self.monitor.see_arm(m.data, time.monotonic()))
        self.listen(topics.PROMPT, lambda m: self.monitor.see_prompt(m.data))

    def photograph(self) -> bytes | None:
        """The camera's present view as a JPEG, if there is one. A worker thread calls it."""
        return None

    def take_reading(self, text: str) -> None:
        """Passes on what the operator has typed."""
        raise InputError("this run takes no readings")

    def state(self) -> tuple[str, Document]:
        return f"serving http://{self._server.address}", {"pages": len(self._server.pages)}

    def tick(self) -> None:
        self.monitor.tick(time.monotonic(), self._link.served())

    def close(self, executor: Executor) -> None:
        def keep_up() -> float:
            self.tick()
            return TICK

        self._link.outlive_driver(executor, keep_up)
        self.monitor.conclude(self._await_conclusion(executor, keep_up))
        self._linger()
        self._server.close()

    def _await_conclusion(self, executor: Executor, work: Callable[[], float]) -> Conclusion:
        """The launcher gives it once every other node has ended."""
        file = Path(self._conclusion)
        while self._conclusion and not (file.exists() or self.is_orphaned):
            executor.spin_once(timeout_sec=work())
        heard_until = time.monotonic() + _LAST_REPORTS
        while time.monotonic() < heard_until:
            executor.spin_once(timeout_sec=work() / 10)
        if self._conclusion and file.exists():
            return Conclusion.load(file)
        if self._conclusion:
            return Conclusion(failure="the process that started this run is gone")
        return Conclusion(interrupted=True)

    def _linger(self) -> None:
        """A page that was open can be loaded again for a while, unless a new signal comes."""
        if not (self._conclusion and self._server.is_wanted):
            return
        print(f"The live page stays up for {_LINGERS:g} s. Ctrl-C closes it now.", flush=True)
        deadline, signals = time.monotonic() + _LINGERS, []
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: signals.append(number))
        while self._server.is_wanted and time.monotonic() < deadline:
            if signals or self.is_orphaned:
                break
            time.sleep(TICK)

    def _submit(self, request: PageRequest) -> None:
        if self.monitor.status.conclusion:
            request.answer.set_result((False, "the run has ended"))
        else:
            self._requests.put(request)
            self._requested.trigger()

    def _on_requests(self) -> None:
        while not self._requests.empty():
            request = self._requests.get()
            try:
                self._carry_out(request)
            except InputError as error:
                request.answer.set_result((False, str(error)))

    def _carry_out(self, request: PageRequest) -> None:
        shown = request.revision, request.time, time.monotonic()
        if isinstance(request.content, Command):
            command = self.monitor.admit(request.content, *shown)
            self._link.send(command, lambda *answer: request.answer.set_result(answer))
        else:
            self.monitor.admit_input(*shown)
            self.take_reading(request.content)
            request.answer.set_result((True, "sent"))

    def _on_reports(self, message: DiagnosticArray) -> None:
        """/diagnostics is shared with other robots, other runs and other software."""
        for entry in message.status:
            namespace, name = posixpath.split(entry.name)
            pairs = {item.key: item.value for item in entry.values}
            ours = pairs.get("run") == str(self.supervisor) if self.supervisor else "run" in pairs
            if ours and namespace == self.get_namespace():
                health = NodeHealth(name, _LEVELS.get(entry.level, "error"), entry.message)
                self.monitor.see_report(health, key_values.nest(pairs.items()), time.monotonic())
