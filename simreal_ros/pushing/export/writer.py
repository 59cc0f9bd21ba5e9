"""What an export needs of each kind of model."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.engines.model_files import ModelEdits
from simreal_ros.engines.simulator import BodyState, Episode, Rollout, Simulator
from simreal_ros.pushing import slide
from simreal_ros.pushing.slide import GRAVITY


class Edit(NamedTuple):
    """An empty ``floor`` is what the box rests on. ``isotropic`` rounds the friction pyramid."""

    friction: float
    floor: str
    isotropic: bool = False


class Writer(Protocol):
    """``body`` is the box's name in the engine. ``lone`` is set for a file that has no world."""

    body: str
    lone: bool

    def write(self, draft: ModelEdits, edit: Edit) -> Iterator[str]:
        """Yields a line on each thing that it does, or that the user must mind."""

    def open(self, copy: Path) -> Simulator:
        """Raises ``NotChecked`` if the engine is not installed."""

    def other_floors(self, friction: float) -> list[str]:
        """What else the box may rest on, that would change its friction."""

    def causes(self) -> Iterator[str]:
        """Whatever in the model acts on a slide, besides friction."""


def no_such_part(name: str, option: str, names: Iterable[str]) -> InputError:
    known = listed(list(dict.fromkeys(filter(None, names))), 30) or "nothing"
    return InputError(
        f"the file has no '{name}': name the right part with {option}. It has: {known}"
    )


def no_floor(needed: str) -> str:
    return f"no floor was found: its friction must be {needed}, or name it with --floor"


def odd_gravity(gravity: Floats) -> Iterator[str]:
    if np.linalg.norm(gravity + np.array([0, 0, GRAVITY])) > 0.01 * GRAVITY:
        yield f"its gravity is {' '.join(f'{part:g}' for part in gravity)}, not 0 0 -{GRAVITY}"


# MERGED Slides the box of an exported model in its engine, and compares that with the calibration.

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


def run(model: Simulator, box: str, friction: float, dropped: bool) -> SlideCheck:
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
    model: Simulator, box: str, rest: BodyState, speed: float, friction: float, ways: int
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


def _replay(
    model: Simulator, box: str, starts: Sequence[BodyState], seconds: float
) -> list[Floats]:
    times = np.linspace(0, seconds, 11)
    episodes = [Episode(k, times, {box: start}, {}, Rollout()) for k, start in enumerate(starts)]
    try:
        tracks = model.rollout({}, episodes)
    except InputError as error:
        raise NotChecked(error) from error
    if not all(tracks):
        raise NotChecked(f"the model diverges in {model.engine}")
    return [track.bodies[box] for track in tracks if track]
