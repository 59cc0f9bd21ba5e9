"""Cuts a run of this package's into its strikes, or its sweeps."""

import bisect
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.data.bag import decoding, joints
from simreal_ros.data.bag.joints import JointPlan
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.storage import Channel
from simreal_ros.data.clocks import BagClock
from simreal_ros.data.recording import JointSeries, PoseSeries, Selection, Signal, Trial, TrialId
from simreal_ros.pushing.records import key_values
from simreal_ros.pushing.records.push import Execution, Push
from simreal_ros.robot.actuator import STEP

_AFTERMATH = 0.15  # s that the joints are followed after their trajectory


@dataclass
class _Strike:
    arrival: int
    plans: dict[str, JointPlan]
    name: TrialId
    executed: bool | None = None
    ended: int = 0  # the stamp of its push


class Strikes:
    """``channels`` is empty for a bag that is no such run."""

    def __init__(self, bag: BagReader, selection: Selection) -> None:
        present = [channel for channel in bag.channels() if selection.covers(channel.topic)]
        commands = [c for c in present if _role(c) == "joint_trajectory"]
        answers = [
            c
            for c in present
            if c.type == decoding.DIAGNOSTICS and _role(c) in ("executed", "push")
        ]
        starts = [c for c in present if _role(c) == "began" and c.type == "std_msgs/msg/Header"]
        self.channels = commands + answers + starts if commands and answers else []
        # A simulator says when a strike began, and answers only a slow push with `executed`.
        self._driven = not starts and any(_role(channel) == "executed" for channel in answers)
        self._strikes: list[_Strike] = []
        self._starts: list[int] = []

    def add(self, channel: Channel, arrival: int, message: Any) -> None:
        last = self._strikes[-1] if self._strikes else None
        with contextlib.suppress(InputError):  # a stray message, which the nodes refused too
            if channel.type == joints.TRAJECTORY:
                busy = self._driven and last and last.executed is None
                if not busy and (plans := joints.plans(message, arrival)):
                    self._strikes.append(_Strike(arrival, plans, len(self._strikes) + 1))
            elif _role(channel) == "began":
                self._starts.append(decoding.nanoseconds(message.stamp))
            elif last and _role(channel) == "executed" and last.executed is None:
                last.executed = not key_values.to_record(Execution, decoding.pairs(message)).problem
            elif last and _role(channel) == "push" and not last.ended:
                push = key_values.to_record(Push, decoding.pairs(message))
                last.name = push.trial if push.step == 1 else f"{push.trial}.{push.step}"
                last.ended = decoding.stamp(message)

    def trials(self, whole: Trial, clock: BagClock) -> list[Trial]:
        """Each has its trajectory's start as time zero. Bodies are followed until the box rests."""
        done = [s for s in self._strikes if (s.executed if self._driven else s.ended)]
        return [_cut(whole, strike, self._start(strike, clock), clock) for strike in done]

    def _start(self, strike: _Strike, clock: BagClock) -> float:
        """A recorder trails a fast simulator, which therefore says when each trajectory began."""
        before = bisect.bisect_left(self._starts, strike.ended)
        return clock.at_stamp(self._starts[before - 1] if before else 0, strike.arrival)


def _role(channel: Channel) -> str:
    return channel.topic.rpartition("/")[2]


def _cut(whole: Trial, strike: _Strike, began: float, clock: BagClock) -> Trial:
    trial = Trial(strike.name)
    for name, plan in strike.plans.items():
        if joint := whole.joints.get(name):
            grid = np.arange(0, plan.times[-1] + _AFTERMATH, STEP)
            trial.joints[name] = JointSeries(
                Signal(grid, np.interp(began + grid, *joint.position)),
                Signal(grid, plan.sample(grid, plan.positions[0])),
            )
    for name, poses in whole.bodies.items() if strike.ended else ():
        first, last = np.searchsorted(poses.times, [began, clock.at_stamp(strike.ended, 0)])
        if len(poses.times[part := slice(first, last + 1)]):
            turned = None if poses.orientations is None else poses.orientations[part]
            trial.bodies[name] = PoseSeries(
                poses.times[part] - began, poses.positions[part], turned
            )
    return trial


# MERGED The commands of one of this package's runs, as its arm really got them.

_STEP = 2e-4  # s
_LAGS = np.arange(-0.1, 0.5, 5e-4)  # s
_ONSET = 0.4  # of the joint's travel


def as_played(trials: Sequence[Trial]) -> list[Trial]:
    """Each trajectory is smooth, since steps would hammer the box, and starts when it did.

    A trajectory waits for a different time in each trial on its way to the arm. What all trials
    have in common stays, as the arm's own lag.
    """
    lags = [_lag(trial) for trial in trials]
    least = min((lag for lag in lags if lag is not None), default=0.0)
    return [
        replace(
            trial,
            joints={
                n: _smooth(j, 0.0 if lag is None else lag - least) for n, j in trial.joints.items()
            },
        )
        for trial, lag in zip(trials, lags, strict=True)
    ]


def _lag(trial: Trial) -> float | None:
    """By how long the joint that moves most trails its command as it sets off."""
    logs = [(joint.command, joint.position) for joint in trial.joints.values() if joint.command]
    if not logs:
        return None
    command, (times, positions) = max(logs, key=lambda log: float(np.ptp(log[1].values)))
    moved = positions - positions[0]
    early = slice(0, int(np.argmax(np.abs(moved) >= _ONSET * np.abs(moved).max())) + 1)
    asked = np.interp(times[early] - _LAGS[:, None], *command) - command.values[0]
    return float(_LAGS[((asked - moved[early]) ** 2).sum(axis=1).argmin()]) if moved.any() else None


def _smooth(joint: JointSeries, wait: float) -> JointSeries:
    if not joint.command:
        return joint
    times = np.arange(joint.command.times[0], joint.command.times[-1], _STEP)
    return replace(
        joint, command=Signal(times + wait, np.interp(times + _STEP / 2, *joint.command))
    )
