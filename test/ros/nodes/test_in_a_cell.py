"""Nodes among those of other people: parameter files, a live arm, a simulator's clock."""

import os
from dataclasses import replace
from subprocess import PIPE

import pytest
import yaml
from diagnostic_msgs.msg import KeyValue
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python
from std_msgs.msg import Float64, String
from std_srvs.srv import Trigger
from support.commands import SIMREAL, node_command
from support.ros_probe import needs_tf2
from trajectory_msgs.msg import JointTrajectory

from simreal_ros import Rig
from simreal_ros.common.transforms import Transform
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.records import lane_frame
from simreal_ros.ros.bringup import fleet
from simreal_ros.ros.bringup.settings import Settings
from simreal_ros.ros.support import box_messages, messages, tf, topics

UR5E = Rig.load("ur5e")
DRIVER = {"ros2_control": "true", "rig": "ur5e", "set": "[hardware.aligned_on=pose]"}


def dump(probe, node):
    """What `ros2 param dump` asks for."""
    names = probe.call(ListParameters, f"{node}/list_parameters").result.names
    values = probe.call(GetParameters, f"{node}/get_parameters", GetParameters.Request(names=names))
    return dict(zip(names, map(parameter_value_to_python, values.values), strict=True))


def test_a_whole_number_is_a_rate_and_a_dump_loads_again(probe, spawn, tmp_path):
    spawn(node_command("simulator", rate=1, set="box.mass=0.2", supervisor=os.getpid()))
    probe.meet("/simulator")
    dumped = dump(probe, "simulator")
    assert (repr(dumped["rate"]), dumped["set"]) == ("1.0", ["box.mass=0.2"])
    dumped["supervisor"] = 2**31 - 1  # its launcher has long gone
    file = tmp_path / "dump.yaml"
    file.write_text(yaml.safe_dump({"/later/simulator": {"ros__parameters": dumped}}))
    spawn(node_command("simulator", "-r", "__ns:=/later", "--params-file", file))
    probe.wait_for_status("/later/simulator", "simulating")
    assert dump(probe, "later/simulator") == dumped


def test_a_simulator_refuses_a_namespace_in_which_an_arm_publishes(probe, spawn):
    probe.node.create_publisher(topics.JOINTS.type, topics.JOINTS.name, 1)
    simulator = spawn(node_command("simulator"), stderr=PIPE)
    assert "/probe publishes /joint_states" in simulator.stderr.read()
    assert simulator.wait() == 2


@pytest.fixture
def slowed_ur(probe):
    """The topics of UR's driver, for an arm at rest whose speed slider is at 70%."""
    node, home = probe.node, StrikePlanner(UR5E).home
    name = f"{UR5E.hardware.controller}/joint_trajectory"
    node.create_subscription(JointTrajectory, name, lambda _: None, 1)
    joints = node.create_publisher(topics.JOINTS.type, topics.JOINTS.name, 1)
    slider = node.create_publisher(Float64, "speed_scaling_state_broadcaster/speed_scaling", 1)

    def publish():
        now = node.get_clock().now().nanoseconds
        joints.publish(messages.joint_state(now, UR5E.chain.names, home, 0 * home))
        slider.publish(Float64(data=70.0))

    node.create_timer(0.01, publish)


def test_the_driver_gives_a_slowed_ur_no_go(probe, slowed_ur, spawn):
    spawn(node_command("driver", **DRIVER, watch_box="false"))
    prompts = probe.collect(topics.PROMPT)
    probe.wait(lambda: prompts and "scaled to 70%" in prompts[-1].data)
    assert not probe.call(Trigger, "arm/go").success


@needs_tf2
def test_the_driver_takes_no_pose_while_tf_has_the_lane_elsewhere(probe, slowed_ur, spawn):
    beside = lane_frame.in_root(UR5E) @ Transform((0.0, 0.03, 0.0))
    links = [(UR5E.base_link, "lane", beside), ("lane", "mocap", Transform())]
    static, pose = tf.topic(tf.STATIC), box_messages.box_pose(0, 0.0, 0.0, 0.02)
    placed = [messages.from_transform(pose, 0, parent, child) for parent, child, pose in links]
    probe.node.create_publisher(static.type, static.name, static.qos()).publish(
        static.type(transforms=placed)
    )
    pose.header.frame_id = "mocap"
    poses = probe.node.create_publisher(topics.POSE.type, topics.POSE.name, topics.POSE.qos())
    probe.node.create_timer(0.02, lambda: poses.publish(pose))
    spawn(node_command("driver", **DRIVER))
    refusal = probe.wait_for_status("/driver", "refused a message on 'box/pose'")
    assert "0.030 m from where the rig has it" in refusal.message


def test_a_ur3e_is_not_driven_by_the_ur5es_rig(probe, slowed_ur, spawn):
    ur3e = UR5E.urdf.replace("-0.425 0 0", "-0.24355 0 0").replace("-0.3922 0 ", "-0.2132 0 ")
    latched = replace(topics.RUN, name="robot_description")
    probe.node.create_publisher(String, latched.name, latched.qos()).publish(String(data=ur3e))
    driver = spawn(node_command("driver", **DRIVER, watch_box="false"), stderr=PIPE)
    probe.wait(lambda: driver.poll() is not None)
    assert (driver.returncode, "is not this arm's" in driver.stderr.read()) == (2, True)


def test_a_key_stops_every_arm_of_a_fleet_and_starts_none(probe, spawn):
    (keyboard, terminal), called = os.openpty(), []

    def serve(name):
        def answer(_, response):
            called.append(name)
            return response

        probe.node.create_service(Trigger, name, answer)

    options = {"backend": "emulator", "rig": "paddle", "overrides": ("world.operator=false",)}
    for run in fleet.describe(Settings(robots="a,b", record=False, **options)):
        serve(f"{run.namespace}/arm/stop")
        serve(f"{run.namespace}/arm/go")
        given = {key: run.nodes["console"][key] for key in ("shared_keyboard", "supervisor")}
        given |= {"keyboard": os.ttyname(terminal), "peers": "[console, /a/console, /b/console]"}
        spawn(node_command("console", "-r", f"__ns:={run.namespace}", **given))
    connected = KeyValue(key="connected", value="true")
    probe.wait(lambda: len({one.name for one in probe.statuses if connected in one.values}) == 2)
    os.write(keyboard, b"\n")
    probe.wait(lambda: len(called) == 2)
    assert sorted(called) == ["/a/arm/stop", "/b/arm/stop"]
    os.close(keyboard)
    os.close(terminal)


def test_the_driver_says_so_if_sim_time_has_no_clock(probe, slowed_ur, spawn):
    spawn(node_command("driver", **DRIVER, use_sim_time="true"))
    assert probe.wait_for_status("/driver", "nothing publishes /clock", alarmed=True)


def test_the_doctor_finds_a_slowed_ur(probe, slowed_ur, spawn):
    doctor = spawn([*SIMREAL, "doctor", "--rig", "ur5e", "--tracker", "external"], stdout=PIPE)
    probe.wait(lambda: doctor.poll() is not None)
    failed = [line for line in doctor.stdout if line.startswith("fail") or "70%" in line]
    assert (doctor.returncode, [line.split()[1] for line in failed]) == (1, ["speed", "the"])
