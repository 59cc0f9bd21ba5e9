"""The TF tree of a bag, without ROS: a transform at one stamp, or a frame's whole trajectory."""

import bisect
import functools
from typing import Any

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.common.transforms import (
    Lookup,
    NotAtThatTime,
    NoTransform,
    Transform,
    ancestry,
    normalised,
)
from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.storage import Channel
from simreal_ros.data.clocks import BagClock, Samples
from simreal_ros.data.recording import PoseSeries

TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_STILL = 1e-9  # the most that the numbers of a transform vary, if it does not move


def is_static(channel: Channel) -> bool:
    """Whether a TF topic's transforms hold at all times."""
    return channel.topic.endswith("/tf_static")


class TfTree:
    """Recorded transforms, by child frame. ``source`` names the recording in errors.

    A transform whose quaternion is all zeros comes from a tracker that has lost its body, and is
    passed over.
    """

    def __init__(self, source: str) -> None:
        self._source = source
        self._links: dict[str, dict[str, Samples]] = {}  # by child, then by parent
        self._parents: dict[str, str] = {}  # by each child's latest valid transform
        self._static: set[str] = set()
        self._histories: dict[str, list[tuple[int, Transform]]] = {}  # a cache, for `lookup`

    @classmethod
    def of_bag(cls, bag: BagReader, namespace: str) -> "TfTree":
        """Reads the TF topics in a robot's namespace if there are any, or else the global ones."""

        def under(namespace: str) -> list[Channel]:
            transforms = (channel for channel in bag.channels() if channel.type in TF_TYPES)
            return [c for c in transforms if c.topic.rpartition("/")[0].strip("/") == namespace]

        tree = cls(str(bag.path))
        for message, decoded in bag.decoded(under(namespace.strip("/")) or under("")):
            for link in decoded.transforms:
                tree.add(link, is_static(message.channel), message.time_ns)
        return tree

    def add(self, link: Any, static: bool, arrival: int = 0) -> None:
        """Adds a TransformStamped, which was recorded at ``arrival`` (ns)."""
        child, parent = link.child_frame_id.lstrip("/"), link.header.frame_id.lstrip("/")
        position, rotation = Transform.of(link.transform.translation, link.transform.rotation)
        parents = self._links.setdefault(child, {})
        if parent not in parents:
            parents[parent] = Samples(f"the frame '{child}'")
        parents[parent].add(decoding.stamp(link), arrival, (*position, *rotation))
        self._histories.pop(child, None)
        if any(rotation):
            self._parents[child] = parent
        if static:
            self._static.add(child)

    @property
    def frames(self) -> set[str]:
        """Every frame that a transform names."""
        return {*self._links, *(parent for parents in self._links.values() for parent in parents)}

    @property
    def moving(self) -> list[str]:
        """The frames that move relative to their parents."""
        return [
            child
            for child, parents in sorted(self._links.items())
            if child not in self._static and any(_varies(s.values) for s in parents.values())
        ]

    def streams(self) -> list[Samples]:
        """The transforms of the moving frames, from which a clock can be made."""
        return [samples for child in self.moving for samples in self._links[child].values()]

    def lookup(self, parent: str, child: str, stamp: int) -> Transform:
        """The pose of ``child`` in ``parent`` at a stamp (ns; 0 is the latest), as tf2 gives it.

        Raises:
            NoTransform: The two frames are not connected.
            NotAtThatTime: They are connected, but not at that stamp.
        """
        up, down = ancestry(child, self._parents), ancestry(parent, self._parents)
        if (common := next((frame for frame in up if frame in down), None)) is None:
            raise NoTransform(f"TF does not connect '{child}' to '{parent}'")
        theirs, ours = (self._composed(path[: path.index(common)], stamp) for path in (down, up))
        return theirs.inverse() @ ours

    def trajectory(self, frame: str, clock: BagClock) -> PoseSeries:
        """A frame's poses in the root of its tree.

        They are at the times of the nearest link that moves, and the other links are interpolated.
        Unlike ``lookup``, this goes by the bag's clock, so that unsound stamps are mended first.

        Raises:
            InputError: The frame is a root or never moves, or the links above it form no chain.
        """
        from scipy.spatial.transform import Rotation, Slerp  # slow to import

        moving = self.moving
        links = [
            as_poses(*clock.timed(samples, smooth=3))
            if child in moving
            else as_poses(np.zeros(1), samples.values[-1:])
            for child, samples in self._chain(frame).items()
        ]
        spans = [link.times for link in links if len(link.times) > 1]
        if not spans or not all(
            len(link.times) and np.isfinite(link.positions).all() for link in links
        ):
            raise InputError(
                f"{self._source}: the frame '{frame}' never moves, or has no valid pose"
            )
        times = spans[0]
        times = times[(times >= max(s[0] for s in spans)) & (times <= min(s[-1] for s in spans))]
        if not len(times):
            raise InputError(f"{self._source}: the transforms above '{frame}' share no time")
        positions, orientations = np.zeros((len(times), 3)), Rotation.identity(len(times))
        for link in links:
            if link.orientations is not None:
                known = Rotation.from_quat(link.orientations)
                rotation = Slerp(link.times, known)(times) if len(link.times) > 1 else known[0]
                positions, orientations = rotation.apply(positions), rotation * orientations
            positions += np.transpose([np.interp(times, link.times, a) for a in link.positions.T])
        return PoseSeries(times, positions, orientations.as_quat())

    def _chain(self, frame: str) -> dict[str, Samples]:
        """The links from a frame up to its root, by child."""
        chain: dict[str, Samples] = {}
        while parents := self._links.get(frame):
            if len(parents) > 1 or frame in chain:
                raise InputError(
                    f"{self._source}: its TF is not a tree at '{frame}', whose parents are "
                    f"{', '.join(parents)}. Name one TF topic, or a pose topic, with --topic"
                )
            ((parent, chain[frame]),) = parents.items()
            frame = parent
        if not chain:
            raise InputError(
                f"{self._source}: '{frame}' is the root of its TF tree. "
                f"These frames move in it: {', '.join(self.moving) or 'none'}"
            )
        return chain

    def _composed(self, path: list[str], stamp: int) -> Transform:
        pose = Transform()
        for frame in path:
            pose = self._in_parent(frame, stamp) @ pose
        return pose

    def _in_parent(self, frame: str, stamp: int) -> Transform:
        """Interpolates linearly between two transforms, and never extrapolates."""
        history = self._history(frame)
        if frame in self._static:
            return history[-1][1]
        stamp = stamp or history[-1][0]
        if not history[0][0] <= stamp <= history[-1][0]:
            raise NotAtThatTime(f"TF has no '{frame}' at that time")
        index = bisect.bisect_left(history, stamp, key=lambda sample: sample[0])
        (begin, before), (end, after) = history[index - 1], history[index]
        if end == stamp:
            return after
        fraction = (stamp - begin) / (end - begin)
        (x, y, z), (a, b, c, w) = before.inverse() @ after
        signed = fraction if w >= 0 else -fraction  # the short way round
        rotation = normalised((signed * a, signed * b, signed * c, 1 - fraction + signed * w))
        return before @ Transform((fraction * x, fraction * y, fraction * z), rotation)

    def _history(self, frame: str) -> list[tuple[int, Transform]]:
        """A frame's valid transforms by their stamps or, if it is static, as they came."""
        if frame not in self._histories:
            links, static = self._links[frame], frame in self._static
            history = [
                (stamp, Transform((x, y, z), normalised((a, b, c, w))))
                for samples in ([links[self._parents[frame]]] if static else links.values())
                for stamp, (x, y, z, a, b, c, w) in zip(
                    samples.stamps.tolist(), samples.values.tolist(), strict=True
                )
                if a or b or c or w
            ]
            self._histories[frame] = history if static else sorted(history)
        return self._histories[frame]


def lookup_in(bag: BagReader, namespace: str) -> Lookup:
    """``TfTree.lookup`` for a robot in a bag. The bag's TF is read when it is first called."""
    tree = functools.cache(lambda: TfTree.of_bag(bag, namespace))
    return lambda parent, child, stamp: tree().lookup(parent, child, stamp)


def as_poses(times: Floats, rows: Floats) -> PoseSeries:
    """Poses from rows of x, y, z and a quaternion.

    Rows without a quaternion are those of a lost body, and are left out. If no row has one, the
    tracker gives positions only.
    """
    lengths = np.linalg.norm(rows[:, 3:], axis=1, keepdims=True)
    seen = lengths[:, 0] > 0.5
    if not seen.any():
        return PoseSeries(times, rows[:, :3])
    return PoseSeries(times[seen], rows[seen, :3], rows[seen, 3:] / lengths[seen])


def _varies(rows: Floats) -> bool:
    finite = rows[np.isfinite(rows).all(axis=1)]
    return bool(len(finite) and np.ptp(finite, axis=0).max() > _STILL)
