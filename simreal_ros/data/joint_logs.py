"""Logs of what joints were told and what they did, from a table or a bag."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.data import sources
from simreal_ros.data.recording import AUTOMATIC, JointSeries, Selection, Signal
from simreal_ros.robot.actuator import STEP

_LONGEST_PERIOD, _LONGEST_RUN = 0.45, 3600.0  # s
_STILL_COMMAND, _STILL_POSITION, _WIDEST = 1e-3, 0.05, 30.0  # rad
_RECOVERY = 0.3  # s after torque returns, in which the joint is still catching up


@dataclass(frozen=True)
class JointLog:
    """Samples ``STEP`` apart. Those that are not ``powered`` say nothing about the servo."""

    commands: Floats
    positions: Floats
    powered: Flags
    servo_gain: float | None = None


Logs = dict[str, list[JointLog]]


def read(path: Path, selection: Selection = AUTOMATIC) -> tuple[Logs, list[str]]:
    """Each joint's runs, and what was assumed or left out."""
    recording, logs = sources.read(path, selection), defaultdict(list)
    joints = [(trial, *item) for trial in recording.trials for item in trial.joints.items()]
    if recording.trials and not any(joint.command for _, _, joint in joints):
        raise InputError(
            f"{path} has no joint with both a command and a position. In a table, name them "
            "with --column command=HEADER and --column position=HEADER"
        )
    for trial, name, joint in joints:
        if joint.command and (run := _run(joint, joint.command, f"{path}: run {trial.name}")):
            logs[name or "joint"].append(run)
    lone = [
        f"{name!r} in run {trial.name}" for trial, name, j in joints if len(j.position.times) < 2
    ]
    return dict(logs), recording.notes + [f"left out for having one sample: {listed(lone)}"] * bool(
        lone
    )


def _run(joint: JointSeries, command: Signal, source: str) -> JointLog | None:
    """None where the joint kept still, or had no torque."""
    times, spans = joint.position.times, (np.ptp(command.values), np.ptp(joint.position.values))
    if len(times) < 2 or (spans[0] <= _STILL_COMMAND and spans[1] <= _STILL_POSITION):
        return None
    if np.median(np.diff(times)) > _LONGEST_PERIOD or np.ptp(times) > _LONGEST_RUN:
        raise InputError(
            f"{source} lasts {np.ptp(times):.0f} s, in {len(times)} samples. Is 't' in seconds?"
        )
    if max(spans) > _WIDEST:
        raise InputError(
            f"{source} spans over {_WIDEST:g} rad. For degrees, write 'position (deg)'"
        )
    grid = np.arange(max(command.times[0], times[0]), min(command.times[-1], times[-1]), STEP)
    if len(grid) < 2:
        return None
    powered = np.ones(len(grid), bool)
    if torque := joint.extras.get("torque_enable"):
        off = np.interp(grid, torque.times, torque.values != 0) < 1
        powered = np.convolve(off, np.ones(round(_RECOVERY / STEP)))[: len(grid)] == 0
    gain = float(joint.extras["kp"].values[0]) if "kp" in joint.extras else None
    commands, positions = (np.interp(grid, *signal) for signal in (command, joint.position))
    return JointLog(commands, positions, powered, gain) if powered.any() else None
