"""Regression tests for policies: keeps each real miss as a case, and tries later policies on it.

A case is the target that was missed, in a simulated world that is fitted to the pushes of that
time, with the likeliest cause. A policy is tried on it in a batch of trials, or in a physics
engine.
"""

import json
import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simreal_ros.common import documents
from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document, number, section
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import LARGEST
from simreal_ros.evaluation import junit
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.analysis import simulated_trials
from simreal_ros.pushing.backends import Backend
from simreal_ros.pushing.estimation import offline
from simreal_ros.pushing.estimation.calibrator import Calibrator
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.policies.base import Declined, Policy
from simreal_ros.pushing.records.push import SMALLEST, Push, PushOutcome
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import Action, PlanarPose, Target
from simreal_ros.pushing.trials.batch import TrialBatch
from simreal_ros.pushing.worlds import batch
from simreal_ros.pushing.worlds.simulation import SinglePushes
from simreal_ros.pushing.worlds.world import World

# A strike, or a policy, is at fault if it hits this much less often than one perfect push would.
_MARGIN = 0.2
CAUSES = {
    "avoidable": "a better policy would mostly have hit",
    "scatter": "the strike was sound, and the slide scattered",
    "sideways": "the slide was long enough, and ended beside the target",
    "mishap": "the push was cut short, disturbed or lost, or slid unlike the others",
    "declined": "the policy did not strike",
    "unknown": "the data do not show why",
}

# Slides that it takes to tell a wrong speed from a glitch, and scatter from a model that is wrong.
_FEWEST_FOR_A_SPEED, _FEWEST_FOR_SCATTER = 3, 12
_FEWEST_FOR_A_PATTERN = 8
_SURE = 1.3  # standard errors: nine times in ten, on one side
_PATTERN = 2.0  # standard errors of the correlation between neighbouring residuals
_WILD = 4.0  # standard deviations, beyond which scatter explains nothing

FORMAT = 1

_SCHEMA = section(
    {
        "format": {"const": FORMAT},
        "rig": {"type": "string"},
        "target": number(SMALLEST, LARGEST),
        "cause": {"enum": list(CAUSES)},
        "world": {"type": "object"},
        "happened": {"type": "object"},
    },
    optional=["happened"],
)

_TRIALS = 2000  # of a case, in a batch


@dataclass(frozen=True)
class Case:
    """One miss, kept as a test.

    Attributes:
        name: The stem of its file.
        rig: The name of the rig that missed.
        target: The target's x, in metres.
        cause: A key of ``CAUSES``.
        world: The simulated world that slides as the real one did, around that target.
        happened: The trial's own figures, for people to read. No test depends on them.
    """

    name: str
    rig: str
    target: float
    cause: str
    world: World
    happened: Document

    def to_yaml(self) -> str:
        """The text of the case's file."""
        document = {"format": FORMAT, "rig": self.rig, "target": self.target, "cause": self.cause}
        document |= {"world": self.world.to_document(), "happened": self.happened}
        heading = f"# A simreal_ros regression case: {CAUSES[self.cause]}.\n"
        return heading + documents.dump(document)

    @classmethod
    def load(cls, path: Path) -> "Case":
        """Reads a case's file. Raises an InputError that names what is wrong in it."""
        document = documents.load(path)
        documents.check_format(document, FORMAT, str(path))
        documents.check(document, _SCHEMA, str(path))
        world, happened = (
            World.from_document(document["world"], str(path)),
            document.get("happened"),
        )
        return cls(
            path.stem, document["rig"], document["target"], document["cause"], world, happened or {}
        )


def files_in(path: Path) -> list[Path]:
    """The cases' files in a folder, in the order of their names, or the one that is given."""
    if not path.exists():
        raise InputError(f"{path} does not exist: `simreal regress add RUN` makes cases")
    return sorted([*path.glob("*.yaml"), *path.glob("*.yml")]) if path.is_dir() else [path]


def misses(source: Source, most: int | None = None) -> Iterator[Case]:
    """Makes a case of each trial that missed, or of the first ``most``.

    Its world is fitted to all the pushes between the two change points around it.
    """
    rig, left = source.rig, len(source.pushes) if most is None else most
    for segment in offline.segments(rig, source.pushes):
        missed = [push for push in segment if push.success is False][:left]
        left -= len(missed)
        evidence = _Evidence(rig, segment if missed else [])
        estimate = evidence.estimate
        for push in missed:
            assert push.target is not None
            world = (
                simulated_trials.fitted_world(rig, estimate, push.target)
                if estimate.pushes
                else simulated_trials.believed_world(rig)
            )
            yield _case(rig, push, push.target, world, evidence.cause(push, push.target))


def _case(rig: Rig, push: Push, target: float, world: World, cause: str) -> Case:
    """The name comes from the push alone, so that a run added twice gives no case twice."""
    facts = {"speed": push.speed, "miss": push.miss}
    if push.stop and push.direction is not None:
        facts["aside"] = push.miss_sideways
    happened: Document = {"trial": push.trial, "outcome": push.outcome.value}
    happened |= {key: round(value, 4) for key, value in facts.items() if value is not None}
    checksum = zlib.crc32(
        json.dumps([rig.name, push.trial, target, push.speed, push.distance]).encode()
    )
    return Case(
        f"miss_{1000 * target:04.0f}mm_{checksum:08x}",
        rig.name,
        round(target, 4),
        cause,
        world,
        happened,
    )


class _Evidence:
    """What the pushes between two change points say of each miss among them."""

    def __init__(self, rig: Rig, pushes: Sequence[Push]) -> None:
        calibrator = Calibrator(rig)
        used = [push for push in pushes if calibrator.add(push)]
        self._rig, self.estimate = rig, calibrator.estimate()
        self._outliers = set(self.estimate.outliers)
        slid = [
            p for p in used if p.outcome is PushOutcome.STOPPED and p.trial not in self._outliers
        ]
        speed, distance = np.reshape([(p.known_speed, p.distance) for p in slid], (-1, 2)).T
        residuals = np.log(distance / self.estimate.predict(speed).mean)
        self._slides = len(slid)
        # Residuals that follow the speed, or the time, are the model's error and not scatter.
        self._fits = not (_has_pattern(residuals) or _has_pattern(residuals[np.argsort(speed)]))

    def cause(self, push: Push, target: float) -> str:
        """The key in ``CAUSES`` for the last push of a trial that missed."""
        targets = self._rig.targets
        if push.outcome is PushOutcome.DECLINED:
            return "declined"
        if push.stop is None and push.outcome is not PushOutcome.LEFT_LANE:
            return "mishap"
        if push.miss is not None and abs(push.miss) <= targets.tolerance:
            beside = abs(push.miss_sideways) > targets.half_width
            return "sideways" if beside else "unknown"  # its source says that it failed
        # The calibration says nothing of a nudge, a slow push or a strike of unknown speed.
        if push.step > 1 or not push.speed or self._slides < _FEWEST_FOR_A_SPEED:
            return "unknown"
        return self._by_the_speed(push, push.speed, target)

    def _by_the_speed(self, push: Push, speed: float, target: float) -> str:
        curve, expected = self.estimate.effective_curve, self.estimate.predict(speed).mean
        scatter = expected * math.sqrt(curve.noise(expected))
        # How far the strike was from the right one, toward the side on which it did miss.
        error = (expected - target) * (1 if push.miss is None else math.copysign(1, push.miss))
        uncertainty = _SURE * (
            expected * math.sqrt(curve.variance(speed)) if self._fits else scatter
        )
        if error > uncertainty and self._costs(error - uncertainty, scatter):
            return "avoidable"
        if push.trial in self._outliers:
            return "mishap"
        known = self._fits and self._slides >= _FEWEST_FOR_SCATTER
        usual = push.miss is not None and abs(target + push.miss - expected) < _WILD * scatter
        sound = not self._costs(abs(error) + uncertainty, scatter)
        return "scatter" if known and usual and sound else "unknown"

    def _costs(self, error: float, scatter: float) -> bool:
        """Whether aiming so many metres off loses more than ``_MARGIN`` of the hits."""
        from scipy.special import ndtr

        tolerance, errors = self._rig.targets.tolerance, np.array([0, error])
        best, rate = ndtr((tolerance - errors) / scatter) - ndtr((-tolerance - errors) / scatter)
        return bool(rate < best - _MARGIN)


def _has_pattern(residuals: Floats) -> bool:
    """Von Neumann's test: whether each residual is like the one before it."""
    if (count := len(residuals)) < _FEWEST_FOR_A_PATTERN:
        return False
    apart, spread = np.sum(np.diff(residuals) ** 2) / 2, np.sum(residuals**2)
    return bool(apart < spread * (1 - max(_PATTERN / math.sqrt(count), 0.2)))


class CaseResult(NamedTuple):
    """Whether a policy ``passed`` a case, and the figures behind that in words."""

    passed: bool
    detail: str


@dataclass(frozen=True)
class CaseTask:
    """Tries one frozen policy on one case, on any worker."""

    case: Case
    policy: Policy
    backend: Backend

    def run(self) -> CaseResult:
        """Plays the case. The policy passes if it does about as well as one perfect push.

        In a batch, its success rate may be 20 percentage points lower. In an engine, it must hit.
        """
        case, rig = self.case, self.policy.rig
        targets, rng = np.full(_TRIALS, case.target), np.random.default_rng(0)
        best = float(simulated_trials.play_best(rig, case.world, targets, rng).hits.mean())
        if best <= _MARGIN:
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
            rate >= best - _MARGIN,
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
    """Makes the policy to try, trained and ready, on the rig of the cases.

    Args:
        found: The cases: at least one.
        given: A method's name, a saved policy, a run or a ``module:Class``.
        calibration: A calibration file for it to go by, or an empty string.
        rig_name: A bundled rig or a rig file. Without it, the cases must name a bundled one.

    Raises:
        InputError: The cases or the calibration are of another rig, or the policy needs a person.
    """
    if rig_name is None and found[0].rig not in rig_file.bundled():
        raise InputError(f"the cases are of the rig '{found[0].rig}': give its file with --rig")
    rig = Rig.load(rig_name or found[0].rig)
    if case := next((case for case in found if case.rig != rig.name), None):
        raise InputError(f"the case {case.name} is of the rig '{case.rig}', not '{rig.name}'")
    policy = catalog.make(given, rig)
    policy.check_usable(unattended=True)
    if calibration:
        estimate = Estimate.load(calibration)
        estimate.check_rig(rig)
        policy.inform(estimate)
    policy.prepare()
    return policy


def junit_report(suite: str, results: Sequence[tuple[Case, CaseResult]]) -> bytes:
    """The results as JUnit XML. A case's class is its rig and its cause, for grouping."""
    cases = [
        junit.JunitCase(
            f"{case.rig}.{case.cause}",
            case.name,
            f"target {case.target:g} m: {result.detail}",
            None if result.passed else result.detail,
            case.cause,
        )
        for case, result in results
    ]
    return junit.to_xml(suite, cases)
