"""Random surfaces, as arrays of RGB from 0 to 1."""

import cv2
import numpy as np
from numpy.typing import NDArray

Canvas = NDArray[np.float32]


def colour(rng: np.random.Generator) -> Canvas:
    """Greys and dull colours are as common as vivid ones."""
    vivid, grey = rng.uniform(0.02, 1, 3), rng.uniform(0.05, 0.95)
    return (grey + (vivid - grey) * min(rng.uniform(0, 1.6), 1)).astype(np.float32)


def surface(rng: np.random.Generator, size: int, roughness: float = 1.0) -> Canvas:
    """Two colours mixed by a pattern, under a grain. ``roughness`` bounds their difference."""
    first = colour(rng)
    second = colour(rng) if rng.random() < 0.4 else first * np.float32(rng.uniform(0.2, 1.5))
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
