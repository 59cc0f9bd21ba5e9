"""Slow pushing in MuJoCo, on the untidy bench: `python benchmarks/pushing.py [PART]...`.

The camera gives 30 poses a second, 50 ms late, with 1 mm and 1° of noise. A job counts if it ends
as done, and the box truly lies within 5 mm and 5° of its goal. Its time is the robot's, from home
to home. The seeds start at 20: the method was tuned on those below, and from 1000 up.
"""

import argparse
import io
import json
import math
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
from common import table
from support.alignment import random_zeros
from support.benches import UNTIDY, on_supply
from support.one_process import Run
from support.pushing import Job, Table, loaded

from simreal_ros.cli.main import main
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.task.pushing.goal import Goal

Results = Iterator[tuple[Table, Goal, Job]]

MARK = Goal(0.0, 0.0, 0.0, same_way_round=True)
PAIRS_A_BENCH, FETCHES_A_BENCH = 20, 50
VARIANTS = {
    "5 V": on_supply(5),
    "friction 0.15": ["world.friction=0.15"],
    "friction 0.6": ["world.friction=0.6"],
    "jaw friction 0.05": ["world.tip_friction=0.05"],
    "jaw friction 0.8": ["world.tip_friction=0.8"],
}
HEADER = [
    *("bench", "within 5 mm and 5°", "mean s", "longest s", "pushes", "median error"),
    *("knocks over 2 mm", "false alarms", "table touched", "slowest call (ms of CPU)"),
]


@contextmanager
def aligned(seed: int, settings: Iterable[str] = ()) -> Iterator[str]:
    """The rig that `simreal align` writes on a bench whose joint zeros are up to 7° wrong."""
    zeros = f"world.joint_zeros={json.dumps(random_zeros(loaded('so101'), seed))}"
    with tempfile.TemporaryDirectory() as folder:
        out, said = Path(folder, "rig.yaml"), io.StringIO()
        line = ["align", "--rig=so101", "--backend=mujoco", f"--seed={seed}", f"--out={out}"]
        with redirect_stdout(said), redirect_stderr(said):
            refused = main([*line, *(f"--set={one}" for one in (*UNTIDY, zeros, *settings))])
        if refused:
            raise SystemExit(said.getvalue())
        yield str(out)


def benches(count: int, each: int) -> Iterator[tuple[int, int]]:
    """The seed of each bench, and how many of the jobs are done on it."""
    for index in range(math.ceil(count / each)):
        yield given.first_seed + index, min(each, count - index * each)


def random_pairs(bench: Table, count: int) -> Results:
    for _ in range(count):
        bench.put(bench.random_pose())
        goal = Goal(*bench.random_pose())
        yield bench, goal, bench.push(goal)


def aligned_pairs(count: int, settings: Iterable[str] = ()) -> Results:
    for seed, share in benches(count, PAIRS_A_BENCH):
        with aligned(seed, settings) as rig:
            yield from random_pairs(Table(rig, seed=seed), share)


def fetches(count: int) -> Results:
    """After each strike of a run that calibrates from nothing, its first misses included."""
    for seed, share in benches(count, FETCHES_A_BENCH):
        with aligned(100 + seed) as rig:
            run = Run([], seed, rig, "mujoco")
            bench = Table(rig, seed=seed, scene=run.simulation.scene)
            for _ in range(share):
                run.trials(1)
                bench.put(PlanarPose(*bench.scene.box))
                yield bench, MARK, bench.push(MARK)


def row(name: str, results: Results) -> list[object]:
    jobs, errors, good, touches = [], [], 0, {}
    for bench, goal, job in results:
        jobs.append(job)
        errors.append(goal.errors(job.box, bench.rig.box))
        touches[bench] = bench.scene.physics.table_touches
        good += (met := job.outcome.done and goal.met_by(job.box, bench.rig.box))
        if not met:
            print(f"{name}, job {len(jobs)}: {goal} {job.box} {job.outcome}", file=sys.stderr)
    seconds, (distance, angle) = [job.seconds for job in jobs], np.median(errors, axis=0)
    return [
        name,
        f"{good} of {len(jobs)}",
        f"{np.mean(seconds):.1f}",
        f"{max(seconds):.1f}",
        f"{np.mean([job.outcome.pushes for job in jobs]):.1f}",
        f"{1000 * distance:.1f} mm, {math.degrees(angle):.1f}°",
        sum(job.knocked > 0.002 for job in jobs),
        sum(job.unexplained > 0 for job in jobs),
        sum(touches.values()),
        f"{1000 * max(job.slowest_call for job in jobs):.0f}",
    ]


def rows(part: str) -> Iterator[list[object]]:
    if part == "aligned":
        yield row("so101, after align", aligned_pairs(given.pairs))
    elif part == "fetch":
        yield row("so101, after align: fetches", fetches(given.fetches))
    elif part == "variants":
        for name, settings in VARIANTS.items():
            yield row(f"so101, after align, {name}", aligned_pairs(given.few, settings))
    else:
        count = given.pairs if part == "so101" else given.few
        yield row(
            f"{part}, not aligned", random_pairs(Table(part, UNTIDY, given.first_seed), count)
        )


PARTS = ["aligned", "so101", "fetch", "ur5e", "variants"]
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"Any of {', '.join(PARTS)}.")
parser.add_argument("--first-seed", type=int, default=20)
parser.add_argument("--pairs", type=int, default=200, help="Of poses, on the so101.")
parser.add_argument("--fetches", type=int, default=500)
parser.add_argument("--few", type=int, default=40, help="Pairs on the ur5e, and in each variant.")
given = parser.parse_args()
table(HEADER, (one for part in given.parts or PARTS for one in rows(part)))
