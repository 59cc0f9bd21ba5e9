"""The launch file under the real `ros2 launch`, in a sourced workspace that has this package."""

import os
import shutil
import signal
from subprocess import PIPE, STDOUT

import psutil
import pytest
from support.commands import all_end, in_process, read_trials

from simreal_ros.records.bag_reader import BagReader

pytestmark = [
    pytest.mark.ros2,
    pytest.mark.skipif(not shutil.which("ros2"), reason="the ros2 command is not installed"),
]


@pytest.fixture
def launch(network, spawn, tmp_path):
    def start(**arguments):
        given = [f"{key}:={value}" for key, value in {"out": tmp_path / "run", **arguments}.items()]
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


def test_a_bad_argument_is_named(launch):
    process = launch(set="world.fricton=1")
    assert "unknown key 'world.fricton'" in process.stdout.read()
    assert process.wait() != 0


def test_ctrl_c_parks_an_emulated_arm(launch):
    process = launch(backend="emulator", rig="paddle", trials=1000)
    read_trials(process, 2)
    os.killpg(process.pid, signal.SIGINT)
    shown = process.stdout.read()
    assert "parking the arm" in shown
    assert "left holding" not in shown
    assert "has died" not in shown
