"""A robot's configuration, which needs no rig."""

import dataclasses
import math
import re

import pytest

from simreal_ros import InputError, Rig
from simreal_ros.common import documents
from simreal_ros.pushing.planning.strike import StrikePlanner, with_poses
from simreal_ros.robot.config import RobotConfig

HOME = {"shoulder_pan": 1, "shoulder_lift": 0, "elbow_flex": 0, "wrist_flex": 0.5, "wrist_roll": 0}
SO101 = {
    "format": 1,
    "name": "mine",
    "arm": {
        "urdf": "package://simreal_ros/urdf/so101.urdf",
        "tip": "jaw_edge",
        "hold": {"gripper": 1.2},
    },
    "table": {"origin": [0, 0, -0.1]},
    "poses": {"home": HOME},
}


@pytest.fixture
def file(tmp_path):
    (tmp_path / "arm.yaml").write_text(documents.dump(SO101))
    return tmp_path / "arm.yaml"


def test_a_file_and_a_mapping_give_the_same_robot(file):
    for robot in (RobotConfig.load(file), RobotConfig.from_mapping(SO101)):
        assert robot.document == SO101
        assert robot.home.tolist() == robot.work_pose.tolist() == [1, 0, 0, 0.5, 0, 1.2]
        assert robot.rest is None


def test_heights_count_from_the_table(file):
    low, level = RobotConfig.load(file), RobotConfig.load(file, ["table.origin=[0, 0, 0]"])
    assert low.links.heights(low.home) == pytest.approx(level.links.heights(low.home) + 0.1)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("lane.length=1", "unknown key 'lane'"),
        ("arm.steering=0.1", "unknown key 'arm.steering'"),
        ("table={}", "'table.origin' is missing"),
        ("hardware.rate=5", "'hardware.rate' is 5, and must be from 20 to 500"),
        ("poses.home.knee=0", "'poses.home' names the joint 'knee'"),
        ("poses.rest.shoulder_pan=0", "'poses.rest' lacks the joint 'shoulder_lift'"),
        ("poses.home.elbow_flex=3", "'poses.home' has 'elbow_flex' at 3, outside its limits"),
    ],
)
def test_a_bad_key_is_named(file, setting, message):
    with pytest.raises(InputError, match=re.escape(message)):
        RobotConfig.load(file, [setting])


def test_a_mapping_is_checked_as_strictly_as_a_file():
    with pytest.raises(InputError, match=r"'table\.origin\.2'"):
        RobotConfig.from_mapping(SO101 | {"table": {"origin": [0, 0, math.nan]}})


def test_a_rig_has_no_home_until_the_task_gives_it_the_strikes():
    rig = Rig.load("so101")
    with pytest.raises(InputError, match=r"'poses\.home'"):
        _ = rig.home
    planner, posed = StrikePlanner(rig), with_poses(rig)
    assert posed.home.tolist() == planner.home.tolist()
    assert posed.work_pose.tolist() == planner.swing.contact.tolist()
    assert posed.rest is None


@pytest.mark.parametrize("setting", ["poses.home.swing=0", "table.origin=[0, 0, 1]"])
def test_a_rig_file_states_neither_poses_nor_a_table(setting):
    with pytest.raises(InputError, match="unknown key"):
        Rig.load("paddle", [setting])


def test_a_rigs_table_is_its_lane_even_once_that_is_replaced():
    rig = Rig.load("gym")
    moved = dataclasses.replace(rig, lane=dataclasses.replace(rig.lane, origin=[0, 0, -1]))
    assert moved.base_pose[:3, 3] == pytest.approx([0, 0, 1])
