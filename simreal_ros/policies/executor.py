"""Decides each strike of a run: practise, explore, aim, nudge or decline."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simreal_ros.calibration import next_push
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.config.options import RunOptions
from simreal_ros.errors import InputError
from simreal_ros.policies.base import Policy
from simreal_ros.records.push import Cue, Push, Strike
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.task.pose import PlanarPose
from simreal_ros.task.strike import StrikePlanner
from simreal_ros.task.target import Target


class Decision(NamedTuple):
    """A strike that is declined has no trajectory, and a ``reason``."""

    strike: Strike
    trajectory: Trajectory | None
    reason: str = ""


class PolicyExecutor:
    def __init__(self, policy: Policy, options: RunOptions) -> None:
        policy.check_usable(unattended=bool(options.practice or options.explore or options.frozen))
        self.policy, self._options = policy, options
        self._planner = StrikePlanner(policy.rig)
        self._rng = np.random.default_rng([options.seed or 0, 1])  # not the targets' stream
        self._practised = 0
        self._frozen = False
        self._target: float | None = None  # of the trial under way, unless that is practice

    @property
    def practising(self) -> bool:
        return self._practised < (self._options.practice or 0)

    def inform(self, estimate: Estimate) -> None:
        if not self._frozen:
            self.policy.inform(estimate)

    def learn(self, push: Push) -> None:
        if self.policy.learns and not push.frozen:
            self.policy.learn(push)

    def decide(self, cue: Cue, target: float | None) -> Decision:
        """``target`` is None for a nudge, which keeps that of its trial."""
        if cue.step == 1:
            self._target = None if self.practising else target
        strike = Strike(
            cue.trial, self._target, step=cue.step, start=cue.start, sideways=cue.sideways
        )
        try:
            if self._target is None:
                return self._practise(strike)
            return self._aim(strike, self._target)
        except InputError as error:
            self._frozen = self._options.frozen and self._target is not None
            return Decision(
                replace(strike, declined=True, frozen=self._is_fixed()), None, str(error)
            )

    def _practise(self, strike: Strike) -> Decision:
        speed = self.policy.practice_speed(self._rng, strike.start)
        self._practised += 1
        final = strike.step == self.policy.pushes or not self.practising
        return self._plan(replace(strike, final=final), speed)

    def _aim(self, strike: Strike, target: float) -> Decision:
        policy, options = self.policy, self._options
        box = PlanarPose(strike.start, strike.sideways)
        speed = float(policy.act(Target(target), box, strike.step).speed)
        if strike.step > 1:
            chance = policy.nudge_chance(target, strike.start, speed)
        else:
            chance = float(policy.chance(target, speed))
            unsure = chance < options.min_chance
            if options.explore and not self._frozen and (unsure or not options.min_chance):
                advice = next_push.advise(policy.estimate, policy.rig)
                if advice.explore:
                    return self._plan(replace(strike, target=None), advice.speed)
        self._frozen = options.frozen
        strike = replace(strike, chance=round(chance, 6), frozen=self._is_fixed())
        if strike.step == 1:
            policy.check(target)
            if chance < options.min_chance:
                reason = (
                    f"the chance of hitting {target:.3f} m is {chance:.0%}, "
                    f"and {options.min_chance:.0%} is asked for"
                )
                return Decision(replace(strike, declined=True), None, reason)
        return self._plan(replace(strike, final=strike.step == policy.pushes), speed)

    def _is_fixed(self) -> bool:
        """Whether no trial changes what is done in the next."""
        adapts = self.policy.learns or self._options.min_chance > 0 or self._options.explore
        return self._frozen or not adapts

    def _plan(self, strike: Strike, speed: float) -> Decision:
        planner = self._planner
        motion = planner.plan_nudge(speed, strike.start) if strike.step > 1 else planner.plan(speed)
        timing = replace(strike, speed=speed, duration=motion.duration, wait=motion.begins)
        return Decision(timing, motion)
