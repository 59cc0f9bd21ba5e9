"""Finds the edges of the box's top, around the marker on its middle."""

import itertools
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from simreal_ros.arrays import Floats
from simreal_ros.errors import InputError
from simreal_ros.vision.aruco import Image
from simreal_ros.vision.extrinsics import Extrinsics
from simreal_ros.vision.overhead import Overhead

_PER_MARKER = 120  # pixels across the marker, in the view that is searched
_REACH = 2 * _PER_MARKER  # from its centre: a box may be four markers long
_OFF_CENTRE = 5  # pixels by which the marker may be off the middle
_CANDIDATES = 12
# A side is real if it stands out by this factor from an even surface beside it. The outermost
# rectangle of such sides is the box's; one within it is the marker's paper.
_STANDS_OUT = 3.0
_BESIDE = np.r_[-10:-4, 5:11]  # pixels
# Just inside two opposite sides, the top has one colour. A side face or a shadow has another.
_INSIDE, _ALIKE = 4, 0.12
_QUIETEST = 0.15  # grey levels a pixel; no picture is smoother


def top(
    image: Image,
    extrinsics: Extrinsics,
    place: tuple[float, float, float],
    height: float,
    marker: float,
) -> tuple[float, float, list[float]]:
    """The top's length along the lane, its width, and its colour where the paper leaves any."""
    scale = marker / _PER_MARKER
    half = scale * (_REACH + 0.5)
    view = Overhead(extrinsics, (-half, half, -half, half), height, scale, 1, place).view(image)
    smooth = cv2.GaussianBlur(view.astype(np.float32), (0, 0), 1.5)
    # Each has the strength of the edges that cross its columns: the second is turned.
    views = [smooth, smooth.swapaxes(0, 1)]
    edges = [np.linalg.norm(np.gradient(one, axis=1), axis=2) for one in views]
    clear = [
        (xs, ys)
        for xs, ys in itertools.product(*map(_edge_pairs, edges))
        if _are_sides(views[0], edges[0], xs, ys) and _are_sides(views[1], edges[1], ys, xs)
    ]
    if not clear:
        raise InputError("the box's edges cannot be made out: put it on a ground of another colour")
    (left, right), (upper, lower) = max(clear, key=lambda pair: np.ptp(pair[0]) * np.ptp(pair[1]))
    rim = np.zeros(view.shape[:2], bool)
    rim[upper + 3 : lower - 2, left + 3 : right - 2] = True
    rim[upper + 7 : lower - 6, left + 7 : right - 6] = False
    size = [(right - left) * scale, (lower - upper) * scale]
    length, width = size[::-1] if abs(np.sin(place[2])) > 0.5**0.5 else size
    return length, width, (np.median(view[rim], axis=0) / 255).round(3).tolist()


def _edge_pairs(edges: Floats) -> list[tuple[int, int]]:
    """The columns of the strongest pairs of edges that lie alike on both sides of the marker."""
    from scipy.signal import find_peaks  # slow to import

    beside = np.median(edges[_REACH - _PER_MARKER // 2 : _REACH + _PER_MARKER // 2], axis=0)
    peaks = [
        peak for peak in find_peaks(beside)[0].tolist() if abs(peak - _REACH) > 0.53 * _PER_MARKER
    ]
    pairs = [
        (left, right)
        for left, right in itertools.combinations(peaks, 2)
        if abs(left + right - 2 * _REACH) <= 2 * _OFF_CENTRE
    ]
    return sorted(pairs, key=lambda pair: -beside[pair[0]] * beside[pair[1]])[:_CANDIDATES]


def _are_sides(
    view: NDArray[Any], edges: Floats, columns: tuple[int, int], rows: tuple[int, int]
) -> bool:
    """Whether two columns are so along most of their length."""
    along = slice(rows[0] + 4, rows[1] - 3)
    for column in columns:
        side = edges[along, max(column - 1, 0) : column + 2].max(axis=1)
        beside = np.median(edges[along].take(column + _BESIDE, axis=1, mode="clip"), axis=0).min()
        if np.quantile(side, 0.25) < _STANDS_OUT * max(beside, _QUIETEST):
            return False
    left, right = np.median(view[along][:, [columns[0] + _INSIDE, columns[1] - _INSIDE]], axis=0)
    return bool(np.linalg.norm(left - right) < _ALIKE * np.linalg.norm(left + right + 20) / 2)
