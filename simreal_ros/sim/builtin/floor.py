"""Slides on the simulated world's floor, which may have a patch of another friction."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arrays import Floats
from simreal_ros.sim.world import World
from simreal_ros.task import slide


def distance(world: World, speed: ArrayLike, friction: ArrayLike, start: ArrayLike = 0) -> Floats:
    """How far a box slides from ``start``. ``friction`` is what it meets outside the patch."""
    if not world.patch:
        return slide.distance(speed, friction, world.drag)
    return np.asarray(sum(length for _, _, length in _stretches(world, speed, friction, start)))


def travelled(world: World, time: ArrayLike, speed: float, friction: float, start: float) -> Floats:
    """How far it has come, ``time`` after the launch."""
    if not world.patch:
        return slide.travelled(time, speed, friction, world.drag)
    elapsed, total = np.asarray(time, dtype=float), np.zeros(np.shape(time))
    for entry, met, length in _stretches(world, speed, friction, start):
        total += np.minimum(slide.travelled(elapsed, float(entry), float(met), world.drag), length)
        elapsed = elapsed - _time_across(world, entry, met, length)
    return total


def duration(world: World, speed: float, friction: float, start: float) -> float:
    if not world.patch:
        return float(slide.duration(speed, friction, world.drag))
    return sum(_time_across(world, *part) for part in _stretches(world, speed, friction, start))


def _stretches(
    world: World, speed: ArrayLike, friction: ArrayLike, start: ArrayLike
) -> list[tuple[Floats, Floats, Floats]]:
    """Before, on and after the patch: the speed on entry, the friction, and the length slid."""
    patch, stretches = world.patch, []
    entry, place = np.asarray(speed, dtype=float), np.asarray(start, dtype=float)
    on_patch = patch["friction"] / world.friction
    for until, factor in ((patch["start"], 1.0), (patch["end"], on_patch), (math.inf, 1.0)):
        met = np.asarray(np.multiply(friction, factor))
        free = slide.distance(entry, met, world.drag)
        length = np.minimum(free, np.maximum(until - place, 0))
        stretches.append((entry, met, length))
        entry, place = slide.speed_for(free - length, met, world.drag), place + length
    return stretches


def _time_across(world: World, entry: Floats, met: Floats, length: Floats) -> float:
    left = slide.speed_for(slide.distance(entry, met, world.drag) - length, met, world.drag)
    return float(slide.duration(entry, met, world.drag) - slide.duration(left, met, world.drag))
