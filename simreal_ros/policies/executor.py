"""Decides each strike of a run: practise, explore, aim, nudge or decline."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simreal_ros.calibration import next_push
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.errors import InputError
from simreal_ros.policies.base import Policy
from simreal_ros.records.push import Cue, Push, Strike
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.task.strike import StrikePlanner


@dataclass(frozen=True)
class Conduct:
    """docs/policies.md describes each."""

    practice: int = 0
    frozen: bool = False
    explore: bool = False
    min_chance: float = 0.0

    def check(self, policy: Policy) -> None:
        policy.check_conduct(unattended=self.practice > 0 or self.explore or self.frozen)


class Decision(NamedTuple):
    """A strike that is declined has no trajectory, and a ``reason``."""

    strike: Strike
    trajectory: Trajectory | None
    reason: str = ""


class PolicyExecutor:
    def __init__(self, policy: Policy, conduct: Conduct, seed: int = 0) -> None:
        conduct.check(policy)
        self.policy, self._conduct = policy, conduct
        self._planner = StrikePlanner(policy.rig)
        self._rng = np.random.default_rng([seed, 1])  # not the targets' stream
        self._practised = 0
        self._frozen = False
        self._target: float | None = None  # of the trial under way, unless that is practice

    @property
    def practising(self) -> bool:
        return self._practised < self._conduct.practice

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
            self._frozen = self._conduct.frozen and self._target is not None
            return Decision(
                replace(strike, declined=True, frozen=self._is_fixed()), None, str(error)
            )

    def _practise(self, strike: Strike) -> Decision:
        speed = self.policy.practice_speed(self._rng, strike.start)
        self._practised += 1
        final = strike.step == self.policy.pushes or not self.practising
        return self._plan(replace(strike, final=final), speed)

    def _aim(self, strike: Strike, target: float) -> Decision:
        policy, conduct = self.policy, self._conduct
        if strike.step > 1:
            speed = float(policy.nudge_for(target, strike.start))
            chance = policy.nudge_chance(target, strike.start, speed)
        else:
            speed = float(policy.speed_for(target))
            chance = float(policy.chance(target, speed))
            unsure = chance < conduct.min_chance
            if conduct.explore and not self._frozen and (unsure or not conduct.min_chance):
                advice = next_push.advise(policy.estimate, policy.rig)
                if advice.explore:
                    return self._plan(replace(strike, target=None), advice.speed)
        self._frozen = conduct.frozen
        strike = replace(strike, chance=round(chance, 6), frozen=self._is_fixed())
        if strike.step == 1:
            policy.check(target)
            if chance < conduct.min_chance:
                reason = (
                    f"the chance of hitting {target:.3f} m is {chance:.0%}, "
                    f"and {conduct.min_chance:.0%} is asked for"
                )
                return Decision(replace(strike, declined=True), None, reason)
        return self._plan(replace(strike, final=strike.step == policy.pushes), speed)

    def _is_fixed(self) -> bool:
        """Whether no trial changes what is done in the next."""
        adapts = self.policy.learns or self._conduct.min_chance > 0 or self._conduct.explore
        return self._frozen or not adapts

    def _plan(self, strike: Strike, speed: float) -> Decision:
        planner = self._planner
        motion = planner.plan_nudge(speed, strike.start) if strike.step > 1 else planner.plan(speed)
        timing = replace(strike, speed=speed, duration=motion.duration, wait=motion.begins)
        return Decision(timing, motion)
