"""The launch file under the real `ros2 launch`, in a sourced workspace that has this package."""

import os
import shutil
import signal
from subprocess import PIPE, STDOUT, TimeoutExpired
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from support.browser import read_link
from support.commands import all_end, in_process, read_trials

from simreal_ros.data.bag.reader import BagReader
from simreal_ros.pushing.measurement import source
from simreal_ros.ros.support import topics

pytestmark = [
    pytest.mark.ros2,
    pytest.mark.skipif(not shutil.which("ros2"), reason="the ros2 command is not installed"),
]


@pytest.fixture
def launch(network, spawn, tmp_path):
    def start(**arguments):
        out = {} if "resume" in arguments else {"out": tmp_path / "run"}
        given = [f"{key}:={value}" for key, value in (out | arguments).items()]
        command = ["ros2", "launch", "simreal_ros", "simreal.launch.py", *given]
        options = {"env": os.environ | {"PYTHONUNBUFFERED": "1"}, "start_new_session": True}
        return spawn(command, stdout=PIPE, stderr=STDOUT, cwd=tmp_path, **options)

    return start


@pytest.mark.parametrize("backend", ["builtin", pytest.param("gazebo", marks=pytest.mark.gazebo)])
def test_ctrl_c_leaves_a_whole_bag(launch, tmp_path, capsys, backend):
    process = launch(backend=backend, trials=1000, namespace="lab", set="world.friction=0.5")
    read_trials(process, 5)
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does it; launch then sends its own
    assert "has died" not in process.stdout.read()
    result = in_process(capsys, "calibrate", tmp_path / "run")
    assert (result["pushes"] >= 5, result["notes"]) == (True, [])
    assert result["friction"]["mean"] == pytest.approx(0.5, rel=0.05)
    assert "/lab/push" in {message.topic for message in BagReader(tmp_path / "run").messages()}


def test_it_ends_by_itself_and_can_do_without_a_recorder(launch, tmp_path):
    process = launch(trials=2, record="false")
    assert process.stdout.read().count(" friction ") == 2
    assert process.wait() == 0
    assert not (tmp_path / "run").exists()


def test_a_dead_node_fails_the_launch_by_name(launch):
    process = launch(trials=1000)
    read_trials(process, 1)
    nodes = psutil.Process(process.pid).children()
    next(node for node in nodes if "__node:=meter" in node.cmdline()).kill()
    assert "the meter node died" in process.stdout.read()
    assert process.wait() != 0
    assert all_end(nodes)


def test_several_robots_each_run_to_the_end_of_their_own_gate(launch, tmp_path, capsys):
    world = "right:world.friction_scatter=0.25"
    process = launch(robots="left,right", gate=0.6, seed=0, set=world)
    shown = process.stdout.read()
    assert "[left/trials] PASS" in shown
    assert "[right/trials] FAIL" in shown
    assert "the gate was not passed in /right" in shown
    assert "node died" not in shown
    assert process.wait() != 0
    assert len(list(tmp_path.glob("run/*/report.html"))) == 2
    assert len(in_process(capsys, "fleet", tmp_path / "run")["robots"]) == 2


@pytest.mark.slow
def test_an_unattended_run_serves_its_page_and_is_resumed_after_a_crash(launch, tmp_path):
    process = launch(backend="mujoco", rig="so101", reset="arm", dashboard="true", trials=5)
    with build_opener(ProxyHandler({})).open(read_link(process.stdout)) as page:
        assert b'id="stop"' in page.read()
    read_trials(process, 2)
    nodes = psutil.Process(process.pid).children()
    os.killpg(process.pid, signal.SIGKILL)
    assert all_end(nodes)

    resumed = launch(resume=tmp_path / "run")
    shown = resumed.stdout.read()
    assert resumed.wait() == 0, shown
    assert [push.trial for push in source.read(tmp_path / "run").pushes] == [1, 2, 3, 4, 5]


def test_a_bad_argument_is_named(launch):
    process = launch(set="world.fricton=1")
    assert "unknown key 'world.fricton'" in process.stdout.read()
    assert process.wait() != 0


@pytest.mark.realtime
def test_ctrl_c_parks_an_emulated_arm(launch):
    process = launch(backend="emulator", rig="paddle", trials=1000)
    read_trials(process, 2)
    os.killpg(process.pid, signal.SIGINT)
    shown = process.stdout.read()
    assert "parking the arm" in shown
    assert "left holding" not in shown
    assert "has died" not in shown


PARENT = """
from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import *
from launch_ros.actions import *

def include(**arguments):
    file = get_package_share_directory("simreal_ros") + "/launch/simreal.launch.py"
    given = [(name, str(value)) for name, value in arguments.items()]
    return IncludeLaunchDescription(file, launch_arguments=given)

def generate_launch_description():
    own = ExecuteProcess(cmd=["tail", "-f", "/dev/null"], name="parents_own")
    return LaunchDescription([own, %s])
"""


@pytest.fixture
def parent(network, spawn, tmp_path):
    def start(actions):
        (tmp_path / "parent.launch.py").write_text(PARENT % actions)
        options = {"env": os.environ | {"PYTHONUNBUFFERED": "1"}, "start_new_session": True}
        command = ["ros2", "launch", "parent.launch.py"]
        return spawn(command, stdout=PIPE, stderr=STDOUT, cwd=tmp_path, **options)

    return start


def until_only_the_parents_own_is_left(process):
    """Then interrupts the parent, which must have gone on. Returns the rest of what it printed."""
    children = psutil.Process(process.pid).children
    assert all_end([one for one in children() if one.name() != "tail"], 120)
    with pytest.raises(TimeoutExpired):
        process.wait(2)
    assert [one.name() for one in children()] == ["tail"]
    os.killpg(process.pid, signal.SIGINT)
    return process.stdout.read()


def test_two_includes_both_finish_and_leave_the_parent_running(parent, tmp_path):
    process = parent(
        """
        DeclareLaunchArgument("port", default_value="8080"),
        DeclareLaunchArgument("source", default_value="camera"),
        GroupAction([PushRosNamespace("cell"), include(namespace="left", trials=1)]),
        GroupAction([PushRosNamespace("right"), include(trials=25)]),
        """
    )
    lines = read_trials(process, 26)
    assert sum("[cell/left/trials]" in line for line in lines) == 1
    assert sum("[right/trials]" in line for line in lines) == 25
    assert "node died" not in until_only_the_parents_own_is_left(process)
    assert process.wait() == 0
    assert len(list(tmp_path.glob("runs/*/report.html"))) == 2


def test_a_failure_in_one_include_ends_neither_the_other_nor_the_parent(parent):
    process = parent(
        """
        GroupAction([include(namespace="a", trials=1000, rate=1)]),
        GroupAction([include(namespace="b", trials=20, rate=10)]),
        GroupAction([include(namespace="c", rig="nothing")]),
        """
    )
    lines = read_trials(process, 1)
    nodes = psutil.Process(process.pid).children()
    next(one for one in nodes if {"__node:=meter", "__ns:=/a"} <= set(one.cmdline())).kill()
    while "[b/trials] trial  20" not in lines[-1]:
        lines += read_trials(process, 1)
    shown = until_only_the_parents_own_is_left(process)
    assert "the a/meter node died" in shown
    assert "nothing" in shown
    assert process.wait() != 0


def test_its_defaults_do_not_become_the_parents(parent):
    process = parent(
        """
        include(trials=1),
        DeclareLaunchArgument("port", default_value="8080"),
        OpaqueFunction(function=lambda context: print("on", context.launch_configurations["port"])),
        """
    )
    assert next(line for line in process.stdout if line.startswith("on ")) == "on 8080\n"
    os.killpg(process.pid, signal.SIGINT)


def test_a_parameter_file_gives_what_no_argument_does(launch, tmp_path):
    (tmp_path / "params.yaml").write_text("/**:\n  ros__parameters: {trials: 2, seed: 1, rate: 50}")
    shown = launch(params_file="params.yaml", seed=5).stdout.read()
    assert (shown.count(" friction "), "seed 5," in shown) == (2, True)


def test_a_direct_launch_refuses_an_argument_that_it_has_no_use_for(launch):
    process = launch(port="/dev/null")
    assert "'port' is for the hardware backend" in process.stdout.read()
    assert process.wait() != 0


@pytest.mark.parametrize(("opened", "discovery"), [("false", "LOCALHOST"), ("true", "OFF")])
def test_only_network_gives_an_arms_nodes_the_users_range(launch, monkeypatch, opened, discovery):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "OFF")  # so neither case leaves loopback
    silent_bus, port = os.openpty()
    arm = {"backend": "hardware", "rig": "paddle", "tracker": "manual", "port": os.ttyname(port)}
    process = launch(**arm, set="'hardware.zeros={swing: 0}'", network=opened, record="false")
    shown = ""
    while "[driver-" not in shown:
        line = process.stdout.readline()
        assert line, shown
        shown += line
    nodes = psutil.Process(process.pid).children()
    driver = next(node for node in nodes if "__node:=driver" in node.cmdline())
    assert driver.environ()["ROS_AUTOMATIC_DISCOVERY_RANGE"] == discovery
    os.killpg(process.pid, signal.SIGINT)
    shown += process.stdout.read()
    assert ("only this computer can reach the arm" in shown) == (opened == "false")
    os.close(silent_bus)
    os.close(port)


def test_nothing_simulated_starts_beside_a_live_arm(probe, launch):
    probe.node.create_publisher(topics.JOINTS.type, topics.JOINTS.name, 1)
    process = launch()
    shown = process.stdout.read()
    assert "/probe publishes /joint_states" in shown
    assert "process started" not in shown
    assert process.wait() != 0
