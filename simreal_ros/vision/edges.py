"""Finds a marker's corners from its whole edges.

The camera's pose is carried far down the lane from a few markers, so a tenth of a pixel at a
corner is millimetres there. OpenCV's corner refinement looks at a few pixels, and is biased by
where the corner falls among them.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from simreal_ros.arrays import Floats
from simreal_ros.vision import layout

_ALONG = np.linspace(0.12, 0.88, 24)  # where each side is probed, clear of the rounded corners
_ACROSS = np.linspace(-1, 1, 17)
_LEAST_CONTRAST = 8
# Takes the offsets along a side to a straight line's offsets at its two ends.
_TO_ENDS = np.vander([0.0, 1.0], 2) @ np.linalg.pinv(np.vander(_ALONG, 2))


def refine(gray: NDArray[np.uint8], corners: Floats, cells: int) -> Floats:
    """Better ``corners`` of a dark square ``cells`` wide, or the same if it is too faint."""
    reach = min(max(0.5 * layout.sides(corners).min() / cells, 1.5), 5.0)
    left, top = np.maximum(corners.min(axis=0) - 3 * reach - 2, 0).astype(int)
    right, bottom = (corners.max(axis=0) + 3 * reach + 3).astype(int)
    patch, origin = gray[top:bottom, left:right].astype(np.float32), np.array([left, top])
    best = corners - origin
    for _ in range(3):
        better = _improve(patch, best, reach)
        if better is None or np.abs(better + origin - corners).max() > 2 * reach:
            break
        best = better
    return np.asarray(best + origin)


def _improve(patch: NDArray[np.float32], corners: Floats, reach: float) -> Floats | None:
    sides = np.roll(corners, -1, axis=0) - corners
    outward = sides[:, ::-1] * [1, -1] / np.linalg.norm(sides, axis=1, keepdims=True)
    on_edge = corners[:, None] + _ALONG[:, None] * sides[:, None]
    probes = on_edge[:, :, None] + reach * _ACROSS[:, None] * outward[:, None, None]
    x, y = probes.reshape(-1, len(_ACROSS), 2).astype(np.float32).transpose(2, 0, 1)
    profiles = cv2.remap(
        patch, x.copy(), y.copy(), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    profiles = profiles.reshape(4, len(_ALONG), -1)

    # The more of a profile is light, the further in the edge lies.
    dark, light = (profiles[..., end].mean(axis=1, keepdims=True) for end in (0, -1))
    if (light - dark).min() < _LEAST_CONTRAST:
        return None
    level = (profiles[..., 1:] + profiles[..., :-1]).mean(axis=2) / 2
    offsets = reach * (1 - 2 * (level - dark) / (light - dark))

    # Each corner moves by the offsets of the two sides that meet there.
    starts, ends = _TO_ENDS @ offsets.T
    normals = np.stack([outward, np.roll(outward, 1, axis=0)], axis=1)
    if np.abs(np.linalg.det(normals)).min() < 0.1:
        return None
    moves = np.linalg.solve(normals, np.stack([starts, np.roll(ends, 1)], axis=1)[..., None])
    return np.asarray(corners + moves[..., 0])
