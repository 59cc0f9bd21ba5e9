import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from simreal_ros import InputError, Rig
from simreal_ros.camera.stamps import StampCorrector
from simreal_ros.pushing.measurement.segmenter import MAX_GAP
from simreal_ros.pushing.task import MAX_POSE_AGE
from simreal_ros.pushing.tracking.tracker import why_delay_is_unsafe
from simreal_ros.pushing.trials.box_watch import BoxWatch

RIG = Rig.load("paddle")
EPOCH, SECOND, LATENCY = 1_800_000_000 * 10**9, 10**9, 0.02
CAPTURES = np.arange(300) / 30


def play(error, delay=LATENCY, rig=RIG, unattended=False):
    """For each image that may give a pose: its true capture, the pose's stamp and its arrival."""
    corrector, poses = StampCorrector(why_delay_is_unsafe(rig, unattended)), []
    times = np.column_stack([CAPTURES, CAPTURES + error, CAPTURES + delay])
    for capture, stamp, arrival in (times * SECOND).round().astype(np.int64).tolist():
        try:
            corrected = corrector.capture_time(EPOCH + stamp, EPOCH + arrival)
        except InputError:
            continue
        poses.append((capture, corrected - EPOCH, arrival))
    return np.array(poses).T


def objection(stamps, arrivals):
    watch = BoxWatch(RIG)
    for stamp, arrival in zip(stamps / SECOND, arrivals / SECOND, strict=True):
        watch.see(stamp, 0, 0, arrival - stamp)
    return watch.failed_precondition(arrivals[-1] / SECOND, 0.5)


def jitter(seed):
    return LATENCY + np.random.default_rng(seed).exponential(0.01, len(CAPTURES))


@given(st.floats(-1, -0.2) | st.floats(0.15, 50), st.integers(0, 1000))
def test_an_offset_is_taken_out_and_intervals_stay_exact(error, seed):
    captures, stamps, arrivals = play(round(error, 6), jitter(seed))
    assert len(stamps) > 255
    assert np.array_equal(np.diff(stamps), np.diff(captures))
    assert (stamps - captures) / SECOND == pytest.approx(LATENCY, abs=0.005)
    assert not objection(stamps, arrivals)


@given(st.floats(0, 0.1), st.integers(0, 1000))
def test_good_stamps_are_left_alone_from_the_first_image(latency, seed):
    captures, stamps, _ = play(0, latency + jitter(seed))
    assert len(stamps) == len(CAPTURES)
    assert np.array_equal(stamps, captures)


@pytest.mark.parametrize("error", [-86_400, -1.5, 3600])
def test_a_recording_or_a_long_delay_is_left_alone_and_allows_no_strike(error):
    captures, stamps, arrivals = play(error)
    assert len(stamps) == len(CAPTURES)
    assert np.array_equal(stamps, captures + round(error * SECOND))
    assert objection(stamps, arrivals) == "the box is not in sight"


@pytest.mark.parametrize(("error", "delay"), [(0, 0.7), (-0.7, LATENCY), (2, 0.7)])
def test_no_delay_is_hidden_where_strikes_need_no_go(error, delay):
    _, stamps, arrivals = play(error, delay, Rig.load("paddle", ["hardware.confirm=first"]))
    assert objection(stamps, arrivals) == "the box is not in sight"
    _, stamps, arrivals = play(error, delay, unattended=True)
    assert objection(stamps, arrivals) == "the box is not in sight"


@given(st.floats(-1, 2), st.floats(0.1, 1), st.floats(0, 4), st.floats(0.55, 1))
@example(0.5, 1, 0, 0.75)  # late stamps, which the backlog makes look right for a moment
def test_a_backlog_is_never_taken_for_an_offset(error, growth, start, most):
    """It grows, even from the first image, and then stays as it is, as behind a full buffer."""
    _, stamps, arrivals = play(error, LATENCY + np.clip(growth * (CAPTURES - start), 0, most))
    assert (arrivals[-1] - stamps[-1]) / SECOND > MAX_POSE_AGE
    assert objection(stamps, arrivals) == "the box is not in sight"


def test_a_queue_at_the_start_is_no_offset():
    captures, stamps, _ = play(0, np.maximum(0.6 - CAPTURES, LATENCY))
    assert np.array_equal(stamps, captures)


def test_an_offset_that_was_too_large_is_mended_across_a_gap_that_no_slide_spans():
    captures, stamps, _ = play(np.where(CAPTURES < 5, -0.9, -0.3))
    assert (stamps - captures) / SECOND == pytest.approx(LATENCY)
    assert np.diff(stamps).max() / SECOND > MAX_GAP


@pytest.mark.parametrize("when", [3, 150])
def test_one_wild_stamp_neither_moves_the_offset_nor_hides_a_backlog(when):
    error = np.where(np.arange(len(CAPTURES)) == when, 4, -0.5)
    captures, stamps, _ = play(error, np.where(CAPTURES < 5, LATENCY, 0.6))
    assert (stamps - captures) / SECOND == pytest.approx(LATENCY)


def test_the_same_stamp_again_is_a_frozen_camera():
    corrector = StampCorrector(why_delay_is_unsafe(RIG))
    assert corrector.capture_time(EPOCH, EPOCH) == EPOCH
    with pytest.raises(InputError, match="frozen"):
        corrector.capture_time(EPOCH, EPOCH + SECOND // 30)
