"""Poses and targets in other frames than the lane's, and the frames that a run publishes."""

import math
from subprocess import PIPE

import pytest
from geometry_msgs.msg import PointStamped
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from support.commands import in_process, node_command
from support.ros_probe import needs_tf2

from simreal_ros.common.transforms import Transform, about_z
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.pushing.records.push import Push
from simreal_ros.ros.support import box_messages, messages, tf, topics

Y_UP = Transform(rotation=(math.sqrt(0.5), 0, 0, math.sqrt(0.5)))
LANE = Transform((0.07, 0.0, 0.0))  # in the root frame of the rig `gym`


def recorded_poses(run):
    found = (m.data for m in BagReader(run / "bag").messages() if m.topic == "/box/pose")
    return [deserialize_message(data, topics.POSE.type) for data in found]


class Cell:
    """The probe as a cell's other nodes: it publishes transforms, and hears everyone's."""

    def __init__(self, probe):
        import tf2_ros

        self._probe, self.buffer = probe, tf2_ros.Buffer()
        self._listener = tf2_ros.TransformListener(self.buffer, probe.node)
        self._static = tf2_ros.StaticTransformBroadcaster(probe.node)
        self._moving = tf2_ros.TransformBroadcaster(probe.node)
        self._heard = probe.collect(tf.topic(tf.STATIC))

    def fix(self, parent, child, pose):
        self._static.sendTransform(messages.from_transform(pose, 0, parent, child))

    def move(self, parent, child, pose, stamp):
        self._moving.sendTransform(messages.from_transform(pose, stamp, parent, child))

    def place(self, parent, child):
        self._probe.wait(lambda: self.buffer.can_transform(parent, child, Time()))
        return Transform.of(
            self.buffer.lookup_transform(parent, child, Time()).transform.translation
        )

    def parents(self, child):
        links = (link for message in self._heard for link in message.transforms)
        return {link.header.frame_id for link in links if link.child_frame_id == child}


def test_the_bag_has_poses_of_the_root_frame_in_the_lanes(probe, spawn, tmp_path):
    recorder = spawn(node_command("recorder", out=tmp_path / "run"))
    poses, pose = probe.publisher(topics.POSE), box_messages.box_pose(5, 1.07, 0.1, 0.02)
    for frame in ("base_link", "mocap", "lane"):
        pose.header.frame_id = frame
        poses.publish(pose)
    probe.statuses.clear()
    probe.meet("/recorder")
    recorder.terminate()
    assert recorder.wait(30) == 0
    found = [(p.header.frame_id, p.pose.position.x) for p in recorded_poses(tmp_path / "run")]
    assert found == [("lane", pytest.approx(1.0)), ("lane", 1.07)]


@needs_tf2
def test_a_run_in_the_frame_of_a_moving_camera(probe, spawn, tmp_path, capsys):
    """The camera is y up, sways, and has its transform sent at a quarter of the poses' rate."""
    cell, pushes, sent = Cell(probe), probe.collect(topics.PUSH), []
    cell.fix("world", "base_link", Transform((1, 2, 0), about_z(1)))
    lane = Transform((1, 2, 0), about_z(1)) @ LANE

    def camera(stamp):
        sway = 0.2 * math.sin(stamp * 1e-9)
        return Transform((sway, 1, 2), about_z(sway)) @ Y_UP

    def relay(truth):
        stamp = messages.nanoseconds(truth.header.stamp)
        box = camera(stamp).inverse() @ lane @ Transform.of(truth.pose.position)
        sent.append(box_messages.from_pose(box, truth.header.stamp))
        sent[-1].header.frame_id = "camera"
        poses.publish(sent[-1])
        if len(sent) % 4 == 0:
            cell.move("world", "camera", camera(stamp), stamp)

    poses = probe.node.create_publisher(topics.POSE.type, topics.POSE.name, topics.POSE.qos())
    probe.node.create_subscription(topics.POSE.type, "truth", relay, 100)
    names = ["trials", "policy", "simulator", "meter", "calibrator", "recorder"]
    own = {"trials": {"trials": 0}, "simulator": {"rate": 1}, "recorder": {"out": tmp_path / "run"}}
    run, nodes = {"peers": names, "use_sim_time": True, "peer_timeout": 30}, []
    for name in names:
        remap = ["-r", "box/pose:=truth"] if name == "simulator" else []
        nodes.append(spawn(node_command(name, *remap, **run, **own.get(name, {}))))
    targets, recorded = probe.publisher(topics.TARGET, listeners=2), probe.collect(topics.RECORDED)
    probe.wait_for_status("/meter", "the box is in sight")
    probe.wait(lambda: len(sent) > 100)
    target = PointStamped(header=sent[-1].header)
    seen = camera(messages.nanoseconds(target.header.stamp)).inverse() @ lane
    target.point.x, target.point.y, target.point.z = (seen @ Transform((1.2, 0, 0))).position
    targets.publish(target)

    push = messages.to_record(Push, probe.wait(lambda: recorded and pushes)[0])
    assert push.target == pytest.approx(1.2, abs=0.002)
    assert push.launch_speed**2 / (2 * 9.81 * push.distance) == pytest.approx(0.35, rel=0.1)
    assert abs(push.sideways) < 0.005
    assert cell.place("lane", "lane_target").position == pytest.approx((1.2, 0, 0), abs=0.002)
    assert cell.place("world", "lane").position == pytest.approx(lane.position)
    assert cell.place("lane", "lane_box").position[1:] == pytest.approx((0, 0.02), abs=0.005)
    assert [cell.parents(frame) for frame in ("lane", "base_link")] == [{"base_link"}, {"world"}]
    errors = [status for status in probe.statuses if status.level == status.ERROR]
    assert not errors
    nodes[-1].terminate()
    assert nodes[-1].wait(60) == 0
    assert max(p.pose.position.x for p in recorded_poses(tmp_path / "run")) == pytest.approx(
        push.distance, abs=0.005
    )
    assert in_process(capsys, "calibrate", tmp_path / "run")["pushes"] == 1


@needs_tf2
def test_the_arm_hangs_from_a_lane_that_motion_capture_has_placed(probe, spawn):
    cell = Cell(probe)
    cell.fix("mocap", "lane", Transform((3, 0, 0)))
    spawn(node_command("trials", trials=0))
    assert cell.place("mocap", "base_link").position == pytest.approx((2.93, 0, 0))
    assert probe.wait(lambda: cell.parents("lane")) == {"mocap"}


@needs_tf2
def test_the_orchestrator_gives_way_to_a_node_that_places_the_lane_later(probe, spawn):
    cell = Cell(probe)
    trials = spawn(node_command("trials", trials=0), stderr=PIPE)
    assert cell.place("base_link", "lane") == LANE
    cell.fix("mocap", "lane", Transform((3, 0, 0)))
    probe.wait(lambda: cell.parents("base_link"))
    latecomer = Cell(probe)
    assert latecomer.place("mocap", "base_link").position == pytest.approx((2.93, 0, 0))
    assert probe.wait(lambda: latecomer.parents("lane")) == {"mocap"}
    trials.terminate()
    assert "another node has begun to place 'lane'" in trials.stderr.read()
