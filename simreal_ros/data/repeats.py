"""Finds data that occur twice: an equal row, a copied sequence, or a sample that is only held.

Evidence that is counted twice narrows an interval and can pass a gate. These are the exact tests.
``bag.duplicates`` applies them to a bag that was played twice, and the box task's
``records.repeats`` adds what it takes to know a push that was measured twice.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_ros.common.arrays import Flags
from simreal_ros.data.recording import PoseSeries

Integers = NDArray[np.integer[Any]]


def seen_before(*columns: Integers) -> Flags:
    """Which rows equal an earlier one in all of the columns."""
    order = np.lexsort(columns)
    again = np.zeros(len(order), bool)
    again[order[1:]] = np.logical_and.reduce([np.diff(one[order]) == 0 for one in columns])
    return again


def occurs_in(part: Integers, whole: Integers) -> bool:
    """Whether one sequence of hashes is an unbroken stretch of another, of the same type."""
    return part.tobytes() in whole.tobytes()


def held_poses(poses: PoseSeries, longest: float, least_step: float) -> Flags:
    """Which poses only repeat the one before, from a tracker that sends faster than it measures.

    Such a tracker gives itself away by standing still for a moment in mid-motion. Unless it does
    that somewhere in the track, no pose is taken for held.

    Args:
        poses: A body's track.
        longest: The seconds for which a position may be held. Beyond that, the body is at rest.
        least_step: The metres by which a body in motion steps, before and after such a halt.
    """
    steps = np.linalg.norm(np.diff(poses.positions, axis=0), axis=1)
    changes = np.flatnonzero(steps) + 1
    halts = (np.diff(poses.times[changes]) <= longest) & (np.diff(changes) > 1)
    far = steps[changes - 1] > least_step
    held = np.zeros(len(poses.times), bool)
    if (halts & far[:-1] & far[1:]).any():
        for halt in np.flatnonzero(halts):
            held[changes[halt] + 1 : changes[halt + 1]] = True
    return held
