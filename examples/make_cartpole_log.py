"""Writes cartpole_log.csv: a made-up log of a "real" cart-pole that differs from cartpole.xml.

    python examples/make_cartpole_log.py

The cart is shaken while the pole hangs down, which takes no controller. The log is simulated by
plain MuJoCo, with nothing of simreal_ros.
"""

from pathlib import Path

import mujoco
import numpy as np

DELAY = 0.045  # s from a command to the motor
NOISE = 1e-4, 5e-4  # m and rad: the standard deviations of the logged positions
TRIALS, SECONDS, RATE = 6, 3, 50  # the cart is commanded and logged RATE times a second
HERE = Path(__file__).parent


def true_model() -> mujoco.MjModel:
    """cartpole.xml, with a belt and a motor that add mass and friction."""
    model = mujoco.MjModel.from_xml_path(str(HERE / "cartpole.xml"))
    slider = model.joint("slider")
    slider.armature, slider.damping, slider.frictionloss = 0.4, 2.5, 0.3
    model.joint("hinge").damping = 0.002
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def trial(model: mujoco.MjModel, rng: np.random.Generator) -> np.ndarray:
    """Rows of the time, the force and the positions, under a sum of three sines."""
    times = np.arange(SECONDS * RATE) / RATE
    forces = np.sin(times[:, None] * rng.uniform([2, 5, 12], [4, 10, 25])) @ rng.uniform(1, 3, 3)
    data, step, positions = mujoco.MjData(model), model.opt.timestep, []
    data.joint("hinge").qpos = np.pi
    per_row, late = round(1 / RATE / step), round(DELAY / step)
    for count in range(len(times) * per_row):
        positions.append(data.qpos.copy())
        data.ctrl = forces[max(count - late, 0) // per_row]
        mujoco.mj_step(model, data)
    return np.c_[times, forces, positions[::per_row] + rng.normal(0, NOISE, (len(times), 2))]


def write(path: Path, seed: int = 0) -> None:
    """Simulates the trials, and writes them as one table."""
    model, rng = true_model(), np.random.default_rng(seed)
    rows = [np.insert(trial(model, rng), 0, number, axis=1) for number in range(1, TRIALS + 1)]
    header = "trial,t,slider.command,slider.position,hinge.position"
    np.savetxt(path, np.vstack(rows), "%d,%.2f,%.3f,%.5f,%.4f", header=header, comments="")


if __name__ == "__main__":
    write(HERE / "cartpole_log.csv")
