"""The live gate at 99%, on the reference world: `python benchmarks/gate.py`."""

from common import run, table


def row(policy: str, status: int) -> list[object]:
    options = ["--policy", policy, "--gate", 0.99, "--seed", 1]
    found = run(*options, "--set", "world.frame_rate=25", status=status)["gate"]
    return [f"`{policy}`", found["verdict"], f"{found['successes']} of {found['trials']}"]


if __name__ == "__main__":
    table(
        ["policy", "verdict", "hits"], (row(*case) for case in (("calibrated", 1), ("two_push", 0)))
    )
