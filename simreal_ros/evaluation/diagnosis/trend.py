"""One quantity of each push against the speed: its level, its slope and its scatter."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arrays import Flags, Floats

# The significance level of each test. A run takes about ten, so a false gap stays under 5%.
FALSE_ALARM = 0.004
_SMALLEST = 0.01  # relative; less than this is within what a track and a joint encoder can promise
_OUTLIER_SDS = 5.0  # standard deviations


@dataclass(frozen=True)
class Trend:
    """A straight line fitted to the logarithm of a ratio that the simulator takes to be 1.

    ``off`` is false, and ``slope`` zero, unless they are significant and large enough to matter.
    Outside the ``speeds`` that were seen, the value is held.
    """

    speeds: tuple[float, float]
    middle: float
    off: bool
    slope: float
    mean: float
    residuals: Floats

    @classmethod
    def fit(cls, speed: Floats, value: Floats) -> "Trend":
        from scipy.special import stdtrit

        count, middle, mean = len(speed), float(speed.mean()), float(value.mean())
        apart = speed - middle
        leverage = max(float(apart @ apart), 1e-12)
        slope = float(apart @ (value - mean)) / leverage
        residuals = value - mean - slope * apart
        sd = math.sqrt(residuals @ residuals / (count - 2))
        quantile = float(stdtrit(count - 2, 1 - FALSE_ALARM / 2))
        sure = quantile * sd
        # Short slides are noisier and have high leverage, so a robust standard error counts too.
        swayed = quantile * np.linalg.norm(apart * residuals)
        sloped = abs(slope) > max(sure / leverage**0.5, swayed / leverage)
        return cls(
            (float(speed.min()), float(speed.max())),
            middle,
            abs(mean) > max(sure / count**0.5, _SMALLEST),
            slope if sloped and abs(slope) * np.ptp(speed) > 2 * _SMALLEST else 0.0,
            mean,
            residuals * math.sqrt(count / (count - 2)),
        )

    def __bool__(self) -> bool:
        return bool(self.off or self.slope)

    def at(self, speed: ArrayLike) -> Floats:
        level = self.mean if self else 0.0
        return np.asarray(level + self.slope * (np.clip(speed, *self.speeds) - self.middle))

    def describe(
        self,
    ) -> str:
        """The ratio in percent: at the slowest and the fastest speed, if it has a slope."""
        if not self.slope:
            return f"{math.exp(self.mean):.0%}"
        ends = [f"{np.exp(self.at(v)):.0%} at {v:.1f} m/s" for v in self.speeds]
        return " and ".join(ends)


def excess(residuals: Floats, expected: Floats | float) -> float:
    """The mean square beyond the ``expected`` variance, or zero unless that is significant."""
    from scipy.special import chdtri

    variance = np.maximum(np.broadcast_to(expected, residuals.shape), _SMALLEST**2 / 4)
    dof = len(residuals) - 2
    if np.mean(residuals**2 / variance) < chdtri(dof, FALSE_ALARM) / dof:
        return 0.0
    return max(float(np.mean(residuals**2 - expected)), 0.0)


def odds_of_metres(residuals: Floats, distance: Floats) -> float:
    """The log odds that relative errors are of a size in metres, rather than of one in percent."""
    in_metres = np.mean((residuals * distance) ** 2) * np.exp(-2 * np.log(distance).mean())
    return len(residuals) / 2 * math.log((np.mean(residuals**2) + 1e-18) / (in_metres + 1e-18))


def outliers(speed: Floats, distance: Floats, tolerance: float) -> Flags:
    """The slides far from a robust line, with errors weighted halfway between percent and metres.

    Outliers mask each other, so each is compared only with the slides nearer to the line.
    """
    value = np.log(distance / speed**2)
    slow, fast = np.array_split(np.argsort(speed), 2)
    apart = np.median(speed[fast]) - np.median(speed[slow])
    errors = value.copy()
    for _ in range(4 if apart > 1e-3 else 0):  # Tukey's resistant line
        errors -= speed * (np.median(errors[fast]) - np.median(errors[slow])) / apart
    errors -= np.median(errors)
    expected = distance * np.exp(-errors)
    sizes = np.abs(errors) * np.sqrt(expected)
    order, nearer = np.argsort(sizes), np.arange(1, len(sizes))
    spread = np.sqrt(np.cumsum(sizes[order] ** 2)[:-1] / np.maximum(nearer - 2, 1))
    far = (sizes[order][1:] > _OUTLIER_SDS * spread) & (nearer > len(sizes) / 2)
    far &= np.abs(distance - expected)[order][1:] > 1.5 * tolerance
    result = np.zeros(len(order), bool)
    if far.any():
        result[order[far.argmax() + 1 :]] = True
    return result
