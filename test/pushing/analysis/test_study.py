"""`simreal study`, against published figures and against what each method is for."""

import csv

import pytest
from support.commands import in_process, simreal

pytestmark = pytest.mark.slow

PUBLISHED = {
    "sim_only": [0] * 5,
    "randomized": [5] * 5,
    "real_only": [5, 48, 84, 90, 91],
    "averaging": [78, 84, 90, 92, 92],
    "best_one_push": [92] * 5,
}


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    return simreal("study", "--out", tmp_path_factory.mktemp("study"))["rows"]


@pytest.fixture
def study(capsys, tmp_path_factory):
    def run(options):
        out = tmp_path_factory.mktemp("study")
        return in_process(capsys, "study", *options.split(), "--out", out)["rows"]

    return run


def test_the_default_study_reproduces_the_published_figures(default):
    for method, figures in PUBLISHED.items():
        rows = [row for row in default if row["method"] == method]
        assert [row["real_trials"] for row in rows] == [1, 3, 10, 30, 100]
        for row, figure in zip(rows, figures, strict=True):
            # The published figures have a sampling error of their own.
            assert row["low"] - 0.02 <= figure / 100 <= row["high"] + 0.02, row


def test_the_stated_chance_is_the_observed_rate_from_ten_pushes_on(default):
    rows = [row for row in default if row["real_trials"] >= 10 and row["chance"] is not None]
    assert len(rows) == 36
    assert max(abs(row["chance"] - row["success"]) for row in rows) < 0.04


def test_two_pushes_beat_the_ceiling_of_one(study):
    worlds = "reference,slick,grippy,weak_arm,viscous"
    rows = study(f"--methods two_push --worlds {worlds} --real-trials 10 --repeats 50")
    assert {row["trials"] for row in rows} == {100_000}
    assert rows[0]["success"] >= 0.999
    assert min(row["success"] for row in rows) >= 0.99


@pytest.mark.parametrize(
    ("hybrid", "plain", "world", "pushes"),
    [
        ("calibrated_randomized", "randomized", "reference", 3),
        ("adr", "randomized", "grippy", 5),
        ("cotrained", "real_only", "as_believed", 3),
        ("finetuned", "real_only", "reference", 3),
        ("world_model", "calibrated", "rough_patch", 30),
        ("imitation", "imitation_unfiltered", "reference", 10),
    ],
)
def test_each_hybrid_wins_where_it_should(study, hybrid, plain, world, pushes):
    options = f"--worlds {world} --real-trials {pushes} --repeats 25 --targets 400"
    winner, loser = study(f"--methods {hybrid},{plain} {options}")
    assert winner["low"] > loser["high"] + 0.05


def test_randomisation_blunts_a_policy_and_fails_outside_its_range(study):
    rows = study(
        "--methods randomized --repeats 10 --sweep width=0,1 --sweep world.friction=0.25,0.7"
    )
    success = {(row["width"], row["world.friction"]): row["success"] for row in rows}
    assert success[0, 0.25] > 0.9 > 0.2 > success[1, 0.25]
    assert success[0, 0.7] == success[1, 0.7] == 0


def test_worse_data_makes_a_worse_policy_in_the_same_world(study):
    rows = study("--methods averaging,best_one_push --repeats 20 --sweep data.sensor_noise=0,0.15")
    clean, ceiling, noisy, same_ceiling = (row["success"] for row in rows)
    assert clean > noisy + 0.1
    assert ceiling == same_ceiling


def test_a_rigs_name_stays_text_in_the_table(tmp_path, capsys):
    options = ["--methods", "sim_only", "--repeats", 2, "--set", "name==1+1", "--out", tmp_path]
    result = in_process(capsys, "study", *options)
    with open(result["table"], newline="") as file:
        assert {row["rig"] for row in csv.DictReader(file)} == {"'=1+1"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--methods magic", "there is no method 'magic'"),
        ("--scheduler nonsense://127.0.0.1", "unknown address scheme"),
        ("--worlds moon", "there is no world 'moon'"),
        ("--real-trials 1,x", "--real-trials is '1,x'"),
        ("--real-trials 0", "imitation needs at least one"),
        ("--sweep speed=1", "cannot sweep 'speed'"),
        ("--sweep width=9", "'width' is 9"),
        ("--sweep world.fricton=1", "did you mean 'friction'"),
        ("--sweep world.friction=nan", "nan"),
    ],
)
def test_a_study_that_cannot_run_says_why(tmp_path, capsys, options, message):
    if "--scheduler" in options:
        pytest.importorskip("distributed")
    error = in_process(capsys, "study", *options.split(), "--out", tmp_path / "s", status=2)
    assert message in error["error"]
    assert not (tmp_path / "s").exists()
