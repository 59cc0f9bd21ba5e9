"""Finds a body's free motions: the stretches of its track in which only the world acts on it.

A track is cut at gaps and jumps, then at rests, and each motion begins at its release. This sees
the whole track at once, in three dimensions, and takes its thresholds from the track's own noise.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from simreal_ros.common.arrays import Flags, Floats, Indices
from simreal_ros.data.recording import PoseSeries
from simreal_ros.data.smoothness import flight, noise

FEWEST_FRAMES = 5  # of a motion that is worth a rollout
LONGEST_GAP = 0.5  # s without a frame, which break a track
_REST, _KEPT_REST = 0.3, 1.0  # s that end a motion, and that are kept after it
_JUMP = 0.03  # m by which a step must exceed what the motion around it explains
_SLOW_START = 0.35  # of a motion's time. A hand takes half of it to reach its top speed.


def free_motions(poses: PoseSeries, gravity: Floats) -> tuple[list[PoseSeries], int]:
    """Cuts a track into the motions that a simulator can reproduce without any input.

    Args:
        poses: A body's track, with three coordinates.
        gravity: In m/s^2, in the track's frame.

    Returns:
        Each free motion, from its release until up to a second after it came to rest. Also the
        number of motions left out, for being too short or for gathering speed as if a hand made
        them.
    """
    motions = [motion for piece in _unbroken(poses) for motion in _between_rests(piece)]
    free = []
    for motion, moving in motions:
        release = _release(motion, gravity)
        rest = _part(motion, slice(release, None))
        if len(rest.times) >= FEWEST_FRAMES:
            gradual = release > _SLOW_START * moving and not flight(rest, gravity)
            free += [] if gradual and len(motions) > 1 else [rest]
    return free, len(motions) - len(free)


def without_glitches(poses: PoseSeries) -> PoseSeries:
    """The track without each frame that is far from both its neighbours, while they agree."""
    positions = poses.positions
    steps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    across = np.linalg.norm(positions[2:] - positions[:-2], axis=1)
    far = np.minimum(steps[:-1], steps[1:]) > _JUMP + 2 * across
    return _part(poses, np.r_[True, ~far, True]) if far.any() else poses


def cut_at(breaks: Flags) -> Iterator[slice]:
    """The frames of each piece of a track, where ``breaks`` marks the steps between pieces."""
    cuts = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(breaks) + 1]
    return itertools.starmap(slice, itertools.pairwise(cuts))


def _unbroken(poses: PoseSeries) -> Iterator[PoseSeries]:
    """Cuts where the body was long unseen, or was put elsewhere at once."""
    steps = np.linalg.norm(np.diff(poses.positions, axis=0), axis=1)
    periods = np.diff(poses.times)
    around = np.pad(steps / np.maximum(periods, 1e-6), 1, mode="reflect")
    jumps = steps > _JUMP + 4 * periods * np.maximum(around[:-2], around[2:])
    pieces = (_part(poses, frames) for frames in cut_at(jumps | (periods > LONGEST_GAP)))
    return (piece for piece in pieces if len(piece.times) >= FEWEST_FRAMES)


def _between_rests(poses: PoseSeries) -> Iterator[tuple[PoseSeries, int]]:
    """Each motion with some of the rest after it, and for how many frames it moves."""
    times, count = poses.times, len(poses.times)
    rows = poses.positions
    if poses.orientations is not None:  # a rotation on the spot is a motion too
        signs = np.cumprod(
            np.r_[1, np.sign((poses.orientations[1:] * poses.orientations[:-1]).sum(1))]
        )
        rows = np.c_[rows, 0.1 * poses.orientations * signs[:, None]]
    least = 7 * noise(rows) + 1e-3
    later = np.minimum(np.searchsorted(times, times + _REST / 2), count - 1)
    moving = np.flatnonzero(np.abs(rows[later] - rows).max(axis=1) > least)
    runs = np.split(moving, np.flatnonzero(np.diff(times[moving]) > _REST / 2) + 1)
    runs = [
        run
        for run in runs
        if len(run) and np.ptp(rows[run[0] : later[run[-1]] + 1], axis=0).max() > 3 * least
    ]
    for run, following in zip(runs, [*(run[0] for run in runs[1:]), count], strict=False):
        begin = run[0]
        if begin:  # it lay still until it had left its position
            begin += int(np.argmax(np.abs(rows[begin:] - rows[begin]).max(axis=1) > least))
        end = min(following, np.searchsorted(times, times[run[-1]] + _KEPT_REST))
        if end - begin >= FEWEST_FRAMES:
            yield _part(poses, slice(begin, end)), int(run[-1] - begin)


def _release(poses: PoseSeries, gravity: Floats) -> int:
    """The frame from which the body only loses energy."""
    times, positions = poses.times, poses.positions
    reach = int(np.clip(round(0.02 / np.median(np.diff(times))), 1, (len(times) - 1) // 2))
    ahead, behind = slice(2 * reach, None), slice(None, -2 * reach)
    velocities = (positions[ahead] - positions[behind]) / (times[ahead] - times[behind])[:, None]
    energy = (velocities**2).sum(axis=1) / 2 - positions[reach:-reach] @ gravity
    speed_noise = noise(positions) / (times[2 * reach] - times[0])
    uncertainty = 8 * speed_noise * (np.linalg.norm(velocities, axis=1).max() + speed_noise)
    if energy[0] >= energy.max() - 0.25 * np.ptp(energy) - uncertainty:
        return 0
    return int(energy.argmax()) + reach


def _part(poses: PoseSeries, frames: slice | Flags | Indices) -> PoseSeries:
    orientations = None if poses.orientations is None else poses.orientations[frames]
    return PoseSeries(poses.times[frames], poses.positions[frames], orientations)
