"""Finds the units of a LeRobot dataset's joints, which stores neither them nor its calibration.

A servo's encoder counts ticks, so its states lie on a grid, and the grid's step gives the scale:

- In degrees, the step is one tick.
- From -100 to 100 over the calibrated range, or 0 to 100 for a gripper, the step is that interval
  over the range's span in ticks. Actions lie on the leader arm's grid, but the follower obeys them
  by its own span.

States without a grid are told by their size alone, or refused. No grid shows a joint's true zero.
"""

import math
import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed

RADIANS, DEGREES, PERCENT = UNITS = "rad", "deg", "percent"
OLD_PREFIX = "main_"  # of the joints' names before June 2025

_TURN, _OLD_TURN = 4095, 4096  # ticks in a turn, as LeRobot reckons now and did then
_TICK = math.tau / _TURN  # rad
_FEWEST_VALUES = 4  # different ones, from which a grid can be told
_SHORTEST_SPAN = 100  # ticks
_ROUNDING = 3e-5  # of a value of up to a few hundred, in 32 bits
_MOST_RADIANS, _MOST_DEGREES = 7.0, 720.0
_GRIPPER = re.compile(r"grip|jaw", re.IGNORECASE)
_HAND = re.compile(r"grip|jaw|hand|finger", re.IGNORECASE)
_SO_ARM = re.compile(r"so[-_]?(arm[-_]?)?10[01]", re.IGNORECASE)

Ranges = Mapping[str, tuple[float, float]]


class RawJoints(NamedTuple):
    """A dataset's joints as they are stored.

    Attributes:
        states: Each joint's positions, in all frames.
        actions: The commands of those that have any.
        episodes: Each frame's episode.
        names: The names in the state vector, with their prefixes and suffixes.
        robot: The dataset's ``robot_type``, if it has one.
        feature: The feature that holds the states.
    """

    states: dict[str, Floats]
    actions: dict[str, Floats]
    episodes: Floats
    names: list[str]
    robot: str
    feature: str


class UnitConversion(NamedTuple):
    """A joint's position in SI units is ``scale * value + zero``. Its actions obey ``limits``."""

    scale: float
    zero: float = 0.0
    limits: tuple[float, float] = (-math.inf, math.inf)

    def of_states(self, values: Floats) -> Floats:
        """The positions that these states stand for."""
        return self.scale * values + self.zero

    def of_actions(self, values: Floats) -> Floats:
        """The targets that the robot takes these actions for."""
        return self.of_states(values.clip(*self.limits))


def conversions(
    raw: RawJoints, unit: str, ranges: Ranges, notes: list[str]
) -> dict[str, UnitConversion]:
    """How to convert each joint. A gripper whose scale cannot be found is left out.

    Args:
        raw: The joints.
        unit: One of ``UNITS`` if the user states it, or else empty.
        ranges: The model's joints with their limits, for what the data does not show.
        notes: What was found is added to it.

    Raises:
        InputError: The states could be in several units, or under several calibrations.
    """
    levels = {name: _levels(values) for name, values in raw.states.items()}
    grippers = [name for name in levels if _GRIPPER.search(name)]
    arm = {name: values for name, values in levels.items() if name not in grippers}
    if not unit:
        unit, evidence = _unit(raw, arm or levels)
    else:
        evidence = "as --column says"
    if unit == PERCENT:
        found = _over_spans(raw, arm, ranges, evidence, notes)
    elif unit == DEGREES:
        found = _in_degrees(raw, arm, evidence, notes)
    else:
        found = dict.fromkeys(arm, UnitConversion(1.0))
        notes.append(f"the dataset's joints are read as radians or metres, {evidence}")
        hands = [name for name, values in levels.items() if _is_fraction(name, values)]
        if hands:
            notes.append(
                "these lie between 0 and 1, and may be fractions of an opening. If so, leave each "
                f"out with --match NAME=: {listed(hands, 24)}"
            )
    for name in grippers:
        if gripper := _gripper(raw, name, unit, ranges, notes):
            found[name] = gripper
    if unit != RADIANS:
        notes.append(
            "a dataset does not hold its calibration, so each joint's true zero cannot be read "
            "from it, and may be some degrees from the model's"
        )
    return {name: found[name] for name in levels if name in found}


def _levels(values: Floats) -> Floats:
    """The different values, in order."""
    return np.unique(values[np.isfinite(values)])


def _largest(joints: Mapping[str, Floats]) -> float:
    return max((float(abs(values).max(initial=0)) for values in joints.values()), default=0.0)


def _on_grid(offsets: Floats, step: float | Floats) -> Floats:
    """Whether all of the offsets are whole multiples of a step, for each step."""
    steps = np.asarray(step)[..., None]
    return np.asarray((abs(offsets - np.round(offsets / steps) * steps) < _ROUNDING).all(axis=-1))


def _ticks_in_degrees(levels: Floats, turn: int) -> bool:
    return len(levels) >= _FEWEST_VALUES and bool(_on_grid(levels - levels[0], 360 / turn))


def _span(levels: Floats, lowest: float) -> int | None:
    """The fewest equal steps from ``lowest`` to 100 that meet all the levels, if any do."""
    if len(levels) < _FEWEST_VALUES:
        return None
    spans, offsets = np.arange(_SHORTEST_SPAN, _TURN + 1), levels - lowest
    steps = (100 - lowest) / spans
    for index in np.flatnonzero(_on_grid(offsets[:16], steps)):
        if _on_grid(offsets, steps[index]):
            return int(spans[index])
    return None


def _has_spans(joints: Mapping[str, Floats]) -> bool:
    """Whether each joint that moves is on the grid of some span from -100 to 100."""
    moving = [levels for levels in joints.values() if len(levels) >= _FEWEST_VALUES]
    within = _largest(joints) <= 100 + _ROUNDING
    return within and bool(moving) and all(_span(levels, -100) for levels in moving)


def _is_rounded(raw: RawJoints) -> bool:
    """Rounding to a decimal makes a grid too, but the same one for all states and actions."""
    columns = (*raw.states.values(), *raw.actions.values())
    return all(_on_grid(_levels(values), 0.05) for values in columns)


def _unit(raw: RawJoints, arm: Mapping[str, Floats]) -> tuple[str, str]:
    """The unit of an arm's states, and what shows it."""
    moving = [levels for levels in arm.values() if len(levels) >= _FEWEST_VALUES]
    for turn in (_TURN, _OLD_TURN):
        if moving and all(_ticks_in_degrees(levels, turn) for levels in moving):
            return DEGREES, f"since they move in steps of one tick, {360 / turn:.6f}"
    rounded = _is_rounded(raw)
    if not rounded and _has_spans(arm):
        return PERCENT, "since their steps divide that range"
    if (largest := _largest(arm)) <= _MOST_RADIANS:
        return RADIANS, f"since none is beyond {largest:.3g}"
    episodes, counts = np.unique(raw.episodes, return_counts=True)
    longest = raw.episodes == episodes[counts.argmax()]
    if not rounded and _has_spans({name: _levels(raw.states[name][longest]) for name in arm}):
        raise InputError(
            f"episode {episodes[counts.argmax()]:g} of the dataset was recorded under another "
            "calibration than some others, so they share no scale and no zero. Split the dataset "
            "where the robot was calibrated again, and give one part"
        )
    if largest <= _MOST_DEGREES and any(name.startswith(OLD_PREFIX) for name in raw.names):
        return DEGREES, f"since their names begin with {OLD_PREFIX}"
    if 110 < largest <= _MOST_DEGREES:  # smoothing may overshoot 100 a little
        return DEGREES, f"since they reach {largest:.0f}"
    raise InputError(
        f"the dataset's units cannot be told: its states reach {largest:.4g}, and lie on no grid "
        "of encoder ticks, as after resampling. For degrees, add "
        f"{_option(raw, DEGREES)}. For -100 to 100 over each joint's range, add "
        f"{_option(raw, PERCENT)}. Convert anything else to radians, and add "
        f"{_option(raw, RADIANS)}"
    )


def _option(raw: RawJoints, unit: str) -> str:
    return shlex.join(["--column", f"position={raw.feature} ({unit})"])


def _in_degrees(
    raw: RawJoints, arm: Mapping[str, Floats], evidence: str, notes: list[str]
) -> dict[str, UnitConversion]:
    """Degrees. An SO arm of before June 2025 is moved to today's zero, as LeRobot's guide does."""
    degree = math.radians(1)
    found = dict.fromkeys(arm, UnitConversion(degree))
    notes.append(f"the dataset's joints are read as degrees, {evidence}")
    old = any(name.startswith(OLD_PREFIX) for name in raw.names) or (
        not any(name.endswith(".pos") for name in raw.names)
        and any(_ticks_in_degrees(levels, _OLD_TURN) for levels in arm.values())
    )
    if not (old and {"shoulder_lift", "elbow_flex"} & set(arm)):
        return found
    if raw.robot in ("", "unknown"):
        raise InputError(
            "the dataset is from before June 2025, when SO and Koch arms had different zeros, and "
            'does not say which it is. Set "robot_type" in meta/info.json to "so100" or "koch"'
        )
    if not _SO_ARM.match(raw.robot):
        notes.append("it is from before June 2025, and its zeros are left as they were then")
        return found
    notes.append(
        "it is from before June 2025, when an SO arm was stretched out at zero: shoulder_lift is "
        "read as 90° less its value, and elbow_flex as its value less 90°"
    )
    moved = {
        "shoulder_lift": UnitConversion(-degree, math.pi / 2),
        "elbow_flex": UnitConversion(degree, -math.pi / 2),
    }
    return {name: moved.get(name, usual) for name, usual in found.items()}


def _over_spans(
    raw: RawJoints, arm: Mapping[str, Floats], ranges: Ranges, evidence: str, notes: list[str]
) -> dict[str, UnitConversion]:
    """-100 to 100, about the middle of each joint's calibrated range."""
    gridded = {} if _is_rounded(raw) else arm
    spans = {name: span for name, levels in gridded.items() if (span := _span(levels, -100))}
    travels = {name: span * _TICK for name, span in spans.items()}
    text = f"the dataset's joints are read as -100 to 100 over their calibrated ranges, {evidence}"
    if spans:
        shown = [f"{n} {span} ({math.degrees(travels[n]):.0f}°)" for n, span in spans.items()]
        text += f". The ranges in ticks are: {listed(shown, 24)}"
    notes.append(text)
    guessed = {name: _travel(ranges, name) for name in arm if name not in spans}
    travels |= {name: travel for name, travel in guessed.items() if travel}
    if known := [name for name in guessed if name in travels]:
        notes.append(f"the data shows no range, so the model's is taken, for: {listed(known)}")
    if unknown := [name for name in guessed if name not in travels]:
        if not travels:
            raise InputError(
                f"'{raw.feature}' does not show the joints' ranges, and the model has no limits "
                f"under their names to take instead: {listed(unknown)}"
            )
        notes.append(f"left out, since neither data nor model gives a range: {listed(unknown)}")
    return {name: UnitConversion(one / 200, 0.0, (-100, 100)) for name, one in travels.items()}


def _travel(ranges: Ranges, name: str) -> float | None:
    """The distance between the limits of the model's joint of this name, if it has both."""
    lower, upper = ranges.get(name, (-math.inf, math.inf))
    return upper - lower if math.isfinite(upper - lower) else None


def _is_fraction(name: str, levels: Floats) -> bool:
    return bool(_HAND.search(name) and len(levels) and levels[0] >= 0 and 0.5 < levels[-1] <= 1)


def _gripper(
    raw: RawJoints, name: str, unit: str, ranges: Ranges, notes: list[str]
) -> UnitConversion | None:
    """Whatever the arm's unit, a gripper is usually 0 when closed and 100 when open."""
    levels = _levels(raw.states[name])
    if unit == RADIANS and abs(levels).max(initial=0) <= _MOST_RADIANS:
        return UnitConversion(1.0)
    if unit == DEGREES and any(_ticks_in_degrees(levels, turn) for turn in (_TURN, _OLD_TURN)):
        return UnitConversion(math.radians(1))
    alike = [own for own in ranges if _GRIPPER.search(own)]
    own = alike[0] if name not in ranges and len(alike) == 1 else name
    span, travel = None if _is_rounded(raw) else _span(levels, 0), _travel(ranges, own)
    closed, limit = (ranges[own][0], "the model's lower limit") if travel else (0.0, "zero")
    if span and (not travel or span * _TICK < 3 * travel):
        notes.append(
            f"'{name}' is read as 0 to 100 over {span} ticks ({math.degrees(span * _TICK):.0f}°), "
            f"from {limit}"
        )
        # Before June 2025, nothing held a gripper within its calibrated range.
        limits = min(levels[0], 0), max(levels[-1], 100)
        return UnitConversion(span * _TICK / 100, closed, limits)
    if travel and len(levels) < _FEWEST_VALUES:
        notes.append(f"'{name}' hardly moves, and is read as 0 to 100 over the model's range")
        return UnitConversion(travel / 100, closed, (0, 100))
    cause = "its servo turns far more than the model's joint" if span else "its scale is not shown"
    notes.append(f"'{name}' is left out, since {cause}")
    return None
