"""The example's cart-pole, and the "real" one behind its log. Nothing here is the package's."""

import runpy

import mujoco
import numpy as np
from support import ROOT

_EXAMPLE, _LOG = (
    runpy.run_path(str(ROOT / "examples" / name))
    for name in ("cartpole.py", "make_cartpole_log.py")
)
CartPole, MODEL, DELAY = _EXAMPLE["CartPole"], _EXAMPLE["MODEL"], _LOG["DELAY"]
LOG = ROOT / "examples/cartpole_log.csv"


class Delayed(CartPole):
    """Holds its commands back by whole time steps."""

    delay = 0.0

    def reset(self, **options):
        self.queue = [0.0] * round(self.delay / self.model.opt.timestep)
        return super().reset(**options)

    def advance(self):
        self.queue += [self.data.ctrl[0]] * 4
        for _ in range(4):
            self.data.ctrl = self.queue.pop(0)
            mujoco.mj_step(self.model, self.data)


def real():
    env = Delayed()
    env.model, env.delay = _LOG["true_model"](), DELAY
    env.data = mujoco.MjData(env.model)
    return env


def gentle(state):
    return np.array([state @ [20, 80, 20, 13]])
