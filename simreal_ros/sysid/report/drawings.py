"""The geometry of the page's inline SVG: a chart of each joint, and the robot's animation.

Unlike a bitmap, these fit any width and any number of joints. Their text is left to the page.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.sysid.fit_result import FitResult
from simreal_ros.sysid.report import sketch
from simreal_ros.sysid.report.excerpt import Excerpt
from simreal_ros.sysid.report.wording import plot_unit

_CHART = (1000, 300)  # its width and height, in the units of its paths
_MOST_POINTS = 400  # of a line in a chart
_SIZE = 400  # the larger side of the animation, in the units of its paths
_RATE, _MOST_FRAMES = 20, 120  # of the animation: frames a second, and in all
_SLOWEST = 4  # times slower than life
_HOLD = 5  # frames for which a window's last pose stays, before the restart


class Chart(NamedTuple):
    """A joint's paths (recorded, before and after), and the values at its bottom and its top."""

    paths: list[str]
    low: str
    high: str


class Still(NamedTuple):
    """A frame of the animation: the recorded robot's bones and hulls, and each model's paths."""

    time: float
    window: int
    bones: str
    hulls: str
    models: list[str]


class Animation(NamedTuple):
    """A flip book that plays for ``seconds``, which is ``slowed`` times as long as in life."""

    width: int
    height: int
    floor: str
    frames: list[Still]
    seconds: float
    slowed: int


def bands(excerpt: Excerpt) -> list[tuple[int, int]]:
    """The left edge and the width of each stretch in a chart."""
    return [(round(x[0]), round(x[-1] - x[0])) for x in _across(excerpt)]


def chart(excerpt: Excerpt, joint: str, sliding: bool) -> Chart:
    """A joint's chart. A model that strays by more than the recorded range runs off it."""
    logs = [
        [
            motion.joints[joint] if motion else np.full(len(one.times), np.nan)
            for motion in one.motions
        ]
        for one in excerpt.stretches
    ]
    values, (factor, unit) = np.hstack(logs), plot_unit(sliding)
    if not np.isfinite(values[0]).any():
        return Chart([""] * len(values), "", "")
    least, most = np.nanmin(values[0]), np.nanmax(values[0])
    room = max(most - least, 5 / factor)
    low, high = max(np.nanmin(values), least - room), min(np.nanmax(values), most + room)
    span = max(high - low, 0.1 / factor)
    stride = math.ceil(values.shape[1] / _MOST_POINTS)
    paths = [
        _path(
            np.c_[x, _CHART[1] * (1 - (log - low) / span).clip(-1, 2)][np.isfinite(log)][::stride]
            for x, log in zip(_across(excerpt), motion, strict=True)
        )
        for motion in zip(*logs, strict=True)
    ]
    digits = 0 if factor * span >= 10 else 1
    ends = (round(factor * end, digits) + 0.0 for end in (low, low + span))
    return Chart(paths, *(f"{end:g}{'' if unit == '°' else ' '}{unit}" for end in ends))


def animation(found: FitResult, excerpt: Excerpt) -> Animation | None:
    """The robot through the excerpt, slowed if that is short. None if its links are unknown."""
    slowed = int(np.clip(_MOST_FRAMES / _RATE / excerpt.duration, 1, _SLOWEST))
    step = max(1 / (_RATE * slowed), excerpt.duration / _MOST_FRAMES)
    times = [
        np.linspace(one.times[0], one.times[-1], round(one.duration / step) + 1)
        for one in excerpt.stretches
    ]
    times = [np.pad(one, (0, _HOLD), "edge") for one in times]
    if not (scene := sketch.scene(found, excerpt.stretches, times)):
        return None
    low, high = scene.low, scene.high
    scale = _SIZE / (high - low).max()

    def drawn(lines: Floats, end: str = "") -> str:
        return _path((lines.clip(low, high) - [low[0], high[1]]) * [scale, -scale], end)

    frames = [
        Still(
            time,
            window,
            drawn(recorded.bones[k]),
            drawn(recorded.hulls[k, :, ::2], "z"),
            [drawn(one.bones[k]) + drawn(one.trunk[k], "z") if one else "" for one in models],
        )
        for window, (recorded, *models) in enumerate(scene.sketches)
        for k, time in enumerate(times[window])
        if recorded
    ]
    width, height = np.ceil(scale * (high - low)).astype(int).tolist()
    floor = drawn(scene.floor[None], "z")
    return Animation(width, height, floor, frames, len(frames) * step * slowed, slowed)


def _across(excerpt: Excerpt) -> list[Floats]:
    times = excerpt.abscissae
    return [_CHART[0] * (one - times[0][0]) / (times[-1][-1] - times[0][0]) for one in times]


def _path(lines: Iterable[Floats], end: str = "") -> str:
    """SVG path data for some polylines, in whole units and relative steps, which are short."""
    parts = []
    for line in (np.rint(one).astype(int) for one in lines if len(one) > 1):
        steps = " ".join(map(str, np.diff(line, axis=0).ravel().tolist()))
        parts.append(f"M{line[0, 0]} {line[0, 1]}l{steps}{end}")
    return "".join(parts).replace(" -", "-")
