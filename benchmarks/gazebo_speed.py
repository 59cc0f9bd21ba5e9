"""Gazebo's speed as a multiple of real time: stepped alone, and under the whole graph."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from common import SIMREAL, table

from simreal_ros import Rig
from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.worlds import simulation as backends

TRIALS = 30


def alone() -> float:
    os.environ.update(GZ_IP="127.0.0.1", GZ_PARTITION=f"simreal_benchmark_{os.getpid()}")
    simulation, planner = backends.start("gazebo", "gym"), StrikePlanner(Rig.load("gym"))
    frames, started = 0, time.perf_counter()
    for _ in range(TRIALS):
        for begin in (simulation.reset, lambda: simulation.follow(planner.plan(3.0))):
            begin()
            while simulation.busy:
                simulation.step()
                frames += 1
    speed = frames * simulation.period / (time.perf_counter() - started)
    simulation.close()
    return speed


def in_the_graph() -> float:
    """From the first trial's line to the last one's, so that start-up is left out."""
    with tempfile.TemporaryDirectory() as out:
        command = [*SIMREAL, "run", "--backend", "gazebo", "--trials", str(TRIALS), "--out", out]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            real = [time.perf_counter() for line in run.stdout if line.startswith(b"trial")]
        messages = BagReader(Path(out)).messages()
        stamps = [
            decoding.header_stamp(message.data) for message in messages if message.topic == "/push"
        ]
    return (stamps[-1] - stamps[0]) * 1e-9 / (real[-1] - real[0])


if __name__ == "__main__":
    rows = [["with all nodes, recording", f"{in_the_graph():.1f}"], ["alone", f"{alone():.1f}"]]
    table(["Gazebo, 1 ms steps, no camera", "times real time"], rows)
