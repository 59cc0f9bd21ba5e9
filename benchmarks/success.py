"""How often the live graph hits: `python benchmarks/success.py builtin|gazebo [SEEDS]`."""

import sys

import numpy as np
from common import run, table


def row(backend: str, friction: float, trials: int, learning: int, seeds: int) -> list[object]:
    setting = f"world.friction={friction}"
    runs = [
        run("--backend", backend, "--trials", trials, "--seed", seed, "--set", setting)
        for seed in range(100, 100 + seeds)
    ]
    hits = np.array([[push["success"] for push in result["pushes"]] for result in runs])
    later = hits[:, learning:].mean(axis=1)
    error = max(abs(result["friction"] - friction) for result in runs)
    return [
        friction,
        f"{hits[:, 0].sum()} of {seeds}",
        f"{later.mean():.1%}",
        f"{later.min():.1%}",
        f"{error:.4f}",
    ]


if __name__ == "__main__":
    backend, seeds = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 10
    trials, learning = (100, 1) if backend == "builtin" else (50, 10)
    later = f"pushes {learning + 1} to {trials} hit"
    table(
        ["true friction", "first push hits", later, "worst seed", "worst friction error"],
        (row(backend, friction, trials, learning, seeds) for friction in (0.35, 0.15, 0.6)),
    )
