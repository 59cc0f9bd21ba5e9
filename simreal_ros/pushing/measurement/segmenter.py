"""Cuts a stream of box positions into slides: from where it rested to where it rests again."""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.data.clocks import running_median
from simreal_ros.pushing.sections import Tracking
from simreal_ros.pushing.slide import GRAVITY

# Seconds. A box unseen for longer than this is lost, and what it did meanwhile is unknown.
MAX_GAP = 1.0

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


# MERGED: Cuts a recorded track into its motions: slides, and whatever else was done with the box.

_LEAST_LIFT = 0.012  # m
_CLIMB, _ARCH = 0.08, 0.015  # and so much more for each metre of the motion


class Motion(NamedTuple):
    """One motion, with some of the rest before and after it. ``places`` has x, y and the height."""

    times: Floats
    places: Floats
    turns: Floats

    @property
    def detections(self) -> list[Detection]:
        stamps = np.round(self.times * 1e9).astype(np.int64).tolist()
        return list(zip(stamps, *self.places[:, :2].T.tolist(), strict=True))

    @property
    def shift(self) -> Floats:
        return np.asarray(self.places[-1, :2] - self.places[0, :2])

    @property
    def lifted(self) -> bool:
        """Whether it left the table. A straight path may climb a little: the plane is a guess."""
        heights, shift = running_median(self.places[:, 2]), self.shift
        climb, length = heights[-1] - heights[0], max(float(np.linalg.norm(shift)), 1e-9)
        arch = np.ptp(heights - climb * running_median(self.places[:, :2] @ shift) / length**2)
        return bool(max(abs(climb) - _CLIMB * length, arch - _ARCH * length) > _LEAST_LIFT)

    @property
    def is_jump(self) -> bool:
        return len(self.times) == 2

    @property
    def symmetry(self) -> float:
        """The time for the first half of the way over that for the second.

        It is 0.52 for a box that is struck and slides, and 1 for one that a hand moves.
        """
        shift = self.shift
        along = running_median((self.places[:, :2] - self.places[0, :2]) @ shift)
        shares = np.array([0.03, 0.5, 0.97]) * (shift @ shift)
        early, middle, late = np.interp(shares, np.maximum.accumulate(along), self.times)
        return float((middle - early) / (late - middle)) if late > middle else 0.0

    def part(self, which: slice) -> "Motion":
        return Motion(self.times[which], self.places[which], self.turns[which])


def split_into_motions(track: Motion, tracking: Tracking) -> list[Motion]:
    """The motions in a track of any length. One that was not seen is a jump, of two frames."""
    cuts = [0, *(np.flatnonzero(_breaks(track, tracking)) + 1), len(track.times)]
    found: list[Motion] = []
    for begin, end in itertools.pairwise(cuts):
        found += _from_rest_to_rest(track.part(slice(begin, end)), tracking)
        if np.linalg.norm((jump := track.part(slice(end - 1, end + 1))).shift) > 4 * tracking.moved:
            found.append(jump)
    return found


def _breaks(track: Motion, tracking: Tracking) -> Flags:
    """The steps over which the box was unseen for long, or was put somewhere else at once."""
    steps = np.diff(track.times)
    if len(steps) < 3:
        return np.asarray(steps > MAX_GAP)
    allowed = 4 * tracking.moved + 2 * GRAVITY * np.median(steps) ** 2
    jumps, lasting = (
        _unexplained(places, steps) > allowed
        for places in (track.places[:, :2], running_median(track.places[:, :2]))
    )
    return np.asarray((steps > MAX_GAP) | (jumps & lasting))


def _unexplained(places: Floats, steps: Floats) -> Floats:
    """How much farther the box got in each step than the velocities around it account for."""
    velocities = np.diff(places, axis=0) / steps[:, None]
    around = np.pad(velocities, [(1, 1), (0, 0)], mode="edge")
    before, after = around[:-2], around[2:]
    apart = np.linalg.norm(velocities - (before + after) / 2, axis=1)
    return np.asarray((apart - np.linalg.norm(after - before, axis=1) / 2) * steps)


def _from_rest_to_rest(piece: Motion, tracking: Tracking) -> Iterator[Motion]:
    segmenter, detections, at_rest = Segmenter(tracking), piece.detections, -np.inf
    ends = [(end, segmenter.add(seen)) for end, seen in enumerate(detections, 1)]
    for end, slide in [*ends, (len(detections), segmenter.interrupt())]:
        if slide and slide.distance > tracking.moved:
            # The meter takes the start from the rest before it.
            since = slide.left_at * 1e-9 - tracking.settle
            begin = max(
                np.searchsorted(piece.times, since) - 3, np.searchsorted(piece.times, at_rest)
            )
            yield piece.part(slice(begin, end))
            at_rest = piece.times[end - 1] - tracking.settle
