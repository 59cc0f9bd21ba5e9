"""Short runs of the calibration benchmarks. The margins allow for their few repeats."""

import numpy as np
import pytest
from support import drift, worlds
from support.marks import slow

from simreal_ros import Calibrator


@pytest.mark.parametrize(
    ("name", "least"),
    [("weak arm", (79, 86)), slow("viscous", (89, 95)), slow("glitches", (78, 88))],
)
def test_few_pushes_come_near_the_ceiling(name, least):
    assert (worlds.scores(worlds.SIX[name], (3, 10), 80)[0] >= least).all()


def test_steps_are_noticed_soon_and_recovered_from():
    for step, within in ((0.2, 4), (-0.2, 4), (0.05, 8)):
        delays, success = drift.after_a_step(worlds.SIX["reference"], step, 30)
        assert np.median(delays) <= within
        assert success > 0.85


@pytest.mark.parametrize("name", ["reference", "glitches"])
def test_a_steady_world_seldom_raises_the_alarm(name):
    assert drift.false_alarms(worlds.SIX[name], runs=20, pushes=500) <= 1


@pytest.mark.slow
def test_slow_wear_is_followed():
    assert drift.under_wear(worlds.SIX["reference"], 0.1, runs=8) > 0.87


@pytest.mark.parametrize(
    "course",
    [drift.ramp(0.2), slow(drift.ramp(-0.5, over=120)), slow(drift.random_walk(0.005))],
    ids=["up", "down, faster", "random walk"],
)
def test_the_frictions_interval_holds_its_present_value_under_drift(course):
    covered, _, hits = drift.following(worlds.SIX["reference"], course, 50, runs=10)[:, 20:]
    assert covered.mean() > 0.85
    assert hits.mean() > 0.83


def test_a_long_steady_run_still_narrows_the_interval():
    friction = drift.started(worlds.SIX["reference"], 5000, np.random.default_rng(0)).estimate()
    assert friction.friction.high - friction.friction.low < 0.003 * 0.35


@pytest.mark.slow
def test_the_posterior_agrees_with_emcees():
    pytest.importorskip("emcee")
    from support import mcmc

    speeds, distances = mcmc.pushes(worlds.SIX["weak arm"], 10, np.random.default_rng(0))
    calibrator = Calibrator(worlds.RIG)
    for speed, distance in zip(speeds, distances, strict=True):
        calibrator.observe(speed, distance)
    ours, at = calibrator.estimate().predict(mcmc.GRID), mcmc.GRID
    mean, low, high = mcmc.by_emcee(speeds, distances, at, steps=2500)
    assert ours.mean == pytest.approx(mean, rel=0.004)
    assert ours.high - ours.low == pytest.approx(high - low, rel=0.15)
