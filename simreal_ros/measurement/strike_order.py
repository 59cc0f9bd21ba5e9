"""Keeps strikes in step with the poses, which trail them when a bag is played fast or in a loop."""

from collections import OrderedDict, deque

from simreal_ros.measurement.meter import MAX_GAP, Meter
from simreal_ros.records.push import Strike
from simreal_ros.records.repeats import REMEMBERED


class StrikeOrder:
    """A strike that came early would cut short the slide before it, which then counts in halves.

    So one that comes while another is open, or that has come before, waits for the poses of its
    own time. A run's strike is neither: its policy has waited for the last push.
    """

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._held: deque[tuple[Strike, int, bool]] = deque()
        self._heard: OrderedDict[int, None] = OrderedDict()

    def add(self, strike: Strike, stamp: int) -> None:
        key = hash((strike, stamp))
        if not (again := key in self._heard):  # a replay whose poses never came must not block it
            self._held = deque(held for held in self._held if not held[2])
        self._held.append((strike, stamp, again))
        self._heard[key] = None
        if len(self._heard) > REMEMBERED:
            self._heard.popitem(last=False)

    def pop(self, pose: int | None = None, starved: bool = False) -> tuple[Strike, int] | None:
        """The next strike and its stamp, if it is due before the pose of that stamp.

        Once the meter is ``starved`` of poses, there are none to wait for.
        """
        if not self._held:
            return None
        strike, stamp, again = self._held[0]
        last, busy = self._meter.last_seen or 0, self._meter.strike_is_open
        reached = False
        if pose is not None and pose >= stamp:
            just_passed = pose - stamp <= MAX_GAP * 1e9 and not (again and busy)
            reached = just_passed or not stamp <= last <= pose
        if reached or starved or not (again or busy):
            self._held.popleft()
            return strike, stamp
        return None
