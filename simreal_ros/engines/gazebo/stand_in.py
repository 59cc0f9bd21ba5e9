"""gz_ros2_control's servos without Gazebo, for a search: each joint moves as it is told to.

That is what Gazebo does for as long as no effort limit is reached, and nothing is touched. DART may
also hold a loaded joint at its top speed, or at the end of its range, for longer than it is told.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.engines.gazebo.controller import JointDrive
from simreal_ros.engines.parameters import Parameter, Values
from simreal_ros.engines.simulator import Episode, JointState, Rollout, Simulator, per_step

_UPDATE_COST = 1e-6  # s of computing for a joint's update
_FELT = ("gain", "speed_limit")


class KinematicServos(Simulator):
    """Stands in for ``source``, whose physics step is ``step`` and whose joints have ``drives``."""

    def __init__(
        self, source: Simulator, step: float, drives: Callable[[Values], Mapping[str, JointDrive]]
    ) -> None:
        self.engine, self.name, self.files = source.engine, source.name, source.files
        self.joints, self.gravity, self.bodies, self.notes = source.joints, source.gravity, {}, []
        self.parameter_sets, self._step, self._drives = source.parameter_sets, step, drives
        self.cost = _UPDATE_COST * sum(one.loop.rate for one in drives({}).values() if one.loop)

    def parameters(self, recorded: Collection[str]) -> list[Parameter]:
        return [one for one in super().parameters(recorded) if one.kind in _FELT]

    def rollout(self, values: Values, episodes: Sequence[Episode]) -> list[Rollout | None]:
        drives = self._drives(values)
        return [
            Rollout(joints={name: self._track(name, one, drives) for name in one.joints})
            for one in episodes
        ]

    def _track(self, name: str, episode: Episode, drives: Mapping[str, JointDrive]) -> Floats:
        drive, state = drives[name], episode.joints.get(name, JointState(0.0, 0.0, None))
        if drive.mimic:
            leader, multiplier, offset = drive.mimic
            return multiplier * self._track(leader, episode, drives) + offset
        if not (state.command and drive.loop and drive.interface):
            return np.full(len(episode.times), state.position)
        every = drive.loop.steps(self._step)
        period, (lower, upper, speed) = every * self._step, drive.limits
        count = int(episode.duration / period) + 1
        commands = per_step(state.command, self._step, count * every, 0.0)[::every]
        law = drive.loop.law(drive.interface, drive.limits, period)
        position = float(state.position)
        positions = [position]
        lower, upper = min(lower, position), max(upper, position)
        for command in commands.tolist():  # with conditions, which take half the time of min()
            velocity = law(command, position)
            if not -speed < velocity < speed:
                velocity = speed if velocity > 0 else -speed
            position += period * velocity
            if not lower < position < upper:
                position = lower if position <= lower else upper
            positions.append(position)
        return np.asarray(np.interp(episode.times, period * np.arange(count + 1), positions))
