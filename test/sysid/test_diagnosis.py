"""Flawed logs of joints are mended or refused with their cause, and ordinary ones pass."""

import re
import shlex

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import altered, flawed_robots
from support.commands import in_process

from simreal_ros import InputError, identify, validate
from simreal_ros.data.recording import Interface, JointSeries, Recording, Signal, Trial
from simreal_ros.engines.catalog import open_model
from simreal_ros.sysid import preprocessing
from simreal_ros.sysid.diagnosis import diagnose
from simreal_ros.sysid.matching import joined

SERVO = '<position joint="elbow" kp="10"/>'
UNLIMITED = altered.SERVO.replace(' range="-100 100"', "")
MOTOR = UNLIMITED.replace(SERVO, '<motor joint="elbow"/>')
WHEEL = UNLIMITED.replace(SERVO, '<velocity joint="elbow" kv="3"/>').replace("0 0 -0.15", "0 0 0")
GRIPPER = UNLIMITED.replace(
    "</worldbody>",
    '<body><joint name="jaw" type="slide" axis="1 0 0" damping="40" range="0 0.08"/>'
    '<inertial pos="0 0 0" mass="0.2" diaginertia="1e-4 1e-4 1e-4"/></body></worldbody>',
).replace(SERVO, f'{SERVO}<position joint="jaw" kp="800" forcerange="-6 6"/>')
TIMES = np.arange(0, 8, 0.02)
WAVES = np.sin(np.outer(TIMES, [1.7, 5.3, 11])) @ [0.5, 0.2, 0.08]


def stepped(xml, commands, start=0.0):
    """The positions at ``TIMES``, with a column for each joint."""
    model = mujoco.MjModel.from_xml_string(xml)
    data, rows = mujoco.MjData(model), []
    data.qpos[:] = start
    for command in commands:
        rows.append(data.qpos.copy())
        data.ctrl[:] = command
        mujoco.mj_step(model, data, 5)
    return np.array(rows)


@pytest.fixture
def files(tmp_path):
    """Writes a model, and a table of each joint's commands and positions."""

    def write(xml, **joints):
        (tmp_path / "model.xml").write_text(xml)
        columns = (np.column_stack(both) for both in zip(*joints.values(), strict=True))
        log = flawed_robots.Log(np.zeros(len(TIMES)), TIMES, *columns)
        log.write(tmp_path / "log.csv", list(joints))
        return tmp_path / "model.xml", tmp_path / "log.csv"

    return write


def said(result):
    return " ".join(result.notes)


@pytest.mark.parametrize(
    ("model", "source", "note"),
    [
        ("wrap/true.xml", "wrap/log.csv", "'shoulder' wrap around"),
        ("wrap_state_only/true.xml", "wrap_state_only/bag", "'shoulder' wrap around"),
        ("flawed/servo.xml", "flawed/nan_cmd.csv", "gaps in the commands"),
        ("flawed/servo.xml", "flawed/cmd_late60.csv", "lead their commands by 60 ms"),
    ],
)
def test_a_mended_log_replays_to_its_noise(faults, model, source, note):
    result = validate(faults / model, faults / source)
    assert np.degrees(result.error["joints"]) < 0.2
    assert re.search(note, said(result))


@pytest.mark.slow
@pytest.mark.parametrize("source", ["nan_cmd.csv", "cmd_late60.csv"])
def test_a_mended_log_of_the_model_itself_is_no_better(faults, source):
    found = identify(faults / "flawed/servo.xml", faults / "flawed" / source)
    assert found.verdict == "no better"


@pytest.mark.parametrize(
    ("model", "source", "cause"),
    [
        ("degrees_unlimited/true.xml", "log.csv", "'shoulder' is recorded from .* in radians"),
        ("firmware_pd/start.xml", "log.csv", "'shoulder', 'elbow' look like positions.*<position>"),
        ("flawed/servo.xml", "noise.csv", "'elbow' does not follow its commands: .* noise"),
        ("flawed/servo.xml", "unrelated.csv", "'elbow' does not follow its commands"),
        ("flawed/servo.xml", "reversed.csv", "'elbow' is reversed"),
        ("flawed/servo.xml", "stuck.csv", "'elbow' never moves"),
    ],
)
@pytest.mark.parametrize("verb", [identify, validate])
def test_a_log_that_cannot_be_mended_is_refused(faults, verb, model, source, cause):
    with pytest.raises(InputError, match=cause):
        verb(faults / model, (faults / model).with_name(source))


CAUSES = {
    "reversed": "'{}' is reversed",
    "stuck": "'{}' never moves",
    "swapped": "'{}'.* are swapped",
    "degrees": "Is it in (radians|metres)",
    "ticks": "Is it in (radians|metres)",
    "mixed_units": "Is it in (radians|metres)|in another unit",
    "wrong_kind": "look like (positions|speeds)",
    "no_commands": "'{}' moves.* no commands",
    "noise": "'{}' does not follow",
    "unrelated": "'{}' does not follow",
}


@pytest.mark.parametrize("flaw", CAUSES)
@pytest.mark.parametrize(("seed", "actuator"), [(100, "position"), (101, "velocity")])
def test_other_robots_flaws_are_named(tmp_path, flaw, seed, actuator):
    case = flawed_robots.draw(seed, flaw, actuator)
    with pytest.raises(InputError, match=CAUSES[flaw].format(case.name)):
        validate(*case.write(tmp_path))


@pytest.mark.parametrize("flaw", ["reversed", "swapped", "degrees", "no_commands", "noise"])
def test_a_torque_driven_robots_flaws_are_named(tmp_path, flaw):
    case = flawed_robots.draw(102, flaw, "motor")
    with pytest.raises(InputError, match=CAUSES[flaw].format(case.name)):
        validate(*case.write(tmp_path))


@pytest.mark.parametrize("seed", [104, 105])
@pytest.mark.parametrize(
    ("flaw", "note"),
    [
        ("wrapped", "unwrapped"),
        ("zeros", "second node"),
        ("gaps", "gaps in the"),
        ("late", "lead their commands"),
        ("blocked", "blocked"),
    ],
)
def test_other_robots_logs_are_mended_so_that_the_true_model_replays_them(
    tmp_path, flaw, note, seed
):
    case = flawed_robots.draw(seed, flaw, "position")
    for link, real in zip(case.model.links, case.real.links, strict=True):
        link.values, link.mass = real.values, real.mass
    case.real.delay = case.truth["delay"] = 0
    case.log = flawed_robots.record(case.rng, case.real)
    if spoil := flawed_robots.FLAWS[flaw].of_log:
        spoil(case)
    result = validate(*case.write(tmp_path))
    assert note in said(result)
    for link in case.real.links:
        assert result.by_part[link.name]["joints"] < 0.025 * link.amplitude


@pytest.mark.parametrize("seed", range(200, 215))
def test_a_clean_log_is_left_as_it_is(tmp_path, seed):
    model, log = flawed_robots.draw(seed, "clean").write(tmp_path)
    assert not re.search("left out|wrap|clocks", said(validate(model, log)))


@pytest.mark.parametrize(
    ("xml", "commands"),
    [
        (UNLIMITED.replace('kp="10"', 'kp="0.4"'), WAVES),
        (UNLIMITED.replace('kp="10"', 'kp="10" kv="12"'), WAVES),
        (UNLIMITED.replace('kp="10"', 'kp="10" forcerange="-0.5 0.5"'), 0.8 * np.sign(WAVES)),
        (UNLIMITED.replace("0.3", "0.05"), 0.2 * np.sin(35 * TIMES)),
        (UNLIMITED, 2.0 * np.sign(np.sin(2 * TIMES))),
        (UNLIMITED, 4 * TIMES),
        (WHEEL, 60 + 20 * WAVES),
        (MOTOR.replace('mass="0.4"', 'mass="0.68"'), 0.4 * np.sin(TIMES)),
    ],
    ids=["sag", "slow", "weak", "resonant", "long steps", "turntable", "wheel", "torque = angle"],
)
def test_a_joint_that_tracks_badly_or_goes_far_is_ordinary(files, xml, commands):
    positions = stepped(xml, commands)
    guess = xml.replace('armature="0.01"', 'armature="0.015"')
    assert not re.search(
        "left out|wrap|clocks", said(validate(*files(guess, elbow=(commands, positions))))
    )


def test_a_joint_that_is_held_still_is_ordinary(files):
    commands = np.c_[WAVES, np.full(len(TIMES), 0.03)]
    elbow, jaw = zip(commands.T, stepped(GRIPPER, commands, [0, 0.03]).T, strict=True)
    result = validate(*files(GRIPPER, elbow=elbow, jaw=jaw))
    assert "left out" not in said(result)
    assert result.by_part["jaw"]["joints"] < 1e-4


@pytest.mark.parametrize("closing", [np.sign, lambda wave: np.tanh(3 * wave)])
def test_grasps_are_left_out(files, closing):
    commands = np.c_[WAVES, 0.04 + 0.035 * closing(np.cos(2 * TIMES))]
    positions = stepped(GRIPPER.replace("0 0.08", "0.03 0.08"), commands, [0, 0.075])
    elbow, jaw = zip(commands.T, positions.T, strict=True)
    result = validate(*files(GRIPPER, elbow=elbow, jaw=jaw))
    assert re.search(r"left out [34]\.\d s of 8.0 s.*'jaw'", said(result))
    assert result.by_part["jaw"]["joints"] < 0.001


def test_a_gripper_that_never_lets_go_is_left_out(files):
    jaw = 0.012 + 0.015 * WAVES, np.full(len(TIMES), 0.04)
    result = validate(*files(GRIPPER, elbow=(WAVES, stepped(UNLIMITED, WAVES)), jaw=jaw))
    assert "'jaw' is left out" in said(result)
    assert list(result.by_part) == ["elbow"]


@pytest.mark.parametrize("damping", ["0", "0.02"])
def test_a_free_swing_needs_no_commands_but_a_driven_motion_does(files, damping):
    real, none = MOTOR.replace("0.3", damping), np.full(len(TIMES), np.nan)
    swing = stepped(real, 0 * TIMES, 1.0)
    guess = real.replace('armature="0.01"', 'armature="0.016"')
    assert validate(*files(guess, elbow=(none, swing))).trials
    with pytest.raises(InputError, match=r"'elbow' moves.*no commands"):
        validate(*files(guess, elbow=(none, stepped(UNLIMITED, WAVES))))


@pytest.mark.parametrize(
    "commands",
    [
        np.round(WAVES, 1),
        np.clip(np.sin(2 * TIMES), -0.4, 0.4),
        np.where(TIMES % 2 < 1, WAVES, 0.5),
    ],
    ids=["steps", "ramps and rests", "streams and goals"],
)
def test_commands_that_are_sent_only_on_change_have_no_gaps(files, commands):
    sent = np.where(np.diff(commands, prepend=9) != 0, commands, np.nan)
    result = validate(*files(UNLIMITED, elbow=(sent, stepped(UNLIMITED, commands))))
    assert "gaps" not in said(result)
    assert result.error["joints"] < 1e-3


def test_a_delayed_robot_is_not_given_the_command_from_before_a_gap(files):
    positions = stepped(UNLIMITED, np.r_[0, 0, 0, WAVES[:-3]])
    model, log = files(UNLIMITED, elbow=(np.where(TIMES % 2 < 1.5, WAVES, np.nan), positions))
    delayed = open_model(model, None).copy({"delay": 0.06}, model.parent)
    model.write_bytes(delayed[model])
    assert validate(model, log).error["joints"] < 0.004


@pytest.mark.parametrize(("frames", "note"), [(60, "lead .* 1200 ms"), (-60, "trail .* 1200 ms")])
def test_clocks_that_are_far_apart_are_brought_together(files, frames, note):
    commands = np.roll(WAVES, frames)
    commands[slice(frames) if frames > 0 else slice(frames, None)] = np.nan
    result = validate(*files(UNLIMITED, elbow=(commands, stepped(UNLIMITED, WAVES))))
    assert re.search(note, said(result))
    assert result.error["joints"] < 0.003


def test_a_reversed_sine_is_not_taken_for_a_clocks_offset(files):
    commands = 0.4 * np.sin(5 * TIMES)
    with pytest.raises(InputError, match="reversed"):
        validate(*files(UNLIMITED, elbow=(commands, -stepped(UNLIMITED, commands))))


def options_in(refusal, header):
    """The options that a refusal suggests, as a shell would split them."""
    found = re.findall(r"--\w+ (?:'[^']*'|\S*=\S*)", str(refusal.value).replace("HEADER", header))
    return [shlex.split(option) for option in found]


def test_the_suggested_options_work_as_typed(files, capsys):
    swings = 12 * np.sin(TIMES)
    paths = files(UNLIMITED, **{"Elbow joint": (swings, stepped(UNLIMITED, swings))})
    with pytest.raises(InputError, match="too far or too fast") as refusal:
        validate(*paths)
    in_radians = options_in(refusal, "Elbow joint.position")[-1]
    assert in_process(capsys, "validate", *paths, *in_radians)["error"]["joints"] < 1e-3

    elbow = np.degrees(WAVES), stepped(UNLIMITED, WAVES)
    with pytest.raises(InputError, match="another unit") as refusal:
        validate(*(paths := files(UNLIMITED, elbow=elbow)))
    (in_degrees,) = options_in(refusal, "elbow.command")
    assert in_process(capsys, "validate", *paths, *in_degrees)["error"]["joints"] < 1e-3

    jaw = 0.04 + 0.03 * WAVES, np.full(len(TIMES), 0.04)
    with pytest.raises(InputError, match="'jaw' never moves") as refusal:
        validate(*(paths := files(GRIPPER, elbow=(WAVES, elbow[1]), **{"The Jaw": jaw})))
    (without,) = options_in(refusal, "")
    assert in_process(capsys, "validate", *paths, *without)["error"]["joints"] < 1e-3


@pytest.fixture(scope="module")
def simulator(tmp_path_factory):
    (path := tmp_path_factory.mktemp("model") / "model.xml").write_text(UNLIMITED)
    return open_model(path, None)


def recorded(positions, command, **more):
    joint = JointSeries(Signal(TIMES, positions), command, **more)
    return Recording([Trial(1, joints={"elbow": joint})], hint="Try /effort_controller/commands")


@pytest.mark.parametrize(
    ("command", "interface", "cause"),
    [
        (Signal(TIMES, WAVES), Interface.EFFORT, "are forces or torques, but .* takes positions"),
        (Signal(TIMES + 1000, WAVES), None, "992 s apart"),
        (None, None, "no commands for it. Try /effort_controller/commands"),
    ],
)
def test_what_the_source_says_of_its_commands_is_checked(simulator, command, interface, cause):
    with pytest.raises(InputError, match=cause):
        diagnose(simulator, recorded(WAVES, command, interface=interface))


@given(st.floats(-20, 20), st.floats(-8, 8), st.sampled_from([0, -np.pi]), st.booleans())
def test_unwrapping_restores_the_motion_and_the_servos_error(simulator, start, speed, least, both):
    angles = start + speed * TIMES + WAVES
    wrapped, sent = ((one - least) % (2 * np.pi) + least for one in (angles, angles + 0.1))
    recording = recorded(wrapped, Signal(TIMES, sent if both else angles + 0.1))
    joint = preprocessing.mended(recording, simulator).trials[0].joints["elbow"]
    assert np.diff(joint.position.values) == pytest.approx(np.diff(angles))
    assert joint.command.values - joint.position.values == pytest.approx(0.1)


def test_joined_recordings_keep_their_trials_apart(simulator):
    one = recorded(stepped(UNLIMITED, WAVES)[:, 0], Signal(TIMES, WAVES))
    assert list(diagnose(simulator, joined([("a", one), ("b", one)])).trials) == ["a/1", "b/1"]
    assert len(diagnose(simulator, joined([("a", one), ("a", one)])).trials) == 2


@pytest.mark.slow
def test_real_arms_pass_and_their_one_blocked_joint_is_found(data):
    arm = data / "so101_model/so101.xml"
    assert not re.search(
        "left out|wrap|clocks", said(validate(arm, data / "so101_chirp/joints.csv"))
    )
    notes = said(validate(arm, data / "so101_sage/joints.csv"))
    assert float(re.search(r"left out (\S+) s of 78.*'wrist_roll'", notes)[1]) < 60
