"""`simreal identify`, against known truth and real recordings. MuJoCo alone scores its models."""

import contextlib
import difflib
import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mujoco
import numpy as np
import pytest
import yaml
from support import ROOT, altered, phone, witness
from support.cluster import cluster
from support.commands import in_process

from simreal_ros import identify, validate
from simreal_ros.cli.main import main

TRUTH = {"gain": 6.0, "damping": 0.45, "dry_friction": 0.1, "delay": 0.032}
ONLY_GAIN = {"gain": 6.0, "damping": 0.3, "dry_friction": 0, "delay": 0}


def written(folder, text, name="model.xml"):
    (folder / name).write_text(text)
    return folder / name


def by_name(found):
    return {parameter.name: parameter for parameter in found.parameters}


def slide(file, heading):
    """How far a box that starts at 1 m/s goes."""
    model = mujoco.MjModel.from_xml_path(str(file))
    data = mujoco.MjData(model)
    data.qvel[:2] = np.cos(heading), np.sin(heading)
    mujoco.mj_step(model, data, 500)
    return np.hypot(*data.qpos[:2])


@pytest.fixture(scope="module")
def slid(tmp_path_factory):
    """The answer for a box with no options, and its folder."""
    folder = tmp_path_factory.mktemp("slid")
    model = written(folder, altered.BOX.replace('"box" pos', '"&lt;b&gt;$x" pos'))
    source = altered.throws(folder / "slides.csv", 0.3)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert (
            main(["identify", str(model), str(source), "--out", str(folder / "out"), "--json"]) == 0
        )
    return json.loads(printed.getvalue()), folder


@pytest.mark.slow
def test_slides_give_the_friction_and_the_cone_but_not_the_mass(slid):
    answer, _ = slid
    found = {one["name"].rpartition(".")[2]: one for one in answer["parameters"]}
    assert 0.27 < found["friction"]["low"] < 0.3 < found["friction"]["high"] < 0.33
    assert (found["mass"]["identified"], found["mass"]["mean"]) == (False, 0.2)
    assert "weigh it" in found["mass"]["experiment"]
    assert all(one["mean"] == one["start"] for one in found.values() if not one["identified"])
    assert "elliptic" in answer["changes"][0]
    assert answer["after"]["position"] < answer["before"]["position"] / 5
    assert (len(answer["held_out"]), answer["delay"]) == (2, 0)
    for heading in (0, np.pi / 4):
        assert slide(answer["model"], heading) == pytest.approx(1 / (2 * 0.3 * 9.81), rel=0.06)


@pytest.mark.slow
def test_the_copy_has_a_small_diff_and_the_report_stands_alone(slid, capsys):
    answer, folder = slid
    texts = (
        Path(file).read_text().splitlines() for file in (folder / "model.xml", answer["model"])
    )
    assert sum(line.startswith("+ ") for line in difflib.ndiff(*texts)) == 4  # a cone and a pair
    (name, ranges), *_ = yaml.safe_load(Path(answer["ranges"]).read_text())["parameters"].items()
    assert name == "<b>$x.friction"
    assert 0.22 < ranges["low"] < 0.28 < 0.32 < ranges["high"] < 0.4
    page = Path(answer["report"]).read_text()
    assert "Better on trials" in page
    assert "&lt;b&gt;$x.mass" in page
    assert "<b>" not in page
    assert "://" not in page
    again = ["identify", folder / "model.xml", folder / "slides.csv", "--out"]
    for out in (folder / "out", folder):
        assert "not overwritten" in in_process(capsys, *again, out, status=2)["error"]


@pytest.mark.slow
def test_a_servos_values_are_covered_and_its_delay_travels_with_the_model(tmp_path):
    found = identify(written(tmp_path, altered.SERVO), altered.sweeps(tmp_path / "r.csv", TRUTH))
    fitted = {name.rpartition(".")[2]: one for name, one in by_name(found).items()}
    for name, value in TRUTH.items():
        assert value / 2.5 < fitted[name].low <= value <= fitted[name].high < 2.5 * value
    assert fitted["mass"].mean == 0.4
    others = altered.sweeps(tmp_path / "others.csv", TRUTH, seed=1, scatter=0)
    file, motions = found.save(tmp_path / "out"), witness.trials(others).values()
    error = witness.arm_error(file, motions, found.delay, ["elbow"])
    assert error < 0.3 < 2 < witness.arm_error(tmp_path / "model.xml", motions, 0, ["elbow"])
    assert np.degrees(validate(file, others).error["joints"]) == pytest.approx(error, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [59, 68], ids=["mass and gain grow together", "it rings unseen"])
def test_a_servo_is_not_fitted_by_one_that_only_looks_alike(tmp_path, seed):
    xml, truth, _ = altered.drawn(source := tmp_path / "fit.csv", seed)
    fitted = by_name(identify(written(tmp_path, xml), source, seed=seed))
    assert fitted["link.mass"].mean == fitted["link.mass"].start
    assert fitted["elbow.gain"].mean == pytest.approx(truth["elbow.gain"], rel=0.15)


def test_a_model_that_is_right_is_no_better_and_is_not_written(tmp_path, capsys):
    source = altered.sweeps(tmp_path / "r.csv", ONLY_GAIN | {"gain": 10}, scatter=0)
    line = ["identify", written(tmp_path, altered.SERVO), source, "--fit", "gain", "--out"]
    assert main([*map(str, line), str(tmp_path / "out")]) == 1
    assert "NO BETTER" in capsys.readouterr().out
    assert not (tmp_path / "out/model.xml").exists()
    assert "No better" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("spoilt", "note"),
    [(lambda angles: angles / 4, "trial 3"), (lambda angles: angles.clip(-0.1, 0.1), "'elbow'")],
    ids=["slipping", "blocked"],
)
def test_one_bad_trial_is_named_and_does_not_spoil_the_fit(tmp_path, spoilt, note):
    source = altered.sweeps(tmp_path / "r.csv", ONLY_GAIN, scatter=0.02)
    rows = np.loadtxt(source, delimiter=",", skiprows=1)
    rows[rows[:, 0] == 3, 3] = spoilt(rows[rows[:, 0] == 3, 3])
    altered.write(source, "trial,t,elbow.command,elbow.position", [rows])
    for seed in (0, 1):
        found = identify(written(tmp_path, altered.SERVO), source, fit=["gain"], seed=seed)
        assert found.improved
        assert found.parameters[0].mean == pytest.approx(6, rel=0.03)
        assert found.notes[-1].endswith(note)


def test_a_limit_that_the_joint_passes_is_widened_in_the_files_own_degrees(tmp_path):
    narrow = altered.SERVO.replace("-100 100", "-100 20").replace(
        'kp="10"', 'kp="10" ctrlrange="-2 0.35"'
    )
    source = altered.sweeps(tmp_path / "r.csv", ONLY_GAIN, scatter=0)
    found = identify(written(tmp_path, narrow), source, fit=["gain"])
    assert "stopped 'elbow' at 20°" in found.changes[0]
    assert (
        witness.arm_error(
            found.save(tmp_path / "out"), witness.trials(source).values(), 0, ["elbow"]
        )
        < 0.1
    )


def test_one_long_log_is_cut_into_pieces_but_two_throws_are_too_few(tmp_path, capsys):
    source = altered.sweeps(tmp_path / "r.csv", ONLY_GAIN, trials=1, scatter=0, seconds=9)
    found = identify(written(tmp_path, altered.SERVO), source, fit=["gain"])
    assert (found.trials, found.parameters[0].mean) == (6, pytest.approx(6, rel=0.02))
    line = ["identify", written(tmp_path, altered.BOX), altered.throws(source, 0.3, trials=2)]
    assert "needs 3" in in_process(capsys, *line, "--out", tmp_path / "out", status=3)["error"]
    assert not (tmp_path / "out").exists()


def test_bounds_hold_and_a_value_at_one_is_said_to_be(tmp_path):
    source = altered.sweeps(tmp_path / "r.csv", ONLY_GAIN, trials=4)
    found = identify(written(tmp_path, altered.SERVO), source, fit=["elbow.gain=7:9"])
    assert [(one.start, one.mean) for one in found.parameters] == [(10, pytest.approx(7, rel=1e-3))]
    assert "ended at its bound" in found.notes[0]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ("dampin", "Did you mean damping? The model offers: elbow.damping"),
        ("gain=5", "write NAME=LOW:HIGH"),
        ("gain=9:2", "below HIGH"),
        ("gain=nan:2", "below HIGH"),
        ("gain=-1:2", "cannot be negative"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(tmp_path, capsys, request_, message):
    line = [
        written(tmp_path, altered.SERVO),
        altered.sweeps(tmp_path / "r.csv", ONLY_GAIN, trials=3),
    ]
    answer = in_process(
        capsys, "identify", *line, "--fit", request_, "--out", tmp_path / "out", status=2
    )
    assert message in answer["error"]


@pytest.mark.slow
def test_the_result_is_the_same_on_one_thread_on_three_and_on_dask(tmp_path, capsys):
    pytest.importorskip("distributed")
    line = [
        written(tmp_path, altered.SERVO),
        altered.sweeps(tmp_path / "r.csv", ONLY_GAIN, trials=4),
    ]
    with cluster(1) as (address, _):
        options = ["--fit", "gain", "--seed", 5, "--scheduler", address, "--out", tmp_path / "out"]
        answer = in_process(capsys, "identify", *line, *options)
    for count in (1, 3):
        with ThreadPoolExecutor(count) as threads:
            summary = identify(*line, fit=["gain"], seed=5, executor=threads).summary()
        assert summary.items() <= answer.items()


@pytest.mark.slow
def test_ten_real_tosses_predict_others_to_15_percent_of_the_cubes_width(data, tmp_path):
    source = data / "cube_tosses/tosses.csv"
    found = identify(
        data / "cube_tosses/cube.xml", witness.subset(source, range(10), tmp_path / "t.csv")
    )
    others = [witness.toss(one) for one in list(witness.trials(source).values())[300:400]]
    assert witness.toss_error(found.save(tmp_path / "out"), others)[0] < 0.15
    assert by_name(found)["cube.friction"].mean == pytest.approx(0.18, abs=0.02)
    assert not by_name(found)["cube.mass"].identified


@pytest.mark.slow
def test_the_report_can_be_read_on_a_phone(slid, tmp_path):
    page = Path(slid[0]["report"]).read_text().replace("&lt;b&gt;$x", "left_shoulder_lift")
    assert "<td>left_shoulder_lift.friction (ratio)</td><td>" in page
    page = re.sub(r"<td>0\.\d+</td>", "<td>-0.0009848</td>", page)
    assert phone.faults(written(tmp_path, page, "report.html")) == []


@pytest.mark.slow
def test_commands_that_were_logged_sparsely_get_a_note_on_the_delay():
    runs = witness.trials(ROOT / "examples/arm_log.csv").values()
    sparse = [{key: rows[::4] for key, rows in run.items()} for run in runs]
    found = identify(ROOT / "examples/arm.xml", sparse, fit=["gain", "damping", "delay"])
    assert any("its delay is up to 20 ms longer" in note for note in found.notes)
