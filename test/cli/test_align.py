import io
import json
import shutil
import signal
import sys
from subprocess import PIPE

import numpy as np
import pytest
from support import ROOT
from support.alignment import LEROBOT_ZEROS, planned, tip_error, touched
from support.commands import SIMREAL, in_process
from support.one_process import Run

from simreal_ros import InputError, Rig
from simreal_ros.cli.main import main
from simreal_ros.common import documents
from simreal_ros.drivers import readiness
from simreal_ros.drivers.servo import mapping
from simreal_ros.pushing.rig_file import relocated
from simreal_ros.pushing.worlds import workbench
from simreal_ros.pushing.worlds.world import World

BENCH = [f"world.joint_zeros={json.dumps(LEROBOT_ZEROS)}", "world.heading=0.052"]
PADDLE = ["align", "--rig", "paddle", "--backend", "emulator", "--seed", 0]


def sets(settings):
    return [f"--set={setting}" for setting in settings]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_rehearsal_writes_a_rig_for_the_same_bench(capsys):
    settings = [*BENCH, "world.shift=[0.005, -0.004, 0]", "hardware.zeros={wrist_roll: 0.05}"]
    answer = in_process(
        capsys, "align", "--rig=so101", "--backend=mujoco", "--seed=1", *sets(settings)
    )
    old = Rig.load("so101", settings), World.load("so101", settings)
    new = Rig.load(answer["rig"]), World.load(answer["rig"])
    assert workbench.base_pose(*new) == pytest.approx(workbench.base_pose(*old), abs=1e-5)
    assert workbench.joint_zeros(*new) == pytest.approx(workbench.joint_zeros(*old))
    assert np.abs(tip_error(new[0], *new)).max() < 0.002 < np.abs(tip_error(old[0], *old)).max()
    assert answer["zeros"] == new[0].hardware.zeros
    assert 0.001 < answer["residual"] < 0.0025
    assert answer["unidentified"] == ["shoulder_pan"]


@pytest.mark.slow
def test_an_aligned_arm_hits_where_it_missed(capsys):
    in_process(capsys, "align", "--rig=so101", "--backend=mujoco", "--seed=2", *sets(BENCH))
    before = Run(BENCH, 2, "so101", "mujoco").trials(5)
    after = Run([], 2, "aligned.yaml", "mujoco").trials(20)[10:]
    assert not any(push.success for push in before)
    assert sum(push.success for push in after) >= 8


def test_the_paddle_gets_its_zero_and_keeps_its_lane(capsys):
    assert main([*map(str, PADDLE), "--set", "world.joint_zeros={swing: 0.1}"]) == 0
    assert "not identifiable with one joint" in capsys.readouterr().out
    aligned = Rig.load("aligned.yaml")
    assert aligned.hardware.zeros == pytest.approx({"swing": 0.1}, abs=0.005)
    assert aligned.lane == Rig.load("paddle").lane


def test_a_refused_touch_is_made_again_and_the_others_are_kept(tmp_path, capsys):
    file = tmp_path / in_process(capsys, *PADDLE)["touches"]
    saved = documents.load(file)
    saved["touches"][1]["angles"]["swing"] += 0.05
    file.write_text(documents.dump(saved))
    again = [*PADDLE, "--touches", file, "--out", "b.yaml"]
    assert in_process(capsys, *again, status=2)["error"].endswith("--repeat 2")
    assert not (tmp_path / "b.yaml").exists()
    assert in_process(capsys, *again, "--repeat", 2)["residual"] < 0.002
    assert documents.load(file)["touches"][::2] == saved["touches"][::2]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("--out first.yaml", "already exists"),
        ("--out first.yml", "holds earlier touches"),
        ("--repeat 1", "--repeat needs --touches"),
        ("--touches none.yaml", "no file of touches"),
        ("--touches first.yaml", "not a file of touches"),
        ("--touches first.touches.yaml --repeat 4", "they are 1 to 3"),
        ("--touches first.touches.yaml --backend hardware", "touches of a rehearsal"),
        ("--touches first.touches.yaml --set name=other", "for the rig 'paddle'"),
        ("--touches first.touches.yaml --set box.size=[0.09,0.08,0.04]", "that it was made with"),
        ("--backend hardware", "with --port"),
        ("--rig gym", "has no servos"),
    ],
)
def test_bad_input_is_named(capsys, arguments, told):
    in_process(capsys, *PADDLE, "--out", "first.yaml")
    assert told in in_process(capsys, *PADDLE, *arguments.split(), status=2)["error"]


def test_relative_paths_resolve_from_the_new_rig(tmp_path, capsys):
    (tmp_path / "mine").mkdir()
    shutil.copy(ROOT / "urdf/paddle.urdf", "mine/arm.urdf")
    document = documents.override(Rig.load("paddle").document, ["arm.urdf=arm.urdf"])
    (tmp_path / "mine/rig.yaml").write_text(documents.dump(document))
    line = [*PADDLE, "--rig=mine/rig.yaml", "--set=world.friction=0.3", "--out=new/deep/rig.yaml"]
    aligned = Rig.load(in_process(capsys, *line)["rig"])
    assert aligned.document["arm"]["urdf"] == "../../mine/arm.urdf"


def test_a_lerobot_id_and_anchored_paths_stay_as_they_are(tmp_path):
    document = {"hardware": {"lerobot": "auto"}, "camera": {"info": "~/lens.yaml"}}
    assert relocated(document, tmp_path, tmp_path / "new") == document
    (tmp_path / "auto").touch()
    assert relocated(document, tmp_path, tmp_path / "new")["hardware"] == {"lerobot": "../auto"}


class Person:
    """Runs the real command on a desk's port, and moves the encoders as a hand would."""

    def __init__(self, spawn, desk, *arguments):
        self._desk = desk
        line = [*SIMREAL, "align", "--rig", desk.rig.name, *sets(desk.settings), *arguments]
        self.process = spawn([*line, "--json"], stdin=PIPE, stdout=PIPE, stderr=PIPE)

    def reads(self, words):
        seen = ""
        while words not in seen:
            line = self.process.stderr.readline()
            assert line, seen
            seen += line

    def confirms(self, angles):
        with self._desk.port.lock:
            wires, servos = mapping.load_mappings(self._desk.rig), self._desk.bench.devices
            for wire, servo, angle in zip(wires, servos, angles, strict=True):
                servo.misread += wire.ticks(angle) - servo.ticks
        print(file=self.process.stdin, flush=True)


@pytest.mark.slow
def test_a_person_aligns_an_arm_on_a_port_across_a_ctrl_c(make_desk, spawn):
    (rig, asked, _), world, desk = planned(), World.load("so101", BENCH), make_desk("so101")
    angles = touched(rig, world, asked, seed=1).angles
    stale = "--set=hardware.zeros={elbow_flex: 0.1}"
    person = Person(spawn, desk, stale)
    for number in (1, 2):
        person.reads(f"touch {number:>2} of 12")
        person.confirms(angles[number - 1])
    person.reads("touch  3 of 12")
    person.confirms(angles[1])
    person.reads("still at the last touch")
    person.process.send_signal(signal.SIGINT)
    person.reads("2 touches are saved. To go on from them, add --touches aligned.touches.yaml")
    assert person.process.wait(60) == 130

    person = Person(spawn, desk, stale, "--touches=aligned.touches.yaml")
    for number in range(3, 13):
        person.reads(f"touch {number:>2} of 12")
        person.confirms(angles[number - 1])
    answer = json.loads(person.process.communicate(timeout=120)[0])
    assert np.abs(tip_error(Rig.load(answer["rig"]), rig, world)).max() < 0.002
    assert not any(desk.powered())


def test_an_arm_that_is_holding_is_refused_and_left_holding(make_desk, capsys):
    desk = make_desk("paddle")
    desk.arm.connect()
    desk.arm.engage()
    desk.arm.close()
    answer = in_process(capsys, "align", "--rig=paddle", *sets(desk.settings), status=2)
    assert "must be limp" in answer["error"]
    assert all(desk.powered())


def test_a_moving_arm_gives_no_touch(make_desk, capsys, monkeypatch):
    desk = make_desk("paddle")
    read = desk.servo.read

    def drifting(address, size):
        desk.servo.misread += 2
        return read(address, size)

    monkeypatch.setattr(desk.servo, "read", drifting)
    monkeypatch.setattr("sys.stdin", io.StringIO("\n"))
    assert main(["align", "--rig=paddle", *sets(desk.settings)]) == 2
    told = capsys.readouterr().err
    assert "The arm was moving" in told
    assert "the input ended before touch 1" in told


def test_a_rehearsed_rig_never_drives_a_real_arm(make_desk, capsys):
    desk, rig = make_desk("paddle"), in_process(capsys, *PADDLE)["rig"]
    line = ["run", "--backend=hardware", "--tracker=manual", "--rig", rig, *sets(desk.settings)]
    assert "comes from a rehearsal" in in_process(capsys, *line, status=2)["error"]
    assert not any(desk.powered())


def test_zeros_are_refused_once_the_servos_calibration_has_changed():
    measured = ["hardware.zeros={swing: 0.1}"]
    measured += [f"hardware.aligned_on={readiness.fingerprint(Rig.load('paddle'))}"]
    readiness.check_alignment(Rig.load("paddle", measured), on_bus=True)
    with pytest.raises(InputError, match="calibration has changed"):
        readiness.check_alignment(
            Rig.load("paddle", [*measured, "hardware.servos.swing.zero=2000"]), True
        )


def test_touches_are_refused_once_the_servos_calibration_has_changed(
    make_desk, capsys, monkeypatch
):
    line = ["align", "--rig=paddle", *sets(make_desk("paddle").settings)]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n"))
    monkeypatch.setattr("simreal_ros.pushing.alignment.touches._SWING_BACK_WITHIN", 0.1)
    in_process(capsys, *line, status=2)
    line += ["--touches=aligned.touches.yaml", "--set=hardware.servos.swing.zero=2000"]
    assert "calibration has changed" in in_process(capsys, *line, status=2)["error"]


@pytest.mark.parametrize(("aligned_on", "why"), [("rehearsal", "rehearsal"), ("''", "not aligned")])
def test_a_driver_that_is_started_alone_refuses_it_too(make_desk, network, spawn, aligned_on, why):
    desk = make_desk("paddle")
    settings = json.dumps([*desk.settings, f"hardware.aligned_on={aligned_on}"])
    line = [sys.executable, ROOT / "scripts/driver", "--ros-args", "-p", "rig:=paddle"]
    driver = spawn([*line, "-p", f"set:={settings}"], stdout=PIPE, stderr=PIPE)
    assert why in "".join(driver.communicate(timeout=60))
    assert driver.returncode == 2
    assert not any(desk.powered())


def test_the_paddle_must_swing_back_between_touches(make_desk, capsys, monkeypatch):
    desk = make_desk("paddle")
    monkeypatch.setattr("sys.stdin", io.StringIO("\n" * 3))
    monkeypatch.setattr("simreal_ros.pushing.alignment.touches._SWING_BACK_WITHIN", 0.1)
    answer = in_process(capsys, "align", "--rig=paddle", *sets(desk.settings), status=2)
    assert "has not moved since the last touch" in answer["error"]
