"""Residual analysis: what the error that a fit leaves in each joint goes with.

The error is regressed on one quantity at a time. A quantity counts only by what it predicts in a
block of the held-out frames that its regression did not see.
"""

import math
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.sysid.validation import Validation

_LEAST_SHARE = 0.3  # of the squared error, which a quantity must predict in order to be named
_BLOCKS, _FEWEST_FRAMES = 4, 80
_MOST_EPISODES, _MOST_FRAMES = 60, 4000
_MOVING = 3.0  # times the error's spread: the motion of a joint that moves less is mostly error
_AT_REST = 0.05  # of a joint's rms speed, below which it has no direction
_REVERSAL = (0.03, 0.1)  # s, over which the effect of a reversal may fade
_STEADY = "a constant offset"


class Pattern(NamedTuple):
    """A quantity in words, and the share of the squared error that it predicts."""

    quantity: str
    share: float


def pattern(side: Validation, joint: str) -> Pattern | None:
    """What predicts a joint's error best, or None if nothing predicts much of it."""
    runs = [
        (episode.times, rollout.joints[joint], episode.recorded.joints[joint])
        for trial in side.trials.values()
        for episode, rollout in zip(trial.episodes, trial.rollouts, strict=True)
        if rollout and joint in episode.recorded.joints and len(episode.times) > 2
    ]
    if not runs:
        return None
    runs = runs[:: math.ceil(len(runs) / _MOST_EPISODES)]
    errors = np.concatenate([simulated - recorded for _, simulated, recorded in runs])
    frames = np.flatnonzero(np.isfinite(errors))
    if len(frames) < _FEWEST_FRAMES or not errors[frames].any():
        return None
    frames = frames[:: math.ceil(len(frames) / _MOST_FRAMES)]
    errors, ones = errors[frames], np.ones((len(frames), 1))
    steady = max(_predicted(ones, errors), 0.0)
    found = [Pattern(_STEADY, steady)]
    # The simulated motion stands for the real one, whose noise is part of the error.
    each = [_quantities(times, simulated) for times, simulated, _ in runs]
    columns = {name: np.vstack([one[name] for one in each])[frames] for name in each[0]}
    if columns["position"][:, 0].std() > _MOVING * errors.std():
        found += [
            Pattern(name, _predicted(np.hstack([ones, design]), errors) - steady)
            for name, design in columns.items()
        ]
    best = max(found, key=lambda one: one.share)
    return best if best.share >= _LEAST_SHARE else None


def _quantities(times: Floats, positions: Floats) -> dict[str, Floats]:
    """The regressors of each quantity, with a row for each frame."""
    velocity = np.gradient(positions, times)
    moving = np.abs(velocity) > _AT_REST * np.sqrt(np.mean(velocity**2))
    frames = np.arange(len(times))
    direction = (np.sign(velocity) * moving)[np.maximum.accumulate(frames * moving)]
    turned = np.r_[False, direction[1:] * direction[:-1] < 0]
    last = np.maximum.accumulate(frames * turned)
    since = np.where(last > 0, times - times[last], np.inf)
    until = np.r_[times[turned], np.inf][np.cumsum(turned)] - times
    near = np.c_[np.exp(-since[:, None] / _REVERSAL), np.exp(-until / _REVERSAL[0])]
    return {
        "position": np.c_[positions, positions**2],
        "speed": np.c_[velocity, velocity * np.abs(velocity)],
        "direction of travel": direction[:, None],
        "reversals": direction[:, None] * near,
        "acceleration": np.gradient(velocity, times)[:, None],
    }


def _predicted(design: Floats, errors: Floats) -> float:
    """The cross-validated share of the errors' sum of squares that a linear model explains."""
    blocks, left = np.arange(len(errors)) * _BLOCKS // len(errors), 0.0
    for block in range(_BLOCKS):
        out = blocks == block
        weights = np.linalg.lstsq(design[~out], errors[~out], rcond=None)[0]
        left += np.sum((errors[out] - design[out] @ weights) ** 2)
    return float(1 - left / np.sum(errors**2))
