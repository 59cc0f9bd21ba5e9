"""Rectifies a camera's image into a view of a level plane from straight above."""

import math

import cv2
import numpy as np

from simreal_ros.camera.frames import Image
from simreal_ros.common.arrays import Floats
from simreal_ros.pushing.tracking.extrinsics import Extrinsics
from simreal_ros.robot.kinematics import rotation

UNSEEN = (128, 128, 128)

Area = tuple[float, float, float, float]  # the least and the greatest x, then y


class Overhead:
    """The warp from a camera's image to an overhead view, at ``scale`` metres a pixel.

    Columns run along x, and rows against y. The ``area`` lies at ``height``, in a frame whose
    ``pose`` on the lane is an x, a y and a yaw. Each pixel averages ``samples`` squared points of
    the image.
    """

    def __init__(
        self,
        extrinsics: Extrinsics,
        area: Area,
        height: float,
        scale: float,
        samples: int = 1,
        pose: tuple[float, float, float] = (0, 0, 0),
    ) -> None:
        left, right, bottom, top = area
        self._corner, self._scale = np.array([left, top]), scale
        self.size = math.ceil((right - left) / scale), math.ceil((top - bottom) / scale)
        columns, rows = ((np.arange(n * samples) + 0.5) / samples - 0.5 for n in self.size)
        flat = self.position_of(np.dstack(np.meshgrid(columns, rows)))
        points = np.dstack([flat, np.full(flat.shape[:2], height)])
        pixels = extrinsics.project(points @ rotation((0, 0, 1), pose[2]).T + [*pose[:2], 0])
        self._map = pixels.astype(np.float32)

    def position_of(self, pixel: Floats) -> Floats:
        """The x and y of a column and a row, in the area's frame."""
        return np.asarray(self._corner + (pixel + 0.5) * [self._scale, -self._scale])

    def view(self, image: Image, unseen: tuple[int, int, int] = UNSEEN) -> Image:
        """The overhead view of an image, with the colour ``unseen`` beyond its edges."""
        x, y = self._map[..., 0], self._map[..., 1]
        looks = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderValue=unseen)
        return np.asarray(cv2.resize(looks, self.size, interpolation=cv2.INTER_AREA), np.uint8)
