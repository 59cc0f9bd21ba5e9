"""Turns one of the box task's own runs into a plain recording for system identification."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from simreal_ros.data.recording import JointSeries, Recording, Selection, Signal, Trial
from simreal_ros.engines.simulator import Simulator
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.records.recordings import read_recording, run_bags
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.worlds import own_model
from simreal_ros.sysid.frame_alignment import FrameAlignment
from simreal_ros.sysid.matching import match_to_model

_STEP = 2e-4  # s between the commands of a smoothed trajectory
_LAGS = np.arange(-0.1, 0.5, 5e-4)  # s that are tried
_ONSET = 0.4  # the fraction of a joint's travel over which its lag is measured


def recording_for(
    model: Simulator, path: Path, selection: Selection, names: Mapping[str, str]
) -> Recording:
    """Reads a run as a recording of a model, with nothing of the task left in it.

    Each strike is a trial. If the run states its rig, the commands are those that the arm got, and
    the box's poses are moved from the lane's frame to the model's world.

    Args:
        model: The model that is to be fitted or validated.
        path: A run's folder, or a bag of the task's topics.
        selection: Which robot and topics to read.
        names: The model's name for a recorded body or joint, as ``match_to_model`` takes them.

    Returns:
        The recording under the model's names, ready for ``diagnose``.

    Raises:
        InputError: The run cannot be read or cannot be of this model, or the model has the arm but
            its box is not where that arm strikes.
    """
    recording, rig = read_recording(path, selection), _stated_rig(path, selection)
    recording = match_to_model(recording, model, names)
    if not rig:
        return recording
    recording.trials = _as_received(recording.trials)
    has_arm = any(trial.joints for trial in recording.trials)
    if not has_arm:
        recording.notes.append(
            "the model lacks the run's arm, so each slide is simulated from its launch"
        )
    for body in dict.fromkeys(body for trial in recording.trials for body in trial.bodies):
        lane = _lane_in(model, body, rig, has_arm)
        for trial in recording.trials:
            if body in trial.bodies:
                trial.bodies[body] = lane.apply(trial.bodies[body])
    return recording


def _stated_rig(path: Path, selection: Selection) -> Rig | None:
    """None unless the bag describes its run, and has pushes."""
    roles = {
        channel.topic.rpartition("/")[2] for bag in run_bags(path) for channel in bag.channels()
    }
    info = source.read(path, None, selection).info if {"run", "push"} <= roles else None
    return info.rig if info else None


def _lane_in(model: Simulator, body: str, rig: Rig, has_arm: bool) -> FrameAlignment:
    """The lane lies as it does for ``simreal run --model``: by the arm, or else under the box."""
    from scipy.spatial.transform import Rotation  # slow to import

    position, pose = model.bodies[body].position, np.eye(4)
    if has_arm:
        pose = own_model.beside_arm(rig, position)
    else:
        pose[:2, 3] = position[:2]
    return FrameAlignment(Rotation.from_matrix(pose[:3, :3]).as_quat(), pose[:3, 3])


def _as_received(trials: Sequence[Trial]) -> list[Trial]:
    """The commands as the arm got them: smooth, since steps would hammer the box, and on time.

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
    """The seconds by which the joint that moves most trails its command as it sets off."""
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
