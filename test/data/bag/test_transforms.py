"""Frames and their transforms, checked against SciPy's rotations."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp
from support import bags
from support.commands import in_process
from support.tracks import detections

from simreal_ros import InputError, Rig
from simreal_ros.common.transforms import NotAtThatTime, NoTransform, Transform
from simreal_ros.data import key_values
from simreal_ros.data.bag.tf import TfTree
from simreal_ros.pushing.records import lane_frame
from simreal_ros.pushing.records.lane_frame import LaneFrame
from simreal_ros.pushing.records.push import Strike
from simreal_ros.pushing.task import yaw_of

vectors = st.tuples(*[st.floats(-3, 3)] * 3)
Y_UP = Rotation.from_euler("x", 90, degrees=True)


def transform(position, rotation):
    return Transform(tuple(position), tuple(rotation.as_quat()))


transforms = st.builds(transform, vectors, vectors.map(Rotation.from_rotvec))


def matrix(pose):
    made = np.eye(4)
    made[:3, :3], made[:3, 3] = Rotation.from_quat(pose.rotation).as_matrix(), pose.position
    return made


def history(*links, static=True):
    made = TfTree("the test")
    for seconds, parent, child, pose in links:
        made.add(bags.transform(seconds, parent, child, *pose), static)
    return made


def at(seconds):
    return bags.EPOCH * 10**9 + round(seconds * 1e9)


@pytest.fixture(scope="module")
def turned():
    return Rig.load("gym", ["lane.origin=[1, 2, 0]", f"lane.heading={math.pi / 2}"])


@given(transforms, transforms, transforms)
def test_a_lookup_goes_up_one_branch_and_down_another(first, second, third):
    tree = history((0, "map", "a", first), (0, "/a", "b", second), (0, "map", "/c", third))
    expected = np.linalg.inv(matrix(third)) @ matrix(first) @ matrix(second)
    assert matrix(tree.lookup("c", "b", at(5))) == pytest.approx(expected, abs=1e-9)


@given(transforms, vectors, st.floats(0, 1), st.sampled_from([1, -1]))
def test_a_moving_frame_is_interpolated_the_short_way_round(before, step, share, sign):
    step, start = np.array(step) / 30, Rotation.from_quat(before.rotation)
    end = Rotation.from_rotvec(step) * start
    after = Transform(tuple(before.position + step), tuple(sign * end.as_quat()))
    tree = history((2, "map", "a", after), (1, "map", "a", before), static=False)
    turn = Slerp([0, 1], Rotation.concatenate([start, end]))(share)
    expected = matrix(transform(before.position + share * step, turn))
    assert matrix(tree.lookup("map", "a", at(1 + share))) == pytest.approx(expected, abs=1e-4)


def test_no_transform_is_made_up():
    tree = history((1, "a", "b", Transform()), (2, "b", "a", Transform()), static=False)
    with pytest.raises(NotAtThatTime):
        tree.lookup("a", "b", at(3))
    with pytest.raises(NoTransform, match="does not connect"):
        tree.lookup("map", "b", at(1))


@given(transforms, st.floats(-3, 3), st.sampled_from(list(Rotation.create_group("O"))))
def test_a_box_keeps_its_place_and_its_sides_whichever_of_its_axes_is_up(frame, yaw, axes):
    lying = transform((0.5, 0.1, 0.02), Rotation.from_euler("z", yaw) * axes)
    given = frame.inverse() @ lying
    found = lane_frame.box_in_lane(frame, given)
    assert found.position == pytest.approx(lying.position)
    assert matrix(found)[2, 2] == pytest.approx(1)
    if given.rotation != (0, 0, 0, 1):
        assert math.sin(2 * (yaw_of(*found.rotation) - yaw)) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("unset", [(0, 0, 0, 0), (0, 0, 0, 1)])
def test_a_tracker_of_positions_does_not_turn_the_box_by_its_frame(unset):
    frame = transform((0, 0, 0), Rotation.from_euler("z", 0.6))
    assert yaw_of(*lane_frame.box_in_lane(frame, Transform((1, 0, 0), unset)).rotation) == 0
    assert yaw_of(*lane_frame.box_in_lane(frame, Transform()).rotation) == pytest.approx(0.6)


def test_a_frame_is_reached_through_the_lane_or_else_through_the_arms_root(turned):
    cell = (0, "world", "base_link", Transform((1, 0, 0))), (0, "world", "mocap", Transform())
    by_root = LaneFrame(turned, history(*cell).lookup)
    assert by_root.pose_of("/mocap", 1).position == pytest.approx((-2, 2, 0))
    assert not by_root.disagreement()
    by_lane = LaneFrame(turned, history(*cell, (0, "mocap", "lane", Transform((3, 0, 0)))).lookup)
    assert by_lane.pose_of("mocap", 1).position == pytest.approx((-3, 0, 0))
    assert "from where the rig has it" in by_lane.disagreement()
    with pytest.raises(NoTransform, match="'odom', which TF does not connect to 'lane' or 'base_l"):
        by_lane.pose_of("odom", 1)


def test_without_tf2_the_root_frame_is_known_and_any_other_is_explained(turned):
    lane = LaneFrame(turned, None)
    assert (lane.pose_of("base_link", 1) @ Transform((1, 3, 0))).position == pytest.approx(
        (1, 0, 0)
    )
    with pytest.raises(InputError, match="'mocap', and tf2 is not installed"):
        lane.pose_of("mocap", 1)


@pytest.mark.parametrize(
    ("parents", "expected"),
    [
        ({"mocap": "lane"}, ("base_link", "lane")),
        ({"base_link": "world"}, ("base_link", "lane")),
        ({"lane": "mocap"}, ("lane", "base_link")),
        ({"lane": "base_link"}, None),
        ({"base_link": "table", "table": "lane"}, None),
        ({"base_link": "world", "lane": "world"}, None),
        ({"base_link": "world", "lane": "mocap"}, None),
    ],
)
def test_the_lane_is_joined_to_the_arm_without_a_second_parent_or_a_loop(turned, parents, expected):
    link = lane_frame.missing_link(turned, parents)
    assert (link and link[:2]) == expected
    if link:
        lane = history((0, *link)).lookup("base_link", "lane", 0)
        assert matrix(lane) == pytest.approx(np.linalg.inv(turned.base_pose))


def filmed(path, announced, late=0):
    """Another recorder's bag of one slide, seen by a y-up camera that flies along and turns."""

    def camera(seconds):
        return transform((0.7 * seconds, 0.2, 1), Rotation.from_euler("z", 0.3 * seconds) * Y_UP)

    poses = []
    for stamp, x, y in detections(2.0, 0.4):
        seen = camera(seconds := stamp * 1e-9).inverse() @ Transform((x, y, 0.02))
        poses.append((seconds, bags.stamped(seconds, *seen, "camera")))
    topics = {
        "/cell/box/pose": poses,
        "/tf_static": [(0, bags.tf(bags.transform(0, "lane", "mocap", (0, 0, 0))))],
        "/tf": [
            (t + 0.05, bags.tf(bags.transform(t + late, "mocap", "camera", *camera(t))))
            for t in np.arange(0.03, 2, 0.07)
        ],
    }
    if announced:
        pairs = key_values.from_record(Strike(1, 0.5, 2.0, 1.0))
        values = [bags.make("diagnostic_msgs/KeyValue", *pair) for pair in pairs]
        status = bags.make("diagnostic_msgs/DiagnosticStatus", 0, "strike", "", "", values)
        strike = bags.make("diagnostic_msgs/DiagnosticArray", bags.header(0.3), [status])
        topics["/cell/strike"] = [(0.3, strike)]
    return bags.record(path, topics)


@pytest.mark.parametrize("announced", [False, True])
def test_a_bag_of_poses_in_a_moving_frame_calibrates_by_its_own_tf(tmp_path, capsys, announced):
    result = in_process(capsys, "calibrate", filmed(tmp_path / "bag", announced))
    assert (result["pushes"], result["friction"]["mean"]) == (1, pytest.approx(0.4, rel=0.002))


@pytest.mark.parametrize("announced", [False, True])
def test_a_bag_whose_tf_has_another_clock_is_refused(tmp_path, capsys, announced):
    bag = filmed(tmp_path / "bag", announced, late=100)
    error = in_process(capsys, "calibrate", bag, status=2)["error"]
    assert "frame 'camera'" in error
    assert "stamp" in error
