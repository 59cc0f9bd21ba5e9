"""How a launch ends: what follows for its robots when one of their nodes has exited."""

import posixpath

from simreal_ros.bringup.graph import Graph
from simreal_ros.evaluation.gate import EXIT_STATUS


class Ending:
    """A robot ends with its leader, and all of them with the first node that dies.

    ``failures`` says what went wrong.
    """

    def __init__(self, runs: list[Graph]) -> None:
        self._running = list(runs)
        self._alive = sum(len(run.nodes) for run in runs)
        self.failures: list[str] = []

    @property
    def over(self) -> bool:
        return not self._alive

    def exited(self, run: Graph, node: str, status: int, interrupted: bool) -> list[Graph]:
        """Returns the robots whose processes must now be stopped."""
        self._alive -= 1
        running = run in self._running and not interrupted
        verdicts = [one.node for one in EXIT_STATUS.values()] if run.settings.gate else [0]
        if running and node == run.leader and status in verdicts:
            self.failures += [f"the gate was not passed in {run.namespace}"] * bool(status)
            self._running.remove(run)
            return [run]
        if running or status > 0:
            name = posixpath.join(run.namespace, node)[1:]
            self.failures.append(f"the {name} node died (exit status {status})")
            stopped, self._running = self._running, []
            return stopped
        return []
