"""Scores an MJCF on a table with MuJoCo and NumPy alone, as a check on `simreal validate`."""

from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

CUBE_WIDTH = 0.1048
FIVE_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll")


class Throw(NamedTuple):
    """``poses`` and ``velocity`` are as MuJoCo keeps them."""

    times: np.ndarray
    poses: np.ndarray
    velocity: np.ndarray


def trials(path):
    """Each trial's rows, by its name."""
    header, *lines = Path(path).read_text().splitlines()
    rows = {}
    for line in lines:
        name, *cells = line.split(",")
        rows.setdefault(name, []).append(cells)
    keys = header.split(",")[1:]
    return {
        name: dict(zip(keys, np.array(one, float).T, strict=True)) for name, one in rows.items()
    }


def subset(source, names, path):
    header, *lines = Path(source).read_text().splitlines(keepends=True)
    kept = set(map(str, names))
    path.write_text(header + "".join(line for line in lines if line.partition(",")[0] in kept))
    return path


def throw(trial, first=0, fitted=slice(0, 12), falling=False):
    """From the frame ``first`` on, with velocities fitted to the frames ``fitted``."""
    times = trial["t"] - trial["t"][first]
    poses = np.column_stack([trial[key] for key in ("x", "y", "z", "qw", "qx", "qy", "qz")])
    turns = Rotation.from_quat(poses[:, [4, 5, 6, 3]])
    places = poses[:, :3] + falling * np.outer(times**2 / 2, [0, 0, 9.81])
    rows = np.c_[places, (turns[first].inv() * turns).as_rotvec()]
    velocity = np.polyfit(times[fitted], rows[fitted], 2 - falling)[-2]
    return Throw(times[first:], poses[first:], velocity)


def toss(trial, radius=3**0.5 * CUBE_WIDTH / 2):
    """It starts one frame before a corner could reach the table."""
    first = max(int(np.argmax(trial["z"] < radius)) - 1, 0)
    return throw(trial, first, slice(max(first - 12, 0), max(first + 1, 3)), falling=True)


def toss_error(file, tosses):
    """The mean distance between centres over the cube's width, and the mean angle in degrees."""
    model, errors = mujoco.MjModel.from_xml_path(str(file)), []
    for times, poses, velocity in tosses:
        data, path = mujoco.MjData(model), []
        data.qpos, data.qvel = poses[0], velocity
        for steps in np.diff(np.round(times / model.opt.timestep).astype(int), prepend=0):
            mujoco.mj_step(model, data, steps)
            path.append(data.qpos.copy())
        path = np.array(path)
        cosines = np.abs((path[:, 3:] * poses[:, 3:]).sum(axis=1)).clip(0, 1)
        apart = np.linalg.norm(path[:, :3] - poses[:, :3], axis=1)
        errors.append([apart.mean() / CUBE_WIDTH, np.degrees(2 * np.arccos(cosines)).mean()])
    return np.mean(errors, axis=0)


def arm_error(file, motions, delay=0.0, joints=FIVE_JOINTS, offsets=None):
    """The rms error in degrees, open loop from rest. Each command holds until the next."""
    model, errors = mujoco.MjModel.from_xml_path(str(file)), []
    places = [model.joint(name).qposadr[0] for name in joints]
    zeros = [(offsets or {}).get(name, 0.0) for name in joints]
    for motion in motions:
        data, times = mujoco.MjData(model), motion["t"] - motion["t"][0]
        positions, commands = (
            np.column_stack([motion[f"{name}.{key}"] for name in joints]) + zeros
            for key in ("position", "command")
        )
        data.qpos[places], steps = positions[0], np.arange(0, times[-1] + 0.01, model.opt.timestep)
        sent = np.searchsorted(times, steps + model.opt.timestep / 2 - delay).clip(1) - 1
        path = []
        for command in commands[sent]:
            path.append(data.qpos[places])
            data.ctrl[: len(joints)] = command
            mujoco.mj_step(model, data)
        errors.append(np.array(path)[np.round(times / model.opt.timestep).astype(int)] - positions)
    return np.degrees(np.sqrt(np.mean(np.vstack(errors) ** 2)))
