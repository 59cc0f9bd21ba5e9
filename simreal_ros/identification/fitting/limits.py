"""Joint limits that the real arm goes beyond."""

import math

import numpy as np

from simreal_ros.identification.model import Model
from simreal_ros.identification.parameters import Choice
from simreal_ros.identification.replay.episodes import Trials

_PASSED, _ROOM = 0.01, 0.02  # rad; a tenth of that in metres


def exceeded(model: Model, trials: Trials) -> list[Choice]:
    """A new limit leaves room for the commands too, if those are not far beyond it."""
    choices, episodes = [], [episode for trial in trials.values() for episode in trial]
    for name, joint in model.joints.items():
        unit = 0.1 if joint.sliding else 1.0
        logged = [one for one in episodes if name in one.joints]
        for side, sign, limit in (("lower", -1, joint.lower), ("upper", 1, joint.upper)):
            reached = max(
                (_farthest(sign * one.recorded.joints[name]) for one in logged), default=-math.inf
            )
            if reached <= sign * limit + _PASSED * unit:
                continue
            commands = [one.joints[name].command for one in logged if joint.servo]
            asked = max(
                (float(np.max(sign * one.values)) for one in commands if one), default=reached
            )
            wider = sign * (np.clip(asked, reached, reached + 10 * _ROOM * unit) + _ROOM * unit)
            shown = (
                f"{value:.3f} m" if joint.sliding else f"{math.degrees(value):.0f}°"
                for value in (limit, sign * reached, wider)
            )
            text = "the model stopped '{}' at {}, and the real one reached {}: its limit is now {}"
            choices.append(Choice(text.format(name, *shown), {f"{name}.{side}": float(wider)}))
    return choices


def _farthest(positions: np.ndarray) -> float:
    """But for two frames, which may be glitches."""
    return float(np.sort(positions[~np.isnan(positions)])[-3:].min(initial=math.inf))
