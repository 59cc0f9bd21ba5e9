"""Cuts a run of this package's into its strikes, or its sweeps."""

import bisect
import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from simreal_ros.errors import InputError
from simreal_ros.records import bag_decoding, bag_joints, key_values
from simreal_ros.records.bag_clock import BagClock
from simreal_ros.records.bag_joints import Plan
from simreal_ros.records.bag_reader import BagReader
from simreal_ros.records.bag_storage import Channel
from simreal_ros.records.push import Execution, Push, TrialId
from simreal_ros.records.selection import Selection
from simreal_ros.records.series import Joint, Poses, Signal, Trial
from simreal_ros.robot.actuator import STEP

_AFTERMATH = 0.15  # s that the joints are followed after their trajectory


@dataclass
class _Strike:
    arrival: int
    plans: dict[str, Plan]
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
            if c.type == bag_decoding.DIAGNOSTICS and _role(c) in ("executed", "push")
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
            if channel.type == bag_joints.TRAJECTORY:
                busy = self._driven and last and last.executed is None
                if not busy and (plans := bag_joints.plans(message, arrival)):
                    self._strikes.append(_Strike(arrival, plans, len(self._strikes) + 1))
            elif _role(channel) == "began":
                self._starts.append(bag_decoding.nanoseconds(message.stamp))
            elif last and _role(channel) == "executed" and last.executed is None:
                last.executed = not key_values.to_record(
                    Execution, bag_decoding.pairs(message)
                ).problem
            elif last and _role(channel) == "push" and not last.ended:
                push = key_values.to_record(Push, bag_decoding.pairs(message))
                last.name = push.trial if push.step == 1 else f"{push.trial}.{push.step}"
                last.ended = bag_decoding.stamp(message)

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
            trial.joints[name] = Joint(
                Signal(grid, np.interp(began + grid, *joint.position)),
                Signal(grid, plan.sample(grid, plan.positions[0])),
            )
    for name, poses in whole.bodies.items() if strike.ended else ():
        first, last = np.searchsorted(poses.times, [began, clock.at_stamp(strike.ended, 0)])
        if len(poses.times[part := slice(first, last + 1)]):
            turned = None if poses.orientations is None else poses.orientations[part]
            trial.bodies[name] = Poses(poses.times[part] - began, poses.positions[part], turned)
    return trial
