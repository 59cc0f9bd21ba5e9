"""Tries a policy against a case, in the builtin simulator or in Gazebo."""

import os
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simreal_ros.evidence import stand_in_trials
from simreal_ros.evidence.regression import cases
from simreal_ros.evidence.regression.cases import Case
from simreal_ros.model.rig import Rig
from simreal_ros.model.strike import StrikePlanner
from simreal_ros.policies.base import Declined, Policy
from simreal_ros.sim import batch, gazebo
from simreal_ros.sim.simulation import Simulation
from simreal_ros.sim.world import World


class Result(NamedTuple):
    passed: bool
    detail: str


@dataclass(frozen=True)
class Task:
    case: Case
    policy: Policy
    backend: str

    def run(self) -> Result:
        case, rig = self.case, self.policy.rig
        best = cases.best_rate(rig, case.world, case.target)
        if best <= cases.MARGIN:
            return Result(True, f"even the best single push hits only {best:.0%} here")
        try:
            self.policy.check(case.target)
            return self._in_gazebo() if self.backend == "gazebo" else self._in_builtin(best)
        except Declined as error:
            return Result(False, f"declined: {error}")

    def _in_builtin(self, best: float) -> Result:
        targets, rng = np.full(cases.TRIALS, self.case.target), np.random.default_rng(0)
        stops = stand_in_trials.last_stops(self.policy, self.case.world, targets, rng)
        rate = float(stand_in_trials.hits(self.policy.rig, targets, stops).mean())
        return Result(
            rate >= best - cases.MARGIN,
            f"hits {rate:.0%} where the best single push hits {best:.0%}, "
            f"and stops {100 * np.mean(stops - targets):+.1f} cm from the target on average",
        )

    def _in_gazebo(self) -> Result:
        """One trial, since nothing scatters there.

        Gazebo's arm loses speed in the blow in a way of its own. A probe measures that, and the
        commands are scaled so that the case's arm is the one that is tried.
        """
        policy, target, world = self.policy, self.case.target, self.case.world
        first = float(policy.speed_for(target))
        bench = _Gazebo(policy.rig, world.friction)
        try:
            probed = bench.slide(first)
            scale = (float(batch.typical(world, first)) / max(probed, 1e-3)) ** 0.5
            stop, tolerance = bench.slide(scale * first), policy.rig.targets.tolerance
            if policy.pushes > 1 and stop < target - tolerance:
                nudge = batch.launch_speed(world, policy.nudge_for(target, stop))
                stop = bench.slide(float(nudge), stop)
        finally:
            bench.close()
        return Result(
            abs(stop - target) <= tolerance,
            f"stops {100 * (stop - target):+.1f} cm from the target",
        )


class _Gazebo:
    def __init__(self, rig: Rig, friction: float) -> None:
        os.environ.update(GZ_IP="127.0.0.1", GZ_PARTITION=f"simreal_{os.getpid()}")
        self._limits, self._planner, world = rig.speeds, StrikePlanner(rig), World(friction)
        scene = gazebo.GazeboScene(rig, world, self._planner.home)
        self._simulation = Simulation(rig, world, scene, 0)
        self.close = self._simulation.close

    def slide(self, speed: float, start: float = 0.0) -> float:
        """Where the box stops. With a ``start``, it is nudged from where it lies."""
        speed, planner = min(max(speed, self._limits.min), self._limits.max), self._planner
        if not start:
            self._simulation.reset()
            self._play()
        self._simulation.follow(planner.plan_nudge(speed, start) if start else planner.plan(speed))
        return self._play()

    def _play(self) -> float:
        while self._simulation.busy:
            place = self._simulation.step().box[0]
        return place
