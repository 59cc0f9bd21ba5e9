"""Hits through the whole emulated hardware path: `python benchmarks/hardware_chain.py [SEEDS]`."""

import sys

import numpy as np
from common import run, table

from simreal_ros import Rig
from simreal_ros.sim.builtin import batch
from simreal_ros.sim.world import World
from simreal_ros.task.slide import GRAVITY

LEARNING, JUDGED = 10, 30


def ceiling(name: str) -> float:
    """The score with a perfect arm, a perfect camera and the true friction."""
    rig, world, rng = Rig.load(name), World.load(name), np.random.default_rng(0)
    targets = rng.uniform(rig.targets.min, rig.targets.max, 100_000)
    stops = batch.push(world, np.sqrt(2 * GRAVITY * world.friction * targets), rng)
    return float(np.mean(np.abs(stops - targets) <= rig.targets.tolerance))


def row(name: str, seeds: int) -> list[object]:
    options = ("--backend", "emulator", "--rig", name, "--trials", LEARNING + JUDGED)
    runs = [run(*options, "--seed", seed) for seed in range(100, 100 + seeds)]
    hits = [push["success"] for result in runs for push in result["pushes"][LEARNING:]]
    return [name, f"{sum(hits)} of {len(hits)} ({np.mean(hits):.1%})", f"{ceiling(name):.1%}"]


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 2
    header = ["rig", f"hits after {LEARNING} pushes", "ceiling"]
    table(header, (row(name, count) for name in ("paddle", "so101")))
