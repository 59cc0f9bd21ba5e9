"""Predicts real slides from ten others: `python benchmarks/cube_slides.py FOLDER`.

FOLDER holds slides.csv and pushes.csv, cut from the ContactNets cube tosses (Pfrommer, Halm and
Posa, CoRL 2020). Every prediction starts from pushes.csv's speed, which comes from a slide's first
eight frames alone, so that none has seen the stop that it predicts.
"""

import sys
from pathlib import Path

from common import run, table
from support.cube import held_out, held_out_sideways

from simreal_ros import Calibrator, Rig
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.records.push import Push, PushOutcome


def main(folder: Path) -> None:
    replayed = run(folder / "slides.csv", command="replay")["pushes"]
    sources = {
        "pushes.csv": source.read(folder / "pushes.csv").pushes,
        "slides.csv": source.read(folder / "slides.csv").pushes,
        "slides.csv, replayed live": [
            Push(**p | {"outcome": PushOutcome(p["outcome"])}) for p in replayed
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
    table(
        ["calibrated on", "friction, all slides", "median error, from 10 slides", "covered"], rows
    )
    sideways = ((count, *held_out_sideways(folder, count)) for count in (10, 100))
    table(
        ["slides calibrated on", "sideways stops covered", "half width (mm)"],
        ([count, f"{covered:.1%}", f"{1000 * half:.1f}"] for count, covered, half in sideways),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
