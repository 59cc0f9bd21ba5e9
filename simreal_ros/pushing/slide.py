"""A box that slides to rest: the one model behind the simulator, the calibrator and the policies.

The box slows by ``friction * GRAVITY + drag * speed``. Every function takes numbers or arrays.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats

GRAVITY = 9.81


def distance(speed: ArrayLike, friction: ArrayLike, drag: float = 0.0) -> Floats:
    """How far a box launched at ``speed`` slides."""
    dry = np.square(speed) / np.multiply(friction, 2 * GRAVITY)
    if not drag:
        return np.asarray(dry)
    share = _viscous_share(speed, friction, drag)
    # 2 (s - log(1 + s)) / s² cancels badly near zero, where its series is exact enough.
    safe = np.maximum(share, 1e-4)
    shortening = np.where(share < 1e-4, 1 - 2 * share / 3, 2 * (safe - np.log1p(safe)) / safe**2)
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
    """How long it slides."""
    if not drag:
        return np.asarray(np.divide(speed, np.multiply(friction, GRAVITY)))
    return np.asarray(np.log1p(_viscous_share(speed, friction, drag)) / drag)


def travelled(time: ArrayLike, speed: float, friction: float, drag: float = 0.0) -> Floats:
    """Where it is ``time`` after the launch: zero before it, and ``distance`` once at rest."""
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


def _viscous_share(speed: ArrayLike, friction: ArrayLike, drag: float) -> Floats:
    """Viscous over dry deceleration at the launch."""
    return np.asarray(np.multiply(speed, drag) / np.multiply(friction, GRAVITY))
