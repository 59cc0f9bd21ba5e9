"""The real gz-sim, as the independent check on the slide model and on the whole loop."""

import math
import re

import numpy as np
import pytest
from support import gazebo_slides
from support.commands import in_process, run_trials, simreal
from support.models import SDF, exported

from simreal_ros import Estimate, InputError, Rig
from simreal_ros.engines.gazebo import bindings
from simreal_ros.pushing import slide
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.worlds.simulation import start
from simreal_ros.pushing.worlds.world import World

pytestmark = [pytest.mark.gazebo, pytest.mark.usefixtures("gazebo_installed")]


def play(simulation):
    places = []
    while simulation.busy:
        places.append(simulation.step().box[0])
    return np.array(places)


def stop(rig_name, *settings, speed=1.5):
    """Where one strike leaves the box."""
    settings = ["world.sensor_noise=0", *settings]
    simulation = start("gazebo", rig_name, settings)
    play(simulation)
    simulation.follow(StrikePlanner(Rig.load(rig_name, settings)).plan(speed))
    play(simulation)
    box = simulation.step().box
    simulation.close()
    return box


@pytest.mark.parametrize("friction", [0.15, 0.35, 0.6])
def test_the_builtin_slide_matches_gazebos_to_one_percent(rig, friction):
    settings = [f"world.friction={friction}", "world.sensor_noise=0", "world.frame_rate=250"]
    simulation = start("gazebo", "gym", settings)
    for commanded in (2.0, 3.0, 4.0):
        simulation.reset()
        assert np.abs(play(simulation)[1:]).max() < 1e-4
        simulation.follow(StrikePlanner(rig).plan(commanded))
        places = play(simulation)
        # From a frame at which the paddle has let go, the model must foretell the rest.
        free = np.argmax(places > 0.15)
        speed = (places[free + 1] - places[free - 1]) / (2 * simulation.period)
        times = simulation.period * np.arange(len(places) - free)
        expected = slide.travelled(times, speed, friction)
        assert np.abs(places[free:] - places[free] - expected).max() < 0.01 * expected[-1]
    simulation.close()


def test_an_arm_that_stops_short_leaves_the_box_alone(rig):
    simulation, swing = start("gazebo", "gym"), StrikePlanner(rig).plan(3.0)
    swing.positions[:, 0] = -0.19  # the carriage draws back, so the head passes over the box
    swing.positions[:, 1] = np.minimum(swing.positions[:, 1], 0.1)
    swing.velocities[:] = 0
    swing.times[:] = np.arange(1, 6) * 0.4
    play(simulation)
    simulation.follow(swing)
    assert np.abs(play(simulation)).max() < 1e-4
    simulation.close()


@pytest.mark.slow
def test_the_loop_learns_the_gain_and_the_friction_and_hits(tmp_path, capsys):
    result = simreal(
        "run", "--backend", "gazebo", "--trials", 50, "--seed", 0, "--out", tmp_path / "a"
    )
    hits = [push["success"] for push in result["pushes"]]
    assert not hits[0]
    assert np.mean(hits[10:]) >= 0.85
    assert result["friction"] == pytest.approx(0.35, abs=0.005)
    estimate = Estimate.load(result["calibration"])
    assert estimate.gain_at(3.8).high < estimate.gain_at(2.2).low - 0.03
    again = run_trials("--backend", "gazebo", "--trials", 5, "--seed", 0, "--out", tmp_path / "b")
    assert again["pushes"] == result["pushes"][:5]

    gaps = in_process(capsys, "diagnose", tmp_path / "a")["gaps"]
    assert [gap["kind"] for gap in gaps[:2]] == ["contact", "actuation"]
    in_process(capsys, "regress", "add", tmp_path / "b", "--cases", tmp_path / "cases")
    trying = ["regress", "run", "--backend", "gazebo", "--cases", tmp_path / "cases", "--junit"]
    assert simreal(*trying, tmp_path / "old.xml", "--policy", "sim_only", status=1)["passed"] == 0
    assert simreal(*trying, tmp_path / "new.xml", "--policy", tmp_path / "b")["failed"] == 0


@pytest.mark.gazebo_camera
@pytest.mark.slow
def test_the_tracker_closes_the_loop_on_gazebos_own_camera(tmp_path):
    options = ["--tracker", "aruco", "--trials", 6, "--seed", 0, "--set", "world.frame_rate=20"]
    options += ["--set", "world.image_size=[960, 300]"]
    result = run_trials("--backend", "gazebo", "--rig", "paddle", *options, "--out", tmp_path)
    hits = [push["success"] for push in result["pushes"]]
    assert not hits[0]
    assert sum(hits[3:]) >= 3
    assert result["friction"] == pytest.approx(0.35, rel=0.02)


def test_an_exported_sdf_slides_as_calibrated(tmp_path, capsys):
    (tmp_path / "world.sdf").write_text(SDF)
    estimate = exported(tmp_path, capsys, "world.sdf")
    sim, maths = bindings.load()
    vector = maths.Vector3d
    track = []

    def step(info, ecm):
        model = sim.Model(sim.World(sim.world_entity(ecm)).model_by_name(ecm, "box"))
        link = sim.Link(model.link_by_name(ecm, "body"))
        link.enable_velocity_checks(ecm, True)
        if info.iterations == 100:  # 2.5 m/s to a kilogram, in one step
            link.add_world_force(ecm, vector(2500, 0, 0))
        track.append(link.world_pose(ecm).x())

    fixture = sim.TestFixture(str(tmp_path / "world_calibrated.sdf"))
    fixture.on_pre_update(step)
    fixture.finalize()
    fixture.server().run(True, 1500, False)
    assert track[-1] == pytest.approx(estimate.predict(2.5).mean, rel=0.03)


@pytest.mark.slow
def test_the_arm_follows_the_box_and_nudges_it_home(tmp_path):
    options = ["--policy", "two_push", "--practice", 10, "--frozen", "--trials", 11, "--seed", 0]
    result = run_trials("--backend", "gazebo", *options, "--out", tmp_path)
    assert result["successes"] == 6
    assert any(push["step"] == 2 and push["target"] for push in result["pushes"])


@pytest.mark.parametrize("world", [World(0.35), World(0.15, tilt=(0.02, -0.03))])
def test_a_slide_follows_coulombs_law_in_every_direction_and_with_spin(world):
    rig = Rig.load("paddle")
    kicks = [(1.5, math.radians(angle), spin) for spin in (0, 15) for angle in (0, 20, 45)]
    for kick, found in zip(kicks, gazebo_slides.in_gazebo(rig, world, kicks), strict=True):
        expected = gazebo_slides.by_coulomb(rig, world, *kick)
        assert math.dist(found[:2], expected[:2]) < 0.01 * math.hypot(*expected[:2])
        assert found[2] == pytest.approx(expected[2], rel=0.03, abs=0.02)


def test_the_box_veers_right_on_a_lane_that_is_turned_left():
    """The polished head pushes along the box's face's normal, which it turns by up to 0.1 rad."""
    box = stop("gym", "world.heading=0.1", speed=2.5)
    assert -0.1 < math.atan2(box.y, box.x) < -0.02


@pytest.mark.parametrize(
    ("setting", "turn"),
    [("shift=[0, 0.01, 0]", 1), ("mass_offset=0.01", 1), ("mass_offset=-0.01", -1)],
)
def test_a_blow_beside_the_centre_of_mass_spins_the_box(setting, turn):
    assert 0.3 < turn * stop("paddle", f"world.{setting}", speed=0.8).yaw < 3


def test_the_box_is_placed_by_hand():
    rig, simulation = Rig.load("paddle"), start("gazebo", "paddle")
    simulation.scene.reset(placed := PlanarPose(0.004, -0.003, 0.05))
    play(simulation)
    assert simulation.step().box == pytest.approx(placed, abs=1e-4)
    assert simulation.step().positions == pytest.approx(StrikePlanner(rig).home, abs=1e-3)
    simulation.close()


def test_a_wrong_zero_moves_the_arm_and_the_encoder_does_not_show_it():
    settings = ["world.joint_zeros={swing: -0.2}", "world.frame_rate=250"]
    rig, simulation = Rig.load("paddle"), start("gazebo", "paddle", settings)
    play(simulation)
    assert simulation.step().positions == pytest.approx(StrikePlanner(rig).home, abs=1e-3)
    simulation.follow(StrikePlanner(rig).plan(3.0))
    while (frame := simulation.step()).box.x < 1e-3 and simulation.busy:
        pass
    simulation.close()
    assert frame.positions[0] == pytest.approx(0.2, abs=0.04)


def test_the_tips_friction_is_the_worlds_unless_the_urdf_states_it(tmp_path):
    with pytest.raises(InputError, match=r"'world.tip_friction' contradicts the URDF"):
        start("gazebo", "paddle", ["world.tip_friction=0.8"])
    bare = re.sub(r"<gazebo.*?</gazebo>", "", Rig.load("paddle").urdf, flags=re.DOTALL)
    (tmp_path / "arm.urdf").write_text(bare.replace("<collision>", '<collision name="head">'))
    own = f"arm.urdf={tmp_path / 'arm.urdf'}"
    polished, rough = (stop("paddle", own, f"world.tip_friction={value}") for value in (0, 0.8))
    assert polished == pytest.approx(stop("paddle"), abs=1e-3)
    assert rough.y > polished.y + 0.001  # the swing's arc drags the rear face to the left
    assert rough.yaw < polished.yaw - 0.03


@pytest.mark.parametrize(
    "setting", ["supply=5", "restitution=0.5", "stamp_offset=0.1", "drag=1", "tilt=[0.2, 0.2]"]
)
def test_what_gazebo_cannot_play_is_refused_by_name(setting):
    with pytest.raises(InputError, match=f"'world.{setting.split('=')[0]}' "):
        start("gazebo", "gym", [f"world.{setting}"])


@pytest.mark.slow
def test_the_so101_reports_the_true_friction(tmp_path):
    options = ["--rig", "so101", "--trials", 8, "--seed", 0, "--out", tmp_path]
    estimate = Estimate.load(run_trials("--backend", "gazebo", *options)["calibration"])
    assert not estimate.effective
    assert estimate.friction.mean == pytest.approx(0.35, rel=0.03)
