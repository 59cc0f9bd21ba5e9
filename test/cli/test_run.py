"""`simreal run`, as users run it: real nodes in processes of their own."""

import json
import resource
import signal
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from support.commands import (
    SIMREAL,
    all_end,
    in_process,
    nodes_of,
    read_trials,
    run_trials,
    simreal,
)
from support.marks import slow

from simreal_ros import Estimate, __version__
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.ros.bringup import box_graph
from simreal_ros.ros.bringup.settings import Settings


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    return first_run(tmp_path_factory, 12)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return first_run(tmp_path_factory, 100)


@pytest.fixture(params=["short", slow("reference")])
def finished(request):
    return request.getfixturevalue(request.param)


def first_run(folders, trials):
    out = folders.mktemp("run") / "first: été #1"
    result = simreal("run", "--trials", trials, "--seed", 0, "--out", out)
    assert (result["trials"], len(result["pushes"])) == (trials, trials)
    return result


@pytest.fixture
def running(spawn, tmp_path, monkeypatch):
    """A long run that has finished three trials. Its nodes are forks, as a user's would be."""
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    command = [*SIMREAL, "run", "--trials", 5000, "--seed", 0, "--out", tmp_path]
    process = spawn(command, stdout=PIPE, stderr=PIPE)
    read_trials(process, 3)
    process.nodes = nodes_of(process)
    assert set(process.nodes) == {
        "trials",
        "policy",
        "simulator",
        "meter",
        "calibrator",
        "recorder",
    }
    assert all(node.name() == name for name, node in process.nodes.items())
    return process


def finish(process):
    """The status, the number of trials that were shown in all, and the errors."""
    shown = 3 + sum(line.startswith("trial") for line in process.stdout)
    errors = process.stderr.read()
    assert all_end(process.nodes.values())
    return process.wait(30), shown, errors


def test_the_policy_misses_learns_and_hits(finished):
    pushes = finished["pushes"]
    assert pushes[0]["distance"] / pushes[0]["target"] == pytest.approx(0.25 / 0.35, rel=0.08)
    assert [p["success"] for p in pushes] == [
        abs(p["distance"] - p["target"]) <= 0.05 for p in pushes
    ]
    assert finished["successes"] == sum(push["success"] for push in pushes) > len(pushes) / 2
    assert finished["friction"] == pytest.approx(0.35, rel=0.03)


@pytest.mark.slow
def test_a_hundred_trials_reach_the_reference_figures(reference):
    assert reference["successes"] >= 84
    assert reference["friction"] == pytest.approx(0.35, abs=0.005)


@pytest.mark.slow
def test_the_same_seed_gives_the_same_pushes_at_any_pace(reference, tmp_path):
    again = run_trials("--trials", 8, "--seed", 0, "--rate", 7, "--out", tmp_path / "a")
    other = run_trials("--trials", 1, "--seed", 1, "--out", tmp_path / "b")
    assert again["pushes"] == reference["pushes"][:8]
    assert other["pushes"] != reference["pushes"][:1]


def test_calibrating_the_run_gives_the_live_estimate(finished, capsys):
    live = Estimate.load(finished["calibration"]).summary()
    for source in (finished["bag"], Path(finished["bag"]).parent):
        assert in_process(capsys, "calibrate", source) == live | {"notes": []}


def test_the_bag_opens_elsewhere_and_holds_the_rig_and_the_version(finished, rig):
    trials = finished["trials"]
    with AnyReader([Path(finished["bag"])]) as reader:
        counts = {name: topic.msgcount for name, topic in reader.topics.items()}
        read = [
            (link.topic, reader.deserialize(raw, link.msgtype))
            for link, _, raw in reader.messages()
        ]
        assert 1.5 < reader.duration * 1e-9 / trials < 4  # it plays at the pace of the pushes
    assert len(read) == sum(counts.values())
    assert [counts[f"/{name}"] for name in ("target", "joint_trajectory", "push")] == [trials] * 3
    stamps = [
        m.header.stamp.sec * 10**9 + m.header.stamp.nanosec for t, m in read if t == "/box/pose"
    ]
    assert set(np.diff(stamps)) == {20_000_000}  # not one frame is missing
    info = json.loads(dict(read)["/run"].data)
    assert (info["version"], info["rig"], info["urdf"]) == (__version__, rig.document, rig.urdf)
    assert Path(finished["plot"]).read_bytes().startswith(b"\x89PNG")


def test_trials_that_the_policy_learnt_from_are_no_evidence(finished, capsys):
    found = in_process(capsys, "gate", finished["bag"], "--require", 0.5, status=3)
    assert (found["verdict"], found["trials"]) == ("inconclusive", 0)
    assert found["learning"] == finished["trials"]


def test_a_saved_calibration_starts_the_next_run(short, tmp_path):
    start = Estimate.load(short["calibration"])
    arguments = ("--calibration", short["calibration"], "--namespace", "lab/arm_2")
    result = run_trials("--trials", 3, "--seed", 0, *arguments, "--out", tmp_path)
    first = result["pushes"][0]
    assert first["speed"] == start.speed_for(first["target"])
    assert result["estimate"] == Estimate.load(tmp_path).summary()
    assert (result["plot"], result["report"]) == (None, None)
    assert {file.name for file in tmp_path.iterdir()} == {"bag", "calibration.yaml", "policy.yaml"}
    topics = {message.topic for message in BagReader(tmp_path).messages()}
    assert {topic for topic in topics if not topic.startswith("/lab/arm_2/")} == {"/diagnostics"}


@pytest.mark.parametrize(("friction", "outcome"), [(0.03, "left_lane"), (3.0, "declined")])
@pytest.mark.slow
def test_a_far_off_world_neither_hangs_nor_misleads(tmp_path, friction, outcome):
    setting = f"world.friction={friction}"
    result = simreal("run", "--trials", 12, "--seed", 0, "--set", setting, "--out", tmp_path)
    assert {push["success"] for push in result["pushes"] if push["outcome"] == outcome} == {False}
    assert result["friction"] == pytest.approx(friction, rel=0.1)


def test_a_run_is_never_overwritten(short, capsys):
    folder = Path(short["bag"]).parent
    before = {file: file.read_bytes() for file in folder.rglob("*.*")}
    assert "never overwritten" in in_process(capsys, "run", "--out", folder, status=2)["error"]
    assert {file: file.read_bytes() for file in folder.rglob("*.*")} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--set world.fricton=0.5", "'world.fricton'"),
        ("--set world.friction=nan", "'world.friction'"),
        ("--set targets.max=40", "out of reach"),
        ("--set speeds.max=9", "cannot strike at 'speeds.max'"),
        ("--trials -1", "'trials' is -1"),
        ("--trials many", "'many' is not a valid integer"),
        ("--rate nan", "'rate' is nan"),
        ("--namespace 1st", "not a ROS namespace"),
        ("--calibration nowhere.yaml", "nowhere.yaml"),
        ("--gui", "needs the gazebo backend"),
        ("--backend gazebo --set world.gain=0.9", "'world.gain' is for the builtin backend"),
    ],
)
def test_bad_arguments_are_named_before_anything_starts(tmp_path, capsys, arguments, message):
    error = in_process(capsys, "run", *arguments.split(), "--out", tmp_path / "out", status=2)
    assert message in error["error"]
    assert not (tmp_path / "out").exists()


def test_only_the_simulator_is_told_of_the_world():
    nodes = box_graph.describe(Settings(overrides=("world.friction=0.77", "box.mass=1"))).nodes
    assert [name for name, given in nodes.items() if "0.77" in str(given)] == ["simulator"]
    assert all("box.mass=1" in given["set"] for given in nodes.values())


@pytest.mark.parametrize("name", ["calibrator", "recorder"])
@pytest.mark.slow
def test_a_killed_node_ends_the_run_and_loses_no_finished_push(running, tmp_path, capsys, name):
    running.nodes[name].kill()
    status, shown, errors = finish(running)
    assert status == 1
    assert f"the {name} node died (signal SIGKILL)" in errors
    assert shown <= in_process(capsys, "calibrate", tmp_path)["pushes"] <= shown + 1


@pytest.mark.slow
def test_a_frozen_node_ends_the_run(running):
    running.nodes["meter"].suspend()
    status, _, errors = finish(running)
    assert status == 1
    assert "/meter has been silent" in errors


def test_killing_the_command_leaves_no_node_and_a_closed_bag(running, tmp_path, capsys):
    running.kill()
    _, shown, _ = finish(running)
    result = in_process(capsys, "calibrate", tmp_path)
    assert result["pushes"] >= shown
    assert result["notes"] == []


def test_ctrl_c_twice_leaves_a_whole_run(running, tmp_path):
    for process in (running, *running.nodes.values(), running):
        process.send_signal(signal.SIGINT)
    status, shown, errors = finish(running)
    assert status == 130, errors
    with AnyReader([tmp_path / "bag"]) as reader:
        assert reader.topics["/push"].msgcount >= shown
    assert (tmp_path / "run.png").exists()


def test_a_disk_that_takes_no_more_stops_the_run(running, tmp_path, capsys):
    size = (tmp_path / "bag/bag_0.mcap").stat().st_size + 20_000
    resource.prlimit(running.nodes["recorder"].pid, resource.RLIMIT_FSIZE, (size, size))
    status, shown, errors = finish(running)
    assert status == 2
    assert f"the recorder node stopped the run: cannot write to {tmp_path}" in errors
    assert "Traceback" not in errors
    assert in_process(capsys, "calibrate", tmp_path)["pushes"] >= shown


@pytest.mark.slow
def test_exploring_ends_by_itself(tmp_path):
    result = simreal("run", "--explore", "--trials", 16, "--seed", 0, "--out", tmp_path)
    aimed = [push["target"] is not None for push in result["pushes"]]
    assert aimed[:2] == [False, False]
    assert aimed[-1]
    assert 0.8 < result["expected_success"] < 0.99
    assert result["estimate"]["arm_gain"]["mean"] == pytest.approx(1, abs=0.01)
