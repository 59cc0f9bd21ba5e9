"""The chance that a policy states answers to its hits, however it was started."""

from dataclasses import replace

import numpy as np
import pytest

from simreal_ros import Calibrator, InputError
from simreal_ros.pushing import slide
from simreal_ros.pushing.analysis import simulated_trials
from simreal_ros.pushing.options import RunOptions
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.policies.executor import PolicyExecutor
from simreal_ros.pushing.records.push import Push, PushOutcome, TrialRequest
from simreal_ros.pushing.resume.catch_up import restore_policy
from simreal_ros.pushing.task import Target
from simreal_ros.pushing.worlds.world import World

# Not where the study's own patch lies.
PATCHED = replace(World.load("gym"), patch={"start": 0.8, "end": 1.2, "friction": 0.8})


def play(executor, trials, topples_from=6):
    """From one trial on, three pushes in four topple the box, which leaves nothing to fit."""
    rig, rng, pushes = executor.policy.rig, np.random.default_rng(0), []
    calibrator = Calibrator(rig)
    for trial in range(1, trials + 1):
        strike = executor.decide(TrialRequest(trial), Target(rng.uniform(0.6, 1.4))).strike
        push = Push(trial, PushOutcome.DECLINED)
        if strike.speed:
            toppled = trial >= topples_from and trial % 4
            distance = float(slide.distance(strike.speed, rng.normal(0.35, 0.004)))
            push = Push(
                trial, PushOutcome.DISTURBED if toppled else PushOutcome.STOPPED, distance=distance
            )
        pushes.append(strike.conclude(push, rig.targets))
        calibrator.add(pushes[-1])
        executor.learn(pushes[-1])
        executor.inform(calibrator.estimate())
    return pushes, calibrator.estimate()


def next_strike(executor):
    return executor.decide(TrialRequest(99), Target(1.0)).strike


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("method", ["calibrated", "averaging", "world_model"])
def test_it_follows_the_hits_and_is_the_same_when_resumed_or_saved(rig, method, frozen):
    options = RunOptions(practice=5, frozen=frozen)
    live, resumed = (PolicyExecutor(catalog.make(method, rig), options) for _ in range(2))
    pushes, _ = play(live, 25)
    assert np.mean([push.chance for push in pushes[15:]]) == pytest.approx(0.25, abs=0.1)
    saved = catalog.from_document(catalog.to_document(live.policy), rig, "the file")
    restore_policy(resumed, pushes, None, frozen)
    strike = next_strike(live)
    assert strike.chance < 0.4 < 0.8 < strike.forecast
    assert next_strike(resumed) == strike
    assert next_strike(PolicyExecutor(saved, RunOptions(frozen=True))).chance == strike.chance


def test_a_new_policy_inherits_the_record_of_its_calibration(rig):
    pushes, estimate = play(PolicyExecutor(catalog.make("calibrated", rig), RunOptions()), 30)
    started = PolicyExecutor(catalog.make("calibrated", rig), RunOptions())
    started.inform(estimate)
    resumed = PolicyExecutor(catalog.make("calibrated", rig), RunOptions())
    restore_policy(
        resumed, [Push(1, PushOutcome.DECLINED, target=1.0, success=False)], estimate, False
    )
    trained = PolicyExecutor(catalog.train("finetuned", rig, estimate, pushes), RunOptions())
    assert [next_strike(one).chance < 0.4 for one in (started, resumed, trained)] == [True] * 3


def test_the_least_chance_is_held_against_the_hits(rig):
    options = RunOptions(practice=5, min_chance=0.7)
    executor = PolicyExecutor(catalog.make("calibrated", rig), options)
    pushes, _ = play(executor, 20)
    assert 1 <= sum(push.outcome is PushOutcome.DISTURBED for push in pushes) <= 3
    assert ", but only " in executor.decide(TrialRequest(99), Target(1.0)).reason


@pytest.mark.parametrize("method", ["calibrated", "two_push"])
def test_practice_alone_shows_that_the_lane_has_a_rough_patch(rig, method):
    errors = []
    for seed in range(12):
        rng, policy = np.random.default_rng(seed), catalog.make(method, rig)
        simulated_trials.Practice(policy, PATCHED, rng).until(30)
        targets = rig.targets.draw(rng, 300)
        hits = simulated_trials.play(policy, PATCHED, targets, rng).hits.mean()
        errors.append(policy.chance(targets, policy.speed_for(targets)).mean() - hits)
    assert abs(np.mean(errors)) < 0.1


def test_spoilt_records_are_refused(rig):
    document = catalog.to_document(catalog.make("calibrated", rig))
    for record, message in (({}, "has no 'forecasts'"), ({"forecasts": "a", "results": []}, "'a'")):
        with pytest.raises(InputError, match=message):
            catalog.from_document(document | {"records": [record] * 2}, rig, "the file")
