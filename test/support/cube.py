"""Predictions of the real cube slides from ten others."""

import numpy as np

from simreal_ros import Calibrator, Rig
from simreal_ros.data import sources
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.records.push import Push

# These slides repeat earlier ones, turned about the vertical.
REPEATS = {140, 436, 546, 547}.union(
    *(range(a, b + 1) for a, b in [(300, 303), (325, 327), (368, 371), (413, 416)]),
    *(range(a, b + 1) for a, b in [(453, 457), (528, 532), (558, 561)]),
)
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


def sideways_stops(slides: dict) -> dict[object, float]:
    """How far to the left of its first eight frames' line each slide ends."""
    stops = {}
    for trial, poses in slides.items():
        times, places = poses.times, poses.positions
        forward, left = np.polyfit(times[:8] - times[0], places[:8], 2)[1]
        x, y = places[-1] - places[0]
        stops[trial] = (forward * y - left * x) / np.hypot(forward, left)
    return stops


def held_out_sideways(folder, learnt: int = 10, draws: int = 100) -> np.ndarray:
    """Over draws of so many slides: the share of the others covered, and the mean half width."""
    rig, rng, results = Rig.load("gym"), np.random.default_rng(0), []
    learn, test = (
        {push.trial: push for push in source.read(folder / name).pushes}
        for name in ("slides.csv", "pushes.csv")
    )
    trials = [trial for trial in test if trial not in REPEATS]
    slides = {one.name: one.bodies[""] for one in sources.read(folder / "slides.csv").trials}
    stops = np.array(list(sideways_stops({trial: slides[trial] for trial in trials}).values()))
    speeds = np.array([test[trial].speed for trial in trials])
    for _ in range(draws):
        chosen, calibrator = rng.choice(len(trials), learnt, replace=False), Calibrator(rig)
        for index in chosen:
            calibrator.add(learn[trials[index]])
        predicted = calibrator.estimate().predict_sideways(speeds)
        covered = np.delete((predicted.low < stops) & (stops < predicted.high), chosen)
        results.append([covered.mean(), np.mean(predicted.high - predicted.low) / 2])
    return np.mean(results, axis=0)
