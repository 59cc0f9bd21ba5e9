"""Models in the real gz-sim, against Coulomb's law and against recordings that MuJoCo made."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import altered, rigs

from simreal_ros import InputError, identify, validate
from simreal_ros.engines import model_files
from simreal_ros.engines.catalog import open_model
from simreal_ros.engines.gazebo import bindings
from simreal_ros.engines.simulator import BodyState, Episode, JointState, Rollout

pytestmark = [pytest.mark.gazebo, pytest.mark.usefixtures("gazebo_installed")]

WORLD = """<!-- gz sim --verbose -->
<sdf version="1.9"><world name="w">
  <physics name="p" type="ignored"><max_step_size>0.004</max_step_size></physics>
  <model name="ground"><static>true</static><link name="l"><collision name="c">
    <geometry><plane><normal>0 0 1</normal><size>9 9</size></plane></geometry>
  </collision></link></model>
  <model name="desk"><static>true</static><pose>0 0 0.2 0 0 0</pose><link name="l"><collision name="c">
    <geometry><box><size>2 2 0.4</size></box></geometry>
    <surface><friction><ode><mu>0.15</mu><mu2>0.15</mu2></ode></friction></surface>
  </collision></link></model>
  <include><uri>parts/box.urdf</uri><pose>0 0 0.42 0 0 0</pose></include>
</world></sdf>
"""
BULLET = (
    '<plugin filename="gz-sim-physics-system" name="gz::sim::systems::Physics"><engine>'
    "<filename>gz-physics-bullet-featherstone-plugin</filename></engine></plugin></world>"
)
CONTROLLED = altered.SERVO_URDF.replace("<limit", '<dynamics damping="0.3"/><limit').replace(
    "</robot>",
    '<gazebo><plugin filename="gz-sim-joint-position-controller-system" '
    'name="gz::sim::systems::JointPositionController"><joint_name>elbow</joint_name>'
    "<p_gain>10</p_gain><i_gain>0</i_gain><d_gain>0</d_gain></plugin></gazebo></robot>",
)


def world(folder, text=WORLD):
    (folder / "parts").mkdir()
    (folder / "parts/box.urdf").write_text(altered.BOX_URDF)
    (folder / "world.sdf").write_text(text)
    return folder / "world.sdf"


def thrown(speed):
    start = BodyState(np.array([0, 0, 0.42]), np.eye(4)[3], np.array([speed, 0, 0]), np.zeros(3))
    return Episode(0, np.array([0, 0.8]), {"box": start}, {}, Rollout())


@pytest.mark.slow
def test_the_friction_of_an_included_box_on_a_slippery_desk_is_found_and_written(tmp_path):
    times, rows = np.arange(0, 0.4, 0.01), []
    for trial, speed in enumerate([0.7, 0.8, 0.9, 1.0]):
        slid = np.minimum(times, speed / (0.3 * 9.8))
        rows.append(
            np.c_[0 * times + trial, times, speed * slid - 0.3 * 9.8 * slid**2 / 2, 0 * times]
        )
    source = altered.write(tmp_path / "slides.csv", "trial,t,x,y", rows)
    found = identify(world(tmp_path), source, fit=["friction"])
    (friction,) = found.parameters
    assert (friction.start, friction.mean) == (0.15, pytest.approx(0.3, rel=0.03))
    file = found.save(tmp_path / "out")
    (tmp_path / "parts/box.urdf").unlink()
    assert validate(file, source).error["position"] < 0.002 < 0.02 < found.before.error["position"]


def test_bullet_gets_the_friction_whose_product_is_right(tmp_path):
    box = (
        '<model name="box"><pose>0 0 0.42 0 0 0</pose><link name="l"><collision name="c">'
        "<geometry><box><size>0.1 0.1 0.04</size></box></geometry></collision></link></model>"
    )
    text = WORLD[: WORLD.index("<include>")] + box + BULLET + "</sdf>"
    model = open_model(world(tmp_path, text.replace("0.004", "0.001")))
    (track,) = model.rollout({"box.friction": 0.3}, [thrown(1.0)])
    assert track.bodies["box"][-1, 0] == pytest.approx(1 / (2 * 0.3 * 9.8), rel=0.05)


def link(name, x):
    """A kilogram whose centre is 5 cm from its origin, and which spins steadily about any axis."""
    return (
        f'<link name="{name}"><pose>{x} 0 0 0 0 0</pose><inertial><pose>0.05 0 0 0.3 0.2 0</pose>'
        "<inertia><ixx>0.002</ixx><iyy>0.002</iyy><izz>0.002</izz></inertia></inertial></link>"
    )


def flights(folder, body, engine, starts):
    model = f'<model name="box"><pose>0 0 1 0 0 0</pose>{body}</model>'
    text = WORLD[: WORLD.index("<include>")] + model + engine + "</sdf>"
    opened = open_model(world(folder, text.replace("0.004", "0.001")))
    joints = dict.fromkeys(opened.joints, JointState(0.0, 0.0, None))
    episodes = [Episode(0, np.array([0, 0.2]), {"box": one}, joints, Rollout()) for one in starts]
    return [track.bodies["box"] for track in opened.rollout({}, episodes)]


TURN = Rotation.from_rotvec([0.4, -0.7, 1])
HINGED = link("l", 0) + link("m", 0.2)
HINGED += '<joint name="j" type="revolute"><parent>l</parent><child>m</child><axis><xyz>0 0 1</xyz></axis></joint>'


def aloft(velocity, spin):
    return BodyState(np.array([0, 0, 2.0]), TURN.as_quat(), np.array(velocity), np.array(spin))


@pytest.mark.parametrize(
    ("body", "engine", "centre", "spin"),
    [
        (link("l", 0), "</world>", 0.05, [5.0, -12, 8]),
        (link("l", 0), BULLET, 0.05, [5.0, -12, 8]),
        (HINGED, "</world>", 0.15, [0, 9.0, 0]),
    ],
    ids=["dart", "bullet", "two links"],
)
def test_a_thrown_body_flies_as_newton_says_whatever_flew_before(
    tmp_path, body, engine, centre, spin
):
    starts = [aloft([1.0, -2, 3], spin), aloft([0.0, 0, 0], [0.0, 0, 0])]
    for start, (first, last) in zip(starts, flights(tmp_path, body, engine, starts), strict=True):
        turned, lever = TURN * Rotation.from_rotvec(0.2 * start.angular_velocity), [centre, 0, 0]
        velocity = start.velocity + TURN.apply(np.cross(start.angular_velocity, lever))
        fallen = start.position + TURN.apply(lever) + 0.2 * velocity - [0, 0, 9.8 * 0.2**2 / 2]
        assert first == pytest.approx([*start.position, *start.orientation])
        assert last[:3] == pytest.approx(fallen - turned.apply(lever), abs=0.003)
        assert (turned.inv() * Rotation.from_quat(last[3:])).magnitude() < 0.005


def test_several_links_in_bullet_are_thrown_rightly_or_on_harmonic_refused(tmp_path):
    starts = [aloft([1.0, 0, 0], [0.0, 0, 0])]
    if bindings.release() is bindings.HARMONIC:
        with pytest.raises(InputError, match=r"Harmonic cannot give 'box' the velocity .* DART"):
            flights(tmp_path, HINGED, BULLET, starts)
    else:
        (poses,) = flights(tmp_path, HINGED, BULLET, starts)
        assert poses[-1, :3] == pytest.approx([0.2, 0, 1.804], abs=0.003)


def test_a_rollout_that_kills_gazebo_spoils_no_other(tmp_path):
    first, broken, last = open_model(world(tmp_path)).rollout(
        {}, [thrown(0.5), thrown(np.nan), thrown(0.5)]
    )
    assert broken is None or np.isfinite(broken.bodies["box"]).all()
    for track in (first, last):
        assert track.bodies["box"][-1, 0] == pytest.approx(0.25 / (2 * 0.15 * 9.8), rel=0.03)


def test_a_urdfs_controller_follows_as_mujocos_servo_does(tmp_path):
    truth = {"gain": 6, "damping": 0.45, "dry_friction": 0, "delay": 0.02}
    source = altered.sweeps(tmp_path / "r.csv", truth, trials=2, scatter=0, noise=0, seconds=1)
    (file := tmp_path / "arm.urdf").write_text(CONTROLLED)
    values = {"elbow.gain": 6, "elbow.damping": 0.45, "delay": 0.02}
    corrected = model_files.lay_out(open_model(file).copy(values, tmp_path / "out"))
    assert (
        validate(corrected, source).error["joints"]
        < 0.004
        < 0.03
        < validate(file, source).error["joints"]
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("parts/box.urdf", "parts/gone.urdf", "gone.urdf"), ("</sdf>", "", "XML")],
)
def test_a_world_that_does_not_load_gets_gazebos_own_message(tmp_path, old, new, message):
    with pytest.raises(InputError, match=f"Gazebo cannot load .*world.sdf: .*{message}"):
        open_model(world(tmp_path, WORLD.replace(old, new)))


@pytest.mark.parametrize(("folder", "degrees"), [("urdf_torque", 0.6), ("passive_urdf", 1.5)])
def test_a_urdfs_joints_take_torques_or_swing_as_in_mujoco(faults, folder, degrees):
    found = validate(faults / folder / "robot.urdf", faults / folder / "log.csv", engine="gazebo")
    assert np.degrees(found.error["joints"]) < degrees


def test_a_mimic_follows_its_leader_unless_it_would_have_to_load_it(faults, tmp_path):
    urdf, log = faults / "mimic/robot.urdf", faults / "mimic/log.csv"
    errors = validate(urdf, log, engine="gazebo").by_part
    assert errors["elbow"]["joints"] == pytest.approx(errors["shoulder"]["joints"], rel=0.02)
    with pytest.raises(InputError, match=r"'elbow' mimics 'shoulder'.*--engine mujoco"):
        validate(urdf, faults / "passive_urdf/log.csv", engine="gazebo")


def test_a_urdfs_joint_takes_velocities(tmp_path):
    times = np.arange(0, 1, 0.01)
    rows = np.c_[times, np.sin(3 * times), 3 * np.cos(3 * (times + 0.005))]
    source = altered.write(tmp_path / "r.csv", "t,elbow.position,elbow.command", [rows])
    (file := tmp_path / "arm.urdf").write_text(rigs.pendulum_urdf(["position", "velocity"]))
    assert validate(file, source, engine="gazebo").error["joints"] < 0.005


def test_a_loose_arm_of_which_only_joints_were_logged_is_refused(tmp_path):
    file = world(tmp_path)
    (tmp_path / "parts/box.urdf").write_text(altered.SERVO_URDF)
    truth = {"gain": 6, "damping": 0.45, "dry_friction": 0, "delay": 0}
    with pytest.raises(InputError, match=r"nothing holds 'arm'.*fixed joint"):
        validate(file, altered.sweeps(tmp_path / "r.csv", truth, trials=1))


def test_a_time_step_of_zero_is_refused(tmp_path):
    with pytest.raises(InputError, match="time step of 0 s"):
        open_model(world(tmp_path, WORLD.replace("0.004", "0")))
