"""What a user may state about a recording that it does not hold: its base, gains and weight."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from numbers import Real

import numpy as np

from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.recording import Base, Interface, JointSeries, Recording, Signal
from simreal_ros.engines.simulator import Simulator, joint_logs
from simreal_ros.sysid.diagnosis import diagnose
from simreal_ros.sysid.problem import Problem

Gains = Sequence[float] | Mapping[str, Sequence[float]]  # kp and kd: for all joints, or by pattern


@dataclass(frozen=True)
class Conditions:
    """The options ``base``, ``pd`` and ``total_mass`` of ``identify``. Each may be None.

    Raises:
        InputError: One is malformed.
    """

    base: Base | None = None
    pd: Gains | None = None
    total_mass: float | None = None

    def __post_init__(self) -> None:
        if self.base not in (None, "fixed", "free"):
            raise InputError(f"--base is fixed or free, and not {self.base!r}")
        if self.total_mass is not None and not (_is_size(self.total_mass) and self.total_mass):
            raise InputError(f"--total-mass is in kg and above zero, and not {self.total_mass!r}")
        for gains in self._patterns.values():
            if np.shape(gains) != (2,) or not (all(map(_is_size, gains)) and gains[0]):
                raise InputError(
                    f"--pd takes a KP above zero and a KD of zero or more, not {gains!r}"
                )

    @property
    def need_mujoco(self) -> bool:
        """Whether any is stated that Gazebo cannot obey."""
        return bool(self.base == "free" or self._patterns or self.total_mass)

    def stated(self, recording: Recording) -> Recording:
        """The recording with the base and the gains that are stated.

        Raises:
            InputError: Gains are stated for a joint that has no commands.
        """
        gains = self.gains(recording)
        trials = [
            replace(trial, joints={n: _with(log, gains.get(n)) for n, log in trial.joints.items()})
            for trial in recording.trials
        ]
        return replace(recording, trials=trials, base=self.base or recording.base)

    def problem(self, model: Simulator, recording: Recording) -> Problem:
        """As ``diagnose`` gives it, under these conditions.

        Raises:
            InputError: As for ``diagnose``, or if a condition cannot hold for this model.
        """
        gains, problem = self.gains(recording), diagnose(model, self.stated(recording))
        joints = problem.model.joints
        servos = [name for name in gains if not joints[name].looped]
        for pattern in self._patterns:
            if all(name in servos for name in gains if _matches(name, pattern)):
                named = listed([repr(name) for name in servos if _matches(name, pattern)])
                raise InputError(
                    f"--pd is for a <motor> whose commands are positions, and {model.name} has "
                    f"none on {named}. A <position> has gains of its own, which are fitted"
                )
        if self.total_mass is None:
            return problem
        episodes = [one for trial in problem.trials.values() for one in trial]
        recorded = {name for one in episodes for name in (*one.bodies, *one.joints)}
        return replace(problem, known=problem.model.weighed(self.total_mass, recorded))

    @property
    def _patterns(self) -> Mapping[str, Sequence[float]]:
        return (
            {} if self.pd is None else self.pd if isinstance(self.pd, Mapping) else {"*": self.pd}
        )

    def gains(self, recording: Recording) -> dict[str, Sequence[float]]:
        """By joint. Of several patterns that match one, the longest holds."""
        names = [n for n, logs in joint_logs(recording).items() if any(one.command for one in logs)]
        found = dict[str, Sequence[float]]()
        for pattern in sorted(self._patterns, key=lambda one: (one in names, len(one))):
            if not (matched := [name for name in names if _matches(name, pattern)]):
                raise InputError(
                    f"--pd {pattern}=...: no such joint has commands. "
                    f"The model's joints with commands are: {', '.join(names) or 'none'}"
                )
            found |= dict.fromkeys(matched, self._patterns[pattern])
        return found


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def _is_size(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


def _with(log: JointSeries, gains: Sequence[float] | None) -> JointSeries:
    if gains is None or log.interface not in (None, Interface.POSITION):
        return log
    kp, kd = (Signal(log.position.times[:1], np.array([gain], float)) for gain in gains)
    return replace(log, channels=log.channels | {"kp": kp, "kd": kd})
