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
    """One slow motion of the arm from rest to rest, and what it should do to the box.

    Attributes:
        trajectory: The motion. Its first point comes after time 0, and is near the arm.
        path: The planned path of the box's centre, as rows of x and y in the lane's frame.
        leeway: How many metres the centre may stray from that path.
        touches_at: Seconds until which the box should not move. None if the stroke leaves it alone.
    """

    trajectory: Trajectory
    path: Floats
    leeway: float
    touches_at: float | None = None

    def explains(self, pose: PlanarPose, elapsed: float = np.inf) -> bool:
        """Whether this stroke accounts for the box at ``pose``, ``elapsed`` seconds into it.

        If not, something else has moved the box, such as a hand.
        """
        apart = np.hypot(*(self.path - (pose.x, pose.y)).T)
        touched = self.touches_at is not None and elapsed >= self.touches_at
        return bool(apart.min() <= self.leeway if touched else apart[0] <= STILL)


class Ending(Enum):
    """Why a job of slow pushing ended."""

    DONE = "done"
    OUT_OF_REACH = "out of reach"
    NO_PROGRESS = "no progress"
    UNSEEN = "unseen"


class Outcome(NamedTuple):
    """How a job of slow pushing ended.

    Attributes:
        ending: Whether the goal was met, or else what prevented it.
        reason: An explanation for the operator. Empty when done.
        box: The box's pose as it was last measured, or None if it never was.
        pushes: How many strokes pushed it.
    """

    ending: Ending
    reason: str
    box: PlanarPose | None
    pushes: int

    @property
    def done(self) -> bool:
        """Whether the box reached its goal."""
        return self.ending is Ending.DONE
