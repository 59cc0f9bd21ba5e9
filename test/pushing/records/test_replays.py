"""A push that is played again counts once, and one that is made again counts twice."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags.highlevel import AnyReader
from support import RELEASED, bags
from support.commands import in_process
from support.tracks import detections

from simreal_ros.pushing.records import repeats
from simreal_ros.pushing.records.push import Push, PushOutcome
from simreal_ros.pushing.records.recordings import read_recording
from simreal_ros.pushing.records.repeats import Repeats

RUN = RELEASED / "0.2.0/run"
STRUCK = Push(1, target=1.0, speed=2.6, launch_speed=2.59, tip_speed=2.61, distance=0.98)
TYPED = Push(1, speed=2.6, distance=0.98)
SHOVED = Push(1, launch_speed=2.59, distance=0.98)
LOST = Push(1, PushOutcome.LOST, target=1.0, speed=2.6)


@pytest.mark.parametrize(
    ("first", "second", "seconds_apart", "new"),
    [
        pytest.param(STRUCK, STRUCK, 0, False, id="played again"),
        pytest.param(STRUCK, STRUCK, 2, False, id="stamped on the driver's word"),
        pytest.param(STRUCK, replace(STRUCK, tip_speed=None), 0, False, id="without the joints"),
        pytest.param(STRUCK, replace(STRUCK, distance=0.981), 0.1, False, id="with poses missed"),
        pytest.param(STRUCK, replace(SHOVED, trial=7), 0, False, id="with the strike missed"),
        pytest.param(SHOVED, replace(SHOVED, trial=7), 0, False, id="numbered anew"),
        pytest.param(STRUCK, LOST, 1, False, id="lost the second time"),
        pytest.param(LOST, STRUCK, 1, True, id="seen the second time"),
        pytest.param(STRUCK, replace(STRUCK, trial=2), 0, True, id="the next trial"),
        pytest.param(STRUCK, replace(STRUCK, step=2), 1, True, id="its nudge"),
        pytest.param(STRUCK, STRUCK, 60, True, id="the next run"),
        pytest.param(TYPED, TYPED, 0.01, True, id="typed twice"),
        pytest.param(SHOVED, replace(SHOVED, trial=2), 0.01, True, id="shoved twice"),
    ],
)
def test_a_push_is_told_from_its_repeat(first, second, seconds_apart, new):
    seen, stamp = Repeats(), 10**18
    assert seen.is_new(first, stamp)
    assert seen.is_new(second, stamp + round(seconds_apart * 1e9)) == new
    assert seen.count == (not new)


def test_a_meter_knows_a_slide_by_where_and_when_it_ended():
    seen, half = Repeats(), replace(SHOVED, trial=2, distance=0.5)
    assert seen.is_new(SHOVED, 10**18, (0.98, 0))
    assert not seen.is_new(half, 10**18 + 10**8, (0.981, 0))
    assert seen.is_new(half, 10**18 + 2 * 10**9, (0.981, 0))


@given(st.lists(st.integers(0, 19)), st.sampled_from([0, 1, 10**9, 10**10]))
def test_equal_pushes_in_any_order_and_however_often_count_once_each(played, period):
    stamped = [(replace(STRUCK, trial=trial), (trial + 1) * period) for trial in played]
    assert [push.trial for push, _ in repeats.once(stamped)] == list(dict.fromkeys(played))


def test_a_live_node_remembers_only_so_many():
    seen = Repeats(limit=2)
    assert [seen.is_new(STRUCK, n * 10**10) for n in (1, 2, 3, 3, 1)] == [True] * 3 + [False, True]


@pytest.fixture(scope="module")
def messages():
    found = defaultdict(list)
    with AnyReader([RUN / "bag"], default_typestore=bags.STORE) as reader:
        for link, time, data in reader.messages():
            seconds = (time - bags.EPOCH * 10**9) * 1e-9
            found[link.topic].append((seconds, bags.STORE.deserialize_cdr(data, link.msgtype)))
    return found


def played(path, messages, times, without=()):
    """What a recorder has of a bag that was played so many times."""
    topics = {
        topic: [(seconds + 1000 * n, message) for n in range(times) for seconds, message in sent]
        for topic, sent in messages.items()
        if topic not in without
    }
    return bags.record(path, topics)


@pytest.mark.parametrize("without", [(), ("/push",)])
def test_the_bag_of_a_double_replay_gives_the_runs_interval(messages, tmp_path, capsys, without):
    run = in_process(capsys, "calibrate", RUN)
    again = in_process(capsys, "calibrate", played(tmp_path / "bag", messages, 2, without))
    assert again["pushes"] == run["pushes"]
    assert again["friction"] == pytest.approx(run["friction"], rel=1e-3)


def test_it_gives_each_strikes_joints_and_poses_once(messages, tmp_path):
    once, twice = (read_recording(played(tmp_path / f"{n}", messages, n)) for n in (1, 2))
    assert [trial.name for trial in twice.trials] == [trial.name for trial in once.trials]
    assert any("left out as a replay" in note for note in twice.notes)
    for ours, theirs in zip(once.trials, twice.trials, strict=True):
        assert np.array_equal(ours.bodies["box"].positions, theirs.bodies["box"].positions)


@pytest.mark.parametrize(
    ("speed", "start", "count"),
    [(2, 0, 1), (2, 10, 2), (3, 0, 2)],
    ids=["a replay", "an equal slide", "a restarted simulator"],
)
def test_slides_in_a_bag_of_poses(tmp_path, capsys, speed, start, count):
    slides = detections(2, tail=2), detections(speed, tail=2, t0=start)
    poses = [
        (10 * n + index / 50, bags.stamped(stamp * 1e-9, (x, y, 0)))
        for n, slide in enumerate(slides)
        for index, (stamp, x, y) in enumerate(slide)
    ]
    bag = bags.record(tmp_path / "bag", {"/box/pose": poses})
    assert in_process(capsys, "calibrate", bag)["pushes"] == count
