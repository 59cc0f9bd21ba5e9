"""Trains a linear policy over draws of the corrected cart-pole, and writes its gains."""

import numpy as np
from cartpole import CartPole
from cmaes import CMA

from simreal_ros import CorrectedEnv

env = CorrectedEnv(CartPole(), "cartpole_corrected")  # draws a new model at each reset


def loss(gains: np.ndarray, seed: int) -> float:
    (state, _), total, over = env.reset(seed=seed), 0.0, False
    while not over:
        state, reward, fell, ended, _ = env.step([state @ gains])
        total, over = total + reward, fell or ended
    return -total


search = CMA(np.log([10, 40, 10, 8]), 0.5, seed=0)
for generation in range(20):
    tried, seeds = [search.ask() for _ in range(8)], range(3 * generation, 3 * generation + 3)
    search.tell([(one, sum(loss(np.exp(one), seed) for seed in seeds)) for one in tried])
np.savetxt("gains.txt", np.exp(search.mean))
