"""A real Dask cluster on loopback."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def cluster(workers: int) -> Iterator[tuple[str, list[subprocess.Popen]]]:
    """The scheduler's address, and the workers' processes."""
    from distributed import Client

    with tempfile.TemporaryDirectory() as folder:
        file, environment = Path(folder, "scheduler.json"), os.environ | {"OMP_NUM_THREADS": "1"}
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

        def start(program: str, *options: str) -> subprocess.Popen:
            command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *local, *options]
            command += ["--scheduler-file", str(file)]
            return subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)

        processes = [start("scheduler", "--port", "0")]
        try:
            options = ("--nthreads", "1", "--no-nanny", "--local-directory", folder)
            processes += [start("worker", *options) for _ in range(workers)]
            with Client(scheduler_file=str(file), timeout=60) as client:
                client.wait_for_workers(workers, timeout=60)
            yield json.loads(file.read_text())["address"], processes[1:]
        finally:
            for process in processes:
                process.kill()
                process.wait()
