"""From recorded poses to pushes, however the box was handled and the tracker behaved."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.commands import in_process
from support.tracks import detections, session

from simreal_ros import InputError, Rig
from simreal_ros.data import sources
from simreal_ros.data.recording import PoseSeries, Recording, Trial
from simreal_ros.pushing import slide
from simreal_ros.pushing.measurement import recorded_slides
from simreal_ros.pushing.records.push import PushOutcome

INPUTS = Path(__file__).with_name("inputs")
GYM = Rig.load("gym")


def find(*tracks, rig=GYM, stated=False):
    trials = [Trial(n, {"box": PoseSeries(*track)}) for n, track in enumerate(tracks, 1)]
    return recorded_slides.find(Recording(trials, units_stated=stated), rig, "the file")


def frictions(slides):
    return [slide.friction_for(push.launch_speed, push.distance) for push in slides.pushes]


def four(tolerance):
    return pytest.approx([0.3] * 4, rel=tolerance)


@pytest.mark.parametrize(
    ("name", "options", "pushes", "friction", "note"),
    [
        ("y_up", (), 4, 0.30, "y is taken to be up"),
        ("mocap_topic", (), 4, 0.30, "--topic /vrpn_mocap/puck/pose"),
        ("tf", ("--frame", "box"), 4, 0.30, ""),
        ("zero_stamps", (), 4, 0.30, "the bag's own times"),
        ("ros1.bag", (), 4, 0.30, ""),
        ("frames_y_up.csv", (), 6, 0.35, "y is taken to be up"),
        ("frames_box_put_back_at_end.csv", (), 6, 0.35, "6 motions left out"),
        ("frames_one_id_six_slides.csv", (), 6, 0.35, "5 motions left out"),
    ],
)
def test_ordinary_recordings_give_their_friction(capsys, name, options, pushes, friction, note):
    result = in_process(capsys, "calibrate", INPUTS / name, *options)
    assert result["pushes"] == pushes
    assert result["friction"]["mean"] == pytest.approx(friction, rel=2e-3)
    assert [note in text for text in result["notes"]] == [True] * bool(note)


@pytest.mark.parametrize("command", ["calibrate", "export", "diagnose", "fleet", "replay"])
@pytest.mark.parametrize(
    ("name", "cure"),
    [("frames_t_is_frame_number.csv", "in seconds"), ("frames_cm_with_rest.csv", "(cm)")],
)
def test_wrong_units_are_refused_by_every_command(
    capsys, monkeypatch, tmp_path, command, name, cure
):
    monkeypatch.chdir(tmp_path)
    assert cure in in_process(capsys, command, INPUTS / name, status=2)["error"]


@pytest.mark.parametrize("back", ["jump", "unseen", "dragged", "carried"])
@pytest.mark.parametrize(("rate", "noise"), [(30, 0), (120, 2e-4)])
def test_bringing_the_box_back_is_no_slide_and_is_said(back, rate, noise):
    slides = find(session(back=back, rate=rate, noise=noise))
    assert frictions(slides) == four(0.03)
    assert [push.trial for push in slides.pushes] == [1, 2, 3, 4]
    assert slides.notes[0].startswith("4 motions left out")


def test_slides_to_and_fro_all_count():
    there = np.array(detections(1.5, 0.3))
    back = np.array(detections(1.2, 0.3, heading=np.pi, t0=1.6)) + np.array([0, *there[-1, 1:]])
    frames = np.vstack([there, back])
    assert frictions(find((frames[:, 0] * 1e-9, frames[:, 1:]))) == pytest.approx([0.3] * 2, 1e-3)


def test_the_slides_of_one_trial_among_several_are_numbered_within_it():
    slides = find(session((1.0,)), session((1.2, 1.4)))
    assert [push.trial for push in slides.pushes] == [1, "2.1", "2.2"]


def test_a_trial_without_a_slide_says_what_happened():
    times, places = session((1.5,))
    still, cut = (times, 0 * places), (times[:75], places[:75])
    outcomes = [push.outcome for push in find(still, cut, (times, places)).pushes]
    assert outcomes == [PushOutcome.NO_MOTION, PushOutcome.BLOCKED, PushOutcome.STOPPED]


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from(["jump", "carried"]))
def test_the_friction_is_the_same_in_any_frame(seed, back):
    times, places = session(back=back, rate=50, seed=seed)
    slides = find((times, Rotation.random(random_state=seed).apply(places) + seed % 7))
    assert frictions(slides) == four(5e-3)


def test_y_is_found_to_be_up_though_the_slides_are_straight_and_the_box_is_carried():
    times, places = session(back="carried", noise=2e-4)
    assert find((times, places[:, [0, 2, 1]])).notes[0] == "y is taken to be up"


def test_a_turn_is_measured_about_the_vertical_whichever_axis_that_is():
    times, places = session((1.5,))
    places[:, 1] = 0.2 * places[:, 0]
    turned = Rotation.from_rotvec(np.outer(places[:, 0] / places[:, 0].max(), [0, 0, 0.4]))
    y_up = Rotation.from_euler("x", -90, degrees=True)
    (push,) = find((times, y_up.apply(places), (y_up * turned).as_quat())).pushes
    assert (push.spin, push.direction) == pytest.approx((0.4, np.arctan(0.2)))


def test_tosses_are_not_taken_for_slides(data):
    tosses = sources.read(data / "cube_tosses/tosses.csv").trials[:40]
    pushes = recorded_slides.find(Recording(tosses), GYM, "the tosses").pushes
    assert len(pushes) == 40
    assert not any(push.launch_speed for push in pushes)


def late(times, fault):
    """The times at which poses reach a computer that stamps them itself."""
    rng, count = np.random.default_rng(0), len(times)
    flushes = np.cumsum(rng.exponential(0.03, count))
    return (
        1e-7 * np.arange(count)
        + {
            "in fives": times[np.minimum(np.arange(count) // 5 * 5 + 4, count - 1)],
            "over wifi": flushes[np.searchsorted(flushes, times)],
            "jittery": times + rng.uniform(0, 0.004, count),
            "rounded": np.round(times, 2),
        }[fault]
    )


@pytest.mark.parametrize("fault", ["in fives", "over wifi", "jittery", "rounded"])
def test_unsound_times_are_spaced_evenly(fault):
    times, places = session(rate=120, noise=1e-4)
    slides = find((late(times, fault), places))
    assert frictions(slides) == four(0.02)
    assert "spaced evenly, at 120" in slides.notes[0]


@pytest.mark.parametrize(("fault", "cause"), [("over wifi", "in bursts"), ("rounded", "rougher")])
def test_unsound_times_with_frames_missing_are_refused(fault, cause):
    times, places = session(rate=120, noise=1e-4)
    seen = np.random.default_rng(0).random(len(times)) > 0.07
    with pytest.raises(InputError, match=cause):
        find((late(times[seen], fault), places[seen]))


def test_times_that_are_uneven_and_true_are_kept():
    times, places = session(rate=500)
    seen = np.random.default_rng(0).random(len(times)) < 0.15
    slides = find((times[seen], places[seen]))
    assert frictions(slides) == four(2e-3)
    assert len(slides.notes) == 1


def test_a_pose_that_is_sent_again_is_not_a_stop():
    times, places = session(rate=30, noise=1e-4)
    sent = np.arange(0, times[-1], 0.01)
    slides = find((sent, places[np.searchsorted(times, sent, "right") - 1]))
    assert frictions(slides) == four(0.03)


def test_noise_is_not_taken_for_a_late_release():
    found = [frictions(find(session(rate=240, noise=3e-4, seed=seed))) for seed in range(6)]
    assert found == [four(0.04)] * 6


def test_a_noisy_tracker_widens_the_thresholds():
    slides = find(session((1.8, 2, 2.2, 2.4), noise=3e-3))
    assert "scatter by 0.003" in slides.notes[0]
    assert np.median(frictions(slides)) == pytest.approx(0.3, rel=0.05)


@pytest.mark.parametrize(
    ("seconds", "metres", "cure"),
    [(1, 1000, "in metres"), (1, 100, "in metres"), (8, 1, "--slow-motion"), (1000, 1, "seconds")],
)
@pytest.mark.parametrize("stated", [False, True])
def test_a_wrong_scale_is_refused(seconds, metres, cure, stated):
    times, places = session(rate=240, noise=1e-4)
    with pytest.raises(InputError, match=cure):
        find((times * seconds, places * metres), stated=stated)


def test_an_air_table_needs_its_units_stated_or_a_rig_that_expects_it():
    track = session((0.3, 0.4), friction=0.01)
    assert "check the units" in find(track, stated=True).notes[-1]
    slippery = replace(GYM, belief=replace(GYM.belief, friction=0.012))
    assert frictions(find(track, rig=slippery)) == pytest.approx([0.01] * 2, rel=0.01)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.floats(1e-6, 0.3), *[st.floats(-2, 2)] * 3), min_size=1, max_size=30))
def test_any_poses_give_pushes_or_an_error(rows):
    rows = np.array(rows)
    try:
        slides = find((rows[:, 0].cumsum(), rows[:, 1:]))
    except InputError:
        return
    assert len(slides.pushes) == len(slides.tracks) > 0
