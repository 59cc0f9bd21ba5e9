"""Simulated worlds made from what the rig believes, or from what a calibration has found."""

import math

import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.pushing.analysis import simulated_trials
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.policies.calibrated import Correcting
from simreal_ros.pushing.policies.two_push import TwoPush
from simreal_ros.pushing.records.push import PushOutcome
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.worlds.world import World, nearest_allowed

_TRIALS, _PRACTICE = 20_000, 40
_FEWEST_FOR_SCATTER = 5


def believed(rig: Rig) -> World:
    return World(rig.belief.friction, rig.belief.scatter, sensor_noise=rig.believed_sensor_noise)


def fitted(rig: Rig, estimate: Estimate, around: float | None = None) -> World:
    """The world that slides as the estimate expects: over the rig's targets, or ``around`` a slide.

    Where the launch speed was measured, the gain is kept apart from the friction.
    """
    curve = estimate.planning_curve
    near, far = (0.8 * around, 1.2 * around) if around else (rig.targets.min, rig.targets.max)
    speeds = estimate.speed_for(np.linspace(near, far, 9))
    # A gain that falls in a straight line stands for every way in which fast pushes fall short.
    slope, level = np.polyfit(speeds, curve.value(speeds) ** -0.5, 1)
    drop = -slope / level if level > 0 else math.inf
    drop = min(drop, 0.4 / rig.speeds.max) if drop * speeds[4] > 0.02 else 0.0
    left = 1 - drop * speeds[4]
    gain = (
        float(estimate.launch_gain_curve.value(speeds[4])) / left
        if estimate.launch_gain_curve
        else 1.0
    )
    gain = 1.0 if abs(gain - 1) < 0.02 else nearest_allowed("gain", gain)
    return World(
        friction=nearest_allowed("friction", float(curve.value(speeds[4])) * (gain * left) ** 2),
        friction_scatter=nearest_allowed("friction_scatter", curve.scatter),
        gain=gain,
        gain_drop=nearest_allowed("gain_drop", drop),
        sensor_noise=nearest_allowed("sensor_noise", curve.sensor_noise),
    )


def simulated_success(source: Source, estimate: Estimate) -> float | None:
    """That of the best policy of as many pushes, where only the fitted scatter goes wrong.

    None where this simulation cannot play the trials: it has no slow pushing.
    """
    policy_corrects = source.info and source.info.policy == Correcting.name
    if policy_corrects or any(push.outcome is PushOutcome.PLACED for push in source.pushes):
        return None
    if estimate.pushes < _FEWEST_FOR_SCATTER or not any(push.target for push in source.pushes):
        return None
    rig, world, rng = source.rig, fitted(source.rig, estimate), np.random.default_rng(0)
    targets = rig.targets.draw(rng, _TRIALS)
    if all(push.final for push in source.pushes):
        trials = simulated_trials.play_best(rig, world, targets, rng)
    else:
        try:
            policy = TwoPush(rig)
        except InputError:  # this arm cannot nudge, so the later steps were something else
            return None
        simulated_trials.Practice(policy, world, rng).until(_PRACTICE)
        trials = simulated_trials.play(policy, world, targets, rng)
    return float(trials.hits.mean())
