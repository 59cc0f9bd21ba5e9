"""The `correcting` policy on the so101, unattended in MuJoCo: `python benchmarks/correcting.py`.

The bench is untidy, and a simulated operator has aligned joints whose zeros were up to 7° off.
The gate is a real `simreal run`. The other targets are drawn from all that the arm can reach.
"""

import argparse

import numpy as np
from common import run, table
from support.unattended import UnattendedRun, aligned_untidy

from simreal_ros.pushing.task import Target


def row(name: str, pushes: list[dict], calls: int) -> list[object]:
    ends = [push for push in pushes if push["success"] is not None]
    hits = sum(push["success"] for push in ends)
    chances = [push["chance"] for push in pushes if push["step"] == 1 and push["target"]]
    stated = np.mean([chance for chance in chances if chance is not None])
    corrected = sum(push["step"] > 1 for push in ends)
    return [name, f"{hits} of {len(ends)}", f"{stated:.1%}", corrected, calls]


def on_the_rigs_targets(seed: int, trials: int) -> list[object]:
    night = UnattendedRun(aligned_untidy(seed), seed, policy="correcting").trials(trials)
    return row("the rig's", [*map(vars, night.pushes)], len(night.calls))


def anywhere(seed: int, trials: int) -> list[object]:
    night = UnattendedRun(aligned_untidy(seed), seed, policy="correcting")
    rng, lane = np.random.default_rng(seed), night.rig.lane
    while trials:
        target = Target(*rng.uniform([0, -lane.width / 2], [lane.length, lane.width / 2]).tolist())
        if night.policy.reaches(target):
            night.trial(target)
            trials -= 1
    return row("anywhere in reach", [*map(vars, night.pushes)], len(night.calls))


def gated(seed: int) -> list[object]:
    options = ["--backend", "mujoco", "--rig", "so101", "--policy", "correcting", "--reset", "arm"]
    options += [part for setting in aligned_untidy(seed) for part in ("--set", setting)]
    result = run(*options, "--gate", 0.99, "--seed", seed, "--peer-timeout", 120)
    name = f"gate at 99%: {result['gate']['verdict']}"
    return row(name, result["pushes"], len(result["unattended"]["calls"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=200, help="Those below 100 were developed on.")
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--anywhere", type=int, default=100, help="Trials.")
    parser.add_argument("--no-gate", action="store_true")
    given = parser.parse_args()
    parts = [
        (given.trials, lambda: on_the_rigs_targets(given.seed, given.trials)),
        (given.anywhere, lambda: anywhere(given.seed + 1, given.anywhere)),
        (not given.no_gate, lambda: gated(given.seed + 2)),
    ]
    header = ["targets", "hits", "stated", "corrected", "calls"]
    table(header, (part() for wanted, part in parts if wanted))
