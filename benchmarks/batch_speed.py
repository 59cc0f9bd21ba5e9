"""The batch simulator beside the bare NumPy formula, on a million pushes."""

import timeit

import numpy as np
from common import table

from simreal_ros.pushing.worlds import batch
from simreal_ros.pushing.worlds.world import World

rng = np.random.default_rng(0)
speeds = rng.uniform(0.5, 6, 1_000_000)
count = len(speeds)
reference, exact = World.load("gym"), World(friction=0.35)
CASES = {
    "reference world: scatter and sensor noise": (
        lambda: batch.push(reference, speeds, rng),
        lambda: (
            speeds**2 / (2 * 9.81 * rng.normal(0.35, 0.007, count)) + rng.normal(0, 0.01, count)
        ),
    ),
    "no noise": (lambda: batch.push(exact, speeds, rng), lambda: speeds**2 / (2 * 9.81 * 0.35)),
}

rows = []
for name, functions in CASES.items():
    ours, bare = (min(timeit.repeat(function, number=1, repeat=15)) for function in functions)
    rows.append([name, f"{1e3 * ours:.1f}", f"{1e3 * bare:.1f}", f"{ours / bare:.2f}"])
table(["world", "simulator (ms)", "bare formula (ms)", "ratio"], rows)
