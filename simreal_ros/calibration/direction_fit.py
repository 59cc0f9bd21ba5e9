"""Fits the lines of a ``Direction`` to a stream of pushes."""

import math

import numpy as np

from simreal_ros.calibration import direction
from simreal_ros.calibration.direction import OFFSET, YAW, Direction
from simreal_ros.calibration.line import Line
from simreal_ros.calibration.line_fit import LineFit
from simreal_ros.config.rig import Rig
from simreal_ros.records.push import Outcome, Push
from simreal_ros.task import slide

_SLID_FREELY = (Outcome.STOPPED, Outcome.LEFT_LANE)


class DirectionFit:
    """A ``doubted`` start keeps how the direction responds to a strike, but not its level."""

    def __init__(self, rig: Rig, start: Direction, doubted: bool = False) -> None:
        self._rig, self._placement = rig, start.placement
        self._aim = _fit(direction.believed_aim(rig), 1, start.aim, doubted)
        self._veer = _fit(direction.believed_veer(), 2, start.veer, doubted)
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
            features = direction.veer_features(angle, friction, spin)
            changed |= self._veer.add(push.trial, features, push.veer, distance) and not push.speed
        self._changes += [index] * changed

    def estimate(self) -> Direction:
        aim, veer = (fit.fit()[0] if fit.informed else None for fit in (self._aim, self._veer))
        placement = self._placement
        if len(strikes := self._aim.features):
            placement = np.mean(strikes[:, [OFFSET, YAW]] ** 2, axis=0).tolist()
            placement[0] *= not self._rig.arm.steering  # such an arm follows the box
        outliers = (self._aim if aim else self._veer).fit()[1]
        return Direction(aim, veer, placement, outliers, list(self._changes))


def _fit(belief: Line, levels: int, earlier: Line | None, doubted: bool) -> LineFit:
    """So many of the first coefficients start afresh at a change point."""
    loose = np.sqrt(np.diag(belief.covariance))
    loose[levels:] = 0
    return LineFit(
        belief, loose.tolist(), earlier.loosened(loose) if earlier and doubted else earlier
    )
