"""Robots whose pushes scatter by any amount, drawn without the package's simulator."""

from dataclasses import dataclass

import numpy as np

from simreal_ros import Calibrator, Rig

RIG, FRICTION = Rig.load("gym"), 0.35

# The factor on one push's friction. Only the log-normal is what the calibrator assumes.
SHAPES = {
    "normal": lambda rng, sd, n: np.maximum(rng.normal(1, sd, n), 0.1),
    "log-normal": lambda rng, sd, n: rng.lognormal(0, sd, n),
    "heavy": lambda rng, sd, n: np.exp(sd * rng.standard_t(4, n) / 2**0.5),
    "uniform": lambda rng, sd, n: 1 + sd * 3**0.5 * rng.uniform(-1, 1, n),
}


@dataclass(frozen=True)
class Robot:
    scatter: float
    shape: str = "normal"
    sensor_noise: float = 0.0

    def slide(self, speeds, rng):
        friction = FRICTION * SHAPES[self.shape](rng, self.scatter, len(speeds))
        return speeds**2 / (2 * 9.81 * friction) + rng.normal(0, self.sensor_noise, len(speeds))


def coverage(robot, counts, repeats, seed=0, chosen=False):
    """In percent, for each count of pushes: the slides inside their interval, the runs whose
    interval holds the friction, the pushes called outliers, and the runs with a change.

    The speeds are random, unless they are ``chosen`` by the calibrator.
    """
    rng, results = np.random.default_rng(seed), []
    for _ in range(repeats):
        calibrator = Calibrator(RIG)
        for count in range(1, max(counts) + 1):
            speed = np.array([calibrator.next_push() if chosen else rng.uniform(1.9, 3.7)])
            calibrator.observe(speed[0], max(robot.slide(speed, rng)[0], 1e-3))
            if count in counts:
                estimate, speeds = calibrator.estimate(), rng.uniform(1.9, 3.7, 200)
                stops, interval = robot.slide(speeds, rng), estimate.predict(speeds)
                results += [
                    np.mean((interval.low < stops) & (stops < interval.high)),
                    estimate.friction.low < FRICTION < estimate.friction.high,
                    len(estimate.outliers) / count,
                    bool(estimate.changes),
                ]
    return 100 * np.reshape(results, (repeats, len(counts), 4)).mean(axis=0).T
