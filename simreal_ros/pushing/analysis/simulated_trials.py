"""Trains and tries a policy in a simulated world, thousands of trials at once and without ROS.

The world may be made from what a rig believes, or from what a calibration has found. The lane is
endless here. The policy is shown measured pushes, and never the world.
"""

import copy
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats, Indices
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.estimation.calibrator import Calibrator
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.planning.strike import nudge_follow_through
from simreal_ros.pushing.policies.base import Policy
from simreal_ros.pushing.policies.calibrated import Correcting
from simreal_ros.pushing.policies.demonstrations import Imitation
from simreal_ros.pushing.policies.two_push import TwoPush
from simreal_ros.pushing.records.push import SMALLEST, Push, PushOutcome
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import Action, PlanarPose, Target
from simreal_ros.pushing.trials.batch import TrialBatch
from simreal_ros.pushing.worlds import batch
from simreal_ros.pushing.worlds.world import World, nearest_allowed

_RENEWAL_GROWTH = 1.3  # of the pushes made, from one copy of a forecasting policy to the next

_BOUND_TRIALS, _PRACTICE = 20_000, 40
_FEWEST_FOR_SCATTER = 5


def play(policy: Policy, world: World, targets: Floats, rng: np.random.Generator) -> TrialBatch:
    """Plays one trial of a frozen policy for each of the ``targets``, in metres down the lane."""
    trials = TrialBatch(Target(targets), policy.rig.targets, policy.pushes)
    return trials.play(policy.act, _BatchPusher(policy.rig, world, rng, policy.pushes))


def play_speeds(
    rig: Rig, world: World, targets: Floats, speeds: Floats, rng: np.random.Generator
) -> TrialBatch:
    """Plays one push for each target, at the given ``speeds`` in m/s."""
    trials = TrialBatch(Target(targets), rig.targets)
    return trials.step(Action(speeds), _BatchPusher(rig, world, rng, 1))


def play_best(rig: Rig, world: World, targets: Floats, rng: np.random.Generator) -> TrialBatch:
    """Plays one push for each target, at the speed that perfect knowledge would choose."""
    return play_speeds(rig, world, targets, _best_speed(rig, world, targets), rng)


def _best_speed(rig: Rig, world: World, target: Floats | float) -> Floats:
    """The speed that perfect knowledge would choose, within the rig's limits."""
    speeds = np.linspace(rig.speeds.min, rig.speeds.max, 400)
    reached = np.maximum.accumulate(batch.typical(world, speeds))
    return np.asarray(np.interp(target, reached, speeds))


class _BatchPusher:
    """Pushes the boxes of many trials, and says where each is seen to stop.

    A glitch may spoil the look before a nudge, but never the stop that is scored.
    """

    def __init__(self, rig: Rig, world: World, rng: np.random.Generator, pushes: int) -> None:
        self._world, self._rng, self._left = world, rng, pushes
        self._follow_through = nudge_follow_through(rig)
        self._true: Floats | None = None  # where each box really lies

    def __call__(self, action: Action, seen: PlanarPose, which: Indices) -> PlanarPose:
        world, rng = self._world, self._rng
        if self._true is None:
            self._true = batch.slid(world, action.speed, rng)
        else:
            start = self._true[which]
            touched = start - seen.x <= self._follow_through
            self._true[which] += touched * batch.slid(world, action.speed, rng, start)
        self._left -= 1
        if world.glitch_rate and not self._left:
            world = replace(world, glitch_rate=0.0)
        return PlanarPose(batch.measure(world, self._true[which], rng))


class Demonstrator(NamedTuple):
    """A simulated person who knows the floor, and shows strikes for a policy to imitate.

    Attributes:
        wobble: The standard deviation of their speed, as a fraction of the right one.
        blunders: The fraction of their strikes that are up to 30% too slow, or 15% too fast.
    """

    wobble: float = 0.01
    blunders: float = 0.25


class Practice:
    """Trains a policy on pushes in a world, as a run does: each is measured, then learnt from."""

    def __init__(
        self,
        policy: Policy,
        world: World,
        rng: np.random.Generator,
        demonstrator: Demonstrator | None = None,
    ) -> None:
        self._policy, self._world, self._rng = policy, world, rng
        self._demonstrator = demonstrator or Demonstrator()
        self._calibrator = Calibrator(policy.rig)
        self._made, self._step = 0, 1
        self._forecaster, self._renewal = policy, 0.0
        self._true = self._seen = np.zeros(1)

    def until(self, count: int) -> None:
        """Makes pushes until there have been ``count`` in all."""
        while self._made < count:
            push = self._rehearsed(self._push(*self._choose()))
            self._made += 1
            self._calibrator.add(push)
            self._policy.score(push)
            self._policy.learn(push)
            self._policy.inform(self._calibrator)

    def _choose(self) -> tuple[float, float | None]:
        policy, rng = self._policy, self._rng
        if not isinstance(policy, Imitation):
            return policy.practice_speed(rng, float(self._seen[0])), None
        target = float(policy.rig.targets.draw(rng))
        wobble, blunders = self._demonstrator
        error = rng.uniform(0.7, 1.15) if rng.random() < blunders else rng.normal(1, wobble)
        return float(_best_speed(policy.rig, self._world, target)) * max(error, 0.1), target

    def _rehearsed(self, push: Push) -> Push:
        """The push with a forecast of it, unless a demonstrator made it.

        That is by a copy of the policy which is renewed ever less often, as training takes long.
        """
        if push.target or not self._policy.rehearses(push.step):
            return push
        if self._made >= self._renewal:
            self._renewal = _RENEWAL_GROWTH * self._made
            self._forecaster = copy.copy(self._policy)
            self._forecaster.samples = self._policy.samples.copy()
            self._forecaster.inform(self._calibrator.estimate())
        action, box = Action(push.speed or 0.0), PlanarPose(push.start)
        target, forecast = self._forecaster.rehearse(action, box, push.step)
        return replace(push, practice_target=target, forecast=forecast)

    def _push(self, speed: float, target: float | None) -> Push:
        true = self._true + batch.slid(self._world, [speed], self._rng, self._true)
        seen = np.maximum(batch.measure(self._world, true, self._rng), self._seen + 10 * SMALLEST)
        start, step = float(self._seen[0]), self._step
        self._step = step % self._policy.pushes + 1
        self._true, self._seen = (true, seen) if self._step > 1 else np.zeros((2, 1))
        distance = float(seen[0]) - start
        return Push(
            self._made, target=target, speed=speed, distance=distance, step=step, start=start
        )


def believed_world(rig: Rig) -> World:
    """The world that the rig's uncalibrated simulator believes in."""
    return World(rig.belief.friction, rig.belief.scatter, sensor_noise=rig.believed_sensor_noise)


def fitted_world(rig: Rig, estimate: Estimate, around: float | None = None) -> World:
    """The world in which the box slides as the estimate expects.

    It is fitted over the rig's targets, or ``around`` a slide of so many metres. Where the launch
    speed was measured, the gain is kept apart from the friction.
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
    """An upper bound on the success rate of a source's trials, by simulation in the fitted world.

    It is that of the best policy of as many pushes, where only the fitted scatter goes wrong. None
    if there are too few slides or no targets, or if the trials use slow pushing, which is not
    simulated here.
    """
    policy_corrects = source.info and source.info.policy == Correcting.name
    if policy_corrects or any(push.outcome is PushOutcome.PLACED for push in source.pushes):
        return None
    if estimate.pushes < _FEWEST_FOR_SCATTER or not any(push.target for push in source.pushes):
        return None
    rig, world, rng = source.rig, fitted_world(source.rig, estimate), np.random.default_rng(0)
    targets = rig.targets.draw(rng, _BOUND_TRIALS)
    if all(push.final for push in source.pushes):
        trials = play_best(rig, world, targets, rng)
    else:
        try:
            policy = TwoPush(rig)
        except InputError:  # this arm cannot nudge, so the later steps were something else
            return None
        Practice(policy, world, rng).until(_PRACTICE)
        trials = play(policy, world, targets, rng)
    return float(trials.hits.mean())
