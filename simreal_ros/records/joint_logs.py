"""Logs of what joints were told and what they did, from a table or a bag."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simreal_ros.arrays import Flags, Floats
from simreal_ros.errors import InputError
from simreal_ros.records import bag_reader, recordings
from simreal_ros.records.selection import AUTOMATIC, Selection
from simreal_ros.records.series import Recording
from simreal_ros.records.sheet import Sheet
from simreal_ros.robot.actuator import STEP

_LONGEST_RUN = 120.0  # s
_RECOVERY = 0.3  # s after torque returns, in which the joint is still catching up


@dataclass(frozen=True)
class Run:
    """Samples ``STEP`` apart. Those that are not ``powered`` say nothing about the servo."""

    commands: Floats
    positions: Floats
    powered: Flags
    servo_gain: float | None = None


Logs = dict[str, list[Run]]


def read(path: Path, selection: Selection = AUTOMATIC) -> tuple[Logs, int]:
    """Each joint's runs, and how many rows were left out for a missing value."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if bag_reader.is_bag(path):
        return _runs(recordings.read(path, selection)), 0
    return _read_table(path)


def _read_table(path: Path) -> tuple[Logs, int]:
    sheet, blank = Sheet(path, [("run", "t", "command", "position")]), 0
    rows: defaultdict[tuple[str, str], list[list[float]]] = defaultdict(list)
    for row in sheet.rows():
        time, command, position, on, servo_gain = (
            sheet.number(row, name) for name in ("t", "command", "position", "torque_enable", "kp")
        )
        if time is None or command is None or position is None:
            blank += 1
        elif servo_gain is not None and servo_gain <= 0:
            raise sheet.error(row, f"'kp' is {servo_gain:g}, and must be above zero")
        else:
            key = sheet.text(row, "joint") or "joint", sheet.text(row, "run")
            rows[key].append([time, command, position, on != 0, servo_gain or 0])
    logs: Logs = defaultdict(list)
    for (joint, name), values in rows.items():
        times, commands, positions, on, servo_gains = np.array(sorted(values)).T
        if times[-1] - times[0] > _LONGEST_RUN:
            raise InputError(
                f"{path}: run {name} lasts over {_LONGEST_RUN:g} s. Is 't' in seconds?"
            )
        if max(np.ptp(commands), np.ptp(positions)) > 30:
            raise InputError(
                f"{path}: run {name} spans over 30 rad. For degrees, write 'position (deg)'"
            )
        grid = np.arange(times[0], times[-1], STEP)
        off = (
            np.convolve(np.interp(grid, times, on) < 1, np.ones(round(_RECOVERY / STEP)))
            if len(grid)
            else grid
        )
        if len(grid) > 1 and (powered := off[: len(grid)] == 0).any():
            resampled = (np.interp(grid, times, column) for column in (commands, positions))
            logs[joint].append(
                Run(next(resampled), next(resampled), powered, float(servo_gains[0]) or None)
            )
    return dict(logs), blank


def _runs(recording: Recording) -> Logs:
    logs: Logs = defaultdict(list)
    for trial in recording.trials:
        for name, joint in trial.joints.items():
            if joint.command and np.ptp(joint.command.values) > 1e-3:
                grid = np.arange(joint.command.times[0], joint.command.times[-1], STEP)
                commands, positions = (np.interp(grid, *s) for s in (joint.command, joint.position))
                logs[name].append(Run(commands, positions, np.ones(len(grid), bool)))
    return dict(logs)
