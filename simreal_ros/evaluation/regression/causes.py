"""Why a trial missed, as far as the pushes around it show."""

import math
from collections.abc import Sequence

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.calibration.calibrator import Calibrator
from simreal_ros.config.rig import Rig
from simreal_ros.records.push import Outcome, Push

# A strike, or a policy, is at fault if it hits this much less often than one perfect push would.
MARGIN = 0.2
CAUSES = {
    "avoidable": "a better policy would mostly have hit",
    "scatter": "the strike was sound, and the slide scattered",
    "sideways": "the slide was long enough, and ended beside the target",
    "mishap": "the push was cut short, disturbed or lost, or slid unlike the others",
    "declined": "the policy did not strike",
    "unknown": "the data do not show why",
}

# Slides that it takes to tell a wrong speed from a glitch, and scatter from a model that is wrong.
_FEWEST_FOR_A_SPEED, _FEWEST_FOR_SCATTER = 3, 12
_FEWEST_FOR_A_PATTERN = 8
_SURE = 1.3  # standard errors: nine times in ten, on one side
_PATTERN = 2.0  # standard errors of the correlation between neighbouring residuals
_WILD = 4.0  # standard deviations, beyond which scatter explains nothing


class Evidence:
    """What the pushes between two change points say of each miss among them."""

    def __init__(self, rig: Rig, pushes: Sequence[Push]) -> None:
        calibrator = Calibrator(rig)
        used = [push for push in pushes if calibrator.add(push)]
        self._rig, self.estimate = rig, calibrator.estimate()
        self._outliers = set(self.estimate.outliers)
        slid = [p for p in used if p.outcome is Outcome.STOPPED and p.trial not in self._outliers]
        speed, distance = np.reshape([(p.known_speed, p.distance) for p in slid], (-1, 2)).T
        residuals = np.log(distance / self.estimate.predict(speed).mean)
        self._slides = len(slid)
        # Residuals that follow the speed, or the time, are the model's error and not scatter.
        self._fits = not (_has_pattern(residuals) or _has_pattern(residuals[np.argsort(speed)]))

    def cause(self, push: Push, target: float) -> str:
        """The key in ``CAUSES`` for the last push of a trial that missed."""
        targets = self._rig.targets
        if push.outcome is Outcome.DECLINED:
            return "declined"
        if push.stop is None and push.outcome is not Outcome.LEFT_LANE:
            return "mishap"
        if push.miss is not None and abs(push.miss) <= targets.tolerance:
            beside = abs(push.sideways - push.target_y) > targets.half_width
            return "sideways" if beside else "unknown"  # its source says that it failed
        # The calibration says nothing of a nudge, a slow push or a strike of unknown speed.
        if push.step > 1 or not push.speed or self._slides < _FEWEST_FOR_A_SPEED:
            return "unknown"
        return self._by_the_speed(push, push.speed, target)

    def _by_the_speed(self, push: Push, speed: float, target: float) -> str:
        curve, expected = self.estimate.effective_curve, self.estimate.predict(speed).mean
        scatter = expected * math.sqrt(curve.noise(expected))
        # How far the strike was from the right one, toward the side on which it did miss.
        error = (expected - target) * (1 if push.miss is None else math.copysign(1, push.miss))
        doubt = _SURE * (expected * math.sqrt(curve.variance(speed)) if self._fits else scatter)
        if error > doubt and self._costs(error - doubt, scatter):
            return "avoidable"
        if push.trial in self._outliers:
            return "mishap"
        known = self._fits and self._slides >= _FEWEST_FOR_SCATTER
        usual = push.miss is not None and abs(target + push.miss - expected) < _WILD * scatter
        sound = not self._costs(abs(error) + doubt, scatter)
        return "scatter" if known and usual and sound else "unknown"

    def _costs(self, error: float, scatter: float) -> bool:
        """Whether aiming so many metres off loses more than ``MARGIN`` of the hits."""
        from scipy.special import ndtr

        tolerance, errors = self._rig.targets.tolerance, np.array([0, error])
        best, rate = ndtr((tolerance - errors) / scatter) - ndtr((-tolerance - errors) / scatter)
        return bool(rate < best - MARGIN)


def _has_pattern(residuals: Floats) -> bool:
    """Von Neumann's test: whether each residual is like the one before it."""
    if (count := len(residuals)) < _FEWEST_FOR_A_PATTERN:
        return False
    apart, spread = np.sum(np.diff(residuals) ** 2) / 2, np.sum(residuals**2)
    return bool(apart < spread * (1 - max(_PATTERN / math.sqrt(count), 0.2)))
