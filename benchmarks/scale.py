"""Long tables and long runs: `python benchmarks/scale.py`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import SIMREAL, table
from support.worlds import REFERENCE, RIG

from simreal_ros import Calibrator
from simreal_ros.pushing.worlds import batch

BARE = "import csv, sys; [(float(a), float(b)) for a, b in list(csv.reader(open(sys.argv[1])))[1:]]"


def cost(command: list[str]) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_maxrss / 1e3


def table_row(count: int) -> list[object]:
    rng = np.random.default_rng(0)
    speeds = rng.uniform(1.8, 3.7, count)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "pushes.csv"))
        rows = np.column_stack([speeds, batch.push(REFERENCE, speeds, rng)])
        np.savetxt(path, rows, "%.4f", ",", header="speed,distance", comments="")
        (seconds, memory), (bare, _) = (
            cost([*SIMREAL, "calibrate", path]),
            cost([sys.executable, "-c", BARE, path]),
        )
    return [f"{count:,}", f"{seconds:.1f}", f"{memory:.0f}", f"{seconds / bare:.0f}"]


def update_times() -> list[list[object]]:
    rng, calibrator, rows = np.random.default_rng(0), Calibrator(RIG), []
    for count in (200, 2_000, 50_000):
        times = []
        for speed in rng.uniform(1.8, 3.7, count - calibrator.estimate().pushes):
            calibrator.observe(speed, batch.push(REFERENCE, speed, rng))
        for speed in rng.uniform(1.8, 3.7, 192):
            started = time.perf_counter()
            calibrator.observe(speed, batch.push(REFERENCE, speed, rng))
            assert calibrator.estimate().friction.low
            times.append(time.perf_counter() - started)
        rows.append([f"{count:,}", f"{1e3 * np.median(times):.2f}"])
    return rows


if __name__ == "__main__":
    table(
        ["pushes in a table", "seconds", "MB", "times bare CSV parsing"],
        map(table_row, (10**5, 10**6)),
    )
    table(["pushes so far", "ms for one update"], update_times())
