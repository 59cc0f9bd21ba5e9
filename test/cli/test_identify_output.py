"""What `simreal identify` prints and writes for each verdict, and when it is cut short."""

import errno
import html
import json
import os
import re
import signal
from dataclasses import replace
from subprocess import PIPE, TimeoutExpired

import mujoco
import numpy as np
import pytest
import yaml
from support import altered
from support.commands import SIMREAL, in_process

from simreal_ros import InputError, api, identify, validate
from simreal_ros.cli.main import main
from simreal_ros.data import run_folder
from simreal_ros.engines.catalog import open_model

TRUTH = {"gain": 6.0, "damping": 0.3, "dry_friction": 0, "delay": 0.02}
RESULTS = [
    "correction.json",
    "ranges.yaml",
    "replay.png",
    "report.html",
    "servo.xml",
    "servo.xml.orig",
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servo")
    (folder / "servo.xml").write_text(altered.SERVO)
    return folder / "servo.xml", altered.sweeps(folder / "log.csv", TRUTH, trials=4, scatter=0)


@pytest.fixture(scope="module")
def found(files):
    return identify(*files, fit=["gain", "delay"])


@pytest.fixture
def show(files, tmp_path, monkeypatch, capsys):
    """Runs the command on a result that is at hand. Gives the status, the text and the page's."""

    def run(result, *options):
        monkeypatch.setattr(api, "identify", lambda *_, **__: result)
        status = main(["identify", *map(str, files), "--out", str(tmp_path / "a/b"), *options])
        page = tmp_path / "a/b/report.html"
        words = re.sub(r"<.*?>", "", page.read_text()) if page.exists() else ""
        return status, capsys.readouterr().out, html.unescape(words)

    return run


def test_the_terminal_and_the_page_say_the_same_of_an_accepted_fit(found, show, tmp_path):
    gain, delay = found.parameters
    result = replace(
        found, parameters=[replace(gain, suspect=True), delay], offsets={"elbow": -0.1}
    )
    status, text, page = show(result)
    assert (status, sorted(os.listdir(tmp_path / "a/b"))) == (0, RESULTS)
    assert f"BETTER       {found.reason}" in text
    assert re.search(r"^elbow.gain +10 +[56].* N m/rad$", text, re.MULTILINE)
    assert "elbow.gain (N m/rad), suspect" in page
    assert "delay (s)" in page
    share = f"of the motion to {found.after.fraction_of_motion:.1%}"
    for said in (
        found.reason[1:],
        share,
        "plus: elbow -5.73°",
        f"back by {1000 * found.delay:.1f} ms",
        "them: elbow.gain",
    ):
        assert said in text
        assert said in page
    ranges = yaml.safe_load((tmp_path / "a/b/ranges.yaml").read_text())["parameters"]
    assert [one["unit"] for one in ranges.values()] == ["N m/rad", "s"]


@pytest.mark.parametrize("verdict", ["no better", "poor fit"])
def test_a_rejected_fit_shows_no_values_and_leaves_no_model_or_ranges(
    found, show, tmp_path, verdict
):
    status, text, page = show(replace(found, verdict=verdict, reason="it is so"))
    assert (status, sorted(os.listdir(tmp_path / "a/b"))) == (1, ["replay.png", "report.html"])
    assert re.search(f"^{verdict.upper()} +it is so$", text, re.MULTILINE)
    assert f"{verdict.capitalize()} on trials that the fit never saw\n  It is so." in page
    for said in (text, page):
        assert "elbow.gain" not in said
        assert "hold commands back" not in said


def test_the_json_of_a_rejected_fit_names_no_model_and_no_ranges(found, show):
    answer = json.loads(show(replace(found, verdict="poor fit"), "--json")[1])
    assert (answer["verdict"], answer["model"], answer["ranges"]) == ("poor fit", None, None)
    assert [one["unit"] for one in answer["parameters"]] == ["N m/rad", "s"]


def test_from_python_a_rejected_fit_gives_nothing_unless_forced(found, tmp_path):
    rejected = replace(found, verdict="no better")
    for ask in (rejected.model, rejected.ranges, lambda: rejected.save(tmp_path / "out")):
        with pytest.raises(InputError, match=r"rejected as 'no better'.*force=True"):
            ask()
    assert not os.listdir(tmp_path)
    assert rejected.ranges(force=True) == found.ranges()
    assert rejected.save(tmp_path, force=True).is_file()


@pytest.mark.parametrize("failing", ["servo.xml", "ranges.yaml"])
def test_a_full_disk_leaves_nothing(found, show, tmp_path, monkeypatch, failing):
    write, before = run_folder.replace_file, []

    def until_full(path, content):
        if path.name == failing:
            before.extend(os.listdir(path.parent))
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(path, content)

    monkeypatch.setattr(run_folder, "replace_file", until_full)
    status, text, _ = show(found, "--json")
    assert (status, os.listdir(tmp_path)) == (2, [])
    assert "No space left" in json.loads(text)["error"]
    assert failing != "servo.xml" or set(before) == {*RESULTS} - {"servo.xml"}


@pytest.mark.parametrize("compiled", [False, True])
def test_a_model_states_its_offsets_and_validate_obeys_them(found, files, tmp_path, compiled):
    if compiled:
        found = replace(found, _source=open_model(mujoco.MjModel.from_xml_path(str(files[0]))))
    rows = np.loadtxt(files[1], delimiter=",", skiprows=1)
    rows[:, 2:] -= 0.5  # the encoder reads less than the true angle
    log = altered.write(tmp_path / "off.csv", "trial,t,elbow.command,elbow.position", [rows])
    shifted = replace(found, values={**found.values, "elbow.offset": 0.5})
    stated, plain = (
        validate(one.save(tmp_path / name), log) for name, one in (("a", shifted), ("b", found))
    )
    assert 5 * stated.error["joints"] < plain.error["joints"]
    assert any("offset" in note for note in stated.notes)
    assert any("delayed by" in note for note in stated.notes)


def test_validate_gives_the_error_beside_the_motion(files, capsys):
    fraction = in_process(capsys, "validate", *files)["fraction_of_motion"]
    assert main(["validate", *map(str, files)]) == 0
    (shown,) = re.findall(r"([\d.]+)% of the motion", capsys.readouterr().out)
    assert float(shown) == pytest.approx(100 * fraction, abs=0.5)


@pytest.mark.slow
def test_sigterm_leaves_no_temporary_folder(files, spawn, tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    line = [*SIMREAL, "identify", *files, "--out", tmp_path / "out"]
    process = spawn(line, stderr=PIPE, env=os.environ | {"TMPDIR": str(scratch)})
    while not list(scratch.glob("simreal-*/*")):
        with pytest.raises(TimeoutExpired):
            process.wait(0.02)
    process.terminate()
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode, os.listdir(scratch)) == (128 + signal.SIGTERM, [])
    assert not (tmp_path / "out").exists()
