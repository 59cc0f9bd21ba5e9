"""Runs a policy live, and decides each strike: practise, explore, aim, nudge or decline."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.pushing.estimation import experiment_design
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.estimation.track_record import ForecastResult
from simreal_ros.pushing.options import RunOptions
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.policies.base import Policy
from simreal_ros.pushing.policies.calibrated import Correcting
from simreal_ros.pushing.records.push import Push, Strike, TrialRequest
from simreal_ros.pushing.task import Action, PlanarPose, Target
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.task.pushing.goal import Goal


class Decision(NamedTuple):
    """What to do for one push.

    A strike that is declined has no ``trajectory``, and a ``reason``. A slow push has a ``goal``.
    """

    strike: Strike
    trajectory: Trajectory | None
    reason: str = ""

    @property
    def goal(self) -> Goal | None:
        """Where a slow push is to bring the box, or None for a strike."""
        strike = self.strike
        return Goal(strike.target, strike.target_y) if strike.is_slow and strike.target else None


class PolicyExecutor:
    """Applies a run's options (practice, exploration, freezing, least chance) around a policy.

    It turns the policy's choice into a trajectory. Raises InputError if the policy cannot be run
    with these options.
    """

    def __init__(self, policy: Policy, options: RunOptions) -> None:
        policy.check_usable(unattended=bool(options.practice or options.explore or options.frozen))
        self.policy, self._options = policy, options
        self._planner = StrikePlanner(policy.rig)
        self._rng = np.random.default_rng([options.seed or 0, 1])  # not the targets' stream
        self._practised = 0
        self._frozen = self._begun = False
        self._target: Target | None = None  # of the trial under way, unless that is practice

    @property
    def practising(self) -> bool:
        """Whether practice pushes are still to be made."""
        return self._practised < (self._options.practice or 0)

    def carry_on(self, practised: int, frozen: bool) -> None:
        """Takes up a run that had made so many pushes of practice, and had frozen or not."""
        self._practised, self._frozen = practised, frozen

    def inform(self, estimate: Estimate) -> None:
        """Gives the policy a new calibration, unless it is frozen."""
        if not self._begun:
            self.policy.inherit(estimate)
        if not self._frozen:
            self.policy.inform(estimate)

    def learn(self, push: Push) -> None:
        """Scores a finished push and, unless it was made frozen, lets the policy learn from it."""
        self._begun = True
        self.policy.score(push)
        if self.policy.learns and not push.frozen:
            self.policy.learn(push)

    def decide(self, request: TrialRequest, target: Target | None) -> Decision:
        """Decides the push that ``request`` asks for. What cannot be planned is declined.

        ``target`` is None for a nudge, which keeps that of its trial.
        """
        self._begun = True
        if request.step == 1:
            self._target = None if self.practising else target
        strike = Strike(
            request.trial,
            step=request.step,
            start=request.start,
            aside=request.aside,
            yaw=request.yaw,
        )
        try:
            if self._target is None:
                return self._practise(strike, request.box)
            strike = replace(strike, target=self._target.x, target_y=self._target.y)
            return self._aim(strike, request.box, self._target)
        except InputError as error:
            self._frozen = self._options.frozen and self._target is not None
            return Decision(
                replace(strike, declined=True, frozen=self._is_fixed()), None, str(error)
            )

    def _practise(self, strike: Strike, box: PlanarPose) -> Decision:
        speed = self.policy.practice_speed(self._rng, box.x if strike.step > 1 else 0.0)
        self._practised += 1
        final = strike.step == self.policy.pushes or not self.practising
        action = self._down_the_lane(speed, box)
        if self.policy.rehearses(strike.step):
            target, forecast = self.policy.rehearse(action, box, strike.step)
            strike = replace(strike, practice_target=target, forecast=forecast)
        return self._plan(replace(strike, final=final), action, box)

    def _aim(self, strike: Strike, box: PlanarPose, target: Target) -> Decision:
        policy, options = self.policy, self._options
        if not isinstance(policy, Correcting):
            action = policy.act(target, box, strike.step)
        elif strike.step == 1:
            action = self._strike_to_correct(policy, target, box)
        else:
            slow = self._with_chance(strike, policy.correction_chance())
            return Decision(replace(slow, corrects=True, frozen=self._is_fixed()), None)
        forecast = policy.forecast(action, target, box, strike.step)
        chance = policy.stated(forecast, strike.step)
        unsure = chance < options.min_chance or not options.min_chance
        if strike.step == 1 and options.explore and not self._frozen and unsure:
            advice = experiment_design.advise(policy.estimate, policy.rig)
            if advice.explore:
                aimless = replace(strike, target=None, target_y=0.0)
                return self._plan(aimless, self._down_the_lane(advice.speed, box), box)
        self._frozen = options.frozen
        strike = replace(self._with_chance(strike, forecast), frozen=self._is_fixed())
        if strike.step == 1:
            if not (isinstance(policy, Correcting) and policy.reaches(target)):
                policy.check(target.x)
            if chance < options.min_chance:
                reason = self._too_unlikely(target, chance, forecast)
                return Decision(replace(strike, declined=True), None, reason)
        final = strike.step == policy.pushes and not policy.corrects
        return self._plan(replace(strike, final=final, corrects=policy.corrects), action, box)

    def _with_chance(self, strike: Strike, forecast: float) -> Strike:
        chance = self.policy.stated(forecast, strike.step)
        return replace(strike, chance=round(chance, 6), forecast=round(forecast, 6))

    def _too_unlikely(self, target: Target, chance: float, forecast: float) -> str:
        least, results = self._options.min_chance, self.policy.records[0].results
        reason = (
            f"the chance of hitting {target.x:.3f} m is {chance:.0%}, and {least:.0%} is asked for"
        )
        if forecast < least:
            return reason
        hits = f"{results.count(ForecastResult.HIT)} of its last {len(results)} trials"
        return f"{reason}: the model gives {forecast:.0%}, but only {hits} hit"

    def _strike_to_correct(self, policy: Correcting, target: Target, box: PlanarPose) -> Action:
        """Straight down the lane if the joints are too slow to steer it. The push does the rest."""
        steered = policy.strike_for(target, box)
        try:
            self._planner.plan_action(steered, box, 1)
        except InputError:
            if policy.reaches(target):
                return policy.strike_for(Target(target.x), box)
        return steered

    def _is_fixed(self) -> bool:
        """Whether no trial changes what is done in the next."""
        adapts = self.policy.learns or self._options.min_chance > 0 or self._options.explore
        return self._frozen or not adapts

    def _down_the_lane(self, speed: float, box: PlanarPose) -> Action:
        return self.policy.steer(speed, box, Target(self.policy.rig.lane.length))

    def _plan(self, strike: Strike, action: Action, box: PlanarPose) -> Decision:
        speed, heading, offset = (float(value) + 0.0 for value in action)
        motion = self._planner.plan_action(Action(speed, heading, offset), box, strike.step)
        wait = motion.sets_out if strike.step == 1 else motion.begins
        planned = replace(strike, speed=speed, heading=heading, offset=offset)
        return Decision(replace(planned, duration=motion.duration, wait=wait), motion)
