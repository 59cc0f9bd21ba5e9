import dataclasses
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simreal_ros import Calibrator, Estimate, InputError, Rig
from simreal_ros.pushing.estimation import posterior, priors, regression
from simreal_ros.pushing.estimation.curve import powers, shift
from simreal_ros.pushing.policies.base import Declined
from simreal_ros.pushing.policies.calibrated import Calibrated
from simreal_ros.pushing.worlds import batch
from simreal_ros.pushing.worlds.world import World

REFERENCE = World.load("gym")
WEAK_ARM = dataclasses.replace(REFERENCE, gain=0.95, gain_drop=0.04)


def calibrated(rig, world, count, seed=0, launch=False, start=None):
    rng, calibrator = np.random.default_rng(seed), Calibrator(rig, start)
    for speed in rng.uniform(1.9, 4.4, count):
        measured = batch.launch_speed(world, speed) * rng.normal(1, 0.005) if launch else None
        calibrator.observe(
            speed=speed, distance=batch.push(world, speed, rng), launch_speed=measured
        )
    return calibrator


def test_before_any_push_it_believes_the_simulator(rig):
    estimate = Calibrator(rig).estimate()
    assert estimate.friction.mean == pytest.approx(0.25)
    assert estimate.friction.low < 0.1 < 0.7 < estimate.friction.high
    assert estimate.speed_for(1.2) == pytest.approx(math.sqrt(2 * 0.25 * 9.81 * 1.2))


@pytest.mark.parametrize("friction", [0.02, 0.15, 0.35, 0.6, 1.5])
def test_it_finds_the_friction(rig, friction):
    estimate = calibrated(rig, dataclasses.replace(REFERENCE, friction=friction), 100).estimate()
    assert estimate.friction.mean == pytest.approx(friction, rel=0.01)
    assert estimate.effective


def test_launch_speeds_separate_the_gain_from_the_friction(rig):
    estimate = calibrated(rig, WEAK_ARM, 60, launch=True).estimate()
    assert not estimate.effective
    assert estimate.friction.low < 0.35 < estimate.friction.high < 0.36
    for speed in (2.0, 4.0):
        gain = estimate.gain_at(speed)
        assert gain.low < 0.95 * (1 - 0.04 * speed) < gain.high < gain.low + 0.02
    assert calibrated(rig, WEAK_ARM, 60).estimate().friction.low > 0.45


@pytest.mark.parametrize("world", [REFERENCE, WEAK_ARM], ids=["reference", "weak arm"])
def test_prediction_intervals_cover(rig, world):
    rng, covered = np.random.default_rng(1), []
    for seed in range(100):
        speeds = rng.uniform(1.9, 4.4, 200)
        predicted = calibrated(rig, world, 12, seed).estimate().predict(speeds)
        stops = batch.push(world, speeds, rng)
        covered.append(np.mean((predicted.low < stops) & (stops < predicted.high)))
    assert 0.92 < np.mean(covered) < 0.98


@pytest.mark.slow
def test_friction_intervals_cover(rig):
    intervals = [calibrated(rig, REFERENCE, 20, seed).estimate().friction for seed in range(300)]
    assert 0.92 < np.mean([i.low < 0.35 < i.high for i in intervals]) < 0.99


def test_an_outlier_is_named_and_left_out(rig):
    calibrator = calibrated(rig, REFERENCE, 8)
    before = calibrator.estimate().friction.mean
    calibrator.observe(speed=3, distance=0.5)
    assert calibrator.estimate().outliers == [8]
    assert calibrator.estimate().friction.mean == pytest.approx(before, rel=1e-3)


def test_asking_often_changes_nothing_and_the_state_stays_small(rig):
    rng, asked, quiet = np.random.default_rng(0), Calibrator(rig), Calibrator(rig)
    for index, speed in enumerate(rng.uniform(2, 4, 8 * regression.BLOCK)):
        distance = batch.push(REFERENCE, speed, rng) * (0.5 if index == 3 else 1)
        for calibrator in (asked, quiet):
            calibrator.observe(speed=speed, distance=distance)
        if index % 37 == 0:
            asked.estimate()
        if index == 2 * regression.BLOCK - 1:
            early_size = len(pickle.dumps(quiet))
    assert len(pickle.dumps(quiet)) < 1.5 * early_size
    assert asked.estimate() == quiet.estimate()
    assert 3 in quiet.estimate().outliers


@given(st.floats(-3, 3), st.floats(-3, 3))
def test_shift_moves_the_basis(z, offset):
    assert shift(offset) @ powers(z) == pytest.approx(powers(z - offset), abs=1e-9)


def random_sample(count):
    rng = np.random.default_rng(0)
    log_speed = rng.normal(1, 0.25, count)
    log_value = rng.normal(-1, 0.03, count) + 0.1 * log_speed
    return posterior.Dataset(
        log_speed, np.arange(count) / 100, log_value, rng.uniform(0.5, 2, count)
    )


def test_leaving_one_out_equals_refitting_without_it():
    sample, prior = random_sample(6), priors.Prior(0.25, None, 1.0)
    whole = posterior.Posterior.of(prior, posterior.Sums.of(sample))
    shortcut = whole.log_density(sample, np.ones(6, bool))[0]
    for index in range(6):
        others = np.arange(6) != index
        refit = posterior.Posterior.of(prior, posterior.Sums.of(sample[others]))
        assert refit.log_density(sample, others)[0][index] == pytest.approx(
            shortcut[index], abs=0.02
        )


@given(
    st.lists(st.tuples(st.floats(0.01, 30), st.floats(1e-4, 90)), max_size=12), st.floats(0.01, 9)
)
def test_any_pushes_give_a_usable_estimate(rig, pushes, distance):
    calibrator = Calibrator(rig)
    for speed, slid in pushes:
        calibrator.observe(speed=speed, distance=slid, launch_speed=speed / 2)
    estimate = calibrator.estimate()
    assert 0 < estimate.friction.low <= estimate.friction.mean <= estimate.friction.high < math.inf
    assert estimate.predict(estimate.speed_for(distance)).mean == pytest.approx(distance, rel=1e-3)
    assert rig.speeds.min <= calibrator.next_push() <= rig.speeds.max
    assert Estimate.from_document(estimate.to_document(), "test") == estimate


@pytest.mark.parametrize("name", ["speed", "distance", "launch_speed"])
@pytest.mark.parametrize("bad", [math.nan, math.inf, 0, -1, "fast"])
def test_a_bad_number_is_named_and_changes_nothing(rig, name, bad):
    calibrator = calibrated(rig, REFERENCE, 3)
    with pytest.raises(InputError, match=f"'{name}' is"):
        calibrator.observe(**{"speed": 3, "distance": 1.3, name: bad})
    assert calibrator.estimate() == calibrated(rig, REFERENCE, 3).estimate()


@pytest.mark.parametrize("friction", [0.11, 0.35])
def test_the_pushes_it_chooses_stay_on_the_lane(rig, friction):
    world, rng = dataclasses.replace(REFERENCE, friction=friction), np.random.default_rng(0)
    calibrator, stops = Calibrator(rig), []
    for _ in range(15):
        speed = calibrator.next_push()
        stops.append(batch.push(world, speed, rng))
        calibrator.observe(speed=speed, distance=stops[-1])
    assert 1.2 < max(stops) < rig.lane.length


@pytest.mark.parametrize(
    ("name", "speed", "distance"), [("paddle", 1.319, 0.084), ("so101", 0.765, 0.028)]
)
def test_one_blocked_slide_does_not_call_for_the_top_speed(name, speed, distance):
    calibrator = Calibrator(rig := Rig.load(name))
    calibrator.observe(speed=speed, distance=distance)
    assert calibrator.next_push() < 1.5 * speed < rig.speeds.max


def test_a_saved_calibration_starts_the_next(rig, tmp_path):
    estimate = calibrated(rig, WEAK_ARM, 40, launch=True).estimate()
    estimate.save(tmp_path / "calibration.yaml")
    saved = Estimate.load(tmp_path)
    assert saved == estimate
    assert Calibrator(rig, saved).estimate().speed_for(1.9) == estimate.speed_for(1.9)
    resumed = calibrated(rig, WEAK_ARM, 1, seed=5, start=saved).estimate()
    assert resumed.speed_for(0.5) == pytest.approx(estimate.speed_for(0.5), rel=0.005)


def test_new_pushes_overrule_a_stale_calibration(rig):
    saved = calibrated(rig, REFERENCE, 200).estimate()
    slick = dataclasses.replace(REFERENCE, friction=0.2)
    assert calibrated(rig, slick, 3, start=saved).estimate().friction.mean == pytest.approx(
        0.2, 0.03
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format: 1", "format: 9", "upgrade simreal_ros"),
        ("mean: 0.3", "mean: 0.5", "set the rig's 'belief.friction'"),
        ("covariance", "cov", "it has no 'covariance'"),
        ("rig: gym", "rig: other", "of the rig 'other', not of 'gym'"),
    ],
)
def test_a_spoilt_calibration_is_refused(rig, tmp_path, old, new, message):
    path = tmp_path / "saved.yaml"
    calibrated(rig, REFERENCE, 5).estimate().save(path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        Calibrator(rig, Estimate.load(path))


def test_the_policy_declines_only_what_it_cannot_reach():
    rig = Rig.load("gym", ["speeds.max=3"])
    policy = Calibrated(rig)
    policy.inform(calibrated(rig, REFERENCE, 30))
    policy.check(1.35)
    assert policy.speed_for(1.35) == 3
    with pytest.raises(Declined, match=r"the target at 1.800 m is out of reach: it needs 3.5"):
        policy.check(1.8)


def test_it_says_what_the_pushes_cannot_separate(rig):
    one_speed = Calibrator(rig)
    for distance in (1.3, 1.33, 1.28, 1.31):
        one_speed.observe(speed=3, distance=distance)
    pairs = [["friction", "gain"], ["scatter", "speed_dependence"], ["scatter", "sensor_noise"]]
    assert one_speed.estimate().inseparable == pairs
    near, far = (one_speed.estimate().predict(speed) for speed in (3, 1))
    assert far.high / far.low > 1.5 * near.high / near.low

    rng, thorough = np.random.default_rng(0), Calibrator(rig)
    for speed in rng.uniform(1, 5, 400):
        thorough.observe(speed, batch.push(REFERENCE, speed, rng), speed)
    summary = thorough.estimate().summary()
    assert summary["inseparable"] == []
    assert summary["scatter"]["low"] < 0.02 < summary["scatter"]["high"] < 0.03
    assert 0.005 < summary["sensor_noise"]["low"] < 0.01 < summary["sensor_noise"]["high"]


def test_a_box_off_the_lane_is_a_lower_bound(rig):
    calibrator = Calibrator(rig)
    first = calibrator.next_push()
    calibrator.observe(speed=first, distance=5, left_lane=True)
    assert calibrator.estimate().predict(first).mean > 5
    assert calibrator.next_push() < 0.7 * first

    settled = calibrated(rig, REFERENCE, 20)
    before = settled.estimate().friction.mean
    settled.observe(speed=6, distance=3, left_lane=True)  # it was expected to go much further
    assert settled.estimate().friction.mean == pytest.approx(before, rel=1e-3)
    for _ in range(3):
        settled.observe(speed=3, distance=5, left_lane=True)
    assert settled.estimate().changes == [23]
    assert settled.estimate().predict(3).mean > 4


def test_it_stops_exploring_and_knows_what_success_to_expect(rig):
    rng, explored, promised, achieved = np.random.default_rng(0), [], [], []
    for _ in range(40):
        calibrator = Calibrator(rig)
        while (advice := calibrator.advice()).explore:
            calibrator.observe(
                speed=advice.speed, distance=batch.push(REFERENCE, advice.speed, rng)
            )
        targets = rng.uniform(0.5, 2, 1000)
        stops = batch.push(REFERENCE, calibrator.estimate().speed_for(targets), rng)
        explored.append(calibrator.estimate().pushes)
        promised.append(advice.success)
        achieved.append(np.mean(np.abs(stops - targets) <= 0.05))
    assert 2 <= min(explored) <= max(explored) <= 15
    assert np.mean(achieved) > 0.88
    assert np.mean(promised) == pytest.approx(np.mean(achieved), abs=0.05)
