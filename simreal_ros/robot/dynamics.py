"""Inverse dynamics of an arm's rigid links, by the Newton-Euler equations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.robot.kinematics import BASE, Chain


class LinkInertia(NamedTuple):
    """A link's mass, in the frame of the joint that carries it. ``centre`` is homogeneous."""

    carrier: int
    centre: Floats
    mass: float
    inertia: Floats


class _Motion(NamedTuple):
    """That of a link's frame, with gravity counted as an acceleration upward."""

    origin: Floats
    acceleration: Floats
    spin: Floats
    spin_rate: Floats

    def acceleration_at(self, point: Floats) -> Floats:
        arm = point - self.origin
        inward = np.cross(self.spin, np.cross(self.spin, arm))
        return np.asarray(self.acceleration + np.cross(self.spin_rate, arm) + inward)


def torques(
    chain: Chain,
    bodies: Sequence[LinkInertia],
    positions: Floats,
    velocities: Floats,
    accelerations: Floats,
    gravity: float,
) -> Floats:
    """What each joint must exert, of shape ``(..., joints)``. Rotors and friction are left out."""
    frames, zero = chain.frames(positions), np.zeros(3)
    axes = [f[..., :3, :3] @ joint.axis for f, joint in zip(frames, chain.joints, strict=True)]
    motions = {BASE: _Motion(zero, np.array([0, 0, gravity]), zero, zero)}
    for index, joint in enumerate(chain.joints):
        before, origin = motions[joint.parent], frames[index][..., :3, 3]
        rate = axes[index] * velocities[..., index, None]
        change = axes[index] * accelerations[..., index, None]
        carried, turning = before.acceleration_at(origin), np.cross(before.spin, rate)
        motions[index] = (
            _Motion(origin, carried + 2 * turning + change, before.spin, before.spin_rate)
            if joint.slides
            else _Motion(origin, carried, before.spin + rate, before.spin_rate + turning + change)
        )

    result = np.zeros(np.shape(positions))
    for index, centre, mass, inertia in bodies:
        motion, turn = motions[index], frames[index][..., :3, :3]
        place, turned = (frames[index] @ centre)[..., :3], turn @ inertia @ turn.swapaxes(-1, -2)
        force = mass * motion.acceleration_at(place)
        momentum = (turned @ motion.spin[..., None])[..., 0]
        moment = (turned @ motion.spin_rate[..., None])[..., 0] + np.cross(motion.spin, momentum)
        while index != BASE:
            joint = chain.joints[index]
            load = (
                force if joint.slides else moment + np.cross(place - motions[index].origin, force)
            )
            result[..., index] += (axes[index] * load).sum(axis=-1)
            index = joint.parent
    return result
