"""A strike, and then a slow push if it missed."""

import itertools

import numpy as np
import pytest
from support.commands import in_process, simreal
from support.unattended import UnattendedRun

from simreal_ros import Calibrator, Rig
from simreal_ros.pushing.analysis.simulated_trials import simulated_success
from simreal_ros.pushing.measurement.meter import PlacementMeter
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.options import RunOptions
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.policies.executor import PolicyExecutor
from simreal_ros.pushing.records.push import Execution, Push, PushOutcome, Strike, TrialRequest
from simreal_ros.pushing.task import PlanarPose, Target

RIG = Rig.load("so101")
SLOW = Strike(7, target=0.2, target_y=0.05, step=2, start=0.25, aside=0.01, corrects=True)
SECOND = 10**9


@pytest.mark.parametrize("order", itertools.permutations(range(3)))
def test_the_poses_judge_a_slow_push_in_whatever_order_the_news_comes(order):
    placement = PlacementMeter(RIG)
    placement.see(9 * SECOND, PlanarPose(0.25, 0.01))
    news = [
        lambda: placement.announce(SLOW),
        lambda: placement.executed(Execution(7), 20 * SECOND),
        lambda: placement.see(20 * SECOND, PlanarPose(0.199, 0.052)),
    ]
    *early, push = (news[index]() or placement.pop() for index in order)
    assert (early, push.outcome, push.success) == ([None, None], PushOutcome.PLACED, True)
    assert push.stop[:2] == pytest.approx((0.199, 0.052))
    assert (push.known_speed, push.free_distance, placement.pop()) == (None, None, None)


@pytest.mark.parametrize(
    ("problem", "seen", "outcome"),
    [
        ("", 20, PushOutcome.PLACED),
        ("", 18, PushOutcome.LOST),
        ("stopped", 20, PushOutcome.ABORTED),
    ],
    ids=["elsewhere", "unseen", "stopped"],
)
def test_the_backends_word_alone_makes_no_hit(problem, seen, outcome):
    placement = PlacementMeter(RIG)
    placement.announce(SLOW)
    placement.see(seen * SECOND, PlanarPose(0.2, 0.05 if problem or seen < 20 else 0.1))
    placement.executed(Execution(7, problem), 20 * SECOND)
    push = placement.pop(starved=True)
    assert (push.outcome, push.final, push.success) == (outcome, True, False)


@pytest.mark.parametrize(
    ("outcome", "distance", "final"),
    [
        (PushOutcome.STOPPED, 0.2, True),
        (PushOutcome.STOPPED, 0.15, False),
        (PushOutcome.STOPPED, 0.25, False),
        (PushOutcome.DISTURBED, 0.15, True),
    ],
)
def test_any_miss_is_corrected_unless_a_hand_had_a_part_in_it(outcome, distance, final):
    strike = Strike(1, target=0.2, speed=1.0, final=False, corrects=True)
    assert strike.conclude(Push(1, outcome, distance=distance), RIG.targets).final is final


def test_it_hits_a_target_that_no_strike_reaches_and_keeps_count():
    run = UnattendedRun(policy="correcting")
    assert run.trial(Target(0.05, 0.05)).success
    assert [push.outcome for push in run.pushes] == [PushOutcome.STOPPED, PushOutcome.PLACED]
    assert run.calibrator.estimate().pushes == 1
    saved = catalog.from_document(catalog.to_document(run.policy), RIG, "it")
    saved.inform(run.calibrator)
    assert saved.correction_chance() == pytest.approx(2 / 3)


def test_no_target_in_the_workspace_is_declined():
    policy, calibrator = catalog.make("correcting", RIG), Calibrator(RIG)
    for speed in 0.8, 1.0, 1.2, 1.3:
        calibrator.observe(speed, speed**2 / (2 * 9.81 * 0.35))
    executor = PolicyExecutor(policy, RunOptions())
    executor.inform(calibrator.estimate())
    grid = itertools.product(np.linspace(0.01, 0.37, 10), np.linspace(-0.099, 0.099, 7))
    targets = [target for place in grid if policy.reaches(target := Target(*map(float, place)))]
    assert len(targets) > 20
    assert [one for one in targets if executor.decide(TrialRequest(1), one).strike.declined] == []


@pytest.mark.parametrize("outcome", [PushOutcome.PLACED, PushOutcome.ABORTED])
def test_a_long_run_with_a_correction_is_judged_without_a_simulated_bound(outcome):
    hit, calibrator = {"target": 0.15, "speed": 1.0, "distance": 0.15}, Calibrator(RIG)
    pushes = [Push(trial, success=True, **hit) for trial in range(1, 7)]
    for push in pushes:
        calibrator.add(push)
    assert simulated_success(Source(RIG, pushes), calibrator.estimate()) > 0
    pushes.append(Push(7, final=False, **hit | {"target": 0.2}))
    pushes.append(Push(7, outcome, 0.2, step=2, start=0.15, distance=0.05, success=False))
    assert simulated_success(Source(RIG, pushes), calibrator.estimate()) is None


def test_what_cannot_push_slowly_refuses_it(tmp_path, capsys):
    options = ["--policy", "correcting", "--rig", "so101", "--out", tmp_path]
    assert "mujoco" in in_process(capsys, "run", *options, status=2)["error"]
    assert "mujoco" in in_process(capsys, "compare", "correcting", "calibrated", status=2)["error"]


@pytest.mark.slow
def test_a_run_corrects_its_misses_and_its_table_says_the_same(tmp_path, capsys):
    options = ["--backend", "mujoco", "--rig", "so101", "--policy", "correcting", "--frozen"]
    options += ["--reset", "arm", "--trials", 2, "--seed", 1, "--peer-timeout", 60]
    result = simreal("run", *options, "--out", tmp_path / "run")
    assert [push["outcome"] for push in result["pushes"]] == ["stopped", "placed"] * 2
    assert (result["successes"], result["estimate"]["pushes"]) == (2, 2)
    in_process(capsys, "table", tmp_path / "run", "--out", tmp_path / "t.csv")
    for source in ("run", "t.csv"):
        judged = in_process(capsys, "gate", tmp_path / source, status=3)
        assert (judged["trials"], judged["successes"], judged["unmeasured"]) == (2, 2, 0)
