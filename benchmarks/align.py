"""The so101's hits in MuJoCo with wrong joint zeros, with and without `simreal align`.

Then, on touches alone: whether the stated margins hold, and which faults are named.
"""

import argparse
import io
import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import table
from support.alignment import LEROBOT_ZEROS, planned, random_zeros, tip_error, touched
from support.one_process import Run

from simreal_ros.cli.main import main
from simreal_ros.common.errors import SimrealError
from simreal_ros.pushing.alignment import aligned_rig
from simreal_ros.pushing.alignment.fit import KinematicFit, check_fit
from simreal_ros.pushing.alignment.touches import Touch
from simreal_ros.pushing.worlds.world import World

UNTIDY = [
    "world.placement=[0.003,0.052]",
    "world.heading=0.052",
    "world.tilt=0.0175",
    "world.mass_offset=0.01",
]
LEARNING = 10
CAUSES = ("disagree", "printed at", "reversed", "too alike", "no single cause", "the touches fit")
RIG, ASKED, CONTACT = planned()


def hits(rig: str, settings: list[str], seed: int, trials: int) -> int:
    run = Run(settings, seed, rig, "mujoco")
    return sum(bool(push.success) for push in run.trials(LEARNING + trials)[LEARNING:])


def hits_after_align(settings: list[str], seed: int, trials: int) -> int:
    """A refusal counts as no hits."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "rig.yaml")
        line = ["align", "--rig=so101", "--backend=mujoco", f"--seed={seed}", f"--out={out}"]
        line += [f"--set={setting}" for setting in settings]
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            refused = main(line)
        return 0 if refused else hits(str(out), [], seed, trials)


def hit_rows(seeds: range, trials: int) -> Iterator[list[str]]:
    benches = {
        "random, up to 7°": lambda seed: random_zeros(RIG, seed),
        "LeRobot's pattern": lambda seed: LEROBOT_ZEROS,
    }
    for name, zeros in benches.items():
        counts = []
        for seed in seeds:
            settings = [*UNTIDY, f"world.joint_zeros={json.dumps(zeros(seed))}"]
            counts.append(
                (hits("so101", settings, seed, trials), hits_after_align(settings, seed, trials))
            )
        cells = [
            f"{sum(column)} of {len(seeds) * trials} ({sum(column) / len(seeds) / trials:.0%}), "
            f"worst seed {min(column)} of {trials}"
            for column in zip(*counts, strict=True)
        ]
        yield [name, *cells]


def faults(seed: int) -> dict[str, tuple[Callable[[Touch], Touch], int | None]]:
    """What the operator really does for a touch, and which joint is reversed."""
    rng = np.random.default_rng(seed)
    stray, way, joint = rng.choice(ASKED), rng.uniform(0, 2 * np.pi), int(rng.integers(5))
    slip = 0.01 * np.array([np.cos(way), np.sin(way), 0])
    return {
        "none": (lambda one: one, None),
        "a touch 10 mm off": (
            lambda one: replace(one, point=one.point + slip * (one is stray)),
            None,
        ),
        "sheet at 97%": (lambda one: replace(one, point=0.97 * np.array(one.point)), None),
        "a reversed joint": (lambda one: one, joint),
        "never rolled": (lambda one: replace(one, roll=0.0), None),
        "always slanted, never rolled": (lambda one: replace(one, slant=0.96, roll=0.0), None),
    }


def fault_rows(seeds: range) -> Iterator[list[str]]:
    for name in faults(0):
        verdicts, errors, inside = Counter(), [], []
        for seed in seeds:
            shift = np.random.default_rng([seed, 1]).normal(0, [0.005, 0.005, 0]).tolist()
            world = World(0.35, heading=0.052, shift=shift, joint_zeros=random_zeros(RIG, seed))
            change, joint = faults(seed)[name]
            readings = touched(RIG, world, ASKED, seed, change)
            fit = KinematicFit(RIG, readings if joint is None else readings.reversed(joint))
            try:
                check_fit(fit, CONTACT)
                aligned = aligned_rig.applied(RIG, aligned_rig.changes(fit, CONTACT))
            except SimrealError as error:
                verdicts[next((cause for cause in CAUSES if cause in str(error)), "other")] += 1
                continue
            verdicts["accepted"] += 1
            errors.append(tip_error(aligned, RIG, world))
            inside += list(np.abs(errors[-1]) < 1.96 * fit.tip_deviations(CONTACT))
        told = ", ".join(f"{verdict} {count}" for verdict, count in verdicts.most_common())
        if errors:
            rms = 1000 * np.sqrt(np.square(errors).sum(axis=1).mean())
            yield [name, told, f"{rms:.1f}", f"{np.mean(inside):.0%}"]
        else:
            yield [name, told, "", ""]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--first-seed", type=int, default=100, help="The fit was tuned below 100.")
parser.add_argument("--seeds", type=int, default=10, help="Benches in each row of hits.")
parser.add_argument("--trials", type=int, default=30, help="On each, after 10 pushes.")
parser.add_argument("--alignments", type=int, default=20, help="In each row of faults.")
given = parser.parse_args()
if given.seeds:
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    table(["zeros", "hits without align", "with"], hit_rows(seeds, given.trials))
if given.alignments:
    table(
        ["fault", "verdicts", "tip's error if accepted (mm, RMS)", "within its margin"],
        fault_rows(range(given.first_seed, given.first_seed + given.alignments)),
    )
