"""The reference world, five changes to it, and the calibrator's score in each."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simreal_ros import Calibrator, Rig
from simreal_ros.pushing.worlds import batch
from simreal_ros.pushing.worlds.world import World

RIG, REFERENCE = Rig.load("gym"), World.load("gym")
WEAK = replace(REFERENCE, gain=0.95, gain_drop=0.04)


@dataclass(frozen=True)
class Case:
    """``glitches`` of the calibrating pushes are measured at a share of their length."""

    world: World
    glitches: float = 0.0
    shares: tuple[float, float] = (0.2, 0.8)
    bend: Callable[[np.ndarray], np.ndarray] = lambda speed: speed

    def push(self, speed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return batch.push(self.world, self.bend(speed), rng)

    def measure(self, speed: float, rng: np.random.Generator) -> float:
        share = rng.uniform(*self.shares) if rng.random() < self.glitches else 1
        return max(float(self.push(speed, rng)) * share, 1e-3)


SIX = {
    "reference": Case(REFERENCE),
    "slick": Case(replace(REFERENCE, friction=0.12)),
    "grippy": Case(replace(REFERENCE, friction=0.7)),
    "weak arm": Case(WEAK),
    "viscous": Case(replace(REFERENCE, friction=0.25, drag=0.6)),
    "glitches": Case(REFERENCE, glitches=0.1),
}


def scores(case: Case, counts: tuple[int, ...], repeats: int, seed: int = 0) -> np.ndarray:
    """For each count of pushes: the share of targets hit, and of slides inside their interval."""
    rng, results = np.random.default_rng(seed), []
    for _ in range(repeats):
        calibrator = Calibrator(RIG)
        for count in range(1, max(counts) + 1):
            speed = calibrator.next_push()
            calibrator.observe(speed=speed, distance=case.measure(speed, rng))
            if count in counts:
                estimate, targets = calibrator.estimate(), rng.uniform(0.5, 2, 500)
                speeds = estimate.speed_for(targets)
                stops, interval = case.push(speeds, rng), estimate.predict(speeds)
                covered = (interval.low < stops) & (stops < interval.high)
                results.append([np.mean(np.abs(stops - targets) <= 0.05), np.mean(covered)])
    return 100 * np.reshape(results, (repeats, len(counts), 2)).mean(axis=0).T
