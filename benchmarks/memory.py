"""Each node's own memory over a long run: `python benchmarks/memory.py [TRIALS]`.

Mapped files are left out: the kernel drops those at will, which could hide a leak.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import SIMREAL, table
from support.commands import nodes_of

trials = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
marks = [trials // 10, trials // 2, trials - 5]
sizes: dict[str, list[float]] = {}

with tempfile.TemporaryDirectory() as out:
    command = [*SIMREAL, "run", "--trials", str(trials), "--seed", "1", "--out", out]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        for count, _ in enumerate(run.stdout, 1):
            if count in marks:
                for name, node in nodes_of(run).items():
                    memory = node.memory_info()
                    sizes.setdefault(name, []).append((memory.rss - memory.shared) / 1e6)
    bag = sum(file.stat().st_size for file in Path(out, "bag").iterdir())

table(
    ["node", *(f"MB at trial {mark}" for mark in marks), "last / first"],
    (
        [name, *(f"{mb:.1f}" for mb in row), f"{row[-1] / row[0]:.3f}"]
        for name, row in sizes.items()
    ),
)
print(f"The bag takes {bag / trials / 1e3:.1f} kB a trial.")
sys.exit(run.returncode)
