"""Gazebo's friction by direction, and as each rig reports it: `gazebo_friction.py [RIG ...]`."""

import math
import sys

from common import run, table
from support import gazebo_slides

from simreal_ros import Rig
from simreal_ros.pushing import slide
from simreal_ros.pushing.worlds.world import World

FRICTION, SPEED, TRIALS = 0.35, 1.5, 12
ANGLES = (0, 20, 45)


def slides(spin: float) -> list[object]:
    """Distances over v²/(2μg), and the worst error of their directions."""
    rig, world = Rig.load("paddle"), World(FRICTION)
    kicks = [(SPEED, math.radians(angle), spin) for angle in ANGLES]
    stops = gazebo_slides.in_gazebo(rig, world, kicks)
    expected = gazebo_slides.by_coulomb(rig, world, *kicks[0])
    ratios = [math.hypot(x, y) / slide.distance(SPEED, FRICTION) for x, y, _ in (*stops, expected)]
    veer = max(
        abs(math.degrees(math.atan2(y, x)) - angle)
        for (x, y, _), angle in zip(stops, ANGLES, strict=True)
    )
    return [spin, *(f"{ratio:.3f}" for ratio in ratios), f"{veer:.2f}°"]


def reported(rig: str, jitter: float) -> list[object]:
    settings = ["--set", f"world.friction={FRICTION}", "--set", f"world.jitter={jitter}"]
    options = ["--backend", "gazebo", "--rig", rig, "--trials", TRIALS, "--seed", 100]
    result = run(*options, *settings)
    measured = sum(push["launch_speed"] is not None for push in result["pushes"])
    friction = f"{result['friction']:.4f}{'' if measured else ', effective'}"
    return [rig, f"{jitter * 1e3:g}", friction, f"{measured} of {TRIALS}"]


if __name__ == "__main__":
    table(
        ["spin (rad/s)", *(f"{angle}°" for angle in ANGLES), "Coulomb's law", "off course"],
        map(slides, (0, 10, 30)),
    )
    rigs = sys.argv[1:] or ["gym", "paddle", "so101"]
    table(
        ["rig", "jitter (mm)", f"friction, for {FRICTION}", "launch speeds kept"],
        (reported(rig, jitter) for rig in rigs for jitter in (0, 0.0003, 0.001)),
    )
