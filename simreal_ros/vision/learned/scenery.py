"""Draws solids on a floor, as the overhead view shows them. Lengths are in canvas pixels.

Over a few box lengths a camera's rays are parallel, so its pose comes down to a ``slant``: how far
a point seems to move for each pixel that it lies above the plane of the view.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from simreal_ros.arrays import Floats
from simreal_ros.vision.learned.textures import Canvas

_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Solid:
    """A convex ``footprint``, raised from ``base`` to ``top``; or the ball that fits in that."""

    footprint: Floats
    top: float
    surface: Canvas  # one colour, or a canvas of them
    base: float = 0.0
    ball: bool = False


@dataclass(frozen=True)
class Light:
    """``toward`` is the unit vector to it. ``softness`` blurs its shadows."""

    toward: Floats
    direct: Canvas
    ambient: Canvas
    shadow: float
    softness: float

    def on(self, normal: Floats) -> Canvas:
        return np.asarray(
            self.ambient + self.direct * max(float(normal @ self.toward), 0), np.float32
        )


def draw(floor: Canvas, solids: list[Solid], light: Light, slant: Floats, plane: float) -> Canvas:
    """``plane`` is the height at which things appear where they are."""
    shade = np.zeros(floor.shape[:2], np.uint8)
    cast = -light.toward[:2] / light.toward[2]
    for solid in solids:
        middle = (solid.base + solid.top) / 2
        ends = (0.7 * middle, 1.3 * middle) if solid.ball else (solid.base, solid.top)
        points = np.concatenate([solid.footprint + z * cast - plane * slant for z in ends])
        _fill(shade, cv2.convexHull(points.astype(np.float32))[:, 0], 255)
    lit = 1 - cv2.GaussianBlur(shade, (0, 0), light.softness) * np.float32(light.shadow / 255)
    sun = light.direct * np.float32(light.toward[2])
    canvas = floor * cv2.merge([a + d * lit for a, d in zip(light.ambient, sun, strict=True)])
    for solid in sorted(solids, key=lambda solid: solid.top):
        (_ball if solid.ball else _prism)(canvas, solid, light, slant, plane)
    return np.asarray(canvas, np.float32)


def paint(canvas: Canvas, outline: Floats, surface: Canvas) -> None:
    if surface.ndim == 1:
        _fill(canvas, outline, surface.tolist())
        return
    mask = np.zeros(canvas.shape[:2], np.uint8)
    _fill(mask, outline, 1)
    cv2.copyTo(surface, mask, canvas)


def _prism(canvas: Canvas, solid: Solid, light: Light, slant: Floats, plane: float) -> None:
    lower, upper = (solid.footprint + (z - plane) * slant for z in (solid.base, solid.top))
    plain = (
        solid.surface if solid.surface.ndim == 1 else solid.surface[::16, ::16].mean(axis=(0, 1))
    )
    centre = solid.footprint.mean(axis=0)
    for index in range(len(lower)):
        along = lower[index] - lower[index - 1]
        normal = np.array([along[1], -along[0], 0]) / np.hypot(*along)
        normal *= np.sign(normal[:2] @ (solid.footprint[index] - centre))
        if normal[:2] @ slant < 0:  # it faces the camera
            side = np.array([lower[index - 1], lower[index], upper[index], upper[index - 1]])
            paint(canvas, side, plain * light.on(normal))
    paint(canvas, upper, solid.surface * light.on(np.array([0, 0, 1.0])))


def _ball(canvas: Canvas, solid: Solid, light: Light, slant: Floats, plane: float) -> None:
    """Ever smaller discs, each turned more toward the light."""
    centre, radius = solid.footprint.mean(axis=0), (solid.top - solid.base) / 2
    seen_at = centre + (solid.base + radius - plane) * slant
    for share in np.linspace(1, 0.2, 6):
        disc = (
            seen_at + (solid.footprint - centre) * share + light.toward[:2] * radius * (1 - share)
        )
        paint(
            canvas, disc, solid.surface * (light.ambient + light.direct * np.float32(1.1 - share))
        )


def _fill(image: NDArray[Any], outline: ArrayLike, value: Any) -> None:
    corners = np.rint(np.multiply(outline, 2**_SUBPIXEL_BITS)).astype(np.int32)
    cv2.fillConvexPoly(image, corners, value, cv2.LINE_8, _SUBPIXEL_BITS)
