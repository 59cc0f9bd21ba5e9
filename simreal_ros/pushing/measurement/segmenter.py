"""Cuts the box's track into motions, each from where it rested to where it rests again.

``Segmenter`` decides frame by frame, by the rig's ``tracking`` thresholds, as a live meter must.
``split_into_motions`` runs it over a recorded track, so that a file is measured as a run is.

A motion here includes the blow, since a slide's length counts from the rest before it. That is
unlike the free motions of ``data.segmentation``, which begin at the release, for a rollout.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.data.clocks import running_median
from simreal_ros.data.segmentation import cut_at
from simreal_ros.pushing.sections import Tracking
from simreal_ros.pushing.slide import GRAVITY

# Seconds. A box unseen for longer than this is lost, and what it did meanwhile is unknown.
MAX_GAP = 1.0

Detection = tuple[int, float, float]  # the stamp in nanoseconds, and x and y in metres
Point = tuple[float, float]

_LEAST_LIFT = 0.012  # m by which a box must rise to count as lifted
_CLIMB, _ARCH = 0.08, 0.015  # and so much more for each metre of the motion


@dataclass(frozen=True)
class Slide:
    """One motion of the box, as the segmenter cut it out. Positions are in metres.

    Attributes:
        detections: Those since the box left its start.
        start: Where it rested before.
        end: Where it came to rest or, if not ``at_rest``, where it was last seen.
        at_rest: Whether it was seen to stop.
        left_at: When it was last seen at the start, in nanoseconds.
    """

    detections: list[Detection]
    start: Point
    end: Point
    at_rest: bool
    left_at: int

    @property
    def distance(self) -> float:
        """The straight line from the start to the end, in metres."""
        return math.dist(self.start, self.end)


class Segmenter:
    """Finds the slides in a stream of detections, which it takes in time order.

    A box that is moving when first seen starts from there.
    """

    def __init__(self, tracking: Tracking) -> None:
        self._tracking = tracking
        self._settle_ns = round(tracking.settle * 1e9)
        self._window: deque[Detection] = deque()  # the fewest latest detections that span `settle`
        self._moving: list[Detection] = []
        self._start: Point = (0.0, 0.0)
        self._left_at = 0

    @property
    def moving_since(self) -> int | None:
        """When the slide under way was first seen. None while the box is at rest."""
        return self._moving[0][0] if self._moving else None

    def add(self, detection: Detection) -> Slide | None:
        """Takes the next detection. Returns the slide that it shows to be over, if any."""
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


class Motion(NamedTuple):
    """A stretch of a recorded track: one motion, with some of the rest before and after it.

    Attributes:
        times: In seconds.
        positions: Rows of x and y on the table, and the height, in metres.
        rotations: About the vertical, in radians.
    """

    times: Floats
    positions: Floats
    rotations: Floats

    @property
    def detections(self) -> list[Detection]:
        """Its frames, as a ``Segmenter`` or a meter takes them."""
        stamps = np.round(self.times * 1e9).astype(np.int64).tolist()
        return list(zip(stamps, *self.positions[:, :2].T.tolist(), strict=True))

    @property
    def shift(self) -> Floats:
        """The displacement on the table from its first frame to its last, in metres."""
        return np.asarray(self.positions[-1, :2] - self.positions[0, :2])

    @property
    def lifted(self) -> bool:
        """Whether it left the table. A straight path may climb a little: the plane is a guess."""
        heights, shift = running_median(self.positions[:, 2]), self.shift
        climb, length = heights[-1] - heights[0], max(float(np.linalg.norm(shift)), 1e-9)
        arch = np.ptp(heights - climb * running_median(self.positions[:, :2] @ shift) / length**2)
        return bool(max(abs(climb) - _CLIMB * length, arch - _ARCH * length) > _LEAST_LIFT)

    @property
    def is_jump(self) -> bool:
        """Whether the box was only seen before and after this motion."""
        return len(self.times) == 2

    @property
    def symmetry(self) -> float:
        """The time for the first half of the way over that for the second.

        It is 0.52 for a box that is struck and slides, and 1 for one that a hand moves.
        """
        shift = self.shift
        along = running_median((self.positions[:, :2] - self.positions[0, :2]) @ shift)
        fractions = np.array([0.03, 0.5, 0.97]) * (shift @ shift)
        early, middle, late = np.interp(fractions, np.maximum.accumulate(along), self.times)
        return float((middle - early) / (late - middle)) if late > middle else 0.0

    def part(self, which: slice) -> "Motion":
        """The stretch of those frames."""
        return Motion(self.times[which], self.positions[which], self.rotations[which])


def split_into_motions(track: Motion, tracking: Tracking) -> list[Motion]:
    """Cuts a track of any length into slides, and whatever else was done with the box.

    A motion that was not seen is a jump, of two frames.
    """
    found: list[Motion] = []
    for frames in cut_at(_breaks(track, tracking)):
        found += _from_rest_to_rest(track.part(frames), tracking)
        jump = track.part(slice(frames.stop - 1, frames.stop + 1))
        if np.linalg.norm(jump.shift) > 4 * tracking.moved:
            found.append(jump)
    return found


def _breaks(track: Motion, tracking: Tracking) -> Flags:
    """The steps over which the box was unseen for long, or was put somewhere else at once."""
    steps = np.diff(track.times)
    if len(steps) < 3:
        return np.asarray(steps > MAX_GAP)
    allowed = 4 * tracking.moved + 2 * GRAVITY * np.median(steps) ** 2
    jumps, lasting = (
        _unexplained(positions, steps) > allowed
        for positions in (track.positions[:, :2], running_median(track.positions[:, :2]))
    )
    return np.asarray((steps > MAX_GAP) | (jumps & lasting))


def _unexplained(positions: Floats, steps: Floats) -> Floats:
    """How much farther the box got in each step than the velocities around it account for."""
    velocities = np.diff(positions, axis=0) / steps[:, None]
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
