"""How a servo really follows its command: late, lagging, no faster than it can, and loosely."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document, number, section

STEP = 0.005  # s; logs are resampled to this

_MEMORIES = (0.05, 0.2, 0.8)  # s
_PLAYS = (0.05, 0.2, 0.6)  # of the command's range in the logs
FEATURES = 4 + 2 * len(_MEMORIES) + 2 * len(_PLAYS)


@dataclass(frozen=True)
class Residual:
    """A correction that is linear in ``features``. It never goes beyond what it was fitted on.

    ``command_range`` and ``gain_range`` are the lowest and highest that the logs held.
    """

    weights: list[float]
    command_range: list[float]
    gain_range: list[float]


@dataclass(frozen=True)
class Actuator:
    """Times are seconds. ``speed_limit`` is None where the logs showed none."""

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
    """The physical part. ``commands`` has a row per step; the rest broadcasts against a row."""
    shape = np.broadcast_shapes(start.shape, np.shape(delay), np.shape(lag), np.shape(limit))
    steps = np.arange(len(commands)).reshape(-1, *[1] * len(shape))
    then = np.maximum(steps - np.broadcast_to(delay, shape) / STEP, 0)
    earlier, part = then.astype(int), then % 1
    wide = np.broadcast_to(commands.reshape(len(commands), *[1] * (len(shape) - 1), -1), then.shape)
    late = (1 - part) * np.take_along_axis(wide, earlier, 0)
    late += part * np.take_along_axis(wide, np.minimum(earlier + 1, len(commands) - 1), 0)

    share = STEP / (np.asarray(lag) + STEP)  # trails a ramp by exactly `lag`
    reach, play = np.multiply(limit, STEP), np.divide(backlash, 2)
    shaft = link = np.broadcast_to(start, shape)
    positions = np.empty_like(late)
    for index, goal in enumerate(late):
        shaft = shaft + np.minimum(np.maximum(share * (goal - shaft), -reach), reach)
        link = positions[index] = np.minimum(np.maximum(link, shaft - play), shaft + play)
    return np.asarray(positions)


def features(
    moved: Floats, command_range: list[float], servo_gain: float | None, gain_range: list[float]
) -> Floats:
    """What the residual may depend on: place (sag), recent motion (inertia) and turning (friction).

    Each also enters times the servo's gain, where the logs had several.
    """
    from scipy.signal import lfilter  # slow to import

    low, high = command_range
    place = (2 * np.clip(moved, low, high) - low - high) / max(high - low, 1e-9)
    columns = [np.ones_like(place), place, place**2, place**3]
    for memory in _MEMORIES:
        share = STEP / (memory + STEP)
        recent = place - place[0] - lfilter([share], [1, share - 1], place - place[0])
        columns += [recent, recent * place]
    for play in _PLAYS:
        slack = place - _dragged(place, play)
        columns += [slack, slack * place]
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
    held, result = float(values[0]), []
    for value in values.tolist():
        held = min(max(held, value - play), value + play)
        result.append(held)
    return np.array(result)


# MERGED The actuator file that ``simreal excite`` writes, and a rig may name.

FORMAT = 1


def to_actuator(joint: Document) -> Actuator:
    residual = joint.get("residual")
    values: Document = joint | {"residual": Residual(**residual) if residual else None}
    return Actuator(**values)


def _list_of(item: Document, *sizes: int) -> Document:
    return {
        "type": "array",
        "items": item,
        "anyOf": [{"minItems": n, "maxItems": n} for n in sizes],
    }


_JOINT = section(
    {
        "delay": number(0, 1),
        "lag": number(0, 2),
        "speed_limit": number(1e-3, 1e4),
        "backlash": number(0, 3),
        "residual": section(
            {
                "weights": _list_of({"type": "number"}, FEATURES, 3 * FEATURES),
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
