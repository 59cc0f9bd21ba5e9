"""The baselines: no adaptation, averaged friction, domain randomisation, and real data alone."""

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing import slide
from simreal_ros.pushing.policies import speed_curve, training_worlds
from simreal_ros.pushing.policies.base import BlindPractice, Policy
from simreal_ros.pushing.rig import Rig


class SimOnly(Policy):
    """Inverts the slide's formula with the simulator's believed friction, and never learns."""

    name, size, learns, refits = "sim_only", 1, False, False

    def _train(self) -> ArrayLike:
        return self.rig.belief.friction

    def _speed_for(self, target: Floats) -> Floats:
        return slide.speed_for(target, self.weights[0])


class Averaging(BlindPractice):
    """Inverts the slide's formula with the mean of the frictions that real pushes imply."""

    name, size = "averaging", 1

    def _train(self) -> ArrayLike:
        speed, distance, *_ = self._columns()
        return (
            slide.friction_for(speed, distance).mean() if len(speed) else self.rig.belief.friction
        )

    def _speed_for(self, target: Floats) -> Floats:
        return slide.speed_for(target, self.weights[0])


class Randomized(Policy):
    """Domain randomisation: trains once on a wide range of simulated floors.

    At a ``width`` of 1 they go from 0.4 to 2 times the believed friction, and at 0 all are that.
    """

    name, size, learns, refits = "randomized", 2, False, False
    WIDEST = 1.6

    def __init__(self, rig: Rig, width: float = 1.0, seed: int = 0) -> None:
        super().__init__(rig)
        self._seed = seed
        self._frictions = rig.belief.friction * (1 - 0.6 * width), rig.belief.friction * (1 + width)

    def _train(self) -> ArrayLike:
        rig, rng = self.rig, np.random.default_rng(self._seed)
        speed = rng.uniform(rig.speeds.min, rig.speeds.max, training_worlds.PUSHES)
        distance = slide.distance(speed, rng.uniform(*self._frictions, training_worlds.PUSHES))
        near, far = training_worlds.useful_range(rig)
        kept = (near <= distance) & (distance <= far)
        if kept.sum() < 2:  # the simulator reaches no target, so any slide must do
            kept[:] = True
        return polynomial.polyfit(np.sqrt(distance[kept]), speed[kept], 1)

    def _speed_for(self, target: Floats) -> Floats:
        return np.asarray(polynomial.polyval(np.sqrt(target), self.weights))


class RealOnly(BlindPractice):
    """Fits speed to distance on real pushes alone, with a polynomial that is at most cubic."""

    name, size, practice = "real_only", 4, 10

    def _train(self) -> ArrayLike:
        speed, distance, *_ = self._columns()
        if not len(speed):
            return [self.rig.speeds.max / 4, 0, 0, 0]
        terms = min(len(speed), self.size)
        fit = speed_curve.least_squares(polynomial.polyvander(distance, terms - 1), speed)
        return np.pad(fit, (0, self.size - terms))

    def _speed_for(self, target: Floats) -> Floats:
        return np.asarray(polynomial.polyval(target, self.weights))
