"""Robots whose pushes scatter by any amount, drawn without the package's simulator."""

from dataclasses import dataclass

import numpy as np

from simreal_ros import Calibrator, Rig

RIG, FRICTION, SPEEDS = Rig.load("gym"), 0.35, (1.9, 3.7)

# The factor on one push's friction. Only the log-normal is what the calibrator assumes.
SHAPES = {
    "normal": lambda rng, sd, n: np.maximum(rng.normal(1, sd, n), 0.1),
    "log-normal": lambda rng, sd, n: rng.lognormal(0, sd, n),
    "heavy": lambda rng, sd, n: np.exp(sd * rng.standard_t(4, n) / 2**0.5),
    "uniform": lambda rng, sd, n: 1 + sd * 3**0.5 * rng.uniform(-1, 1, n),
}


@dataclass(frozen=True)
class Robot:
    """Its pushes are at random speeds, unless they are ``chosen`` by the calibrator."""

    scatter: float
    shape: str = "normal"
    sensor_noise: float = 0.0
    chosen: bool = False

    def slide(self, speeds, rng):
        friction = FRICTION * SHAPES[self.shape](rng, self.scatter, len(speeds))
        return speeds**2 / (2 * 9.81 * friction) + rng.normal(0, self.sensor_noise, len(speeds))


def coverage(robot, counts, repeats, seed=0):
    """In percent, for each count of pushes: the slides inside their interval, the runs whose
    interval holds the friction, and the pushes called outliers.
    """
    rng, results = np.random.default_rng(seed), []
    for _ in range(repeats):
        calibrator = Calibrator(RIG)
        for count in range(1, max(counts) + 1):
            speed = calibrator.next_push() if robot.chosen else rng.uniform(*SPEEDS)
            calibrator.observe(speed, max(robot.slide(np.array([speed]), rng)[0], 1e-3))
            if count in counts:
                estimate, speeds = calibrator.estimate(), rng.uniform(*SPEEDS, 200)
                stops, interval = robot.slide(speeds, rng), estimate.predict(speeds)
                results += [
                    np.mean((interval.low < stops) & (stops < interval.high)),
                    estimate.friction.low < FRICTION < estimate.friction.high,
                    len(estimate.outliers) / count,
                ]
    return 100 * np.reshape(results, (repeats, len(counts), 3)).mean(axis=0).T
