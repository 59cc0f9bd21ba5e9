"""Cuts a recorded track into its motions: slides, and whatever else was done with the box."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.data.clocks import running_median
from simreal_ros.pushing.measurement.meter import MAX_GAP
from simreal_ros.pushing.measurement.segmenter import Detection, Segmenter
from simreal_ros.pushing.sections import Tracking
from simreal_ros.pushing.slide import GRAVITY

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


def split(track: Motion, tracking: Tracking) -> list[Motion]:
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
