"""Hits through the whole chain: driver, pty, physics, images, tracker, meter and calibrator.

`python benchmarks/hardware_chain.py [SEEDS [TRIALS]]` runs the so101 on the untidy bench, in real
time. A strike that the guard voids, as it does on a busy machine, counts as a miss.
"""

import sys

import numpy as np
from common import run, table
from support.desk import UNTIDY

LEARNING = 10
SUPPLIES = (12, 7.4, 5)


def row(volts: float, seeds: int, trials: int) -> list[object]:
    options = ["--backend", "emulator", "--rig", "so101", "--trials", LEARNING + trials]
    options += [part for one in (*UNTIDY, f"world.supply={volts}") for part in ("--set", one)]
    runs = [run(*options, "--seed", seed) for seed in range(seeds)]
    pushes = [push for result in runs for push in result["pushes"][LEARNING:]]
    hits = sum(push["success"] is True for push in pushes)
    return [
        f"{volts:g} V",
        f"{hits} of {len(pushes)} ({hits / len(pushes):.1%})",
        f"{np.mean([push['chance'] or 0.0 for push in pushes]):.1%}",
        sum(push["outcome"] == "aborted" for push in pushes),
    ]


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 2
    trials = int(sys.argv[2]) if len(sys.argv) > 2 else 30
    header = ["supply", f"hits after {LEARNING} pushes", "stated chance", "voided"]
    table(header, (row(volts, seeds, trials) for volts in SUPPLIES))
