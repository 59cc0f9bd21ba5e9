"""Calibrates on recorded pushes, exactly as the live node did."""

import dataclasses
import itertools
from collections import defaultdict
from dataclasses import dataclass

from simreal_ros.calibration.calibrator import Calibrator
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.config.rig import Rig
from simreal_ros.measurement.source import Source
from simreal_ros.records.push import Outcome, Push, TrialId


@dataclass(frozen=True)
class Result:
    """``unused`` has the trials that say nothing about a slide, by the reason."""

    estimate: Estimate
    unused: dict[str, list[TrialId]]


def starting(source: Source) -> Calibrator:
    """The calibrator as it was before the first push."""
    start = Estimate.from_document(source.start, "the run's start") if source.start else None
    return Calibrator(source.rig, start)


def segments(rig: Rig, pushes: list[Push]) -> list[list[Push]]:
    """The pushes, cut wherever the world is found to have changed."""
    calibrator, used, cuts = Calibrator(rig), [], [0]
    for index, push in enumerate(pushes):
        if calibrator.add(push):
            used.append(index)
            if calibrator.pushes_since_change < len(used):
                used = used[-calibrator.pushes_since_change :]
                cuts.append(used[0])
    return [pushes[first:end] for first, end in itertools.pairwise([*cuts, len(pushes)])]


def calibrate(source: Source) -> Result:
    calibrator, unused = starting(source), defaultdict(list)
    for push in source.pushes:
        if not calibrator.add(push) and push.step == 1:
            reason = "no_speed" if push.outcome is Outcome.STOPPED else push.outcome.value
            unused[reason].append(push.trial)
    estimate = calibrator.estimate()
    outliers = estimate.outliers + unused.pop(Outcome.DISTURBED.value, [])
    return Result(dataclasses.replace(estimate, outliers=outliers), dict(unused))
