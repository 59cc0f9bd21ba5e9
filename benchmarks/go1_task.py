"""The stand-in Go1 as a Gymnasium environment, as its owner would write one."""

import sys
from collections import deque
from typing import Any

import gymnasium
import mujoco
import numpy as np
from identify import DATA

sys.path.insert(0, str(DATA / "go1_walking"))
import walker

SETTLING = 50  # steps that are not measured
policy = walker.policy


class Walk(gymnasium.Env):
    """Walks for 4 s at 0.8 m/s, on go1.xml or on a given robot, such as the hidden true one."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (48,), np.float64)
    action_space = gymnasium.spaces.Box(-np.inf, np.inf, (12,), np.float64)
    length = 200

    def __init__(self, robot: walker.Robot | None = None) -> None:
        self.robot = robot or walker.Robot(walker.NOMINAL)
        self.model, self.data = self.robot.model, self.robot.data

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.seed, self.steps, self.action = seed or 0, 0, np.zeros(12)
        self.command = self.commanded()
        late, self.part = divmod(self.robot.delay / self.model.opt.timestep, 1)
        self.queue = deque([walker.HOME] * (int(late) + 1))
        mujoco.mj_resetDataKeyframe(self.model, self.data, self.model.key("home").id)
        self.data.qpos[2] += 0.012
        self.data.qvel[6:] = self.np_random.normal(0, 0.3, 12)
        self.robot.drive(walker.HOME)
        mujoco.mj_step1(self.model, self.data)
        return self.observe(), {}

    def commanded(self) -> np.ndarray:
        return np.array([0.8, 0, 0])

    def observe(self) -> np.ndarray:
        now = self.robot.read(self.np_random)
        w, x, y, z = now.orientation
        down = 2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1
        seen = now.linear_velocity, now.gyro, down, now.position - walker.HOME, now.velocity
        return np.concatenate([*seen, self.action, self.command])

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        m, data, powers = self.model, self.data, []
        self.action, self.steps, target = action, self.steps + 1, walker.HOME + 0.5 * action
        for _ in range(round(walker.PERIOD / m.opt.timestep)):
            self.queue.append(target)
            self.robot.drive(self.part * self.queue.popleft() + (1 - self.part) * self.queue[0])
            before = data.qvel[6:].copy()
            mujoco.mj_step2(m, data)
            powers.append(np.abs(data.actuator_force * (before + data.qvel[6:]) / 2).sum())
            mujoco.mj_step1(m, data)
        fell = bool(data.qpos[2] < 0.12 or data.qpos[4] ** 2 + data.qpos[5] ** 2 > 0.25)
        velocity, spin = data.sensor("local_linvel").data, data.qvel[3:6]
        error = np.r_[velocity[:2], spin[2] / 2] - self.command * [1, 1, 0.5]
        cost = error @ error + 0.05 * spin[:2] @ spin[:2] + (np.mean(powers) / 1000) ** 2
        info = {"is_success": not fell}
        if self.steps > SETTLING:
            info |= {"speed": velocity[0], "height": data.qpos[2], "power": np.mean(powers)}
        cost = cost * (self.steps > SETTLING) + fell * (self.length - self.steps)
        return self.observe(), -float(cost), fell, self.steps == self.length, info


class Joystick(Walk):
    """The same under a command that the seed chooses."""

    def commanded(self) -> np.ndarray:
        return self.np_random.uniform([-0.7, -0.4, -0.9], [1.2, 0.4, 0.9])


class Shoved(Walk):
    """Each of the seeds below 48 has its own shove: one of eight directions, and of six sizes."""

    length = 150

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        if self.steps == 60:
            angle, size = self.seed % 8 * np.pi / 4, 1.25 + 0.25 * (self.seed // 8 % 6)
            self.data.qvel[:2] += size * np.array([np.cos(angle), np.sin(angle)])
        return super().step(action)
