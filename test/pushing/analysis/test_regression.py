"""Misses as cases, and the report that shows them."""

import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support.commands import in_process, simreal

from simreal_ros.pushing import rig_file
from simreal_ros.pushing.analysis.regression_cases import Case
from simreal_ros.pushing.rig import Rig

NAME = "<script>alert('&')</script>"


@pytest.fixture(scope="module")
def floor_changed(tmp_path_factory):
    """A policy of the old floor, frozen, on a new one; and a rig with a name that is markup."""
    folder = tmp_path_factory.mktemp("changed")
    text = rig_file.locate("gym").read_text().replace("name: gym", f'name: "{NAME}"')
    (folder / "rig.yaml").write_text(text)
    write_pushes(folder / "old.csv", [0.35] * 20)
    options = ["--rig", folder / "rig.yaml", "--policy"]
    simreal("train", folder / "old.csv", *options, "calibrated", "--out", folder / "old.yaml")
    run = ["--frozen", "--set", "world.friction=0.42", "--trials", 20, "--seed", 0]
    simreal("run", *options, folder / "old.yaml", *run, "--out", folder / "run")
    return folder


def write_pushes(path, frictions, scatter=0.02):
    """A policy for a friction of 0.35, on floors of these."""
    rng, lines = np.random.default_rng(0), ["target,speed,distance"]
    for friction in frictions:
        target = rng.uniform(0.5, 2)
        distance = target * 0.35 / friction * rng.normal(1, scatter)
        lines.append(f"{target},{(2 * 9.81 * 0.35 * target) ** 0.5},{distance}")
    path.write_text("\n".join(lines))
    return path


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.addresses = set(), "", []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
def test_cases_of_a_changed_floor_fail_the_old_policy_and_pass_the_new(
    floor_changed, capsys, monkeypatch
):
    monkeypatch.chdir(floor_changed)
    added = in_process(capsys, "regress", "add", "run")
    assert [case["cause"] for case in added["cases"]] == ["avoidable"] * 20
    assert Case.load(Path(added["cases"][0]["file"])).world.friction == pytest.approx(
        0.42, rel=0.02
    )
    assert in_process(capsys, "regress", "add", "run")["added"] == 0
    assert "give its file with --rig" in in_process(capsys, "regress", "run", status=2)["error"]

    trying = ["regress", "run", "--rig", "rig.yaml"]
    old = in_process(capsys, *trying, "--policy", "old.yaml", status=1)
    new = in_process(capsys, *trying, "--calibration", "run")
    assert (old["failed"], new["passed"]) == (20, 20)
    suite = ElementTree.parse(old["junit"]).find("testsuite")
    assert (suite.get("tests"), len(suite.findall("testcase/failure"))) == ("20", 20)
    assert suite.find("testcase").get("classname") == f"{NAME}.avoidable"
    assert ElementTree.parse(new["junit"]).find("testsuite").get("failures") == "0"


def test_scatter_and_mishaps_are_told_from_misses_that_a_policy_could_avoid(tmp_path, capsys):
    frictions = [0.35] * 20 + [0.9] + [0.35] * 39 + [0.45] * 12
    table = write_pushes(tmp_path / "t.csv", frictions, scatter=0.025)
    added = in_process(capsys, "regress", "add", table, "--cases", tmp_path / "cases")["cases"]
    cases = {case.happened["trial"]: case for case in (Case.load(Path(c["file"])) for c in added)}
    assert cases.pop(21).cause == "mishap"
    assert {case.cause for trial, case in cases.items() if trial > 60} == {"avoidable"}
    assert [c.world.friction for t, c in cases.items() if t > 60] == pytest.approx(
        [0.45] * 12, rel=0.03
    )
    assert {case.cause for trial, case in cases.items() if trial <= 60} == {"scatter"}


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        (None, 3, "holds no case"),
        ("format: 2", 2, "upgrade simreal_ros"),
        ("{format: 1, rig: gym, target: 1, cause: scatter, world: {fricton: 1}}", 2, "'friction'"),
    ],
)
def test_cases_that_cannot_be_run_are_named(tmp_path, capsys, text, status, message):
    if text:
        (tmp_path / "case.yaml").write_text(text)
    options = ["--cases", tmp_path, "--junit", tmp_path / "j.xml"]
    assert message in in_process(capsys, "regress", "run", *options, status=status)["error"]


@pytest.mark.slow
def test_every_run_writes_the_report_that_the_command_does(floor_changed, tmp_path, capsys):
    again = in_process(capsys, "report", floor_changed / "run", "--out", tmp_path / "r.html")
    live, page = Page(floor_changed / "run/report.html"), Page(again["report"])
    assert (live.text, live.addresses) == (page.text, page.addresses)
    order = ["Fail: below 95%", "Predicted against", "Friction over", "Gaps", "Failures", "seed"]
    assert re.search(".*".join(order), page.text, re.DOTALL)
    assert "0 of 20 fresh trials hit" in page.text
    assert NAME in page.text
    assert "script" not in page.tags
    assert [address[:15] for address in page.addresses] == ["data:image/png;"] * 3
    assert Rig.load(floor_changed / "rig.yaml").name == NAME


def test_the_real_cube_has_a_report(data, tmp_path, capsys):
    table = data / "cube_slides/pushes.csv"
    text = Page(in_process(capsys, "report", table, "--out", tmp_path / "r.html")["report"]).text
    assert "No trial had a target" in text
    assert "effective friction is 0.21" in text


def test_a_table_of_results_alone_has_a_report(tmp_path, capsys):
    (tmp_path / "t.csv").write_text("trial,target,distance\n<b>a,1,1.2\n2,1,\n")
    page = Page(
        in_process(capsys, "report", tmp_path / "t.csv", "--out", tmp_path / "r.html")["report"]
    )
    assert "0 of 2 fresh trials hit" in page.text
    assert "<b>a" in page.text
