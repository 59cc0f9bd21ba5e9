"""Fits the lines of a ``Direction`` to a stream of pushes."""

import math
from functools import lru_cache

import numpy as np

from simreal_ros.calibration import direction
from simreal_ros.calibration.direction import OFFSET, YAW, Direction
from simreal_ros.calibration.line_fit import LineFit
from simreal_ros.config.rig import Rig
from simreal_ros.records.push import Outcome, Push
from simreal_ros.task import slide
from simreal_ros.task.swing import Swing

# How many of each line's first coefficients start afresh at a change point.
_LEVELS = {"aim": 1, "spin": 1, "veer": 2}


class DirectionFit:
    """A ``doubted`` start keeps how the direction responds, but not its level."""

    def __init__(self, rig: Rig, start: Direction, doubted: bool = False) -> None:
        self._rig, self._start, self._fits = rig, start, {}
        self._changes: list[int] = []
        for name, belief in direction.beliefs(rig).items():
            loose = np.sqrt(np.diag(belief.covariance))
            loose[_LEVELS[name] :] = 0
            earlier = start.lines().get(name)
            earlier = earlier.loosened(loose) if earlier and doubted else earlier
            self._fits[name] = LineFit(belief, loose.tolist(), earlier)

    def add(self, push: Push, index: int) -> None:
        """Takes the first push of a trial, which is the calibrator's push number ``index``."""
        angle, distance = push.known_direction, push.distance
        if (
            angle is None
            or not distance
            or push.outcome not in (Outcome.STOPPED, Outcome.LEFT_LANE)
        ):
            return
        struck, fits = bool(push.speed), self._fits
        # A slide that no arm made has an unknown spin when it is to be predicted.
        spin = (push.spin or 0.0) * self._rig.box.size[0] / distance if struck else 0.0
        if push.speed:
            strike = [1.0, math.log(push.speed), push.heading, push.offset, push.yaw]
            if fits["aim"].add(push.trial, strike, angle, distance):
                self._changes.append(index)
            if push.spin is not None:
                fits["spin"].add(push.trial, strike, spin, distance)
        if push.veer is not None and (speed := push.launch_speed):
            features = direction.veer_features(angle, slide.friction_for(speed, distance), spin)
            if fits["veer"].add(push.trial, features, push.veer, distance) and not struck:
                self._changes.append(index)

    def estimate(self) -> Direction:
        fitted = {name: fit.fit() for name, fit in self._fits.items() if fit.informed}
        offset, placement = self._start.offset, self._start.placement
        if len(strikes := self._fits["aim"].features):
            placement = np.mean(strikes[:, [OFFSET, YAW]] ** 2, axis=0).tolist()
            if self._rig.arm.steering:  # such an arm follows the box
                offset, placement[0] = float(np.median(strikes[:, OFFSET])), 0.0
        _, outliers = fitted.get("aim") or fitted.get("veer") or (None, [])
        aim, spin, veer = (fitted[name][0] if name in fitted else None for name in self._fits)
        curvature = _curvature(self._rig) if aim else 0.0
        return Direction(aim, spin, veer, offset, curvature, placement, outliers, [*self._changes])


@lru_cache(maxsize=4)
def _curvature(rig: Rig) -> float:
    return Swing.straight(rig).curvature(rig)
