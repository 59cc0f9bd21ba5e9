"""What the launch file decides, without launch. test_launch.py runs the real one."""

from contextlib import ExitStack

import pytest

from simreal_ros import InputError
from simreal_ros.ros.bringup import box_graph, fleet, ros2_launch
from simreal_ros.ros.bringup.settings import Settings
from simreal_ros.ros.bringup.shutdown import ShutdownRules

ARM = {"backend": "ros2_control", "tracker": "external"}
ALIGNED = "hardware.aligned_on=pose"


@pytest.mark.parametrize(
    ("pushed", "own", "expected"),
    [("/cell", "", "/cell"), ("/cell", "a", "/cell/a"), ("/a", "a", "/a"), ("/cell", "/a", "/a")],
)
def test_a_pushed_namespace_comes_before_its_own(pushed, own, expected):
    given = {"ros_namespace": pushed, "namespace": own, "record": "false"}
    assert (
        box_graph.describe(ros2_launch.read_arguments(given, included=True)[0]).namespace
        == expected
    )


def test_a_parents_port_and_source_are_passed_over_but_a_users_are_refused():
    given = {"port": "8080", "source": "camera", "gui": "false", "record": "false"}
    settings, notes = ros2_launch.read_arguments(given, included=True)
    assert [note.split()[0] for note in notes] == ["'port'", "'source'"]
    assert box_graph.describe(settings).orchestrator == "trials"
    with pytest.raises(InputError, match="'source'"):
        box_graph.describe(ros2_launch.read_arguments(given, included=False)[0])
    assert (
        ros2_launch.read_arguments(given | {"backend": "hardware"}, included=True)[0].port == "8080"
    )


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, False),
        ({"use_sim_time": "True"}, True),
        ({"global_params": [("use_sim_time", True)]}, True),
        ({"global_params": [("use_sim_time", True)], "use_sim_time": "false"}, False),
    ],
)
def test_a_controller_in_a_simulator_keeps_that_simulators_clock(given, expected):
    given = given | ARM | {"namespace": "arm", "record": "false"}
    run = box_graph.describe(ros2_launch.read_arguments(given | {"set": ALIGNED}, included=True)[0])
    assert {parameters["use_sim_time"] for parameters in run.nodes.values()} == {expected}
    assert "/clock" not in dict(run.remappings)


@pytest.fixture
def include(network, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as held:

        def include(overrides=(), **given):
            settings = Settings(**ARM, **given, overrides=(ALIGNED, *overrides))
            return ros2_launch.describe_robots(settings, True, held)[0]

        yield include


def test_two_includes_share_no_namespace_folder_or_controller(include):
    folders = [include(namespace=name).folder.path.name for name in ("a", "b", "a/b", "a_b")]
    assert [name.split("_", 2)[2] for name in folders] == ["a", "b", "a-b", "a_b"]
    with pytest.raises(InputError, match="already going on in the namespace /a"):
        include(namespace="a")
    with pytest.raises(InputError, match="another run drives /b/joint_trajectory_controller"):
        include(namespace="c", overrides=("hardware.controller=/b/joint_trajectory_controller",))


def test_arms_that_share_the_keyboard_take_no_go_from_it(include):
    runs = include(namespace="a"), include()
    assert [run.nodes["console"]["shared_keyboard"] for run in runs] == [True, True]


def test_no_second_arm_joins_one_that_has_the_keyboard(include):
    assert not include().nodes["console"]["shared_keyboard"]
    with pytest.raises(InputError, match="has the keyboard"):
        include(namespace="b")


def test_a_robot_ends_with_its_orchestrator_and_all_end_with_a_dead_node():
    left, right, third = fleet.describe(Settings(robots="3", record=False))
    ending = ShutdownRules([left, right, third])
    assert ending.exited(left, "trials", 0, interrupted=False) == [left]
    assert ending.exited(left, "meter", -2, interrupted=False) == ending.failures == []
    assert ending.exited(right, "meter", -9, interrupted=False) == [right, third]
    assert ending.failures == ["the robot2/meter node died (exit status -9)"]
    assert not ending.over


def test_no_real_arm_starts_a_swing_that_is_beyond_its_motors():
    swing = "arm.swing={shoulder_pan_joint: 2000, shoulder_lift_joint: 2000, elbow_joint: 2000}"
    with pytest.raises(InputError, match="above its effort limit"):
        box_graph.describe(Settings(**ARM, rig="ur5e", overrides=(ALIGNED, swing), record=False))
