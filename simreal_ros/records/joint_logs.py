"""Logs of what joints were told and what they did, from a table or a bag."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simreal_ros.arrays import Flags, Floats
from simreal_ros.errors import InputError
from simreal_ros.records import bag_decoding, bag_reader, key_values
from simreal_ros.records.bag_reader import BagReader
from simreal_ros.records.push import Execution
from simreal_ros.records.sheet import Sheet
from simreal_ros.robot.actuator import STEP
from simreal_ros.robot.trajectory import Trajectory

_LONGEST_RUN = 120.0  # s
_AFTERMATH = 0.15  # s that a run goes on after its trajectory
_RECOVERY = 0.3  # s after torque returns, in which the joint is still catching up


@dataclass(frozen=True)
class Run:
    """Samples ``STEP`` apart. Those that are not ``powered`` say nothing about the servo."""

    commands: Floats
    positions: Floats
    powered: Flags
    servo_gain: float | None = None


Logs = dict[str, list[Run]]


def read(path: Path) -> tuple[Logs, int]:
    """Each joint's runs, and how many rows were left out for a missing value."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    return (_read_bag(BagReader(path)), 0) if bag_reader.is_bag(path) else _read_table(path)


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


def _read_bag(bag: BagReader) -> Logs:
    """Each trajectory that was carried out in full is a run."""
    pending: tuple[int, Trajectory] | None = None
    finished: list[tuple[int, Trajectory]] = []
    measured: defaultdict[str, list[tuple[int, float]]] = defaultdict(list)
    for message in bag.messages():
        name = message.topic.rpartition("/")[2]
        if name == "joint_states" and message.type == bag_decoding.JOINTS:
            stamp = bag_decoding.stamp(message)
            for joint, position in bag_decoding.joint_positions(message).items():
                measured[joint].append((stamp, position))
        elif name == "joint_trajectory" and message.type == bag_decoding.TRAJECTORY:
            pending = pending or (message.time_ns, bag_decoding.trajectory(message))
        elif name == "executed" and message.type == bag_decoding.DIAGNOSTICS:
            if pending and not key_values.to_record(Execution, bag_decoding.pairs(message)).problem:
                finished.append(pending)
            pending = None
    logs: Logs = defaultdict(list)
    for began, trajectory in finished:
        grid = np.arange(0, trajectory.duration + _AFTERMATH, STEP)
        for joint, commands in zip(trajectory.names, trajectory.sample(grid)[0].T, strict=True):
            if np.ptp(commands) > 1e-3 and measured[joint]:
                times = np.array([stamp - began for stamp, _ in measured[joint]]) * 1e-9
                positions = np.interp(grid, times, [position for _, position in measured[joint]])
                logs[joint].append(Run(commands, positions, np.ones(len(grid), bool)))
    return dict(logs)
