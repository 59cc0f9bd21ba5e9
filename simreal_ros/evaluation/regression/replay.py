"""Tries a policy against a case, in the builtin simulator or in Gazebo."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simreal_ros.calibration.estimate import Estimate
from simreal_ros.config import rig_file
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.evaluation import simulated_trials
from simreal_ros.evaluation.regression import cases
from simreal_ros.evaluation.regression.cases import Case
from simreal_ros.policies import catalog
from simreal_ros.policies.base import Declined, Policy
from simreal_ros.policies.executor import Conduct
from simreal_ros.sim.builtin import batch
from simreal_ros.sim.single_pushes import GazeboSlides


class CaseResult(NamedTuple):
    passed: bool
    detail: str


@dataclass(frozen=True)
class CaseTask:
    case: Case
    policy: Policy
    backend: str

    def run(self) -> CaseResult:
        case, rig = self.case, self.policy.rig
        best = cases.best_rate(rig, case.world, case.target)
        if best <= cases.MARGIN:
            return CaseResult(True, f"even the best single push hits only {best:.0%} here")
        try:
            self.policy.check(case.target)
            return self._in_gazebo() if self.backend == "gazebo" else self._in_builtin(best)
        except Declined as error:
            return CaseResult(False, f"declined: {error}")

    def _in_builtin(self, best: float) -> CaseResult:
        targets, rng = np.full(cases.TRIALS, self.case.target), np.random.default_rng(0)
        stops = simulated_trials.last_stops(self.policy, self.case.world, targets, rng)
        rate = float(simulated_trials.hits(self.policy.rig, targets, stops).mean())
        return CaseResult(
            rate >= best - cases.MARGIN,
            f"hits {rate:.0%} where the best single push hits {best:.0%}, "
            f"and stops {100 * np.mean(stops - targets):+.1f} cm from the target on average",
        )

    def _in_gazebo(self) -> CaseResult:
        """One trial, since nothing scatters there.

        Gazebo's arm loses speed in the blow in a way of its own. A probe measures that, and the
        commands are scaled so that the case's arm is the one that is tried.
        """
        policy, target, world = self.policy, self.case.target, self.case.world
        first = float(policy.speed_for(target))
        bench = GazeboSlides(policy.rig, world.friction)
        try:
            probed = bench.slide(first)
            scale = (float(batch.typical(world, first)) / max(probed, 1e-3)) ** 0.5
            stop, tolerance = bench.slide(scale * first), policy.rig.targets.tolerance
            if policy.pushes > 1 and stop < target - tolerance:
                nudge = batch.launch_speed(world, policy.nudge_for(target, stop))
                stop = bench.slide(float(nudge), stop)
        finally:
            bench.close()
        return CaseResult(
            abs(stop - target) <= tolerance,
            f"stops {100 * (stop - target):+.1f} cm from the target",
        )


def policy_for(found: Sequence[Case], given: str, calibration: str, rig_name: str | None) -> Policy:
    """The policy to try, trained, on the rig of the cases."""
    if rig_name is None and found[0].rig not in rig_file.bundled():
        raise InputError(f"the cases are of the rig '{found[0].rig}': give its file with --rig")
    rig = Rig.load(rig_name or found[0].rig)
    for case in (case for case in found if case.rig != rig.name):
        raise InputError(f"the case {case.name} is of the rig '{case.rig}', not '{rig.name}'")
    policy = catalog.make(given, rig)
    Conduct(frozen=True).check(policy)
    if calibration:
        estimate = Estimate.load(calibration)
        estimate.check_rig(rig)
        policy.inform(estimate)
    policy.prepare()
    return policy
