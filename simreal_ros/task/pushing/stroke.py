"""What slow pushing hands out: strokes, and at last an outcome."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.robot.trajectory import Trajectory

TIP_SPEED = 0.35  # m/s. No stroke moves the rig's tip faster
PUSH_SPEED = 0.12  # m/s, while it is against the box
STILL = 0.012  # m that a box which is left alone may seem to move


@dataclass(frozen=True, eq=False)
class Stroke:
    """A slow motion from rest to rest. Its first point comes after time 0, and near the arm.

    The box's centre should keep within ``leeway`` of the ``path``, which has rows of x and y. It
    should not move until ``touches_at``, in seconds. That is None if the stroke leaves it alone.
    """

    trajectory: Trajectory
    path: Floats
    leeway: float
    touches_at: float | None = None

    def explains(self, pose: PlanarPose, elapsed: float = np.inf) -> bool:
        """Whether the box may be seen there, so long after the stroke began."""
        apart = np.hypot(*(self.path - (pose.x, pose.y)).T)
        touched = self.touches_at is not None and elapsed >= self.touches_at
        return bool(apart.min() <= self.leeway if touched else apart[0] <= STILL)


class Ending(Enum):
    DONE = "done"
    OUT_OF_REACH = "out of reach"
    NO_PROGRESS = "no progress"
    UNSEEN = "unseen"


class Outcome(NamedTuple):
    """``reason`` is for the operator, and empty when done. ``box`` is as it was last measured."""

    ending: Ending
    reason: str
    box: PlanarPose | None
    pushes: int

    @property
    def done(self) -> bool:
        return self.ending is Ending.DONE
