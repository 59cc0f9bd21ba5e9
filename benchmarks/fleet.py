"""What a fleet's prior gives a new robot, and costs an odd one: `python benchmarks/fleet.py`.

Each fleet has 20 robots of 30 pushes, whose friction differs by 3% (sd).
"""

from dataclasses import replace

import numpy as np
from common import table

from simreal_ros import Calibrator, Estimate, Rig
from simreal_ros.evaluation import fleet
from simreal_ros.sim.builtin import batch
from simreal_ros.sim.world import World

RIG, REFERENCE = Rig.load("gym"), World.load("gym")
ODD = {
    **{
        f"friction {share:+.0%}": {"friction": 0.35 * (1 + share)}
        for share in (-0.3, -0.1, 0.07, 0.1, 0.15, 0.5)
    },
    "weak arm": {"gain": 0.95, "gain_drop": 0.04},
    "viscous, alike at 3 m/s": {"friction": 0.25, "drag": 0.6},
}


def like_the_rest(rng: np.random.Generator) -> World:
    return replace(REFERENCE, friction=0.35 * rng.normal(1, 0.03))


def robot(name: str, world: World, rng: np.random.Generator) -> fleet.Robot:
    calibrator, speeds = Calibrator(RIG), np.sqrt(2 * 9.81 * 0.35 * rng.uniform(0.5, 2, 30))
    for speed, distance in zip(speeds, batch.push(world, speeds, rng), strict=True):
        calibrator.observe(speed, distance)
    return fleet.Robot(name, "", 1.25, calibrator.estimate(), [])


def twenty(rng: np.random.Generator) -> list[fleet.Robot]:
    return [robot(str(number), like_the_rest(rng), rng) for number in range(20)]


def success(start: Estimate | None, world: World, pushes: int, seed: int) -> float:
    """After so many pushes at random targets, as a run makes them."""
    calibrator, rng = Calibrator(RIG, start), np.random.default_rng(seed)
    for target in rng.uniform(0.5, 2, pushes):
        speed = min(calibrator.estimate().speed_for(target), RIG.speeds.max)
        calibrator.observe(speed, float(batch.push(world, speed, rng)))
    targets = rng.uniform(0.5, 2, 500)
    stops = batch.push(world, calibrator.estimate().speed_for(targets), rng)
    return float(np.mean(np.abs(stops - targets) <= 0.05))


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
