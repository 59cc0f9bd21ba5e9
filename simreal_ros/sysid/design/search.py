"""Searches among smooth motions for the one that the surrogate likes best.

Each joint's command is a sum of sines of up to 4 Hz, faded in and out. The search is Adam, a
gradient descent that bears the small jumps which each new linearisation makes in the cost.
"""

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.sysid.design.envelope import Envelope
from simreal_ros.sysid.design.surrogate import Aims, Surrogate

BANDWIDTH = 4.0  # Hz
_REST, _FADE = 0.25, 0.75  # s at either end
_FIRST_SIZE = 0.05  # of the limits
_MEMORIES = 0.9, 0.99  # of the gradient and of its square
_RELINEARISED = 12  # steps


class MotionSearch:
    """A motion that improves. It sets out as a small random one about the start."""

    def __init__(self, surrogate: Surrogate, limits: Envelope, seconds: float, seed: int) -> None:
        self._surrogate, self._limits, self._seconds = surrogate, limits, seconds
        self._rates = np.arange(1, int(2 * BANDWIDTH * seconds) + 1) * np.pi / seconds
        rates, room = self._rates[:, None], (limits.upper - limits.lower) / 2
        # With these sizes, a step changes each sine by a like fraction of what the limits allow.
        allowed = np.minimum(room, np.minimum(limits.speed / rates, limits.acceleration / rates**2))
        # The slow ones are few and carry the arm far, so they get somewhat more.
        self._sizes = allowed / (len(rates) * np.arange(1, len(rates) + 1).clip(4)[:, None]) ** 0.25
        self._weights = np.random.default_rng(seed).normal(0, _FIRST_SIZE, allowed.shape)
        self._sines = self._basis(surrogate.times)

    def commands(self, times: Floats) -> Floats:
        """The motion as it is now, with a row for each time."""
        sizes, parts = self._sizes * self._weights, np.array_split(times, 1 + len(times) // 1000)
        return np.asarray(self._limits.start + np.vstack([self._basis(t) @ sizes for t in parts]))

    def shrink(self, factors: Floats | float) -> None:
        """Scales each joint's departures from the start."""
        self._weights *= factors

    def improve(
        self, aims: Aims, count: int, steps: tuple[float, float], stiffness: tuple[float, float]
    ) -> None:
        """Takes so many steps. Their size and the penalties' stiffness go from first to last."""
        mean, square = np.zeros_like(self._weights), np.zeros(self._weights.shape[1])
        schedule = np.geomspace([steps[0], stiffness[0]], [steps[1], stiffness[1]], count)
        for index, (step, stiff) in enumerate(schedule):
            commands = self._limits.start + self._sines @ (self._sizes * self._weights)
            if index % _RELINEARISED == 0:
                self._surrogate.linearise(commands)
            _, by_commands = self._surrogate.cost(commands, aims, stiff, index)
            slope = self._sizes * (self._sines.T @ by_commands)
            mean += (1 - _MEMORIES[0]) * (slope - mean)
            square = square + (1 - _MEMORIES[1]) * (slope**2 - square)
            first, second = 1 - np.power(_MEMORIES, index + 1)
            self._weights -= step * mean / first / np.sqrt(square / second + 1e-30)

    def _basis(self, times: Floats) -> Floats:
        phase = ((np.minimum(times, self._seconds - times) - _REST) / _FADE).clip(0, 1)
        fade = phase**3 * (10 - 15 * phase + 6 * phase**2)
        return np.asarray(fade[:, None] * np.sin(np.outer(times, self._rates)))
