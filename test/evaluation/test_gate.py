"""The gate: its statistics, and its command on tables and runs of the box task."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import binom
from support import RELEASED
from support.commands import in_process, simreal

from simreal_ros import Rig
from simreal_ros.cli.main import main
from simreal_ros.data.scores import Score
from simreal_ros.evaluation import sequential
from simreal_ros.evaluation.gate import Gate
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.records.push import Push, PushOutcome, Strike, with_last_trial_ended

counts = st.integers(0, 400).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


def table(path, hits, misses, header="target,distance", extra=""):
    path.write_text(f"{header}\n" + "1.0,1.05\n" * hits + "1.0,0.94\n" * misses + extra)
    return path


def chance_of_ever_passing(require, rate, trials):
    """Exactly: the distribution of the misses is carried forward, less whatever has passed."""
    open_paths, allowed = np.array([1.0]), -1
    for count in range(1, trials + 1):
        open_paths = np.convolve(open_paths, [rate, 1 - rate])
        while sequential.shows_above(require, count - allowed - 1, count):
            allowed += 1
        open_paths[: allowed + 1] = 0
    return 1 - open_paths.sum()


@pytest.mark.parametrize("require", [0.5, 0.9, 0.95, 0.99])
def test_looking_after_every_trial_seldom_passes_a_robot_that_is_only_at_the_mark(require):
    assert 0.01 < chance_of_ever_passing(require, require, 2000) <= 0.05


@pytest.mark.parametrize("require", [0.8, 0.95])
def test_a_steady_robot_at_the_mark_is_seldom_said_to_have_relapsed(require):
    hits = np.random.default_rng(0).random((400, 200)) < require
    assert sum(sequential.relapse(require, np.flatnonzero(~run), 200) > 0 for run in hits) <= 2


def test_a_relapse_takes_three_misses_and_begins_at_the_first():
    found = [sequential.relapse(0.99, [0, *range(501, 501 + n)], 501 + n) for n in (2, 3, 20)]
    assert found == [0, 3, 20]


def test_a_perfect_robot_passes_for_95_percent_at_its_88th_trial():
    assert [Gate(0.95, n, n).verdict for n in (87, 88)] == ["inconclusive", "pass"]


@given(counts, st.floats(0.05, 0.99))
def test_the_evidence_is_the_integral_that_defines_it(count, rate):
    hits, trials = count
    peak = [min(max(hits / max(trials, 1), rate), 1)]
    mixture = quad(lambda p: binom.pmf(hits, trials, p), rate, 1, points=peak, epsabs=0)[0]
    if (claim := binom.pmf(hits, trials, rate)) > 1e-200 and mixture > 1e-200:
        expected = math.log(mixture / (1 - rate) / claim)
        assert sequential.evidence_above(rate, hits, trials) == pytest.approx(expected, abs=1e-5)


@given(counts, st.floats(0.05, 0.99))
def test_the_bounds_and_the_trials_still_needed_agree_with_the_verdict(count, require):
    hits, trials = count
    found = Gate(require, trials, hits).summary()
    assert (found["verdict"] == "pass") is (found["low"] > require - 1e-8)
    assert (found["verdict"] == "fail") is (found["high"] < require + 1e-8)
    more = found["more_if_all_hit"]
    assert Gate(require, trials + more, hits + more).verdict == "pass"
    assert not more or Gate(require, trials + more - 1, hits + more - 1).verdict != "pass"


def test_only_the_last_push_of_a_frozen_policys_trial_counts():
    pushes = [
        Push(1, target=1.0, distance=1.0, success=True),
        Push(2, target=1.0, distance=0.8, final=False, frozen=True),
        Push(2, target=1.0, distance=0.2, start=0.8, step=2, success=True, frozen=True),
        Push(3, PushOutcome.ABORTED, target=1.0, success=False, frozen=True),
    ]
    assert Gate.of(pushes, 0.9) == Gate(0.9, trials=2, successes=1, unmeasured=1, learning=1)


def test_a_nudge_neither_hides_a_miss_to_the_side_nor_a_trial_that_was_cut_off(rig):
    first = Strike(1, 1.0, 2.0, final=False, frozen=True)
    assert first.conclude(Push(1, distance=0.85, sideways=0.12), rig.targets).success is False
    short = first.conclude(Push(1, distance=0.85, sideways=0.04), rig.targets)
    assert Gate.of(with_last_trial_ended([short]), 0.9) == Gate(0.9, trials=1, unmeasured=1)
    nudge = Strike(1, 1.0, 1.0, step=2, start=0.85, aside=short.sideways)
    results = [
        nudge.conclude(Push(1, distance=0.15, sideways=y), rig.targets).success for y in (0, 0.02)
    ]
    assert results == [True, False]


def test_another_rigs_tolerance_judges_a_run_anew():
    run = RELEASED / "0.1.0"
    pushes = source.read(run, Rig.load("gym", ["targets.tolerance=0.075"])).pushes
    assert [push.success for push in pushes] == [False, True, True, False]


@pytest.mark.parametrize(
    ("hits", "misses", "verdict", "status"),
    [
        (100, 0, "pass", 0),
        (59, 0, "inconclusive", 3),
        (96, 4, "inconclusive", 3),
        (75, 25, "fail", 1),
    ],
)
def test_a_table_is_judged_by_target_and_distance(tmp_path, capsys, hits, misses, verdict, status):
    found = in_process(capsys, "gate", table(tmp_path / "t.csv", hits, misses), status=status)
    assert (found["verdict"], found["trials"], found["successes"]) == (verdict, hits + misses, hits)
    assert 0 < found["low"] < hits / (hits + misses)
    assert (found["more_trials"] == 0) is (verdict != "inconclusive")


def test_a_row_without_a_distance_is_unmeasured_and_one_without_a_target_no_trial(tmp_path, capsys):
    file = table(tmp_path / "t.csv", 88, 0, extra="1.0,\n1.0,0\n,0.7\n")
    found = in_process(capsys, "gate", file, status=3)
    assert (found["trials"], found["successes"], found["unmeasured"]) == (90, 88, 1)
    assert found["notes"] == ["1 left out for a missing value: line 92"]


def test_a_requirement_in_percent_or_a_table_in_centimetres_is_questioned(tmp_path, capsys):
    file = table(tmp_path / "t.csv", 1, 0)
    assert "as in 0.95" in in_process(capsys, "gate", file, "--require", 95, status=2)["error"]
    file.write_text("target,distance\n100,102\n")
    assert "'target (cm)'" in in_process(capsys, "gate", file, status=2)["error"]


@pytest.mark.slow
def test_a_live_gate_ends_the_run_as_soon_as_it_fails_one_push_at_99_percent(tmp_path, capsys):
    result = simreal("run", "--gate", 0.99, "--seed", 0, "--out", tmp_path, status=1)
    found = in_process(capsys, "gate", tmp_path, "--require", 0.99, status=1)
    assert result["gate"].items() <= found.items()
    assert found["trials"] == result["trials"] - 10
    assert Gate(0.99, found["trials"] - 1, found["successes"]).verdict == "inconclusive"
    assert 0.8 < found["simulated"] < 0.97
    assert "Fail: below 99%" in (tmp_path / "report.html").read_text()


def gate_on(results, require=0.95):
    """From a text with 1 for a hit, 0 for a miss and ? for an unmeasured trial."""
    return Gate.of((Score(n, r == "1", r != "?") for n, r in enumerate(results, 1)), require)


# Stretches of hits, each followed by a few other trials.
histories = st.lists(st.tuples(st.integers(0, 60), st.text("0?", max_size=4)), max_size=5).map(
    lambda parts: "".join("1" * hits + others for hits, others in parts)
)


def test_an_interrupted_first_trial_fails_no_gate_and_only_delays_its_pass():
    assert gate_on("0", 0.99).verdict == "fail"
    gate = gate_on("?", 0.99)
    more = gate.summary()["more_if_all_hit"]
    assert (gate.verdict, gate.summary()["more_trials"]) == ("inconclusive", more)
    assert 449 < more < 800
    assert gate_on("?" + "1" * more, 0.99).verdict == "pass"


@pytest.mark.parametrize(
    ("outcome", "verdict"),
    [
        *(
            (one, "inconclusive")
            for one in (PushOutcome.ABORTED, PushOutcome.LOST, PushOutcome.DISTURBED)
        ),
        *(
            (one, "fail")
            for one in (PushOutcome.LEFT_LANE, PushOutcome.NO_MOTION, PushOutcome.BLOCKED)
        ),
        (PushOutcome.DECLINED, "fail"),
    ],
)
def test_a_miss_without_a_stop_is_still_a_miss_if_it_was_seen(outcome, verdict):
    pushes = [Push(n, outcome, target=1.0, success=False, frozen=True) for n in range(50)]
    assert Gate.of(pushes, 0.9).verdict == verdict


@given(histories, st.sampled_from([0.6, 0.8, 0.9]))
def test_a_verdict_holds_whatever_became_of_the_unmeasured_trials(results, require):
    found = gate_on(results, require).summary()
    at_worst, at_best = (gate_on(results.replace("?", r), require).verdict for r in "01")
    assert (found["verdict"] == "pass") is (at_worst == "pass")
    assert (found["verdict"] == "fail") is (at_best == "fail")
    assert (found["verdict"] == "pass") is (found["low"] > require)


@given(histories, st.sampled_from([0.6, 0.8, 0.9]))
def test_the_hits_that_are_said_to_pass_it_do(results, require):
    if more := gate_on(results, require).summary()["more_if_all_hit"]:
        assert gate_on(results + "1" * more, require).verdict == "pass"
        assert gate_on(results + "1" * (more - 1), require).verdict != "pass"


def test_unmeasured_trials_are_no_change_in_the_world_but_hide_none_either():
    gate = gate_on("1" * 5000 + "?" * 20)
    assert (gate.verdict, gate.change) == ("inconclusive", None)
    assert "the 20 unmeasured trials came in one streak" in gate.explain()
    assert gate_on("1" * 5000 + "0?" * 10).change.trial == 5001


def test_the_runs_test_streaks_is_that_among_all_orders():
    orders = [np.diff(missed) for missed in itertools.combinations(range(12), 5)]
    found = np.array([1 + (gaps > 1).sum() for gaps in orders])
    for few in range(1, 6):
        assert sequential.runs_test(few, 5, 12) == pytest.approx((found <= few).mean())


@pytest.mark.parametrize("rate", [0.5, 0.9, 0.98])
def test_independent_misses_are_seldom_taken_for_streaks(rate):
    runs = np.random.default_rng(0).random((1000, 300)) > rate
    assert sum(bool(sequential.find_streaks(np.flatnonzero(run), 300, 0.05)) for run in runs) <= 50


def test_a_streak_withholds_the_pass_that_the_same_misses_get_when_apart():
    assert gate_on(("1" * 24 + "0" + "1" * 25) * 10).verdict == "pass"
    gate = gate_on(results := "1" * 200 + "0" * 10 + "1" * 290)
    assert (gate.verdict, gate.summary()["streaks"]["longest"]) == ("inconclusive", 10)
    assert "the 10 misses came in one streak" in gate.explain()
    assert "not independent" in gate.notes[0]
    assert "no worse than those seen" in gate_on(results + "1" * 2000).explain()


def test_lone_misses_hide_no_streak_and_one_pair_is_none():
    assert gate_on("1" * 100 + "00" + "1" * 100).verdict == "pass"
    assert gate_on(("1" * 99 + "0") * 20 + "0" * 15 + "1" * 200).verdict == "inconclusive"


@pytest.mark.parametrize(("hits", "misses", "status"), [(100, 0, 0), (5, 0, 3), (5, 20, 1)])
def test_every_verdict_states_its_assumption(tmp_path, capsys, hits, misses, status):
    file = table(tmp_path / "t.csv", hits, misses)
    assert "independent" in in_process(capsys, "gate", file, status=status)["assumes"]
    assert main(["gate", str(file)]) == status
    assert "assumes      trials are independent" in capsys.readouterr().out
    in_process(capsys, "report", file, "--out", tmp_path / "r.html")
    assert "trials are independent and share" in (tmp_path / "r.html").read_text()
