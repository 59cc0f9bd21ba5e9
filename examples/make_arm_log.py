"""Writes arm_log.csv: a made-up log of a "real" arm that differs from arm.xml.

    python examples/make_arm_log.py
    simreal identify examples/arm.xml examples/arm_log.csv --out corrected

The log is simulated by plain MuJoCo, with nothing of simreal_ros. ``TRUE`` has what `identify`
should find. Everything else, such as the masses, is as arm.xml has it.
"""

from pathlib import Path

import mujoco
import numpy as np

TRUE = {
    "shoulder.gain": 18.0,  # N m/rad
    "shoulder.damping": 0.9,  # N m s/rad
    "shoulder.dry_friction": 0.15,  # N m
    "shoulder.armature": 0.03,  # kg m²
    "elbow.gain": 10.0,
    "elbow.damping": 0.4,
    "elbow.dry_friction": 0.08,
    "elbow.armature": 0.015,
    "delay": 0.024,  # s from a command to the servos
}
NOISE = 0.002  # rad: the standard deviation of each logged position
JOINTS = ("shoulder", "elbow")
TRIALS, SECONDS, RATE = 10, 2, 100  # the arm is commanded and logged RATE times a second
HERE = Path(__file__).parent


def true_model() -> mujoco.MjModel:
    """arm.xml, with the true values."""
    model = mujoco.MjModel.from_xml_path(str(HERE / "arm.xml"))
    for name in JOINTS:
        joint, servo, gain = model.joint(name), model.actuator(name), TRUE[f"{name}.gain"]
        joint.damping = TRUE[f"{name}.damping"]
        joint.frictionloss = TRUE[f"{name}.dry_friction"]
        joint.armature = TRUE[f"{name}.armature"]
        servo.gainprm[0], servo.biasprm[1] = gain, -gain
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def trial(model: mujoco.MjModel, rng: np.random.Generator) -> np.ndarray:
    """Rows of the time, commands and positions, as each joint follows a chirp around some pose."""
    times = np.arange(SECONDS * RATE)[:, None] / RATE
    pose, amplitude = rng.uniform(-0.8, 0.8, 2), rng.uniform(0.1, 0.5, 2)
    top_frequency = rng.uniform(0.5, 3.0, 2)  # Hz
    commands = pose + amplitude * np.sin(np.pi * top_frequency * times**2 / SECONDS)

    data, step = mujoco.MjData(model), model.opt.timestep
    data.qpos[:] = data.ctrl[:] = pose
    mujoco.mj_step(model, data, round(1 / step))  # it settles before the log begins
    per_row, late = round(1 / RATE / step), round(TRUE["delay"] / step)
    positions = []
    for count in range(len(times) * per_row):
        positions.append(data.qpos.copy())
        data.ctrl[:] = commands[max(count - late, 0) // per_row]
        mujoco.mj_step(model, data)
    return np.c_[times, commands, positions[::per_row] + rng.normal(0, NOISE, commands.shape)]


def write(path: Path, seed: int = 0) -> None:
    """Simulates the trials, and writes them as one table."""
    model, rng = true_model(), np.random.default_rng(seed)
    rows = [np.insert(trial(model, rng), 0, number, axis=1) for number in range(1, TRIALS + 1)]
    columns = [f"{name}.{what}" for what in ("command", "position") for name in JOINTS]
    header = ",".join(["trial", "t", *columns])
    np.savetxt(path, np.vstack(rows), "%d,%.2f,%.4f,%.4f,%.4f,%.4f", header=header, comments="")


if __name__ == "__main__":
    write(HERE / "arm_log.csv")
