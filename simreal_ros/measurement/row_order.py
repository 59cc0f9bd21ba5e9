"""Undoes the sorting of a table by its results, which would look like a friction that drifts."""

import random

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.records.push import Push
from simreal_ros.task import slide

# Of so many steps from row to row, so large a share go one way by chance in under 1 table of 1,000.
_FEWEST_STEPS, _ONE_WAY = 11, 0.95
_NOTE = (
    "the rows are sorted by their results, and were taken in a random order: no drift or change "
    "can be seen, and the estimate is of their average"
)


def unsorted(pushes: list[Push]) -> tuple[list[Push], list[str]]:
    """The pushes in an order that does not depend on their results, and a note if that is new."""
    slid = [(p.known_speed, p.distance) for p in pushes if p.known_speed and p.distance]
    if any(push.step > 1 for push in pushes) or not _is_sorted(*np.reshape(slid, (-1, 2)).T):
        return pushes, []
    return random.Random(0).sample(pushes, len(pushes)), [_NOTE]


def _is_sorted(speeds: Floats, distances: Floats) -> bool:
    """By distance, by distance at each speed, or by friction.

    A sweep in wide steps has its distances in order too, but only because its speeds are.
    """
    faster, farther = np.diff(speeds), np.diff(distances)
    sweep = (faster * farther > 0).all() and (faster * faster[:1] > 0).all()
    by_distance = _go_one_way(farther) and (farther * farther.sum() >= 0).all()
    frictions = np.round(slide.friction_for(speeds, distances), 6)
    return not sweep and (
        by_distance or _go_one_way(farther[faster == 0]) or _go_one_way(np.diff(frictions))
    )


def _go_one_way(steps: Floats) -> bool:
    up, down = int((steps > 0).sum()), int((steps < 0).sum())
    return up + down >= _FEWEST_STEPS and max(up, down) >= _ONE_WAY * (up + down)
