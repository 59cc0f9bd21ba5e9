"""`simreal identify` on an SO-101's real log, for a description with gz_ros2_control.

Usage, with Gazebo's Python: gz_control.py [SEED]
The errors are those in Gazebo, on the trials that the seed holds out. The time includes Gazebo's.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import SIMREAL, table
from support import ROOT, gz_control

DATA = Path(os.environ.get("SIMREAL_TEST_DATA", ROOT.parent / "shared" / "data"))


def row(rate: int, seed: int) -> list[str]:
    began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with tempfile.TemporaryDirectory() as folder:
        model = gz_control.so101(Path(folder), rate)
        words = model, DATA / "so101_chirp/joints.csv", "--seed", seed, "--out", f"{folder}/out"
        done = subprocess.run(
            [*SIMREAL, "identify", *map(str, words), "--json"], capture_output=True
        )
    if not done.stdout:
        raise SystemExit(done.stderr.decode())
    found = json.loads(done.stdout)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - began
    errors = [f"{np.degrees(found[side]['joints']):.2f}°" for side in ("before", "after")]
    gain = next(one for one in found["parameters"] if one["name"].endswith("gain"))
    return [f"{rate} Hz", *errors, f"{gain['mean']:.3g}", found["verdict"], f"{seconds:.0f}"]


if __name__ == "__main__":
    chosen = int(sys.argv[1]) if sys.argv[1:] else 1
    table(
        ["update_rate", "as it came", "corrected", "gain", "verdict", "CPU s"],
        (row(rate, chosen) for rate in (100, 500)),
    )
