"""How the calibrator meets a world that changes: `python benchmarks/drift.py`.

The seeds are 0 and 2000: the priors on drift were tuned on 100 and 101.
"""

import numpy as np
from common import table
from support.drift import after_a_step, false_alarms, following, ramp, random_walk, under_wear
from support.worlds import SIX

# Each with the number of pushes in a run.
COURSES = {
    "steady": (ramp(0), 60),
    "+20% in 60 pushes": (ramp(0.2), 60),
    "-20% in 60": (ramp(-0.2), 60),
    "+5% in 60": (ramp(0.05), 60),
    "+50% in 60": (ramp(0.5), 60),
    "steady for 40, then +20% in 60": (ramp(0.2, after=40), 100),
    "a random walk, 0.3% a push": (random_walk(0.003), 100),
    "a random walk, 1% a push": (random_walk(0.01), 100),
}


def drift_row(name: str) -> list[str]:
    covered, width, hit = 100 * following(SIX["reference"], *COURSES[name], runs=100, seed=2000)
    shares = (covered[9:], covered[9:20], covered[-1], hit[9:])
    return [name, *(f"{share.mean():.1f}" for share in shares), f"±{width[-1]:.1f}%"]


def step_row(name: str, step: float) -> list[object]:
    delays, hits = after_a_step(SIX[name], step, 100)
    return [name, f"{step:+.0%}", np.median(delays), f"{hits:.1%}"]


if __name__ == "__main__":
    header = [
        "friction",
        "% covered",
        "at pushes 10 to 20",
        "at the last",
        "% hit",
        "last interval",
    ]
    table(header, map(drift_row, COURSES))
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
