"""Poses and joints from bags of other people's robots."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import bags
from support.bags import header, joint_state, make, point, pose, record, stamped, tf, transform
from support.commands import in_process
from support.driven_arms import controller_states, parameter
from support.tracks import session

from simreal_ros import InputError
from simreal_ros.data import sources
from simreal_ros.data.recording import Selection

TIMES, PLACES = session((1.0, 1.5), rate=40)
bags.define("lab_msgs/Puck", "std_msgs/Header header\nfloat32 quality\ngeometry_msgs/Pose pose")
bags.define("lab_msgs/Body", "string rigid_body_name\ngeometry_msgs/Pose pose")
bags.define("lab_msgs/Bodies", "std_msgs/Header header\nlab_msgs/Body[] bodies")
bags.define("gazebo_msgs/ModelStates", "string[] name\ngeometry_msgs/Pose[] pose")


def track(message, times=TIMES, places=PLACES):
    return [(time, message(time, place)) for time, place in zip(times, places, strict=True)]


def odometry(time, place):
    still = make("geometry_msgs/Twist", *[make("geometry_msgs/Vector3", 0, 0, 0)] * 2)
    placed = make("geometry_msgs/PoseWithCovariance", pose(place), np.zeros(36))
    twist = make("geometry_msgs/TwistWithCovariance", still, np.zeros(36))
    return make("nav_msgs/Odometry", header(time), "base", placed, twist)


def bodies(time, place):
    both = [
        make("lab_msgs/Body", "arm", pose(2 * place)),
        make("lab_msgs/Body", "puck", pose(place)),
    ]
    return make("lab_msgs/Bodies", header(time), both)


def calibrated(capsys, bag, *options):
    result = in_process(capsys, "calibrate", bag, *options)
    assert (result["pushes"], result["friction"]["mean"]) == (2, pytest.approx(0.3, rel=0.015))
    return " ".join(result["notes"])


def refusal(capsys, bag, *options):
    return in_process(capsys, "calibrate", bag, *options, status=2)["error"]


@pytest.mark.parametrize(
    "message",
    [
        odometry,
        lambda _, place: pose(place),
        lambda _, place: make("geometry_msgs/Pose2D", *place[:2], 0.3),
        lambda t, p: make("geometry_msgs/PointStamped", header(t), make("geometry_msgs/Point", *p)),
        lambda time, place: transform(time, "world", "puck", place),
        lambda time, place: make("lab_msgs/Puck", header(time), 1, pose(place)),
    ],
    ids=["odometry", "pose", "2d", "point", "transform", "own type"],
)
@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_the_only_pose_topic_is_taken_whatever_its_type(tmp_path, capsys, message, storage):
    topics = {"/lab/seen": track(message), "/goal_pose": [(1, stamped(1, (3, 0, 0)))]}
    bag = record(tmp_path / ("lab.bag" if storage == "ros1" else "lab"), topics, storage)
    assert "--topic /lab/seen" in calibrated(capsys, bag)


def test_a_bag_without_definitions_is_read_by_the_standard_ones(tmp_path, capsys):
    bag = record(tmp_path / "bag", {"/odom": track(odometry)}, "sqlite3")
    with closing(sqlite3.connect(bag / "bag.db3")) as database:
        database.execute("DROP TABLE message_definitions")
    calibrated(capsys, bag)


def test_several_candidates_are_listed_and_one_can_be_named(tmp_path, capsys):
    topics = {"/a/pose": track(stamped), "/b/pose": track(stamped, places=2 * PLACES)}
    bag = record(tmp_path / "bag", topics | {"/log": [(0, make("std_msgs/String", "hi"))]})
    assert "--topic /a/pose, --topic /b/pose" in refusal(capsys, bag)
    assert "Those that hold some: /a/pose, /b/pose" in refusal(capsys, bag, "--topic", "c")
    assert "is a std_msgs/msg/String" in refusal(capsys, bag, "--topic", "log")
    assert "--column is for tables" in refusal(capsys, bag, "--column", "x=a")
    calibrated(capsys, bag, "--topic", "a/pose")
    calibrated(capsys, bag, "--namespace", "a")
    assert list(sources.read(bag).trials[0].bodies) == ["a", "b"]


@pytest.mark.parametrize(
    "message",
    [bodies, lambda _, p: make("gazebo_msgs/ModelStates", ["arm", "puck"], [pose(2 * p), pose(p)])],
)
def test_a_topic_of_many_bodies_needs_one_named(tmp_path, capsys, message):
    bag = record(tmp_path / "bag", {"/all": track(message)})
    assert "--topic /all --frame puck" in refusal(capsys, bag)
    assert "no frame 'box'. It has: arm, puck" in refusal(capsys, bag, "--frame", "box")
    calibrated(capsys, bag, "--frame", "puck")
    calibrated(capsys, bag, "--topic", "/all", "--frame", "puck")


def test_a_box_seen_from_a_moving_camera_is_followed_through_the_chain(tmp_path, capsys):
    mount, offset = Rotation.from_euler("xy", [2.5, 0.3]), np.array([0.1, 0, 0.05])

    def wrist(time):
        return np.array([0.05 * time, 0.2, 0.8]), Rotation.from_euler("z", 0.1 * time)

    def seen(time, place):
        position, turn = wrist(time)
        in_camera = mount.inv().apply(turn.inv().apply(place - position) - offset)
        return tf(transform(time, "camera", "box", in_camera, (turn * mount).inv().as_quat()))

    arm = [
        (time, tf(transform(time, "/world", "wrist", wrist(time)[0], wrist(time)[1].as_quat())))
        for time in np.arange(-0.1, TIMES[-1] + 0.2, 0.07)
    ]
    fixed = [(0, tf(transform(None, "wrist", "camera", offset, mount.as_quat())))]
    bag = record(tmp_path / "bag", {"/tf": track(seen) + arm, "/tf_static": fixed})
    box = sources.read(bag, Selection(frames=("box",))).trials[0].bodies["box"]
    assert box.positions == pytest.approx(PLACES, abs=1e-6)
    assert np.abs(box.orientations[:, 3]) == pytest.approx(1)
    calibrated(capsys, bag, "--frame", "box")
    calibrated(capsys, bag, "--topic", "/tf", "--frame", "box")
    assert "--frame box, --frame wrist" in refusal(capsys, bag)
    assert "is the root" in refusal(capsys, bag, "--frame", "world")


def test_a_frame_with_two_parents_is_refused(tmp_path, capsys):
    sent = track(lambda t, place: tf(transform(t, "left" if t < 2 else "right", "box", place)))
    assert "parents are left, right" in refusal(capsys, record(tmp_path / "bag", {"/tf": sent}))


def test_poses_that_change_their_frame_are_refused(tmp_path, capsys):
    sent = track(lambda t, place: stamped(t, place, frame="map" if t < 2 else "odom"))
    assert "'map' and in 'odom'" in refusal(capsys, record(tmp_path / "bag", {"/pose": sent}))


@pytest.mark.parametrize(
    ("stamp", "arrival", "note"),
    [
        (lambda t: t, lambda t: np.ceil(t * 7) / 7, ""),
        (lambda t: np.ceil(t * 7) / 7, lambda t: t, "stamps of /box/pose come in bursts"),
        (lambda t: None, lambda t: np.ceil(t * 7) / 7 + t * 1e-4, "spaced evenly"),
        (lambda t: 5.0, lambda t: t, "no usable stamps"),
        (lambda t: None if round(t * 40) % 9 == 4 else t, lambda t: t, "a stamp of zero"),
        (lambda t: t - bags.EPOCH, lambda t: 3 * t, ""),
        (lambda t: t % 1.5, lambda t: t, ""),
    ],
    ids=["late", "bursts", "zero and bursts", "frozen", "some zero", "simulated", "restarted"],
)
def test_the_sound_clock_is_used(tmp_path, capsys, stamp, arrival, note):
    sent = [(arrival(t), stamped(stamp(t), p)) for t, p in zip(TIMES, PLACES, strict=True)]
    assert note in calibrated(capsys, record(tmp_path / "bag", {"/box/pose": sent}))


def test_poses_of_a_body_that_was_lost_are_left_out(tmp_path, capsys):
    sent = track(stamped)
    sent[25] = TIMES[25], stamped(TIMES[25], [np.nan] * 3)
    sent[28:31] = [(time, stamped(time, [0] * 3, [0] * 4)) for time in TIMES[28:31]]
    notes = calibrated(capsys, record(tmp_path / "bag", {"/box/pose": sent}))
    assert "1 samples of /box/pose left out for a value that is not finite" in notes


def test_millimetres_and_a_box_at_rest_are_named(tmp_path, capsys):
    for name, scale, cause in [("mm", 1000, "must be in metres"), ("still", 0, "never moves")]:
        bag = record(tmp_path / name, {"/box/pose": track(stamped, places=scale * PLACES)})
        assert cause in refusal(capsys, bag)


STEPS = np.arange(0, 3, 0.02)


def states(offset=0.0):
    return [(t, joint_state(t + offset, pan=np.sin(t), lift=0.5)) for t in STEPS]


def joints(bag, **selection):
    (trial,) = sources.read(bag, Selection(**selection)).trials
    return trial.joints


@pytest.mark.parametrize("offset", [0, 10 - bags.EPOCH], ids=["wall clock", "simulated"])
@pytest.mark.parametrize(("from_desired", "start"), [(True, 1), (False, 0.5)])
def test_each_trajectory_takes_over_from_the_last(tmp_path, offset, from_desired, start):
    def trajectory(*points):
        return make("trajectory_msgs/JointTrajectory", header(None), ["lift"], list(points))

    sent = [(0.5, trajectory(point([1.5], seconds=1))), (1, trajectory(point([0], [0], 1)))]
    sent.append((2.5, trajectory(point([np.nan], seconds=1))))
    declared = [parameter("/arm", "interpolate_from_desired_state", from_desired)]
    topics = {"/joint_states": states(offset), "/arm/go": sent, "/parameter_events": declared}
    found = joints(record(tmp_path / "bag", topics))
    commanded = np.interp([0.2, 0.75, 1, 1.25, 2.9], *found["lift"].command)
    # From the last command, the second also starts with the first one's speed of 1 rad/s.
    later = start * 27 / 32 + from_desired * 9 / 64
    assert commanded == pytest.approx([0.5, 0.75, start, later, 0], abs=2e-3)
    assert found["pan"].command is None
    assert found["pan"].position.values == pytest.approx(np.sin(found["pan"].position.times))


def test_a_controllers_state_gives_commands_and_positions(tmp_path):
    sent = controller_states(["pan"], STEPS, STEPS[:, None], STEPS[:, None] - 0.1)
    pan = joints(record(tmp_path / "bag", {"/arm/controller_state": sent}))["pan"]
    assert pan.command.values - pan.position.values == pytest.approx(0.1)


def test_commands_sent_as_joint_states_hold_until_the_next(tmp_path):
    sent = [(t, joint_state(None, pan=t)) for t in (0, 1, 2)]
    bag = record(tmp_path / "bag", {"/joint_states": states(), "/joint_commands": sent})
    assert np.interp([0.9, 1.1], *joints(bag)["pan"].command) == pytest.approx([0, 1])


def test_two_arms_are_not_mixed(tmp_path):
    bag = record(tmp_path / "bag", {"/a/joint_states": states(), "/b/joint_states": states()[:9]})
    with pytest.raises(InputError, match="'pan' on several topics"):
        joints(bag)
    assert len(joints(bag, namespace="b")["pan"].position.times) == 9
    assert len(joints(bag, topics=("/a/joint_states",))["pan"].position.times) == len(STEPS)
