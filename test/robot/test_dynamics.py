"""Torques and shapes against MuJoCo's, and the UR5e against its published dimensions."""

from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.ur5e import JOINTS, altered_urdf

from simreal_ros import Rig
from simreal_ros.pushing.worlds.mujoco import model
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot import dynamics, links
from simreal_ros.robot.kinematics import pose

UR5E = Rig.load("ur5e")
SIX = st.lists(st.floats(-3, 3), min_size=6, max_size=6).map(np.array)


@pytest.fixture(scope="module", params=["revolute", "prismatic"])
def arm(request, tmp_path_factory):
    def change(robot):
        robot.find("joint[@name='elbow_joint']").set("type", request.param)
        robot.find("link[@name='forearm_link']/inertial/origin").set("rpy", "0.3 -0.5 0.9")

    rig = Rig.load("ur5e", [f"arm.urdf={altered_urdf(tmp_path_factory.mktemp('arm'), change)}"])
    return rig, model.build(rig, World(0.35), None)


@given(positions=SIX, velocities=SIX, accelerations=SIX)
def test_the_torques_are_mujocos(arm, positions, velocities, accelerations):
    (rig, m), data = arm, mujoco.MjData(arm[1])
    data.qpos[:6], data.qvel[:6] = positions, velocities
    mujoco.mj_fwdPosition(m, data)
    mujoco.mj_fwdVelocity(m, data)
    data.qacc[:6], expected = accelerations, np.zeros(m.nv)
    mujoco.mj_rne(m, data, 1, expected)
    ours = dynamics.torques(rig.chain, rig.links.bodies, positions, velocities, accelerations, 9.81)
    assert ours == pytest.approx(expected[:6], abs=1e-3)


@given(SIX)
def test_the_ur5e_has_the_published_denavit_hartenberg_parameters(angles):
    offsets, lengths = [0.1625, 0, 0, 0.1333, 0.0997, 0.0996], [0, -0.425, -0.3922, 0, 0, 0]
    twists = np.radians([90, 0, 0, 90, -90, 0])
    flange = UR5E.base_pose @ pose([0, 0, 0], [0, 0, np.pi])  # the controller's base faces back
    for angle, offset, length, twist in zip(angles, offsets, lengths, twists, strict=True):
        flange = flange @ pose([0, 0, offset], [0, 0, angle]) @ pose([length, 0, 0], [twist, 0, 0])
    assert list(UR5E.chain.names) == JOINTS
    assert UR5E.chain.tip_pose(angles) == pytest.approx(flange @ pose(UR5E.contact_point), abs=1e-6)


def test_a_mesh_is_scaled_and_placed_as_the_urdf_says(tmp_path):
    corners = np.array([[10, 0, 0], [90, 5, 0], [10, 40, 0], [20, 10, 70]])
    lines = [f"v {x} {y} {z}" for x, y, z in corners] + ["f 1 3 2", "f 1 2 4", "f 2 3 4", "f 3 1 4"]
    (tmp_path / "wedge.obj").write_text("\n".join(lines))
    collision = ElementTree.fromstring(
        '<collision><origin xyz="0 0 1" rpy="0 0 1.5707963"/><geometry>'
        f'<mesh filename="{tmp_path}/wedge.obj" scale="0.001 0.001 0.002"/></geometry></collision>'
    )
    expected = sorted([-y / 1000, x / 1000, 1 + z / 500] for x, y, z in corners)
    found = sorted(links.balls(collision, Path)[:, :3].round(6).tolist())
    assert np.array(found) == pytest.approx(np.array(expected))
