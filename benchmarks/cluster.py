"""Speed-up on a Dask cluster, and many bags: `python benchmarks/cluster.py`."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from common import SIMREAL, table
from support.cluster import cluster

from simreal_ros.data.bag.reader import BagReader


def timed(*arguments: object, one_core: bool = False) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the command's largest process."""
    started, pin = time.perf_counter(), (lambda: os.sched_setaffinity(0, {0})) if one_core else None
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([*SIMREAL, *map(str, arguments)], preexec_fn=pin, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def speed_up(folder: Path) -> None:
    seconds = {"one core": timed("study", "--out", folder / "one", one_core=True)[0]}
    seconds["the local default"] = timed("study", "--out", folder / "all")[0]
    for count in (1, 2):
        with cluster(count) as (address, _):
            options = ("--out", folder / str(count), "--scheduler", address)
            seconds[f"Dask, {count} worker{'s' * (count - 1)}"] = timed("study", *options)[0]
    rows = (
        [name, f"{time:.1f}", f"{seconds['one core'] / time:.2f}"] for name, time in seconds.items()
    )
    table(["`simreal study` on", "s", "speed-up"], rows)


def scale(folder: Path) -> None:
    """The bags are copies of one run of 30 trials. The peer only reads their messages."""
    timed("run", "--out", folder / "run")
    started = time.perf_counter()
    for _ in range(20):
        sum(1 for _ in BagReader(folder / "run").messages())
    reading = (time.perf_counter() - started) / 20

    def row(count: int) -> list[object]:
        for number in range(count):
            shutil.copytree(
                folder / "run/bag", folder / f"{count}/{number}/bag", copy_function=os.link
            )
        seconds, memory = timed("fleet", folder / str(count))
        return [count, f"{seconds:.1f}", f"{memory:.0f}", f"{seconds / (count * reading):.2f}"]

    table(["bags", "s", "MB", "times reading them on one core"], map(row, (100, 1000)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        speed_up(Path(scratch))
        scale(Path(scratch))
