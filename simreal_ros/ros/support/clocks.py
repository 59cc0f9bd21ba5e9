"""The clocks of backends: the one that a driver reads, and the one that a simulator advances."""

import time

from simreal_ros.ros.support import messages, topics
from simreal_ros.ros.support.node import GraphNode

_CLOCK_PERIOD = 0.02  # seconds of real time; every node wakes for each /clock message
_MAX_LAG = 0.25  # s behind its pace, beyond which a timeline does not try to catch up


class SteadyClock:
    """The time by which the driver judges an arm's motion. Call it for seconds that never go back.

    They are the computer's or, with ``use_sim_time``, those of /clock. Unlike ``time.monotonic``,
    the computer's go on while it is suspended.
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
        """The real seconds for which /clock has stood still, or 0 without ``use_sim_time``."""
        self()
        return time.monotonic() - self._advanced if self.simulated else 0.0


class Timeline:
    """The time of a node that makes up its own frames: a simulator, or a replay.

    With ``use_sim_time`` it publishes /clock and may outrun real time. Without, it may not. ``now``
    is in ns, and starts at the present date, so that a bag shows when it was made.
    """

    def __init__(self, node: GraphNode, rate: float | None) -> None:
        self._simulated = bool(node.get_parameter("use_sim_time").value)
        self._rate = rate if self._simulated else 1.0
        self._clock = node.advertise(topics.CLOCK) if self._simulated else None
        self._due = self._next_clock = time.monotonic()
        self.now = time.time_ns()

    def wait(self) -> float:
        """The seconds until the next frame is due."""
        return max(self._due - time.monotonic(), 0.0)

    def hurry(self) -> None:
        """Makes the next frame due at once, if there is no pace to keep."""
        if not self._rate:
            self._due = 0.0

    def advance(self, nanoseconds: int, busy: bool) -> int:
        """Moves on to the next frame, and returns its stamp.

        While the world is ``busy``, time passes at the run's ``rate``, and otherwise as real time
        does.
        """
        self.now += nanoseconds
        real = time.monotonic()
        if real - self._due > _MAX_LAG:
            self._due = real
            if not self._simulated:
                self.now = max(self.now, time.time_ns())
        if rate := self._rate if busy else 1.0:
            self._due += nanoseconds * 1e-9 / rate
        else:
            self._due = real
        if self._clock and real >= self._next_clock:
            self._next_clock = real + 0.9 * _CLOCK_PERIOD
            self._clock.publish(messages.clock(self.now))
        return self.now
