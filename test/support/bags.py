"""Bags as other people's recorders write them, made with rosbags."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

EPOCH = 1_700_000_000
STORE = get_typestore(Stores.ROS2_JAZZY)
UPRIGHT = (0, 0, 0, 1)


def define(name, text):
    STORE.register(get_types_from_msg(text, name.replace("/", "/msg/")))


def make(name, *fields):
    return STORE.types[name.replace("/", "/msg/")](*fields)


def _split(seconds):
    return divmod(round(seconds * 1e9), 10**9)


def header(seconds, frame="world"):
    """Stamped so long after the epoch of these bags or, for None, not at all."""
    whole, rest = _split(seconds or 0)
    time = make("builtin_interfaces/Time", whole + EPOCH * (seconds is not None), rest)
    return make("std_msgs/Header", time, frame)


def pose(place, turn=UPRIGHT):
    parts = make("geometry_msgs/Point", *place), make("geometry_msgs/Quaternion", *turn)
    return make("geometry_msgs/Pose", *parts)


def stamped(seconds, place, turn=UPRIGHT, frame="world"):
    return make("geometry_msgs/PoseStamped", header(seconds, frame), pose(place, turn))


def transform(seconds, parent, child, place, turn=UPRIGHT):
    parts = make("geometry_msgs/Vector3", *place), make("geometry_msgs/Quaternion", *turn)
    link = make("geometry_msgs/Transform", *parts)
    return make("geometry_msgs/TransformStamped", header(seconds, parent), child, link)


def tf(*transforms):
    return make("tf2_msgs/TFMessage", list(transforms))


def joint_state(seconds, **positions):
    values = np.array(list(positions.values()), float)
    none = np.zeros(0)
    return make("sensor_msgs/JointState", header(seconds), list(positions), values, none, none)


def point(positions, velocities=(), seconds=0):
    arrays = [np.array(values, float) for values in (positions, velocities, (), ())]
    after = make("builtin_interfaces/Duration", *_split(seconds))
    return make("trajectory_msgs/JointTrajectoryPoint", *arrays, after)


def record(path, topics, storage="mcap", compression=None, little_endian=True):
    """``topics`` gives each one's messages, with the seconds at which they arrived."""
    if storage == "ros1":
        writer = rosbag1.Writer(path)
    else:
        writer = rosbag2.Writer(
            path, version=9, storage_plugin=rosbag2.StoragePlugin[storage.upper()]
        )
    if compression:
        writer.set_compression(
            rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD
        )
    rows = [(time, topic, message) for topic, sent in topics.items() for time, message in sent]
    with writer:
        links = {
            topic: writer.add_connection(topic, sent[0][1].__msgtype__, typestore=STORE)
            for topic, sent in topics.items()
        }
        for time, topic, message in sorted(rows, key=lambda row: row[0]):
            kind = message.__msgtype__
            if storage == "ros1":
                data = STORE.serialize_ros1(message, kind)
            else:
                data = STORE.serialize_cdr(message, kind, little_endian=little_endian)
            writer.write(links[topic], EPOCH * 10**9 + round(time * 1e9), data)
    return path
