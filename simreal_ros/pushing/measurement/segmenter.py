"""Cuts a stream of box positions into slides: from where it rested to where it rests again."""

import math
from collections import deque
from dataclasses import dataclass
from statistics import fmean, median

from simreal_ros.pushing.sections import Tracking

Detection = tuple[int, float, float]  # nanoseconds, x, y
Point = tuple[float, float]


@dataclass(frozen=True)
class Slide:
    """``end`` is where the box came to rest or, if not ``at_rest``, where it was last seen."""

    detections: list[Detection]
    start: Point
    end: Point
    at_rest: bool
    left_at: int  # when it was last seen at the start

    @property
    def distance(self) -> float:
        return math.dist(self.start, self.end)


class Segmenter:
    """Takes detections in time order. A box that is moving when first seen starts from there."""

    def __init__(self, tracking: Tracking) -> None:
        self._tracking = tracking
        self._settle_ns = round(tracking.settle * 1e9)
        self._window: deque[Detection] = deque()  # the fewest latest detections that span `settle`
        self._moving: list[Detection] = []
        self._start: Point = (0.0, 0.0)
        self._left_at = 0

    @property
    def moving_since(self) -> int | None:
        return self._moving[0][0] if self._moving else None

    def add(self, detection: Detection) -> Slide | None:
        """Returns the slide that this detection shows to be over."""
        window = self._window
        if self._moving:
            self._moving.append(detection)
        elif window and math.dist(detection[1:], window[0][1:]) > self._tracking.moved:
            self._start = _middle(list(window)) if self._window_is_full() else window[0][1:]
            self._moving, self._left_at = [detection], window[-1][0]
            window.clear()
        window.append(detection)
        while len(window) > 3 and detection[0] - window[1][0] >= self._settle_ns:
            window.popleft()
        if not self._moving or (end := self._rest_position()) is None:
            return None
        slide = Slide(self._moving, self._start, end, True, self._left_at)
        self._moving = []
        # A box that is back where it was has not slid: the tracker twitched.
        return slide if slide.distance > self._tracking.moved else None

    def interrupt(self) -> Slide | None:
        """Forgets the past. Returns the slide that was under way."""
        moving, self._moving = self._moving, []
        self._window.clear()
        return Slide(moving, self._start, moving[-1][1:], False, self._left_at) if moving else None

    def _window_is_full(self) -> bool:
        window = self._window
        return len(window) >= 3 and window[-1][0] - window[0][0] >= self._settle_ns

    def _rest_position(self) -> Point | None:
        """At rest, the window's two halves agree on average, and no detection strays far."""
        radius = 2 * self._tracking.moved
        if (
            not self._window_is_full()
            or math.dist(self._window[0][1:], self._window[-1][1:]) > radius
        ):
            return None
        window = list(self._window)
        earlier, later = _mean(window[: len(window) // 2]), _mean(window[len(window) // 2 :])
        if math.dist(earlier, later) > self._tracking.still:
            return None
        return later if all(math.dist(seen[1:], later) <= radius for seen in window) else None


def _mean(detections: list[Detection]) -> Point:
    return fmean([seen[1] for seen in detections]), fmean([seen[2] for seen in detections])


def _middle(detections: list[Detection]) -> Point:
    return median(seen[1] for seen in detections), median(seen[2] for seen in detections)
