"""Checks before any fit that a log of joints can be of the model, and names the cause if not."""

import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import JointSeries, Recording
from simreal_ros.engines.simulator import Simulator, held
from simreal_ros.sysid.problem import Problem

_MOVED = 0.05  # rad or m, beyond which a joint did not keep still


def diagnose(model: Simulator, recording: Recording) -> Problem:
    """Checks a matched recording against the model, and makes the problem to fit or validate."""
    model = model.for_recording(recording)
    for name in model.joints:
        if logs := [trial.joints[name] for trial in recording.trials if name in trial.joints]:
            _check_joint(name, logs, model, recording.notes)
    return Problem.of(model, recording)


def _check_joint(name: str, logs: list[JointSeries], model: Simulator, notes: list[str]) -> None:
    joint, file = model.joints[name], model.files.path.name
    positions = np.concatenate([log.position.values for log in logs])
    beyond = np.maximum(positions - joint.upper, joint.lower - positions)
    if np.percentile(beyond, 90) > joint.upper - joint.lower:
        raise InputError(
            f"'{name}' is recorded from {positions.min():.4g} to {positions.max():.4g}, far "
            f"outside its range of {joint.lower:.3g} to {joint.upper:.3g} in {file}. "
            "Is it in radians or metres? A header can say otherwise: 'elbow.position (deg)'"
        )
    sent = [
        (held(log.command, log.position.times), log.position.values) for log in logs if log.command
    ]
    if not sent and joint.needs_commands and np.ptp(positions) > _MOVED:
        raise InputError(
            f"'{name}' moves, and has a servo in {file}, but the recording has no commands for it. "
            f"A table gives them as '{name}.command', and a bag as a controller's state"
        )
    if sent and not joint.driven:
        raise InputError(f"'{name}' has commands, but no actuator in {file} to take them: add one")
    if sent and not joint.servo:
        commands, followed = np.concatenate(sent, axis=1)
        if (
            np.std(followed) > _MOVED
            and np.sqrt(np.mean((commands - followed) ** 2)) < np.std(followed) / 4
        ):
            notes.append(
                f"the commands of '{name}' look like positions, but its actuator takes forces or "
                "speeds. If they are positions, give it a <position> actuator"
            )
    gains = {float(log.channels["kp"].values[0]) for log in logs if "kp" in log.channels}
    if len(gains) > 1:
        notes.append(
            f"'{name}' was recorded at {len(gains)} servo gains, and a model has one: "
            "give the trials of each gain on their own"
        )
