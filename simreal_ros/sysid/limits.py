"""Finds where a model's joint limits are not the robot's: it went further, or stopped short."""

import math
from collections.abc import Iterator

import numpy as np

from simreal_ros.engines.parameters import StructuralOption, Values
from simreal_ros.engines.simulator import Simulator, held
from simreal_ros.sysid.problem import Trials

# In rad, and a tenth of that in metres.
_PASSED, _ROOM = 0.01, 0.02  # by how much a joint must pass its limit, and what the new one leaves
_SHORT = 0.15  # the most by which an end stop comes before the limit. Any other may be an object.
_VISITS = 3  # on which a joint must stand at an end stop


def wider(model: Simulator, trials: Trials, offsets: Values) -> list[StructuralOption]:
    """An option for each of the model's joint limits that the recorded joint goes beyond.

    The new limit leaves room for the commands too, if those are not far beyond it.
    """
    options, episodes = [], [episode for trial in trials.values() for episode in trial]
    for name, joint in model.joints.items():
        unit = 0.1 if joint.sliding else 1.0
        logged = [one for one in episodes if name in one.joints]
        offset = offsets.get(name, 0.0)
        for side, sign, limit in (("lower", -1, joint.lower), ("upper", 1, joint.upper)):
            reached = max(
                (_farthest(sign * (one.recorded.joints[name] + offset)) for one in logged),
                default=-math.inf,
            )
            if reached <= sign * limit + _PASSED * unit:
                continue
            commands = [one.joints[name].command for one in logged if joint.servo]
            asked = max(
                (float(np.max(sign * (one.values + offset))) for one in commands if one),
                default=reached,
            )
            wider = sign * (np.clip(asked, reached, reached + 10 * _ROOM * unit) + _ROOM * unit)
            shown = (_shown(value, joint.sliding) for value in (limit, sign * reached, wider))
            text = "the model stopped '{}' at {}, and the real one reached {}: its limit is now {}"
            options.append(
                StructuralOption(text.format(name, *shown), {f"{name}.{side}": float(wider)})
            )
    return options


def end_stops(model: Simulator, trials: Trials) -> Iterator[StructuralOption]:
    """An option for each limit that a servo is often commanded past, and always stops short of."""
    episodes = [episode for trial in trials.values() for episode in trial]
    for name, joint in model.joints.items():
        logs = [
            (one.recorded.joints[name], held(command, one.times))
            for one in episodes
            if joint.servo and name in one.joints and (command := one.joints[name].command)
        ]
        if not logs:
            continue
        unit, both = (
            0.1 if joint.sliding else 1.0,
            np.hstack(logs) + model.files.offsets.get(name, 0),
        )
        for side, sign, limit in (("lower", -1, joint.lower), ("upper", 1, joint.upper)):
            positions, commands = sign * both
            reached = _farthest(positions)
            pressed = (positions > reached - 2 * _ROOM * unit) & (commands > sign * limit)
            short = (sign * limit - reached) / unit
            if 2 * _ROOM < short < _SHORT and (np.diff(pressed * 1) > 0).sum() >= _VISITS:
                stop = sign * float(np.median(positions[pressed]))
                ends = (_shown(value, joint.sliding) for value in (stop, limit))
                text = "the real '{}' stops at {}, short of the model's {}: that is now its limit"
                yield StructuralOption(text.format(name, *ends), {f"{name}.{side}_stop": stop})


def _shown(position: float, sliding: bool) -> str:
    return f"{position:.3f} m" if sliding else f"{math.degrees(position):.0f}°"


def _farthest(positions: np.ndarray) -> float:
    """The third highest position: two frames may be glitches."""
    return float(np.sort(positions[~np.isnan(positions)])[-3:].min(initial=math.inf))
