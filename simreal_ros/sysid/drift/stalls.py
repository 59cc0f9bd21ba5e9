"""Finds joints that have ceased to follow their commands.

A joint that stands still gives the balance no equation, and one that is far off gives only
outliers. So a jam, an overload or a dead drive is looked for in replays instead.
"""

from collections import deque
from collections.abc import Callable, Mapping

import numpy as np

from simreal_ros.data.recording import Trial
from simreal_ros.engines.simulator import ModelJoint, held
from simreal_ros.sysid.drift.balance import Balance
from simreal_ros.sysid.preprocessing import least_motion
from simreal_ros.sysid.residuals import Error

_JUDGED, _STALLED = 14, 10  # a joint's latest stretches with changing commands, and those it fails
_UNUSUAL = 2.0  # times the usual gap


class Stalls:
    """Counts the stretches in which each servo stands far from its command, unlike the model.

    Args:
        balance: Its joints of known effort are watched.
        joints: The model's.
    """

    def __init__(self, balance: Balance, joints: Mapping[str, ModelJoint]) -> None:
        pairs = zip(balance.names, balance.drives, strict=True)
        self._joints = {name: joints[name] for name, drive in pairs if drive and joints[name].servo}
        self._inner = {balance.names[j] for link in balance.links for j in balance.movers(link)[1:]}
        self._sides = {name: deque[tuple[float, float]](maxlen=_JUDGED) for name in self._joints}

    def add(
        self, trial: Trial, time: float, usual: Error, replayed: Callable[[], Mapping[str, Error]]
    ) -> dict[str, float]:
        """Takes a stretch, and returns the joints that have stalled, each with the time since when.

        Args:
            trial: The stretch.
            time: When it begins, in seconds.
            usual: The gap before any stall.
            replayed: Gives each joint's error in a replay of it. It is called only if need be.
        """
        errors, found = None, {}
        for name, joint in self._joints.items():
            log, least = trial.joints[name], least_motion(joint)
            if not log.command or len(log.position.times) < 2:
                continue
            goals = held(log.command, log.position.times)
            switch = log.channels.get("torque_enable")
            if np.ptp(goals) < least / 2 or (switch and not switch.values.all()):
                continue
            key, side = "sliding" if joint.sliding else "joints", 0.0
            behind = goals - log.position.values
            # One that moves, but lags, may only be at a pace which the model was never fitted to.
            still = np.ptp(log.position.values) < min(least, np.ptp(goals) / 2)
            fallen = abs(behind.mean()) > np.ptp(goals)
            bound = max(least, _UNUSUAL * usual.get(key, 0.0))
            distance = float(np.sqrt(np.mean(behind**2)))
            if (still or fallen) and distance > bound:
                errors = replayed() if errors is None else errors
                if errors.get(name, {}).get(key, 0.0) > max(bound, distance / 2):
                    side = float(np.sign(behind.mean()))
            self._sides[name].append((time, side))
            failed = [one for one in self._sides[name] if one[1]]
            # A gripper that holds something is short of its commands too, but only on one side.
            grips = name not in self._inner and len({side for _, side in failed}) < 2
            if len(failed) >= _STALLED and not grips:
                found[name] = failed[0][0]
        return found
