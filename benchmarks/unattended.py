"""The so101 left to itself with `--reset arm`, on the untidy bench.

Its joints' zeros are up to 7° off, and a simulated operator has aligned it. In MuJoCo, time is the
robot's, and the person who answers a call takes none. The emulator runs in real time, through its
pty and its camera; a strike that the guard voids, as it does on a busy machine, counts as a miss.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import run, table
from support.benches import PRACTICE
from support.night import LongNight
from support.unattended import UnattendedRun, aligned_untidy

from simreal_ros.common import documents
from simreal_ros.pushing.worlds.world import World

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


def overnight(seed: int, hours: float, settings: list[str]) -> list[object]:
    """The driver on emulated servos that warm, cut out and spike, from their folded pose."""
    folded = documents.setting("world.rest", dict(World.load("so101").rest))
    with tempfile.TemporaryDirectory() as folder:
        night = LongNight(Path(folder), [*aligned_untidy(seed), folded, *settings], seed)
        night.until(3600 * hours).close()
    guard = night.guard
    return [
        " ".join(settings) or "12 V",
        f"{(night.now() - night.began) / 3600:.2f}",
        f"{sum(push.success is True for push in night.pushes)} of {len(night.pushes)}",
        night.rests,
        f"{night.hottest:.0f}",
        f"{1000 * night.worst_fall:.1f}",
        guard.reason or guard.task.unattended.call or "none",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100, help="Those below 100 were developed on.")
    parser.add_argument("--mujoco", type=int, default=500, help="Trials.")
    parser.add_argument("--emulator", type=int, default=30, help=f"Trials, after {PRACTICE}.")
    parser.add_argument("--hours", type=float, default=8, help="On emulated servos, sped up.")
    parser.add_argument("--set", action="append", default=[], help="Changes to that bench.")
    given = parser.parse_args()
    if given.mujoco:
        header = ["trials", "calls", "trials an hour", "mean fetch (s)", "hits"]
        table(header, in_mujoco(given.seed, given.mujoco))
    if given.hours:
        header = ["bench", "hours", "hits", "rests", "hottest (°C)", "fall (mm)", "stop or call"]
        table(header, [overnight(given.seed, given.hours, given.set)])
    if given.emulator:
        hits = [f"hits after {PRACTICE} pushes", "hits from the first"]
        header = [*hits, "voided", "calls", "trials an hour"]
        table(header, [on_the_emulator(given.seed, given.emulator)])
