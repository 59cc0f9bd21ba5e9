"""Whether the box is where a strike expects it. If it is not, a hand may be there."""

import itertools
import math
from collections import deque

from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.task.pose import STALE, PlanarPose, resting

# The newest detection must have arrived within these seconds or frames: that is less than the
# arm's pause before a swing, so a hand that covers the marker is noticed in time.
_SOONEST_MISSED, _FRAMES_MISSED = 0.15, 3.5
_FRAMES_AVERAGED = 5


class BoxWatch:
    """Times are seconds on the guard's clock."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._detections: deque[tuple[float, PlanarPose]] = deque(maxlen=5000)
        self._arrived = 0.0
        self.mark = 0.0  # how far down the lane the box is expected

    @property
    def pose(self) -> PlanarPose:
        """Where the box lies, once there is no objection."""
        latest = itertools.islice(reversed(self._detections), _FRAMES_AVERAGED)
        return resting([pose for _, pose in latest], self._rig.box)

    def see(self, time: float, x: float, y: float, yaw: float = 0.0, age: float = 0.0) -> None:
        """Takes a detection that was captured at ``time``, and has arrived ``age`` later."""
        if not math.isfinite(x + y + yaw):
            raise InputError(f"the box's pose is {x}, {y}, {yaw}")
        if self._detections and not 0 <= time - self._detections[-1][0] <= STALE:
            self._detections.clear()  # it may have been handled meanwhile
        self._detections.append((time, PlanarPose(x, y, yaw)))
        self._arrived = time + age

    def objection(self, now: float, still_for: float) -> str:
        """Why there must be no strike; empty if the box has lain on its mark for ``still_for``."""
        if not self._detections or abs(now - self._detections[-1][0]) > STALE:
            return "the box is not in sight"
        latest, (x, y, _) = self._detections[-1]
        frames = min(len(self._detections) - 1, 10)
        period = (latest - self._detections[-1 - frames][0]) / max(frames, 1)
        if now - self._arrived > max(_FRAMES_MISSED * period, _SOONEST_MISSED):
            return "the box is not in sight"
        if self.mark:
            # The slide counts from wherever the box had been put, and a nudge allows for that.
            placement, tolerance = self._rig.hardware.placement, self._rig.targets.tolerance
            if abs(x - self.mark) > max(placement, tolerance):
                return f"the box was moved: it had stopped {100 * self.mark:.0f} cm from its mark"
            if abs(y) > self._rig.box.size[1] / 4 + placement:
                return f"the box lies {100 * abs(y):.0f} cm to the side"
        elif math.hypot(x, y) > self._rig.hardware.placement:
            along = f"{100 * abs(x):.1f} cm {'back' if x > 0 else 'forward'}"
            across = f"{100 * abs(y):.1f} cm {'right' if y > 0 else 'left'}"
            return f"the box is off its mark: move it {along} and {across}"
        for time, (then_x, then_y, _) in reversed(self._detections):
            if math.hypot(then_x - x, then_y - y) > self._rig.tracking.moved:
                break
            if latest - time >= still_for:
                return ""
        return "the box is moving"
