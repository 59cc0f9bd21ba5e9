"""Multiple shooting: cuts what cannot be replayed open loop into short windows.

Walking, a log of torques and an unstable motion all carry the least error far away. Each window
starts afresh from the state that was recorded at its beginning.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simreal_ros.data.recording import Interface
from simreal_ros.engines.simulator import Episode, Simulator
from simreal_ros.sysid.problem import Trials, window

STANDING, _UNDER_TORQUE = 0.4, 1.0  # s
_DRIVING = 1.0  # s
_SHORTER = (4.0, 2.0, 1.0, 0.5, 0.25)  # s, tried in turn for a motion that may be unstable
_NUDGE, _MOST_GROWTH = 1e-3, 30.0  # rad or m, and the factor by which that may grow in a window
_PROBES = 4
_OVERRUN = 1.25  # times the horizon, up to which an episode is left whole
_FEWEST_FRAMES = 8  # in a window


def with_horizons(model: Simulator, trials: Trials, notes: list[str]) -> Trials:
    """The same trials, in which each episode says for how long the model can follow it open loop.

    If that cuts any, it is added to ``notes``.
    """
    found = {
        name: [replace(one, horizon=_horizon(model, one)) for one in trial]
        for name, trial in trials.items()
    }
    episodes = (one for trial in found.values() for one in trial)
    if used := sorted({one.horizon for one in episodes if one.duration >= _OVERRUN * one.horizon}):
        seconds = " to ".join(dict.fromkeys(f"{end:.2g}" for end in (used[0], used[-1])))
        notes.append(
            f"small errors grow in this motion, so it is replayed in windows of {seconds} s, "
            "each from the recorded state"
        )
    return found


def cut(trials: Trials) -> Trials:
    """The same trials, in windows of about each episode's horizon."""
    return {
        name: [piece for one in trial for piece in _windows(one, one.horizon)]
        for name, trial in trials.items()
    }


def _horizon(model: Simulator, episode: Episode) -> float:
    if not episode.divisible:
        return math.inf
    shortest = _FEWEST_FRAMES * float(np.median(np.diff(episode.times)))
    if model.standing:
        return max(STANDING, shortest)
    if model.wheeled and episode.bodies:  # an error in its heading stays
        return max(_DRIVING, shortest)
    states = [(model.joints[name], state) for name, state in episode.joints.items()]
    if any(joint.interface is Interface.EFFORT and state.command for joint, state in states):
        longest = _UNDER_TORQUE
    elif all(state.command or joint.coupled_to or joint.needs_commands for joint, state in states):
        return math.inf
    else:
        longest = math.inf
    for seconds in (one for one in _SHORTER if shortest <= one <= longest):
        if _growth(model, episode, seconds) < _MOST_GROWTH:
            return longest if seconds == _SHORTER[0] else seconds
    return max(_SHORTER[-1], shortest)


def _windows(episode: Episode, seconds: float) -> Iterator[Episode]:
    base = episode.sensed.base
    if episode.duration < _OVERRUN * seconds:
        yield episode
        return
    count = round(episode.duration / seconds)
    begins = np.arange(count) * (episode.duration - seconds) / max(count - 1, 1)
    if base and base.steady.any():
        steady = episode.times[base.steady & (episode.times < episode.duration - seconds / 2)]
        nearest = (steady[np.abs(steady - begin).argmin()] for begin in begins if len(steady))
        begins = np.unique([*nearest]) if len(steady) else begins
    for begin in begins:
        yield window(episode, begin, begin + seconds)


def _growth(model: Simulator, episode: Episode, seconds: float) -> float:
    """By what factor a small error in the first positions grows, in the worst of a few windows."""
    begins = np.arange(0, max(episode.duration - seconds, 1e-9), seconds)
    probes = [window(episode, at, at + seconds) for at in begins[:: len(begins) // _PROBES + 1]]
    nudged = [
        replace(
            one, joints={n: s._replace(position=s.position + _NUDGE) for n, s in one.joints.items()}
        )
        for one in probes
    ]
    rollouts = model.rollout({}, [*probes, *nudged])
    growths = [
        max(np.abs(one.joints[name] - other.joints[name]).max() for name in one.joints) / _NUDGE
        for one, other in zip(rollouts, rollouts[len(probes) :], strict=False)
        if one and other
    ]
    return float(max(growths, default=0.0))
