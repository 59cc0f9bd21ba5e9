"""What the benchmarks share: running `simreal`, and printing a table."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from typing import Any

SIMREAL = [sys.executable, "-m", "simreal_ros"]


def run(*arguments: object, command: str = "run", status: int = 0) -> dict[str, Any]:
    """The JSON of a `simreal run` whose folder is thrown away."""
    with tempfile.TemporaryDirectory() as out:
        line = [*SIMREAL, command, *map(str, arguments), "--out", out, "--json"]
        done = subprocess.run(line, capture_output=True, text=True)
    if done.returncode != status:
        raise SystemExit(done.stderr)
    for line in done.stderr.splitlines()[1:]:
        if not line.startswith("trial"):
            print(line, file=sys.stderr)
    return json.loads(done.stdout)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, a row as soon as it is known."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
