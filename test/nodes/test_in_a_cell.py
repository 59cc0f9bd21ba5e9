"""Nodes among those of other people: parameter files, a live arm, a simulator's clock."""

import os
from subprocess import PIPE

import pytest
import yaml
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python
from std_msgs.msg import Float64
from std_srvs.srv import Trigger
from support.commands import SIMREAL, node_command
from trajectory_msgs.msg import JointTrajectory

from simreal_ros import Rig
from simreal_ros.nodes import messages, topics
from simreal_ros.task.strike import StrikePlanner

UR5E = Rig.load("ur5e")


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
    spawn(node_command("driver", ros2_control="true", rig="ur5e", watch_box="false"))
    prompts = probe.collect(topics.PROMPT)
    probe.wait(lambda: prompts and "scaled to 70%" in prompts[-1].data)
    assert not probe.call(Trigger, "arm/go").success


def test_the_driver_says_so_if_sim_time_has_no_clock(probe, slowed_ur, spawn):
    spawn(node_command("driver", ros2_control="true", rig="ur5e", use_sim_time="true"))
    assert probe.wait_for_status("/driver", "nothing publishes /clock", alarmed=True)


def test_the_doctor_finds_a_slowed_ur(probe, slowed_ur, spawn):
    doctor = spawn([*SIMREAL, "doctor", "--rig", "ur5e", "--tracker", "external"], stdout=PIPE)
    probe.wait(lambda: doctor.poll() is not None)
    failed = [line for line in doctor.stdout if line.startswith("fail") or "70%" in line]
    assert (doctor.returncode, [line.split()[1] for line in failed]) == (1, ["speed", "the"])
