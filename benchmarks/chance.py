"""The stated chance against the hits: `python benchmarks/chance.py [runs|practice]`.

The seeds start at 2000: the track record was tuned on seeds below 200.
"""

import os
import sys

import numpy as np
from common import table
from support import benches
from support.one_process import Run

from simreal_ros import Rig
from simreal_ros.pushing.analysis import study
from simreal_ros.pushing.worlds.world import World

FIRST_SEED, SEEDS, LEARNING, TRIALS = int(os.environ.get("FIRST_SEED", 2000)), 8, 10, 30
PATCH = ["world.patch={start: 1.025, end: 1.325, friction: 0.875}"]
# Each: the rig, its backend, the policy and the settings.
RUNS = {
    "a carton, 6 by 6 by 10 cm": ("so101", "mujoco", "calibrated", ["box.size=[0.06,0.06,0.10]"]),
    "friction 0.9": ("so101", "mujoco", "calibrated", ["world.friction=0.9"]),
    "rough patch": ("gym", "builtin", "calibrated", PATCH),
    "rough patch, two pushes": ("gym", "builtin", "two_push", PATCH),
    "rough patch, averaging": ("gym", "builtin", "averaging", PATCH),
    "a tall box": ("paddle", "mujoco", "calibrated", ["box.size=[0.08,0.08,0.16]"]),
    "jaw friction 0.02": (
        "so101",
        "mujoco",
        "calibrated",
        [*benches.UNTIDY, "world.tip_friction=0.02"],
    ),
    "a quarter glitches": ("gym", "builtin", "calibrated", ["world.glitch_rate=0.25"]),
    "reference": ("gym", "builtin", "calibrated", []),
    "untidy": ("so101", "mujoco", "calibrated", benches.UNTIDY),
}
PATCHES = {
    "the study's": PATCH,
    "rough, 0.8 to 1.2 m": ["world.patch={start: 0.8, end: 1.2, friction: 0.8}"],
    "slick, 1.4 to 1.7 m": ["world.patch={start: 1.4, end: 1.7, friction: 0.1}"],
}


def in_runs(name: str) -> list[str]:
    """A declined trial is a miss. "To expect" is taken before each trial."""
    rig, backend, policy, settings = RUNS[name]
    trials = []
    for seed in range(FIRST_SEED, FIRST_SEED + SEEDS):
        run = Run(settings, seed, rig, backend, policy)
        run.trials(LEARNING)
        for _ in range(TRIALS):
            expected, first = run.calibrator.advice().success, len(run.source.pushes)
            (last,) = run.trials(1)
            trials.append((last.success, run.source.pushes[first].chance or 0, expected))
    by_run = 100 * np.reshape(trials, (SEEDS, TRIALS, 3)).mean(axis=1)
    hit, stated, expected = (f"{value:.0f}" for value in by_run.mean(axis=0))
    worst = max(by_run[:, 1] - by_run[:, 0], key=abs)
    return [name, f"`{rig}`", hit, stated, f"{worst:+.0f}", expected * (policy == "calibrated")]


def after_practice(name: str, method: str) -> list[str]:
    rig, world = Rig.load("gym"), World.load("gym", PATCHES[name])
    tasks = study.Study(rig, world, [method], real_trials=(10, 30), seed=FIRST_SEED).tasks()
    rows = study.rows(tasks, (task.run() for task in tasks))
    return [name, f"`{method}`", *("{success:.0%} / {chance:.0%}".format(**row) for row in rows)]


if __name__ == "__main__":
    if "practice" not in sys.argv:
        header = ["world", "rig", "% hit", "stated", "worst run, stated less hit", "to expect"]
        table(header, map(in_runs, RUNS))
    if "runs" not in sys.argv:
        methods = ("calibrated", "two_push", "world_model", "averaging")
        rows = (after_practice(name, method) for name in PATCHES for method in methods)
        table(["patch", "policy", "hit / stated after 10 pushes", "after 30"], rows)
