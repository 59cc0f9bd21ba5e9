"""`simreal align` from a jogged pose."""

import io
import json
import math
import re
from pathlib import Path
from subprocess import PIPE
from xml.etree import ElementTree

import numpy as np
import pytest
from support import benches
from support.commands import SIMREAL, in_process
from support.ur5e import FAST, JOGGED, JOINTS, STRIKER, TYPED, URDF, altered_urdf

from simreal_ros import Rig
from simreal_ros.pushing.planning.preflight import Survey
from simreal_ros.pushing.planning.strike import Swing

BARE = ["align", "--urdf", URDF]
NEW = [*BARE, "--set", STRIKER]
QUICK = "--set=arm.steering=0"
BALL = np.array([-0.3, 0.55])
BEARING = math.atan2(BALL[1], BALL[0])
HAND = """<robot>
  <link name="hand"><collision>
    <origin xyz="0 0 0.03"/><geometry><box size="0.05 0.05 0.06"/></geometry>
  </collision></link>
  <joint name="mount" type="fixed"><parent link="tool0"/><child link="hand"/></joint>
  <link name="finger"><collision>
    <origin xyz="0 0 0.09"/><geometry><cylinder radius="0.01" length="0.06"/></geometry>
  </collision></link>
  <joint name="grip" type="prismatic"><parent link="hand"/><child link="finger"/></joint>
  <link name="thumb"/>
  <joint name="other" type="prismatic">
    <parent link="hand"/><child link="thumb"/><mimic joint="grip"/>
  </joint>
</robot>"""


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_lane(lane, turn=math.pi / 2):
    """The box's middle is a ball's radius and half a box from the ball's centre."""
    forward = np.array([math.cos(BEARING + turn), math.sin(BEARING + turn)])
    assert lane["origin"] == pytest.approx([*(BALL + 0.05 * forward), 0], abs=3e-4)
    assert math.remainder(lane["heading"] - BEARING - turn, math.tau) == pytest.approx(0, abs=1e-3)


def test_a_urdf_and_a_pose_become_a_rig_that_hits_in_full_physics(capsys):
    answer = in_process(capsys, *NEW, "--pose", TYPED, "--out", "cell/arm.yaml")
    assert_lane(answer["lane"])
    assert answer["notes"] == []
    assert np.degrees(Swing.straight(Rig.load("cell/arm.yaml")).contact) == pytest.approx(
        JOGGED, abs=0.02
    )
    run, pushes = benches.scored("cell/arm.yaml", benches.UNTIDY, 0, 5)
    assert sum(push.success for push in pushes) >= 4
    assert run.simulation.scene.physics.table_touches == 0


def test_the_bundled_rig_hits_on_the_untidy_bench():
    run, pushes = benches.scored("ur5e", benches.UNTIDY, 0, 10)
    assert sum(push.success for push in pushes) >= 9
    assert run.simulation.scene.physics.table_touches == 0


@pytest.mark.parametrize(("slide", "turn"), [("right", -math.pi / 2), ("away", 0)])
def test_the_box_may_slide_another_way(capsys, monkeypatch, slide, turn):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TYPED.encode())))
    assert_lane(in_process(capsys, *NEW, QUICK, "--pose=-", "--slide", slide)["lane"], turn)


@pytest.mark.parametrize(("name", "pose"), [("paddle", "0 deg"), ("gym", "0 0 deg")])
def test_an_arm_of_few_joints_finds_the_lane_that_its_rig_states(capsys, name, pose):
    found, lane = in_process(capsys, "align", "--rig", name, "--pose", pose), Rig.load(name).lane
    assert found["lane"]["origin"] == pytest.approx(lane.origin, abs=1e-4)
    assert found["lane"]["heading"] == pytest.approx(lane.heading, abs=1e-4)


def test_a_leaning_tool_needs_to_be_told_the_way(capsys):
    leaning = ["--pose", "106.33 -55.47 101.65 -176.19 -90 0 deg", "--set=box.size=[.08,.08,.1]"]
    assert "leans 40°" in in_process(capsys, *NEW, *leaning, status=2)["error"]
    lane = in_process(capsys, *NEW, QUICK, *leaning, "--slide=tool")["lane"]
    assert lane["heading"] == pytest.approx(math.radians(JOGGED[0]), abs=1e-4)


def test_a_gripper_strikes_with_its_fingers_and_an_open_one_is_noted(capsys, tmp_path):
    file = altered_urdf(tmp_path, lambda robot: robot.extend(ElementTree.fromstring(HAND)))
    state = f"name: {[*JOINTS, 'grip']}\nposition: {[*np.radians(JOGGED).tolist(), 0.04]}"
    Path("pose.txt").write_text(state, encoding="utf-16")
    answer = in_process(capsys, "align", "--urdf", file, QUICK, "--pose", "pose.txt")
    assert answer["tip"] == "hand"
    assert_lane(answer["lane"])
    assert [note[:18] for note in answer["notes"]] == ["'grip' is at 0.040"]


def test_a_rig_keeps_what_it_states_and_is_told_a_speed_that_passes(capsys):
    nearer = ["align", "--rig=ur5e", QUICK, "--pose", "0 -70 130 -150 -90 0 deg"]
    nearer += [f"--set={setting}" for setting in FAST]
    error = in_process(capsys, *nearer, status=2)["error"]
    assert "velocity limit" in error
    assert not Path("aligned.yaml").exists()
    in_process(capsys, *nearer, *re.findall(r"(--set) (speeds.max=\d\.\d+)", error)[0])
    old, new = Rig.load("ur5e", [*FAST, "hardware.aligned_on=pose"]), Rig.load("aligned.yaml")
    assert (new.hardware, new.targets, new.arm.swing) == (old.hardware, old.targets, old.arm.swing)
    assert new.lane.origin != old.lane.origin


def test_the_chosen_targets_fit_what_is_stated(capsys):
    stated = "--set=lane.length=0.3", "--set=targets={min: 0.15, spread: 0.02}"
    stated += ("--set=hardware.max_tool_speed=2",)
    in_process(capsys, *NEW, *stated, "--pose", TYPED)
    targets = Rig.load("aligned.yaml").targets
    assert (targets.min, targets.spread) == (0.15, 0.02)
    assert 0.2 < targets.max < 0.28


def test_a_weak_joint_gets_a_gentler_swing(capsys, tmp_path):
    weak = altered_urdf(tmp_path, lambda robot: robot.find("joint/limit").set("effort", "20"))
    in_process(capsys, "align", "--urdf", weak, "--set", STRIKER, QUICK, "--pose", TYPED)
    load, joint, _ = Survey(Rig.load("aligned.yaml")).heaviest
    assert (load, joint) == (pytest.approx(0.8, abs=0.02), "shoulder_pan_joint")


def test_a_pose_that_puts_the_table_off_the_base_is_noted(capsys):
    longer = "--set=arm.striker.length=0.126"
    (note,) = in_process(capsys, *NEW, QUICK, longer, "--pose", TYPED)["notes"]
    assert "the table 6 mm below the arm's base" in note
    assert "higher" in note


def test_a_pose_that_is_jogged_too_low_gives_no_strike_below_the_base(capsys):
    """The ball is 2 cm over the true table, and so not at half of this box's height."""
    in_process(capsys, *NEW, "--set=box.size=[.08,.08,.12]", "--slide=away", "--pose", TYPED)
    rig = Rig.load("aligned.yaml")
    assert rig.lane.origin[2] == pytest.approx(-0.04, abs=0.001)
    assert Survey(rig).lowest.height - 0.04 > 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([*BARE, QUICK, "--pose", TYPED], "110 mm above the arm's base"),
        ([*NEW, QUICK, "--pose", TYPED, "--set=box.size=[.08,.08,.015]"], "a taller box"),
        ([*NEW, "--pose", "pose.txt"], "cannot read pose.txt"),
        ([*NEW, "--pose", TYPED, "--set=lane.heading=1"], "'lane.heading' comes from the pose"),
        ([*NEW, "--pose", TYPED, "--set=box.sise=1"], "did you mean 'size'"),
        ([*NEW, "--pose", TYPED, "--slide=tool"], "points nowhere"),
        ([*NEW, "--pose", TYPED, "--rig=ur5e"], "either --urdf or --rig"),
        (NEW, "needs --backend ros2_control, or a --pose"),
        (["align", "--rig=ur5e"], "has no servos"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(capsys, tmp_path, arguments, words):
    assert words in in_process(capsys, *arguments, status=2)["error"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("drift", [0, 0.001], ids=["resting", "moving"])
def test_the_pose_is_read_from_joint_states(probe, spawn, drift):
    from rclpy.qos import qos_profile_sensor_data
    from sensor_msgs.msg import JointState

    states = probe.node.create_publisher(JointState, "/cell/joint_states", qos_profile_sensor_data)
    live = ["--backend=ros2_control", "--namespace=cell", "--json"]
    process = spawn([*SIMREAL, *NEW, QUICK, *live], stdout=PIPE)
    angles = np.radians(JOGGED)

    def ended():
        angles[2] += drift
        states.publish(JointState(name=JOINTS[::-1], position=angles[::-1].tolist()))
        return process.poll() is not None

    probe.wait(ended)
    answer = json.loads(process.stdout.read())
    if drift:
        assert "'elbow_joint' is moving on /cell/joint_states" in answer["error"]
    else:
        assert_lane(answer["lane"])
