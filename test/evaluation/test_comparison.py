"""The comparison: its statistics, and its command on tables and policies."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from support import RELEASED
from support.commands import in_process
from support.marks import slow

from simreal_ros.evaluation import comparison, sequential
from simreal_ros.evaluation.comparison import Comparison, Entry

counts = st.integers(1, 300).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


def table(path, hits, misses):
    path.write_text("target,distance\n" + "1.0,1.05\n" * hits + "1.0,0.94\n" * misses)
    return path


def winner(timed=False, **results):
    """Each entry is a text with 1 for a success, 0 for a failure and ? for an unmeasured trial."""
    marks = {name: np.array(list(text)) for name, text in results.items()}
    found = Comparison([Entry(n, m == "1", m != "?", timed=timed) for n, m in marks.items()]).winner
    return found and found.name


@pytest.mark.parametrize("pace", [1, slow(3)])
def test_equal_rates_are_seldom_told_apart_however_often_one_looks(pace):
    """Exactly: the distribution of both counts is carried forward, less whatever has won."""
    rounds, rates = 60, (0.1, 0.5, 0.9)
    open_paths = np.zeros((len(rates), rounds + 1, pace * rounds + 1))
    open_paths[:, 0, 0] = 1
    for n in range(1, rounds + 1):
        for paths, rate in zip(open_paths, rates, strict=True):
            paths[:] = (1 - rate) * paths + rate * np.roll(paths, 1, 0)
            paths[:] = sum(binom.pmf(k, pace, rate) * np.roll(paths, k, 1) for k in range(pace + 1))
        beaten = 0
        for hits in range(n + 1):
            while sequential.shows_better((hits, n), (beaten, pace * n), 0.025):
                beaten += 1
            open_paths[:, hits, :beaten] = 0
    wrong = 1 - open_paths.sum(axis=(1, 2))
    assert 0.002 < wrong.max() <= 0.025


@given(counts, counts)
def test_the_search_for_the_least_evidence_agrees_with_a_fine_grid(first, second):
    rates = np.linspace(0, 1, 2001)
    below = sequential._shifted_evidence(1 - rates, second[1] - second[0], second[1])
    least = (sequential._shifted_evidence(rates, *first) + below).min()
    if abs(least - np.log(40)) > 0.01:
        assert sequential.shows_better(first, second, 1 / 40) == (least > np.log(40))
    if first[0] / first[1] <= second[0] / second[1]:
        assert not sequential.shows_better(first, second, 1 / 40)


def test_a_few_trials_can_beat_very_many():
    assert sequential.shows_better((20, 20), (50_000, 100_000), 0.025)
    assert sequential.shows_better((50_000, 100_000), (0, 20), 0.025)


def test_the_more_entries_the_more_evidence_a_winner_needs():
    good, poor, hopeless = "1" * 14 + "0", "1101101110", "0" * 60
    assert winner(a=good * 4, b=poor * 6) == "a"
    assert winner(a=good * 4, b=poor * 6, **dict.fromkeys("cdefgh", hopeless)) is None
    assert winner(a=good * 4, b=good * 4, c=hopeless) is None


def test_an_unmeasured_trial_helps_no_entry_to_win_and_makes_none_lose():
    assert winner(a="1" * 60, b="110" * 20) == "a"
    assert winner(a="1" * 60, b="11?" * 20) is None
    assert winner(a="11?" * 20, b="110" * 20) is None
    assert winner(a="1" * 59 + "?", b="10?00" * 12) == "a"


def test_one_streak_of_failures_names_no_winner_unless_the_tables_are_sorted():
    assert winner(a="1" * 60, b="1" * 20 + "0" * 20 + "1" * 20) is None
    assert winner(a="1" * 60, b="1" * 40 + "0" * 20, timed=True) is None
    assert winner(a="1" * 60, b="1" * 40 + "0" * 20) == "a"


def test_a_run_is_compared_with_a_table_of_results(tmp_path, capsys):
    (tmp_path / "t.csv").write_text("success\n" + "0\n" * 30)
    run = RELEASED / "0.2.0/two_push"
    assert in_process(capsys, "compare", tmp_path / "t.csv", run)["winner"] == str(run)


def test_runs_with_other_targets_are_compared_only_by_one_rig(tmp_path, capsys):
    runs = table(tmp_path / "a.csv", 5, 5), RELEASED / "0.2.0/run"
    assert "--rig" in in_process(capsys, "compare", *runs, status=2)["error"]
    assert len(in_process(capsys, "compare", *runs, "--rig=gym", status=3)["entries"]) == 2


def test_two_tables_are_compared_by_their_counts(tmp_path, capsys):
    good, poor = table(tmp_path / "a.csv", 95, 5), table(tmp_path / "b.csv", 60, 40)
    close = table(tmp_path / "c.csv", 90, 10)
    assert in_process(capsys, "compare", poor, good)["winner"] == str(good)
    found = in_process(capsys, "compare", good, close, status=3)
    assert (found["verdict"], found["winner"]) == ("inconclusive", None)
    assert 300 < found["more_trials"] < 1500
    assert "sorted by result" in found["notes"][0]


def test_only_the_calibrated_simulator_ranks_policies_as_the_world_does(capsys):
    found = in_process(capsys, "compare", "sim_only", "randomized", "calibrated", "two_push")
    assert found["winner"] == "two_push"
    assert found["entries"][0]["trials"] < 600  # it stopped once that was known
    assert found["ranking"]["calibrated"]["rank_violation"] < 0.03
    assert found["ranking"]["calibrated"]["correlation"] > 0.99
    assert found["ranking"]["believed"]["rank_violation"] > 0.5


def test_the_rank_violation_is_the_worst_real_margin_that_is_put_the_wrong_way_round():
    assert comparison.rank_violation([0.1, 0.5, 0.9], [0.2, 0.3, 0.4]) == 0
    assert comparison.rank_violation([0.1, 0.5, 0.9], [0.2, 0.4, 0.3]) == pytest.approx(0.8 / 3)
