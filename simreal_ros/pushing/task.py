"""The terms of the box task: the box's pose, the target, the action, and what counts as a hit.

All are in the lane's frame, in m and rad: x runs down the lane from the box's mark, and y to its
left. With arrays for its fields, one object holds those of many trials.
"""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Numbers
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.rig import LANE_FRAME, Rig
from simreal_ros.pushing.sections import Box, Targets

MAX_POSE_AGE = 0.4  # s: the driver does not strike on a pose that is older
_ROUNDING = 1e-12  # m: a stop typed as exactly one tolerance away is a hit


class PlanarPose(NamedTuple):
    """Where the box lies on the table, and how it is rotated about the vertical."""

    x: Numbers
    y: Numbers = 0.0
    yaw: Numbers = 0.0


class Target(NamedTuple):
    """The position at which the box should stop."""

    x: Numbers
    y: Numbers = 0.0

    def is_hit(self, stop: PlanarPose, targets: Targets) -> Numbers:
        """Whether the box stopped within the tolerance along the lane, and the width across it."""
        near = abs(stop.x - self.x) <= targets.tolerance + _ROUNDING
        return near & self._in_line(stop, targets)

    def is_short(self, stop: PlanarPose, targets: Targets) -> Numbers:
        """Whether the box stopped short but in line: the one miss that another strike can mend."""
        return (self.x - stop.x > targets.tolerance + _ROUNDING) & self._in_line(stop, targets)

    def _in_line(self, stop: PlanarPose, targets: Targets) -> Numbers:
        return abs(stop.y - self.y) <= targets.half_width + _ROUNDING


class Action(NamedTuple):
    """What a policy chooses: the speed (m/s) at which the tip meets the box, and its line.

    That line has a ``heading`` in the lane's frame, and passes ``offset`` to the left of the box's
    middle. An arm that cannot steer has only the one line, down the middle of the lane.
    """

    speed: Numbers
    heading: Numbers = 0.0
    offset: Numbers = 0.0


def symmetry(box: Box) -> float:
    """The smallest rotation after which the box looks the same, in rad."""
    return math.pi / 2 if box.size[0] == box.size[1] else math.pi


def resting_pose(seen: Sequence[PlanarPose], box: Box) -> PlanarPose:
    """The median of the poses ``seen`` of a box at rest, with the yaw of its rearmost face."""
    alike = symmetry(box)
    xs, ys, yaws = zip(*seen, strict=True)
    return PlanarPose(median(xs), median(ys), median(math.remainder(yaw, alike) for yaw in yaws))


def yaw_of(x: float, y: float, z: float, w: float) -> float:
    """The heading of a quaternion's x axis. One of all zeros, which was left unset, gives zero."""
    return math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


def draw_target(rig: Rig, rng: np.random.Generator) -> Target:
    """Draws a target at random from the rig's range."""
    x, spread = float(rig.targets.draw(rng)), rig.targets.spread
    return Target(x, rng.uniform(-spread, spread) if spread else 0.0)


def target_at(rig: Rig, frame: str, point: tuple[float, float, float]) -> Target:
    """The target for a ``point`` in the ``frame`` of the lane or of the arm's base.

    Its height is ignored. Raises InputError for any other frame, and for a point that the rig
    cannot send the box to.
    """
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
    # A straight push will do for a target whose middle half lies across its line.
    if abs(y) > (most := max(x * math.tan(rig.arm.steering), rig.targets.half_width / 2)):
        arm = f"steers by only {most:.3f} m there" if rig.arm.steering else "cannot steer"
        raise InputError(
            f"the target is out of reach: it is {abs(y):.3f} m to the side, and the rig "
            f"'{rig.name}' {arm}"
        )
    return Target(x, y)
