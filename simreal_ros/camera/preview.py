"""A camera's frame as a small JPEG, for a person to look at."""

import cv2

from simreal_ros.camera.aruco import Image

PERIOD = 0.2  # s between two
_WIDTH, _QUALITY = 640, 75


def jpeg(image: Image) -> bytes:
    """``image`` is grey or RGB."""
    scale = min(_WIDTH / image.shape[1], 1.0)
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_LINEAR)
    if small.ndim == 3:
        small = cv2.cvtColor(small, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()
