"""Trivial predictors of a recording, which a model must beat to be worth anything.

Each gives an episode's rollout without simulating it, so it is scored as a model is.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from simreal_ros.data.recording import TrialId
from simreal_ros.data.smoothness import noise
from simreal_ros.engines.simulator import Episode, Rollout, held

_LEAST_MOTION = 0.05  # as a fraction of the largest


def at_rest(episode: Episode) -> Rollout:
    """Nothing moves: each body stays at its first pose, and each joint at its mean position.

    The error of this predictor is the size of the recorded motion.
    """
    count, recorded = len(episode.times), episode.recorded
    return Rollout(
        {name: np.tile(poses[0], (count, 1)) for name, poses in recorded.bodies.items()},
        {
            name: np.full(count, np.nansum(values) / max(np.isfinite(values).sum(), 1))
            for name, values in recorded.joints.items()
        },
    )


def at_command(episode: Episode, servos: Collection[str]) -> Rollout:
    """Each of the ``servos``, which take positions, is at its command. All else is at rest."""
    rollout = at_rest(episode)
    for name, state in episode.joints.items():
        if name in servos and state.command:
            rollout.joints[name] = held(state.command, episode.times)
    return rollout


def noise_floor(episode: Episode) -> Rollout:
    """The recording, off by one standard deviation of its noise: no model can do better."""
    recorded = episode.recorded
    return Rollout(
        {
            name: poses + np.repeat([noise(poses[:, :2]), noise(poses[:, 3:])], [3, 4])
            for name, poses in recorded.bodies.items()
        },
        {name: values + noise(values[:, None]) for name, values in recorded.joints.items()},
    )


def moving(trials: Mapping[TrialId, Sequence[Episode]]) -> list[TrialId]:
    """The trials in which some body or joint moves a twentieth as far as any of its kind."""
    reaches = np.array(
        [np.max([_reach(one) for one in trial], axis=0) for trial in trials.values()]
    )
    far = (reaches > _LEAST_MOTION * reaches.max(axis=0)).any(axis=1)
    return [name for name, moves in zip(trials, far, strict=True) if moves]


def _reach(episode: Episode) -> list[float]:
    """The widest range of a body's coordinate, and that of a joint."""
    recorded = episode.recorded
    tracks = [poses[:, k] for poses in recorded.bodies.values() for k in range(3)]
    return [
        max((np.ptp(one[np.isfinite(one)]) for one in kind if np.isfinite(one).any()), default=0.0)
        for kind in (tracks, recorded.joints.values())
    ]
