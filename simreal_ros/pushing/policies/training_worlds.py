"""The analytic simulators that policies train in, with domain randomisation over the posterior.

They know the rig and the calibration, and never the true world.
"""

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation.curve import Curve
from simreal_ros.pushing.rig import Rig

PUSHES = 2000  # that a method trains on


def useful_range(rig: Rig) -> tuple[float, float]:
    """The shortest and longest slide worth training on, in m: the targets, and a little beyond."""
    return 0.8 * rig.targets.min, 1.05 * rig.targets.max


def near_targets(rig: Rig) -> Floats:
    """``PUSHES`` distances in m, spread evenly over the ``useful_range``."""
    return np.linspace(*useful_range(rig), PUSHES)


def believed_push(rig: Rig, speed: Floats, friction: ArrayLike, rng: np.random.Generator) -> Floats:
    """Measured distances (m) on floors of ``friction``, with the noise that the rig believes in."""
    slid = slide.distance(speed, friction) * np.exp(rng.normal(0, rig.belief.scatter, speed.shape))
    return np.maximum(slid + rng.normal(0, rig.believed_sensor_noise, speed.shape), 1e-4)


class TrainingWorlds:
    """A batch of ``count`` worlds, each drawn from the posterior of the effective friction.

    Without a ``curve`` they are all the rig's belief.
    """

    def __init__(self, rig: Rig, curve: Curve | None, count: int, rng: np.random.Generator) -> None:
        self._rig, self._curve = rig, curve
        self._errors, self._scales = np.zeros((count, 3)), np.ones(count)
        self.redraw(np.ones(count, bool), rng)

    def redraw(self, which: ArrayLike, rng: np.random.Generator) -> None:
        """Draws anew each world that is marked in ``which``."""
        if curve := self._curve:
            chosen = np.flatnonzero(which)
            # Student's t: one chi-squared draw scales both a world's error and its noise.
            self._scales[chosen] = np.sqrt(curve.dof / rng.chisquare(curve.dof, len(chosen)))
            self._errors[chosen] = rng.multivariate_normal([0] * 3, curve.covariance, len(chosen))

    def push(self, speed: Floats, rng: np.random.Generator) -> Floats:
        """Pushes once in each world, and returns the distances in m, with scatter and noise."""
        if (curve := self._curve) is None:
            return believed_push(self._rig, speed, self._rig.belief.friction, rng)
        scatter, sensor = rng.normal(size=(2, len(speed))) * self._scales
        error = self._scales * (curve.basis(speed) * self._errors).sum(axis=1)
        friction = curve.value(speed) * np.exp(np.clip(error + curve.scatter * scatter, -5, 5))
        measured: Floats = slide.distance(speed, friction) + curve.sensor_noise * sensor
        return np.maximum(measured, 1e-4)
