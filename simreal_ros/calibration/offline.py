"""Calibrates on recorded pushes, exactly as the live node did."""

import dataclasses
from collections import defaultdict
from dataclasses import dataclass

from simreal_ros.calibration.calibrator import Calibrator
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.measurement.source import Source
from simreal_ros.records.push import Outcome, TrialId


@dataclass(frozen=True)
class Result:
    """``unused`` has the trials that say nothing about a slide, by the reason."""

    estimate: Estimate
    unused: dict[str, list[TrialId]]


def calibrate(source: Source) -> Result:
    start = Estimate.from_document(source.start, "the run's start") if source.start else None
    calibrator, unused = Calibrator(source.rig, start), defaultdict(list)
    for push in source.pushes:
        if not calibrator.add(push) and push.step == 1:
            reason = "no_speed" if push.outcome is Outcome.STOPPED else push.outcome.value
            unused[reason].append(push.trial)
    estimate = calibrator.estimate()
    outliers = estimate.outliers + unused.pop(Outcome.DISTURBED.value, [])
    return Result(dataclasses.replace(estimate, outliers=outliers), dict(unused))
