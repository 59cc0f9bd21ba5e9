"""A policy that is recalled from its pushes strikes as the one that made them would have."""

import numpy as np
import pytest

from simreal_ros import Calibrator, Estimate
from simreal_ros.pushing import slide
from simreal_ros.pushing.options import RunOptions
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.policies.executor import PolicyExecutor
from simreal_ros.pushing.records.progress import Progress
from simreal_ros.pushing.records.push import Push, PushOutcome, TrialRequest
from simreal_ros.pushing.resume.catch_up import restore_policy
from simreal_ros.pushing.task import Target


def play(executor, trials):
    rig, rng, pushes = executor.policy.rig, np.random.default_rng(0), []
    calibrator = Calibrator(rig)
    for trial in range(1, trials + 1):
        strike = executor.decide(TrialRequest(trial), Target(rng.uniform(0.6, 1.8))).strike
        distance = float(slide.distance(strike.speed, rng.normal(0.35, 0.01)))
        pushes.append(strike.conclude(Push(trial, distance=distance), rig.targets))
        calibrator.add(pushes[-1])
        executor.learn(pushes[-1])
        executor.inform(Estimate.from_document(calibrator.estimate().to_document(), "a message"))
    return pushes


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("method", ["calibrated", "real_only", "averaging", "sim_only"])
def test_a_recalled_policy_makes_the_same_next_strike(rig, method, frozen):
    options = RunOptions(practice=4, frozen=frozen)
    live, recalled = (PolicyExecutor(catalog.make(method, rig), options) for _ in range(2))
    restore_policy(recalled, play(live, 7), None, frozen)
    assert catalog.to_document(recalled.policy) == catalog.to_document(live.policy)
    assert (
        recalled.decide(TrialRequest(8), Target(1.3)).strike
        == live.decide(TrialRequest(8), Target(1.3)).strike
    )


def test_practice_that_was_cut_off_before_its_nudge_goes_on(rig):
    progress = Progress.after([Push(1, speed=2.0, distance=0.6, final=False)])
    assert [push.outcome for push in progress.trials] == [PushOutcome.ABORTED]
    for practice, remains in ((1, False), (2, True)):
        executor = PolicyExecutor(catalog.make("calibrated", rig), RunOptions(practice=practice))
        restore_policy(executor, progress.pushes, None, freezes=True)
        assert executor.practising is remains
