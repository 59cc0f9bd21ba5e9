"""Predictions of the real cube slides from ten others."""

import numpy as np

from simreal_ros import Calibrator, Rig
from simreal_ros.records.push import Push

# These slides repeat earlier ones, turned about the vertical.
REPEATS = {140, 436, 546, 547}.union(
    *(range(a, b + 1) for a, b in [(300, 303), (325, 327), (368, 371), (413, 416)]),
    *(range(a, b + 1) for a, b in [(453, 457), (528, 532), (558, 561)]),
)
PUBLISHED = 0.18
DRAWS = 300


def held_out(learn: dict[object, Push], test: dict[object, Push], draws: int = DRAWS) -> np.ndarray:
    """On the other slides, over draws of ten: the median error, and the intervals' coverage."""
    rig, rng, errors = Rig.load("gym"), np.random.default_rng(0), []
    trials = [trial for trial in test if trial not in REPEATS]
    speeds, distances = np.array([(test[t].speed, test[t].distance) for t in trials]).T
    for _ in range(draws):
        chosen, calibrator = rng.choice(len(trials), 10, replace=False), Calibrator(rig)
        for index in chosen:
            calibrator.add(learn[trials[index]])
        predicted = calibrator.estimate().predict(speeds)
        error = np.delete(np.abs(predicted.mean / distances - 1), chosen)
        covered = np.delete((predicted.low < distances) & (distances < predicted.high), chosen)
        errors.append([np.median(error), np.mean(covered)])
    return np.mean(errors, axis=0)
