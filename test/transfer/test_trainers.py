"""The exports' numbers and files. No trainer is installed here: see docs/guides/trainers.md."""

import ast
import runpy
from dataclasses import replace

import mujoco
import numpy as np
import pytest
from support import whole_robots
from support.commands import in_process

from simreal_ros import Correction, identify
from simreal_ros.common.paths import share
from simreal_ros.engines.catalog import open_model
from simreal_ros.sysid.actuator_parts import FittedActuators
from simreal_ros.sysid.distribution import Distribution
from simreal_ros.sysid.logged import LoggedJoint
from simreal_ros.transfer.trainers.export import TRAINERS, export

ARM = (share() / "examples/arm.xml").read_text()
ARM_VALUES = {
    "elbow.damping": 0.4,
    "elbow.dry_friction": 0.07,
    "elbow.armature": 0.03,
    "elbow.gain": 11.0,
    "elbow.offset": 0.05,
    "forearm.mass": 0.6,
    "delay": 0.02,
}
DOG_VALUES = {"trunk.payload": 0.8, "floor.friction": 0.5, "hind_left_knee.gear": 0.8}


def corrected(folder, xml, values, gains=(None, None)):
    """A correction with these values, whose draws move them all together by 5%."""
    (file := folder / "robot.xml").write_text(xml)
    model, mean = open_model(file), np.array(list(values.values()))
    together = np.ones((len(mean), len(mean)))
    spread = Distribution(tuple(values), mean, mean / 20, together, mean / 2, mean * 2)
    joints = dict.fromkeys(model.joints, LoggedJoint(0, 1, 1, 0, *gains))
    return Correction([], [], [], {}, 0, {}, joints, None, spread, model).with_values(values)


def data_of(source):
    """The literals that a module assigns, read without its trainer."""
    names = ("NOMINAL", "DRAWS", "COMMANDS", "FEET", "LIMITS")
    assigned = (node for node in ast.parse(source).body if isinstance(node, ast.Assign))
    return {
        n.targets[0].id: ast.literal_eval(n.value) for n in assigned if n.targets[0].id in names
    }


def playground(folder, correction, **options):
    """That export's names. Only its `apply` needs more than MuJoCo."""
    (file := folder / "robot.py").write_text(export(correction, "playground", 3, **options).source)
    return runpy.run_path(str(file))


def motion(m, control, start=0.0):
    data = mujoco.MjData(m)
    data.qpos[:] = (m.key_qpos[0] if m.nkey else 0) + start
    for _ in range(200):
        data.ctrl = control(data)
        mujoco.mj_step(m, data)
    return data.qpos


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, examples = tmp_path_factory.mktemp("arm") / "corrected", share() / "examples"
    identify(examples / "arm.xml", examples / "arm_log.csv", fit=["damping", "gain", "delay"]).save(
        folder
    )
    return folder


@pytest.mark.parametrize("trainer", TRAINERS)
def test_the_command_writes_a_module_that_needs_only_its_trainer(trainer, saved, tmp_path, capsys):
    words = ["trainer", saved, "--for", trainer, "--draws", 2, "--out", tmp_path / "robot.py"]
    answer = in_process(capsys, *words, "--joint", "elbow=bend", "--joint", "*=*_joint")
    source = (tmp_path / "robot.py").read_text()
    compile(source, "robot.py", "exec")
    assert "simreal_ros" not in source
    assert answer["joints"] == list(data_of(source)["COMMANDS"]) == ["shoulder_joint", "bend"]
    assert answer["notes"] == data_of(source)["LIMITS"]
    assert any("the delay of" in note for note in answer["notes"])
    assert "already exists" in in_process(capsys, *words, status=2)["error"]


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        ("--joint elbow", "MODEL=TRAINER"),
        ("--joint knee=elbow", "matches no joint"),
        ("--joint *=one", "more than one joint"),
        ("--out mjlab.py", "would hide"),
    ],
)
def test_bad_options_are_explained(words, problem, saved, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    words = ["trainer", saved, "--for", "mjlab", "--draws", 1, *words.split()]
    assert problem in in_process(capsys, *words, status=2)["error"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("trainer", "words"),
    [
        ("mjlab", "viscous_damping frictionloss armature stiffness body_mass"),
        ("playground", "dof_damping dof_frictionloss dof_armature Kp body_mass"),
        ("isaaclab", "viscous_friction friction armature stiffness mass"),
    ],
)
def test_values_and_whole_draws_go_by_the_trainers_words(trainer, words, tmp_path):
    correction = corrected(tmp_path, ARM, ARM_VALUES)
    data = data_of(export(correction, trainer, 4).source)
    names = [name for name in ARM_VALUES if name not in ("elbow.offset", "delay")]
    for word, name in zip(words.split(), names, strict=True):
        owner, draws = name.partition(".")[0], [correction.draw(k).values[name] for k in range(4)]
        assert data["NOMINAL"][word][owner] == ARM_VALUES[name]
        assert data["DRAWS"][word][owner] == pytest.approx(draws, rel=1e-4)
        assert "shoulder" not in data["DRAWS"][word]


def test_mjlab_gets_the_opposite_sign_of_offset_and_an_inertia_with_each_mass(tmp_path):
    correction = corrected(tmp_path, ARM, ARM_VALUES)
    nominal = data_of(export(correction, "mjlab", 1).source)["NOMINAL"]
    assert nominal["encoder_bias"] == {"shoulder": 0, "elbow": -0.05}
    before = mujoco.MjModel.from_xml_string(ARM).body("forearm").inertia
    assert nominal["body_inertia"] == {"forearm": pytest.approx(2 * before, rel=1e-4)}


def test_a_delay_that_the_model_holds_is_exported_too(tmp_path):
    correction = corrected(tmp_path, whole_robots.dog(), {"delay": 0.02})
    assert correction.delay == 0
    data = data_of(export(correction, "mjlab", 1).source)
    assert data["NOMINAL"]["delay"] == {"commands": 0.02}
    assert set(data["COMMANDS"].values()) == {"effort"}


@pytest.mark.parametrize("gear", [1, 2])
def test_playgrounds_arm_moves_as_each_draw_does_and_reads_as_its_encoders(gear, tmp_path):
    xml = ARM.replace('kp="15"', f'kp="15" kv="0.3" gear="{gear}" forcerange="-2 2"')
    correction = corrected(tmp_path, xml, ARM_VALUES)
    correct, m = playground(tmp_path, correction)["correct"], mujoco.MjModel.from_xml_string(xml)
    m.dof_damping[:] = 5  # as an environment overwrites it
    for draw in (None, 0, 2):
        case = correction if draw is None else correction.draw(draw)
        offsets, target, gears = (
            np.array([0, case.offsets["elbow"]]),
            np.array([0.5, -1]),
            [1, gear],
        )
        true = motion(case.model(), lambda _, goal=target + offsets, by=gears: goal * by)
        read = motion(correct(m, draw), lambda _, goal=target, by=gears: goal * by, -offsets)
        assert read + offsets == pytest.approx(true, abs=1e-4)


def test_a_pd_loop_becomes_a_servo_and_the_floor_keeps_its_friction(tmp_path):
    xml, (kp, kd) = whole_robots.dog(), whole_robots.GAINS
    correction = corrected(tmp_path, xml, DOG_VALUES, (kp, kd))
    module = playground(tmp_path, correction)
    assert module["FEET"] == [f"{leg}_shank" for leg in whole_robots.LEGS]
    assert set(module["COMMANDS"].values()) == {"position"}
    knee = [module["NOMINAL"][word]["hind_left_knee"] for word in ("Kp", "Kd", "force_limit")]
    assert knee == pytest.approx([0.8 * kp, 0.8 * kd, 0.8 * 8])

    def loop(data):
        return kp * (whole_robots.HOME + 0.4 - data.qpos[7:]) - kd * data.qvel[6:]

    m = module["correct"](mujoco.MjModel.from_xml_string(xml), 1)
    assert motion(m, loop) == pytest.approx(motion(correction.sample(1), loop), abs=1e-3)


def test_a_robot_with_other_names_is_refused_in_the_trainer(tmp_path):
    module = playground(tmp_path, corrected(tmp_path, ARM, ARM_VALUES), joints=[("elbow", "bend")])
    with pytest.raises(ValueError, match=r"no joint 'bend'.*--joint"):
        module["correct"](mujoco.MjModel.from_xml_string(ARM))


@pytest.mark.parametrize("trainer", TRAINERS)
def test_what_is_left_out_is_named(trainer, tmp_path):
    xml = ARM.replace('kp="30"', 'kp="30" timeconst="0.01"')
    correction = corrected(tmp_path, xml, {**ARM_VALUES, "joints.creep": 0.01})
    actuators = FittedActuators(["backlash"], {}, {}, None, 0.7)
    notes = " ".join(export(replace(correction, actuators=actuators), trainer, 1).notes)
    for words in (
        "actuator model (backlash)",
        "them: joints.creep",
        "several: shoulder",
        "20.0 ms",
    ):
        assert words in notes
    assert ("never run" in notes) == ("offsets" in notes) == (trainer == "isaaclab")


@pytest.mark.parametrize("trainer", TRAINERS)
def test_names_stay_data(trainer, tmp_path):
    name = 'é\'"""\\\n{{ 1 }} #'
    correction = corrected(tmp_path, ARM, ARM_VALUES)
    module = export(correction, trainer, 1, [("elbow", name)], [("forearm", name)])
    assert list(data_of(module.source)["COMMANDS"]) == ["shoulder", name]
    assert module.source.isascii()
