"""How often `simreal identify` is confidently wrong, on small robots with one flaw or none.

Usage: flaws.py [COUNT [FIRST_SEED [FLAW ...]]]
It uses one process for each core that it may run on, so `taskset` limits it. With FLAWs, such as
`exact`, `clean` or `wall`, the robots have those in turn.
The robots come from `support/flawed_robots.py`, which shares no code with the package.
"""

import os
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from common import table
from support import flawed_robots
from support.flawed_robots import CLEAN, EXACT, FLAWS

from simreal_ros import identify
from simreal_ros.common.errors import InputError, NotEnoughEvidence

RIGHT, WRONG = "better and right", "better and confidently wrong"
OUTCOMES = ("refused", "no better", "poor fit", RIGHT, WRONG)
# A true value may be zero, so 25% is taken of at least 20 ms of delay and 0.08 rad of offset.
LEAST = {"delay": 0.02, "offset": 0.08}


def wrong_values(parameters: list[dict], truth: dict[str, float]) -> list[str]:
    """The stated values that are over 25% wrong, and whose intervals miss the truth."""
    wrong = []
    for one in parameters:
        name, true = one["name"], truth.get(one["name"])
        if true is None or not one["identified"] or one["low"] <= true <= one["high"]:
            continue
        if abs(one["mean"] - true) > 0.25 * max(abs(true), LEAST.get(name.split(".")[-1], 0)):
            stated = f"{one['mean']:.3g} ({one['low']:.3g} to {one['high']:.3g})"
            wrong.append(f"{name} {stated} for {true:.3g}")
    return wrong


def attempt(seed: int, flaw: str) -> tuple[str, str]:
    """One robot's outcome, and its line."""
    case, began = flawed_robots.draw(seed, flaw), time.process_time()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as executor:
        try:
            found = identify(*case.write(Path(folder)), executor=executor).summary()
        except (InputError, NotEnoughEvidence) as refusal:
            outcome, detail = "refused", str(refusal)[:160]
        else:
            outcome = found.get("verdict", "better" if found["improved"] else "no better")
            detail = f"{found['before']['joints']:.2g} to {found['after']['joints']:.2g}"
            if outcome == "better":
                wrong = wrong_values(found["parameters"], case.truth)
                outcome, detail = WRONG if wrong else RIGHT, "; ".join([detail, *wrong])
    seconds = time.process_time() - began
    return outcome, f"{seed:4} {flaw:15} {case.describe():12} {seconds:4.1f} s  {outcome}: {detail}"


def main(count: int, first: int, chosen: list[str]) -> None:
    seeds = range(first, first + count)
    flaws = [
        chosen[seed % len(chosen)] if chosen else flawed_robots.flaw_of(seed) for seed in seeds
    ]
    counts = {flaw: Counter[str]() for flaw in (EXACT, CLEAN, *FLAWS)}
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for flaw, (outcome, line) in zip(flaws, pool.map(attempt, seeds, flaws), strict=True):
            counts[flaw][outcome] += 1
            print(line, flush=True)
    print()
    rows = ([flaw, *(one[key] for key in OUTCOMES)] for flaw, one in counts.items() if one)
    table(["flaw", *OUTCOMES], rows)
    exact, clean = counts[EXACT], counts[CLEAN]
    figures = [
        (WRONG, sum(one[WRONG] for one in counts.values()), count, "at most 2%"),
        ("exact, and no better", exact["no better"], exact.total(), "at least 97%"),
        ("clean, and better", clean[RIGHT] + clean[WRONG], clean.total(), "at least 95%"),
    ]
    table(
        ["robots", "count", "share", "target"],
        ([what, f"{n} of {of}", f"{n / of:.1%}", target] for what, n, of, target in figures if of),
    )


if __name__ == "__main__":
    given = sys.argv[1:]
    main(int(given[0]) if given else 200, int(given[1]) if given[1:] else 0, given[2:])
