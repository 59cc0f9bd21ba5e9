"""When ``ros2 launch`` stops a robot's nodes. It does not import ``launch``."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from simreal_ros.evaluation.conclusion import Conclusion
from simreal_ros.evaluation.gate import EXIT_STATUS
from simreal_ros.ros.bringup.graph import PAGE, Graph


class ShutdownRules:
    """Decides which robots to stop when a node has exited.

    A robot ends with its orchestrator, and all of them with the first node that dies. ``failures``
    says what went wrong. A robot's live page gets its conclusion once its other nodes have ended.
    """

    def __init__(self, runs: Sequence[Graph]) -> None:
        self._running = list(runs)
        self._alive = {run: set(run.nodes) for run in runs}
        self._conclusions = dict.fromkeys(runs, Conclusion())
        self.failures: list[str] = []

    @property
    def over(self) -> bool:
        """Whether every node of every robot has exited."""
        return not any(self._alive.values())

    def exited(self, run: Graph, node: str, status: int, interrupted: bool) -> list[Graph]:
        """Takes note of a node's exit, and returns the robots that must now be stopped.

        ``interrupted`` says that the launch was shutting down already.
        """
        self._alive[run].remove(node)
        if warning := run.warning_after(node, status):
            self._note(run, warning=warning)
        if interrupted and run in self._running:
            self._note(run, interrupted=True)
        stopped = self._judge(run, node, status, interrupted)
        if self._alive[run] == {PAGE}:
            run.conclude(self._conclusions[run])
        return stopped

    def _judge(self, run: Graph, node: str, status: int, interrupted: bool) -> list[Graph]:
        running = run in self._running and not interrupted
        verdicts = [one.node for one in EXIT_STATUS.values()] if run.gated else [0]
        if running and node == run.orchestrator and status in verdicts:
            if status:
                self.failures.append(f"the gate was not passed in {run.namespace}")
            self._running.remove(run)
            return [run]
        if running or status > 0:
            name = posixpath.join(run.namespace, node)[1:]
            self.failures.append(f"the {name} node died (exit status {status})")
            stopped, self._running = self._running, []
            for one in (run, *stopped):
                self._note(one, failure=self._conclusions[one].failure or self.failures[-1])
            return stopped
        return []

    def _note(self, run: Graph, **facts: Any) -> None:
        self._conclusions[run] = replace(self._conclusions[run], **facts)
