"""Automatic domain randomisation, after OpenAI's (Akkaya et al., 2019).

The policy is linear in what it remembers of its last few pushes. It trains in simulated worlds
whose ranges start at the rig's belief. Each edge of a range moves outward for as long as the
policy keeps succeeding on it. On the robot its weights stay as they are: only its memory changes.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.pushing import slide
from simreal_ros.pushing.policies import training_worlds
from simreal_ros.pushing.policies.base import Policy
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import Action, PlanarPose, Target
from simreal_ros.pushing.trials.batch import TrialBatch

_REMEMBERED = 5

_DAMPINGS = np.array([0.01, 0.1, 1.0])
_FEATURES = 1 + 2 * _REMEMBERED + len(_DAMPINGS)
# A world is the logarithm of its friction over the belief, and the exponent of speed in it.
_STEPS, _FARTHEST = np.array([0.1, 0.02]), np.array([3.0, 1.0])
_ROUNDS, _EPISODES, _EPISODES_ON_AN_EDGE = 30, 1200, 200
_KEEPS_SUCCEEDING = 0.85  # of what it scores where it knows the world


class AdrResult(NamedTuple):
    """What training gives.

    ``weights`` has a row for each length of memory. ``ranges`` has a row for the log friction and
    one for its exponent of speed, each with the lower and the upper edge that were reached.
    """

    weights: Floats
    ranges: Floats


class Adr(Policy):
    """Trains on ranges that widen by themselves, and adapts from its last five pushes."""

    name, size, refits = "adr", (_REMEMBERED + 1) * _FEATURES, False

    def _train(self) -> ArrayLike:
        return train(self.rig).weights

    def _speed_for(self, target: Floats) -> Floats:
        speeds, distances, *_ = self._columns()[:, -_REMEMBERED:]
        weights = self.weights.reshape(-1, _FEATURES)[len(speeds)]
        return _speed(self.rig, target, _features(self.rig, target, speeds, distances) @ weights)


@lru_cache(maxsize=4)
def train(rig: Rig) -> AdrResult:
    """Trains the policy while widening the ranges. It is seeded, and depends on the rig alone."""
    rng, ranges = np.random.default_rng(0), np.zeros((2, 2))
    weights = np.zeros((_REMEMBERED + 1, _FEATURES))
    wanted = _KEEPS_SUCCEEDING * _play(rig, weights, np.zeros((2, _EPISODES)), rng).mean()
    for _ in range(_ROUNDS):
        for value, edge in np.ndindex(2, 2):
            worlds = _draw(ranges, _EPISODES_ON_AN_EDGE, rng)
            worlds[value] = ranges[value, edge]
            success = _play(rig, weights, worlds, rng).mean()
            outward = _STEPS[value] * (1 if success >= wanted else -0.5)
            width = np.clip(abs(ranges[value, edge]) + outward, 0, _FARTHEST[value])
            ranges[value, edge] = width if edge else -width
        _play(rig, weights, _draw(ranges, _EPISODES, rng), rng, learning=True)
    return AdrResult(weights, ranges)


def _draw(ranges: Floats, count: int, rng: np.random.Generator) -> Floats:
    return rng.uniform(ranges[:, :1], ranges[:, 1:], (2, count))


def _play(
    rig: Rig, weights: Floats, worlds: Floats, rng: np.random.Generator, learning: bool = False
) -> Flags:
    """One episode in each world. Returns whether the last push hit, which had a full memory.

    While ``learning``, each row of ``weights`` is refitted to what would have been right.
    """
    level, exponent = worlds
    middle = float(
        slide.speed_for(math.sqrt(rig.targets.min * rig.targets.max), rig.belief.friction)
    )

    def push(action: Action, *_: object) -> PlanarPose:
        friction = rig.belief.friction * np.exp(level) * (action.speed / middle) ** exponent
        return PlanarPose(training_worlds.believed_push(rig, action.speed, friction, rng))

    speeds, distances = np.empty((2, len(level), _REMEMBERED + 1))
    for step in range(_REMEMBERED + 1):
        target = rig.targets.draw(rng, len(level))
        features = _features(rig, target, speeds[:, :step], distances[:, :step])
        if learning:
            believed = np.log(_speed(rig, target, 0.0) / middle)
            right = (level + exponent * believed) / (1 - exponent / 2)
            weights[step] = np.linalg.lstsq(features, right, rcond=1e-6)[0]
        speed = rig.speeds.clip(_speed(rig, target, features @ weights[step]))
        trials = TrialBatch(Target(target), rig.targets).step(Action(speed), push)
        speeds[:, step], distances[:, step] = speed, trials.box.x
    return trials.hits


def _speed(rig: Rig, target: Floats, correction: ArrayLike) -> Floats:
    """The policy's output is the logarithm of a factor on the believed friction."""
    return slide.speed_for(target, rig.belief.friction * np.exp(np.clip(correction, -8, 8)))


def _features(rig: Rig, target: Floats, speeds: Floats, distances: Floats) -> Floats:
    """Each remembered push's log friction error and relative length, and the trend of the two."""
    count, features = speeds.shape[-1], np.zeros((*target.shape, _FEATURES))
    features[..., 0] = 1
    if count:
        error = np.log(slide.friction_for(speeds, distances) / rig.belief.friction)
        length = np.log(distances / target[..., None])
        mean = length.mean(axis=-1, keepdims=True)
        together = ((length - mean) * error).sum(axis=-1, keepdims=True)
        spread = ((length - mean) ** 2).sum(axis=-1, keepdims=True)
        features[..., 1 : 1 + count] = error
        features[..., 1 + _REMEMBERED : 1 + _REMEMBERED + count] = length
        features[..., -len(_DAMPINGS) :] = mean * together / (spread + _DAMPINGS)
    return features
