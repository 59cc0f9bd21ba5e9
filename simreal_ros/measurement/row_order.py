"""Undoes the sorting of a table by distance, which would look like a friction that drifts."""

import random

import numpy as np
from numpy.typing import NDArray

from simreal_ros.records.push import Push

_FEWEST = 8  # distinct distances: so many come in order by chance once in 20,000 tables


def unsorted(pushes: list[Push]) -> tuple[list[Push], list[str]]:
    """The pushes in an order that does not depend on their results, and a note if that is new."""
    if not _sorted_by_distance(pushes):
        return pushes, []
    numbers = [push.trial for push in pushes]
    if all(isinstance(number, int) for number in numbers) and not _is_monotonic(np.array(numbers)):
        note = "the rows are sorted by distance, and were put back in the order of their trials"
        return sorted(pushes, key=lambda push: push.trial), [note]
    note = (
        "the rows are sorted by distance, and were taken in a random order: no drift or change "
        "can be seen, and the estimate is of their average"
    )
    return random.Random(0).sample(pushes, len(pushes)), [note]


def _sorted_by_distance(pushes: list[Push]) -> bool:
    """A sweep in wide steps has its distances in order too, but each with a speed of its own."""
    slid = [(p.known_speed, p.distance) for p in pushes if p.known_speed and p.distance]
    speeds, distances = np.reshape(slid, (-1, 2)).T
    if len(np.unique(distances)) < _FEWEST or not _is_monotonic(distances):
        return False
    sweep = _is_monotonic(speeds) and len(np.unique(speeds)) == len(speeds)
    return not sweep and all(push.step == 1 for push in pushes)


def _is_monotonic(values: NDArray[np.number]) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())
