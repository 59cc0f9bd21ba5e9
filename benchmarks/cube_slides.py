"""Predicts real slides from ten others: `python benchmarks/cube_slides.py FOLDER`.

FOLDER holds slides.csv and pushes.csv, cut from the ContactNets cube tosses (Pfrommer, Halm and
Posa, CoRL 2020). Every prediction starts from pushes.csv's speed, which comes from a slide's first
eight frames alone, so that none has seen the stop that it predicts.
"""

import sys
from pathlib import Path

import numpy as np
from common import run, table

from simreal_ros import Calibrator, Rig
from simreal_ros.measurement import source
from simreal_ros.records.push import Outcome, Push
from simreal_ros.task import slide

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


def main(folder: Path) -> None:
    replayed = run(folder / "slides.csv", command="replay")["pushes"]
    sources = {
        "pushes.csv": source.read(folder / "pushes.csv").pushes,
        "slides.csv": source.read(folder / "slides.csv").pushes,
        "slides.csv, replayed live": [
            Push(**p | {"outcome": Outcome(p["outcome"])}) for p in replayed
        ],
    }
    test = {push.trial: push for push in sources["pushes.csv"]}
    rows = []
    for name, pushes in sources.items():
        calibrator = Calibrator(Rig.load("gym"))
        for push in pushes:
            calibrator.add(push)
        error, covered = held_out({push.trial: push for push in pushes}, test)
        rows.append(
            [name, f"{calibrator.estimate().friction.mean:.3f}", f"{error:.1%}", f"{covered:.1%}"]
        )
    speeds, distances = np.array(
        [(p.speed, p.distance) for t, p in test.items() if t not in REPEATS]
    ).T
    error = np.median(np.abs(slide.distance(speeds, PUBLISHED) / distances - 1))
    rows.append(["the cube's published value", PUBLISHED, f"{error:.1%}", ""])
    table(
        ["calibrated on", "friction, all slides", "median error, from 10 slides", "covered"], rows
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
