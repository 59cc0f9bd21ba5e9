"""Many pushes at once, without an arm or a clock: for studies, training and tests."""

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.model import slide
from simreal_ros.model.slide import Floats
from simreal_ros.sim.world import World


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


def push(world: World, speed: ArrayLike, rng: np.random.Generator) -> Floats:
    """The measured distance of a push at each commanded ``speed``, on an endless lane."""
    shape = np.shape(speed)
    slid = slide.distance(launch_speed(world, speed), draw_friction(world, rng, shape), world.drag)
    if world.sensor_noise:
        slid += rng.normal(0, world.sensor_noise, shape)
    return slid
