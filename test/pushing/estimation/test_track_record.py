"""The correction of a model's chances, on made-up trials whose true chance is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simreal_ros import Calibrator, Estimate, InputError
from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation.track_record import MEMORY, ForecastResult, TrackRecord
from simreal_ros.pushing.records.push import Push, PushOutcome
from simreal_ros.pushing.task import PlanarPose, Target

TRIALS = st.lists(st.tuples(st.floats(0, 1), st.sampled_from(ForecastResult)), max_size=2 * MEMORY)


def record_of(trials):
    record = TrackRecord()
    for forecast, result in trials:
        record = record.after(forecast, result)
    return record


def stated_after(count, forecast, true, rng):
    """The errors are normal, and as wide as the true chance makes them."""
    from scipy.special import ndtri

    errors = np.abs(rng.normal(size=count)) / ndtri((1 + true) / 2)
    record = record_of((forecast, ForecastResult(min(int(error), 2))) for error in errors)
    return float(record.correct(forecast))


@pytest.mark.parametrize("chance", [0.05, 0.5, 0.9, 0.999])
def test_a_right_model_is_left_alone(chance):
    rng = np.random.default_rng(0)
    stated = np.array([stated_after(30, chance, chance, rng) for _ in range(100)])
    assert np.mean(stated == chance) > 0.85
    assert stated.mean() == pytest.approx(chance, abs=0.015)


@pytest.mark.parametrize(("forecast", "true"), [(0.6, 0.1), (0.96, 0.69), (0.9, 0.02), (0.1, 0.9)])
def test_a_wrong_model_is_corrected(forecast, true):
    rng = np.random.default_rng(0)
    stated = np.mean([stated_after(25, forecast, true, rng) for _ in range(60)])
    assert stated == pytest.approx(true, abs=0.1)


def test_a_long_good_record_does_not_hide_a_collapse_nor_a_bad_one_a_recovery():
    good, bad = [(0.9, ForecastResult.HIT)], [(0.9, ForecastResult.WIDE_MISS)]
    assert record_of(good * 50 + bad * 5).correct(0.9) < 0.25
    assert record_of(bad * 50 + good * 10).correct(0.9) > 0.8


@pytest.mark.parametrize("forecast", [0.9, 0.99, 0.9999])
def test_one_accident_or_stop_does_not_overrule_a_good_record(rig, forecast):
    """Under --min-chance it would end all strikes, and so could never be lived down."""
    stopped = ForecastResult.of(PushOutcome.ABORTED, None, Target(1.0), rig.targets)
    for result in (ForecastResult.WIDE_MISS, stopped):
        record = record_of([(forecast, ForecastResult.HIT)] * 25 + [(forecast, result)])
        assert not record.overrules


@given(TRIALS, st.floats(0, 1), st.floats(0, 1))
def test_any_record_gives_chances_in_their_order_and_survives_a_file(trials, first, second):
    record = record_of(trials)
    low, high = record.correct(sorted([first, second]))
    assert 0 <= low <= high + 1e-12 <= 1 + 2e-12
    assert len(record) == min(len(trials), MEMORY)
    assert TrackRecord.from_document(record.to_document()) == record


def test_a_miss_is_narrow_up_to_twice_the_tolerance(rig):
    stops = [PlanarPose(x) for x in (1.04, 0.91, 1.11)]
    results = [
        ForecastResult.of(PushOutcome.STOPPED, stop, Target(1.0), rig.targets)
        for stop in (*stops, None)
    ]
    assert results == [
        ForecastResult.HIT,
        ForecastResult.NARROW_MISS,
        ForecastResult.WIDE_MISS,
        ForecastResult.WIDE_MISS,
    ]


def often_disturbed(rig):
    """Two pushes in three go wrong in a way that gives no distance to fit."""
    rng, calibrator = np.random.default_rng(0), Calibrator(rig)
    for trial in range(30):
        speed = rng.uniform(2, 3.6)
        distance = float(slide.distance(speed, rng.normal(0.35, 0.003)))
        outcome = PushOutcome.DISTURBED if trial % 3 else PushOutcome.STOPPED
        calibrator.add(Push(trial, outcome, speed=speed, distance=distance))
    return calibrator


def test_the_success_to_expect_counts_pushes_that_the_fit_leaves_out(rig, tmp_path):
    calibrator = often_disturbed(rig)
    assert calibrator.advice().success == pytest.approx(1 / 3, abs=0.1)
    calibrator.estimate().save(tmp_path / "c.yaml")
    assert Calibrator(rig, Estimate.load(tmp_path / "c.yaml")).advice().success < 0.45


@pytest.mark.parametrize(
    "record",
    [{"forecasts": [0.5]}, {"forecasts": [50], "results": [0]}, {"forecasts": 1, "results": 0}, 3],
)
def test_a_spoilt_record_is_refused(rig, record):
    document = often_disturbed(rig).estimate().to_document()
    document["model"]["record"] = record
    with pytest.raises(InputError, match="file is not a calibration"):
        Estimate.from_document(document, "file")
