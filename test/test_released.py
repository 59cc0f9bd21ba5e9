"""Files that a release wrote. They are never regenerated: they must go on opening as they are."""

import io
import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from mcap.reader import make_reader
from support import RELEASED
from support.commands import in_process, run_trials, simreal
from support.one_process import Run

from simreal_ros import Calibrator, Estimate, InputError, Rig
from simreal_ros.pushing.analysis.regression_cases import Case
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.task import PlanarPose, Target
from simreal_ros.ros.bringup import box_graph
from simreal_ros.ros.bringup.settings import Settings

FIRST = RELEASED / "0.1.0"
SECOND = FIRST.with_name("0.2.0")
# The first is of rig.yaml, which names actuator.yaml, and began from fleet.yaml. The second nudges.
RUNS = ("run", "two_push")
# Named by its commit, as its version was still 0.2.0. Its run is of two_push in MuJoCo, and got a
# Ctrl-C after 4 of 6 trials; pushes.csv is that run's table. Its alignment is of an emulated so101,
# over a port. paddle.csv is paddle.xml in MuJoCo, with a gain of 12 and commands 0.06 s late.
THIRD = FIRST.with_name("c380ef3")
OF_THE_NOISE_PRIOR = {
    *("low", "high", "scatter", "sensor_noise", "scatter_range", "sensor_noise_range"),
    *("covariance", "dof", "wear_sd", "inseparable"),
}


def answer(name, release=SECOND):
    """What a release printed with --json."""
    return json.loads((release / "answers" / f"{name}.json").read_text())


def assert_same(new, old, where="", refitted=False):
    """Keys may have been added since, and sentences reworded.

    An estimate that is ``refitted`` has the same best values. Its noise and its intervals come from
    a weaker prior than those releases had, and on their few pushes differ in width.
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
    found = in_process(
        capsys, "excite", "--log", SECOND / "sweeps", "--no-servo", "--out", tmp_path
    )
    stored = document(SECOND / "actuator.yaml")["joints"]["swing"]
    assert found["joints"]["swing"]["runs"] == answer("excite")["joints"]["swing"]["runs"]
    fitted = document(tmp_path / "actuator.yaml")["joints"]["swing"]
    assert {key: fitted[key] for key in stored} == pytest.approx(stored, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "saved", "rig"),
    [("run_again", "run", SECOND / "rig.yaml"), ("two_push_again", "two_push/policy.yaml", "gym")],
)
def test_the_second_releases_policies_choose_the_speeds_that_they_chose(name, saved, rig):
    policy = catalog.make(str(SECOND / saved), Rig.load(rig))
    for push in answer(name)["pushes"]:
        action = policy.act(Target(push["target"]), PlanarPose(push["start"]), push["step"])
        assert action.speed == pytest.approx(push["speed"])


def test_a_calibrator_goes_on_from_the_second_releases_run_as_it_did():
    calibrator = Calibrator(SECOND / "rig.yaml", Estimate.load(SECOND / "run"))
    for push in answer("run_continued")["pushes"]:
        assert calibrator.estimate().speed_for(push["target"]) == pytest.approx(push["speed"])
        calibrator.observe(push["speed"], push["distance"], push["launch_speed"])


@pytest.mark.slow
def test_a_run_starts_from_the_second_releases_rig_and_fleet(tmp_path):
    files = "--rig", SECOND / "rig.yaml", "--calibration", SECOND / "fleet.yaml"
    (push,) = run_trials(*files, "--trials", 1, "--seed", 5, "--out", tmp_path)["pushes"]
    fleet = Estimate.load(SECOND / "fleet.yaml")
    assert push["speed"] == pytest.approx(fleet.speed_for(push["target"]))
    assert push["outcome"] == "stopped"


@pytest.fixture
def third(tmp_path, monkeypatch):
    """Works in a copy of the third release's files, as some commands write beside them."""
    monkeypatch.chdir(shutil.copytree(THIRD, tmp_path / "moved"))


def test_the_third_releases_interrupted_run_holds_the_same_pushes():
    pushes = source.read(THIRD / "interrupted").pushes
    assert_same([vars(push) for push in pushes], answer("interrupted", THIRD)["pushes"])


def test_the_third_releases_interrupted_run_keeps_its_estimate_and_its_policy(rig):
    stored = answer("interrupted", THIRD)
    assert_same(Estimate.load(THIRD / "interrupted").summary(), stored["estimate"])
    policy = catalog.make(str(THIRD / "interrupted"), rig)
    assert_same(catalog.to_document(policy), document(THIRD / "interrupted/policy.yaml"))


@pytest.mark.slow
@pytest.mark.usefixtures("third")
def test_the_third_releases_interrupted_run_resumes_to_its_end():
    before = answer("interrupted", THIRD)
    after = simreal("run", "--resume", "interrupted", "--peer-timeout", 120)
    assert_same(after["pushes"][: len(before["pushes"])], before["pushes"])
    assert (before["trials"], after["trials"], after["method"]) == (4, 6, "two_push")
    assert [push["trial"] for push in after["pushes"] if push["final"]] == [1, 2, 3, 4, 5, 6]
    assert after["estimate"]["pushes"] == 6


@pytest.mark.usefixtures("third")
def test_the_third_releases_touches_refit_to_the_rig_that_it_wrote(capsys):
    files = "--rig", "alignment/rig.yaml", "--touches", "alignment/aligned.touches.yaml"
    found = in_process(capsys, "align", *files, "--out", "alignment/again.yaml")
    stored = answer("align", THIRD)
    assert found["unidentified"] == stored["unidentified"]
    for key in ("residual", "misses", "tip_margin", "zero_margins"):
        assert found[key] == pytest.approx(stored[key], rel=0.05), key
    # The wrist roll's zero has a weaker prior than that release gave it, and so moves by 0.0003.
    new, old = Rig.load(found["rig"]), Rig.load("alignment/aligned.yaml")
    assert new.hardware.aligned_on == old.hardware.aligned_on
    assert new.hardware.zeros == pytest.approx(old.hardware.zeros, abs=5e-4)
    assert new.arm.contact_pose == pytest.approx(old.arm.contact_pose, abs=5e-4)
    assert new.lane.origin == pytest.approx(old.lane.origin, abs=5e-5)
    assert new.lane.heading == pytest.approx(old.lane.heading, abs=5e-5)


@pytest.mark.usefixtures("third")
def test_the_third_releases_aligned_rig_may_drive_the_servos_that_it_was_aligned_on():
    def nodes(rig):
        arm = {"backend": "hardware", "tracker": "manual", "port": "port", "record": False}
        return box_graph.describe(Settings(rig=f"alignment/{rig}", **arm)).nodes

    assert "driver" in nodes("aligned.yaml")
    with pytest.raises(InputError, match="is not aligned"):
        nodes("rig.yaml")
    servos = Path("alignment/arm.json")
    servos.write_text(servos.read_text().replace('"homing_offset": 311', '"homing_offset": 300'))
    with pytest.raises(InputError, match="calibration has changed"):
        nodes("aligned.yaml")


def test_the_third_releases_corrected_model_follows_its_recording_with_its_delay(capsys):
    found = in_process(capsys, "validate", THIRD / "corrected/paddle.xml", THIRD / "paddle.csv")
    assert found["error"] == pytest.approx(answer("validate", THIRD)["error"], rel=0.01)
    assert any("0.0601 s" in note for note in found["notes"])


@pytest.mark.usefixtures("third")
def test_the_third_releases_corrected_model_strikes_later_by_its_delay():
    def strike(model):
        (push,) = Run([f"world.model={model}"], rig="paddle", backend="mujoco").trials(1)
        return push

    corrected = Path("corrected/paddle.xml").absolute()
    undelayed = corrected.with_name("undelayed.xml")
    undelayed.write_text(re.sub("<!-- simreal.*-->", "", corrected.read_text()))
    late, early = strike(corrected), strike(undelayed)
    assert late.delay - early.delay == pytest.approx(0.06, abs=0.01)
    assert late.distance == pytest.approx(early.distance, rel=0.05)


@pytest.mark.slow
@pytest.mark.usefixtures("third")
def test_the_third_releases_recording_gives_the_same_corrected_model_and_ranges(capsys):
    line = "identify paddle.xml paddle.csv --fit delay --fit gain --seed 0 --out again"
    found, stored = in_process(capsys, *line.split()), answer("identify", THIRD)
    assert found["delay"] == pytest.approx(stored["delay"], abs=5e-4)
    ranges = document(Path(found["ranges"]))["parameters"]
    for name, old in document(THIRD / "corrected/ranges.yaml")["parameters"].items():
        assert {key: ranges[name][key] for key in old} == pytest.approx(old, rel=0.01), name


def test_the_third_releases_table_calibrates_to_the_estimate_that_it_gave(capsys):
    assert_same(in_process(capsys, "calibrate", THIRD / "pushes.csv"), answer("calibrate", THIRD))


@pytest.mark.parametrize("release", [SECOND, THIRD], ids=lambda folder: folder.name)
def test_a_releases_files_name_no_folder_but_the_one_that_they_were_made_in(release):
    decoder = pytest.importorskip("mcap_ros2.decoder")
    for file in filter(Path.is_file, release.rglob("*")):
        if file.suffix == ".mcap":
            reader = make_reader(
                io.BytesIO(file.read_bytes()), decoder_factories=[decoder.DecoderFactory()]
            )
            text = " ".join(str(message) for *_, message in reader.iter_decoded_messages())
        else:
            text = re.sub(r"base64,[\w+/=]+", "", file.read_text(errors="ignore"))
        paths = re.findall(r"/(?:home|root|work|tmp|usr|opt|var)/[\w./-]*", text)
        assert [path for path in paths if not path.startswith("/tmp/lab/")] == [], file
