"""Bags are checked against rosbags, which shares no code with this package."""

import shutil

import pytest
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from support.commands import in_process
from support.tracks import detections

from simreal_ros import InputError
from simreal_ros.records import bag_writer
from simreal_ros.records.bag_reader import BagReader

STORE = get_typestore(Stores.ROS2_JAZZY)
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


def make(name, *fields):
    return STORE.types[name.replace("/", "/msg/")](*fields)


def header(stamp):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp, 10**9)), "lane")


def push(trial, speed, distance):
    pairs = {"trial": trial, "speed": speed, "distance": distance}
    values = [make("diagnostic_msgs/KeyValue", key, str(value)) for key, value in pairs.items()]
    status = make("diagnostic_msgs/DiagnosticStatus", 0, "push", "", "", values)
    return make("diagnostic_msgs/DiagnosticArray", header(trial), [status])


def pose(stamp, x, y):
    point, turn = make("geometry_msgs/Point", x, y, 0), make("geometry_msgs/Quaternion", 0, 0, 0, 1)
    return make("geometry_msgs/PoseStamped", header(stamp), make("geometry_msgs/Pose", point, turn))


def record(path, topics, storage=StoragePlugin.MCAP, compression=None, little_endian=True):
    writer = Writer(path, version=9, storage_plugin=storage)
    if compression:
        writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer:
        for topic, messages in topics.items():
            kind = messages[0].__msgtype__
            connection = writer.add_connection(topic, kind, typestore=STORE)
            for time, message in enumerate(messages):
                data = STORE.serialize_cdr(message, kind, little_endian=little_endian)
                writer.write(connection, time, data)
    return path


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


@pytest.mark.parametrize("storage", StoragePlugin)
@pytest.mark.parametrize("compression", [None, CompressionMode.FILE, CompressionMode.MESSAGE])
def test_pushes_are_read_from_another_recorders_bag(tmp_path, capsys, storage, compression):
    bag = record(
        tmp_path / "bag", {"/push": pushes(0.4)}, storage, compression, bool(compression)
    ).rename(tmp_path / "renamed #1?")
    for source in (bag, *bag.iterdir()):
        result = in_process(capsys, "calibrate", source)
        assert (result["pushes"], result["friction"]["mean"]) == (3, pytest.approx(0.4, rel=1e-3))


def test_a_bag_of_poses_alone_is_measured(tmp_path, capsys):
    frames = detections(2, 0.3) + detections(3, 0.3, t0=10)
    bag = record(tmp_path / "bag", {"/box/pose": [pose(*frame) for frame in frames]})
    result = in_process(capsys, "calibrate", bag)
    assert (result["pushes"], result["friction"]["mean"]) == (2, pytest.approx(0.3, rel=1e-3))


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
