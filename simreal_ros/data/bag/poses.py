"""Reads bodies' poses from a bag: from any pose, odometry, point or transform topic, or from TF."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from simreal_ros.common.errors import InputError, listed
from simreal_ros.common.transforms import NotAtThatTime, NoTransform
from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.storage import Channel
from simreal_ros.data.bag.tf import TF, Transforms, Tree, as_poses, is_static
from simreal_ros.data.clocks import BagClock, Samples
from simreal_ros.data.recording import PoseSeries, Selection
from simreal_ros.pushing.records import lane_frame
from simreal_ros.pushing.records.lane_frame import LaneFrame
from simreal_ros.pushing.rig import LANE_FRAME

BOX, POSE_STAMPED = "box/pose", "geometry_msgs/msg/PoseStamped"
_GEOMETRY = r"geometry_msgs/(msg/)?(Pose|Point|Transform)(2D|Array|WithCovariance)?(Stamped)?\b"
_NOT_BODIES = ("visualization_msgs", "nav_msgs", "moveit_msgs", "sensor_msgs", "shape_msgs")
_FEWEST = 8  # messages: a topic with fewer holds goals or clicks, not a motion
_GENERIC = {"pose", "pose_stamped", "odom", "odometry", "point", "position", "transform"}
_UNSET = (0.0, 0.0, 0.0, 0.0)


def holds_poses(channel: Channel) -> bool:
    """True for a user's own type too, if it is built on a pose."""
    if re.fullmatch(_GEOMETRY, channel.type) or channel.type in ("nav_msgs/msg/Odometry", *TF):
        return True
    built_on = re.search(f"^ *{_GEOMETRY}", channel.definition, re.MULTILINE)
    return bool(built_on) and not channel.type.startswith(_NOT_BODIES)


class PoseTopics:
    """The topics that the selection means. Where it names none, ``box/pose`` goes before any
    other pose topic, and those go before TF.
    """

    def __init__(self, bag: BagReader, selection: Selection, tf: bool = True) -> None:
        self._path, self._frames = bag.path, [frame.lstrip("/") for frame in selection.frames]
        counts = bag.channels()
        present = [channel for channel in counts if holds_poses(channel)]
        transforms = [channel for channel in present if channel.type in TF]
        named = [channel for channel in present if selection.names(channel.topic)]
        plain = [c for c in present if c not in transforms and selection.covers(c.topic)]
        box = [channel for channel in plain if channel.topic.endswith(f"/{BOX}")]
        others = [c for c in plain if counts[c] >= _FEWEST and not c.topic.endswith("/target")]
        if own := [c for c in transforms if selection.namespace and selection.covers(c.topic)]:
            transforms = own
        if any(channel in transforms for channel in named):
            named += [c for c in transforms if is_static(c) and c not in named]
        if self._frames:
            self.channels = named + transforms * (not set(named) & set(transforms)) or others
        else:
            self.channels = named or box or others or transforms * tf
        self.assumed = not (named or box or self._frames)
        self._tree = Tree(str(bag.path))
        self._bodies: dict[tuple[str, str], Samples] = {}
        self._parents: dict[tuple[str, str], str] = {}
        self._unplaced: Counter[str] = Counter()
        self._lanes = {
            c: LaneFrame(None, Transforms(bag, c.topic.removesuffix(BOX)).lookup)
            for c in box
            if c.type == POSE_STAMPED
        }

    def add(self, channel: Channel, arrival: int, message: Any) -> None:
        if channel.type in TF:
            for link in message.transforms:
                samples = self._tree.link(link, is_static(channel))
                samples.add(decoding.stamp(link), arrival, _row(link) or ())
            return
        parent = message.header.frame_id if hasattr(message, "header") else ""
        rows = list(_rows(message))
        if channel in self._lanes and not lane_frame.is_lane(parent):
            try:
                position, rotation = self._lanes[channel].box(message, decoding.stamp(message))
                parent, rows = LANE_FRAME, [("", (*position, *rotation))]
            except NotAtThatTime:  # the nodes left it out too
                self._unplaced[parent] += 1
                return
            except NoTransform:  # it is taken as it is, like any other pose topic
                pass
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
        return [
            f"{count} poses left out: the bag's TF lacks their frame '{frame}' at their stamps"
            for frame, count in self._unplaced.items()
        ]

    def streams(self) -> list[Samples]:
        return [*self._bodies.values(), *self._tree.streams()]

    def sources(self) -> dict[str, str | tuple[str, str]]:
        """For the options that would pick each body: its TF frame, or its topic and its name."""
        topics = [topic for topic, _ in self._bodies]
        wanted = [key for key in self._bodies if key[1] in self._frames]
        keys = [
            k for k in self._bodies if not self._frames or k in wanted or topics.count(k[0]) == 1
        ]
        frames = [frame for frame in self._frames if frame not in {name for _, name in wanted}]
        for frame in (frame for frame in frames if frame not in self._tree.frames):
            known = sorted({*self._tree.frames, *(name for _, name in self._bodies if name)})
            raise InputError(
                f"{self._path} has no frame '{frame}'. It has: {listed(known, 40) or 'none'}"
            )
        found: dict[str, str | tuple[str, str]] = {
            f"--topic {topic}" + f" --frame {name}" * (topics.count(topic) > 1): (topic, name)
            for topic, name in keys
        }
        return found | {f"--frame {f}": f for f in (frames if self._frames else self._tree.moving)}

    def poses(self, source: str | tuple[str, str], clock: BagClock) -> PoseSeries:
        if isinstance(source, str):
            return self._tree.poses(source, clock)
        return as_poses(*clock.timed(self._bodies[source], smooth=3))


def body_names(sources: Sequence[str | tuple[str, str]]) -> list[str]:
    """A body's own name, or the telling part of its topic's, as 'puck' of /mocap/puck/pose."""
    short, full = [], []
    for source in sources:
        topic, name = ("", source) if isinstance(source, str) else source
        telling = [part for part in topic.split("/") if part and part not in _GENERIC]
        short.append(name or (telling[-1] if telling else topic.strip("/")))
        full.append(f"{topic}/{name}".strip("/"))
    return [s if short.count(s) == 1 else f for s, f in zip(short, full, strict=True)]


def _rows(message: Any) -> Iterator[tuple[str, tuple[float, ...]]]:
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


def _row(part: Any) -> tuple[float, ...] | None:
    """x, y, z and a quaternion, which is all zeros where there is none."""
    for name in ("pose", "transform", "point"):
        if hasattr(part, name):
            return _row(getattr(part, name))
    place = getattr(part, "position", None) or getattr(part, "translation", part)
    if not (hasattr(place, "x") and hasattr(place, "y")):
        return None
    if turn := getattr(part, "orientation", None) or getattr(part, "rotation", None):
        return place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w
    if hasattr(place, "theta") and math.isfinite(place.theta):
        return place.x, place.y, 0, 0, 0, math.sin(place.theta / 2), math.cos(place.theta / 2)
    return place.x, place.y, getattr(place, "z", 0.0), *_UNSET
