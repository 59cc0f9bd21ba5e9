"""Makes up for what trackers do to poses: repeats, uneven times and noise."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simreal_ros.arrays import Flags
from simreal_ros.config.sections import Tracking
from simreal_ros.records import stamps
from simreal_ros.records.series import Poses


def timed(poses: Poses, tracking: Tracking, source: str) -> tuple[Poses, str]:
    """With times that rise strictly, as evenly as the motion shows they did; and any remark."""
    fresh = np.flatnonzero(_fresh(poses, tracking))
    clocks = {"times": poses.times[fresh] - poses.times[0]}
    times, remark = stamps.choose(clocks, poses.positions[fresh], source)
    new = np.r_[True, np.diff(times) > 1e-8]
    turned = None if poses.orientations is None else poses.orientations[fresh[new]]
    if not remark and len(fresh) < len(poses.times):
        remark = "poses that only repeat the one before were left out"
    return Poses(times[new], poses.positions[fresh[new]], turned), remark


def thresholds(bodies: Sequence[Poses], tracking: Tracking) -> tuple[Tracking, str]:
    """Wide enough to tell rest from motion in these poses; and a remark if that is wider."""
    wobble = np.concatenate([np.diff(poses.positions[:, :2], 3, axis=0) for poses in bodies])
    # The median size of white noise's third differences is 3 standard deviations.
    noise = float(np.median(np.abs(wobble), axis=0).max()) / 3 if len(wobble) else 0.0
    if noise <= tracking.moved / 4:
        return tracking, ""
    wider = replace(tracking, moved=6 * noise, still=max(tracking.still, 1.5 * noise))
    return wider, (
        f"the positions scatter by {noise:.2g} m, so only {wider.moved:.2g} m counts as a motion"
    )


def _fresh(poses: Poses, tracking: Tracking) -> Flags:
    """False for the repeats of a tracker that sends poses faster than it measures them.

    Such a one gives itself away by standing still for a moment in mid-motion.
    """
    strides = np.linalg.norm(np.diff(poses.positions, axis=0), axis=1)
    changes = np.flatnonzero(strides) + 1
    held = (np.diff(poses.times[changes]) <= tracking.settle / 2) & (np.diff(changes) > 1)
    far = strides[changes - 1] > 2 * tracking.still
    fresh = np.ones(len(poses.times), bool)
    for run in np.flatnonzero(held) if (held & far[:-1] & far[1:]).any() else ():
        fresh[changes[run] + 1 : changes[run + 1]] = False
    return fresh
