"""Tries a policy against a case, in a batch of trials or in a physics engine."""

import math
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.analysis import simulated_trials
from simreal_ros.pushing.analysis.regression_cases import MARGIN, Case
from simreal_ros.pushing.backends import Backend
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.policies.base import Declined, Policy
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import Action, PlanarPose, Target
from simreal_ros.pushing.trials.batch import TrialBatch
from simreal_ros.pushing.worlds import batch
from simreal_ros.pushing.worlds.simulation import SinglePushes

_TRIALS = 2000


class CaseResult(NamedTuple):
    passed: bool
    detail: str


@dataclass(frozen=True)
class CaseTask:
    case: Case
    policy: Policy
    backend: Backend

    def run(self) -> CaseResult:
        case, rig = self.case, self.policy.rig
        targets, rng = np.full(_TRIALS, case.target), np.random.default_rng(0)
        best = float(simulated_trials.play_best(rig, case.world, targets, rng).hits.mean())
        if best <= MARGIN:
            return CaseResult(True, f"even the best single push hits only {best:.0%} here")
        try:
            self.policy.check(case.target)
            return self._in_batch(best) if self.backend.batch else self._in_engine()
        except Declined as error:
            return CaseResult(False, f"declined: {error}")

    def _in_batch(self, best: float) -> CaseResult:
        targets, rng = np.full(_TRIALS, self.case.target), np.random.default_rng(0)
        trials = simulated_trials.play(self.policy, self.case.world, targets, rng)
        rate = float(trials.hits.mean())
        return CaseResult(
            rate >= best - MARGIN,
            f"hits {rate:.0%} where the best single push hits {best:.0%}, "
            f"and stops {100 * np.mean(trials.box.x - targets):+.1f} cm from the target on average",
        )

    def _in_engine(self) -> CaseResult:
        """One trial, since nothing scatters there.

        The engine's arm loses speed in the blow in a way of its own. A probe measures that, and
        the commands are scaled so that the case's arm is the one that is tried.
        """
        policy, target, world = self.policy, self.case.target, self.case.world
        with closing(SinglePushes(self.backend, policy.rig, world.friction)) as engine:

            def slide(speed: float, start: float = 0.0) -> PlanarPose:
                stop = engine.push(speed, start)
                return PlanarPose(math.hypot(stop.x, stop.y))  # a case's world has no sides

            def push(action: Action, box: PlanarPose, _: object) -> PlanarPose:
                speed, start = action.speed.item(), box.x.item()
                if start:
                    return slide(float(batch.launch_speed(world, speed)), start)
                probed = max(slide(speed).x, 1e-3)
                return slide(speed * (float(batch.typical(world, speed)) / probed) ** 0.5)

            trial = TrialBatch(Target(np.array([target])), policy.rig.targets, policy.pushes)
            trial.play(policy.act, push)
        miss = trial.box.x.item() - target
        return CaseResult(trial.hits.item(), f"stops {100 * miss:+.1f} cm from the target")


def policy_for(found: Sequence[Case], given: str, calibration: str, rig_name: str | None) -> Policy:
    """The policy to try, trained, on the rig of the cases."""
    if rig_name is None and found[0].rig not in rig_file.bundled():
        raise InputError(f"the cases are of the rig '{found[0].rig}': give its file with --rig")
    rig = Rig.load(rig_name or found[0].rig)
    for case in (case for case in found if case.rig != rig.name):
        raise InputError(f"the case {case.name} is of the rig '{case.rig}', not '{rig.name}'")
    policy = catalog.make(given, rig)
    policy.check_usable(unattended=True)
    if calibration:
        estimate = Estimate.load(calibration)
        estimate.check_rig(rig)
        policy.inform(estimate)
    policy.prepare()
    return policy


# MERGED The results as JUnit XML, which CI servers show.

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def document(suite: str, results: Sequence[tuple[Case, CaseResult]]) -> bytes:
    """A case's class is its rig and its cause, so that servers group the misses by cause."""
    counts = {"tests": len(results), "failures": sum(not one.passed for _, one in results)}
    root = ElementTree.Element("testsuites")
    parent = _add(root, "testsuite", name=suite, errors=0, skipped=0, **counts)
    for case, result in results:
        element = _add(parent, "testcase", classname=f"{case.rig}.{case.cause}", name=case.name)
        if not result.passed:
            _add(element, "failure", message=result.detail, type=case.cause)
        _add(element, "system-out").text = _text(f"target {case.target:g} m: {result.detail}")
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {key: _text(v) for key, v in attributes.items()})


def _text(value: object) -> str:
    return _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", str(value))
