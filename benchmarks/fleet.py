"""What a fleet's prior gives a new robot, and costs an odd one: `python benchmarks/fleet.py`.

Each fleet has 20 robots of 30 pushes, whose friction differs by 3% (sd).
"""

from dataclasses import replace

import numpy as np
from common import table
from support.fleets import ODD, REFERENCE, like_the_rest, robot, success, twenty

from simreal_ros.pushing.analysis import fleet
from simreal_ros.pushing.worlds.world import World


def main(count: int = 100) -> None:
    rng = np.random.default_rng(0)
    fleets = [twenty(rng) for _ in range(count)]
    pooled = [fleet.pool(robots) for robots in fleets]

    def row(name: str, worlds: list[World]) -> list[str]:
        cells = [
            np.mean(
                [
                    success(pooled[n % count][0] if shared else None, w, pushes, n)
                    for n, w in enumerate(worlds)
                ]
            )
            for pushes in (0, 3)
            for shared in (True, False)
        ]
        joined = (
            fleet.pool([*robots, robot("new", w, rng)])
            for robots, w in zip(fleets, worlds, strict=False)
        )
        named = np.mean(["new" in found["unlike"] for _, found in joined])
        return [name, *(f"{cell:.1%}" for cell in cells), f"{named:.0%}"]

    cases = {"like the rest": [like_the_rest(rng) for _ in range(4 * count)]}
    cases |= {name: [replace(REFERENCE, **change)] * 4 * count for name, change in ODD.items()}
    header = ["new robot", "first push", "alone", "after 3 pushes", "alone", "named after 30"]
    table(header, (row(*case) for case in cases.items()))
    print(
        f"{np.mean([bool(found['unlike']) for _, found in pooled]):.0%} of like fleets name a robot"
    )


if __name__ == "__main__":
    main()
