"""The nodes, over their topics, as another ROS program meets them."""

import math
import sys
from subprocess import PIPE

import pytest
from geometry_msgs.msg import PointStamped
from rcl_interfaces.srv import DescribeParameters, ListParameters
from rclpy.qos import QoSProfile, ReliabilityPolicy
from support.commands import SIMREAL, node_command, simreal
from support.tracks import detections

from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.records.push import Push, Strike, TrialRequest
from simreal_ros.ros.support import box_messages, messages, topics

NODES = ("trials", "policy", "simulator", "meter", "calibrator", "recorder", "view")


def push_message(trial, friction):
    return messages.from_record(Push(trial, speed=3.0, distance=9 / (2 * 9.81 * friction)), trial)


def test_a_run_led_by_hand(probe, network, spawn, tmp_path):
    options = ["--trials", 0, "--markers", "--rate", 5, "--namespace", "lab", "--domain", network]
    options += ["--seed", 0]
    run = spawn([*SIMREAL, "run", *options, "--out", tmp_path], stdout=PIPE, stderr=PIPE)
    pushes, frictions, markers = (
        probe.collect(topic, "/lab/") for topic in (topics.PUSH, topics.FRICTION, topics.MARKERS)
    )
    target = probe.publisher(topics.TARGET, "/lab/", listeners=2)
    probe.meet(*(f"/lab/{node}" for node in NODES))
    probe.wait_for_status("/lab/trials", "at trial 1")
    probe.wait(lambda: frictions and markers)

    for x, frame, problem in [
        (math.nan, "lane", "the target's x is nan"),
        (7.0, "lane", "the target at 7 m is out of reach"),
        (1.0, "map", "in the frame 'map'"),
    ]:
        message = PointStamped(header=messages.header(0, frame))
        message.point.x = x
        target.publish(message)
        assert probe.wait_for_status("/lab/policy", problem).level == b"\x02"
    assert not pushes
    assert [message.data for message in frictions] == [pytest.approx(0.25)]

    message = PointStamped(header=messages.header(0, "base_link"))
    message.point.x = 1.07
    target.publish(message)
    probe.wait(lambda: pushes and len(frictions) == 2)
    assert messages.to_record(Push, pushes[0]).target == pytest.approx(1.0)
    assert frictions[-1].data == pytest.approx(0.35, rel=0.1)

    probe.wait(lambda: any(marker.ns == "last_stop" for marker in markers[-1].markers))
    shown = {marker.ns: marker for marker in markers[-1].markers}
    assert shown["tolerance"].scale.x == pytest.approx(0.1)
    assert shown["target"].pose.position.x == pytest.approx(1.0)
    assert shown["predicted_stop"].pose.position.x == pytest.approx(1.0)
    assert shown["box"].scale.z == 0.04

    for node in NODES:
        assert probe.wait_for_status(f"/lab/{node}", "").hardware_id == "gym"
        names = probe.call(ListParameters, f"/lab/{node}/list_parameters").result.names
        own = [
            name for name in names if name not in ("use_sim_time", "start_type_description_service")
        ]
        request = DescribeParameters.Request(names=own)
        for found in probe.call(
            DescribeParameters, f"/lab/{node}/describe_parameters", request
        ).descriptors:
            assert found.description
            assert found.type not in (2, 3) or found.integer_range or found.floating_point_range

    second = simreal("run", *options, "--out", tmp_path / "second", status=2)
    assert "a run is already going on in the namespace /lab" in second["error"]
    run.terminate()
    assert run.wait(60) == 0


def test_the_meter_needs_only_poses_of_any_quality_of_service(probe, spawn):
    spawn(node_command("meter"))
    pushes = probe.collect(topics.PUSH)
    best_effort = QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)
    poses = probe.publisher(topics.POSE, qos=best_effort)
    poses.publish(box_messages.box_pose(1, math.nan, 0, 0))
    probe.wait_for_status("/meter", "refused a message on 'box/pose': the box's x is nan")
    for stamp, x, y in detections(2.0, 0.4, t0=100):
        poses.publish(box_messages.box_pose(stamp, x, y, 0))
    push = messages.to_record(Push, probe.wait(lambda: pushes)[0])
    assert (push.launch_speed, push.distance) == pytest.approx((2.0, 4 / (0.8 * 9.81)))


def test_late_and_restarted_nodes_get_the_latest_calibration(probe, spawn):
    frictions, strikes = probe.collect(topics.FRICTION), probe.collect(topics.STRIKE)
    calibrator = spawn(node_command("calibrator"))
    pushes = probe.publisher(topics.PUSH)
    for trial, friction in enumerate((0.49, 0.5, 0.51)):
        pushes.publish(push_message(trial, friction))
    probe.wait_for_status("/calibrator", "effective friction 0.500")
    probe.wait(lambda: frictions and frictions[-1].data == pytest.approx(0.5, abs=0.001))
    learned = frictions[-1].data

    calibrator.terminate()
    assert calibrator.wait(20) == 0
    frictions.clear()
    spawn(node_command("calibrator"))
    probe.wait(lambda: frictions and frictions[-1].data == learned)

    spawn(node_command("policy"))
    probe.publisher(topics.READY).publish(messages.from_record(TrialRequest(4), 1))
    probe.wait_for_status("/policy", "waiting for a target")
    probe.publisher(topics.TARGET).publish(box_messages.target(1.0, 0))
    strike = messages.to_record(Strike, probe.wait(lambda: strikes)[0])
    assert (strike.trial, strike.speed) == (4, pytest.approx(math.sqrt(9.81), rel=0.005))


def test_a_push_with_nan_changes_no_estimate(probe, spawn):
    calibrations = probe.collect(topics.CALIBRATION)
    spawn(node_command("calibrator"))
    probe.wait(lambda: calibrations)
    pushes = probe.publisher(topics.PUSH, qos=10)  # not latched, as `ros2 topic pub` may send it
    pushes.publish(
        messages.status(0, "push", [("trial", "1"), ("speed", "3"), ("distance", "nan")])
    )
    probe.wait_for_status("/calibrator", "refused a message on 'push': 'distance' is nan")
    pushes.publish(push_message(2, 0.4))
    probe.wait(lambda: len(calibrations) == 2)
    estimate, trial = box_messages.to_estimate(calibrations[-1])
    assert (trial, estimate.pushes, estimate.friction.mean) == (2, 1, pytest.approx(0.4, rel=0.01))


def test_the_policy_takes_a_bare_friction_where_no_calibrator_runs(probe, spawn):
    strikes = probe.collect(topics.STRIKE)
    spawn(node_command("policy"))
    friction = probe.publisher(topics.FRICTION)
    friction.publish(messages.number(0.5))
    probe.publisher(topics.READY).publish(messages.from_record(TrialRequest(1), 1))
    friction.publish(messages.number(math.nan))
    probe.wait_for_status("/policy", "the friction is nan")
    probe.publisher(topics.TARGET).publish(box_messages.target(1.0, 0))
    assert messages.to_record(Strike, probe.wait(lambda: strikes)[0]).speed == pytest.approx(
        9.81**0.5
    )


def test_the_simulator_keeps_the_wall_clock_and_refuses_a_bad_trajectory(probe, spawn, rig):
    poses, clocks = probe.collect(topics.POSE), probe.collect(topics.CLOCK)
    spawn(node_command("simulator", rate=0.0))
    trajectories = probe.publisher(topics.TRAJECTORY)
    good = messages.from_trajectory(StrikePlanner(rig).plan(2.0))
    bad = messages.from_trajectory(StrikePlanner(rig).plan(2.0))
    bad.points[2].positions[1] = math.nan
    trajectories.publish(bad)
    probe.wait_for_status("/simulator", "position of 'swing' at point 2 is nan")
    assert {pose.pose.position.x for pose in poses} <= {0.0}
    trajectories.publish(good)
    probe.wait(lambda: poses and poses[-1].pose.position.x > 0.5)
    assert (
        messages.nanoseconds(poses[-1].header.stamp)
        < probe.node.get_clock().now().nanoseconds + 1e8
    )
    assert not clocks


@pytest.mark.slow
def test_a_simulated_run_ends_when_its_tracker_cannot_see(network, spawn):
    run = {"rig": "paddle", "peers": "[simulator, tracker, trials]", "use_sim_time": True}
    blind = {"camera": True, "set": "['world.image_size=[160, 160]']", "peer_timeout": 3}
    tracker = spawn(node_command("tracker", **run), stderr=PIPE)
    spawn(node_command("trials", **run))
    simulator = spawn(node_command("simulator", **run, **blind), stderr=PIPE)
    assert simulator.wait(60) == 2
    assert "the tracker has not seen the box on its mark for 9 s" in simulator.stderr.read()
    tracker.terminate()
    assert "marker" in tracker.stderr.read()


def test_a_parameter_out_of_range_is_named(network, spawn):
    node = spawn(node_command("trials", trials=-3), stderr=PIPE)
    assert node.wait(30) == 2
    assert "the parameter 'trials' is wrong" in node.stderr.read()


def test_a_second_copy_of_a_runs_node_gives_way(probe, spawn):
    command = node_command("meter", peers="[policy]")
    first = spawn(command)
    assert probe.wait_for_status("/meter", "waiting for /policy").level == b"\x01"
    second = spawn(command, stderr=PIPE)
    assert second.wait(30) == 1
    assert "another /meter is already running" in second.stderr.read()
    assert first.poll() is None


def test_a_change_in_the_world_is_told_on_diagnostics(probe, spawn):
    spawn(node_command("calibrator"))
    pushes = probe.publisher(topics.PUSH)
    for trial, friction in enumerate([0.35, 0.355, 0.345] * 4 + [0.45, 0.455, 0.445]):
        pushes.publish(push_message(trial, friction))
    probe.wait_for_status(
        "/calibrator", "the world has changed: now effective friction 0.45", alarmed=True
    )


STUCK = """
import ctypes, sys
from simreal_ros.ros.nodes import trials
from simreal_ros.ros.support import process

class Stuck(trials.NODE):
    def work(self):
        {ending}

    def destroy_node(self):
        ctypes.PyDLL(None).sleep(600)  # a native call that keeps the interpreter's lock

trials.NODE = Stuck
sys.exit(process.main("trials"))
"""


@pytest.mark.parametrize(
    ("ending", "status", "told"),
    [
        ("self.finished = True; return 0", 0, ""),
        ("self.finished, self.exit_status = True, 4; return 0", 4, ""),
        ("raise process.SimrealError('the cause')", 1, "trials: the cause"),
    ],
)
def test_a_node_that_is_stuck_in_leaving_ends_with_its_status(network, spawn, ending, status, told):
    node = spawn([sys.executable, "-c", STUCK.format(ending=ending)], stderr=PIPE)
    assert node.wait(30) == status
    assert "".join(line for line in node.stderr if not line.startswith("[INFO]")).strip() == told


def test_a_deadline_that_was_met_ends_nothing(spawn):
    script = "with process.exit_after(1, 7): pass\ntime.sleep(1.5)"
    imports = "import time\nfrom simreal_ros.ros.support import process\n"
    assert spawn([sys.executable, "-c", imports + script]).wait(30) == 0
