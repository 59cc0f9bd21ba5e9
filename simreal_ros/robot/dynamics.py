"""Inverse dynamics of an arm's rigid links, by the Newton-Euler equations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.robot.kinematics import BASE, Chain


class LinkInertia(NamedTuple):
    """A link's mass, centre of mass and inertia tensor, in the frame of its joint.

    ``carrier`` is the index of that joint in the chain. ``centre`` is in homogeneous coordinates.
    """

    carrier: int
    centre: Floats
    mass: float
    inertia: Floats


class _Motion(NamedTuple):
    """The motion of a link's frame, with gravity counted as an acceleration upward."""

    origin: Floats
    acceleration: Floats
    angular_velocity: Floats
    angular_acceleration: Floats

    def acceleration_at(self, point: Floats) -> Floats:
        arm = point - self.origin
        inward = np.cross(self.angular_velocity, np.cross(self.angular_velocity, arm))
        return np.asarray(self.acceleration + np.cross(self.angular_acceleration, arm) + inward)


def torques(
    chain: Chain,
    bodies: Sequence[LinkInertia],
    positions: Floats,
    velocities: Floats,
    accelerations: Floats,
    gravity: float,
) -> Floats:
    """The torque or force that each joint must exert for a motion, of shape ``(..., joints)``.

    ``gravity`` is in m/s², and acts along -z. Rotors and friction are left out.
    """
    frames, zero = chain.frames(positions), np.zeros(3)
    axes = [f[..., :3, :3] @ joint.axis for f, joint in zip(frames, chain.joints, strict=True)]
    motions = {BASE: _Motion(zero, np.array([0, 0, gravity]), zero, zero)}
    for index, joint in enumerate(chain.joints):
        before, origin = motions[joint.parent], frames[index][..., :3, 3]
        rate = axes[index] * velocities[..., index, None]
        change = axes[index] * accelerations[..., index, None]
        carried, coriolis = before.acceleration_at(origin), np.cross(before.angular_velocity, rate)
        motions[index] = (
            _Motion(
                origin,
                carried + 2 * coriolis + change,
                before.angular_velocity,
                before.angular_acceleration,
            )
            if joint.slides
            else _Motion(
                origin,
                carried,
                before.angular_velocity + rate,
                before.angular_acceleration + coriolis + change,
            )
        )

    result = np.zeros(np.shape(positions))
    for index, centre, mass, inertia in bodies:
        motion, rotation = motions[index], frames[index][..., :3, :3]
        position, world_inertia = (
            (frames[index] @ centre)[..., :3],
            rotation @ inertia @ rotation.swapaxes(-1, -2),
        )
        force = mass * motion.acceleration_at(position)
        momentum = (world_inertia @ motion.angular_velocity[..., None])[..., 0]
        moment = (world_inertia @ motion.angular_acceleration[..., None])[..., 0] + np.cross(
            motion.angular_velocity, momentum
        )
        while index != BASE:
            joint = chain.joints[index]
            load = (
                force
                if joint.slides
                else moment + np.cross(position - motions[index].origin, force)
            )
            result[..., index] += (axes[index] * load).sum(axis=-1)
            index = joint.parent
    return result
