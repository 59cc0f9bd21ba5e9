"""The methods, trained and tried in simulated worlds, and their files."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import in_process

from simreal_ros import Calibrator, InputError, Rig
from simreal_ros.common import documents
from simreal_ros.pushing.analysis import simulated_trials as trials
from simreal_ros.pushing.options import RunOptions
from simreal_ros.pushing.policies import adr, catalog, speed_curve
from simreal_ros.pushing.policies.executor import PolicyExecutor
from simreal_ros.pushing.records.push import Push, TrialRequest
from simreal_ros.pushing.task import Target
from simreal_ros.pushing.worlds.world import World

REFERENCE = World.load("gym")
TARGETS = np.linspace(0.5, 2, 31)


def trained(rig, method, count, world=REFERENCE, seed=0):
    policy = catalog.make(method, rig)
    trials.Practice(policy, world, np.random.default_rng(seed)).until(count)
    return policy


@pytest.mark.parametrize("method", catalog.STRIKING)
def test_a_saved_policy_strikes_as_it_did_and_goes_on_learning_alike(rig, tmp_path, method):
    policy = trained(rig, method, 8)
    (tmp_path / "a: policy.yaml").write_text(catalog.to_yaml(policy))
    loaded = catalog.make(str(tmp_path / "a: policy.yaml"), rig)
    for _ in range(2):
        speeds = policy.speed_for(TARGETS)
        assert np.array_equal(loaded.speed_for(TARGETS), speeds)
        assert np.array_equal(loaded.nudge_for(TARGETS, 0.4), policy.nudge_for(TARGETS, 0.4))
        assert np.array_equal(loaded.chance(TARGETS, speeds), policy.chance(TARGETS, speeds))
        for one in (policy, loaded):
            one.learn(Push(9, target=1.3, speed=3.0, distance=1.31))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "planted:Policy"}, "'method': 'planted:Policy' is not one of"),
        ({"format": 2}, "upgrade simreal_ros"),
        ({"rig": "so101"}, "for the rig 'so101', not 'gym'"),
        ({"weights": [1, 2]}, "has 2 'weights', and real_only takes 4"),
        ({"lessons": [[3, -1, 0, 0]]}, "'lessons.0.1' is -1"),
        ({"calibration": {}}, "is not a calibration"),
    ],
)
def test_a_damaged_policy_file_is_refused_by_name(rig, tmp_path, change, message):
    document = catalog.to_document(trained(rig, "real_only", 3)) | change
    (tmp_path / "p.yaml").write_text(documents.dump(document))
    with pytest.raises(InputError, match=message):
        catalog.make(str(tmp_path / "p.yaml"), rig)


def test_loading_a_policy_runs_no_code(rig, tmp_path):
    text = catalog.to_yaml(trained(rig, "averaging", 1))
    planted = f"method: !!python/object/apply:os.mkdir ['{tmp_path / 'ran'}']"
    (tmp_path / "p.yaml").write_text(text.replace("method: averaging", planted))
    with pytest.raises(InputError, match="could not determine a constructor"):
        catalog.make(str(tmp_path / "p.yaml"), rig)
    assert not (tmp_path / "ran").exists()


ONE_TARGET = "targets={min: 0.1, max: 0.1, tolerance: 0.01}"


@pytest.mark.parametrize(
    ("name", "settings", "method"),
    [
        (name, settings, method)
        for name, settings in [("gym", []), ("gym", [ONE_TARGET]), ("so101", [])]
        for method in sorted(set(catalog.STRIKING) - {"imitation"})
        if (name, method) != ("so101", "two_push")  # it cannot reach the box again
    ],
)
def test_any_pushes_leave_a_policy_within_the_rigs_speeds(name, settings, method):
    rig, rng = Rig.load(name, settings), np.random.default_rng(0)
    policy, calibrator = catalog.make(method, rig), Calibrator(rig)
    targets = np.linspace(rig.targets.min, rig.targets.max, 7)
    nonsense = [(1.0, 0.1)] * 3 + list(np.exp(rng.uniform([-1, -7], [2, 2], (6, 2))))
    for index, (speed, distance) in enumerate([(None, None), *nonsense]):
        if speed:
            push = Push(index, speed=float(speed), distance=float(distance))
            calibrator.add(push)
            policy.learn(push)
            policy.inform(calibrator)
        speeds = policy.speed_for(targets)
        assert ((rig.speeds.min <= speeds) & (speeds <= rig.speeds.max)).all()
        assert (np.abs(policy.chance(targets, speeds) - 0.5) <= 0.5 + 1e-9).all()


def test_adr_widens_its_ranges_and_adapts_without_refitting(rig):
    (low, high), (falling, rising) = adr.train(rig).ranges
    assert 0.25 * np.exp(low) < 0.1 < 0.7 < 0.25 * np.exp(high) < 2  # 6 m/s ends the widening
    assert falling < 0 < rising
    slick, grippy = (trained(rig, "adr", 5, replace(REFERENCE, friction=f)) for f in (0.12, 0.7))
    assert np.array_equal(slick.weights, grippy.weights)
    assert grippy.speed_for(1.0) / slick.speed_for(1.0) == pytest.approx((7 / 1.2) ** 0.5, rel=0.03)


@given(st.integers(0, 999), st.integers(2, 12), st.floats(1e-3, 10))
def test_the_held_out_error_is_that_of_really_leaving_each_push_out(rig, seed, count, weight):
    rng = np.random.default_rng(seed)
    distance, speed = rng.uniform(0.3, 3, (2, count))
    start, penalty = rng.normal(size=3), weight * np.eye(3)
    errors = []
    for left_out in range(count):
        rest = np.arange(count) != left_out
        weights = speed_curve.fit(rig, distance[rest], speed[rest], start, penalty).weights
        errors.append(
            np.log(speed[left_out]) - speed_curve.features(rig, distance)[left_out] @ weights
        )
    whole = speed_curve.fit(rig, distance, speed, start, penalty)
    assert whole.held_out == pytest.approx(np.mean(np.square(errors)), rel=1e-6)


def test_a_table_of_demonstrations_trains_a_policy_without_the_bad_ones(rig, tmp_path, capsys):
    rows = [(t, (2 * 9.81 * 0.35 * t) ** 0.5, t + 0.01) for t in (0.6, 1.0, 1.9)] + [(1.5, 1, 0.15)]
    table, out = tmp_path / "demos.csv", tmp_path / "p.yaml"
    table.write_text("target,speed,distance\n" + "".join("%s,%s,%s\n" % row for row in rows))  # noqa: UP031
    result = in_process(capsys, "train", table, "--policy", "imitation", "--out", out)
    assert (result["pushes"], result["used"]) == (4, 3)
    assert catalog.make(str(out), rig).speed_for(1.5) == pytest.approx(3.209, rel=0.005)
    table.write_text("speed,distance\n3,1.3\n")
    arguments = ("train", table, "--policy", "imitation", "--out", tmp_path / "q.yaml")
    assert "needs demonstrations" in in_process(capsys, *arguments, status=3)["error"]


def test_an_unsure_policy_declines_or_explores_and_a_sure_one_strikes(rig):
    def first_strike(pushes, **options):
        executor = PolicyExecutor(
            trained(rig, "calibrated", pushes), RunOptions(min_chance=0.8, **options)
        )
        return executor.decide(TrialRequest(1), Target(1.0))

    declined = first_strike(0)
    assert (declined.strike.declined, declined.trajectory) == (True, None)
    assert declined.strike.chance < 0.1
    assert "80% is asked for" in declined.reason
    explored = first_strike(0, explore=True).strike
    assert (explored.target, explored.declined) == (None, False)
    sure = first_strike(10, explore=True).strike
    assert (sure.target, sure.declined) == (1.0, False)
    assert sure.chance > 0.9


def test_a_frozen_policy_learns_from_its_practice_and_from_nothing_after(rig):
    executor = PolicyExecutor(catalog.make("averaging", rig), RunOptions(practice=1, frozen=True))
    speeds = []
    for trial, friction in enumerate((0.35, 0.9, 0.1), 1):
        strike = executor.decide(TrialRequest(trial), Target(1.0)).strike
        assert (strike.target, strike.frozen) == ((None, False) if trial == 1 else (1.0, True))
        slid = Push(trial, distance=strike.speed**2 / (2 * 9.81 * friction))
        executor.learn(strike.conclude(slid, rig.targets))
        speeds.append(strike.speed)
    assert speeds[1:] == pytest.approx([(2 * 9.81 * 0.35) ** 0.5] * 2)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("float('nan')", "chose nan m/s"),
        ("60", "chose 60 m/s, and the rig's speeds are 0.5 to 6 m/s"),
        ("1 / 0", "ZeroDivisionError: division by zero (%s, line 4)"),
        ("[1, 2]", "failed in act"),
    ],
)
def test_a_users_policy_that_answers_nonsense_never_moves_the_arm(
    rig, tmp_path, monkeypatch, answer, reason
):
    file = tmp_path / f"mine_{tmp_path.name}.py"
    file.write_text(
        "class P:\n  observe = print\n  def __init__(self, rig): pass\n"
        f"  def act(self, _): return {answer}"
    )
    monkeypatch.syspath_prepend(tmp_path)
    decision = PolicyExecutor(catalog.make(f"{file.stem}:P", rig), RunOptions(frozen=True)).decide(
        TrialRequest(1), Target(1.0)
    )
    assert (decision.strike.declined, decision.strike.frozen, decision.trajectory) == (
        True,
        True,
        None,
    )
    assert reason.replace("%s", str(file)) in decision.reason
