"""Direction: the fit on made-up pushes whose truth is known, and what follows from it."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from support import benches, cube
from support.commands import in_process
from support.marks import slow

from simreal_ros import Calibrator, Estimate, InputError, Rig
from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation import steering
from simreal_ros.pushing.measurement import recorded_slides
from simreal_ros.pushing.records.push import Push
from simreal_ros.pushing.task import PlanarPose

PADDLE, SO101 = Rig.load("paddle"), Rig.load("so101")


def pushes(rng, count, level=0.05, scatter=0.01, first=0):
    for trial in range(first, first + count):
        speed, (offset, yaw) = rng.uniform(1.5, 2.5), rng.normal(0, [0.003, 0.05])
        angle = level - 14 * offset + 0.2 * yaw + rng.normal(0, scatter)
        distance = float(slide.distance(speed, 0.35 * rng.normal(1, 0.02)))
        yield Push(trial, speed=speed, distance=distance, offset=offset, yaw=yaw, direction=angle)


def calibrated(some, rig=PADDLE, start=None):
    calibrator = Calibrator(rig, start)
    for push in some:
        calibrator.add(push)
    return calibrator.estimate()


@pytest.mark.parametrize(("count", "scatter"), [(5, 0.01), slow(15, 0.003), slow(15, 0.04)])
def test_the_intervals_cover(count, scatter):
    mean_held, next_held = [], []
    for rng in map(np.random.default_rng, range(100)):
        level = rng.normal(0, 0.06)
        estimate = calibrated(pushes(rng, count, level, scatter))
        mean = estimate.direction.unsteered(2.0)
        mean_held.append(mean.low < level < mean.high)
        for push in pushes(rng, 5, level, scatter):
            stop = estimate.predict_sideways(push.speed)
            next_held.append(stop.low < push.distance * math.sin(push.direction) < stop.high)
    assert np.mean(mean_held) >= 0.89
    assert 0.89 <= np.mean(next_held) <= (0.99 if count > 5 else 0.999)


def test_a_wild_push_is_left_out():
    sound = list(pushes(np.random.default_rng(0), 20))
    estimate = calibrated([*sound[:7], replace(sound[7], direction=0.5), *sound[8:]])
    assert estimate.direction.outliers == [7]
    assert estimate.direction.changes == []
    assert estimate.direction.unsteered(2.0).mean == pytest.approx(0.05, abs=0.007)


def test_a_lane_that_is_turned_is_noticed_and_learnt_anew():
    rng = np.random.default_rng(1)
    estimate = calibrated([*pushes(rng, 25), *pushes(rng, 8, level=-0.02, first=25)])
    assert estimate.direction.changes == [27]
    assert estimate.changes == []
    assert estimate.direction.unsteered(2.0).mean == pytest.approx(-0.02, abs=0.01)


def test_a_steady_bench_seldom_raises_the_alarm():
    runs = (pushes(np.random.default_rng(seed), 100) for seed in range(30))
    assert sum(bool(calibrated(run).direction.changes) for run in runs) <= 2


def test_a_slow_drift_is_followed():
    rng = np.random.default_rng(2)
    drifting = [next(pushes(rng, 1, level=1e-4 * trial, first=trial)) for trial in range(400)]
    assert calibrated(drifting).direction.unsteered(2.0).mean == pytest.approx(0.04, abs=0.006)


def test_straight_slides_and_a_tape_leave_the_direction_unknown():
    calibrator = Calibrator(PADDLE)
    calibrator.observe(2.0, 0.6)
    assert calibrator.estimate().summary()["direction"] is None
    assert calibrator.estimate().predict_sideways(2.0) is None


def on_a_slope(heading, slope, speed=1.2, friction=0.3):
    """The frames of a slide under Coulomb friction, by numerical integration."""

    def change(_, state):
        return [*state[2:], *(9.81 * (slope - friction * state[2:] / np.hypot(*state[2:])))]

    def stops(_, state):
        return np.hypot(*state[2:]) - 1e-3

    stops.terminal = True
    start = [0, 0, speed * math.cos(heading), speed * math.sin(heading)]
    path = solve_ivp(change, (0, 2), start, events=stops, dense_output=True, max_step=2e-3)
    times = np.arange(0, path.t[-1] + 0.02, 0.01)
    places = path.sol(np.minimum(times, path.t[-1]))[:2].T
    return [(round(1e9 * t), x, y) for t, (x, y) in zip(times, places.tolist(), strict=True)]


@pytest.mark.parametrize("headings", [[0.0] * 8, np.linspace(0, 2 * math.pi, 8, endpoint=False)])
def test_only_slides_in_several_directions_tell_a_slope_from_friction(headings):
    slope = np.array([0.02, -0.015])
    slides = [recorded_slides.measure(0, on_a_slope(one, slope), PADDLE) for one in headings]
    estimate = calibrated(slides)
    along, across = estimate.direction.tilt()
    assert across.mean == pytest.approx(-0.015, abs=0.003)
    assert (["friction", "tilt"] in estimate.inseparable) == (not any(headings))
    assert along.low < 0.02 < along.high


def test_stops_alone_cannot_tell_a_tilt_from_a_turned_lane(tmp_path, capsys):
    rows = [
        f"{p.speed},{p.distance},{100 * p.distance * math.sin(0.06 + 0.002 * (p.trial % 3))}"
        for p in pushes(np.random.default_rng(0), 12)
    ]
    (tmp_path / "pushes.csv").write_text("speed,distance,sideways (cm)\n" + "\n".join(rows))
    result = in_process(capsys, "calibrate", tmp_path / "pushes.csv", "--rig", "paddle")
    assert result["direction"]["unsteered"]["mean"] == pytest.approx(0.062, abs=0.002)
    assert result["direction"]["tilt_across"] is None
    assert ["heading", "tilt"] in result["inseparable"]
    gaps = in_process(capsys, "diagnose", tmp_path / "pushes.csv", "--rig", "paddle")["gaps"]
    assert "Turn the lane" in next(gap["next"] for gap in gaps if gap["kind"] == "direction")


@pytest.mark.slow
def test_ten_real_slides_say_how_far_to_the_side_the_others_stop(data):
    covered, half_width = cube.held_out_sideways(data / "cube_slides", draws=40)
    assert covered >= 0.9
    assert half_width < 0.004


@given(st.floats(-0.25, 0.25), st.floats(-0.1, 0.1))
def test_steering_sends_the_box_along_its_bearing(bearing, yaw):
    known, box = _STEERED.direction, PlanarPose(0.0, 0.0, yaw)
    action = steering.steer(known, SO101, 1.0, box, bearing)
    assert steering.expected_direction(known, action, box) == pytest.approx(bearing, abs=1e-9)


def test_the_advice_comes_only_when_it_is_clear_and_matters():
    rng = np.random.default_rng(0)
    assert steering.lane_turn(calibrated(pushes(rng, 3)), PADDLE) == 0
    assert steering.lane_turn(calibrated(pushes(rng, 30, level=0.003)), PADDLE) == 0
    assert steering.lane_turn(calibrated(pushes(rng, 30)), PADDLE) == pytest.approx(
        0.0625, abs=0.012
    )


def test_a_calibration_keeps_its_direction(tmp_path):
    _STEERED.save(tmp_path / "saved.yaml")
    saved = Estimate.load(tmp_path / "saved.yaml")
    assert saved == _STEERED
    assert calibrated([], SO101, saved).direction.aim == _STEERED.direction.aim


@pytest.mark.parametrize(
    "spoilt", [{"dof": -1}, {"covariance": [[0] * 5] * 5}, {"coefficients": [1]}]
)
def test_a_spoilt_direction_is_refused(spoilt):
    document = _STEERED.to_document()
    document["model"]["direction"]["aim"] |= spoilt
    with pytest.raises(InputError, match="is not a calibration"):
        Estimate.from_document(document, "it")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["box.mass=0.06"], "a box of mass 0.03, not 0.06"),
        (benches.OLD_LAYOUT, "the lane's origin"),
    ],
)
def test_a_calibration_of_another_box_or_layout_is_questioned(settings, words):
    other = Rig.load("so101", settings)
    assert _STEERED.set_up_warning(SO101) == ""
    assert words in _STEERED.set_up_warning(other)
    friction = calibrated([], other, _STEERED).friction
    assert friction.high / friction.low > 2


def test_an_older_calibration_is_questioned_only_where_the_arm_now_steers():
    assert "did not steer" in replace(_STEERED, set_up={}).set_up_warning(SO101)
    assert replace(_STEERED, set_up={}).set_up_warning(Rig.load("so101", benches.OLD_LAYOUT)) == ""


_STEERED = calibrated(pushes(np.random.default_rng(5), 20), SO101)
