"""How the calibrator meets a world that changes: `python benchmarks/drift.py`."""

import numpy as np
from common import table
from support.drift import after_a_step, false_alarms, under_wear
from support.worlds import SIX


def step_row(name: str, step: float) -> list[object]:
    delays, hits = after_a_step(SIX[name], step, 100)
    return [name, f"{step:+.0%}", np.median(delays), f"{hits:.1%}"]


if __name__ == "__main__":
    steps = [("reference", step) for step in (0.2, -0.2, 0.05, -0.05)] + [
        ("glitches", 0.2),
        ("weak arm", 0.2),
    ]
    table(
        ["world", "step", "noticed after (median)", "hit ten pushes on"],
        (step_row(*s) for s in steps),
    )
    table(
        ["world", "false alarms in 1,000: runs of 50", "runs of 1,000"],
        (
            [name, *(f"{false_alarms(case, 15_000 // n, n):.2f}" for n in (50, 1000))]
            for name, case in SIX.items()
        ),
    )
    table(
        ["wear in 100 pushes", "hit"],
        ([f"{wear:.0%}", f"{under_wear(SIX['reference'], wear, 12):.1%}"] for wear in (0.02, 0.1)),
    )
