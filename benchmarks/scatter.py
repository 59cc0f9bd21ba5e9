"""Whether 95% intervals hold, however much a robot scatters: `python benchmarks/scatter.py [N]`.

The seeds start at 0: the priors were tuned on seeds from 100 up.
"""

import sys

from common import table
from support.scatter import Robot, coverage

COUNTS = (3, 10, 30)
ROBOTS = {f"{100 * sd:g}%": Robot(sd) for sd in (0.003, 0.01, 0.02, 0.05, 0.1, 0.2)} | {
    "20%, log-normal": Robot(0.2, "log-normal"),
    "20%, uniform": Robot(0.2, "uniform"),
    "20%, heavy tails": Robot(0.2, "heavy"),
    "20%, chosen speeds": Robot(0.2, chosen=True),
    "5%, 1 cm sensor, chosen speeds": Robot(0.05, sensor_noise=0.01, chosen=True),
}


def row(name: str, seed: int, repeats: int) -> list[str]:
    shares = coverage(ROBOTS[name], COUNTS, repeats, seed)
    return [name, *(" / ".join(f"{value:.1f}" for value in line) for line in shares)]


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    header = ["scatter", "% of stops covered", "% of frictions covered", "% called outliers"]
    table(header, (row(name, seed, count) for seed, name in enumerate(ROBOTS)))
