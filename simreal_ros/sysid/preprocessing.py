"""Mends what is unambiguous in a log of joints: foreign samples, wrapped angles, and gaps."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.data.recording import JointSeries, Recording, Signal, Trial
from simreal_ros.data.segmentation import FEWEST_FRAMES
from simreal_ros.data.smoothness import noise
from simreal_ros.engines.simulator import ModelJoint, Simulator, held

Span = tuple[float, float]  # s, from and to

_SHORTEST_GAP, _GAP_PERIODS = 0.06, 3.5  # a gap is longer than both: in s, and in usual intervals
_DELAY = 0.1  # s after a gap, for which a robot may still act on the commands that are missing
_SLOWEST_STREAM = 0.15  # s between commands. Sparser ones are goals, each of which holds.


def least_motion(joint: ModelJoint) -> float:
    """The travel (rad or m) below which a joint counts as standing still."""
    return 0.005 if joint.sliding else 0.05


def mended(recording: Recording, model: Simulator) -> Recording:
    """A matched recording without a second publisher's samples, and with its angles unwrapped.

    Its notes say what was done.
    """
    trials, notes = [], list(recording.notes)
    for trial in recording.trials:
        joints = {}
        for name, logged in trial.joints.items():
            own = _without_foreign_samples(logged, least_motion(model.joints[name]))
            if own is not logged:
                notes.append(
                    f"'{name}' keeps jumping to one fixed value and back, as when a second node "
                    "publishes joint states: those samples are left out"
                )
            joints[name] = _unwrapped(own, model.joints[name])
            if joints[name] is not own:
                notes.append(f"the angles of '{name}' wrap around, and are unwrapped")
        trials.append(replace(trial, joints=joints))
    return replace(recording, trials=trials, notes=list(dict.fromkeys(notes)))


def _without_foreign_samples(log: JointSeries, least: float) -> JointSeries:
    """Leaves out the commonest value, or zero, if the joint would have to leap there and back."""
    times, values = log.position
    distinct, counts = np.unique(values, return_counts=True)
    for value in (0.0, distinct[counts.argmax()]):
        foreign = values == value
        if foreign.any() and _are_spikes(
            log.position, foreign, least, fewest=1 if value == 0 else 3
        ):
            command = log.command
            if command:  # a table's foreign rows may fill that column too
                filled = np.isin(command.times, times[foreign]) & (command.values == value)
                command = command if filled.all() else _only(command, ~filled)
            return replace(log, position=_only(log.position, ~foreign), command=command)
    return log


def _are_spikes(signal: Signal, suspect: Flags, least: float, fewest: int) -> bool:
    """Whether the suspect samples lie between others that follow each other, but far from both."""
    others = _only(signal, ~suspect)
    if len(others.times) < FEWEST_FRAMES:
        return False
    after = np.searchsorted(others.times, signal.times[suspect]).clip(1, len(others.times) - 1)
    intervals, steps = np.diff(others.times), np.abs(np.diff(others.values))
    brief = intervals[after - 1] < _GAP_PERIODS * np.median(intervals)
    leaps = np.abs(others.values[[after - 1, after]] - signal.values[suspect]).min(axis=0)
    far = leaps > np.maximum(4 * np.maximum(steps[after - 1], np.percentile(steps, 75)), least)
    return bool(brief.mean() > 0.8 and (brief & far).sum() >= max(fewest, 0.1 * len(after)))


def _only(signal: Signal, kept: Flags) -> Signal:
    return Signal(signal.times[kept], signal.values[kept])


def _unwrapped(log: JointSeries, joint: ModelJoint) -> JointSeries:
    """Takes out the jumps by a full turn, and puts positions and commands in the same turn."""
    times, angles = log.position
    if joint.sliding or np.ptp(angles) > 1.01 * math.tau:
        return log
    unwrapped = np.unwrap(angles)
    if np.ptp(unwrapped - angles) > 0 and noise(unwrapped[:, None]) > 0.3:  # these are no angles
        return log
    command = log.command
    if command and joint.servo:
        # A command may really step by over half a turn. The positions show whether it did.
        readings = [command, Signal(command.times, np.unwrap(command.values))]
        errors = [held(one, times) - unwrapped for one in readings]
        turns = [math.tau * np.round(np.median(error) / math.tau) for error in errors]
        left = [np.abs(error - turn).mean() for error, turn in zip(errors, turns, strict=True)]
        best = int(left[1] < left[0] and np.ptp(command.values) < 1.01 * math.tau)
        if left[best] < 1:
            command, unwrapped = readings[best], unwrapped + turns[best]
    if np.isfinite(joint.upper - joint.lower) and np.abs(angles).max() < 1.01 * math.tau:
        middle = float(np.median(unwrapped))
        turn = math.tau * round(((joint.lower + joint.upper) / 2 - middle) / math.tau)
        if not joint.lower - 0.5 < middle < joint.upper + 0.5 and (
            joint.lower < middle + turn < joint.upper
        ):
            unwrapped = unwrapped + turn
            if command and joint.servo:
                command = Signal(command.times, command.values + turn)
    if command is log.command and np.allclose(unwrapped, angles):
        return log
    return replace(log, position=Signal(times, unwrapped), command=command, unit_stated=True)


def gaps(trial: Trial, model: Simulator) -> dict[str, set[Span]]:
    """Where any joint's ``positions`` are missing from a trial, and where its ``commands`` are."""
    logs = [(log, model.joints[name]) for name, log in trial.joints.items()]
    return {
        "positions": {gap for log, _ in logs for gap in _position_gaps(log)},
        "commands": {gap for log, joint in logs for gap in _command_gaps(log, joint)},
    }


def _position_gaps(log: JointSeries) -> Iterator[Span]:
    """Where a joint's positions are missing. A pause in which it stays where it is is no gap."""
    times, values = log.position
    steps = np.abs(np.diff(values))
    for at in _pauses(times):
        if steps[max(at - 1, 0) : at + 2].max() > 1.5 * steps[steps > 0].min(initial=np.inf):
            yield times[at], times[at + 1]


def _command_gaps(log: JointSeries, joint: ModelJoint) -> Iterator[Span]:
    """Where a joint got commands that the log lacks.

    Commands may be sent only when they change, so a pause is a gap only if it breaks a steady
    stream, and the log shows that the last command did not hold.
    """
    if not log.command:
        return
    (times, values), least = log.command, least_motion(joint)
    begin, end = log.position.times[[0, -1]]

    def travel(since: float, until: float) -> float:
        seen = log.position.values[slice(*np.searchsorted(log.position.times, [since, until]))]
        return float(np.ptp(seen)) if len(seen) else 0.0

    if times[0] > begin + _SHORTEST_GAP:
        still = held(log.position, times[:1])[0] if joint.servo else 0.0
        if max(travel(begin, times[0]), abs(values[0] - still)) > least:
            yield -math.inf, times[0]
    intervals, steps = np.diff(times), np.abs(np.diff(values))
    if len(times) < FEWEST_FRAMES or np.median(intervals) > _SLOWEST_STREAM:
        return
    pauses = _pauses(times)
    for at in pauses:
        around = [k for k in (at - 2, at - 1, at + 1, at + 2) if 0 <= k < len(steps)]
        since, until = times[at : at + 2]
        if np.isin(around, pauses).sum() > 1:
            continue
        lost = steps[at] > 1.5 * steps[around].max() + 0.002 * np.ptp(values)
        if joint.servo:
            old, new = np.abs(values[at : at + 2] - held(log.position, times[at + 1 :][:1]))
            late = travel((since + until) / 2, until)
            lost = (lost and (new < old or late > 0.15 * steps[at])) or late > least
        if lost or not np.any((since < log.position.times) & (log.position.times < until)):
            yield since, until + _DELAY
    if joint.servo and travel(times[-1] + max((end - times[-1]) / 2, 0.2), end) > least:
        yield times[-1], math.inf


def _pauses(times: Floats) -> list[int]:
    """The samples after which the next is overdue. Samples may come in bursts."""
    intervals = np.diff(times)
    if len(intervals) < FEWEST_FRAMES:
        return []
    usual = np.percentile(intervals, 85)
    return np.flatnonzero(intervals > max(_GAP_PERIODS * usual, _SHORTEST_GAP)).tolist()
