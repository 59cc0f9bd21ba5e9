"""The summary and the report end with one command, and that command works."""

import html
import shlex

import pytest
from support.commands import in_process, simreal


@pytest.mark.slow
def test_the_first_run_leads_to_a_gate_in_the_same_world_and_that_to_an_export(tmp_path, capsys):
    changes = ["--set", "world.friction=0.5", "--set", "targets.tolerance=0.2"]
    first = simreal("run", *changes, "--trials", 8, "--seed", 1, "--out", tmp_path / "<my> run")
    page = (tmp_path / "<my> run/report.html").read_text()
    assert "<h1>The first trial missed, then 7 of 7 hit</h1>" in page
    assert "Inconclusive" not in page
    assert "<my>" not in page
    assert html.unescape(page).endswith(f"{first['next']}</pre>\n</body>\n</html>")

    assert first["next"].endswith("--gate 0.95")
    gated = simreal(*shlex.split(first["next"])[1:], "--seed", 2, "--out", tmp_path / "gate")
    assert (gated["gate"]["verdict"], gated["gate"]["tolerance"]) == ("pass", 0.2)
    assert round(gated["friction"], 1) == 0.5
    assert in_process(capsys, *shlex.split(gated["next"])[1:], "--ranges", tmp_path / "r.yaml")
