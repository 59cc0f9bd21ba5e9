"""Renders training images of the lane from above, with domain randomisation.

Textures, colours, lights, views and clutter are all random. Lengths are in pixels of a canvas that
is finer than the image. Over a few box lengths a camera's rays are parallel, so its pose comes down
to a ``slant``: how far a point seems to move for each pixel that it lies above the plane of the
view.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from simreal_ros.camera import frames
from simreal_ros.camera.frames import Image
from simreal_ros.common.arrays import Floats
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.tracking import layout
from simreal_ros.pushing.tracking.layout import rectangle, row_rotation
from simreal_ros.pushing.tracking.learned.network import BOX_PIXELS
from simreal_ros.pushing.tracking.overhead import UNSEEN

SIZE = 64  # pixels of an image

Canvas = NDArray[np.float32]  # RGB from 0 to 1

_FINE = 3  # canvas pixels to one of the image's
_CANVAS, _BOX = _FINE * SIZE, _FINE * BOX_PIXELS

_SUBPIXEL_BITS = 4
_WITH_A_BOX = 0.75
_UNLIKE = 1.35  # another cuboid differs from the box by this factor, in its length or its width
_WHITE = np.ones(3, np.float32)
# The one look of the lane, where nothing is randomised.
_FLOOR, _ORANGE = np.array([[0.85, 0.83, 0.78], [0.9, 0.5, 0.1]], np.float32)


@dataclass(frozen=True)
class _Solid:
    """A convex ``footprint``, raised from ``base`` to ``top``; or the ball that fits in that."""

    footprint: Floats
    top: float
    surface: Canvas  # one colour, or a canvas of them
    base: float = 0.0
    ball: bool = False


@dataclass(frozen=True)
class _Light:
    """A sun and ambient light. ``toward`` is the unit vector to it, ``softness`` blurs shadows."""

    toward: Floats
    direct: Canvas
    ambient: Canvas
    shadow: float
    softness: float

    def on(self, normal: Floats) -> Canvas:
        return np.asarray(
            self.ambient + self.direct * max(float(normal @ self.toward), 0), np.float32
        )


_NOON = _Light(np.array([-0.26, 0.43, 0.86]), 0.5 * _WHITE, 0.5 * _WHITE, 0.0, 1.0)


class Example(NamedTuple):
    """A training image. ``centre`` is the box's column and row, or NaN where there is none."""

    image: Image
    centre: Floats


class Renderer:
    """Draws random training images for a rig's box.

    Where the rig has a twin's ``scene``, half of the images keep near its floor and its box. Unless
    ``randomised``, all have one plain look.
    """

    def __init__(self, rig: Rig, rng: np.random.Generator, randomised: bool = True) -> None:
        self._rig, self._rng, self._randomised = rig, rng, randomised
        self._per_metre = _BOX / max(rig.box.size[:2])
        self._size = np.array(rig.box.size) * self._per_metre
        self._real_floor: Image | None = None
        if path := rig.floor_image:
            left, right, bottom, top = layout.floor_area(rig)
            size = [max(round(s * self._per_metre), _CANVAS) for s in (right - left, top - bottom)]
            self._real_floor = np.asarray(cv2.resize(frames.read_colour(path), size), np.uint8)

    def example(self) -> Example:
        """Render a new image. Three in four show the box."""
        rng, there = self._rng, self._rng.random() < _WITH_A_BOX
        centre = rng.uniform(0.5 * _BOX, _CANVAS - 0.5 * _BOX, 2)
        yaw = rng.normal(0, 0.1) if rng.random() < 0.5 else rng.uniform(0, math.pi)
        canvas = (
            self._random(centre, yaw, there)
            if self._randomised
            else self._plain(centre, yaw, there)
        )
        image = np.clip(255 * canvas + 0.5, 0, 255).astype(np.uint8)
        return Example(image, (centre + 0.5) / _FINE - 0.5 if there else np.full(2, np.nan))

    def _plain(self, centre: Floats, yaw: float, there: bool) -> Canvas:
        floor = np.tile(_FLOOR, (_CANVAS, _CANVAS, 1))
        self._marker(floor, 1.0)
        box = _Solid(rectangle(centre, self._size[0], self._size[1], yaw), self._size[2], _ORANGE)
        return _shrunk(
            _draw(floor, [box] if there else [], _NOON, np.array([0, -0.2]), self._size[2])
        )

    def _random(self, centre: Floats, yaw: float, there: bool) -> Canvas:
        rng, scene = self._rng, self._rig.scene
        like_the_twin = rng.random() < 0.5
        floor = self._floor(like_the_twin)
        surface = _colour(rng) if rng.random() < 0.7 else _random_surface(rng, _CANVAS, 0.3)
        if like_the_twin and scene.box_colour:
            surface = (np.array(scene.box_colour) * rng.uniform(0.7, 1.3, 3)).astype(np.float32)
        length, width, height = self._size * rng.uniform(0.94, 1.06, 3)
        solids = [_Solid(rectangle(centre, length, width, yaw), height, surface)] if there else []
        solids += self._clutter(centre if there else None)
        slant = _direction(rng) * math.tan(rng.uniform(0, math.radians(52)))
        return self._camera(_draw(floor, solids, self._light(), slant, self._size[2]), centre)

    def _floor(self, like_the_twin: bool) -> Canvas:
        rng = self._rng
        if like_the_twin and self._real_floor is not None:
            row, column = (rng.integers(n - _CANVAS + 1) for n in self._real_floor.shape[:2])
            piece = self._real_floor[row : row + _CANVAS, column : column + _CANVAS]
            floor: Canvas = piece.astype(np.float32) * (rng.uniform(0.8, 1.2, 3) / 255).astype(
                np.float32
            )
        else:
            floor = _random_surface(rng, _CANVAS)
        for _ in range(rng.poisson(0.5)):  # the table's edge, a sheet of paper, a strip of tape
            width = _BOX * (rng.uniform(0.05, 0.5) if rng.random() < 0.3 else rng.uniform(1.6, 6))
            sheet = rectangle(self._anywhere(), _BOX * rng.uniform(2, 12), width, rng.uniform(0, 4))
            _paint(floor, sheet, _colour(rng))
        for _ in range(rng.poisson(0.5)):
            self._marker(floor, rng.uniform(0.85, 1.15))
        return floor

    def _marker(self, floor: Canvas, scale: float) -> None:
        """The table's markers are square and may be of the box's size, so they must be learnt."""
        rng, cell = self._rng, scale * layout.TABLE_MARKER_SIZE * self._per_metre / 6
        centre, yaw = self._anywhere(), rng.uniform(0, math.pi)
        paper, ink = _WHITE * rng.uniform(0.7, 1), _WHITE * rng.uniform(0, 0.2)
        for cells, surface in ((8, paper), (6, ink)):
            _paint(floor, rectangle(centre, cells * cell, cells * cell, yaw), surface)
        for offset in (np.argwhere(rng.random((4, 4)) < 0.5) - 1.5) * cell @ row_rotation(yaw):
            _paint(floor, rectangle(centre + offset, cell, cell, yaw), paper)

    def _clutter(self, box: Floats | None) -> list[_Solid]:
        """Things beside the box, and thin ones, such as an arm, that may lie over its edge."""
        rng, solids = self._rng, []
        for _ in range(rng.poisson(3.5)):
            centre, yaw, kind = self._anywhere(), rng.uniform(0, 7), rng.integers(6)
            size, top = _BOX * rng.uniform(0.3, 1.8), _BOX * rng.uniform(0.1, 1.2)
            if kind < 3:
                length, width = self._other_sides()
                outline = rectangle(centre, length, width, yaw)
            else:
                outline = _polygon(centre, size / 2, int(rng.choice([3, 6, 16, 16, 16])), yaw)
            if box is None or _gap(outline, box) > 0.7 * _BOX:
                ball = kind == 5 and len(outline) == 16
                solids.append(_Solid(outline, size if ball else top, _colour(rng), ball=ball))
        if rng.random() < 0.25:
            near = (
                box + _direction(rng) * _BOX * rng.uniform(0.6, 1.1)
                if box is not None
                else self._anywhere()
            )
            bar = rectangle(
                near, _BOX * rng.uniform(1, 8), _BOX * rng.uniform(0.1, 0.35), rng.uniform(0, 4)
            )
            base = _BOX * rng.uniform(0, 0.6)
            solids.append(_Solid(bar, base + _BOX * rng.uniform(0.1, 0.5), _colour(rng), base))
        return solids

    def _other_sides(self) -> Floats:
        while True:
            sides = _BOX * np.exp(self._rng.uniform(math.log(0.25), math.log(2.6), 2))
            if self._rng.random() < 0.6:  # the hardest to tell from the box: one side is the same
                sides[0] = self._rng.choice(self._size[:2]) * self._rng.uniform(0.85, 1.15)
            if np.abs(np.log(np.sort(sides) / np.sort(self._size[:2]))).max() > math.log(_UNLIKE):
                return sides

    def _light(self) -> _Light:
        rng, rise = self._rng, self._rng.uniform(0.45, math.pi / 2)
        direct, ambient = (rng.uniform(0.1, 0.9) * rng.uniform(0.7, 1.15, 3) for _ in range(2))
        return _Light(
            np.append(_direction(rng) * math.cos(rise), math.sin(rise)),
            direct.astype(np.float32),
            ambient.astype(np.float32),
            shadow=min(max(rng.uniform(-0.3, 1.6), 0), 1),
            softness=math.exp(rng.uniform(-1, 1.8)),
        )

    def _camera(self, canvas: Canvas, box: Floats) -> Canvas:
        """Uneven light, blur by motion and by the lens, a tone curve, noise, the picture's edge."""
        rng = self._rng
        if rng.random() < 0.3:  # the shadow of something out of view
            band = rectangle(
                self._anywhere(), 3 * _CANVAS, _BOX * rng.uniform(0.2, 4), rng.uniform(0, 4)
            )
            _paint(canvas, band, canvas * np.float32(rng.uniform(0.45, 0.9)))
        if rng.random() < 0.25:
            canvas = np.asarray(
                cv2.blur(canvas, (2 * int(rng.integers(1, _BOX // 4)) + 1, 1)), np.float32
            )
        image = cv2.GaussianBlur(_shrunk(canvas), (0, 0), rng.uniform(0.2, 0.8))
        glow = cv2.resize(rng.uniform(0.75, 1.25, (2, 2, 1)), (SIZE, SIZE))[..., None]
        image = np.maximum(image * glow, 0) ** rng.uniform(0.45, 1.2)
        if rng.random() < 0.08:  # a grey camera
            image[:] = image.mean(axis=2, keepdims=True)
        image = (image + rng.normal(0, rng.uniform(0, 0.015), image.shape)).astype(np.float32)
        beyond = rectangle(
            self._anywhere() + _direction(rng) * _CANVAS,
            1.5 * _CANVAS,
            1.5 * _CANVAS,
            rng.uniform(0, 2),
        )
        if rng.random() < 0.1 and _gap(beyond, box) > 0.5 * _BOX:
            _paint(image, beyond / _FINE, np.divide(UNSEEN, 255).astype(np.float32))
        return np.asarray(image, np.float32)

    def _anywhere(self) -> Floats:
        return self._rng.uniform(0, _CANVAS, 2)


def _draw(
    floor: Canvas, solids: list[_Solid], light: _Light, slant: Floats, plane: float
) -> Canvas:
    """Draw lit solids and their shadows on a floor. The height ``plane`` has no parallax."""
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


def _paint(canvas: Canvas, outline: Floats, surface: Canvas) -> None:
    if surface.ndim == 1:
        _fill(canvas, outline, surface.tolist())
        return
    mask = np.zeros(canvas.shape[:2], np.uint8)
    _fill(mask, outline, 1)
    cv2.copyTo(surface, mask, canvas)


def _prism(canvas: Canvas, solid: _Solid, light: _Light, slant: Floats, plane: float) -> None:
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
            _paint(canvas, side, plain * light.on(normal))
    _paint(canvas, upper, solid.surface * light.on(np.array([0, 0, 1.0])))


def _ball(canvas: Canvas, solid: _Solid, light: _Light, slant: Floats, plane: float) -> None:
    """Ever smaller discs, each turned more toward the light."""
    centre, radius = solid.footprint.mean(axis=0), (solid.top - solid.base) / 2
    seen_at = centre + (solid.base + radius - plane) * slant
    for fraction in np.linspace(1, 0.2, 6):
        disc = (
            seen_at
            + (solid.footprint - centre) * fraction
            + light.toward[:2] * radius * (1 - fraction)
        )
        _paint(
            canvas,
            disc,
            solid.surface * (light.ambient + light.direct * np.float32(1.1 - fraction)),
        )


def _fill(image: NDArray[Any], outline: ArrayLike, value: Any) -> None:
    corners = np.rint(np.multiply(outline, 2**_SUBPIXEL_BITS)).astype(np.int32)
    cv2.fillConvexPoly(image, corners, value, cv2.LINE_8, _SUBPIXEL_BITS)


def _shrunk(canvas: Canvas) -> Canvas:
    return np.asarray(cv2.resize(canvas, (SIZE, SIZE), interpolation=cv2.INTER_AREA), np.float32)


def _direction(rng: np.random.Generator) -> Floats:
    return np.asarray(row_rotation(rng.uniform(0, math.tau))[0])


def _polygon(centre: Floats, radius: float, corners: int, yaw: float) -> Floats:
    angles = yaw + math.tau * np.arange(corners) / corners
    return np.asarray(centre + radius * np.column_stack([np.cos(angles), np.sin(angles)]))


def _gap(outline: Floats, point: Floats) -> float:
    return -cv2.pointPolygonTest(outline.astype(np.float32), point.tolist(), True)


def _colour(rng: np.random.Generator) -> Canvas:
    """A random colour. Greys and dull colours are as common as vivid ones."""
    vivid, grey = rng.uniform(0.02, 1, 3), rng.uniform(0.05, 0.95)
    return (grey + (vivid - grey) * min(rng.uniform(0, 1.6), 1)).astype(np.float32)


def _random_surface(rng: np.random.Generator, size: int, roughness: float = 1.0) -> Canvas:
    """Two colours mixed by a pattern, under a grain. ``roughness`` bounds their difference."""
    first = _colour(rng)
    second = _colour(rng) if rng.random() < 0.4 else first * np.float32(rng.uniform(0.2, 1.5))
    pattern = _PATTERNS[rng.integers(len(_PATTERNS))](rng, size)
    contrast = np.float32(roughness * rng.uniform(0, 1))
    grain = 1 + np.float32(roughness * rng.uniform(0, 0.6)) * (_clouds(rng, size, 2) - 0.5)
    mixed = cv2.merge(
        [a + (b - a) * contrast * pattern for a, b in zip(first, second, strict=True)]
    )
    return np.asarray(mixed * cv2.merge([grain] * 3), np.float32)


def _clouds(rng: np.random.Generator, size: int, octaves: int = 3) -> Canvas:
    total = np.zeros((size, size), np.float32)
    for cells in np.exp(rng.uniform(np.log(3), np.log(size / 2), octaves)):
        coarse = rng.random((int(cells), int(cells)), np.float32)
        total += cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)
    return np.clip((total / octaves - 0.5) * np.float32(1.2 * octaves**0.5) + 0.5, 0, 1)


def _blotches(rng: np.random.Generator, size: int) -> Canvas:
    sharpness = np.float32(rng.uniform(2, 20))
    return np.clip((_clouds(rng, size, 2) - rng.uniform(0.35, 0.65)) * sharpness + 0.5, 0, 1)


def _grain(rng: np.random.Generator, size: int) -> Canvas:
    """As of wood or brushed metal, or stripes."""
    lines = rng.random((rng.integers(4, size // 2), rng.integers(1, 6)), np.float32)
    return _turned(rng, lines, size, cv2.INTER_NEAREST if rng.random() < 0.4 else cv2.INTER_LINEAR)


def _tiles(rng: np.random.Generator, size: int) -> Canvas:
    """A chequerboard, or tiles or bricks with joints between them."""
    high = int(rng.integers(size // 24, size // 2))
    wide = high if rng.random() < 0.5 else int(high * rng.uniform(1.3, 4))
    rows, columns = np.ogrid[: 3 * size // 2, : 3 * size // 2]
    if rng.random() < 0.3:
        return _turned(rng, ((rows // high + columns // wide) % 2).astype(np.float32), size)
    columns = columns + rows // high * int(wide * rng.choice([0, 0.5]))
    joint = rng.integers(1, max(high // 4, 2) + 1)
    joints = (rows % high < joint) | (columns % wide < joint)
    shades = rng.random((8, 8), np.float32) * np.float32(rng.uniform(0, 0.6))
    return _turned(rng, np.maximum(joints, shades[rows // high % 8, columns // wide % 8]), size)


def _turned(
    rng: np.random.Generator, pattern: Canvas, size: int, how: int = cv2.INTER_LINEAR
) -> Canvas:
    wide = 3 * size // 2
    angle = rng.uniform(0, 180) if rng.random() < 0.5 else rng.choice([0, 90]) + rng.normal(0, 2)
    move = cv2.getRotationMatrix2D((wide / 2, wide / 2), float(angle), 1).astype(float)
    move[:, 2] -= (wide - size) / 2
    whole = cv2.resize(pattern, (wide, wide), interpolation=how)
    return np.asarray(cv2.warpAffine(whole, move, (size, size)), np.float32)


_PATTERNS = (_clouds, _clouds, _blotches, _grain, _tiles, _tiles)
