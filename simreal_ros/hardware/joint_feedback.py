"""A controller's joint states: unwrapped, timed, and filtered against a single bad reading."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.robot.chain import Chain

_SPACING = 0.01  # s between the readings that are kept; closer ones differ mostly by noise


class JointSample(NamedTuple):
    """``stamp`` is in seconds on the controller's clock. A velocity that is not measured is NaN."""

    stamp: float
    positions: Floats
    velocities: Floats


class JointFeedback:
    """A continuous joint is counted from the turn nearest to ``near``, and never jumps by a turn.

    ``turns`` is what that adds to the controller's own latest positions.
    """

    def __init__(self, chain: Chain, near: Floats) -> None:
        self._continuous, self._near = np.isinf(chain.upper), near
        self._readings: deque[JointSample] = deque(maxlen=4)
        self._transits: deque[float] = deque(maxlen=100)  # arrival less stamp
        self.turns = np.zeros_like(near)
        self.arrived = -math.inf

    @property
    def latest(self) -> JointSample | None:
        return self._readings[-1] if self._readings else None

    def add(self, reading: JointSample, now: float) -> None:
        readings = self._readings
        before = readings[-1].positions if readings else self._near
        self.turns = self._continuous * math.tau * np.rint((before - reading.positions) / math.tau)
        if readings and reading.stamp < readings[-1].stamp:  # the controller's clock was set back
            readings.clear()
            self._transits.clear()
        if len(readings) > 1 and readings[-1].stamp - readings[-2].stamp < _SPACING:
            readings.pop()
        readings.append(reading._replace(positions=reading.positions + self.turns))
        self._transits.append(now - reading.stamp)
        self.arrived = now

    def age(self, now: float) -> float:
        """Of the latest reading. The clocks may differ, so the quickest arrival counts as zero."""
        return now - self._readings[-1].stamp - min(self._transits) if self._readings else math.inf

    def slopes(self) -> Floats:
        """The velocities that the positions show: the median of the last finite differences."""
        stamps, positions = self._history()
        if len(stamps) < 2:
            return np.zeros_like(self._near)
        spans = np.maximum(np.diff(stamps), 1e-4)[:, None]
        return np.asarray(np.median(np.diff(positions, axis=0) / spans, axis=0))

    def positions_at(self, now: float, velocities: Floats) -> Floats:
        """The median of the last three readings, each carried forward to ``now``."""
        stamps, positions = self._history()
        ages = self.age(now) + stamps[-1] - stamps
        return np.asarray(np.median((positions + np.outer(ages, velocities))[-3:], axis=0))

    def _history(self) -> tuple[Floats, Floats]:
        stamps, positions, _ = zip(*self._readings, strict=True)
        return np.array(stamps), np.array(positions)
