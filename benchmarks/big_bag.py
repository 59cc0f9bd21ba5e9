"""Calibrating on a bag that is mostly images: `python benchmarks/big_bag.py [GB]`.

The peer is a process that only reads and decodes the pose topic, with rosbags. Times are of the
CPU, start-up included, and the best of five with the bag in the page cache.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import SIMREAL, table
from support import bags, tracks

PEER = """
import sys
from pathlib import Path
from rosbags.highlevel import AnyReader
with AnyReader([Path(sys.argv[1])]) as bag:
    links = [link for link in bag.connections if link.topic == "/mocap/box/pose"]
    print(len([bag.deserialize(raw, link.msgtype) for link, _, raw in bag.messages(links)]))
"""
FORMATS = {
    "MCAP": ("bag", "mcap", None),
    "MCAP, zstd chunks": ("bag", "mcap", "storage"),
    "SQLite": ("bag", "sqlite3", None),
    "ROS 1": ("run.bag", "ros1", None),
}


def topics(gigabytes: float) -> dict[str, list]:
    """A VGA camera at 30 frames a second, and motion capture at 120."""
    pixels = np.random.default_rng(0).integers(0, 256, 480 * 640 * 3, np.uint8)
    shots = np.arange(gigabytes * 1e9 / len(pixels)) / 30
    speeds = np.linspace(0.8, 1.8, max(round(shots[-1] / 2.5), 2))
    times, places = tracks.session(speeds, rate=120, back="carried", noise=2e-4)
    layout = 480, 640, "rgb8", 0, 640 * 3, pixels
    return {
        "/image": [(t, bags.make("sensor_msgs/Image", bags.header(t), *layout)) for t in shots],
        "/mocap/box/pose": [(t, bags.stamped(t, p)) for t, p in zip(times, places, strict=True)],
    }


def cost(command: list) -> tuple[float, float, str]:
    """Seconds, megabytes at the peak, and what it printed."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        printed = process.stdout.read().decode()
        usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, printed


def row(label: str, name: str, *kind: str | None) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        bag = bags.record(Path(folder, name), topics(float((sys.argv[1:] or [1])[0])), *kind)
        commands = [*SIMREAL, "calibrate", bag, "--json"], [sys.executable, "-c", PEER, bag]
        ours, peer = map(min, zip(*(map(cost, commands) for _ in range(5)), strict=True))
    friction = json.loads(ours[2])["friction"]["mean"]
    times = f"{ours[0]:.2f}", f"{peer[0]:.2f}", f"{ours[0] / peer[0]:.1f}"
    return [label, f"{friction:.4f}", f"{ours[1]:.0f}", *times]


table(
    ["storage", "friction (0.3)", "MB", "seconds", "the peer's", "ratio"],
    (row(label, *kind) for label, kind in FORMATS.items()),
)
