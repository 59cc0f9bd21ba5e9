"""Intervals on robots that scatter little or much, and on pushes that fit no one friction."""

import numpy as np
import pytest
from scipy import stats
from support.commands import in_process
from support.marks import slow
from support.scatter import Robot, coverage

from simreal_ros import Calibrator, Estimate

# At a friction of 0.08 with 18% of scatter. Eight of them agree to 8% by luck.
NOISY = {
    "speed": [0.85, 0.77, 1.02, 0.91, 0.86, 0.88, 0.86, 0.73, 0.8, 0.72],
    "distance": [0.512, 0.484, 0.702, 0.38, 0.507, 0.559, 0.487, 0.376, 0.333, 0.421],
}


def slides(speeds, frictions, seed=0):
    scatter = np.random.default_rng(seed).normal(1, 0.02, len(speeds))
    return np.square(speeds) / (2 * 9.81 * np.multiply(frictions, scatter))


def table(path, speed, distance):
    rows = np.column_stack([speed, distance])
    np.savetxt(path, rows, "%.4f", ",", header="speed,distance", comments="")
    return path


def estimate(rig, speeds, distances):
    calibrator = Calibrator(rig)
    for push in zip(speeds, distances, strict=True):
        calibrator.observe(*push)
    return calibrator.estimate()


@pytest.mark.parametrize("scatter", [slow(0.003), 0.06, slow(0.2)])
def test_intervals_hold_whatever_the_scatter(scatter):
    """The friction's share is of one draw a run, so its margin is wider."""
    stops, frictions, outliers = coverage(Robot(scatter), (3, 10, 30), 150)
    assert (stops >= (88, 92, 92)).all()
    assert (frictions >= (88, 89, 90)).all()
    assert stops[-1] <= 98
    assert (outliers < 0.5).all()


def test_at_one_speed_the_interval_is_students(rig):
    values = np.random.default_rng(0).normal(np.log(0.35), 0.1, 8)
    found = estimate(rig, [3] * 8, 9 / (2 * 9.81 * np.exp(values))).friction
    half = stats.t.ppf(0.975, 7) * stats.sem(values)
    assert np.log(found.mean) == pytest.approx(values.mean(), abs=0.003)
    assert np.log(found.high / found.mean) == pytest.approx(half, rel=0.1)


def test_honest_pushes_are_no_outliers_because_the_others_agree_by_luck(tmp_path, capsys):
    found = in_process(capsys, "calibrate", table(tmp_path / "t.csv", **NOISY))
    assert found["outliers"] == []
    assert found["friction"]["mean"] == pytest.approx(0.08, rel=0.06)
    assert found["friction"]["low"] < 0.08 < found["friction"]["high"]
    assert found["scatter"]["mean"] == pytest.approx(0.18, abs=0.03)


def test_of_three_pushes_it_aims_by_the_two_that_agree_and_allows_for_the_third(rig):
    speeds = [3.2, 2.0, 3.8]
    found = estimate(rig, speeds, slides(speeds, [0.5, 0.35, 0.35]))
    assert found.friction.mean == pytest.approx(0.35, rel=0.02)
    assert found.friction.high > 0.5
    assert found.outliers == []


def test_a_saved_estimate_states_the_same_chance(rig, tmp_path):
    speeds = [3.2, 2.0, 3.8]
    found = estimate(rig, speeds, slides(speeds, 0.35))
    found.save(tmp_path / "c.yaml")
    assert Estimate.load(tmp_path / "c.yaml").chance_below(3, 1.35) == found.chance_below(3, 1.35)


@pytest.mark.parametrize("share", [0.15, 0.37, 0.5])
@pytest.mark.parametrize("seed", range(4))
def test_the_range_of_two_clusters_holds_them_or_warns(tmp_path, capsys, share, seed):
    rng, out = np.random.default_rng(seed), tmp_path / "ranges.yaml"
    speeds, frictions = rng.uniform(1.8, 3.6, 60), np.where(rng.random(60) < share, 0.5, 0.35)
    file = table(tmp_path / "t.csv", speeds, slides(speeds, frictions, seed))
    found = in_process(capsys, "export", file, "--ranges", out)
    held = found["friction"]["low"] < 0.35 and found["friction"]["high"] > 0.5
    warnings = [note for note in found["notes"] if note.startswith("Warning: the ranges")]
    assert held or warnings
    assert all(warning in out.read_text() for warning in warnings)


@pytest.mark.parametrize("order", [1, -1], ids=["slow to fast", "fast to slow"])
def test_a_sweep_of_speeds_cannot_tell_speed_from_time(tmp_path, capsys, order):
    speeds = np.linspace(1.8, 3.6, 60)[::order]
    file = table(tmp_path / "t.csv", speeds, slides(speeds, np.where(speeds < 2.4, 0.5, 0.35)))
    (note,) = in_process(capsys, "calibrate", file)["notes"]
    assert note.startswith("speed and time cannot be told apart")


@pytest.mark.parametrize("order", [1, -1], ids=["rising", "falling"])
@pytest.mark.parametrize("by", ["distance", "speed, then distance", "friction"])
def test_a_table_that_is_sorted_by_its_results_shows_no_drift(tmp_path, capsys, order, by):
    rng = np.random.default_rng(0)
    speeds = 2.5 + 0.1 * rng.integers(-1, 2, 60)
    slid = slides(speeds, rng.normal(0.3, 0.02, 60))
    keys = {"distance": [slid], "friction": [speeds**2 / slid]}.get(by, [slid, speeds])
    rows = np.lexsort(keys)[::order]
    found = in_process(capsys, "calibrate", table(tmp_path / "t.csv", speeds[rows], slid[rows]))
    assert found["friction"]["low"] < 0.3 < found["friction"]["high"]
    assert (found["changes"], "sorted by their results" in found["notes"][0]) == ([], True)


def test_a_drift_during_a_sweep_is_named_as_one_reading(tmp_path, capsys):
    speeds = np.linspace(1, 3, 40)
    file = table(tmp_path / "t.csv", speeds, slides(speeds, np.linspace(0.3, 0.36, 40)))
    (note,) = in_process(capsys, "calibrate", file)["notes"]
    assert note.startswith("speed and time cannot be told apart")


def test_glitches_that_spoil_the_launch_speed_too_make_no_steep_friction():
    """A launch speed is measured as twice the distance over the time, and is cut with it."""
    rng, calibrator = np.random.default_rng(0), Calibrator("gym")
    speeds = rng.uniform(1.6, 3.5, 60)
    cuts = np.where(rng.random(60) < 0.35, rng.uniform(0.2, 0.8, 60), 1)
    for speed, distance, cut in zip(speeds, slides(speeds, 0.35), cuts, strict=True):
        calibrator.observe(speed, distance * cut, launch_speed=speed * cut)
    friction = calibrator.estimate().friction
    assert 0.34 < friction.low < 0.35 < friction.high < 0.36


def test_a_change_among_random_speeds_is_one_in_time(tmp_path, capsys):
    speeds = np.random.default_rng(0).uniform(1.8, 3.6, 60)
    file = table(tmp_path / "t.csv", speeds, slides(speeds, [0.5] * 20 + [0.35] * 40))
    found = in_process(capsys, "calibrate", file)
    assert (found["changes"], found["notes"]) == ([22], [])
