"""The time by which the driver judges an arm's motion."""

import time

from simreal_ros.nodes.base import GraphNode


class SteadyClock:
    """Seconds that never go back: the computer's, or with ``use_sim_time`` those of /clock.

    Unlike ``time.monotonic``, the computer's go on while it is suspended.
    """

    def __init__(self, node: GraphNode) -> None:
        self._node = node
        self.simulated = bool(node.get_parameter("use_sim_time").value)
        self._read = self._passed = 0  # ns
        self._advanced = time.monotonic()

    def __call__(self) -> float:
        if not self.simulated:
            return time.clock_gettime(time.CLOCK_BOOTTIME)
        if (now := self._node.now()) > self._read:
            self._passed += now - self._read
            self._advanced = time.monotonic()
        self._read = now
        return self._passed * 1e-9

    @property
    def standing(self) -> float:
        """For how many real seconds it has stood still."""
        self()
        return time.monotonic() - self._advanced if self.simulated else 0.0
