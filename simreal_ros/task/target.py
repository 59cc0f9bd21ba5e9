"""Which points count as targets."""

import math

import numpy as np

from simreal_ros.config.rig import LANE_FRAME, Rig
from simreal_ros.errors import InputError


def distance_to(rig: Rig, frame: str, point: tuple[float, float, float]) -> float:
    """How far down the lane ``point`` lies. Raises unless it is one of the rig's targets."""
    for name, value in zip("xyz", point, strict=True):
        if not math.isfinite(value):
            raise InputError(f"the target's {name} is {value}")
    x, y, _ = point
    if frame == rig.base_link:
        x, y, _, _ = (rig.base_pose @ np.r_[point, 1]).tolist()
    elif frame not in ("", LANE_FRAME):
        raise InputError(
            f"the target is in the frame '{frame}': use '{LANE_FRAME}' or '{rig.base_link}'"
        )
    if not rig.targets.min <= x <= rig.targets.max:
        raise InputError(
            f"the target at {x:g} m is out of reach: the rig's targets are "
            f"{rig.targets.min:g} to {rig.targets.max:g} m"
        )
    if abs(y) > rig.lane.width / 2:
        raise InputError(
            f"the target is out of reach: it is {abs(y):g} m to the side, off the lane"
        )
    return x
