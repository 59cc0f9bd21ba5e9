"""Many pushes at once, without an arm or a clock: for studies, training and tests."""

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arrays import Floats
from simreal_ros.sim.builtin import floor
from simreal_ros.sim.world import World


def check(world: World) -> None:
    """Raises for what only a physics engine can play."""
    flaws = ("tilt", "heading", "shift", "mass_offset", "placement", "joint_zeros")
    world.refuse(
        (*flaws, "supply", "tip_friction", "restitution"),
        "needs full physics: the builtin simulator's arm has no mass, and its box cannot veer. "
        "Use the backend mujoco",
    )


def launch_speed(world: World, speed: ArrayLike) -> Floats:
    """The speed at which the box leaves a tip that moves at ``speed``."""
    speed = np.asarray(speed, dtype=float)
    if world.gain_drop:
        speed = speed * np.maximum(1 - world.gain_drop * speed, 0)
    return speed if world.gain == 1 else np.asarray(world.gain * speed)


def draw_friction(world: World, rng: np.random.Generator, shape: tuple[int, ...] = ()) -> Floats:
    """The friction that each push happens to meet."""
    if not world.friction_scatter:
        return np.asarray(world.friction)
    friction = rng.normal(world.friction, world.friction * world.friction_scatter, shape)
    return np.asarray(np.maximum(friction, 0.1 * world.friction))


def draw_glitch(world: World, rng: np.random.Generator, shape: tuple[int, ...] = ()) -> Floats:
    """The share of its length at which each push is measured: mostly all of it."""
    if not world.glitch_rate:
        return np.asarray(1.0)
    return np.where(rng.random(shape) < world.glitch_rate, rng.uniform(0.2, 0.8, shape), 1.0)


def slid(world: World, speed: ArrayLike, rng: np.random.Generator, start: ArrayLike = 0) -> Floats:
    """The true distance of a push at each commanded ``speed``, on an endless lane."""
    friction = draw_friction(world, rng, np.shape(speed))
    return floor.distance(world, launch_speed(world, speed), friction, start)


def typical(world: World, speed: ArrayLike) -> Floats:
    """The measured distance of a push that meets no scatter, noise or glitch."""
    return world.sensor_scale * floor.distance(world, launch_speed(world, speed), world.friction)


def measure(world: World, place: Floats, rng: np.random.Generator) -> Floats:
    """Where the sensor sees boxes that have stopped at ``place``."""
    if world.sensor_scale != 1 or world.glitch_rate:
        place = place * world.sensor_scale * draw_glitch(world, rng, place.shape)
    return place + rng.normal(0, world.sensor_noise, place.shape) if world.sensor_noise else place


def push(world: World, speed: ArrayLike, rng: np.random.Generator) -> Floats:
    """The measured distance of a push from the mark at each commanded ``speed``."""
    return measure(world, slid(world, speed, rng), rng)
