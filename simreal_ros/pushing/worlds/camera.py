"""A rendered camera: the table and the box through a distorting lens, with blur and noise."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from simreal_ros.camera.aruco import Detector
from simreal_ros.camera.frames import Image
from simreal_ros.camera.intrinsics import Intrinsics
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.tracking import layout
from simreal_ros.pushing.worlds import workbench
from simreal_ros.pushing.worlds.world import World

_Canvas = NDArray[np.float32]
_MarkerPose = tuple[float, float, float, float]  # x, y, yaw, and height above the table

_TABLE, _PAPER, _INK = 150.0, 225.0, 30.0
_OPTICAL_BLUR = 0.6  # px
_TEXELS_PER_CELL = 24


class ImageSensor:
    """Adds pixel noise, as every real sensor does. Without it, a still scene would seem frozen."""

    def __init__(self, world: World, seed: int, channels: int = 1) -> None:
        self._rng = np.random.default_rng(seed)
        pixels = channels * math.prod(world.image_size)
        self._noise = self._rng.normal(0, world.image_noise, 2 * pixels).round().astype(np.int16)

    def expose(self, image: Image) -> Image:
        """The image with fresh noise."""
        start = self._rng.integers(image.size)
        noise = self._noise[start : start + image.size].reshape(image.shape)
        return np.asarray(cv2.add(image, noise, dtype=cv2.CV_8U), dtype=np.uint8)


class RenderedCamera:
    """Draws grey images by casting each pixel's ray onto flat markers.

    The arm and the box's sides are not drawn. ``tilt`` is the camera's angle from the vertical in
    radians, unless the rig gives its pose, and ``barrel`` is the lens's first radial coefficient.
    """

    def __init__(
        self,
        rig: Rig,
        world: World,
        seed: int = 0,
        tilt: float = workbench.CAMERA_TILT,
        barrel: float = -0.12,
    ) -> None:
        width, height = world.image_size
        focal = workbench.focal_length(rig, width)
        centre = (width / 2 + 3.3, height / 2 - 2.1)
        matrix = [focal, 0, centre[0], 0, focal, centre[1], 0, 0, 1]
        self.intrinsics = Intrinsics.build(
            matrix, [barrel, 0, 0, 0, 0], "plumb_bob", (width, height)
        )
        self._rig, self._sensor = rig, ImageSensor(world, seed)
        self._pose = workbench.camera_pose(rig, tilt)

        bent = (np.dstack(np.meshgrid(np.arange(width), np.arange(height))) - centre) / focal
        rays = bent
        for _ in range(25):
            rays = bent / (1 + barrel * np.sum(rays**2, axis=2, keepdims=True))
        directions = np.dstack([rays, np.ones((height, width))]) @ self._pose[:3, :3].T
        self._slopes = (directions[..., :2] / -directions[..., 2:]).astype(np.float32)

        detector, texel_scale = Detector(rig.markers.dictionary), self._pose[2, 3] / focal
        self._box = _Decal(detector, layout.BOX_ID, layout.box_marker_size(rig), texel_scale)
        self._table = np.full((height, width), _TABLE, np.float32)
        for number, pose in workbench.table_markers(rig).items():
            decal = _Decal(detector, number, layout.TABLE_MARKER_SIZE, texel_scale)
            window, painted = self._paint(decal, [(*pose, 0.0)])
            self._table[window] = painted
        self._backdrop = self._table.round().astype(np.uint8)

    def render(self, poses: Sequence[_MarkerPose]) -> Image:
        """An image of the box, blurred over the ``poses`` that it has during the exposure.

        Each is x, y, yaw, and its height above the table. With none, the box is not seen.
        """
        image, top = self._backdrop.copy(), self._rig.box.size[2]
        if poses:
            raised = [(x, y, yaw, top + lift) for x, y, yaw, lift in dict.fromkeys(poses)]
            window, painted = self._paint(self._box, raised)
            image[window] = painted.round()
        return self._sensor.expose(image)

    def _paint(
        self, decal: "_Decal", poses: Sequence[_MarkerPose]
    ) -> tuple[tuple[slice, slice], _Canvas]:
        """The part of the table that the decal touches, and its look with the decal on it."""
        coarse = 8
        near = np.zeros(self._slopes[::coarse, ::coarse].shape[:2], bool)
        for x, y, _, z in (poses[0], poses[-1]):
            apart = self._ground(np.s_[::coarse, ::coarse], z) - np.array([x, y], np.float32)
            near |= np.maximum(np.abs(apart[..., 0]), np.abs(apart[..., 1])) < decal.size * 1.1
        if not near.any():
            return np.s_[:0, :0], self._table[:0, :0]
        rows, columns = (coarse * np.flatnonzero(near.any(axis=axis)) for axis in (1, 0))
        window = np.s_[
            max(rows[0] - coarse, 0) : rows[-1] + coarse,
            max(columns[0] - coarse, 0) : columns[-1] + coarse,
        ]
        layers = [decal.over(self._table[window], self._ground(window, p[3]), p) for p in poses]
        return window, np.asarray(np.mean(layers, axis=0), dtype=np.float32)

    def _ground(self, window: tuple[slice, slice], height: float) -> _Canvas:
        """Where these pixels' rays meet the level plane at ``height``."""
        camera = self._pose[:3, 3].astype(np.float32)
        return np.asarray(camera[:2] + self._slopes[window] * np.float32(camera[2] - height))


class _Decal:
    """A printed marker with its white margin, blurred as the lens would blur it."""

    def __init__(
        self, detector: Detector, number: int, size: float, metres_per_pixel: float
    ) -> None:
        self.size = size
        self._texel = size / detector.cells / _TEXELS_PER_CELL
        cells = np.pad(np.where(detector.pattern(number), _PAPER, _INK), 1, constant_values=_PAPER)
        layers = np.pad(np.dstack([cells, np.ones_like(cells)]), ((1, 1), (1, 1), (0, 0)))
        texels = layers.repeat(_TEXELS_PER_CELL, 0).repeat(_TEXELS_PER_CELL, 1).astype(np.float32)
        self._texture = cv2.GaussianBlur(
            texels, (0, 0), _OPTICAL_BLUR * metres_per_pixel / self._texel
        )

    def over(self, beneath: _Canvas, ground: _Canvas, pose: _MarkerPose) -> _Canvas:
        """``beneath`` with the marker on it. ``ground`` is each pixel's x and y at its height."""
        x, y, yaw, _ = pose
        cos, sin = math.cos(yaw), math.sin(yaw)
        to_texels = np.array([[cos, sin], [sin, -cos]], np.float32) / np.float32(self._texel)
        where = (ground - np.array([x, y], np.float32)) @ to_texels + np.float32(
            (len(self._texture) - 1) / 2
        )
        sampled = cv2.remap(self._texture, where[..., 0], where[..., 1], cv2.INTER_LINEAR)
        return np.asarray(sampled[..., 0] + beneath * (1 - sampled[..., 1]), dtype=np.float32)
