"""Slides the box of an exported model in its engine, and compares that with the calibration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.engines.simulator import BodyState, Episode, Rollout, Simulator
from simreal_ros.pushing import slide
from simreal_ros.pushing.export.writer import SETTLING, NotChecked

_TOLERANCE = 0.05  # of the distance
_SPEED, _LONGEST = 1.0, 0.25  # m/s, and m: a slide is as fast as both allow
_FALLEN, _STILL = 0.01, 1e-5  # m


@dataclass(frozen=True)
class SlideCheck:
    """How far the box slid in an engine.

    Attributes:
        engine: The engine's name.
        speed: The launch speed, in m/s.
        expected: The distance that the calibrated friction gives, in metres.
        axis: The distance along an axis of the world, or None if the box left its support.
        diagonal: The same at 45° to the axes, where a pyramidal friction cone errs the most.
    """

    engine: str
    speed: float
    expected: float
    axis: float | None
    diagonal: float | None

    def is_right(self, distance: float | None) -> bool:
        """Whether a distance is within 5% of the expected one."""
        return distance is not None and abs(distance / self.expected - 1) <= _TOLERANCE

    @property
    def passed(self) -> bool:
        """Whether both slides were right."""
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


def check_slide(model: Simulator, box: str, friction: float, dropped: bool) -> SlideCheck:
    """Let the box come to rest, and slide it from there. A ``dropped`` one starts higher up.

    Raises:
        NotChecked: The box is not a free body, rests on nothing, or cannot be slid.
    """
    if box not in model.bodies:
        raise NotChecked("the box is not a free body")
    body, still = model.bodies[box], np.zeros(3)
    placed = BodyState(
        body.position + np.array([0, 0, 3 * body.radius * dropped]), body.orientation, still, still
    )
    (poses,) = _poses(model, box, [placed], SETTLING)
    if poses[-2, 2] - poses[-1, 2] > _FALLEN:
        raise NotChecked("the box rests on nothing")
    rest = BodyState(poses[-1, :3], poses[-1, 3:], still, still)
    speed = min(_SPEED, float(slide.speed_for(_LONGEST, friction)))
    check = _slide(model, box, rest, speed, friction, directions=2)
    if not check.passed:  # it may have met a wall or an edge
        check = _slide(model, box, rest, speed, friction, directions=8)
    if None in (check.axis, check.diagonal):
        check = _slide(model, box, rest, speed / 2, friction, directions=8)
    return check


def _slide(
    model: Simulator, box: str, rest: BodyState, speed: float, friction: float, directions: int
) -> SlideCheck:
    """Slide it in directions 45° apart, and keep the best along an axis and along a diagonal."""
    angles = np.arange(directions) * math.pi / 4
    starts = [
        rest._replace(velocity=speed * np.array([math.cos(a), math.sin(a), 0])) for a in angles
    ]
    rollouts = _poses(model, box, starts, 2 * float(slide.duration(speed, friction)))
    moves = np.array([poses[-1, :3] - rest.position for poses in rollouts])
    lengths, level = np.hypot(*moves[:, :2].T), moves[:, 2] > -_FALLEN
    if lengths.max() < _STILL:
        raise NotChecked(f"this engine of {model.engine}'s cannot give the box a velocity")
    expected = float(slide.distance(speed, friction))
    axis, diagonal = (
        min(lengths[k::2][level[k::2]].tolist(), key=lambda one: abs(one - expected), default=None)
        for k in (0, 1)
    )
    return SlideCheck(model.engine, speed, expected, axis, diagonal)


def _poses(model: Simulator, box: str, starts: Sequence[BodyState], seconds: float) -> list[Floats]:
    """The box's poses over so many seconds, from each start."""
    times = np.linspace(0, seconds, 11)
    episodes = [Episode(k, times, {box: start}, {}, Rollout()) for k, start in enumerate(starts)]
    try:
        rollouts = model.rollout({}, episodes)
    except InputError as error:
        raise NotChecked(error) from error
    if not all(rollouts):
        raise NotChecked(f"the model diverges in {model.engine}")
    return [rollout.bodies[box] for rollout in rollouts if rollout]
