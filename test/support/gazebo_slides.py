"""A box kicked across the package's Gazebo world, and where Coulomb's law says that it stops."""

import math
import os
import tempfile
from pathlib import Path

import numpy as np

from simreal_ros.engines.gazebo import bindings
from simreal_ros.pushing.worlds import workbench
from simreal_ros.pushing.worlds.gazebo import world_file

_START = 1.0  # m down the lane, clear of the arm
_STEP = world_file.STEP_NS * 1e-9


def in_gazebo(rig, world, kicks):
    """For each kick (speed, direction, spin), how far the box goes in x and y, and turns."""
    os.environ.update(bindings.environment())
    sim, maths = bindings.load()
    (length, width, height), mass = rig.box.size, rig.box.mass
    orders, track = [], []

    def step(info, ecm):
        box = sim.Model(sim.World(sim.world_entity(ecm)).model_by_name(ecm, world_file.BOX))
        link = sim.Link(box.link_by_name(ecm, world_file.BOX))
        link.enable_velocity_checks(ecm, True)
        pose = link.world_pose(ecm)
        track.append((pose.x() - _START, pose.y(), pose.yaw()))
        if not orders:
            return
        if (kick := orders.pop()) is None:
            box.set_world_pose_cmd(ecm, maths.Pose3d(_START, 0, height / 2, 0, 0, 0))
            return
        speed, direction, spin = kick
        force = mass * speed / _STEP * np.array([math.cos(direction), math.sin(direction), 0])
        torque = mass * (length**2 + width**2) / 12 * spin / _STEP
        link.add_world_wrench(ecm, maths.Vector3d(*force), maths.Vector3d(0, 0, torque))

    with tempfile.TemporaryDirectory() as folder:
        fixture = sim.TestFixture(str(world_file.write(rig, world, Path(folder))))
        fixture.on_pre_update(step)
        fixture.finalize()
    stops = []
    for kick in kicks:
        for order, seconds in ((None, 0.05), (kick, 0.3 + kick[0] / (9 * world.friction))):
            track.clear()
            orders.append(order)
            fixture.server().run(True, round(seconds / _STEP), False)
        stops.append([*track[-1][:2], np.unwrap(np.array(track)[:, 2])[-1]])
    return np.array(stops)


def by_coulomb(rig, world, speed, direction, spin):
    """The same for a box that rests evenly on its four corners, as Gazebo's does."""
    (length, width, _), gravity, step = rig.box.size, workbench.gravity(world), 2e-4
    corners = np.array([x * length + 1j * y * width for x in (-0.5, 0.5) for y in (-0.5, 0.5)])
    place, velocity, yaw = 0j, speed * np.exp(1j * direction), 0.0
    while True:
        arms = corners * np.exp(1j * yaw)
        slips = velocity + 1j * spin * arms
        if np.abs(slips).max() < 5e-3:
            return np.array([place.real, place.imag, yaw])
        forces = world.friction * gravity[2] / 4 * slips / np.abs(slips)
        velocity += step * (forces.sum() + complex(*gravity[:2]))
        spin += step * (arms.conj() * forces).imag.sum() * 12 / (length**2 + width**2)
        place, yaw = place + step * velocity, yaw + step * spin
