"""A model is rolled out as it is meant. The logs come from plain MuJoCo, without noise."""

import mujoco
import numpy as np
import pytest
from support import rigs

from simreal_ros import InputError, validate
from simreal_ros.data.recording import Interface, JointSeries, Recording, Signal, Trial
from simreal_ros.engines import model_files
from simreal_ros.engines.catalog import open_model

EXACT = 3e-4  # rad or m


@pytest.mark.parametrize(
    ("model", "log", "degrees", "note"),
    [
        ("floating/true_floating.xml", "log.csv", 0.03, "clamped"),
        ("keyframe/true.xml", "log.csv", 0.03, "'elbow' 2.2 rad, as in the keyframe 'home'"),
        ("tendon/true.xml", "open.csv", 0.03, ""),
        ("tendon/true.xml", "log.csv", 0.03, ""),
        ("mimic/robot.urdf", "leader.csv", 4.28, "'elbow' as a mimic of 'shoulder'"),
        ("mimic/robot.urdf", "log.csv", 4.29, ""),
        ("mimic/true.xml", "log.csv", 0.03, ""),
        ("urdf_torque/robot.urdf", "log.csv", 0.03, "takes efforts"),
        ("passive_urdf/robot.urdf", "log.csv", 0.18, "passive"),
        ("intvelocity/true.xml", "log.csv", 0.01, ""),
        ("files/plain.urdf", "clean.csv", 3.49, ""),
        ("files/mesh.urdf", "clean.csv", 3.49, "Source the workspace"),
    ],
)
def test_each_flawed_log_gives_its_right_error(faults, model, log, degrees, note):
    found = validate(faults / model, (faults / model).with_name(log), engine="mujoco")
    assert np.degrees(found.error["joints"]) < degrees + 0.02
    assert all(
        error < 1e-4 for n, one in found.by_part.items() if "finger" in n for error in one.values()
    )
    assert note in " ".join(found.notes)


def wave(times):
    return 0.5 * np.sin(3 * np.maximum(times - 0.3, 0)) ** 3


def gap(tmp_path, text, controls, commands, logged, truth=None):
    """The largest error of a model on a log that ``truth``, or else the model itself, made."""
    log = rigs.log(tmp_path / "log.csv", truth or text, controls, commands, logged)
    (tmp_path / "model.xml").write_text(text)
    found = validate(tmp_path / "model.xml", log, engine="mujoco")
    return max(one["joints"] for one in found.by_part.values()), " ".join(found.notes)


FIXED = '<fixed name="{}"><joint joint="b" coef="{}"/><joint joint="c" coef="{}"/></fixed>'
TENDON = f"<tendon>{FIXED.format('t', 2, 1)}</tendon>"
LIFT = '<position joint="a" kp="900"/>'
TIED = '<equality><joint joint1="c" joint2="b" polycoef="0.1 -0.5 0 0 0"/></equality>'


@pytest.mark.parametrize(
    ("actuators", "more", "controls", "commands", "logged"),
    [
        (
            '<general tendon="t" biastype="affine" gainprm="0.5" biasprm="0 -5 -0.1"/>',
            TENDON + TIED,
            lambda u: [10 * (1.5 * u + 0.1)],
            {"c": lambda u: 0.1 - 0.5 * u},
            "abc",
        ),
        (
            '<position tendon="t" kp="3"/><position tendon="s" kp="4" gear="2"/>',
            f"<tendon>{FIXED.format('t', 2, -1)}{FIXED.format('s', 1, 1)}</tendon>",
            lambda u: [2 * u - u**2, 2 * (u + u**2)],
            {"b": lambda u: u, "c": lambda u: u**2},
            "abc",
        ),
        ('<position joint="b" kp="9"/>', TIED, lambda u: [u], {"b": lambda u: u}, "ab"),
        ('<position joint="b" kp="9"/>', TIED, lambda u: [u], {"c": lambda u: 0.1 - u / 2}, "ac"),
        (
            '<velocity joint="b" kv="1" gear="3"/>'
            '<intvelocity joint="c" kp="2" gear="2" actrange="-9 9"/>',
            "",
            lambda u: [3 * u, -2 * u],
            {"b": lambda u: u, "c": lambda u: -u},
            "abc",
        ),
    ],
    ids=["a tendon", "a differential", "a leader", "a follower", "geared velocity servos"],
)
def test_commands_in_a_joints_own_units_reach_it(
    tmp_path, actuators, more, controls, commands, logged
):
    error, _ = gap(
        tmp_path,
        rigs.gantry(LIFT + actuators, more),
        lambda t: [wave(t) / 10, *controls(wave(t))],
        {"a": lambda t: wave(t) / 10} | {n: lambda t, f=f: f(wave(t)) for n, f in commands.items()},
        logged,
    )
    assert error < 4 * EXACT


SERVOS = LIFT + '<position joint="b" kp="9"/>'
SWEPT = {"a": lambda t: wave(t) / 10, "b": wave}


def swept(t):
    return [wave(t) / 10, wave(t)]


@pytest.mark.parametrize("last", ['<position joint="c" kp="2"/>', '<motor joint="c"/>'])
def test_an_unlogged_joint_stands_as_in_the_nearest_keyframe(tmp_path, last):
    keys = '<keyframe><key name="up" qpos="0 2 0"/><key name="tucked" qpos="0 0 2"/></keyframe>'
    stiff = "motor" in last
    truth = rigs.gantry(SERVOS + f'<position joint="c" kp="{3000 if stiff else 2}"/>')
    text = rigs.gantry(SERVOS + last, keys)
    error, notes = gap(tmp_path, text, lambda t: [*swept(t), 2], SWEPT, "ab", truth)
    assert error < EXACT
    assert "'c' 2 rad, as in the keyframe 'tucked'" in notes
    assert ("clamped" in notes) == stiff


def test_a_closed_loop_starts_closed(tmp_path):
    text = """<mujoco><option integrator="implicitfast"/><default>
    <joint axis="0 1 0" damping="0.05"/><geom size="0.01" contype="0" conaffinity="0" mass="0.2"/>
    </default><worldbody><body><joint name="crank"/><geom type="capsule" fromto="0 0 0 0 0 -.2"/>
     <body pos="0 0 -.2"><joint name="knee"/><geom type="capsule" fromto="0 0 0 .3 0 0"/>
      <body name="rocker" pos=".3 0 0">
      <joint name="hip"/><geom type="capsule" fromto="0 0 0 0 0 .2"/></body>
    </body></body></worldbody><equality><connect body1="rocker" anchor="0 0 .2"/></equality>
    <actuator><position joint="crank" kp="8"/></actuator></mujoco>"""
    command = {"crank": lambda t: 0.7 + wave(t)}
    assert gap(tmp_path, text, lambda t: [0.7 + wave(t)], command, ["crank"])[0] < 3 * EXACT


FLOATING = rigs.gantry(SERVOS + '<position joint="c" kp="2"/>', base="<freejoint/>").replace(
    "<worldbody>", '<worldbody><geom type="plane" size="1 1 1" pos="0 0 .95"/>'
)


def test_a_free_base_is_clamped_clear_of_the_floor_and_stays_free_in_the_copy(tmp_path):
    truth = rigs.gantry(SERVOS + '<position joint="c" kp="2"/>')
    assert gap(tmp_path, FLOATING, lambda t: [*swept(t), 0], SWEPT, "ab", truth)[0] < EXACT
    held = open_model(tmp_path / "model.xml").for_recording(still("b"))
    file = model_files.lay_out(held.copy({"b.damping": 0.5}, tmp_path / "out"))
    hinge = 'name="b" axis="0 1 0"'
    assert file.read_text() == FLOATING.replace(hinge, f'{hinge} damping="0.5"')


def still(*joints, **series):
    zeros = Signal(np.arange(9.0), np.zeros(9))
    return Recording([Trial(0, joints={name: JointSeries(zeros, **series) for name in joints})])


def test_a_base_whose_imu_turns_is_not_taken_for_clamped(tmp_path):
    (tmp_path / "m.xml").write_text(FLOATING)
    recording = still("b")
    recording.trials[0].channels["imu.wy"] = Signal(np.arange(9.0), np.sin(np.arange(9)))
    with pytest.raises(InputError, match=r"IMU turns at 0\.\d+ rad/s"):
        open_model(tmp_path / "m.xml").for_recording(recording)


def test_a_rover_stays_on_its_wheels(tmp_path):
    wheel = '<body pos="{} {} 0"><joint name="{}" axis="0 1 0"/><geom size=".05"/></body>'
    wheels = [(0.1, 0.2, "l"), (0.1, -0.2, "r"), (-0.2, 0, "caster")]
    text = f"""<mujoco><option integrator="implicitfast"/><worldbody>
    <geom type="plane" size="9 9 1"/><body pos="0 0 .05"><freejoint/><geom size=".02" mass="9"/>
    {"".join(wheel.format(*one) for one in wheels)}</body></worldbody>
    <actuator><velocity joint="l" kv=".1"/><velocity joint="r" kv=".1"/></actuator></mujoco>"""
    speeds = dict.fromkeys("lr", lambda t: 9 * wave(t))
    error, notes = gap(tmp_path, text, lambda t: [9 * wave(t)] * 2, speeds, "lr")
    assert error < 0.01
    assert "on its wheels" in notes


def test_commands_that_no_tendon_can_take_are_refused_with_its_name(tmp_path):
    spatial = (
        '<tendon><spatial name="cable"><site site="top"/><site site="tip"/></spatial></tendon>'
    )
    text = rigs.gantry(LIFT + '<position tendon="cable"/>', spatial)
    with pytest.raises(InputError, match=r"'b' has commands.*tendon 'cable'"):
        gap(tmp_path, text, swept, SWEPT, "ab")


EFFORT, VELOCITY, POSITION = Interface.EFFORT, Interface.VELOCITY, Interface.POSITION
TIMES = np.arange(0, 3, 0.01)
SINE = Signal(TIMES, np.sin(2 * TIMES))
RATE, TORQUE = Signal(TIMES, 2 * np.cos(2 * TIMES)), Signal(TIMES, -9 * SINE.values)


@pytest.mark.parametrize(
    ("declared", "effort", "log", "expected"),
    [
        (["effort"], 9, JointSeries(SINE, TORQUE), EFFORT),
        (["effort"], 9, JointSeries(SINE, SINE), POSITION),
        (["position", "velocity"], 9, JointSeries(SINE, RATE), VELOCITY),
        (["position", "effort"], 9, JointSeries(SINE, TORQUE, interface=EFFORT), EFFORT),
        (["position"], 9, JointSeries(SINE), POSITION),
        (["velocity"], 9, None, VELOCITY),
        ([], 9, None, None),
        (None, 9, JointSeries(SINE), None),
        (None, 9, JointSeries(Signal(TIMES, 0 * TIMES)), POSITION),
        (None, 0, None, None),
        (None, 0, JointSeries(SINE, SINE), POSITION),
    ],
)
def test_a_urdfs_actuator_follows_the_file_and_the_log(tmp_path, declared, effort, log, expected):
    (tmp_path / "r.urdf").write_text(rigs.pendulum_urdf(declared, effort))
    recording = Recording([Trial(0, joints={"elbow": log} if log else {})])
    model = open_model(tmp_path / "r.urdf", "mujoco").for_recording(recording)
    saved = open_model(model_files.lay_out(model.copy({}, tmp_path / "out")))
    assert model.joints["elbow"].interface is saved.joints["elbow"].interface is expected
    assert (model.name, saved.compiled({}).nu) == ("r.urdf", expected is not None)


def test_the_gain_of_each_kind_of_servo_is_written_as_that_kind_in_its_unit(tmp_path):
    actuators = '<velocity joint="a" kv="7"/><intvelocity joint="b" kp="3" kv="1" actrange="-1 1"/>'
    actuators += '<general tendon="t" biastype="affine" gainprm="0.5" biasprm="0 -5 -0.1"/>'
    text = rigs.gantry(actuators, TENDON)
    (tmp_path / "m.xml").write_text(text)
    model = open_model(tmp_path / "m.xml")
    found = {one.name: (one.start, one.unit) for one in model.parameters(set("abc"))}
    assert [found[f"{joint}.gain"] for joint in "abc"] == [
        (7, "N s/m"),
        (3, "N m/rad"),
        (5, "N m/rad"),
    ]
    units = [
        found[f"{j}.{kind}"][1] for j in "ab" for kind in ("damping", "dry_friction", "armature")
    ]
    assert units == ["N s/m", "N", "kg", "N m s/rad", "N m", "kg m²"]
    file = model_files.lay_out(model.copy({"a.gain": 8, "b.gain": 4, "c.gain": 10}, tmp_path / "o"))
    m = mujoco.MjModel.from_xml_path(str(file))
    assert m.actuator_gainprm[:, 0].tolist() == [8, 4, 1]
    assert m.actuator_biasprm[:, 1:3].tolist() == [[0, -8], [-4, -1], [-10, -0.1]]
