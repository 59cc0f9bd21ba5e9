"""What `simreal rig` refuses, and what a real backend checks before the arm moves."""

import re
from xml.etree.ElementTree import SubElement

import cv2
import numpy as np
import pytest
from support import ROOT
from support.commands import in_process
from support.ur5e import FAST, JOINTS, altered_urdf, rig_with, without

from simreal_ros import InputError, Rig
from simreal_ros.cli.main import main
from simreal_ros.pushing.planning import preflight
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.worlds.mujoco.physics import Physics
from simreal_ros.pushing.worlds.world import World

STRAIGHT = "arm.steering=0"  # a thirteenth of the strikes
HARSH = "arm.swing={shoulder_pan_joint: 2000, shoulder_lift_joint: 2000, elbow_joint: 2000}"
# The other solution for the same tip: the elbow points down.
ELBOW_DOWN = dict(zip(JOINTS, [-0.2065, 0.679, -1.6975, -0.552, -1.5708, -0.2065], strict=True))


def refusal(capsys, folder, *settings):
    return in_process(capsys, "rig", rig_with(folder, STRAIGHT, *settings), status=2)["error"]


def notes(capsys, rig):
    assert main(["rig", str(rig)]) == 0
    return capsys.readouterr().err


def test_an_elbow_below_the_table_is_refused(capsys, tmp_path):
    error = refusal(capsys, tmp_path, f"arm.contact_pose={ELBOW_DOWN}")
    assert re.search(r"'upper_arm_link' comes 1[67]\.\d cm below the table", error)


def test_an_elbow_without_shapes_is_refused_by_its_origin(tmp_path):
    file = altered_urdf(tmp_path, without("collision"))
    rig = Rig.load("ur5e", [STRAIGHT, f"arm.urdf={file}", f"arm.contact_pose={ELBOW_DOWN}"])
    with pytest.raises(InputError, match=r"'forearm_link' comes 10\.\d cm below the table"):
        preflight.check_for_real_arm(rig)


def test_a_swing_that_dips_is_refused_although_its_contact_pose_is_clear(capsys, tmp_path):
    pose = dict(zip(JOINTS, [-0.2065, -0.9276, 1.6975, -2.3407, -1.5708, 1.364], strict=True))
    away = "lane.origin=[0.69, 0.0, 0.0]", "lane.heading=0", f"arm.contact_pose={pose}"
    slow = f"arm.swing={dict.fromkeys(JOINTS[:3], 5)}"  # so the run-up is long
    error = refusal(capsys, tmp_path, *away, slow, "speeds.max=1.1")
    assert "the strike at 1.1 m/s takes the link 'simreal_striker'" in error
    assert "in its wind-up" in error


def test_the_lowest_height_is_where_mujoco_finds_the_table():
    rig = Rig.load("ur5e", FAST)
    survey = preflight.Survey(rig)
    height, _, strike, time = survey.lowest
    assert height < survey.clearance_at_contact - 0.001
    for margin, touches in ((-0.0005, False), (0.0005, True)):
        physics = Physics(rig, World(0.35, shift=[0, 0, height + margin]))
        physics.put_arm(strike.motion.sample(time)[0])
        physics.advance(1)
        assert bool(physics.table_touches) is touches


def test_too_much_acceleration_is_refused_with_a_swing_that_passes(capsys, tmp_path):
    error = refusal(capsys, tmp_path, HARSH)
    assert re.search(r"needs \d+.* N m of the joint '\w+', above its effort limit", error)
    advised = Rig.load("ur5e", [STRAIGHT, f"arm.swing={error.rpartition(' to ')[2]}"])
    assert 0.7 < preflight.Survey(advised).heaviest.load < 0.9


def test_a_tool_that_the_arm_cannot_hold_is_named_as_the_cause(capsys, tmp_path):
    assert "weight alone" in refusal(capsys, tmp_path, "arm.striker.mass=20")


def test_a_tip_without_a_collision_shape_is_refused(capsys, tmp_path):
    file = altered_urdf(tmp_path, without("collision", "wrist_3_link"))
    rig = rig_with(tmp_path, STRAIGHT, f"arm.urdf={file}")
    rig.write_text(re.sub(r"  striker: .*\n", "", rig.read_text()))
    assert "'tool0' has no collision shape" in in_process(capsys, "rig", rig, status=2)["error"]


def test_a_tip_in_front_of_its_shape_is_refused(capsys, tmp_path):
    assert "stops 20 mm short" in refusal(capsys, tmp_path, "arm.contact_point=[-0.03, 0, 0.11]")


def test_links_without_inertia_are_refused_together_with_other_faults(capsys, tmp_path):
    file = altered_urdf(tmp_path, without("inertial", "forearm_link", "wrist_1_link"))
    error = refusal(capsys, tmp_path, f"arm.urdf={file}", HARSH, "arm.contact_point=[-0.03,0,0.11]")
    assert "no mass and inertia for forearm_link, wrist_1_link," in error
    assert "effort limit" in error
    assert "no collision shape" in error


def test_a_missing_mesh_is_refused_here_and_before_a_run(capsys, tmp_path):
    def change(robot):
        collision = SubElement(robot.find("link[@name='forearm_link']"), "collision")
        SubElement(SubElement(collision, "geometry"), "mesh", filename="package://nowhere/a.stl")

    setting = f"arm.urdf={altered_urdf(tmp_path, change)}"
    assert "no ROS package 'nowhere'" in refusal(capsys, tmp_path, setting)
    with pytest.raises(InputError, match="forearm_link cannot be checked against the table"):
        preflight.check_for_real_arm(Rig.load("ur5e", [STRAIGHT, setting]))


def test_what_was_not_checked_is_said(capsys, tmp_path):
    def change(robot):
        without("collision", "forearm_link")(robot)
        robot.find("joint[@name='elbow_joint']/limit").set("effort", "0")

    settings = STRAIGHT, f"arm.urdf={altered_urdf(tmp_path, change)}", "targets.max=0.75"
    said = notes(capsys, rig_with(tmp_path, *settings))
    assert "forearm_link cannot be checked against the table, so a real arm refuses" in said
    assert "the torques of elbow_joint were not checked" in said
    assert "slides the box only 0.37 m" in said


@pytest.mark.parametrize("file", ["released/0.2.0/rig.yaml", "support/so101_0.2.0.yaml"])
def test_the_rigs_of_the_last_release_pass(capsys, file):
    assert "mm over the table" in notes(capsys, ROOT / "test" / file)


def test_the_surveyed_strikes_stand_for_those_between_them():
    rig, rng = Rig.load("ur5e", FAST), np.random.default_rng(0)
    survey, planner = preflight.Survey(rig), StrikePlanner(rig)
    action, box, _ = survey.strikes[0]
    for turn, side, along, across in rng.uniform(-1, 1, (30, 4)):
        between = action._replace(speed=rng.uniform(0.3, 1.6), heading=0.2 * turn, offset=side / 40)
        place = box._replace(x=0.015 * along, y=0.015 * across)
        motion = planner.plan_action(between, place)
        heights = rig.links.heights(motion.sample(motion.dense_times())[0])
        assert heights.min() > survey.lowest.height - 1e-4


def test_a_refused_swing_is_drawn_too_and_no_picture_is_overwritten(capsys, tmp_path):
    picture, rig = tmp_path / "swing.png", rig_with(tmp_path, STRAIGHT, HARSH)
    in_process(capsys, "rig", rig, "--picture", picture, status=2)
    blue, green, red = cv2.imread(str(picture)).astype(int).T
    assert ((red > 150) & (green < 90) & (blue < 90)).sum() > 500  # the torque's curve
    again = in_process(capsys, "rig", rig, "--picture", picture, status=2)
    assert "already exists" in again["error"]
