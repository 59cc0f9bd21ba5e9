"""Where the box should stop, and what counts as a hit."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Numbers
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.rig import LANE_FRAME, Rig
from simreal_ros.pushing.sections import Box, Targets

# MERGED Where the box lies on the table.

MAX_POSE_AGE = 0.4  # s: the driver does not strike on a pose that is older


class PlanarPose(NamedTuple):
    """In the lane's frame. With arrays, it holds the poses of many trials."""

    x: Numbers
    y: Numbers = 0.0
    yaw: Numbers = 0.0


def symmetry(box: Box) -> float:
    """The least turn after which the box looks the same."""
    return math.pi / 2 if box.size[0] == box.size[1] else math.pi


def resting_pose(seen: Sequence[PlanarPose], box: Box) -> PlanarPose:
    """Where a box lies that has been seen so, with the yaw of the face that is to the rear."""
    alike = symmetry(box)
    xs, ys, yaws = zip(*seen, strict=True)
    return PlanarPose(median(xs), median(ys), median(math.remainder(yaw, alike) for yaw in yaws))


def yaw_of(x: float, y: float, z: float, w: float) -> float:
    """The heading of a quaternion's x axis. One of all zeros, which was left unset, gives zero."""
    return math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


_ROUNDING = 1e-12  # a stop typed as exactly one tolerance away is a hit


class Target(NamedTuple):
    """A place in the lane's frame. With arrays, it holds the targets of many trials."""

    x: Numbers
    y: Numbers = 0.0

    def is_hit(self, stop: PlanarPose, targets: Targets) -> Numbers:
        """Whether the box stopped within the tolerance along the lane, and the width across it."""
        near = abs(stop.x - self.x) <= targets.tolerance + _ROUNDING
        return near & self._in_line(stop, targets)

    def is_short(self, stop: PlanarPose, targets: Targets) -> Numbers:
        """Whether the box missed in the one way that another push can mend."""
        return (self.x - stop.x > targets.tolerance + _ROUNDING) & self._in_line(stop, targets)

    def _in_line(self, stop: PlanarPose, targets: Targets) -> Numbers:
        return abs(stop.y - self.y) <= targets.half_width + _ROUNDING


def draw_target(rig: Rig, rng: np.random.Generator) -> Target:
    """One of the rig's targets."""
    x, spread = float(rig.targets.draw(rng)), rig.targets.spread
    return Target(x, rng.uniform(-spread, spread) if spread else 0.0)


def target_at(rig: Rig, frame: str, point: tuple[float, float, float]) -> Target:
    """The target for a point on the lane. Raises unless it is one of the rig's."""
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


# MERGED What a policy chooses.


class Action(NamedTuple):
    """One strike: the speed at which the tip is to meet the box, and the line that it comes on.

    That line has a ``heading`` in the lane's frame, and passes ``offset`` to the left of the box's
    middle. An arm that cannot steer has only the one line, down the middle of the lane.
    """

    speed: Numbers
    heading: Numbers = 0.0
    offset: Numbers = 0.0
