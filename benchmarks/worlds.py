"""The calibrator on many worlds, through its public interface: `python benchmarks/worlds.py [N]`.

The first six worlds are the reference world with one change each. The priors were chosen with
those in view, and the rest show how far they carry.
"""

import sys
from dataclasses import replace

import numpy as np
from common import table
from scipy.optimize import brentq
from support.worlds import REFERENCE, SIX, WEAK, Case, scores

OTHERS = {
    "weak arm, viscous, glitches": Case(replace(WEAK, friction=0.2, drag=0.4), glitches=0.1),
    "5% scatter, 2 cm sensor": Case(replace(REFERENCE, friction_scatter=0.05, sensor_noise=0.02)),
    "weak arm, 0.3% scatter, 1 mm sensor": Case(
        replace(WEAK, friction_scatter=0.003, sensor_noise=0.001)
    ),
    "dead band of 0.4 m/s": Case(REFERENCE, bend=lambda speed: np.maximum(speed - 0.4, 0.01)),
    "arm saturates softly": Case(REFERENCE, bend=lambda speed: 7 * np.tanh(speed / 7)),
    "friction falls with speed": Case(REFERENCE, bend=lambda speed: 3 * (speed / 3) ** 1.1),
    "15% glitches, both ways": Case(replace(REFERENCE, friction=0.5), 0.15, (0.4, 1.8)),
}


def ceiling(case: Case) -> float:
    rng, targets = np.random.default_rng(0), np.linspace(0.5, 2, 200)
    exact = replace(case, world=replace(case.world, friction_scatter=0, sensor_noise=0))
    speeds = [brentq(lambda v, d=d: exact.push(v, rng) - d, 0.1, 12) for d in targets]
    return float(np.mean(np.abs(case.push(np.tile(speeds, (1000, 1)), rng) - targets) <= 0.05))


def row(name: str, case: Case, repeats: int) -> list[object]:
    hits, covered = scores(case, (1, 3, 10, 30), repeats)
    late = scores(case, (100,), repeats // 6, seed=1)[1]
    cells = (
        " / ".join(f"{value:.1f}" for value in values) for values in (hits, [*covered[1:3], *late])
    )
    return [name, f"{100 * ceiling(case):.1f}", *cells]


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    header = ["world", "ceiling", "% hit after 1 / 3 / 10 / 30", "% covered after 3 / 10 / 100"]
    table(header, (row(name, case, count) for name, case in (SIX | OTHERS).items()))
