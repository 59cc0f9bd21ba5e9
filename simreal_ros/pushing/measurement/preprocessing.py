"""Prepares a tracker's poses for measuring: its clock, its noise, and which of its axes is up.

Each step also gives a remark for the user, which is empty if it changed nothing.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.data import clocks
from simreal_ros.data.recording import PoseSeries
from simreal_ros.data.repeats import held_poses
from simreal_ros.pushing.sections import Tracking

_LEVEL = 0.04  # rad of slope, which shortens a slide by less than 0.1%
_STEEP = 0.2  # rad: a motion this far out of a plane is not on it, however much farther


def retime(poses: PoseSeries, tracking: Tracking, source: str) -> tuple[PoseSeries, str]:
    """Drops held poses, and makes the times rise strictly, as evenly as the motion shows they did.

    The times count from the first pose. ``source`` names the poses in the remark and in errors.
    """
    fresh = np.flatnonzero(~held_poses(poses, tracking.settle / 2, 2 * tracking.still))
    given = {"times": poses.times[fresh] - poses.times[0]}
    times, remark = clocks.choose(given, poses.positions[fresh], source)
    new = np.r_[True, np.diff(times) > 1e-8]
    orientations = None if poses.orientations is None else poses.orientations[fresh[new]]
    if not remark and len(fresh) < len(poses.times):
        remark = "poses that only repeat the one before were left out"
    return PoseSeries(times[new], poses.positions[fresh[new]], orientations), remark


def widen_thresholds(bodies: Sequence[PoseSeries], tracking: Tracking) -> tuple[Tracking, str]:
    """The ``tracking`` thresholds, widened if need be to tell rest from motion in these poses."""
    differences = np.concatenate([np.diff(poses.positions[:, :2], 3, axis=0) for poses in bodies])
    # The median size of white noise's third differences is 3 standard deviations.
    noise = float(np.median(np.abs(differences), axis=0).max()) / 3 if len(differences) else 0.0
    if noise <= tracking.moved / 4:
        return tracking, ""
    wider = replace(tracking, moved=6 * noise, still=max(tracking.still, 1.5 * noise))
    return wider, (
        f"the positions scatter by {noise:.2g} m, so only {wider.moved:.2g} m counts as a motion"
    )


class Plane(NamedTuple):
    """The table's plane. ``axes`` has rows of the source's coordinates: two along it, then up."""

    axes: Floats
    remark: str = ""

    def to_table(self, positions: Floats) -> Floats:
        """Converts the source's positions to rows of x and y on the table, and the height."""
        return positions @ self.axes[:, : positions.shape[1]].T

    def rotations(self, orientations: Floats) -> Floats:
        """How far the body has rotated about the vertical since its first sample, in radians."""
        before, after = orientations[:-1], orientations[1:]
        axis = before[:, 3:] * after[:, :3] - after[:, 3:] * before[:, :3]
        axis += np.cross(before[:, :3], after[:, :3])
        steps = 2 * np.arctan2(axis @ self.axes[2], np.sum(before * after, axis=1))
        # A tracker without a marker cannot tell a square box's sides apart.
        return np.cumsum((np.r_[0, steps] + np.pi / 4) % (np.pi / 2) - np.pi / 4)


def find_plane(bodies: Sequence[PoseSeries], tracking: Tracking) -> Plane:
    """Finds the plane in which the box gets from rest to rest, whichever axis of the source is up.

    Where that is not clear, z is up (REP 103).
    """
    spatial = [poses for poses in bodies if poses.positions.shape[1] == 3]
    ends = np.array([pair for poses in spatial for pair in _ends(poses, tracking)])
    if not len(ends):
        return Plane(np.eye(3))
    chords = ends[:, 1] - ends[:, 0]
    slopes, stops = _slopes(chords, tracking), _slopes(np.diff(ends[:, 1], axis=0), tracking)
    # A box that is thrown sets out above the table, but stops on it.
    if slopes.min() > _LEVEL and len(ends) > 4 and stops.min() <= _LEVEL / 2:
        slopes = stops
    flattest = int(slopes.argmin())
    if slopes[2] <= min(2 * slopes[flattest] + _LEVEL / 10, _LEVEL):
        return Plane(np.eye(3))
    if slopes[flattest] <= _LEVEL:
        return Plane(_axes(np.eye(3)[flattest]), f"{'xyz'[flattest]} is taken to be up")
    up = _normal(chords, flattest)
    if up[2] > np.cos(_LEVEL):
        return Plane(_axes(up))
    nearest = int(up.argmax())
    return Plane(
        _axes(up),
        f"the slides' plane is taken to be level, though its normal is "
        f"{np.degrees(np.arccos(min(up[nearest], 1))):.0f}° from the {'xyz'[nearest]} axis. "
        "If the table itself slopes, the friction is wrong",
    )


def _slopes(vectors: Floats, tracking: Tracking) -> Floats:
    """How steep they are on average, if each axis in turn were up."""
    lengths = np.linalg.norm(vectors, axis=1)
    if not (long := lengths > tracking.moved).any():
        return np.full(3, _STEEP)
    slopes = np.minimum(np.abs(vectors[long]) / lengths[long, None], _STEEP)
    return np.asarray(np.average(slopes, axis=0, weights=lengths[long] ** 2))


def _ends(poses: PoseSeries, tracking: Tracking) -> list[Floats]:
    """Of each motion, its start and its end or, if it came back, its farthest point."""
    times, positions = poses.times, poses.positions
    later = np.minimum(np.searchsorted(times, times + tracking.settle), len(times) - 1)
    moving = np.linalg.norm(positions[later] - positions, axis=1) > tracking.moved
    ends = []
    for begin, end in np.flatnonzero(np.diff(np.r_[False, moving, False])).reshape(-1, 2):
        offsets = positions[begin : later[end - 1] + 1] - positions[begin]
        lengths = np.linalg.norm(offsets, axis=1)
        # Not quite the farthest, which may be a false detection.
        chosen = np.argsort(lengths)[-min(3, (len(lengths) + 1) // 2)]
        chosen = len(lengths) - 1 if lengths[-1] > lengths[chosen] / 2 else chosen
        if lengths[chosen] > tracking.moved:
            ends.append(positions[[begin, begin + chosen]])
    return ends


def _normal(chords: Floats, nearest_axis: int) -> Floats:
    """The chords' normal, by reweighted least squares.

    Slides along one line lie in many planes, and any will do.
    """
    weights, lengths = np.ones(len(chords)), np.linalg.norm(chords, axis=1)
    for _ in range(5):
        spreads, directions = np.linalg.eigh((chords.T * weights) @ chords)
        up, along = directions[:, 0], directions[:, 2]
        if spreads[1] < _LEVEL**2 * spreads[2]:
            up = np.eye(3)[nearest_axis] - along[nearest_axis] * along
        weights = 1 / (1 + (chords @ up / lengths / _LEVEL) ** 2)
    return np.asarray(up / np.linalg.norm(up) * np.sign(up[np.abs(up).argmax()]))


def _axes(up: Floats) -> Floats:
    forward = np.eye(3)[0 if up[0] < 0.9 else 1]
    forward = forward - (forward @ up) * up
    forward /= np.linalg.norm(forward)
    return np.array([forward, np.cross(up, forward), up])
