"""Design, record and identify on simulated UR5e arms: how near the fit comes to their true values.

Give the seeds of the alterations, as in `benchmarks/recording.py 101 102 103`.
"""

import sys
import tempfile
from pathlib import Path

from support import tables
from support.commands import simreal

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    simreal("design", tables.UR5E, "--seconds", 10, "--out", motion := folder / "motion.csv")
    for seed in sys.argv[1:] or ["101"]:
        run, corrected = folder / f"run{seed}", folder / f"corrected{seed}"
        world = simreal("record", tables.UR5E, motion, "--alter", seed, "--out", run)["world"]
        verdict = simreal("identify", tables.UR5E, run, "--engine", "mujoco", "--out", corrected)
        print(f"seed {seed}: {verdict['verdict']}")
        for part, (true, found) in tables.true_and_found(world, corrected).items():
            within = "inside" if found["low"] <= true <= found["high"] else "outside"
            error = found["mean"] / true - 1
            print(
                f"  {part:<20} {true:7.4g}, off by {error:+6.1%}, {within} its interval", flush=True
            )
