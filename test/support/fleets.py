"""Fleets of 20 robots with 30 pushes each, whose friction differs by 3% (sd)."""

from dataclasses import replace

import numpy as np

from simreal_ros import Calibrator, Estimate, Rig
from simreal_ros.pushing.analysis import fleet
from simreal_ros.pushing.worlds import batch
from simreal_ros.pushing.worlds.world import World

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
