"""The picture by which a user checks what was tracked."""

import cv2
import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.vision.aruco import Image, Marker

_COLOURS = [(30, 64, 200), (168, 95, 31), (92, 127, 27), (160, 50, 150), (20, 140, 220)]  # BGR


def draw(gray: Image, markers: list[Marker], slides: list[tuple[Floats, float]]) -> bytes:
    """A PNG with each marker outlined, and each slide's pixels and length."""
    picture = cv2.cvtColor(gray // 2 + 110, cv2.COLOR_GRAY2BGR)
    scale = max(max(gray.shape) / 1280, 0.8)
    line = max(round(1.5 * scale), 1)

    def write(text: str, x: float, y: float, colour: tuple[int, int, int]) -> None:
        font = cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(
            picture, text, (round(x), round(y)), font, 0.55 * scale, colour, line, cv2.LINE_AA
        )

    for marker in markers:
        cv2.polylines(picture, [marker.corners.round().astype(np.int32)], True, (0, 150, 0), line)
        left, top = marker.corners.min(axis=0)
        write(str(marker.id), left, top - 5 * scale, (0, 110, 0))
    for index, (pixels, length) in enumerate(slides):
        colour = _COLOURS[index % len(_COLOURS)]
        for x, y in pixels.round().astype(int).tolist():
            cv2.circle(picture, (x, y), line + 1, colour, -1, cv2.LINE_AA)
        x, y = pixels[-1]
        rise = scale * (30 + 20 * (index % 3)) * (1 if index % 2 else -1)
        cv2.line(picture, (round(x), round(y)), (round(x), round(y + rise)), colour, 1, cv2.LINE_AA)
        write(f"{index + 1}: {length:.3f} m", x + 4, y + rise, colour)
    return bytes(cv2.imencode(".png", picture)[1])
