"""Change-point detection: do the latest pushes agree with each other, and not with the fit?"""

import math
from collections import deque
from statistics import median

from simreal_ros.pushing.estimation.curve import Z_LIMIT, Curve

LONGEST_WINDOW = 16
_SHORTEST_WINDOW = 3
# The cap on one push's log likelihood ratio. The threshold then takes three pushes that agree
# with each other: one glitch, or several different ones, cannot reach it.
_MOST_PER_PUSH = 3.6
_THRESHOLD = 9.5


class StepTest:
    """A likelihood-ratio test of a step in level, over each recent run of errors.

    It is plain arithmetic, because it sees every push of a table that may have millions.
    """

    def __init__(self) -> None:
        self._errors: deque[tuple[float, float]] = deque(maxlen=LONGEST_WINDOW)  # each with its sd

    def add(self, error: float, variance: float, dof: float) -> int:
        """Returns how many of the latest errors belong to a changed world; mostly none."""
        self._errors.append((error, math.sqrt(variance * (1 + 3 / dof))))
        if error**2 < 2 * variance or len(self._errors) < _SHORTEST_WINDOW:
            return 0
        errors = list(self._errors)
        if abs(sum(error / sd for error, sd in errors[-4:])) < 4:
            return 0
        evidence, count = max(
            (_evidence(errors[-n:]), n) for n in range(_SHORTEST_WINDOW, len(errors) + 1)
        )
        return count if evidence > _THRESHOLD else 0


def surprise(
    curve: Curve, age: int, speed: float, value: float, distance: float
) -> tuple[float, float, float]:
    """For ``StepTest.add``: how far a push is from a curve that was fitted ``age`` pushes ago."""
    z = min(max(math.log(speed / curve.speed), -Z_LIMIT), Z_LIMIT)
    variance = curve.variance_at(z) + curve.scatter**2 + (curve.sensor_noise / distance) ** 2
    return math.log(value) - curve.log_value_after(speed, age), variance, curve.dof


def _evidence(errors: list[tuple[float, float]]) -> float:
    step = median(error for error, _ in errors)
    least = math.exp(-_MOST_PER_PUSH)

    def likelihood(error: float, sd: float) -> float:
        return math.log(least + math.exp(-0.5 * (error / sd) ** 2))

    return sum(likelihood(error - step, sd) - likelihood(error, sd) for error, sd in errors)
