"""`simreal record` as users run it, on the simulated arms, and as if one of those were real."""

import json
import signal
from subprocess import DEVNULL, PIPE

import numpy as np
import pytest
from support import tables
from support.commands import SIMREAL, all_end, node_command, nodes_of, simreal
from support.operator import Operator
from support.tables import SO101, SO_JOINTS, SO_START, SO_SWAY, UR5E, UR_JOINTS

from simreal_ros import validate
from simreal_ros.data import sources
from simreal_ros.drivers.playback.options import SIMULATED_CONTROLLER
from simreal_ros.ros.support import topics


def joints_of(run):
    return sources.read(run).trials[0].joints


@pytest.fixture
def table(tmp_path):
    return tables.write(tmp_path / "motion.csv", *tables.wave())


@pytest.mark.parametrize("engine", ["mujoco", pytest.param("gazebo", marks=pytest.mark.gazebo)])
@pytest.mark.slow
def test_the_bags_replay_in_the_true_world_and_not_in_the_model(table, tmp_path, engine):
    run = tmp_path / "run"
    done = simreal("record", UR5E, table, "--backend", engine, "--alter", 5, "--out", run)
    assert done["complete"]
    lengths = [np.ptp(joints_of(one)["elbow_joint"].position.times) for one in (run, run / "slow")]
    assert lengths == pytest.approx([4.3, 13.3], abs=0.5)
    sent = np.transpose([joints_of(run)[name].command.values for name in UR_JOINTS])
    assert np.ptp(sent, axis=0) == pytest.approx(np.abs(tables.UR_SWAY), abs=0.015)
    assert validate(done["world"], run, engine=engine).error["joints"] < 1e-5
    if engine == "mujoco":
        assert validate(UR5E, run, engine=engine).error["joints"] > 1e-3
        assert joints_of(run)["shoulder_lift_joint"].channels["effort"].values.mean() < -20


@pytest.mark.slow
def test_a_typed_table_with_a_gripper_and_most_of_a_turn(tmp_path):
    model, table = tables.boom(tmp_path, "continuous", gripper=True), tmp_path / "typed.csv"
    table.write_text("t,turn.command (deg),upper.command (mm)\n0,0,0\n3,200,30\n")
    assert simreal("record", model, table, "--out", tmp_path / "run")["complete"]
    joints = joints_of(tmp_path / "run")
    assert joints["turn"].position.values[[0, -1]] == pytest.approx([0, 3.49], abs=0.02)
    assert joints["upper"].position.values[-1] == pytest.approx(0.03, abs=0.002)


@pytest.mark.slow
def test_a_killed_run_keeps_its_bag(table, tmp_path, spawn):
    run = tmp_path / "run"
    process = spawn([*SIMREAL, "record", UR5E, table, "--out", run], stdout=PIPE, stderr=DEVNULL)
    next(line for line in process.stdout if "full speed began" in line)
    nodes = nodes_of(process)
    for one in (*nodes.values(), process):
        one.kill()
    assert all_end(nodes.values())
    assert np.ptp(joints_of(run / "slow")["elbow_joint"].position.values) == pytest.approx(
        0.3, abs=0.02
    )


@pytest.mark.slow
def test_a_simulated_arm_that_cannot_follow_ends_the_run_with_the_reason(table, tmp_path):
    world = tmp_path / "stiff.urdf"
    world.write_text(UR5E.read_text().replace("<axis", '<dynamics friction="900"/><axis', 1))
    failure = simreal("record", UR5E, table, "--world", world, "--out", tmp_path / "run", status=1)
    assert "'shoulder_pan_joint' is not following" in failure["error"]
    assert joints_of(tmp_path / "run/slow")


@pytest.mark.realtime
def test_servos_record_and_park(tmp_path):
    table = tables.write(tmp_path / "motion.csv", *tables.wave(1.5, SO_START, SO_SWAY), SO_JOINTS)
    arguments = "--backend", "emulator", "--robot", "so101", "--out", tmp_path / "run"
    assert simreal("record", SO101, table, *arguments)["complete"]
    pan = joints_of(tmp_path / "run")["shoulder_pan"]
    assert np.ptp(pan.command.values) == pytest.approx(0.2, abs=0.01)
    assert (
        0.02
        < pan.position.times[pan.position.values.argmax()]
        - np.median(pan.command.times[pan.command.values > pan.command.values.max() - 0.01])
        < 0.2
    )


@pytest.mark.realtime
def test_a_controller_waits_for_each_go_and_any_line_stops_it(probe, spawn, table, tmp_path):
    spawn(node_command("simulated_arm", model=UR5E, motion=table, ask="true"))
    command = [*SIMREAL, "record", UR5E, table, "--backend", "ros2_control", "--table-height", 0]
    command += ["--controller", SIMULATED_CONTROLLER, "--use-sim-time", "--json"]
    process = spawn([*command, "--out", tmp_path / "run"], stdin=PIPE, stdout=PIPE)
    operator, states = Operator(probe), probe.collect(topics.JOINTS)
    probe.wait(lambda: operator.states, 120)
    operator.home()
    operator.insist("go")
    operator.wait("striking")
    probe.wait(lambda: operator.states[-1].data == "waiting", 240)  # its clock may run slow
    operator.insist("go")
    probe.wait(lambda: states[-1].velocity[0] > 0.4)
    process.stdin.write("pause\n")
    process.stdin.flush()
    operator.wait("stopped")
    operator.insist("clear")
    process.send_signal(signal.SIGINT)
    probe.wait(lambda: process.poll() is not None)
    assert (process.returncode, json.load(process.stdout)["complete"]) == (130, False)
    pan = joints_of(tmp_path / "run")["shoulder_pan_joint"]
    assert 0.05 < pan.position.values[-1] < 0.37  # neither at the far end, nor back at the start
    assert validate(UR5E, tmp_path / "run", engine="mujoco").error["joints"] < 0.02
