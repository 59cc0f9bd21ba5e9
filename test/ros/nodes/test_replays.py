"""Replays into live nodes, and a run that waits for its tracker."""

import time
from subprocess import PIPE

import pytest
from rclpy.serialization import deserialize_message
from support import RELEASED
from support.commands import in_process, node_command
from support.tracks import detections

from simreal_ros.data.bag.reader import BagReader
from simreal_ros.ros.support import box_messages, messages, tf, topics

RUN = RELEASED / "0.2.0/run"


def figures(probe, node):
    reports = [status for status in probe.statuses if status.name == node]
    return {item.key: item.value for item in reports[-1].values} if reports else {}


def test_a_bag_played_whole_and_twice_counts_each_push_once(probe, spawn, capsys):
    spawn(node_command("meter"))
    spawn(node_command("calibrator"))
    calibrations, run = probe.collect(topics.CALIBRATION), in_process(capsys, "calibrate", RUN)
    probe.meet("/meter", "/calibrator")
    played = {
        f"/{topic.name}": (topic.type, probe.node.create_publisher(topic.type, topic.name, qos))
        for topic in (topics.STRIKE, topics.POSE, topics.JOINTS, topics.PUSH)
        for qos in [topic.qos() if topic.latched else 5000]
    }
    probe.wait(lambda: all(publisher.get_subscription_count() for _, publisher in played.values()))
    probe.statuses.clear()
    probe.meet("/meter", "/calibrator")
    count = str(run["pushes"])
    for repeats in ("0", count):
        for message in BagReader(RUN / "bag").messages():
            if message.topic in played:
                kind, publisher = played[message.topic]
                publisher.publish(deserialize_message(message.data, kind))
        expected = {"pushes": count, "repeats": repeats}
        probe.wait(lambda due=expected: due.items() <= figures(probe, "/meter").items())
    probe.wait(lambda: figures(probe, "/calibrator")["repeats"] == str(2 * run["pushes"]))
    estimate = box_messages.to_estimate(calibrations[-1])[0]
    assert estimate.pushes == run["pushes"]
    for key, value in vars(estimate.friction).items():
        assert value == pytest.approx(run["friction"][key], rel=1e-3)

    for start in (100, 102):  # two slides that agree in every digit
        for stamp, x, y in detections(2.5, t0=start):
            played["/box/pose"][1].publish(box_messages.box_pose(stamp, x, y, 0))
    probe.wait(lambda: box_messages.to_estimate(calibrations[-1])[0].pushes == run["pushes"] + 2)


def test_a_run_waits_until_its_external_tracker_is_heard(probe, spawn):
    prompts, resets = probe.collect(topics.PROMPT), probe.collect(topics.RESET)
    trials = spawn(node_command("trials", peers="[trials, meter]"), stderr=PIPE)
    spawn(node_command("meter", peers="[trials, meter]"))
    poses, pose = probe.publisher(topics.POSE), box_messages.box_pose(0, 0.07, 0, 0)
    waiting = "waiting for the external tracker, on /box/pose: "
    probe.wait_for_status("/trials", waiting + "no pose has come", alarmed=True)

    def publish():
        pose.header = messages.header(time.time_ns() - age, frame)
        poses.publish(pose)

    frame, age = "mocap", 0
    probe.node.create_timer(0.02, publish)
    probe.wait(
        lambda: prompts and "refused, because it is in the frame 'mocap'" in prompts[-1].data
    )
    frame, age = "base_link", 5 * 10**9
    probe.wait(lambda: "its poses are stamped over 0.4 s ago" in prompts[-1].data)
    assert not resets
    age = 0
    probe.wait(lambda: resets and prompts[-1].data == "The external tracker is heard.")
    trials.terminate()
    told = trials.stderr.read()
    assert "Waiting for the external tracker" in told
    assert ("tf2 is not installed, so no frames are published" in told) != tf.installed()


def test_a_replay_keeps_out_of_a_live_arms_namespace(probe, spawn, tmp_path):
    rows = "".join(f"{stamp * 1e-9},{x},{y}\n" for stamp, x, y in detections(2.0))
    (table := tmp_path / "slide.csv").write_text(f"t,x,y\n{rows}")
    probe.node.create_publisher(topics.JOINTS.type, topics.JOINTS.name, 1)
    player = spawn(node_command("player", source=table), stderr=PIPE)
    assert player.wait(30) == 2
    assert "/probe publishes /joint_states" in player.stderr.read()
