"""Two Bayesian linear models of the direction in which a push sends the box.

``aim`` is the slide's direction in the lane, as a function of the strike. ``veer`` is how far the
box's path bends once it slides freely. Its first two coefficients are the table's tilt, which the
ends of slides alone cannot separate from a lane that is turned. ``line`` fits both.

Angles are in radians, and positive is to the left.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.data.recording import TrialId
from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation.curve import Interval
from simreal_ros.pushing.estimation.line import Line, LineFit
from simreal_ros.pushing.records.push import Push, PushOutcome
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import Action

# The indices of the last two of `strike_features`.
OFFSET, _YAW = 3, 4

_TILT_SD = math.radians(1.5)
# A lopsided box or a dished table bends a path too, so no tilt is known better than this.
_TILT_FLOOR = math.radians(0.35)

_SLID_FREELY = (PushOutcome.STOPPED, PushOutcome.LEFT_LANE)


def strike_features(action: Action, yaw: ArrayLike = 0.0) -> Floats:
    """The regressors of ``aim``: 1, log speed, the strike's heading and offset, the box's yaw."""
    columns = np.broadcast_arrays(1.0, np.log(action.speed), action.heading, action.offset, yaw)
    return np.stack(columns, axis=-1)


def veer_features(direction: float, friction: float, spin: float = 0.0) -> list[float]:
    """The regressors of ``veer``: for the tilt along the lane, the tilt across it, and spin.

    A sideways slope bends a slide by half its ratio to the friction. A box also curls with its
    ``spin``: the angle through which it rotates while it slides its own length.
    """
    return [-math.sin(direction) / (2 * friction), math.cos(direction) / (2 * friction), spin]


def believed_aim(rig: Rig) -> Line:
    """The prior of ``aim``: the impact of a rough tip on a uniform box, with wide margins.

    The box leaves along the tip's line if that passes through its middle. Otherwise it spins, and
    the tip's friction sends it to the far side.
    """
    length, width, _ = rig.box.size
    turning = 6 * length / (4 * length**2 + width**2)  # radians for a metre of offset
    return _belief([0, 0, 0.8, -turning, 0.1], [0.12, 0.03, 0.2, turning / 3, 0.3], 0.015)


def _believed_veer() -> Line:
    """The prior of ``veer``: a roughly level table, on which a spinning box goes straight."""
    return _belief([0, 0, 0], [_TILT_SD, _TILT_SD, 0.1], 0.01)


@dataclass(frozen=True)
class Direction:
    """What is known of the slides' direction. It is false if no push has measured one.

    Attributes:
        aim: The direction against ``strike_features``, or None if no push has measured it.
        veer: The bend of the path against ``veer_features``, or None likewise.
        placement: The mean squares of the offset (m) and the yaw that placing the box by hand adds.
        outliers: The trials whose direction was left out of the fit.
        changes: The indices of the pushes at which a change in direction was detected.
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
        slopes = np.array(self.aim.coefficients)[[OFFSET, _YAW]] if self.aim else np.zeros(2)
        return float(slopes**2 @ self.placement)

    def tilt(self) -> tuple[Interval, Interval] | None:
        """The table's slope down toward the lane's far end, and down toward its left; or None."""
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
        veer, slope = self.veer or _believed_veer(), veer_features(0.0, friction)
        unknown = float(veer.variance(slope)) + (_TILT_FLOOR * slope[1]) ** 2
        end, bent = self.aim.interval(strike_features(Action(speed)), unknown), veer.mean(slope)
        return Interval(*(float(bent - angle) for angle in (end.mean, end.high, end.low)))

    def lane_turn(self, speed: float) -> Interval | None:
        """How far to turn the lane to the left about the box's mark, for slides to run down it."""
        if not (self.aim and (now := self.unsteered(speed))):
            return None
        # The box is then put down turned as well, and its direction follows that in part.
        response = min(max(1 - self.aim.coefficients[_YAW], 0.5), 1.5)
        return Interval(*(angle / response for angle in (now.mean, now.low, now.high)))

    def to_document(self) -> Document:
        """The direction as a calibration file stores it."""
        lines = {
            name: line.to_document() for name in ("aim", "veer") if (line := getattr(self, name))
        }
        return lines | {key: getattr(self, key) for key in ("placement", "outliers", "changes")}

    @classmethod
    def from_document(cls, document: Document) -> "Direction":
        """Reads a stored direction. Raises KeyError, TypeError or ValueError if it is malformed."""
        return cls(
            Line.from_document(document["aim"], 5) if "aim" in document else None,
            Line.from_document(document["veer"], 3) if "veer" in document else None,
            np.abs(np.array(document["placement"], dtype=float).reshape(2)).tolist(),
            list(document["outliers"]),
            [int(index) for index in document["changes"]],
        )


def _belief(means: list[float], sds: list[float], scatter: float) -> Line:
    return Line(means, (np.diag(sds) ** 2).tolist(), scatter, 0.0, 1000.0)


class DirectionFit:
    """Fits the two lines of a ``Direction`` to a stream of pushes, beginning from ``start``.

    If the set-up has ``changed_since``, ``start`` keeps how the direction responds to a
    strike, but not its level.
    """

    def __init__(self, rig: Rig, start: Direction, changed_since: bool = False) -> None:
        self._rig, self._placement = rig, start.placement
        self._aim = _line_fit(believed_aim(rig), 1, start.aim, changed_since)
        self._veer = _line_fit(_believed_veer(), 2, start.veer, changed_since)
        self._changes: list[int] = []

    def add(self, push: Push, index: int) -> None:
        """Takes the first push of a trial, which is the calibrator's push number ``index``."""
        angle, distance, speed = push.known_direction, push.distance, push.known_speed
        if angle is None or not (distance and speed) or push.outcome not in _SLID_FREELY:
            return
        changed, spin = False, 0.0  # a slide that no arm made is predicted without its spin
        if push.speed:
            spin = (push.spin or 0.0) * self._rig.box.size[0] / distance
            strike = [1.0, math.log(speed), push.heading, push.offset, push.yaw]
            changed = self._aim.add(push.trial, strike, angle, distance)
        if push.veer is not None:
            friction = slide.friction_for(push.launch_speed or speed, distance)
            features = veer_features(angle, friction, spin)
            changed |= self._veer.add(push.trial, features, push.veer, distance) and not push.speed
        if changed:
            self._changes.append(index)

    def estimate(self) -> Direction:
        """The direction as it is now."""
        aim, veer = (fit.fit()[0] if fit.informed else None for fit in (self._aim, self._veer))
        placement = self._placement
        if len(strikes := self._aim.features):
            placement = np.mean(strikes[:, [OFFSET, _YAW]] ** 2, axis=0).tolist()
            if self._rig.arm.steering:  # such an arm follows the box, so no offset is by chance
                placement[0] = 0.0
        outliers = (self._aim if aim else self._veer).fit()[1]
        return Direction(aim, veer, placement, outliers, list(self._changes))


def _line_fit(belief: Line, levels: int, earlier: Line | None, changed_since: bool) -> LineFit:
    """A regression whose first ``levels`` coefficients start afresh at a change point."""
    loose = np.sqrt(np.diag(belief.covariance))
    loose[levels:] = 0
    return LineFit(
        belief, loose.tolist(), earlier.loosened(loose) if earlier and changed_since else earlier
    )
