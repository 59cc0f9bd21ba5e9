"""Train a policy in the Gymnasium environment, then run it on the robot.

python own_policy.py runs/first            # trains on that run's calibration
simreal run --policy own_policy:Learned    # from the same folder
"""

import json
import sys
from pathlib import Path

import numpy as np

from simreal_ros import Rig

WEIGHTS = Path("own_policy.json")


def speeds(weights: np.ndarray, observations: np.ndarray) -> np.ndarray:
    """The speed is linear in the root of the distance to go."""
    to_go = observations[..., 0] - observations[..., 1]
    return weights[..., 0] + weights[..., 1] * np.sqrt(to_go)


class Learned:
    """A policy for `simreal run`, which acts on the weights that ``train`` found."""

    def __init__(self, rig: Rig) -> None:
        self._weights, self._limits = np.array(json.loads(WEIGHTS.read_text())), rig.speeds

    def act(self, observation: np.ndarray) -> np.ndarray:
        """The speed of the strike (m/s), within the rig's limits."""
        return np.clip(speeds(self._weights, observation), self._limits.min, self._limits.max)


def train(calibration: str, candidates: int = 100, trials: int = 40) -> np.ndarray:
    """The cross-entropy method: try many weights, and draw the next ones around the best."""
    import gymnasium

    env = gymnasium.make_vec(
        "simreal_ros.envs:SimrealPush-v0", candidates * trials, rig="gym", calibration=calibration
    )
    rng, mean, covariance = np.random.default_rng(0), np.array([0.0, 2.0]), np.eye(2)
    for generation in range(20):
        weights = rng.multivariate_normal(mean, covariance, candidates)
        observations, _ = env.reset(seed=generation)
        actions = speeds(weights.repeat(trials, axis=0), observations)[:, None]
        _, rewards, _, _, info = env.step(actions)
        best = weights[rewards.reshape(candidates, trials).mean(axis=1).argsort()[-15:]]
        mean, covariance = best.mean(axis=0), 1.5 * np.cov(best.T)
    print(f"{info['is_success'].mean():.0%} hit in the last generation")
    return mean


if __name__ == "__main__":
    WEIGHTS.write_text(json.dumps(train(sys.argv[1]).tolist()))
