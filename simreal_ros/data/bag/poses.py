"""Collects bodies' poses from a bag: from pose, odometry, point or transform topics, or TF."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.storage import Channel
from simreal_ros.data.bag.tf import TF_TYPES, TfTree, as_poses, is_static
from simreal_ros.data.clocks import BagClock, Samples
from simreal_ros.data.recording import PoseSeries, Selection

PoseRow = tuple[float, ...]  # x, y, z and a quaternion, which is all zeros where there is none
BodySource = str | tuple[str, str]  # a TF frame, or a topic and a body's name on it

# Where this package's trackers and simulators publish the body that they follow.
BOX, POSE_STAMPED = "box/pose", "geometry_msgs/msg/PoseStamped"
_GEOMETRY = r"geometry_msgs/(msg/)?(Pose|Point|Transform)(2D|Array|WithCovariance)?(Stamped)?\b"
_NOT_BODIES = ("visualization_msgs", "nav_msgs", "moveit_msgs", "sensor_msgs", "shape_msgs")
_FEWEST = 8  # messages: a topic with fewer holds goals or clicks, not a motion
_GENERIC = {"pose", "pose_stamped", "odom", "odometry", "point", "position", "transform"}
_UNSET = (0.0, 0.0, 0.0, 0.0)


def holds_poses(channel: Channel) -> bool:
    """Whether a topic's type holds poses. A user's own type does, if it is built on one."""
    if re.fullmatch(_GEOMETRY, channel.type) or channel.type in (
        "nav_msgs/msg/Odometry",
        *TF_TYPES,
    ):
        return True
    built_on = re.search(f"^ *{_GEOMETRY}", channel.definition, re.MULTILINE)
    return bool(built_on) and not channel.type.startswith(_NOT_BODIES)


class PoseTopics:
    """Collects the poses on the topics that a selection means.

    Where it names none, ``box/pose`` goes before any other pose topic, and those go before TF,
    which is then read only if ``tf`` is true.

    Attributes:
        channels: The topics whose messages ``add`` must be given.
        assumed: Whether the topics were guessed, which the user should be told.
    """

    def __init__(self, bag: BagReader, selection: Selection, tf: bool = True) -> None:
        self._path, self._frames = bag.path, [frame.lstrip("/") for frame in selection.frames]
        counts = bag.channels()
        present = [channel for channel in counts if holds_poses(channel)]
        transforms = [channel for channel in present if channel.type in TF_TYPES]
        named = [channel for channel in present if selection.names(channel.topic)]
        plain = [c for c in present if c not in transforms and selection.covers(c.topic)]
        box = [channel for channel in plain if channel.topic.endswith(f"/{BOX}")]
        others = [c for c in plain if counts[c] >= _FEWEST and not c.topic.endswith("/target")]
        if own := [c for c in transforms if selection.namespace and selection.covers(c.topic)]:
            transforms = own
        if any(channel in transforms for channel in named):
            named += [c for c in transforms if is_static(c) and c not in named]
        if self._frames:
            self.channels = named if set(named) & set(transforms) else named + transforms or others
        else:
            self.channels = named or box or others or (transforms if tf else [])
        self.assumed = not (named or box or self._frames)
        self._tree = TfTree(str(bag.path))
        self._bodies: dict[tuple[str, str], Samples] = {}
        self._parents: dict[tuple[str, str], str] = {}

    def add(self, channel: Channel, arrival: int, message: Any) -> None:
        """Takes a decoded message, recorded at ``arrival`` (ns). A body must keep to one frame."""
        if channel.type in TF_TYPES:
            for link in message.transforms:
                self._tree.add(link, is_static(channel), arrival)
            return
        parent, rows = self._unpack(channel, message)
        for name, row in rows:
            key = channel.topic, name
            if key not in self._bodies:
                self._bodies[key] = Samples(f"'{name}' on {key[0]}" if name else key[0])
                self._parents[key] = parent
            if parent and self._parents[key] and parent != self._parents[key]:
                raise InputError(
                    f"{self._path}: {channel.topic} has poses in the frame '{self._parents[key]}' "
                    f"and in '{parent}'. Record them in one frame"
                )
            self._bodies[key].add(decoding.stamp(message), arrival, row)

    @property
    def notes(self) -> list[str]:
        """What the user should be told about poses that ``_unpack`` left out."""
        return []

    def streams(self) -> list[Samples]:
        """All that was collected and moves, from which a clock can be made."""
        return [*self._bodies.values(), *self._tree.streams()]

    def sources(self) -> dict[str, BodySource]:
        """Where each selected body is found, by the flags that would select it alone.

        Raises an InputError if the selection names a frame that the bag lacks.
        """
        topics = [topic for topic, _ in self._bodies]
        wanted = [key for key in self._bodies if key[1] in self._frames]
        keys = [
            k for k in self._bodies if not self._frames or k in wanted or topics.count(k[0]) == 1
        ]
        frames = [frame for frame in self._frames if frame not in {name for _, name in wanted}]
        if missing := [frame for frame in frames if frame not in self._tree.frames]:
            known = sorted({*self._tree.frames, *(name for _, name in self._bodies if name)})
            raise InputError(
                f"{self._path} has no frame '{missing[0]}'. It has: {listed(known, 40) or 'none'}"
            )
        found: dict[str, BodySource] = {}
        for topic, name in keys:
            among_others = f" --frame {name}" if topics.count(topic) > 1 else ""
            found[f"--topic {topic}{among_others}"] = topic, name
        return found | {f"--frame {f}": f for f in (frames if self._frames else self._tree.moving)}

    def poses(self, source: BodySource, clock: BagClock) -> PoseSeries:
        """The poses of one of the ``sources``, on the bag's clock."""
        if isinstance(source, str):
            return self._tree.trajectory(source, clock)
        return as_poses(*clock.timed(self._bodies[source], smooth=3))

    def _unpack(self, channel: Channel, message: Any) -> tuple[str, list[tuple[str, PoseRow]]]:
        """The frame of a message, and each body's name and pose. A task may transform them here."""
        return message.header.frame_id if hasattr(message, "header") else "", list(_rows(message))


def body_names(sources: Sequence[BodySource]) -> list[str]:
    """A distinct name for each body: its own, or its topic's, as 'puck' for /mocap/puck/pose."""
    short, full = [], []
    for source in sources:
        topic, name = ("", source) if isinstance(source, str) else source
        specific = [part for part in topic.split("/") if part and part not in _GENERIC]
        short.append(name or (specific[-1] if specific else topic.strip("/")))
        full.append(f"{topic}/{name}".strip("/"))
    return [s if short.count(s) == 1 else f for s, f in zip(short, full, strict=True)]


def _rows(message: Any) -> Iterator[tuple[str, PoseRow]]:
    """Each body in a message, by its name. Motion capture and Gazebo send many in one."""
    if row := _row(message):
        yield getattr(message, "child_frame_id", "").lstrip("/"), row
        return
    for items in (value for value in vars(message).values() if isinstance(value, list)):
        names = getattr(message, "name", None)
        for index, item in enumerate(items):
            if row := _row(item):
                own = [v for k, v in vars(item).items() if k.endswith(("name", "child_frame_id"))]
                listed_name = names[index : index + 1] if isinstance(names, list) else []
                yield str([*own, *listed_name, index][0]), row
        if items and _row(items[0]):
            return


def _row(part: Any) -> PoseRow | None:
    """The pose in a message or a field of one. None if it has none."""
    for name in ("pose", "transform", "point"):
        if hasattr(part, name):
            return _row(getattr(part, name))
    p = getattr(part, "position", None) or getattr(part, "translation", part)
    if not (hasattr(p, "x") and hasattr(p, "y")):
        return None
    if q := getattr(part, "orientation", None) or getattr(part, "rotation", None):
        return p.x, p.y, p.z, q.x, q.y, q.z, q.w
    if hasattr(p, "theta") and math.isfinite(p.theta):
        return p.x, p.y, 0, 0, 0, math.sin(p.theta / 2), math.cos(p.theta / 2)
    return p.x, p.y, getattr(p, "z", 0.0), *_UNSET
