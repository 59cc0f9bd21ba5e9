"""Descriptions with gz_ros2_control in the real gz-sim, against closed forms and other servos."""

import json
import re

import numpy as np
import pytest
from support import altered, gz_control

from simreal_ros import Correction, InputError, Recording, identify, validate
from simreal_ros.cli.main import main
from simreal_ros.data.recording import Interface, JointSeries, Signal, Trial
from simreal_ros.engines.catalog import open_model
from simreal_ros.engines.gazebo.ros2_control import GAIN
from simreal_ros.engines.simulator import Episode, JointState, Rollout

pytestmark = [pytest.mark.gazebo, pytest.mark.usefixtures("gazebo_installed")]

STRONG = altered.SERVO_URDF.replace('effort="20"', 'effort="2000"')
TIMES = np.arange(0, 0.5, 0.005)
FINGER = """<link name="finger"><inertial><mass value="0.01"/>
  <inertia ixx="1e-5" iyy="1e-5" izz="1e-5" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="knuckle" type="revolute"><parent link="link"/><child link="finger"/>
  <limit lower="-3" upper="3" effort="20" velocity="50"/>
  <mimic joint="elbow" multiplier="-2" offset="0.3"/></joint></robot>"""
# As in Universal Robots' expanded description.
UR_TRAPS = """<!-- <xacro:arg name="x"/> --><link name="world"/>
<link name="ground"><collision><geometry><box size="5 5 0"/></geometry></collision></link>
<joint name="floor" type="fixed"><parent link="world"/><child link="ground"/></joint>
<joint name="mount" type="fixed"><parent link="world"/><child link="base"/></joint>
<gazebo reference="world"> </gazebo></robot>"""


def stepped(path, size, interface=Interface.POSITION, joints=("elbow",), speed=0.0):
    """The rollouts of one command, in Gazebo and in its stand-in."""
    command = Signal(TIMES, np.full(len(TIMES), size))
    logs = {name: JointSeries(Signal(TIMES, 0 * TIMES)) for name in joints}
    logs["elbow"] = JointSeries(Signal(TIMES, 0 * TIMES), command, interface=interface)
    model = open_model(path).for_recording(Recording([Trial(1, joints=logs)]))
    states = {name: JointState(0.0, speed, log.command) for name, log in logs.items()}
    episode = Episode(1, TIMES, {}, states, Rollout())
    return [one and one.rollout({}, [episode])[0].joints for one in (model, model.stand_in)]


def lagging(path, lag, top_speed=np.inf, seconds=1.5, trials=4):
    """A log of a servo that closes its error with a time constant, in continuous time."""
    rng, times, rows = np.random.default_rng(0), np.arange(0, seconds, 0.02), []
    for trial in range(trials):
        commands = np.sin(np.outer(times, rng.uniform([2, 6], [5, 10]))) @ [0.6, 0.3]
        positions = [0.0]
        for command in np.repeat(commands, 40):
            speed = np.clip((command - positions[-1]) / lag, -top_speed, top_speed)
            positions.append(positions[-1] + 0.0005 * speed)
        noisy = positions[:-1:40] + rng.normal(0, 1e-3, len(times))
        rows.append(np.c_[0 * times + trial, times, commands, noisy])
    return altered.write(path, "trial,t,elbow.command,elbow.position", rows)


@pytest.mark.parametrize(("rate", "gain", "period"), [(20, 0.5, 0.05), (300, 0.02, 0.004)])
def test_each_update_closes_a_share_of_the_error_at_a_steady_speed(tmp_path, rate, gain, period):
    urdf = gz_control.controlled(STRONG, inside=f"<{GAIN}>{gain}</{GAIN}>")
    updates = np.arange(200)
    expected = np.interp(TIMES, period * updates, 1 - (1 - gain * rate * period) ** updates)
    for joints in stepped(gz_control.write(tmp_path, urdf, rate), 1.0, speed=gain * rate):
        assert joints["elbow"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("interface", [Interface.POSITION, Interface.VELOCITY])
def test_a_joint_keeps_to_its_speed_and_its_range(tmp_path, interface):
    urdf = gz_control.controlled(
        STRONG.replace('velocity="20"', 'velocity="5"'), interface=interface.value
    )
    for joints in stepped(gz_control.write(tmp_path, urdf), 8.0, interface, speed=5.0):
        assert joints["elbow"] == pytest.approx(np.minimum(5 * TIMES, 1.7), abs=0.006)


def test_an_sdf_in_a_world_has_that_worlds_step_and_is_corrected_where_it_is_included(tmp_path):
    plugin = gz_control.PLUGIN.format(parameters="controllers.yaml", inside="")
    arm = (
        '<sdf version="1.9"><model name="arm"><link name="link"/>'
        '<joint name="elbow" type="revolute"><parent>world</parent><child>link</child>'
        f"<axis><xyz>0 0 1</xyz></axis></joint>{re.sub('</?gazebo>', '', plugin)}</model></sdf>"
    )
    gz_control.write(tmp_path / "arm", arm, 100, name="arm.sdf")
    (world := tmp_path / "world.sdf").write_text(
        '<sdf version="1.9"><world name="w"><physics name="p" type="ignored">'
        "<max_step_size>0.004</max_step_size></physics>"
        "<include><uri>arm/arm.sdf</uri></include></world></sdf>"
    )
    source = lagging(tmp_path / "log.csv", 0.2, trials=3)
    found = identify(world, source)
    assert found.parameters[0].mean == pytest.approx(1 / (0.2 * 100), rel=0.06)
    assert validate(found.save(tmp_path / "out"), source).error["joints"] < 0.01
    assert f"+      <{GAIN}>0.04" in (tmp_path / "out/changes.patch").read_text()


def test_a_mimic_loses_its_offset_as_under_the_plugin(tmp_path):
    path = gz_control.write(
        tmp_path, gz_control.controlled(STRONG.replace("</robot>", FINGER)), 500
    )
    for joints in stepped(path, 0.5, joints=("elbow", "knuckle")):
        assert joints["knuckle"][-1] == pytest.approx(-1, abs=1e-3)


def test_efforts_go_to_gazebo_alone(tmp_path):
    urdf = gz_control.controlled(STRONG.replace('xyz="0 1 0"', 'xyz="0 0 1"'), interface="effort")
    joints, stand_in = stepped(gz_control.write(tmp_path, urdf), 1e-3, Interface.EFFORT)
    assert joints["elbow"] == pytest.approx(5 * TIMES**2, abs=0.005)
    assert stand_in is None


def test_the_gain_and_the_top_speed_are_found_and_hold_as_loaded(tmp_path, capsys):
    source = lagging(tmp_path / "log.csv", 0.08, top_speed=2.5)
    urdf = gz_control.controlled(STRONG.replace("</robot>", UR_TRAPS))
    path, out = gz_control.write(tmp_path / "maker", urdf, 500), tmp_path / "out"
    assert main(["identify", str(path), str(source), "--out", str(out), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert {one["name"]: one["mean"] for one in found["parameters"]} == pytest.approx(
        {f"gz_ros2_control.{GAIN}": 1 / (0.08 * 500), "elbow.speed_limit": 2.5}, rel=0.03
    )
    assert (found["delay"], found["offsets"]) == (0, {})
    assert "in the engine itself" not in " ".join(found["notes"])
    assert validate(found["model"], source).error["joints"] < 0.02 < 0.1 < found["before"]["joints"]
    assert {found["overlay"], found["patch"]} < set(map(str, out.iterdir()))
    assert Correction.load(out).delay == 0


def test_a_description_that_is_right_is_left_alone(tmp_path):
    path = gz_control.write(tmp_path, gz_control.controlled(altered.SERVO_URDF), 500)
    assert identify(path, lagging(tmp_path / "log.csv", 0.019, trials=3)).verdict == "no better"


@pytest.mark.slow
def test_an_effort_limit_that_holds_the_joint_back_is_fitted_in_gazebo_itself(tmp_path):
    source = lagging(tmp_path / "log.csv", 0.05, seconds=0.8, trials=3)
    weak = altered.SERVO_URDF.replace('effort="20"', 'effort="0.7"')
    found = identify(gz_control.write(tmp_path, gz_control.controlled(weak), 100), source)
    assert "in the engine itself" in " ".join(found.notes)
    assert found.improved
    assert found.values["elbow.force_limit"] > 1
    assert found.after.error["joints"] < 0.2 * found.before.error["joints"]


def test_a_delay_in_a_comment_is_not_applied_since_gazebo_would_not(tmp_path):
    source = lagging(tmp_path / "log.csv", 0.095, trials=1)
    urdf = gz_control.controlled(altered.SERVO_URDF)
    delayed = urdf.replace("<link", "<!-- simreal: commands take effect after 0.1 s --><link", 1)
    result = validate(gz_control.write(tmp_path, delayed), source)
    assert result.error["joints"] < 0.005
    assert "applies neither" in " ".join(result.notes)


def test_a_xacro_file_runs_with_its_arguments(tmp_path):
    urdf = gz_control.controlled(altered.SERVO_URDF, "$(arg file)").replace(
        'name="arm">', 'name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">', 1
    )
    path = gz_control.write(tmp_path, urdf, name="arm.urdf.xacro")
    source, given = lagging(tmp_path / "log.csv", 0.095, trials=1), {"file": "controllers.yaml"}
    assert validate(path, source, xacro_args=given).error["joints"] < 0.005
    assert validate(path, source, xacro_args=given, update_rate=500).error["joints"] > 0.1


def test_a_rate_for_a_description_without_the_plugin_is_refused(tmp_path):
    path = gz_control.write(tmp_path, altered.SERVO_URDF)
    with pytest.raises(InputError, match="drives none of the recorded joints"):
        validate(path, lagging(tmp_path / "log.csv", 0.1, trials=1), update_rate=100)


@pytest.mark.parametrize("place", ["include", "merged", "nameless"])
def test_the_plugin_is_found_wherever_gazebo_takes_it(tmp_path, place):
    urdf = gz_control.controlled(STRONG, tmp_path / "controllers.yaml").replace(
        "<gazebo>", '<link name="world"/><joint name="mount" type="fixed">'
        '<parent link="world"/><child link="base"/></joint><gazebo>'
    )  # fmt: skip
    plugin = re.search("<plugin filename.*</plugin>", urdf, re.DOTALL)[0]
    robot, included = tmp_path / "robot.urdf", f"<uri>{tmp_path}/robot.urdf</uri>"
    if place == "include":
        urdf, model = urdf.replace(plugin, ""), f"<include>{included}{plugin}</include>"
    elif place == "merged":
        model = f'<model name="cell"><include merge="true">{included}</include></model>'
    else:
        urdf, model = re.sub(' name="gz_ros2_control::\\w+"', "", urdf), ""
    gz_control.write(tmp_path, urdf, 20)
    world = tmp_path / "world.sdf"
    world.write_text(f'<sdf version="1.10"><world name="w">{model}</world></sdf>')
    in_gazebo, _ = stepped(world if model else robot, 0.5)
    assert in_gazebo["elbow"][40] == pytest.approx(0.5 * (1 - 0.9**4), abs=0.005)


def test_a_mimic_that_ros2_control_switches_off_does_not_follow(tmp_path):
    urdf = gz_control.controlled(STRONG.replace("</robot>", FINGER))
    urdf = urdf.replace('<joint name="knuckle"><', '<joint name="knuckle" mimic="false"><')
    in_gazebo, _ = stepped(gz_control.write(tmp_path, urdf), 0.5, joints=("elbow", "knuckle"))
    assert in_gazebo["knuckle"][-1] == pytest.approx(0, abs=0.01)
