"""The so101 left to itself with `--reset arm`, on the untidy bench.

Its joints' zeros are up to 7° off, and a simulated operator has aligned it. In MuJoCo, time is the
robot's, and the person who answers a call takes none. The emulator runs in real time, through its
pty and its camera; a strike that the guard voids, as it does on a busy machine, counts as a miss.
"""

import argparse
import time
from collections.abc import Iterator

import numpy as np
from common import run, table
from support.benches import PRACTICE
from support.unattended import UnattendedRun, aligned_untidy

ROWS = 10


def in_mujoco(seed: int, trials: int) -> Iterator[list[object]]:
    """Each row covers the run so far."""
    night = UnattendedRun(aligned_untidy(seed), seed)
    for part in filter(len, np.array_split(range(trials), ROWS)):
        done = len(night.trials(len(part)).pushes)
        fetched = [fetch.duration for fetch in night.fetches if not fetch.problem]
        hits = sum(bool(push.success) for push in night.pushes)
        rate = 3600 * done / night.slow.time
        yield [done, len(night.calls), f"{rate:.0f}", f"{np.mean(fetched):.1f}", hits]
    for call in night.calls:
        print(f"\ntrial {call.trial}: {call.reason}")


def on_the_emulator(seed: int, trials: int) -> list[object]:
    options = ["--backend", "emulator", "--rig", "so101", "--reset", "arm", "--seed", seed]
    options += [part for setting in aligned_untidy(seed) for part in ("--set", setting)]
    began = time.monotonic()
    result = run(*options, "--trials", PRACTICE + trials, "--peer-timeout", 120)
    rate = 3600 * result["trials"] / (time.monotonic() - began)
    hits = [push["success"] is True for push in result["pushes"]]
    return [
        f"{sum(hits[PRACTICE:])} of {trials}",
        f"{sum(hits[:trials])} of {trials}",
        sum(push["outcome"] == "aborted" for push in result["pushes"]),
        len(result["unattended"]["calls"]),
        f"{rate:.0f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100, help="Those below 100 were developed on.")
    parser.add_argument("--mujoco", type=int, default=500, help="Trials.")
    parser.add_argument("--emulator", type=int, default=30, help=f"Trials, after {PRACTICE}.")
    given = parser.parse_args()
    if given.mujoco:
        header = ["trials", "calls", "trials an hour", "mean fetch (s)", "hits"]
        table(header, in_mujoco(given.seed, given.mujoco))
    if given.emulator:
        hits = [f"hits after {PRACTICE} pushes", "hits from the first"]
        header = [*hits, "voided", "calls", "trials an hour"]
        table(header, [on_the_emulator(given.seed, given.emulator)])
