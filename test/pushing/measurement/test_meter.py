import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tracks import detections

from simreal_ros import InputError
from simreal_ros.pushing import slide
from simreal_ros.pushing.measurement.meter import Meter
from simreal_ros.pushing.records.push import PushOutcome, Strike

DISTANCE = 3**2 / (2 * 0.35 * 9.81)


def measure(rig, frames, target=DISTANCE, announced=True):
    meter = Meter(rig, unannounced=not announced)
    if announced:
        meter.announce(Strike(7, target, 3.0, duration=1.0), 0)
    return [push for frame in frames for push in meter.see(*frame)], meter


@given(
    speed=st.floats(1.5, 5),
    friction=st.floats(0.1, 0.7),
    rate=st.sampled_from([30, 50, 148]),
    lead=st.sampled_from([0, 0.05, 0.507]),
    heading=st.floats(-3, 3),
    drag=st.sampled_from([0, 0.6]),
)
def test_a_slide_is_measured_from_poses_alone(rig, speed, friction, rate, lead, heading, drag):
    frames = detections(speed, friction, rate, lead, heading=heading, drag=drag)
    (push,), _ = measure(rig, frames, announced=False)
    assert push.distance == pytest.approx(slide.distance(speed, friction, drag), abs=1e-3)
    assert push.launch_speed == pytest.approx(speed, rel=0.02 if drag else 1e-4)


@pytest.mark.parametrize("noise", [0.0003, 0.001, 0.002])
def test_a_noisy_tracker_gives_one_push(rig, noise):
    (push,), _ = measure(rig, detections(3, noise=noise, lead=1, tail=5))
    assert push.distance == pytest.approx(DISTANCE, abs=3 * noise)
    assert push.launch_speed == pytest.approx(3, rel=0.02)


@pytest.mark.parametrize(("turn", "trusted"), [(0.1, True), (1.0, False)])
def test_a_box_that_turns_and_turns_back_gives_no_launch_speed(rig, turn, trusted):
    frames = [(t, x, y, turn * math.sin(math.pi * x / DISTANCE)) for t, x, y in detections(3)]
    (push,), _ = measure(rig, frames)
    assert (push.launch_speed is not None) == trusted


def test_frames_lost_in_mid_slide_do_not_matter(rig):
    frames = [frame for frame in detections(3) if not 0.48e9 < frame[0] < 0.9e9]
    (push,), _ = measure(rig, frames)
    assert (push.distance, push.launch_speed) == pytest.approx((DISTANCE, 3))


@pytest.mark.parametrize("index", [5, 30, 45, 60])
def test_one_false_detection_does_not_matter(rig, index):
    frames = detections(3, lead=0.6)
    frames[index] = (frames[index][0], frames[index][1] + 0.8, 0.1)
    (push,), _ = measure(rig, frames)
    assert push.distance == pytest.approx(DISTANCE, abs=1e-3)
    assert push.launch_speed == pytest.approx(3, rel=0.01)


@pytest.mark.parametrize(
    ("target", "heading", "success"),
    [
        (DISTANCE + 0.049, 0, True),
        (DISTANCE - 0.051, 0, False),
        (DISTANCE, 0.1, False),
        (DISTANCE, math.pi, False),
    ],
)
def test_a_hit_is_hit_the_tolerance_along_and_across(rig, target, heading, success):
    (push,), _ = measure(rig, detections(3, heading=heading), target)
    assert (push.trial, push.speed, push.success) == (7, 3.0, success)


def test_a_wall_gives_a_lower_bound_and_a_projection(rig):
    (push,), _ = measure(rig, [(t, min(x, 0.8), y) for t, x, y in detections(3)], target=0.8)
    assert (push.outcome, push.success) == (PushOutcome.BLOCKED, False)
    assert (push.distance, push.free_distance) == pytest.approx((0.8, DISTANCE))


def test_a_box_that_leaves_the_lane_is_no_distance(rig):
    (push,), _ = measure(rig, detections(3, friction=0.05))
    assert (push.outcome, push.miss) == (PushOutcome.LEFT_LANE, None)
    assert push.free_distance == pytest.approx(7 * DISTANCE)


def test_a_box_that_vanishes_is_lost(rig):
    pushes, meter = measure(rig, detections(3)[:50])
    assert not pushes
    assert not meter.overdue(round(1.5e9))
    assert meter.overdue(round(2.5e9))
    assert [push.outcome for push in meter.lose_sight()] == [PushOutcome.LOST]


def test_a_strike_that_moves_nothing_is_a_miss(rig):
    (push,), _ = measure(rig, [(n * 10**8, 0.0, 0.0) for n in range(40)])
    assert (push.outcome, push.success, push.free_distance) == (PushOutcome.NO_MOTION, False, None)


def test_carrying_the_box_back_is_no_push(rig):
    carried = [(n * 20_000_000, 1 - min(max(n - 20, 0) / 50, 1), 0.0) for n in range(120)]
    jumped = [(n * 20_000_000, float(n < 20), 0.0) for n in range(60)]
    assert measure(rig, carried, announced=False)[0] == []
    assert measure(rig, jumped, announced=False)[0] == []


def test_a_motion_from_before_the_strike_is_not_its_push(rig):
    meter = Meter(rig, unannounced=False)
    meter.announce(Strike(1, 1.0, 3.0, duration=5), round(0.8e9))
    assert [push for frame in detections(3) for push in meter.see(*frame)] == []


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_pose_that_is_no_number_is_refused_and_forgotten(rig, bad):
    frames = detections(3)
    _, meter = measure(rig, frames[:40])
    with pytest.raises(InputError, match=f"the box's y is {bad}"):
        meter.see(frames[40][0], 0.5, bad)
    assert [push for frame in frames[40:] for push in meter.see(*frame)] == measure(rig, frames)[0]


@given(st.lists(st.tuples(st.integers(-2, 60), st.floats(-6, 6), st.integers(1, 30)), max_size=30))
def test_any_stream_gives_each_strike_exactly_one_push(rig, moves):
    frames, stamp = [], 0
    for step, x, repeats in moves:
        for _ in range(repeats):
            stamp += step * 5_000_000
            frames.append((stamp, x, 0.0))
    pushes, meter = measure(rig, frames)
    assert [push.trial for push in pushes + meter.lose_sight()] == [7]


def test_a_box_that_a_hand_pushes_on_is_no_push(rig):
    shoved = [
        (t, x + 0.4 * min(max(t * 1e-9 - 1.0, 0), 0.7) ** 2 * 3, y)
        for t, x, y in detections(3, tail=1)
    ]
    (push,), _ = measure(rig, shoved)
    assert (push.outcome, push.free_distance) == (PushOutcome.DISTURBED, None)


@pytest.mark.parametrize(
    ("end", "outcome"),
    [(DISTANCE, PushOutcome.STOPPED), (0.25, PushOutcome.LOST), (-0.2, PushOutcome.DISTURBED)],
)
def test_a_box_that_reappears_counts_only_where_a_slide_could_have_put_it(rig, end, outcome):
    frames = [(t, end * (x > 0), y) for t, x, y in detections(3) if not 0.5e9 < t < 1.38e9]
    assert [push.outcome for push in measure(rig, frames)[0]] == [outcome]


@given(unseen=st.floats(0.55, 1.5), seen_earlier=st.booleans())
def test_a_struck_box_whose_start_went_unseen_is_lost(rig, unseen, seen_earlier):
    """Its tracker was found late, or its marker was covered: what is left is no shorter slide."""
    earlier = [(-2 * 10**9 + n * 20_000_000, 0.0, 0.0) for n in range(50 * seen_earlier)]
    frames = earlier + [frame for frame in detections(3, tail=2) if frame[0] > unseen * 1e9]
    (push,), _ = measure(rig, frames, target=DISTANCE - frames[len(earlier)][1] + 1e-3)
    assert (push.outcome, push.success) == (PushOutcome.LOST, False)
    assert (push.free_distance, push.launch_speed) == (None, None)


def test_a_box_that_comes_into_sight_in_time_is_measured(rig):
    (push,), _ = measure(rig, [frame for frame in detections(3) if frame[0] > 0.25e9])
    assert (push.outcome, push.distance) == (PushOutcome.STOPPED, pytest.approx(DISTANCE))
