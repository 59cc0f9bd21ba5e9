"""Which way a push sends the box, and why. Angles are radians, and positive is to the left.

Two lines describe it. ``aim`` is the slide's direction in the lane, which depends on the strike.
``veer`` is how far the box's path bends once it slides freely. Its first two coefficients are the
table's tilt, which the ends of slides alone cannot tell from a lane that is turned.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arrays import Floats
from simreal_ros.calibration.curve import Interval
from simreal_ros.calibration.line import Line
from simreal_ros.config.documents import Document
from simreal_ros.config.rig import Rig
from simreal_ros.records.push import TrialId
from simreal_ros.task.action import Action

# The last two of a strike's features.
OFFSET, YAW = 3, 4

_TILT_SD = math.radians(1.5)
# A lopsided box or a dished table bends a path too, so no tilt is known better than this.
_TILT_FLOOR = math.radians(0.35)


def strike_features(action: Action, yaw: ArrayLike = 0.0) -> Floats:
    columns = np.broadcast_arrays(1.0, np.log(action.speed), action.heading, action.offset, yaw)
    return np.stack(columns, axis=-1)


def veer_features(direction: float, friction: float, spin: float = 0.0) -> list[float]:
    """A sideways slope bends a slide by half its ratio to the friction.

    A box also curls with its ``spin``: the angle that it turns while it slides its own length.
    """
    return [-math.sin(direction) / (2 * friction), math.cos(direction) / (2 * friction), spin]


def believed_aim(rig: Rig) -> Line:
    """What is assumed before any push: the impact of a rough tip on a uniform box, give or take.

    The box leaves along the tip's line if that passes through its middle. Otherwise it spins, and
    the tip's friction sends it to the far side.
    """
    length, width, _ = rig.box.size
    turning = 6 * length / (4 * length**2 + width**2)  # radians for a metre of offset
    return _belief([0, 0, 0.8, -turning, 0.1], [0.12, 0.03, 0.2, turning / 3, 0.3], 0.015)


def believed_veer() -> Line:
    return _belief([0, 0, 0], [_TILT_SD, _TILT_SD, 0.1], 0.01)


@dataclass(frozen=True)
class Direction:
    """A line is None if no push has measured it.

    ``placement`` holds the mean squares of the offset and the yaw that placing the box by hand
    adds. ``changes`` are the indices of the pushes at which a change in direction was noticed.
    """

    aim: Line | None = None
    veer: Line | None = None
    placement: list[float] = field(default_factory=lambda: [0.0, 0.0])
    outliers: list[TrialId] = field(default_factory=list)
    changes: list[int] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.aim or self.veer)

    def unsteered(self, speed: float) -> Interval | None:
        """The mean direction after a strike down the lane's middle, at a box on its mark."""
        return self.aim.interval(strike_features(Action(speed))) if self.aim else None

    def placement_variance(self) -> float:
        """What a box that is placed anew adds to the variance of an unsteered push's direction."""
        slopes = np.array(self.aim.coefficients)[[OFFSET, YAW]] if self.aim else np.zeros(2)
        return float(slopes**2 @ self.placement)

    def tilt(self) -> tuple[Interval, Interval] | None:
        """The slope down toward the lane's far end, and down toward its left."""
        if not self.veer:
            return None
        along, across = (self.veer.interval(unit, _TILT_FLOOR**2) for unit in np.eye(3)[:2])
        return along, across

    def heading_error(self, speed: float, friction: float) -> Interval | None:
        """How far the lane is turned to the left of the line on which the arm launches the box.

        That line has in it the arc of the tip, and any strike beside the box's centre of mass.
        """
        if not self.aim:
            return None
        veer, slope = self.veer or believed_veer(), veer_features(0.0, friction)
        unknown = float(veer.variance(slope)) + (_TILT_FLOOR * slope[1]) ** 2
        end, bent = self.aim.interval(strike_features(Action(speed)), unknown), veer.mean(slope)
        return Interval(*(float(bent - angle) for angle in (end.mean, end.high, end.low)))

    def lane_turn(self, speed: float) -> Interval | None:
        """How far to turn the lane to the left about the box's mark, for slides to run down it."""
        if not (self.aim and (now := self.unsteered(speed))):
            return None
        # The box is then put down turned as well, and its direction follows that in part.
        share = min(max(1 - self.aim.coefficients[YAW], 0.5), 1.5)
        return Interval(*(angle / share for angle in (now.mean, now.low, now.high)))

    def to_document(self) -> Document:
        lines = {
            name: line.to_document() for name in ("aim", "veer") if (line := getattr(self, name))
        }
        return lines | {key: getattr(self, key) for key in ("placement", "outliers", "changes")}

    @classmethod
    def from_document(cls, document: Document) -> "Direction":
        """Raises KeyError, TypeError or ValueError where a key is missing or malformed."""
        return cls(
            Line.from_document(document["aim"], 5) if "aim" in document else None,
            Line.from_document(document["veer"], 3) if "veer" in document else None,
            np.abs(np.array(document["placement"], dtype=float).reshape(2)).tolist(),
            list(document["outliers"]),
            [int(index) for index in document["changes"]],
        )


def _belief(means: list[float], sds: list[float], scatter: float) -> Line:
    return Line(means, (np.diag(sds) ** 2).tolist(), scatter, 0.0, 1000.0)
