"""`simreal diagnose`, on worlds whose gaps are known."""

import itertools
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import one_process
from support.commands import in_process, run_trials

from simreal_ros.pushing.analysis import diagnosis
from simreal_ros.pushing.analysis.diagnosis import diagnose
from simreal_ros.pushing.estimation import experiment_design, offline
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.records.push import Push


def run(settings, seed=0):
    return one_process.run(
        [f"world.{one}" for one in f"friction=0.25 {settings}".split()], 30, seed
    )


def kinds(found):
    return [one["kind"] for one in found["gaps"]]


@pytest.mark.parametrize(
    ("settings", "kind", "size"),
    [
        ("friction=0.35", "contact", 1.4),
        ("friction_scatter=0.06", "contact", 0.06),
        ("gain=0.88", "actuation", 0.88),
        ("sensor_scale=1.1", "sensing", 1.1),
        ("sensor_noise=0.04", "sensing", 0.04),
        ("glitch_rate=0.25", "long_tail", 0.25),
    ],
)
def test_one_gap_is_found_and_sized(settings, kind, size):
    (found,) = diagnose(run(settings))["gaps"]
    assert (found["kind"], found["share"]) == (kind, 1)
    assert found["size"] == pytest.approx(size, rel=0.02 if size > 0.5 else 0.45)


def test_a_world_as_believed_has_no_gap():
    assert sum(bool(diagnose(run("", seed))["gaps"]) for seed in range(8)) == 0


@pytest.mark.slow
def test_through_the_graph_two_gaps_lead_and_a_delay_costs_nothing(tmp_path, capsys):
    world = [part for s in ("gain_drop=0.04", "latency=0.2") for part in ("--set", f"world.{s}")]
    run_trials(*world, "--seed", 0, "--out", tmp_path)
    found = in_process(capsys, "diagnose", tmp_path)
    assert (set(kinds(found)[:2]), kinds(found)[2:]) == ({"contact", "actuation"}, ["timing"])
    assert sum(one["share"] for one in found["gaps"]) == pytest.approx(1)
    assert (found["gaps"][2]["share"], found["gaps"][2]["size"]) == (
        0,
        pytest.approx(0.2, abs=0.05),
    )
    assert "simreal excite" in found["gaps"][kinds(found).index("actuation")]["next"]
    assert found["real"] < 0.01 < 0.85 < found["calibrated"]


def test_distances_alone_cannot_tell_a_weak_arm_from_a_grippy_floor():
    source = run("gain=0.88")
    source.pushes = [replace(push, launch_speed=None, tip_speed=None) for push in source.pushes]
    found = diagnose(source)
    assert "effective friction" in found["gaps"][0]["evidence"]
    (ambiguity,) = found["ambiguous"]
    assert {"contact", "actuation"} <= set(ambiguity["between"])
    assert "launch speed" in ambiguity["measure"]


def test_misses_to_the_side_are_a_gap_in_direction():
    source = run("")
    source.pushes[::3] = [replace(push, sideways=0.2) for push in source.pushes[::3]]
    assert kinds(diagnose(source)) == ["direction"]


def test_scatter_that_no_measured_link_accounts_for_is_unexplained():
    source = run("friction_scatter=0.08")
    source.pushes = [replace(push, tip_speed=None, launch_speed=None) for push in source.pushes]
    assert kinds(diagnose(source)) == ["unexplained"]


def test_a_few_pushes_are_not_enough(tmp_path, capsys):
    (tmp_path / "t.csv").write_text("speed,distance\n2,0.6\n3,1.3\n")
    assert "there are 2" in in_process(capsys, "diagnose", tmp_path / "t.csv", status=3)["error"]


@pytest.mark.parametrize("friction", [0.25, 0.35])
def test_identical_pushes_are_diagnosed_too(rig, friction):
    pushes = [Push(n, speed=3.0, distance=9 / (2 * 9.81 * friction)) for n in range(8)]
    assert kinds(diagnose(Source(rig, pushes))) == ["contact"] * (friction != 0.25)


@given(st.lists(st.floats(-1, 1), min_size=8, max_size=8))
def test_shapley_values_are_the_average_over_every_order(worths):
    def worth(group):
        return worths[sum(2 ** "abc".index(player) for player in group)]

    orders = list(itertools.permutations("abc"))
    for player, value in diagnosis.shapley_values("abc", worth).items():
        added = [worth(o[: o.index(player) + 1]) - worth(o[: o.index(player)]) for o in orders]
        assert value == pytest.approx(np.mean(added), abs=1e-12)


# Few seeds, so that every version of Hypothesis draws alike: a sound push is sometimes flagged.
@given(st.integers(0, 5), st.integers(0, 9))
def test_outliers_do_not_hide_each_other(seed, count):
    rng = np.random.default_rng(seed)
    speed = rng.uniform(2, 3.5, 30)
    distance = speed**2 / 6 * rng.normal(1, 0.015, 30)
    distance[:count] *= rng.uniform(0.2, 0.75, count)
    assert np.flatnonzero(diagnosis.find_outliers(speed, distance, 0.05)).tolist() == list(
        range(count)
    )


def test_a_noisy_reading_of_the_tips_speed_is_no_gap():
    source, rng = run(""), np.random.default_rng(0)
    source.pushes = [
        replace(push, tip_speed=push.speed * rng.normal(1, 0.04), launch_speed=None)
        for push in source.pushes
    ]
    assert kinds(diagnose(source)) == []


@pytest.mark.parametrize("measured", [("tip_speed",), ("tip_speed", "launch_speed"), ()])
def test_the_gaps_quote_the_friction_that_calibrate_gives(rig, measured):
    """The arm is weak, so the friction from the tip's speed is not that from the commanded one."""
    rng, pushes = np.random.default_rng(0), []
    for trial, speed in enumerate(rng.uniform(2.4, 4, 20)):
        distance = (0.85 * speed) ** 2 / (2 * 9.81 * rng.normal(0.35, 0.005))
        speeds = dict.fromkeys(measured, 0.85 * speed * rng.normal(1, 0.001))
        pushes.append(Push(trial, speed=speed, distance=distance, **speeds))
    source = Source(rig, pushes)
    estimate = offline.calibrate(source).estimate
    (evidence,) = (one["evidence"] for one in diagnose(source)["gaps"] if one["kind"] == "contact")
    assert evidence.startswith(f"The {estimate.friction_name} is {estimate.friction.mean:.3f}, ")
    assert len(re.findall(r"\d\.\d{3}", evidence)) == 1
    assert ("the box slides 71%" in evidence) == (measured == ("tip_speed",))


def test_calibration_is_not_promised_targets_beyond_the_top_speed(rig):
    rng, top = np.random.default_rng(0), rig.speeds.max
    friction = top**2 / (2 * 9.81 * rig.targets.middle)
    pushes = [
        Push(trial, speed=speed, distance=speed**2 / (2 * 9.81 * friction) * rng.normal(1, 0.01))
        for trial, speed in enumerate(top * rng.uniform(0.7, 1, 20))
    ]
    source = Source(rig, pushes)
    expected = experiment_design.advise(offline.calibrate(source).estimate, rig).success
    assert [diagnose(source)["calibrated"], expected] == pytest.approx([0.53, 0.53], abs=0.04)
