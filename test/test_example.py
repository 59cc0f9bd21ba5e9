"""The README's first command, on the arm and the log in examples/."""

import runpy

import numpy as np
import pytest
import yaml
from support import ROOT
from support.commands import in_process

MODEL, LOG = ROOT / "examples/arm.xml", ROOT / "examples/arm_log.csv"


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(ROOT / "examples/make_arm_log.py"))


def test_the_log_is_what_its_script_writes(script, tmp_path):
    script["write"](tmp_path / "log.csv")
    shipped, made = (
        np.loadtxt(file, delimiter=",", skiprows=1) for file in (LOG, tmp_path / "log.csv")
    )
    assert np.abs(made - shipped).max() < script["NOISE"] / 2


@pytest.mark.slow
def test_identify_finds_the_true_values_and_changes_no_other(script, tmp_path, capsys):
    answer = in_process(capsys, "identify", MODEL, LOG, "--out", tmp_path)
    changed = {p["name"]: p["mean"] for p in answer["parameters"] if p["mean"] != p["start"]}
    assert changed == pytest.approx(script["TRUE"], rel=0.05)
    assert answer["after"]["joints"] < 1.2 * script["NOISE"] < answer["before"]["joints"] / 20
    ranges = yaml.safe_load((tmp_path / "ranges.yaml").read_text())
    assert list(ranges.items())[:2] == [("kind", "parameter_ranges"), ("format", 1)]
    assert "shoulder.gain (N m/rad)" in (tmp_path / "report.html").read_text()
