"""What the gate assumed, when it withholds a pass, and several recordings as one sequence."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from support import RELEASED
from support.commands import in_process, run_trials

from simreal_ros import InputError
from simreal_ros.cli.main import main
from simreal_ros.evaluation.gate import Gate
from simreal_ros.pushing.analysis import sessions
from simreal_ros.pushing.analysis.audit import Audit
from simreal_ros.pushing.analysis.sessions import Session
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.records.push import Push


def table(path, errors, span=(0.5, 2.0), speeds=True, seed=0, extra=""):
    """Pushes aimed for a friction of 0.35, each of which ends off by its share of ``errors``."""
    rng = np.random.default_rng(seed)
    targets = rng.uniform(*span, len(errors))
    stops = targets * (1 + np.array(errors) + rng.normal(0, 0.004, len(errors)))
    rows = zip(targets, stops, np.sqrt(2 * 9.81 * 0.35 * targets), strict=True)
    lines = [",".join(f"{value:.4f}" for value in row[: 2 + speeds]) for row in rows]
    path.write_text("\n".join(["target,distance" + ",speed" * speeds, *lines, extra]))
    return path


def test_it_says_by_which_rig_and_tolerance_it_judged(tmp_path, capsys):
    file = table(tmp_path / "t.csv", [0] * 90)
    found = in_process(capsys, "gate", file)
    assert (found["rig"], found["tolerance"], found["range"]) == ("gym", 0.05, [0.5, 2])
    assert (found["change"], found["notes"]) == (None, [])
    assert main(["gate", str(file)]) == 0
    assert "the rig 'gym': a hit stops within 5 cm along" in capsys.readouterr().out


def test_a_small_arms_misses_do_not_pass_by_a_large_ones_tolerance(tmp_path, capsys):
    file = table(tmp_path / "t.csv", [0.18] * 100, (0.15, 0.25), speeds=False)
    found = in_process(capsys, "gate", file, status=3)
    assert (found["trials"], found["out_of_range"], found["more_if_all_hit"]) == (0, 100, None)
    main(["gate", str(file)])
    assert "--rig so101" in capsys.readouterr().out
    assert in_process(capsys, "gate", file, "--rig", "so101", status=1)["successes"] == 0


def test_nor_when_the_two_ranges_overlap(tmp_path, capsys):
    file = table(tmp_path / "t.csv", [0] * 200, (0.3, 0.9))
    found = in_process(capsys, "gate", file, status=3)
    assert found["successes"] == 200 - found["out_of_range"] > 88
    assert in_process(capsys, "gate", file, "--rig", "paddle")["successes"] == 200


@pytest.mark.parametrize("speeds", [True, False])
def test_misses_since_a_change_withhold_the_pass(tmp_path, capsys, speeds):
    file = table(tmp_path / "t.csv", [0] * 980 + [-0.2] * 20, speeds=speeds)
    found = in_process(capsys, "gate", file, status=3)
    assert found["change"] == {"trial": 981, "trials": 20, "successes": 0}
    assert (found["successes"], found["low"]) == (980, 0)


def test_as_many_misses_spread_over_the_run_pass(tmp_path, capsys):
    file = table(tmp_path / "t.csv", ([0] * 49 + [-0.2]) * 20)
    assert in_process(capsys, "gate", file)["change"] is None


@pytest.mark.parametrize(("misses", "status"), [(0, 0), (2, 3)])
def test_a_change_of_friction_is_named_and_the_trials_since_must_keep_up(
    tmp_path, capsys, misses, status
):
    errors = [0] * 300 + [0.1] * 10 + [0.3] * misses + [0.1] * 10
    file = table(tmp_path / "t.csv", errors, (0.3, 0.35))
    found = in_process(capsys, "gate", file, "--rig", "paddle", status=status)
    assert found["change"] == {"trial": 301, "trials": 20 + misses, "successes": 20}


def test_a_run_that_stops_at_its_pass_keeps_it_wherever_the_world_changed(rig):
    rng = np.random.default_rng(0)
    for _ in range(5):
        gate, pushes = Gate(0.8), []
        while gate.verdict == "inconclusive":
            hit = bool(rng.random() < 0.92)
            pushes.append(Push(len(pushes), target=1.0, distance=1.0, success=hit, frozen=True))
            gate.add(pushes[-1])
        recorded = source.Source(rig, pushes)
        assert {Audit.of(recorded, 0.8, at).verdict for at in range(len(pushes))} == {"pass"}


def test_a_live_gates_recording_gets_its_verdict_even_where_a_streak_delayed_the_pass():
    run = source.read(RELEASED / "0.2.0/two_push")
    run = replace(run, info=replace(run.info, gate=0.8))
    rng, delayed = np.random.default_rng(0), 0
    for _ in range(5):
        gate, pushes = Gate(0.8), []
        while gate.verdict == "inconclusive":
            hit = not 12 <= len(pushes) < 16 and bool(rng.random() < 0.98)
            pushes.append(Push(len(pushes), target=1.0, distance=1.0, success=hit, frozen=True))
            gate.add(pushes[-1])
        delayed += bool(gate.streaks)
        for at in range(0, len(pushes), 40):
            found = Audit.of(replace(run, pushes=pushes), 0.8, at).summary()
            assert found.items() >= gate.summary().items()
    assert delayed


def test_rows_without_a_target_are_said_not_to_be_judged(tmp_path, capsys):
    file = table(tmp_path / "t.csv", [0] * 90, extra=",1.6,3.31\n" * 30)
    found = in_process(capsys, "gate", file)
    assert (found["trials"], found["untargeted"]) == (90, 30)
    assert found["notes"][-1].startswith("30 not judged for having no target: trial 91, 92")


def test_the_report_withholds_the_pass_too(tmp_path, capsys):
    file = table(tmp_path / "t.csv", [0] * 400 + [-0.2] * 6, speeds=False)
    in_process(capsys, "report", file, "--out", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "Inconclusive at 95%" in page
    assert "the world changed at trial 401" in page
    assert "a hit stops within 5 cm" in page


def test_tables_count_as_one_sequence_in_the_order_given(tmp_path, capsys):
    first, second = (table(tmp_path / f"{n}.csv", [0] * 250, seed=n) for n in (1, 2))
    bad = table(tmp_path / "bad.csv", [-0.2] * 6, seed=3, speeds=False)
    found = in_process(capsys, "gate", bad, first, second, status=3)  # for their streak
    assert (found["trials"], found["change"]) == (506, None)
    found = in_process(capsys, "gate", first, second, bad, status=3)
    assert found["change"]["trial"] == f"1 of {bad}"


def test_no_trial_counts_twice(tmp_path, capsys):
    file = table(tmp_path / "t.csv", [0] * 50)
    header, *rows = file.read_text().splitlines(keepends=True)
    (tmp_path / "end.csv").write_text("".join([header, *rows[10:]]))
    for other in (file, shutil.copy(file, tmp_path / "copy.csv"), tmp_path / "end.csv"):
        assert "the same trials" in in_process(capsys, "gate", other, file, status=2)["error"]


def test_a_table_beside_a_run_is_judged_by_the_runs_rig(tmp_path, capsys):
    file = table(tmp_path / "t.csv", [0] * 10, (0.3, 0.9))
    found = in_process(capsys, "gate", file, RELEASED / "0.2.0/run", status=3)
    assert (found["rig"], found["trials"], found["out_of_range"]) == ("lab_paddle", 15, 0)


def test_tables_that_name_different_rigs_are_refused(tmp_path, capsys):
    for name in ("gym", "paddle"):
        text = f"rig,step,final,target,distance\n{name},1,true,0.7,0.71\n"
        (tmp_path / f"{name}.csv").write_text(text)
    found = in_process(capsys, "gate", *sorted(tmp_path.iterdir()), status=2)
    assert "of the rigs 'gym' and 'paddle'" in found["error"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 3}, "both simulate the seed 3"),
        ({"backend": "hardware"}, "the backends builtin and hardware"),
        ({"policy": "calibrated"}, "the policies two_push and calibrated"),
        ({}, "learnt from different pushes"),
    ],
)
def test_runs_that_are_not_of_one_frozen_policy_are_refused(tmp_path, change, cause):
    path = RELEASED / "0.2.0/two_push"
    run = source.read(path)
    other = replace(run, pushes=[], info=replace(run.info, **{"seed": 4} | change))
    with pytest.raises(InputError, match=cause):
        sessions.join([Session(path, run), Session(tmp_path, other)])


@pytest.mark.slow
def test_a_run_that_goes_on_with_anothers_policy_adds_to_its_trials(tmp_path, capsys):
    first = RELEASED / "0.2.0/two_push"
    run_trials("--policy", first, "--frozen", "--trials", 3, "--seed", 8, "--out", tmp_path)
    assert in_process(capsys, "gate", first, tmp_path, status=3)["trials"] == 8
    other_rig = in_process(capsys, "gate", first, RELEASED / "0.2.0/run", status=2)
    assert "their rigs differ" in other_rig["error"]
