"""ArUco markers, on OpenCV 4.6 and on the releases from 4.7, whose interface is another."""

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from simreal_ros.arrays import Floats
from simreal_ros.errors import InputError
from simreal_ros.vision import edges

Image = NDArray[np.uint8]

_ARUCO: Any = cv2.aruco
# On 4.6 the newer constructors exist too, but crash the process. Only this class tells them apart.
_MODERN = hasattr(_ARUCO, "ArucoDetector")


class Marker(NamedTuple):
    """``corners`` are pixels: top left, top right, bottom right and bottom left, as printed."""

    id: int
    corners: Floats


class Detector:
    """``dictionary`` is a name such as DICT_4X4_50, or a dictionary file in OpenCV's format."""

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
                int(number), edges.refine(gray, np.array(corners, float).reshape(4, 2), self.cells)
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
