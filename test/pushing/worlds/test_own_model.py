"""Runs in a model of the user's own, and their replay with the arm striking the box."""

import mujoco
import numpy as np
import pytest
from support import ROOT, altered
from support.commands import in_process, run_trials

from simreal_ros import InputError, Rig, identify, validate
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.worlds.simulation import start

DESK = """<mujoco>
  <option cone="elliptic" timestep="0.001"/>
  <default><geom friction="0.45"/></default>
  <worldbody>
    <geom type="box" size="4 1 0.35" pos="3 1 0.35"/>
    <body name="carton" pos="0.3 1 0.73"><freejoint/><geom type="box" size="0.05 0.05 0.02" mass="0.2"/></body>
  </worldbody>
</mujoco>"""
SDF_DESK = """<sdf version="1.9"><world name="w">
  <model name="desk"><static>true</static><pose>3 1 0.35 0 0 0</pose><link name="l"><collision name="c">
    <geometry><box><size>8 2 0.7</size></box></geometry>
    <surface><friction><ode><mu>0.45</mu><mu2>0.45</mu2></ode></friction></surface>
  </collision></link></model>
  <include><uri>box.urdf</uri><name>carton</name><pose>0.3 1 0.72 0 0 0</pose></include>
</world></sdf>"""


def cell(folder, friction):
    """The bundled gym's arm with position servos, and a box on its mark."""
    spec = mujoco.MjSpec.from_file(str(ROOT / "urdf/gym.urdf"))
    spec.option.cone, spec.option.timestep = mujoco.mjtCone.mjCONE_ELLIPTIC, 0.001
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for joint in spec.joints:
        joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE
        servo = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=1e5, kv=500)
    for paddle in spec.geoms:
        paddle.priority, paddle.solref = 1, [0.003, 1]
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    box = spec.worldbody.add_body(name="box", pos=[0.07, 0, 0.02])
    box.add_freejoint()
    box.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[0.05, 0.05, 0.02], mass=0.2)
    for geom in spec.geoms:
        geom.friction[0] = friction
    spec.compile()
    (file := folder / f"cell_{friction}.xml").write_text(spec.to_xml())
    return file


def friction_of_a_strike(backend, file):
    """From how the box slows down."""
    simulation = start(backend, "gym", [f"world.model={file}", "world.sensor_noise=0"])
    while simulation.busy:
        assert np.hypot(*simulation.step().box[:2]) < 1e-3
    simulation.follow(StrikePlanner(Rig.load("gym")).plan(2.5))
    places = []
    while simulation.busy:
        places.append(simulation.step().box.x)
    simulation.close()
    speeds = np.diff(places) / simulation.period
    sliding = speeds[speeds.argmax() + 2 :]
    assert 2 < speeds.max() < 4
    sliding = sliding[sliding > 0.2]
    return -np.polyfit(np.arange(len(sliding)) * simulation.period, sliding, 1)[0] / 9.81


def test_the_rigs_arm_strikes_a_box_on_the_users_desk(tmp_path):
    (file := tmp_path / "desk.xml").write_text(DESK)
    assert friction_of_a_strike("mujoco", file) == pytest.approx(0.45, rel=0.06)


def test_the_users_arm_strikes_the_rigs_box():
    assert friction_of_a_strike("mujoco", ROOT / "urdf/gym.urdf") == pytest.approx(0.35, rel=0.06)


@pytest.mark.gazebo
def test_the_rigs_arm_strikes_a_box_in_the_users_gazebo_world(tmp_path, gazebo_installed):
    (tmp_path / "box.urdf").write_text(altered.BOX_URDF)
    (file := tmp_path / "desk.sdf").write_text(SDF_DESK)
    assert friction_of_a_strike("gazebo", file) == pytest.approx(0.45, rel=0.03)


@pytest.mark.slow
def test_a_run_in_a_model_is_replayed_by_it_and_corrects_another(tmp_path):
    real, believed, run = cell(tmp_path, 0.45), cell(tmp_path, 0.25), tmp_path / "run"
    options = ["--trials", 4, "--seed", 1, "--set", "world.sensor_noise=0", "--out", run]
    answer = run_trials("--backend", "mujoco", "--model", real, *options)
    assert answer["friction"] == pytest.approx(0.45, rel=0.06)
    replayed = validate(real, run)
    assert set(replayed.by_part) == {"box", "carriage", "swing"}
    assert replayed.error["position"] < validate(believed, run).error["position"] / 4
    found = identify(believed, run, fit=["box.friction"])
    assert found.parameters[0].mean == pytest.approx(0.45, rel=0.06)
    (file := tmp_path / "desk.xml").write_text(DESK)
    slides = validate(file, run)
    assert "from its launch" in " ".join(slides.notes)
    assert slides.error["position"] < 0.05
    # The struck box hops, which the run's flat poses do not show.
    file.write_text(DESK.replace("0.45", "0.25"))
    assert identify(file, run, fit="friction").parameters[0].mean == pytest.approx(0.45, rel=0.04)


@pytest.mark.parametrize(
    ("text", "setting", "message"),
    [
        (DESK.replace("0.05 0.05", "0.1 0.05"), "world.jitter=0", r"box.size=\[0.2,0.1,0.04\]"),
        (DESK, "world.tilt=0.01", "change the model instead"),
        (altered.SERVO, "world.jitter=0", "lacks the joints carriage, swing"),
        (SDF_DESK, "world.jitter=0", "needs the gazebo backend"),
    ],
    ids=range(4),
)
def test_a_model_that_cannot_be_the_rigs_world_is_refused(tmp_path, text, setting, message):
    (file := tmp_path / "model.xml").write_text(text)
    with pytest.raises(InputError, match=message):
        start("mujoco", "gym", [f"world.model={file}", setting])


@pytest.mark.parametrize(
    "line", ["run --model m.xml", "run --set world.model=m.xml", "study --set world.model=m.xml"]
)
def test_what_cannot_play_a_model_never_ignores_it(capsys, line):
    assert "mujoco" in in_process(capsys, *line.split(), status=2)["error"]
