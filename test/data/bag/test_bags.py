"""Bags are written and checked by rosbags, whose storage code this package does not use."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from support.bags import STORE, header, make, record
from support.commands import in_process

from simreal_ros import InputError, Rig
from simreal_ros.data.bag import writer as bag_writer
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.recording import Selection
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.records.recordings import read_recording
from simreal_ros.pushing.records.run_info import RunInfo

COUNTS = {
    "talker_sqlite3": 20,
    "talker_mcap": 20,
    "split_sqlite3": 6074,
    "split_mcap": 6074,
    "zstd_file": 775,
    "zstd_message": 1127,
    "services_sqlite3": 10,
    "services_mcap": 10,
    "empty": 0,
}


def push(trial, speed, distance):
    pairs = {"trial": trial, "speed": speed, "distance": distance}
    values = [make("diagnostic_msgs/KeyValue", key, str(value)) for key, value in pairs.items()]
    status = make("diagnostic_msgs/DiagnosticStatus", 0, "push", "", "", values)
    return trial, make("diagnostic_msgs/DiagnosticArray", header(trial), [status])


def text(time, words):
    return time, make("std_msgs/String", words)


def pushes(friction):
    return [push(n, speed, speed**2 / (2 * 9.81 * friction)) for n, speed in enumerate((2, 3, 4))]


@pytest.mark.parametrize(("name", "count"), COUNTS.items())
def test_rosbag2s_own_bags_are_read_whole_and_left_untouched(data, tmp_path, name, count):
    folder = shutil.copytree(data / "bags" / name, tmp_path / name)
    files, bag = sorted(folder.iterdir()), BagReader(folder)
    assert (sum(1 for _ in bag.messages()), bag.warnings) == (count, [])
    assert sorted(folder.iterdir()) == files


def test_a_bag_without_pushes_lists_its_topics(data, capsys):
    error = in_process(capsys, "calibrate", data / "bags/talker_mcap", status=2)["error"]
    assert "/rosout (10), /topic (10)" in error


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize("compression", [None, "file", "message"])
def test_pushes_are_read_from_another_recorders_bag(tmp_path, capsys, storage, compression):
    bag = record(
        tmp_path / "bag", {"/push": pushes(0.4)}, storage, compression, bool(compression)
    ).rename(tmp_path / "renamed #1?")
    for path in (bag, *bag.iterdir()):
        result = in_process(capsys, "calibrate", path)
        assert (result["pushes"], result["friction"]["mean"]) == (3, pytest.approx(0.4, rel=1e-3))


def test_strays_on_run_are_left_out_but_a_second_run_is_refused(tmp_path, capsys):
    first, second = (RunInfo(Rig.load(rig), "builtin", 0).to_json() for rig in ("paddle", "gym"))
    strays = [text(-1, "hello"), text(0, first), text(1, "[" * 10**5), text(2, second)]
    read = source.read(record(tmp_path / "one", {"/push": pushes(0.4), "/run": strays}))
    assert (read.rig.name, len(read.pushes), len(read.notes)) == ("paddle", 3, 3)
    two = record(tmp_path / "two", {"/push": pushes(0.4) + pushes(0.3), "/run": strays})
    assert "holds 2 runs" in in_process(capsys, "calibrate", two, status=2)["error"]
    newer = [text(0, first.replace('"format": 2', '"format": 99', 1))]
    future = record(tmp_path / "newer", {"/push": pushes(0.4), "/run": newer})
    assert "99" in in_process(capsys, "calibrate", future, status=2)["error"]


def test_another_recorders_pushes_in_millimetres_are_refused(tmp_path, capsys):
    bag = record(tmp_path / "bag", {"/push": pushes(0.0004)})
    assert "friction of 0.0004" in in_process(capsys, "calibrate", bag, status=2)["error"]


@pytest.mark.parametrize("compression", [None, "storage"])
def test_a_topic_picked_by_the_index_is_what_rosbags_reads(tmp_path, compression):
    topics = {f"/{size}": [text(n, f"{n:{size}}") for n in range(30)] for size in (3, 200_000)}
    bag = BagReader(record(tmp_path / "bag", topics, compression=compression))
    with AnyReader([bag.path]) as reader:
        expected = [(at, data) for link, at, data in reader.messages() if link.topic == "/3"]
    assert [m[1:] for m in bag.messages(lambda channel: channel.topic == "/3")] == expected
    assert (bag.counts.total(), bag.warnings) == (60, [])


def test_a_ros_1_bag_that_was_cut_off_names_the_cure(tmp_path, capsys):
    bag = record(tmp_path / "old.bag", {"/push": pushes(0.4)}, "ros1")
    assert in_process(capsys, "calibrate", bag)["pushes"] == 3
    bag.write_bytes(bag.read_bytes()[:-300])
    assert "rosbag reindex" in in_process(capsys, "calibrate", bag, status=2)["error"]


def test_a_run_of_the_last_release_is_a_series_of_strikes():
    run = Path(__file__).parents[2] / "released/0.2.0/run"
    trials, pushed = read_recording(run).trials, source.read(run).pushes
    assert source.read(run, selection=Selection(topics=("box/pose",))).pushes == pushed
    assert [trial.name for trial in trials] == [one.trial for one in pushed]
    for trial, one in zip(trials, pushed, strict=True):
        box = trial.bodies["box"].positions
        assert math.dist(box[0], box[-1]) == pytest.approx(one.distance, abs=0.01)
        for joint in trial.joints.values():
            assert np.ptp(joint.position.values) == pytest.approx(
                np.ptp(joint.command.values), abs=0.1
            )


def test_two_robots_are_not_mixed(tmp_path, capsys):
    bag = record(tmp_path / "bag", {"/a/push": pushes(0.2), "/b/push": pushes(0.5)})
    assert "several robots (/a, /b)" in in_process(capsys, "calibrate", bag, status=2)["error"]
    result = in_process(capsys, "calibrate", bag, "--namespace", "/b")
    assert result["friction"]["mean"] == pytest.approx(0.5, rel=1e-3)


def test_a_nan_in_a_bag_is_named_and_left_out(tmp_path, capsys):
    bag = record(tmp_path / "bag", {"/push": [*pushes(0.4), push(3, 2, "nan")]})
    result = in_process(capsys, "calibrate", bag)
    assert result["pushes"] == 3
    assert "'distance' is nan" in result["notes"][0]


def write(folder, commits):
    folder.mkdir()
    topic = bag_writer.BagTopic("/text", "std_msgs/msg/String", "string data", latched=True)
    writer = bag_writer.BagWriter(folder, [topic])
    for index in range(commits):
        data = STORE.serialize_cdr(make("std_msgs/String", str(index)), topic.type)
        writer.write(topic.name, 100 + index, bytes(data))
        writer.commit()
    writer.close()


def test_a_long_bag_is_split_and_opens_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setattr(bag_writer, "COMMITS_PER_FILE", 2)
    write(tmp_path / "bag", 23)
    assert len(list(tmp_path.glob("bag/*.mcap"))) == 12
    with AnyReader([tmp_path / "bag"]) as reader:
        texts = [reader.deserialize(raw, link.msgtype).data for link, _, raw in reader.messages()]
        assert (
            reader.connections[0].ext.offered_qos_profiles[0].durability.name == "TRANSIENT_LOCAL"
        )
    assert texts == [str(index) for index in range(23)]
    (tmp_path / "bag/metadata.yaml").unlink()
    assert [m.time_ns for m in BagReader(tmp_path / "bag").messages()] == list(range(100, 123))


def test_a_file_cut_anywhere_gives_what_came_before_and_says_so(tmp_path):
    write(tmp_path / "bag", 5)
    file = tmp_path / "bag/bag_0.mcap"
    whole, counts = file.read_bytes(), []
    for size in range(0, len(whole), 13):
        file.write_bytes(whole[:size])
        bag = BagReader(tmp_path / "bag")
        counts.append(len(list(bag.messages())))
        assert "as far as it goes" in bag.warnings[0]
        assert ("lists 5 messages" in bag.warnings[-1]) == (counts[-1] < 5)
    assert counts == sorted(counts)
    assert set(counts) == set(range(6))


def test_a_missing_data_file_is_named(tmp_path):
    write(tmp_path / "bag", 1)
    (tmp_path / "bag/bag_0.mcap").unlink()
    with pytest.raises(InputError, match=r"lists bag_0\.mcap, which is missing"):
        BagReader(tmp_path / "bag")
