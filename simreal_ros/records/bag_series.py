"""Reads a bag as time series."""

from collections import defaultdict

import numpy as np

from simreal_ros.records import bag_decoding, key_values
from simreal_ros.records.bag_reader import BagReader
from simreal_ros.records.push import Execution
from simreal_ros.records.selection import Selection
from simreal_ros.records.series import Joint, Recording, Signal, Trial
from simreal_ros.robot.actuator import STEP
from simreal_ros.robot.trajectory import Trajectory

_AFTERMATH = 0.15  # s that a trial goes on after its trajectory


def read(bag: BagReader, selection: Selection) -> Recording:
    """Each trajectory that was carried out in full is a trial."""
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
    trials = [Trial(number) for number in range(1, len(finished) + 1)]
    for trial, (began, trajectory) in zip(trials, finished, strict=True):
        grid = np.arange(0, trajectory.duration + _AFTERMATH, STEP)
        for joint, commands in zip(trajectory.names, trajectory.sample(grid)[0].T, strict=True):
            if measured[joint]:
                times = np.array([stamp - began for stamp, _ in measured[joint]]) * 1e-9
                positions = np.interp(grid, times, [position for _, position in measured[joint]])
                trial.joints[joint] = Joint(Signal(grid, positions), Signal(grid, commands))
    return Recording(trials, list(bag.warnings))
