"""Which way a push sends the box, and why. Angles are radians, and positive is to the left.

Three lines describe it. ``aim`` is the slide's direction in the lane, and ``spin`` is how far the
box turns while it slides its own length; both depend on the strike. ``veer`` is how far the box's
path bends once it slides freely, and its first two coefficients are the table's tilt.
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

# The features of a strike, in their order.
LEVEL, LOG_SPEED, HEADING, OFFSET, YAW = range(5)
SIZES = {"aim": 5, "spin": 5, "veer": 3}

_TILT_SD = math.radians(1.5)
# A lopsided box or a dished table bends a path too, so no tilt is known better than this.
_TILT_FLOOR = math.radians(0.2)
# A tip carries the box round its arc for a while, which no push tells apart from a turned lane.
# How far, in metres, depends on how well the box bounces: the mean and its standard deviation.
_CARRY, _CARRY_SD = 0.025, 0.015
_HEADING_FLOOR = math.radians(0.5)


def strike_features(action: Action, yaw: ArrayLike = 0.0) -> Floats:
    columns = np.broadcast_arrays(1.0, np.log(action.speed), action.heading, action.offset, yaw)
    return np.stack(columns, axis=-1)


def veer_features(direction: float, friction: float, spin: float = 0.0) -> list[float]:
    """A sideways slope bends a slide by half its ratio to the friction. A spinning box curls."""
    return [-math.sin(direction) / (2 * friction), math.cos(direction) / (2 * friction), spin]


def beliefs(rig: Rig) -> dict[str, Line]:
    """What is assumed before any push: the impact of a rough tip on a uniform box, give or take.

    The box then leaves along the tip's line if that passes through its middle. Otherwise it spins,
    and the tip's friction turns it to the far side.
    """
    length, width, _ = rig.box.size
    turning = 12 * length / (4 * length**2 + width**2)  # rad per m of offset, for each of the two

    def line(means: list[float], sds: list[float], scatter: float) -> Line:
        return Line(means, (np.diag(sds) ** 2).tolist(), scatter, 0.0, 1000.0)

    return {
        "aim": line([0, 0, 0.8, -turning / 2, 0.1], [0.12, 0.03, 0.2, turning / 6, 0.3], 0.015),
        "spin": line([0, 0, 0, -turning, 0], [0.3, 0.05, 0.3, turning / 3, 0.6], 0.04),
        "veer": line([0, 0, 0], [_TILT_SD, _TILT_SD, 0.1], 0.01),
    }


@dataclass(frozen=True)
class Direction:
    """A line is None if no push has measured it.

    ``offset`` is the usual one of an arm that steers, and ``curvature`` that of the tip's path.
    ``placement`` holds the mean squares of the offset and the yaw that placing by hand adds.
    ``changes`` are the indices of the pushes at which a change in direction was noticed.
    """

    aim: Line | None = None
    spin: Line | None = None
    veer: Line | None = None
    offset: float = 0.0
    curvature: float = 0.0
    placement: list[float] = field(default_factory=lambda: [0.0, 0.0])
    outliers: list[TrialId] = field(default_factory=list)
    changes: list[int] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.aim or self.veer)

    def lines(self) -> dict[str, Line]:
        return {name: line for name in SIZES if (line := getattr(self, name))}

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
        """How far to the left of the arm's line the lane is turned.

        That is what remains of the direction without the tilt and the tip's arc. An arm that steers
        finds the box's centre of mass. For another, this includes what striking beside it does.
        """
        if not self.aim:
            return None
        slope, bent, unknown = veer_features(0.0, friction), 0.0, (_TILT_SD / 2 / friction) ** 2
        if self.veer:
            bent, unknown = float(self.veer.mean(slope)), float(self.veer.variance(slope))
        strike = strike_features(Action(speed, 0.0, self.offset))
        bent += self.curvature * _CARRY
        unknown += (self.curvature * _CARRY_SD) ** 2 + _HEADING_FLOOR**2
        launch = self.aim.interval(strike, unknown)
        # Turning the lane turns the box as well, and the direction follows that in part.
        share = self._share_of_a_turn()
        return Interval(*((bent - end) / share for end in (launch.mean, launch.high, launch.low)))

    def lane_turn(self, speed: float) -> Interval | None:
        """How far to turn the lane to the left about the box's mark, for slides to run down it."""
        if not (now := self.unsteered(speed)):
            return None
        return Interval(*(end / self._share_of_a_turn() for end in (now.mean, now.low, now.high)))

    def to_document(self) -> Document:
        lines = {name: line.to_document() for name, line in self.lines().items()}
        return lines | {
            key: getattr(self, key)
            for key in ("offset", "curvature", "placement", "outliers", "changes")
        }

    @classmethod
    def from_document(cls, document: Document) -> "Direction":
        lines = {
            name: Line.from_document(document[name], size)
            for name, size in SIZES.items()
            if name in document
        }
        aim, spin, veer = (lines.get(name) for name in SIZES)
        return cls(
            aim,
            spin,
            veer,
            float(document["offset"]),
            float(document["curvature"]),
            np.abs(np.array(document["placement"], dtype=float).reshape(2)).tolist(),
            list(document["outliers"]),
            [int(index) for index in document["changes"]],
        )

    def _share_of_a_turn(self) -> float:
        return min(max(1 - self.aim.coefficients[YAW], 0.5), 1.5) if self.aim else 1.0
