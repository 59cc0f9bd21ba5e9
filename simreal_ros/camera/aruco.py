"""Detects ArUco markers, and finds their corners to a fraction of a pixel.

It works with OpenCV 4.6, and with the other interface that releases have from 4.7.
"""

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from simreal_ros.camera.frames import Image
from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError

_ARUCO: Any = cv2.aruco
# On 4.6 the newer constructors exist too, but crash the process. Only this class tells them apart.
_MODERN = hasattr(_ARUCO, "ArucoDetector")

_ALONG = np.linspace(0.12, 0.88, 24)  # where each side is probed, clear of the rounded corners
_ACROSS = np.linspace(-1, 1, 17)
_LEAST_CONTRAST = 8  # grey levels
# Takes the offsets along a side to a straight line's offsets at its two ends.
_TO_ENDS = np.vander([0.0, 1.0], 2) @ np.linalg.pinv(np.vander(_ALONG, 2))


class Marker(NamedTuple):
    """A marker found in an image.

    ``corners`` are pixels: top left, top right, bottom right and bottom left, as printed.
    """

    id: int
    corners: Floats


class Detector:
    """Finds and draws the markers of one ArUco dictionary.

    ``dictionary`` is a name such as DICT_4X4_50, or a dictionary file in OpenCV's format. Any other
    raises InputError.
    """

    def __init__(self, dictionary: str) -> None:
        self._dictionary = _load_dictionary(dictionary)
        self.cells = int(self._dictionary.markerSize) + 2  # across, with the black border
        if _MODERN:
            self._detector = _ARUCO.ArucoDetector(self._dictionary, _ARUCO.DetectorParameters())
        else:
            self._parameters = _ARUCO.DetectorParameters_create()

    def detect(self, gray: Image) -> list[Marker]:
        """The markers in a greyscale image, by id, with corners to a fraction of a pixel."""
        if _MODERN:
            found, ids, _ = self._detector.detectMarkers(gray)
        else:
            found, ids, _ = _ARUCO.detectMarkers(
                gray, self._dictionary, parameters=self._parameters
            )
        markers = [
            Marker(
                int(number),
                _refine_corners(gray, np.array(corners, float).reshape(4, 2), self.cells),
            )
            for number, corners in zip(np.ravel([] if ids is None else ids), found, strict=True)
        ]
        return sorted(markers, key=lambda marker: marker.id)

    def pattern(self, number: int) -> NDArray[np.bool_]:
        """A marker's cells, top row first. True is white."""
        draw = _ARUCO.generateImageMarker if _MODERN else _ARUCO.drawMarker
        return np.asarray(draw(self._dictionary, number, self.cells) > 0)

    def black_cells(self, number: int, size: float) -> Floats:
        """The centres of the black cells, right and up from the middle of a marker of ``size``."""
        right_and_down = (np.argwhere(~self.pattern(number))[:, ::-1] + 0.5) * (size / self.cells)
        return np.asarray((right_and_down - size / 2) * [1, -1])


def side_lengths(corners: Floats) -> Floats:
    """The length of each side of a polygon. The first ends at the first corner."""
    return np.asarray(np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1))


def _load_dictionary(name: str) -> Any:
    known = {key.upper(): key for key in dir(_ARUCO) if key.startswith("DICT_")}
    for spelling in (name.upper(), f"DICT_{name.upper()}"):
        if spelling in known:
            return _ARUCO.getPredefinedDictionary(getattr(_ARUCO, known[spelling]))
    if not Path(name).is_file():
        raise InputError(
            f"the dictionary '{name}' is neither a file nor one of: {', '.join(known)}"
        )
    try:
        file = cv2.FileStorage(name, cv2.FILE_STORAGE_READ)
        count, size = (int(file.getNode(key).real()) for key in ("nmarkers", "markersize"))
        texts = [file.getNode(f"marker_{index}").string() for index in range(min(count, 10_000))]
        bits = [np.array(list(text), dtype=np.uint8).reshape(size, size) for text in texts]
        pack = (
            _ARUCO.Dictionary.getByteListFromBits
            if _MODERN
            else _ARUCO.Dictionary_getByteListFromBits
        )
        packed = np.concatenate([pack(marker) for marker in bits])
    except (cv2.error, SystemError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is not an ArUco dictionary in OpenCV's format") from error
    if _MODERN:
        return _ARUCO.Dictionary(packed, size)
    dictionary = _ARUCO.custom_dictionary(0, size)
    dictionary.bytesList = packed
    return dictionary


def _refine_corners(gray: NDArray[np.uint8], corners: Floats, cells: int) -> Floats:
    """Refine the corners of a dark square, ``cells`` wide, by fitting a line to each edge.

    A camera's pose is extrapolated far from a few markers, so a tenth of a pixel at a corner is
    millimetres there. OpenCV's own refinement looks at a few pixels, and is biased by where the
    corner falls among them. The corners of a square that is too faint stay as they are.
    """
    reach = min(max(0.5 * side_lengths(corners).min() / cells, 1.5), 5.0)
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
    """One round of refinement, from profiles that ``reach`` so many pixels across each edge."""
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
