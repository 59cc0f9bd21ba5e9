"""Refuses a recording that cannot be of this model, where a fit would only hide that."""

from collections.abc import Sequence

import numpy as np

from simreal_ros.errors import InputError
from simreal_ros.identification.model import Model
from simreal_ros.identification.sampling import held
from simreal_ros.records.series import Joint, Trial

_FASTEST = 30.0  # m/s
_SPARSEST = 0.5  # s between frames
_MOVED = 0.05  # rad or m


def check(trials: Sequence[Trial], model: Model, notes: list[str]) -> None:
    clocks = [poses.times for trial in trials for poses in trial.bodies.values()]
    clocks += [joint.position.times for trial in trials for joint in trial.joints.values()]
    periods = np.concatenate([np.diff(times) for times in clocks])
    if len(periods) and not 1e-5 < (period := np.median(periods)) < _SPARSEST:
        raise InputError(f"the recording's frames are {period:g} s apart. Is its time in seconds?")
    for name in model.bodies:
        tracks = [trial.bodies[name] for trial in trials if name in trial.bodies]
        speeds = [
            np.linalg.norm(np.diff(one.positions, axis=0), axis=1) / np.diff(one.times).clip(1e-6)
            for one in tracks
            if len(one.times) > 1
        ]
        if speeds and (speed := np.percentile(np.concatenate(speeds), 90)) > _FASTEST:
            raise InputError(
                f"'{name}' moves at {speed:.0f} m/s. Are its positions in metres? "
                "A table's header can say otherwise, as in 'x (mm)'"
            )
    for name in model.joints:
        if logs := [trial.joints[name] for trial in trials if name in trial.joints]:
            _check_joint(name, logs, model, notes)


def _check_joint(name: str, logs: list[Joint], model: Model, notes: list[str]) -> None:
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
    gains = {float(log.extras["kp"].values[0]) for log in logs if "kp" in log.extras}
    if len(gains) > 1:
        notes.append(
            f"'{name}' was recorded at {len(gains)} servo gains, and a model has one: "
            "give the trials of each gain on their own"
        )
