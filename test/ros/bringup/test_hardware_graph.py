"""The whole hardware path, as processes: policy, driver, pty, servos, images, tracker, meter."""

import os
import signal
import time
from subprocess import PIPE

import pytest
from diagnostic_msgs.msg import KeyValue
from rcl_interfaces.msg import ParameterValue
from rcl_interfaces.srv import GetParameters
from std_msgs.msg import String
from std_srvs.srv import Trigger
from support.commands import (
    SIMREAL,
    all_end,
    in_process,
    node_command,
    nodes_of,
    run_trials,
    simreal,
)
from support.desk import NEAR_HOME, UNTIDY
from support.operator import Operator

from simreal_ros import Rig
from simreal_ros.pushing.records.push import PushOutcome
from simreal_ros.ros.support import box_messages, messages, topics

pytestmark = pytest.mark.realtime


def test_the_whole_chain_learns_the_friction(tmp_path):
    options = ["--rig", "paddle", "--trials", 6, "--seed", 1, "--out", tmp_path]
    result = simreal("run", "--backend", "emulator", *options)
    # On a busy machine a swing may falter, which the guard then voids.
    first, *later = (push for push in result["pushes"] if push["outcome"] != "aborted")
    assert first["distance"] < 0.85 * first["target"]
    # The paddle cannot steer, and its longer slides veer off the target's side.
    near = sum(abs(push["distance"] - push["target"]) < 0.04 for push in later)
    assert near >= max(0.6 * len(later), 2)
    assert result["estimate"]["friction"]["effective"]
    assert result["friction"] == pytest.approx(0.35, rel=0.1)


def test_the_whole_chain_hits_on_the_untidy_bench(tmp_path):
    """`benchmarks/hardware_chain.py`, shortened."""
    settings = [part for setting in (*UNTIDY, NEAR_HOME["so101"]) for part in ("--set", setting)]
    options = ["--rig", "so101", *settings, "--trials", 18, "--seed", 1, "--out", tmp_path]
    result = run_trials("--backend", "emulator", *options)
    judged = [push for push in result["pushes"][10:] if push["outcome"] != "aborted"]
    assert len(judged) >= 4
    assert sum(push["success"] for push in judged) >= 0.7 * len(judged)
    assert max(abs(push["yaw"]) for push in judged) > 0.02  # the camera saw how the box was put


def test_no_mishap_records_a_false_push(probe, network, spawn, tmp_path):
    options = ["--rig", "paddle", "--set", "world.operator=false", "--seed", 1, "--domain", network]
    run = spawn([*SIMREAL, "run", "--backend", "emulator", *options, "--out", tmp_path], stdin=PIPE)
    operator, calibrations = Operator(probe), probe.collect(topics.CALIBRATION)
    mishaps = probe.publisher(topics.MISHAP)
    probe.meet("/emulator", "/tracker")
    operator.home()
    for mishap, outcome, node, message in [
        ("unplug", PushOutcome.ABORTED, "/driver", "is the cable unplugged"),
        ("freeze", PushOutcome.LOST, "/tracker", "the camera is frozen"),
        ("hide", PushOutcome.LOST, "/tracker", "hidden"),
        ("lift", None, "/tracker", "lifted"),
        ("fall", PushOutcome.LOST, "/tracker", "out of view"),
    ]:
        probe.statuses.clear()
        mishaps.publish(String(data=mishap))
        push = operator.push()
        assert push.outcome is outcome or (
            outcome is None and push.outcome is not PushOutcome.STOPPED
        )
        assert not push.success
        probe.wait_for_status(node, message, alarmed=True)
        assert not probe.call(Trigger, "arm/go").success
        mishaps.publish(String(data="mend"))
        if mishap == "unplug":
            operator.insist("clear")
            operator.home()
    assert operator.push().outcome is PushOutcome.STOPPED
    probe.wait(lambda: box_messages.to_estimate(calibrations[-1])[1] == 6)
    assert box_messages.to_estimate(calibrations[-1])[0].pushes == 1
    figures = {item.key: item.value for item in probe.wait_for_status("/driver", "").values}
    assert (figures["swing.voltage"], figures["swing.temperature"]) == ("12.0", "35")
    assert "bus_errors" in figures
    run.terminate()


@pytest.fixture
def on_the_desk(make_desk, probe, network, spawn, tmp_path):
    """`simreal run --backend hardware` on this test's own port, with a terminal and a tape."""
    desk = make_desk("paddle").in_real_time()
    keyboard, terminal = os.openpty()
    options = [
        "--rig",
        "paddle",
        "--port",
        desk.port.path,
        *("--set", "hardware.zeros={swing: 0}"),
        "--tracker",
        "manual",
        "--domain",
        network,
    ]
    command = [
        *SIMREAL,
        "run",
        "--backend",
        "hardware",
        *options,
        "--seed",
        1,
        "--out",
        tmp_path / "run",
    ]
    desk.process = spawn(command, stdin=terminal, stdout=PIPE, stderr=PIPE)
    desk.operator = Operator(probe)
    desk.type = lambda line: os.write(keyboard, line.encode() + b"\n")
    yield desk
    os.close(keyboard)
    os.close(terminal)


def test_an_operator_with_a_keyboard_and_a_tape_measure(on_the_desk):
    desk = on_the_desk

    def answer(prompt, line):
        assert any(prompt in shown for shown in desk.process.stderr)
        time.sleep(1.6)  # an Enter any sooner is taken for a stop
        desk.type(line)

    answer("Clear the arm's reach", "")
    answer("Trial 1: put the box on its mark", "")
    answer("how far did the box slide?", "44")
    answer("if you mean centimetres", "44 cm")
    assert "slid 0.440 m" in desk.process.stdout.readline()
    answer("Trial 2: put the box on its mark", "")
    desk.operator.wait("striking")
    desk.type("")
    assert any("STOPPED: the operator stopped the arm" in shown for shown in desk.process.stderr)
    assert "aborted" in desk.process.stdout.readline()

    desk.process.send_signal(signal.SIGINT)
    assert "left holding its position" in desk.process.stderr.read()
    assert desk.powered() == [True]


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGINT twice", "dead policy"])
def test_however_a_run_ends_the_arm_parks_and_lets_go(on_the_desk, tmp_path, capsys, ending):
    desk = on_the_desk
    rest = desk.angles()
    desk.operator.home()
    nodes = nodes_of(desk.process)
    assert "--ros-args" in nodes["driver"].cmdline()  # it is never a fork
    desk.operator.insist("go")
    desk.operator.wait("striking")
    if ending == "dead policy":
        nodes["policy"].kill()
    elif ending == "SIGTERM":
        nodes["driver"].terminate()
    else:
        desk.process.send_signal(signal.SIGINT)
        assert any("parking the arm" in line for line in desk.process.stderr)
        for process in (desk.process, nodes["driver"]):
            process.send_signal(signal.SIGINT)
    errors = desk.process.stderr.read()
    assert all_end(nodes.values())
    assert desk.process.wait() != 0
    assert {"dead policy": "the policy node died", "SIGTERM": "the driver node"}.get(
        ending, ""
    ) in errors
    assert desk.powered() == [False]
    assert desk.angles() == pytest.approx(rest, abs=0.02)
    in_process(capsys, "calibrate", tmp_path / "run", status=3)


def test_ctrl_z_ends_the_run_and_the_keyboard_can_stop_the_parking(on_the_desk):
    desk = on_the_desk
    desk.operator.home()
    desk.process.send_signal(signal.SIGTSTP)
    assert any("the arm parks in a moment" in line for line in desk.process.stderr)
    desk.type("")
    assert "left holding its position" in desk.process.stderr.read()
    assert desk.powered() == [True]
    assert desk.is_home()


def test_the_operator_is_told_when_the_driver_is_killed(on_the_desk):
    desk = on_the_desk
    desk.operator.home()
    nodes_of(desk.process)["driver"].kill()
    errors = desk.process.stderr.read()
    assert errors.count("the arm was not parked") == 1
    assert "on this computer alone" in errors
    assert desk.process.wait() != 0
    assert desk.powered() == [True]


def test_a_rig_that_overstates_the_supply_ends_the_run_with_the_cure(tmp_path):
    options = ["--rig", "so101", "--set", "world.supply=5", "--set", "hardware.supply=12"]
    error = simreal("run", "--backend", "emulator", *options, "--out", tmp_path, status=2)["error"]
    assert "set hardware.supply=5.0" in error


def test_an_arm_that_does_not_answer_ends_the_run_with_the_reason(make_desk, network, tmp_path):
    desk = make_desk("paddle")
    desk.servo.silent = True
    options = ["--rig", "paddle", "--port", desk.port.path, "--tracker", "manual"]
    options += ["--set", "hardware.zeros={swing: 0}"]
    error = simreal("run", "--backend", "hardware", *options, "--out", tmp_path / "run", status=2)[
        "error"
    ]
    assert "the driver node stopped the run: servo 1 does not answer" in error


def test_the_emulated_operator_can_read_a_tape(tmp_path):
    options = ["--rig", "so101", "--tracker", "manual", "--set", NEAR_HOME["so101"], "--trials", 2]
    result = simreal("run", "--backend", "emulator", *options, "--seed", 1, "--out", tmp_path)
    assert result["estimate"]["friction"]["effective"]
    assert result["friction"] == pytest.approx(0.35, rel=0.2)


def has_had_a_trajectory(status):
    return status.name == "/controller" and KeyValue(key="strikes", value="1") in status.values


def test_a_trajectory_controller_gets_the_same_strikes_through_the_guard(
    probe, network, spawn, tmp_path
):
    """The simulator stands in for the controller: it has the same topics and the same rules."""
    remaps = [
        "joint_trajectory:=arm_controller/joint_trajectory",
        "ready:=unused",
        "__node:=controller",
    ]
    spawn(node_command("simulator", *(part for remap in remaps for part in ("-r", remap))))
    sent = probe.collect(topics.TRAJECTORY, "arm_controller/")
    planned = probe.collect(topics.TRAJECTORY)
    options = [
        "--tracker",
        "external",
        "--set",
        "hardware.controller=arm_controller",
        *("--set", "hardware.zeros={swing: 0}"),
        *("--policy", "two_push", "--trials", 1, "--seed", 1),
    ]
    run = spawn(
        [*SIMREAL, "run", "--backend", "ros2_control", *options, "--out", tmp_path], stdin=PIPE
    )
    operator = Operator(probe)
    probe.meet("/policy")
    probe.wait_for_status("/meter", "the box is in sight")  # the simulator is no node of the run
    operator.home()
    # Unlike a real controller, the simulator takes no trajectory until it has played the last one.
    probe.wait(lambda: sum(map(has_had_a_trajectory, probe.statuses)) >= 2)
    first, nudge = operator.push(), operator.push()  # each has needed its own go
    assert first.miss < -0.1
    assert (nudge.step, nudge.start) == (2, first.distance)
    assert abs(nudge.miss) < 0.1 * nudge.target
    assert run.wait(60) == 0
    for pair in zip(sent[1:], planned, strict=True):  # the first took the arm home
        ours, theirs = map(messages.to_trajectory, pair)
        assert ours.duration == pytest.approx(theirs.duration, abs=0.002)
        assert (ours.positions, ours.velocities) == tuple(
            pytest.approx(planned, abs=1e-3) for planned in theirs.sample(ours.times)
        )
        assert all(len(point.accelerations) == len(ours.names) for point in pair[0].points[1:])
        assert not pair[0].points[0].accelerations


def test_a_controller_is_asked_which_joints_it_drives(probe, network, spawn, tmp_path):
    """It would reject a trajectory that left out its gripper."""
    rig = Rig.load("so101")
    joints = ParameterValue(string_array_value=rig.chain.names)
    probe.node.create_service(
        GetParameters,
        "arm_controller/get_parameters",
        lambda request, _: GetParameters.Response(values=[joints] * (request.names == ["joints"])),
    )
    remaps = ["joint_trajectory:=arm_controller/joint_trajectory", "ready:=unused", "__node:=arm"]
    spawn(node_command("simulator", *(p for remap in remaps for p in ("-r", remap)), rig="so101"))
    sent = probe.collect(topics.TRAJECTORY, "arm_controller/")
    options = ["--rig", "so101", "--tracker", "external", "--out", tmp_path]
    options += ["--set", "hardware.controller=arm_controller", "--set", "hardware.aligned_on=pose"]
    spawn([*SIMREAL, "run", "--backend", "ros2_control", *options], stdin=PIPE)
    probe.wait_for_status("/meter", "the box is in sight")
    Operator(probe).home()
    assert list(sent[0].joint_names) == list(rig.chain.names)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--backend hardware --rig paddle", "name the arm's serial port"),
        ("--backend emulator", "the rig 'gym' has no servos"),
        ("--tracker manual", "cannot use the tracker 'manual'"),
        ("--backend emulator --rig paddle --port /nowhere", "'port' is for the hardware backend"),
    ],
)
def test_a_set_up_that_cannot_work_is_refused(tmp_path, capsys, arguments, message):
    assert (
        message
        in in_process(capsys, "run", *arguments.split(), "--out", tmp_path, status=2)["error"]
    )
