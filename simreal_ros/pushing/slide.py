"""Closed-form motion of a box that slides to rest under Coulomb friction and viscous drag.

It is the one model behind the built-in simulator, the calibrator and the policies. The box slows by
``friction * GRAVITY + drag * speed``, so ``friction`` has no unit and ``drag`` is in 1/s. Speeds
are in m/s, lengths in m and times in s. Every function takes numbers or arrays.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats

GRAVITY = 9.81  # m/s²


def distance(speed: ArrayLike, friction: ArrayLike, drag: float = 0.0) -> Floats:
    """How far a box launched at ``speed`` slides."""
    dry = np.square(speed) / np.multiply(friction, 2 * GRAVITY)
    if not drag:
        return np.asarray(dry)
    ratio = _viscous_ratio(speed, friction, drag)
    # 2 (s - log(1 + s)) / s² cancels badly near zero, where its series is exact enough.
    safe = np.maximum(ratio, 1e-4)
    shortening = np.where(ratio < 1e-4, 1 - 2 * ratio / 3, 2 * (safe - np.log1p(safe)) / safe**2)
    return np.asarray(dry * shortening)


def speed_for(length: ArrayLike, friction: ArrayLike, drag: float = 0.0) -> Floats:
    """The launch speed for a slide of ``length``."""
    braking, length = np.multiply(friction, GRAVITY), np.maximum(length, 0)
    speed = np.sqrt(2 * braking * length) + drag * length
    for _ in range(8 if drag else 0):  # Newton's method, which closes in from above
        slope = np.maximum(speed, 1e-12) / (braking + drag * speed)
        speed = speed - (distance(speed, friction, drag) - length) / slope
    return np.asarray(speed)


def duration(speed: ArrayLike, friction: ArrayLike, drag: float = 0.0) -> Floats:
    """How long a box launched at ``speed`` slides."""
    if not drag:
        return np.asarray(np.divide(speed, np.multiply(friction, GRAVITY)))
    return np.asarray(np.log1p(_viscous_ratio(speed, friction, drag)) / drag)


def travelled(time: ArrayLike, speed: float, friction: float, drag: float = 0.0) -> Floats:
    """How far the box has slid ``time`` after its launch: zero before it, ``distance`` at rest."""
    elapsed = np.clip(np.asarray(time, dtype=float), 0, duration(speed, friction, drag))
    braking = friction * GRAVITY
    if drag:
        left = speed * np.exp(-drag * elapsed) + braking * np.expm1(-drag * elapsed) / drag
    else:
        left = speed - braking * elapsed
    return np.asarray(distance(speed, friction, drag) - distance(left, friction, drag))


def friction_for(speed: Floats | float, length: Floats | float) -> Any:
    """The dry friction under which ``speed`` gives a slide of ``length``.

    Plain numbers stay plain, which is much quicker for the rows of a long table.
    """
    return speed * speed / (2 * GRAVITY * length)


def _viscous_ratio(speed: ArrayLike, friction: ArrayLike, drag: float) -> Floats:
    """Viscous over dry deceleration at the launch."""
    return np.asarray(np.multiply(speed, drag) / np.multiply(friction, GRAVITY))
