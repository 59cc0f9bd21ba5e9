"""Every policy in the live graph."""

import hashlib
import json
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from subprocess import PIPE

import pytest
from support import ROOT
from support.commands import SIMREAL, in_process, run_trials, simreal

from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.policies import catalog

pytestmark = pytest.mark.slow

# Whether it ends near its target at the fourth trial, on a floor that the simulator has wrong.
LEARNS = {
    **dict.fromkeys(("sim_only", "randomized"), False),
    **dict.fromkeys(("real_only", "averaging", "calibrated_randomized", "adr"), True),
    **dict.fromkeys(("cotrained", "finetuned", "world_model"), True),
}


@pytest.fixture(scope="module")
def two_push(tmp_path_factory):
    options = ["--policy", "two_push", "--gate", 0.8, "--seed", 0]
    return simreal("run", *options, "--out", tmp_path_factory.mktemp("two_push"))


def test_no_policy_goes_untested():
    others = {"calibrated", "two_push", "teleop", "imitation", "correcting"}
    assert {*LEARNS, *others} == set(catalog.NAMES)


@pytest.mark.parametrize("method", LEARNS)
def test_a_method_runs_learns_and_is_saved(rig, tmp_path, method):
    options = ["--practice", 6, "--frozen", "--trials", 8, "--seed", 1]
    options += ["--set", "world.friction=0.4"]
    result = run_trials("--policy", method, *options, "--out", tmp_path)
    aimed = [push for push in result["pushes"] if push["target"]]
    saved = catalog.make(result["policy"], rig)
    assert [push["trial"] for push in aimed] == [7, 8]
    for push in aimed:
        assert push["speed"] == pytest.approx(saved.speed_for(push["target"]), rel=1e-9)
        assert (abs(push["distance"] / push["target"] - 1) < 0.1) is LEARNS[method]
        assert (push["chance"] > 0.3) is LEARNS[method]


def test_two_pushes_end_on_the_target(two_push):
    pushes = two_push["pushes"]
    assert [push["step"] for push in pushes[:10]] == [1, 2] * 5
    assert (two_push["trials"], two_push["successes"]) == (25, 20)
    assert (two_push["gate"]["verdict"], two_push["gate"]["trials"]) == ("pass", 20)
    nudged = [pair for pair in pairwise(pushes[10:]) if pair[1]["step"] == 2]
    assert len(nudged) >= 5
    for first, nudge in nudged:
        assert (first["final"], first["success"], nudge["final"]) == (False, None, True)
        assert nudge["start"] == pytest.approx(first["distance"], abs=1e-9)
        assert first["distance"] < first["target"] - 0.05
        assert abs(nudge["start"] + nudge["distance"] - nudge["target"]) <= 0.05
    assert two_push["estimate"]["pushes"] == 25  # no nudge is taken for a slide from the mark


def test_a_saved_policy_runs_again_as_it_was(two_push, tmp_path):
    options = ["--policy", Path(two_push["policy"]).parent, "--frozen", "--trials", 6, "--seed", 0]
    again = run_trials(*options, "--out", tmp_path)
    before = next(push for push in two_push["pushes"] if push["trial"] == 6)
    after = next(push for push in again["pushes"] if push["trial"] == 6)
    assert (after["target"], after["speed"]) == (before["target"], before["speed"])
    assert Path(again["policy"]).read_text() == Path(two_push["policy"]).read_text()


def test_a_persons_strikes_train_a_policy(spawn, tmp_path, capsys):
    options = ["--policy", "teleop", "--trials", 4, "--seed", 0, "--out", tmp_path / "demos"]
    run = spawn([*SIMREAL, "run", *options, "--json"], stdin=PIPE, stdout=PIPE, stderr=PIPE)
    factors, shown = iter([1, 0.6, 1, 1]), ""
    for line in run.stderr:
        shown += line
        if "The target is at" in line:
            speed = next(factors) * (2 * 9.81 * 0.35 * float(line.split()[5])) ** 0.5
            run.stdin.write(f"25\n{speed:.3f}\n".replace(".", ","))
            run.stdin.flush()
    assert shown.count("Refused: '25' is not a speed from 0.5 to 6 m/s") == 4
    good = json.load(run.stdout)["successes"]
    options = ["--policy", "imitation", "--out", tmp_path / "cloned.yaml"]
    assert 2 <= in_process(capsys, "train", tmp_path / "demos", *options)["used"] == good <= 3
    options = ["--policy", tmp_path / "cloned.yaml", "--trials", 10, "--seed", 1]
    assert simreal("run", *options, "--out", tmp_path / "cloned")["successes"] >= 6


def test_the_example_trains_a_policy_that_the_graph_runs(two_push, tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples/own_policy.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    subprocess.run([sys.executable, "own_policy.py", two_push["calibration"]], check=True)
    result = simreal("run", "--policy", "own_policy:Learned", "--trials", 20, "--seed", 2)
    assert result["successes"] >= 15
    assert (result["policy"], result["expected_success"]) == (None, None)
    assert result["method"] == "own_policy:Learned"
    digest = hashlib.sha256((tmp_path / "own_policy.py").read_bytes()).hexdigest()
    recorded = source.read(Path(result["bag"])).info
    assert (recorded.policy, recorded.code["sha256"]) == ("own_policy:Learned", digest)
    assert digest in Path(result["report"]).read_text()


def test_an_unsure_policy_explores_before_it_aims(tmp_path):
    options = ["--min-chance", 0.85, "--explore", "--trials", 15, "--seed", 0, "--out", tmp_path]
    pushes = run_trials(*options)["pushes"]
    struck = [push for push in pushes if push["target"] and push["outcome"] != "declined"]
    assert pushes[0]["target"] is None
    assert min(push["chance"] for push in struck) >= 0.85


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--policy two_push --rig paddle", "the rig 'paddle' cannot reach the box again"),
        ("--policy two_push --rig so101", "the rig 'so101' cannot reach the box again"),
        ("--policy twopush", "Did you mean 'two_push'?"),
        ("--policy imitation", "needs demonstrations"),
        ("--policy nowhere:Policy", "No module named 'nowhere'"),
        ("--policy json:dumps", "must be a class with a method act"),
        ("--policy teleop --practice 3", "a person chooses every strike"),
        ("--min-chance 80", "'min_chance' is 80"),
    ],
)
def test_a_policy_that_cannot_run_is_refused_at_once(tmp_path, capsys, arguments, message):
    error = in_process(capsys, "run", *arguments.split(), "--out", tmp_path / "out", status=2)
    assert message in error["error"]
    assert not (tmp_path / "out").exists()
