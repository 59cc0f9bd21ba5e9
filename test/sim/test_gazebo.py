"""The real gz-sim, as the independent check on the slide model and on the whole loop."""

import importlib

import numpy as np
import pytest
from support.commands import in_process, simreal
from support.models import SDF, exported

from simreal_ros import Estimate
from simreal_ros.sim import backends
from simreal_ros.sim.gazebo import engine
from simreal_ros.task import slide
from simreal_ros.task.strike import StrikePlanner

pytestmark = [pytest.mark.gazebo, pytest.mark.usefixtures("gazebo_installed")]


def play(simulation):
    places = []
    while simulation.busy:
        places.append(simulation.step().box[0])
    return np.array(places)


@pytest.mark.parametrize("friction", [0.15, 0.35, 0.6])
def test_the_builtin_slide_matches_gazebos_to_one_percent(rig, friction):
    settings = [f"world.friction={friction}", "world.sensor_noise=0", "world.frame_rate=250"]
    simulation = backends.start("gazebo", "gym", settings)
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
    simulation, swing = backends.start("gazebo", "gym"), StrikePlanner(rig).plan(3.0)
    swing.positions[:, 0] = -0.19  # the carriage draws back, so the head passes over the box
    swing.positions[:, 1] = np.minimum(swing.positions[:, 1], 0.1)
    swing.velocities[:] = 0
    swing.times[:] = np.arange(1, 6) * 0.4
    play(simulation)
    simulation.follow(swing)
    assert np.abs(play(simulation)).max() < 1e-4
    simulation.close()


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
    again = simreal(
        "run", "--backend", "gazebo", "--trials", 5, "--seed", 0, "--out", tmp_path / "b"
    )
    assert again["pushes"] == result["pushes"][:5]

    gaps = in_process(capsys, "diagnose", tmp_path / "a")["gaps"]
    assert [gap["kind"] for gap in gaps[:2]] == ["contact", "actuation"]
    in_process(capsys, "regress", "add", tmp_path / "b", "--cases", tmp_path / "cases")
    trying = ["regress", "run", "--backend", "gazebo", "--cases", tmp_path / "cases", "--junit"]
    assert simreal(*trying, tmp_path / "old.xml", "--policy", "sim_only", status=1)["passed"] == 0
    assert simreal(*trying, tmp_path / "new.xml", "--policy", tmp_path / "b")["failed"] == 0


def test_the_tracker_closes_the_loop_on_gazebos_own_camera(tmp_path):
    options = ["--tracker", "aruco", "--trials", 6, "--seed", 0, "--set", "world.frame_rate=20"]
    options += ["--set", "world.image_size=[960, 300]"]
    result = simreal("run", "--backend", "gazebo", "--rig", "paddle", *options, "--out", tmp_path)
    hits = [push["success"] for push in result["pushes"]]
    assert not hits[0]
    assert sum(hits[3:]) >= 3
    assert result["friction"] == pytest.approx(0.35, rel=0.02)


def test_an_exported_sdf_slides_as_calibrated(tmp_path, capsys):
    (tmp_path / "world.sdf").write_text(SDF)
    estimate = exported(tmp_path, capsys, "world.sdf")
    sim = importlib.import_module(engine.modules()[0])
    vector = importlib.import_module(engine.modules()[1]).Vector3d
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


def test_the_arm_follows_the_box_and_nudges_it_home(tmp_path):
    options = ["--policy", "two_push", "--practice", 10, "--frozen", "--trials", 11, "--seed", 0]
    result = simreal("run", "--backend", "gazebo", *options, "--out", tmp_path)
    assert result["successes"] == 6
    assert any(push["step"] == 2 and push["target"] for push in result["pushes"])
