"""A Gymnasium environment as a user would have it, with nothing of simreal_ros, and policies."""

import functools
from pathlib import Path
from typing import Any

import gymnasium
import mujoco
import numpy as np

MODEL = Path(__file__).with_suffix(".xml")
STEPS, SUBSTEPS = 200, 4  # an episode of 4 s, at 50 Hz


class CartPole(gymnasium.Env):
    """Balance the pole, and bring the cart home. An episode succeeds if it ends settled."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (4,), np.float64)
    action_space = gymnasium.spaces.Box(-20, 20, (1,), np.float64)

    def __init__(self, file: str | Path = MODEL) -> None:
        self.model = mujoco.MjModel.from_xml_path(str(file))
        self.data = mujoco.MjData(self.model)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        """Starts at rest, off the middle and leaning."""
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos, self.steps = self.np_random.uniform([-0.2, -0.15], [0.2, 0.15]), 0
        return np.concatenate([self.data.qpos, self.data.qvel]), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        """Pushes the cart with a force in N."""
        self.data.ctrl, self.steps = action, self.steps + 1
        self.advance()
        state = np.concatenate([self.data.qpos, self.data.qvel])
        place, angle, speed, spin = state.tolist()
        settled = abs(place) < 0.05 and abs(angle) < 0.03 and abs(speed) < 0.15 and abs(spin) < 0.3
        reward = 1 / (1 + 100 * place**2 + 30 * angle**2 + 0.1 * spin**2)
        return state, reward, abs(angle) > 0.8, self.steps == STEPS, {"is_success": settled}

    def advance(self) -> None:
        """Simulates one period of the policy."""
        mujoco.mj_step(self.model, self.data, SUBSTEPS)


def stiff(state: np.ndarray) -> float:
    """Gains that were tuned in cartpole.xml, where they do very well."""
    return state @ [225, 240, 102, 43]


def trained(state: np.ndarray) -> float:
    """The gains that train_cartpole.py left in the working folder."""
    return state @ _gains()


@functools.cache
def _gains() -> np.ndarray:
    return np.loadtxt("gains.txt")
