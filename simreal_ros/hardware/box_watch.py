"""Whether the box is where a strike expects it. If it is not, a hand may be there."""

import math
from collections import deque

from simreal_ros.errors import InputError
from simreal_ros.model.rig import Rig

_UNSEEN = 0.4  # s


class BoxWatch:
    """Times are seconds on the guard's clock, at capture."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._sightings: deque[tuple[float, float, float]] = deque(maxlen=5000)

    def see(self, time: float, x: float, y: float) -> None:
        if not (math.isfinite(x) and math.isfinite(y)):
            raise InputError(f"the box's position is {x}, {y}")
        if self._sightings and not 0 <= time - self._sightings[-1][0] <= _UNSEEN:
            self._sightings.clear()  # it may have been handled meanwhile
        self._sightings.append((time, x, y))

    def objection(self, now: float, still_for: float) -> str:
        """Why there must be no strike; empty if the box has lain on its mark for ``still_for``."""
        if not self._sightings or abs(now - self._sightings[-1][0]) > _UNSEEN:
            return "the box is not in sight"
        latest, x, y = self._sightings[-1]
        if math.hypot(x, y) > self._rig.hardware.placement:
            along = f"{100 * abs(x):.1f} cm {'back' if x > 0 else 'forward'}"
            across = f"{100 * abs(y):.1f} cm {'right' if y > 0 else 'left'}"
            return f"the box is off its mark: move it {along} and {across}"
        for time, then_x, then_y in reversed(self._sightings):
            if math.hypot(then_x - x, then_y - y) > self._rig.tracking.moved:
                break
            if latest - time >= still_for:
                return ""
        return "the box is moving"
