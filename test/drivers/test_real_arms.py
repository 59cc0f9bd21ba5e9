"""What is refused before a real arm moves."""

import math
import os
from xml.etree import ElementTree

import numpy as np
import pytest
from support.commands import in_process
from support.ur5e import TYPED, altered_urdf, without

from simreal_ros import InputError, Rig
from simreal_ros.drivers.ros2_control import description
from simreal_ros.pushing.planning.preflight import Survey
from simreal_ros.pushing.planning.strike import Swing
from simreal_ros.robot import urdf
from simreal_ros.ros.bringup import box_graph, isolation
from simreal_ros.ros.bringup.settings import Settings

UR5E = Rig.load("ur5e")
JOGGED, ZEROS = "hardware.aligned_on=pose", "hardware.zeros={swing: 0}"
CONTROLLER = {"backend": "ros2_control", "tracker": "external", "rig": "ur5e"}
BUS = {"backend": "hardware", "tracker": "manual", "rig": "paddle", "port": "/nowhere"}


def described(options, *overrides, **others):
    return box_graph.describe(Settings(**options | others, overrides=overrides, record=False))


@pytest.mark.parametrize("excite", [False, True])
@pytest.mark.parametrize(("arm", "settings"), [(CONTROLLER, ()), (BUS, ()), (BUS, (JOGGED,))])
def test_an_arm_that_nobody_has_aligned_is_refused(arm, settings, excite):
    with pytest.raises(InputError, match=r"is not aligned.* `simreal align"):
        described(arm, *settings, excite=excite)


def test_a_jogged_rig_counts_as_aligned_also_if_only_its_first_line_says_so(capsys, tmp_path):
    file = tmp_path / "cell.yaml"
    in_process(capsys, "align", "--rig=ur5e", "--pose", TYPED, "--out", file)
    assert "driver" in described(CONTROLLER, rig=str(file)).nodes
    file.write_text(file.read_text().replace(", aligned_on: pose", ""))
    assert "aligned_on" not in file.read_text()
    assert "driver" in described(CONTROLLER, rig=str(file)).nodes


def test_a_link_without_a_shape_is_refused_until_it_is_ignored(tmp_path):
    bare = f"arm.urdf={altered_urdf(tmp_path, without('collision', 'forearm_link'))}"
    with pytest.raises(InputError, match="forearm_link cannot be checked against the table"):
        described(CONTROLLER, JOGGED, bare)
    assert not described(CONTROLLER, JOGGED, bare, "arm.ignore=[forearm_link]").notes


def test_a_link_without_a_mass_is_refused_since_no_torque_can_be_checked(tmp_path):
    light = f"arm.urdf={altered_urdf(tmp_path, without('inertial', 'forearm_link'))}"
    with pytest.raises(InputError, match="no mass and inertia for forearm_link"):
        described(CONTROLLER, JOGGED, light)


def test_a_ur_keeps_below_its_default_tool_speed_unless_more_is_stated():
    assert 1.35 < Survey(UR5E, nudges=True).fastest < 1.5
    with pytest.raises(InputError, match=r"limit of 1\.5 m/s that is a UR's default") as refusal:
        described(CONTROLLER, JOGGED, "speeds.max=1.8")
    advised = str(refusal.value).partition("'speeds.max' to ")[2].partition(",")[0]
    described(CONTROLLER, JOGGED, f"speeds.max={advised}")
    described(CONTROLLER, JOGGED, "speeds.max=1.8", "hardware.max_tool_speed=2")
    assert Rig.load("so101").max_tool_speed == math.inf


def test_the_tools_speed_is_that_of_its_tip_or_of_its_flange():
    chain, contact = UR5E.chain, Swing.straight(UR5E).contact
    velocities = np.random.default_rng(0).normal(size=(50, 6))
    tips = np.linalg.norm(velocities @ chain.jacobian(contact).T, axis=1)
    speeds = chain.tool_speed(np.tile(contact, (50, 1)), velocities)
    assert (speeds > tips - 1e-4).all()
    assert 10 < np.isclose(speeds, tips, atol=1e-4).sum() < 40


def compared(text):
    assert description.describes(text, UR5E)
    description.check(text, UR5E, Swing.straight(UR5E).contact)


def mounted(text, pitch=0.0):
    robot = urdf.parse(text)
    urdf.attach(robot, "world", "base_link", np.array([1.0, 2.0, 0.7]), 2.0)
    robot.find("joint[@name='world_to_base_link']/origin").set("rpy", f"0 {pitch} 2")
    return ElementTree.tostring(robot, "unicode")


@pytest.mark.parametrize("tool", ["tool0", "flange"])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"-0.425 0 0"', '"-0.426 0 0"', ""),  # as its factory calibration might have it
        ("wrist_3_link", "last_link", ""),
        ('"-0.425 0 0"', '"-0.24355 0 0"', "mm elsewhere"),  # a UR3e's upper arm
        ('"0 0 0.1625"', '"0 0 0.089159"', "mm elsewhere"),  # a UR5's shoulder
        ('rpy="0 0 3.1415926536"', 'rpy="0 0 0"', "mm elsewhere"),
        ('<axis xyz="0 0 1"/>', '<axis xyz="0 0 -1"/>', "mm elsewhere"),
    ],
)
def test_the_rigs_chain_is_compared_with_the_arms_own(old, new, message, tool):
    text = ElementTree.tostring(urdf.parse(UR5E.urdf), "unicode").replace(" />", "/>")
    assert old in text
    text = mounted(text.replace(old, new).replace('"tool0"', f'"{tool}"'))
    if message:
        with pytest.raises(InputError, match=message):
            compared(text)
    else:
        compared(text)


def test_an_arm_on_a_wall_is_not_the_rigs_but_one_on_a_lift_is():
    with pytest.raises(InputError, match="base tilted by 90°"):
        compared(mounted(UR5E.urdf, pitch=math.pi / 2))
    lift = '<limit lower="0" upper="1" velocity="1"/>'
    fixed, slides = 'base_link" type="fixed">', f'base_link" type="prismatic">{lift}'
    assert fixed in mounted(UR5E.urdf)
    compared(mounted(UR5E.urdf).replace(fixed, slides))
    assert not description.describes(Rig.load("paddle").urdf, UR5E)


@pytest.mark.parametrize(
    ("arm", "others", "local"),
    [
        (BUS, {}, True),
        (BUS, {"tracker": "aruco", "camera": "0"}, True),
        (BUS, {"tracker": "aruco"}, False),
        (BUS, {"tracker": "external"}, False),
        (CONTROLLER, {"tracker": "manual"}, False),
    ],
)
def test_a_run_whose_devices_are_its_own_needs_no_network(arm, others, local):
    assert described(arm, ZEROS if arm is BUS else JOGGED, **others).keeps_to_loopback == local


def test_loopback_keeps_the_users_domain_and_a_simulator_never_leaves_it(monkeypatch):
    given = {"ROS_DOMAIN_ID": "7", "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
    monkeypatch.setattr(os, "environ", given | {"ROS_STATIC_PEERS": "other"})
    local = isolation.users_network(None) | described(BUS, ZEROS).environment
    assert [local[name] for name in (*given, "ROS_STATIC_PEERS")] == ["7", "LOCALHOST", ""]
    assert not described(BUS, ZEROS, network=True).environment.keys() & os.environ.keys()
    with pytest.raises(InputError, match="'network' is for a real arm"):
        Settings(network=True).check()
