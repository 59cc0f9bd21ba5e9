"""What a recording covered of each joint. Beyond that, a corrected model only extrapolates."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from simreal_ros.engines.simulator import Episode, held
from simreal_ros.sysid.problem import Trials

_SPAN = 0.02  # s over which a speed is measured, so that an encoder's noise does not pass for one
_NEARLY_ALL = 99.8  # percent of the frames, which leaves out glitches


@dataclass(frozen=True)
class LoggedJoint:
    """A joint in a recording, as its encoder read it, in rad or m.

    Attributes:
        low: Its least position.
        high: Its greatest.
        speed: Its greatest speed, per second.
        error: Its greatest distance from its command, if that was a position.
        kp: The stiffness of the PD loop outside the model that drove it, if one did.
        kd: That loop's damping. Of gains that changed, these are the medians.
    """

    low: float
    high: float
    speed: float
    error: float
    kp: float | None
    kd: float | None


def joints(trials: Trials) -> dict[str, LoggedJoint]:
    """Each joint whose positions these trials have, by name."""
    episodes = defaultdict(list)
    for episode in (one for trial in trials.values() for one in trial):
        for name, positions in episode.recorded.joints.items():
            if np.isfinite(positions).any():  # a wheel may have had only commands
                episodes[name].append(episode)
    return {name: _logged(name, some) for name, some in episodes.items()}


def _logged(name: str, episodes: list[Episode]) -> LoggedJoint:
    speeds, errors = [np.zeros(1)], [np.zeros(1)]
    for one in episodes:
        times, positions = one.times, one.recorded.joints[name]
        stride = max(round(_SPAN / float(np.median(np.diff(times)))), 1)
        speeds.append(np.diff(positions[::stride]) / np.diff(times[::stride]))
        if command := one.joints[name].command:
            errors.append(held(command, times) - positions)
    positions = np.concatenate([one.recorded.joints[name] for one in episodes])
    loops = [loop[:2] for one in episodes if (loop := one.joints[name].loop)]
    speed, error = (
        float(np.nanpercentile(np.abs(np.concatenate(each)), _NEARLY_ALL))
        for each in (speeds, errors)
    )
    kp, kd = np.median(loops, axis=0).tolist() if loops else (None, None)
    return LoggedJoint(
        float(np.nanmin(positions)), float(np.nanmax(positions)), speed, error, kp, kd
    )
