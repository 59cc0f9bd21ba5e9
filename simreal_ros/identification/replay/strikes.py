"""The commands of one of this package's runs, as its arm really got them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simreal_ros.records.series import Joint, Signal, Trial

_STEP = 2e-4  # s
_LAGS = np.arange(-0.1, 0.5, 5e-4)  # s
_ONSET = 0.4  # of the joint's travel


def as_played(trials: Sequence[Trial]) -> list[Trial]:
    """Each trajectory is smooth, since steps would hammer the box, and starts when it did.

    A trajectory waits for a different time in each trial on its way to the arm. What all trials
    have in common stays, as the arm's own lag.
    """
    lags = [_lag(trial) for trial in trials]
    least = min((lag for lag in lags if lag is not None), default=0.0)
    return [
        replace(
            trial,
            joints={
                n: _smooth(j, 0.0 if lag is None else lag - least) for n, j in trial.joints.items()
            },
        )
        for trial, lag in zip(trials, lags, strict=True)
    ]


def _lag(trial: Trial) -> float | None:
    """By how long the joint that moves most trails its command as it sets off."""
    logs = [(joint.command, joint.position) for joint in trial.joints.values() if joint.command]
    if not logs:
        return None
    command, (times, positions) = max(logs, key=lambda log: float(np.ptp(log[1].values)))
    moved = positions - positions[0]
    early = slice(0, int(np.argmax(np.abs(moved) >= _ONSET * np.abs(moved).max())) + 1)
    asked = np.interp(times[early] - _LAGS[:, None], *command) - command.values[0]
    return float(_LAGS[((asked - moved[early]) ** 2).sum(axis=1).argmin()]) if moved.any() else None


def _smooth(joint: Joint, wait: float) -> Joint:
    if not joint.command:
        return joint
    times = np.arange(joint.command.times[0], joint.command.times[-1], _STEP)
    return replace(
        joint, command=Signal(times + wait, np.interp(times + _STEP / 2, *joint.command))
    )
