"""Files that a release wrote. They are never regenerated: they must go on opening as they are."""

import io
import json
import re
from pathlib import Path

import pytest
import yaml
from mcap.reader import make_reader
from support import RELEASED
from support.commands import in_process, simreal

from simreal_ros import Estimate, Rig
from simreal_ros.pushing.analysis.regression_cases import Case
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.policies import catalog

FIRST = RELEASED / "0.1.0"
SECOND = FIRST.with_name("0.2.0")
# The first is of rig.yaml, which names actuator.yaml, and began from fleet.yaml. The second nudges.
RUNS = ("run", "two_push")
OF_THE_NOISE_PRIOR = {
    *("low", "high", "scatter", "sensor_noise", "scatter_range", "sensor_noise_range"),
    *("covariance", "dof", "wear_sd", "inseparable"),
}


def answer(name):
    """What 0.2.0 printed with --json."""
    return json.loads((SECOND / "answers" / f"{name}.json").read_text())


def assert_same(new, old, where="", refitted=False):
    """Keys may have been added since, and sentences reworded.

    An estimate that is ``refitted`` has the same best values. Its noise and its intervals come from
    a broader prior than those releases had, and on their few pushes differ in width.
    """
    if isinstance(old, dict):
        reworded = {"evidence", "next", "measure"}
        for key in old.keys() - reworded - (OF_THE_NOISE_PRIOR if refitted else set()):
            assert_same(new[key], old[key], f"{where}.{key}", refitted)
        if refitted and "low" in old:
            assert 0.5 < (new["high"] - new["low"]) / (old["high"] - old["low"]) < 5, where
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for index, pair in enumerate(zip(new, old, strict=True)):
            assert_same(*pair, f"{where}[{index}]", refitted)
    else:
        assert new == (pytest.approx(old, 1e-6, 1e-9) if isinstance(old, float) else old), where


def assert_same_run(new, old):
    for key in ("pushes", "estimate", "trials", "successes", "expected_success"):
        assert_same(new[key], old[key], key, refitted=key == "estimate")


def document(path):
    return yaml.safe_load(path.read_text())


def test_the_first_releases_run_gives_the_estimate_that_it_saved(capsys):
    saved = Estimate.load(FIRST).summary()
    read = in_process(capsys, "calibrate", FIRST)
    assert (read["pushes"], read["notes"]) == (4, [])
    assert_same(read["friction"], saved["friction"], refitted=True)
    assert [push.success for push in source.read(FIRST).pushes] == [False, True, False, False]


def test_the_first_releases_rig_loads():
    assert Rig.load(FIRST / "rig.yaml").belief.friction == 0.25


def test_the_second_releases_policy_strikes_as_it_did_in_its_run(rig):
    policy = catalog.make(str(SECOND / "policy.yaml"), rig)
    assert policy.speed_for(1.869) == pytest.approx(3.56, abs=0.005)
    assert policy.nudge_for(1.869, 1.693) == pytest.approx(0.91, abs=0.005)


def test_the_second_releases_case_loads():
    case = Case.load(SECOND / "case.yaml")
    assert (case.target, case.cause, case.world.gain) == (0.5059, "mishap", 0.9005)


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize(("command", "status"), [("calibrate", 0), ("gate", 3), ("diagnose", 0)])
def test_the_second_releases_runs_give_the_same_answers(run, command, status, capsys):
    found = in_process(capsys, command, SECOND / run, status=status)
    assert_same(found, answer(f"{run}_{command}"), refitted=command == "calibrate")


@pytest.mark.parametrize("run", RUNS)
def test_the_second_releases_runs_hold_the_same_pushes(run):
    stored = answer(run)["pushes"]
    assert_same([vars(push) for push in source.read(SECOND / run).pushes], stored)
    assert any(push["step"] == 2 for push in stored) == (run == "two_push")


@pytest.mark.parametrize("run", RUNS)
def test_the_second_releases_runs_give_reports_with_the_same_figures(
    run, tmp_path, monkeypatch, capsys
):
    def figures(path):
        text = re.sub(r"(?s)<(style|svg|pre)\b.*?</\1>|<[^>]*>", " ", path.read_text())
        text = re.sub(r"\([\d.]+ to [\d.]+\) after", " ", text)  # the friction's interval
        return set(re.findall(r"(?<![\w.])\d+(?:\.\d+)?%|(?<![\w.])\d+\.\d+(?![\w.])", text))

    monkeypatch.chdir(tmp_path)
    found = in_process(capsys, "report", SECOND / run, "--out", f"{run}.html")
    assert_same(found, answer(f"{run}_report"))
    stored = figures(SECOND / run / "report.html")
    assert len(stored) > 8
    assert stored <= figures(tmp_path / found["report"])


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("part", ["", "calibration.yaml"], ids=["folder", "file"])
def test_the_second_releases_runs_export_the_same_ranges(run, part, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    found = in_process(capsys, "export", SECOND / run / part, "--ranges", f"{run}_ranges.yaml")
    assert_same(found, answer(f"{run}_export"), refitted=not part)
    if run == "run":
        assert_same(
            document(tmp_path / found["ranges"]),
            document(SECOND / "ranges.yaml"),
            refitted=not part,
        )


@pytest.mark.parametrize(("run", "method"), [("run", "calibrated"), ("two_push", "two_push")])
def test_the_second_releases_runs_train_the_same_policy(run, method, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    out = f"{run}_trained.yaml"
    found = in_process(capsys, "train", SECOND / run, "--policy", method, "--out", out)
    assert_same(found, answer(f"{run}_train"))
    assert_same(document(tmp_path / out), document(SECOND / "answers" / out), refitted=True)


@pytest.mark.parametrize("run", RUNS)
def test_the_second_releases_calibrations_load(run):
    estimate, stored = Estimate.load(SECOND / run), answer(run)["estimate"]
    assert estimate.pushes == stored["pushes"]
    for name in ("friction", "gain"):
        for end in ("mean", "low", "high"):
            assert_same(getattr(getattr(estimate, name), end), stored[name][end], f"{name}.{end}")


def test_the_second_releases_fleet_calibration_loads():
    friction = Estimate.load(SECOND / "fleet.yaml").friction
    for end, stored in answer("fleet")["friction"].items():
        assert_same(getattr(friction, end), stored, end)


def test_the_second_releases_rig_loads_with_its_actuator(capsys):
    assert Rig.load(SECOND / "rig.yaml").name == "lab_paddle"
    found = in_process(capsys, "rig", SECOND / "rig.yaml")
    assert_same(found, answer("rig"))


@pytest.mark.slow
def test_the_second_releases_sweeps_give_the_same_actuator(tmp_path, capsys):
    found = in_process(capsys, "excite", "--log", SECOND / "sweeps", "--out", tmp_path)
    stored = document(SECOND / "actuator.yaml")["joints"]["swing"]
    assert found["joints"]["swing"]["runs"] == answer("excite")["joints"]["swing"]["runs"]
    fitted = document(tmp_path / "actuator.yaml")["joints"]["swing"]
    assert {key: fitted[key] for key in stored} == pytest.approx(stored, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("seeded", "--trials 6 --seed 3"),
        ("two_push", "--policy two_push --practice 3 --frozen --trials 7 --seed 3"),
        (
            "run",
            "--rig rig.yaml --calibration fleet.yaml --practice 2 --frozen --trials 7 --seed 5",
        ),
        ("run_again", "--rig rig.yaml --policy run --frozen --trials 3 --seed 8"),
        ("two_push_again", "--policy two_push/policy.yaml --frozen --trials 3 --seed 8"),
        ("run_continued", "--rig rig.yaml --calibration run --trials 2 --seed 8"),
    ],
)
@pytest.mark.slow
def test_the_same_seed_and_files_give_the_second_releases_pushes(
    name, options, tmp_path, monkeypatch
):
    stored = ("rig.yaml", "fleet.yaml", "run", "two_push/policy.yaml")
    words = [SECOND / word if word in stored else word for word in options.split()]
    monkeypatch.chdir(tmp_path)
    assert_same_run(simreal("run", *words), answer(name))


def test_the_second_releases_files_name_no_folder_but_the_one_that_they_were_made_in():
    decoder = pytest.importorskip("mcap_ros2.decoder")
    for file in filter(Path.is_file, SECOND.rglob("*")):
        if file.suffix == ".mcap":
            reader = make_reader(
                io.BytesIO(file.read_bytes()), decoder_factories=[decoder.DecoderFactory()]
            )
            text = " ".join(str(message) for *_, message in reader.iter_decoded_messages())
        else:
            text = re.sub(r"base64,[\w+/=]+", "", file.read_text(errors="ignore"))
        paths = re.findall(r"/(?:home|root|work|tmp|usr|opt|var)/[\w./-]*", text)
        assert [path for path in paths if not path.startswith("/tmp/lab/")] == [], file
