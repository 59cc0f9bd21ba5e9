"""Where the box is to be pushed."""

import math
from typing import NamedTuple

from simreal_ros.common.errors import InputError
from simreal_ros.pushing.sections import Box
from simreal_ros.pushing.task import PlanarPose, symmetry


class Goal(NamedTuple):
    """In the lane's frame. With no ``yaw``, any will do; so does one at which the box looks alike.

    With ``same_way_round``, only that very yaw of the marker will do.
    The tolerances are on the true pose. The arm stops well within them, as poses are only measured.
    """

    x: float
    y: float = 0.0
    yaw: float | None = None
    tolerance: float = 0.005
    yaw_tolerance: float = math.radians(5)
    same_way_round: bool = False

    def check(self) -> None:
        if not all(math.isfinite(value or 0) for value in self):
            raise InputError(f"the goal of a push must be finite, but is {self}")
        if min(self.tolerance, self.yaw_tolerance) <= 0:
            raise InputError(f"the tolerances of a push must be above zero, but it has {self}")

    def period(self, box: Box) -> float:
        """The least turn that leaves a box as near to the goal as it was."""
        return math.tau if self.same_way_round else symmetry(box)

    def errors(self, pose: PlanarPose, box: Box) -> tuple[float, float]:
        """How far a box at ``pose`` is from the goal, and by what angle it is turned from it."""
        turned = 0.0 if self.yaw is None else math.remainder(pose.yaw - self.yaw, self.period(box))
        return math.hypot(pose.x - self.x, pose.y - self.y), abs(turned)

    def met_by(self, pose: PlanarPose, box: Box) -> bool:
        distance, angle = self.errors(pose, box)
        return distance <= self.tolerance and angle <= self.yaw_tolerance
