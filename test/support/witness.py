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
    model = file if isinstance(file, mujoco.MjModel) else mujoco.MjModel.from_xml_path(str(file))
    errors = []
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


def held_still(file, motion, joints):
    """A model's base welded in place, and its motors turned into the servos that a log states."""
    spec = mujoco.MjSpec.from_file(str(file))
    for element in [
        *spec.keys,
        *spec.sensors,
        *(one for one in spec.joints if one.name not in joints),
    ]:
        spec.delete(element)
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    motors = {one.target: (one.gear[0], np.array(one.ctrlrange)) for one in spec.actuators}
    for motor in list(spec.actuators):
        spec.delete(motor)
    for name in joints:
        constant, limits = motors[name]
        servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        kp, kd = (constant * motion[f"{name}.{gain}"][0] for gain in ("kp", "kd"))
        servo.set_to_position(kp=kp, kv=kd)
        servo.forcerange = constant * limits
    return spec


def loop_error(file, motions, delay=0.0, offsets=None):
    """``arm_error`` for a robot on a stand, whose drives run PD loops with the logged gains."""
    joints = [key[:-3] for key in motions[0] if key.endswith(".kp")]
    return arm_error(
        held_still(file, motions[0], joints).compile(), motions, delay, joints, offsets
    )


def window_error(file, run, joints, delay=0.0, offsets=None, seconds=1.0):
    """The rms error in degrees under a log's torques, in windows from its own states."""
    model, times, errors = mujoco.MjModel.from_xml_path(str(file)), run["t"], []
    positions, velocities, commands = (
        np.column_stack([run[f"{name}.{key}"] for name in joints])
        for key in ("position", "velocity", "command")
    )
    positions = positions + [(offsets or {}).get(name, 0.0) for name in joints]
    step = model.opt.timestep
    for first in np.searchsorted(times, np.arange(times[0], times[-1] - seconds, seconds)):
        data, steps = mujoco.MjData(model), times[first] + np.arange(0, seconds, step)
        data.qpos, data.qvel = positions[first], velocities[first]
        real = np.column_stack([np.interp(steps, times, column) for column in positions.T])
        sent = np.searchsorted(times, steps + step / 2 - delay).clip(1) - 1
        for command, position in zip(commands[sent], real, strict=True):
            errors.append(data.qpos - position)
            data.ctrl = command
            mujoco.mj_step(model, data)
    return np.degrees(np.sqrt(np.mean(np.square(errors))))
