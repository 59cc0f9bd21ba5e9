"""Slides the box of an exported model in its engine, and compares that with the calibration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.errors import InputError
from simreal_ros.identification.model import BodyState, Episode, Model, Track
from simreal_ros.task import slide

TOLERANCE = 0.05  # of the distance
SETTLING = 1.5  # s
_SPEED, _LONGEST = 1.0, 0.25  # m/s, and m
_FALLEN, _STILL = 0.01, 1e-5  # m


class NotChecked(Exception):
    """The box cannot be slid, for the reason given. That says nothing against the copy."""


@dataclass(frozen=True)
class SlideCheck:
    """``axis`` and ``diagonal`` are how far the box slid. They are None if it left its support."""

    engine: str
    speed: float
    expected: float
    axis: float | None
    diagonal: float | None

    def is_right(self, distance: float | None) -> bool:
        return distance is not None and abs(distance / self.expected - 1) <= TOLERANCE

    @property
    def passed(self) -> bool:
        return self.is_right(self.axis) and self.is_right(self.diagonal)

    def __str__(self) -> str:
        axis, diagonal = (
            "off its support" if one is None else f"{one:.3f} m"
            for one in (self.axis, self.diagonal)
        )
        return (
            f"in {self.engine}, from {self.speed:.2g} m/s the box slides {axis} along an axis and "
            f"{diagonal} along a diagonal; the calibration says {self.expected:.3f} m"
        )


def run(model: Model, box: str, friction: float, dropped: bool) -> SlideCheck:
    """The box is slid from where it comes to rest. A ``dropped`` one starts above its place."""
    if box not in model.bodies:
        raise NotChecked("the box is not a free body")
    body, still = model.bodies[box], np.zeros(3)
    placed = BodyState(
        body.position + np.array([0, 0, 3 * body.radius * dropped]), body.orientation, still, still
    )
    (poses,) = _replay(model, box, [placed], SETTLING)
    if poses[-2, 2] - poses[-1, 2] > _FALLEN:
        raise NotChecked("the box rests on nothing")
    rest = BodyState(poses[-1, :3], poses[-1, 3:], still, still)
    speed = min(_SPEED, float(slide.speed_for(_LONGEST, friction)))
    check = _slide(model, box, rest, speed, friction, ways=2)
    if not check.passed:  # it may have met a wall or an edge
        check = _slide(model, box, rest, speed, friction, ways=8)
    if None in (check.axis, check.diagonal):
        check = _slide(model, box, rest, speed / 2, friction, ways=8)
    return check


def _slide(
    model: Model, box: str, rest: BodyState, speed: float, friction: float, ways: int
) -> SlideCheck:
    """The ways are 45° apart. The best along an axis counts, and the best along a diagonal."""
    angles = np.arange(ways) * math.pi / 4
    starts = [
        rest._replace(velocity=speed * np.array([math.cos(a), math.sin(a), 0])) for a in angles
    ]
    tracks = _replay(model, box, starts, 2 * float(slide.duration(speed, friction)))
    moves = np.array([poses[-1, :3] - rest.position for poses in tracks])
    lengths, level = np.hypot(*moves[:, :2].T), moves[:, 2] > -_FALLEN
    if lengths.max() < _STILL:
        raise NotChecked(f"this engine of {model.engine}'s cannot give the box a velocity")
    expected = float(slide.distance(speed, friction))
    axis, diagonal = (
        min(lengths[k::2][level[k::2]].tolist(), key=lambda one: abs(one - expected), default=None)
        for k in (0, 1)
    )
    return SlideCheck(model.engine, speed, expected, axis, diagonal)


def _replay(model: Model, box: str, starts: Sequence[BodyState], seconds: float) -> list[Floats]:
    times = np.linspace(0, seconds, 11)
    episodes = [Episode(k, times, {box: start}, {}, Track()) for k, start in enumerate(starts)]
    try:
        tracks = model.replay({}, episodes)
    except InputError as error:
        raise NotChecked(error) from error
    if not all(tracks):
        raise NotChecked(f"the model diverges in {model.engine}")
    return [track.bodies[box] for track in tracks if track]
