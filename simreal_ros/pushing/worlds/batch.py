"""Many pushes at once in closed form, without an arm or a clock: for studies, training and tests.

The floor may have a patch of another friction. Speeds are in m/s, and distances in metres.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing import slide
from simreal_ros.pushing.worlds.world import World


def push(world: World, speed: ArrayLike, rng: np.random.Generator) -> Floats:
    """The measured distance of a push from the mark at each commanded ``speed``."""
    return measure(world, slid(world, speed, rng), rng)


def check(world: World) -> None:
    """Raise ``InputError`` for a world that only a physics engine can play."""
    errors = ("tilt", "heading", "shift", "mass_offset", "placement", "joint_zeros")
    world.refuse(
        (*errors, "supply", "tip_friction", "restitution"),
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
    """The fraction of its length at which each push is measured: 1 but for a glitch."""
    if not world.glitch_rate:
        return np.asarray(1.0)
    return np.where(rng.random(shape) < world.glitch_rate, rng.uniform(0.2, 0.8, shape), 1.0)


def slid(world: World, speed: ArrayLike, rng: np.random.Generator, start: ArrayLike = 0) -> Floats:
    """The true distance of a push at each commanded ``speed``, on an endless lane."""
    friction = draw_friction(world, rng, np.shape(speed))
    return distance(world, launch_speed(world, speed), friction, start)


def typical(world: World, speed: ArrayLike) -> Floats:
    """The measured distance of a push that meets no scatter, noise or glitch."""
    return world.sensor_scale * distance(world, launch_speed(world, speed), world.friction)


def measure(world: World, position: Floats, rng: np.random.Generator) -> Floats:
    """Where the sensor sees boxes that have stopped at ``position``."""
    if world.sensor_scale != 1 or world.glitch_rate:
        position = position * world.sensor_scale * draw_glitch(world, rng, position.shape)
    return (
        position + rng.normal(0, world.sensor_noise, position.shape)
        if world.sensor_noise
        else position
    )


def distance(world: World, speed: ArrayLike, friction: ArrayLike, start: ArrayLike = 0) -> Floats:
    """How far a box slides from ``start``. ``friction`` is what it meets outside the patch."""
    if not world.patch:
        return slide.distance(speed, friction, world.drag)
    return np.asarray(sum(length for _, _, length in _stretches(world, speed, friction, start)))


def travelled(world: World, time: ArrayLike, speed: float, friction: float, start: float) -> Floats:
    """How far a box has slid from ``start``, ``time`` seconds after its launch."""
    if not world.patch:
        return slide.travelled(time, speed, friction, world.drag)
    elapsed, total = np.asarray(time, dtype=float), np.zeros(np.shape(time))
    for entry, mu, length in _stretches(world, speed, friction, start):
        total += np.minimum(slide.travelled(elapsed, float(entry), float(mu), world.drag), length)
        elapsed = elapsed - _time_across(world, entry, mu, length)
    return total


def duration(world: World, speed: float, friction: float, start: float) -> float:
    """The seconds that a slide from ``start`` lasts."""
    if not world.patch:
        return float(slide.duration(speed, friction, world.drag))
    return sum(_time_across(world, *part) for part in _stretches(world, speed, friction, start))


def _stretches(
    world: World, speed: ArrayLike, friction: ArrayLike, start: ArrayLike
) -> list[tuple[Floats, Floats, Floats]]:
    """Before, on and after the patch: the speed on entry, the friction, and the length slid."""
    patch, stretches = world.patch, []
    entry, position = np.asarray(speed, dtype=float), np.asarray(start, dtype=float)
    on_patch = patch["friction"] / world.friction
    for until, factor in ((patch["start"], 1.0), (patch["end"], on_patch), (math.inf, 1.0)):
        mu = np.asarray(np.multiply(friction, factor))
        free = slide.distance(entry, mu, world.drag)
        length = np.minimum(free, np.maximum(until - position, 0))
        stretches.append((entry, mu, length))
        entry, position = slide.speed_for(free - length, mu, world.drag), position + length
    return stretches


def _time_across(world: World, entry: Floats, mu: Floats, length: Floats) -> float:
    left = slide.speed_for(slide.distance(entry, mu, world.drag) - length, mu, world.drag)
    return float(slide.duration(entry, mu, world.drag) - slide.duration(left, mu, world.drag))
