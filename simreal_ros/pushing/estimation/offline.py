"""Batch calibration: feeds recorded pushes to the calibrator, exactly as the live node did.

It also checks for confounding of speed with time, which an ordered sweep of speeds causes.
"""

import dataclasses
import itertools
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.data.recording import TrialId
from simreal_ros.pushing.estimation.calibrator import Calibrator
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.records.push import Push, PushOutcome
from simreal_ros.pushing.rig import Rig

# A sweep has at least so many pushes, and so high a correlation of their speeds with their order.
_SWEEP, _IN_STEP = 8, 0.9


@dataclass(frozen=True)
class OfflineCalibration:
    """The calibrator's result for a whole recording.

    Attributes:
        estimate: The estimate after the last push. Disturbed pushes are among its outliers.
        unused: The trials that say nothing about a slide, by the reason.
        changed_at: The index of the first push since the latest change in the world, or zero.
        cautions: Sentences that say where the estimate may mislead.
    """

    estimate: Estimate
    unused: dict[str, list[TrialId]]
    changed_at: int
    cautions: list[str]


def calibrate(source: Source) -> OfflineCalibration:
    """Calibrates on all pushes of ``source``, from the estimate that its run began with."""
    calibrator, unused = initial_calibrator(source), defaultdict(list)
    used, speeds = array("I"), array("f")  # compact, for a table of millions
    for index, push in enumerate(source.pushes):
        if calibrator.add(push):
            used.append(index)
            speeds.append(push.known_speed or 0)
        elif push.step == 1:
            reason = "no_speed" if push.outcome is PushOutcome.STOPPED else push.outcome.value
            unused[reason].append(push.trial)
    estimate = calibrator.estimate()
    outliers = estimate.outliers + unused.pop(PushOutcome.DISTURBED.value, [])
    cut = len(used) - calibrator.pushes_since_change
    changed_at = used[cut] if cut else 0
    if cut:
        cautions = _confounded(np.asarray(speeds), cut, source.pushes[changed_at].trial)
    else:
        cautions = _swept(np.asarray(speeds), estimate)
    estimate = dataclasses.replace(estimate, outliers=outliers)
    return OfflineCalibration(estimate, dict(unused), changed_at, cautions)


def initial_calibrator(source: Source) -> Calibrator:
    """The calibrator as it was before the first push."""
    start = Estimate.from_document(source.start, "the run's start") if source.start else None
    return Calibrator(source.rig, start)


def segments(rig: Rig, pushes: Sequence[Push]) -> list[list[Push]]:
    """The pushes, cut wherever the world is found to have changed."""
    calibrator, used, cuts = Calibrator(rig), [], [0]
    for index, push in enumerate(pushes):
        if calibrator.add(push):
            used.append(index)
            if calibrator.pushes_since_change < len(used):
                used = used[-calibrator.pushes_since_change :]
                cuts.append(used[0])
    return [list(pushes[first:end]) for first, end in itertools.pairwise([*cuts, len(pushes)])]


def _swept(speeds: Floats, estimate: Estimate) -> list[str]:
    """Warns if the speeds came in order, since drift then looks like a dependence on speed."""
    slope = estimate.effective_curve.slope()
    if len(speeds) < _SWEEP or slope.low <= 0 <= slope.high or not np.ptp(speeds):
        return []
    if abs(np.corrcoef(speeds, np.arange(len(speeds)))[0, 1]) < _IN_STEP:
        return []
    return [
        "speed and time cannot be told apart: the speeds come in order, so what seems to vary with "
        "them may have drifted. Repeat some earlier speeds, or push in a random order"
    ]


def _confounded(speeds: Floats, cut: int, trial: TrialId) -> list[str]:
    """Warns if a change came with new speeds, since it may be a dependence on speed instead."""
    before, since = speeds[:cut], speeds[cut:]
    # A sweep is seldom strictly in order, so the speeds may overlap at their ends.
    (low, high), (earlier_low, earlier_high) = (np.quantile(v, [0.1, 0.9]) for v in (since, before))
    if low <= earlier_high and earlier_low <= high:
        return []
    return [
        f"speed and time cannot be told apart: the friction changed at trial {trial}, "
        f"and so did the speeds, from {before.min():.2f} to {before.max():.2f} m/s before it to "
        f"{since.min():.2f} to {since.max():.2f} m/s since. The estimate holds only for the "
        "latter. Repeat some earlier speeds, or push in a random order"
    ]
