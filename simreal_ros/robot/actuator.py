"""A model of a position servo: a delay, a first-order lag, a speed limit and backlash.

A learned residual may correct it. ``simreal excite`` fits the model, and writes it to an actuator
file that a configuration may name. ``SCHEMA`` describes that file.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document, number, section

FORMAT = 1  # of the actuator file
STEP = 0.005  # s; logs are resampled to this

_MEMORIES = (0.05, 0.2, 0.8)  # s: time constants of the high-pass filters
_PLAYS = (0.05, 0.2, 0.6)  # widths of backlash, as fractions of the command's range in the logs
_FEATURES = 4 + 2 * len(_MEMORIES) + 2 * len(_PLAYS)


@dataclass(frozen=True)
class Residual:
    """A correction to the position that is linear in ``features``, and never extrapolates.

    ``command_range`` and ``gain_range`` are the lowest and highest that the logs held.
    """

    weights: list[float]
    command_range: list[float]
    gain_range: list[float]


@dataclass(frozen=True)
class Actuator:
    """How one joint follows its position command.

    Attributes:
        delay: The dead time, in seconds.
        lag: The time constant, in seconds.
        speed_limit: In rad/s or m/s. None where the logs showed none.
        backlash: The whole width of the play, in radians or metres.
    """

    delay: float = 0.0
    lag: float = 0.0
    speed_limit: float | None = None
    backlash: float = 0.0
    residual: Residual | None = None

    def follow(self, commands: Floats, servo_gain: float | None = None) -> Floats:
        """The positions for commands ``STEP`` apart, from rest, at the servo's ``servo_gain``."""
        limit = self.speed_limit or np.inf
        moved = respond(
            commands[:, None], commands[:1], self.delay, self.lag, limit, self.backlash
        )[:, 0]
        if residual := self.residual:
            described = features(moved, residual.command_range, servo_gain, residual.gain_range)
            moved = moved + described @ residual.weights
        return moved


def respond(
    commands: Floats,
    start: Floats,
    delay: ArrayLike,
    lag: ArrayLike,
    limit: ArrayLike,
    backlash: ArrayLike,
) -> Floats:
    """Simulate delay, lag, speed limit and backlash, for many parameter values at once.

    ``commands`` has a row for each ``STEP``. The other arguments broadcast against a row. The joint
    starts at rest at ``start``, and the result has a row of positions for each step.
    """
    shape = np.broadcast_shapes(start.shape, np.shape(delay), np.shape(lag), np.shape(limit))
    steps = np.arange(len(commands)).reshape(-1, *[1] * len(shape))
    then = np.maximum(steps - np.broadcast_to(delay, shape) / STEP, 0)
    earlier, part = then.astype(int), then % 1
    wide = np.broadcast_to(commands.reshape(len(commands), *[1] * (len(shape) - 1), -1), then.shape)
    late = (1 - part) * np.take_along_axis(wide, earlier, 0)
    late += part * np.take_along_axis(wide, np.minimum(earlier + 1, len(commands) - 1), 0)

    smoothing = STEP / (np.asarray(lag) + STEP)  # trails a ramp by exactly `lag`
    reach, play = np.multiply(limit, STEP), np.divide(backlash, 2)
    shaft = link = np.broadcast_to(start, shape)
    positions = np.empty_like(late)
    for index, goal in enumerate(late):
        shaft = shaft + np.minimum(np.maximum(smoothing * (goal - shaft), -reach), reach)
        link = positions[index] = np.minimum(np.maximum(link, shaft - play), shaft + play)
    return np.asarray(positions)


def features(
    moved: Floats, command_range: list[float], servo_gain: float | None, gain_range: list[float]
) -> Floats:
    """The regressors of the residual, with a row for each of the positions in ``moved``.

    They are the position (for sag), recent motion (for inertia) and reversals (for friction). Each
    also enters times the servo's gain, where the logs had several.
    """
    from scipy.signal import lfilter  # slow to import

    low, high = command_range
    position = (2 * np.clip(moved, low, high) - low - high) / max(high - low, 1e-9)
    columns = [np.ones_like(position), position, position**2, position**3]
    for memory in _MEMORIES:
        smoothing = STEP / (memory + STEP)
        recent = (
            position
            - position[0]
            - lfilter([smoothing], [1, smoothing - 1], position - position[0])
        )
        columns += [recent, recent * position]
    for play in _PLAYS:
        slack = position - _dragged(position, play)
        columns += [slack, slack * position]
    basis = np.column_stack(columns)
    lowest, highest = np.log(gain_range)
    if highest == lowest:
        return basis
    setting = (
        np.clip(2 * (np.log(servo_gain) - lowest) / (highest - lowest) - 1, -1, 1)
        if servo_gain
        else 0.0
    )
    return np.hstack([basis, setting * basis, setting**2 * basis])


def _dragged(values: Floats, play: float) -> Floats:
    """The output of a backlash that lets the values stray by ``play`` either way."""
    held, result = float(values[0]), []
    for value in values.tolist():
        held = min(max(held, value - play), value + play)
        result.append(held)
    return np.array(result)


def to_actuator(joint: Document) -> Actuator:
    """The model that one joint's entry in an actuator file describes."""
    residual = joint.get("residual")
    values: Document = joint | {"residual": Residual(**residual) if residual else None}
    return Actuator(**values)


def _list_of(item: Document, *sizes: int) -> Document:
    return {
        "type": "array",
        "items": item,
        "anyOf": [{"minItems": n, "maxItems": n} for n in sizes],
    }


# The schema of the actuator file.
_JOINT = section(
    {
        "delay": number(0, 1),
        "lag": number(0, 2),
        "speed_limit": number(1e-3, 1e4),
        "backlash": number(0, 3),
        "residual": section(
            {
                "weights": _list_of({"type": "number"}, _FEATURES, 3 * _FEATURES),
                "command_range": _list_of({"type": "number"}, 2),
                "gain_range": _list_of(number(1e-9, 1e9), 2),
            }
        ),
    },
    optional=["speed_limit", "residual"],
)
SCHEMA = section(
    {"format": {"const": FORMAT}, "joints": {"type": "object", "additionalProperties": _JOINT}}
)
