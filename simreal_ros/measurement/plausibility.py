"""Refuses measurements that no box on a table gives: their units or their clock must be wrong."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.measurement.motions import Motion
from simreal_ros.records import stamps
from simreal_ros.records.push import LEAST_FRICTION, LONGEST, MOST_FRICTION, Push
from simreal_ros.records.series import Poses
from simreal_ros.task import slide

_LONGEST_PERIOD = 0.45  # s
_MOST_JITTER = 0.25  # periods
_AIR_TABLE = 0.005  # the least friction that is taken on the word of a file
_TIME = "Times must be in seconds, not frames: a table may give their unit, as in 't (ms)'"
_LENGTH = "Lengths must be in metres: a table may give their unit, as in 'x (mm)' or 'x (cm)'"


def check_times(bodies: Sequence[Poses], source: str) -> None:
    steps = np.concatenate([np.diff(poses.times) for poses in bodies])
    if len(steps) and (period := np.median(steps)) > _LONGEST_PERIOD:
        raise InputError(
            f"{source}: its poses are {period:.3g} s apart, too far to show a slide. {_TIME}"
        )
    if median(stamps.jitter(poses.times, poses.positions) for poses in bodies) > _MOST_JITTER:
        raise InputError(
            f"{source}: the box's path is far rougher in motion than at rest, so the times are not "
            "those at which it was seen. Record again, with each pose stamped at its capture"
        )


def check_motions(motions: Sequence[Motion], source: str) -> None:
    """For a recording in which no slide could be measured: says so if its lengths are why."""
    lengths = [float(np.linalg.norm(motion.shift)) for motion in motions]
    seconds = [max(np.ptp(motion.times), 1e-3) for motion in motions]
    least = [2 * length / s**2 / slide.GRAVITY for length, s in zip(lengths, seconds, strict=True)]
    if motions and (median(lengths) > LONGEST or median(least) > MOST_FRICTION):
        raise InputError(
            f"{source}: in metres the box moves {median(lengths):.3g} m at a time, and stops "
            f"harder than friction can. {_LENGTH}"
        )


def check_pushes(pushes: Sequence[Push], rig: Rig, source: str, units_stated: bool) -> list[str]:
    """Returns a warning instead where the source states its units, and an air table would do.

    A rig that expects an unusual friction widens the limits.
    """
    slid = [(p.known_speed, p.free_distance) for p in pushes if p.known_speed and p.free_distance]
    if not slid:
        return []
    friction = median(slide.friction_for(speed, distance) for speed, distance in slid)
    length = median(distance for _, distance in slid)
    least = min(LEAST_FRICTION, rig.belief.friction / 2)
    most = max(MOST_FRICTION, 2 * rig.belief.friction)
    if least <= friction <= most and length <= LONGEST:
        return []
    found = f"these slides are {length:.3g} m long, at a friction of {friction:.2g}"
    if units_stated and _AIR_TABLE <= friction <= most and length <= LONGEST:
        return [f"{found}, which is unlike a box on a table: check the units and the clock"]
    cure = f"{_TIME}. A slow-motion video needs --slow-motion" if friction < least else _LENGTH
    raise InputError(
        f"{source}: in metres and seconds {found}. {cure}. If that friction is real, give a rig "
        "whose belief.friction is near it"
    )
