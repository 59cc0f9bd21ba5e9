"""Reads the box task's bags as plain recordings, by the task's own conventions.

A run is cut into one trial for each strike or sweep, the parts of a resumed run are joined, and the
box's poses are brought into the lane's frame.
"""

import bisect
import contextlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from simreal_ros.common.errors import InputError, listed
from simreal_ros.common.transforms import NotAtThatTime, NoTransform
from simreal_ros.data import key_values, sources
from simreal_ros.data.bag import decoding, duplicates, series, trajectories
from simreal_ros.data.bag.poses import BOX, POSE_STAMPED, PoseRow, PoseTopics, body_names
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.storage import Channel
from simreal_ros.data.bag.tf import lookup_in
from simreal_ros.data.bag.trajectories import JointPlan
from simreal_ros.data.clocks import BagClock
from simreal_ros.data.recording import (
    AUTOMATIC,
    Interface,
    JointSeries,
    PoseSeries,
    Recording,
    Selection,
    Signal,
    Trial,
    TrialId,
)
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.pushing.records import table
from simreal_ros.pushing.records.lane_frame import LaneFrame, is_lane
from simreal_ros.pushing.records.push import Execution, Push
from simreal_ros.pushing.rig import LANE_FRAME
from simreal_ros.robot.actuator import STEP

_AFTERMATH = 0.15  # s that the joints are followed after their trajectory


def read_recording(path: Path, selection: Selection = AUTOMATIC) -> Recording:
    """Reads any SOURCE as ``data.sources.read`` does, but by the box task's conventions.

    In a run, each strike that was carried out is a trial, whose time starts with its trajectory.
    A table of pushes is refused as such.
    """
    kind = sources.kind_of(path)
    if kind == sources.TABLE:
        return table.read_series(path, selection)
    if kind != sources.BAG:
        return sources.read(path, selection)
    bags = run_bags(path)
    if len(bags) > 1:  # the first part may have ended before anything moved
        bags = list(filter(_has_pushes, bags))
    first, *later = (_read_bag(bag, selection) for bag in bags)
    for part in later:
        first.trials += part.trials
        first.notes += [note for note in part.notes if note not in first.notes]
    return first


def read_box(bag: BagReader, selection: Selection) -> Recording:
    """Reads the one body of a bag that could be the box, as one trial without any joints.

    Raises an InputError if there is no such body, or if there are several.
    """
    (poses,), repeated = duplicates.read_once(bag, lambda: (_LanePoses(bag, selection),))
    bodies = poses.sources()
    if poses.notes and not poses.streams():
        raise InputError(f"{bag.path}: {poses.notes[0]}, and no pose remains")
    if not bodies or not poses.streams():
        raise InputError(
            f"{bag.path} holds no pushes: none on a 'push' topic, and no poses of a body that "
            f"moves. {bag.contents()}"
        )
    if len(bodies) > 1:
        raise InputError(
            f"{bag.path} holds the poses of several bodies. Choose the box's with one of: "
            + listed(list(bodies), 40)
        )
    clock, ((options, source),) = BagClock(poses.streams()), bodies.items()
    body = poses.poses(source, clock)
    chosen = (
        [f"only one body could be meant, so it is read as with {options}"] if poses.assumed else []
    )
    if not len(body.times):
        raise InputError(f"{bag.path}: {'; '.join(clock.notes)}, and no pose remains")
    trial = Trial(1, {body_names([source])[0]: body})
    return Recording([trial], [*bag.warnings, *repeated, *poses.notes, *chosen, *clock.notes])


def run_bags(path: Path) -> list[BagReader]:
    """The bags of a run, in order: one for each time that it was started or resumed.

    The path of any part stands for the whole run. A later part counts only if it has a push.
    """
    first, *later = RunFolder.holding(path).parts
    if not later:
        return [BagReader(path)]
    opened = [BagReader(part.bag) for part in later if any(part.bag.iterdir())]
    return [BagReader(first.bag), *filter(_has_pushes, opened)]


def _has_pushes(bag: BagReader) -> bool:
    return any(_role(channel) == "push" for channel in bag.channels())


def _read_bag(bag: BagReader, selection: Selection) -> Recording:
    series.check_selection(bag, selection)
    (poses, states, commands, imu, strikes), repeated = duplicates.read_once(
        bag, lambda: (*series.collectors(bag, selection, _LanePoses), _StrikeTopics(bag, selection))
    )
    topics = series.BagTopics(poses, states, commands, imu)
    recording, clock = series.assemble(bag, selection, topics, repeated, raw=bool(strikes.channels))
    if strikes.channels:
        recording.trials = strikes.trials(recording.trials[0], clock)
    return recording


class _LanePoses(PoseTopics):
    """Puts ``box/pose`` in the lane's frame, where another recorder kept it in its tracker's."""

    def __init__(self, bag: BagReader, selection: Selection, tf: bool = True) -> None:
        super().__init__(bag, selection, tf)
        self._unplaced: Counter[str] = Counter()
        self._lanes = {
            channel: LaneFrame(None, lookup_in(bag, channel.topic.removesuffix(BOX)))
            for channel in bag.channels()
            if channel.type == POSE_STAMPED
            and channel.topic.endswith(f"/{BOX}")
            and selection.covers(channel.topic)
        }

    @property
    def notes(self) -> list[str]:
        return [
            f"{count} poses left out: the bag's TF lacks their frame '{frame}' at their stamps"
            for frame, count in self._unplaced.items()
        ]

    def _unpack(self, channel: Channel, message: Any) -> tuple[str, list[tuple[str, PoseRow]]]:
        frame, rows = super()._unpack(channel, message)
        if channel not in self._lanes or is_lane(frame):
            return frame, rows
        try:
            position, rotation = self._lanes[channel].box(message, decoding.stamp(message))
        except NotAtThatTime:  # the nodes left it out too
            self._unplaced[frame] += 1
            return frame, []
        except NoTransform:  # it is taken as it is, like any other pose topic
            return frame, rows
        return LANE_FRAME, [("", (*position, *rotation))]


@dataclass
class _RecordedStrike:
    """A trajectory that was sent to the arm, and what is known of its end. Times are in ns."""

    arrival: int
    plans: dict[str, JointPlan]
    name: TrialId
    executed: bool | None = None
    ended: int = 0  # the stamp of its push


class _StrikeTopics:
    """Collects when each strike began and ended. ``channels`` is empty unless the bag is a run."""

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
        self._strikes: list[_RecordedStrike] = []
        self._starts: list[int] = []

    def add(self, channel: Channel, arrival: int, message: Any) -> None:
        last = self._strikes[-1] if self._strikes else None
        with contextlib.suppress(InputError):  # a stray message, which the nodes refused too
            if channel.type == trajectories.TRAJECTORY:
                busy = self._driven and last and last.executed is None
                plans = trajectories.plans(message)
                if not busy and any(p.interface is Interface.POSITION for p in plans.values()):
                    self._strikes.append(_RecordedStrike(arrival, plans, len(self._strikes) + 1))
            elif _role(channel) == "began":
                self._starts.append(decoding.nanoseconds(message.stamp))
            elif last and _role(channel) == "executed" and last.executed is None:
                last.executed = not key_values.to_record(Execution, decoding.pairs(message)).problem
            elif last and _role(channel) == "push" and not last.ended:
                push = key_values.to_record(Push, decoding.pairs(message))
                last.name = push.trial if push.step == 1 else f"{push.trial}.{push.step}"
                last.ended = decoding.stamp(message)

    def trials(self, whole: Trial, clock: BagClock) -> list[Trial]:
        """Cuts the whole bag into the strikes that were carried out, each until the box rests."""
        done = [s for s in self._strikes if (s.executed if self._driven else s.ended)]
        return [_cut(whole, strike, self._start(strike, clock), clock) for strike in done]

    def _start(self, strike: _RecordedStrike, clock: BagClock) -> float:
        """A recorder trails a fast simulator, which therefore says when each trajectory began."""
        before = bisect.bisect_left(self._starts, strike.ended)
        return clock.at_stamp(self._starts[before - 1] if before else 0, strike.arrival)


def _role(channel: Channel) -> str:
    return channel.topic.rpartition("/")[2]


def _cut(whole: Trial, strike: _RecordedStrike, began: float, clock: BagClock) -> Trial:
    trial = Trial(strike.name)
    for name, plan in strike.plans.items():
        if joint := whole.joints.get(name):
            grid = np.arange(0, plan.times[-1] + _AFTERMATH, STEP)
            cubic = plan._replace(values=plan.values[:2]).spline(np.array([plan.values[0, 0], 0]))
            trial.joints[name] = JointSeries(
                Signal(grid, np.interp(began + grid, *joint.position)),
                Signal(grid, cubic(grid.clip(max=plan.times[-1]))),
            )
    for name, poses in whole.bodies.items() if strike.ended else ():
        first, last = np.searchsorted(poses.times, [began, clock.at_stamp(strike.ended, 0)])
        if len(poses.times[part := slice(first, last + 1)]):
            orientations = None if poses.orientations is None else poses.orientations[part]
            trial.bodies[name] = PoseSeries(
                poses.times[part] - began, poses.positions[part], orientations
            )
    return trial
