"""Where the box is to be pushed."""

import math
from typing import NamedTuple

from simreal_ros.common.errors import InputError
from simreal_ros.pushing.sections import Box
from simreal_ros.pushing.task import PlanarPose, symmetry


class Goal(NamedTuple):
    """A pose to push the box to, in the lane's frame.

    The tolerances are on the true pose. The arm stops well within them, as poses are only measured.

    Attributes:
        x: Metres down the lane.
        y: Metres to its left.
        yaw: Radians anticlockwise, or None if any will do. A yaw at which the box looks alike
            counts as the same.
        tolerance: The most that the box may lie from there, in metres.
        yaw_tolerance: The most that it may be rotated from ``yaw``, in radians.
        same_way_round: Whether only that very yaw of the marker will do.

    Examples:
        >>> Goal(x=0.15, y=0.02, yaw=0.0).tolerance
        0.005
    """

    x: float
    y: float = 0.0
    yaw: float | None = None
    tolerance: float = 0.005
    yaw_tolerance: float = math.radians(5)
    same_way_round: bool = False

    def check(self) -> None:
        """Raise InputError unless every value is finite, and the tolerances are above zero."""
        if not all(math.isfinite(value or 0) for value in self):
            raise InputError(f"the goal of a push must be finite, but is {self}")
        if min(self.tolerance, self.yaw_tolerance) <= 0:
            raise InputError(f"the tolerances of a push must be above zero, but it has {self}")

    def period(self, box: Box) -> float:
        """The least rotation that leaves a box as near to the goal as it was, in radians."""
        return math.tau if self.same_way_round else symmetry(box)

    def errors(self, pose: PlanarPose, box: Box) -> tuple[float, float]:
        """The distance in metres and the angle in radians between a box's pose and the goal."""
        turned = 0.0 if self.yaw is None else math.remainder(pose.yaw - self.yaw, self.period(box))
        return math.hypot(pose.x - self.x, pose.y - self.y), abs(turned)

    def met_by(self, pose: PlanarPose, box: Box) -> bool:
        """Whether a box at ``pose`` is within both tolerances."""
        distance, angle = self.errors(pose, box)
        return distance <= self.tolerance and angle <= self.yaw_tolerance
