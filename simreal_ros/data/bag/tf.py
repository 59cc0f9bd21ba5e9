"""Looks a transform up among recorded ones, as tf2 does among live ones."""

import bisect
from functools import cached_property
from typing import Any

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.common.transforms import (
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


class TfHistory:
    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._static: dict[str, Transform] = {}
        self._moving: dict[str, list[tuple[int, Transform]]] = {}

    def add(self, link: Any, static: bool) -> None:
        """Takes a TransformStamped."""
        child = link.child_frame_id.lstrip("/")
        position, rotation = Transform.of(link.transform.translation, link.transform.rotation)
        if not any(rotation):  # a tracker that has lost its body sends zeros
            return
        self._parents[child] = link.header.frame_id.lstrip("/")
        pose = Transform(position, normalised(rotation))
        if static:
            self._static[child] = pose
        else:
            bisect.insort(self._moving.setdefault(child, []), (decoding.stamp(link), pose))

    def lookup(self, parent: str, child: str, stamp: int) -> Transform:
        up, down = ancestry(child, self._parents), ancestry(parent, self._parents)
        if (common := next((frame for frame in up if frame in down), None)) is None:
            raise NoTransform(f"TF does not connect '{child}' to '{parent}'")
        theirs, ours = (self._pose(path[: path.index(common)], stamp) for path in (down, up))
        return theirs.inverse() @ ours

    def _pose(self, path: list[str], stamp: int) -> Transform:
        pose = Transform()
        for frame in path:
            pose = (self._static.get(frame) or self._interpolated(frame, stamp)) @ pose
        return pose

    def _interpolated(self, frame: str, stamp: int) -> Transform:
        samples = self._moving[frame]
        stamp = stamp or samples[-1][0]
        if not samples[0][0] <= stamp <= samples[-1][0]:
            raise NotAtThatTime(f"TF has no '{frame}' at that time")
        index = bisect.bisect_left(samples, stamp, key=lambda sample: sample[0])
        (begin, before), (end, after) = samples[index - 1], samples[index]
        if end == stamp:
            return after
        share, ((x, y, z), (a, b, c, w)) = (stamp - begin) / (end - begin), before.inverse() @ after
        part = share if w >= 0 else -share  # the short way round
        turn = normalised((part * a, part * b, part * c, 1 - share + part * w))
        return before @ Transform((share * x, share * y, share * z), turn)


# MERGED Follows a TF frame through its chain of transforms, up to the root of its tree.

_STILL = 1e-9


class Tree:
    def __init__(self, source: str) -> None:
        self._source = source
        self._links: dict[str, dict[str, Samples]] = {}  # by child, then by parent
        self._static: set[str] = set()

    def link(self, transform: Any, static: bool) -> Samples:
        """The samples to which a TransformStamped belongs."""
        child, parent = transform.child_frame_id.lstrip("/"), transform.header.frame_id.lstrip("/")
        parents = self._links.setdefault(child, {})
        if parent not in parents:
            parents[parent] = Samples(f"the frame '{child}'")
        if static:
            self._static.add(child)
        return parents[parent]

    def streams(self) -> list[Samples]:
        return [samples for child in self.moving for samples in self._links[child].values()]

    @property
    def frames(self) -> set[str]:
        return {*self._links, *(parent for parents in self._links.values() for parent in parents)}

    @property
    def moving(self) -> list[str]:
        """The frames that move against their parents."""
        return [
            child
            for child, parents in sorted(self._links.items())
            if child not in self._static and any(_varies(s.values) for s in parents.values())
        ]

    def poses(self, frame: str, clock: BagClock) -> PoseSeries:
        """At the times of the moving link that is nearest to it. The others are interpolated."""
        from scipy.spatial.transform import Rotation, Slerp

        chain, moving = self._chain(frame), self.moving
        links = [
            as_poses(*clock.timed(samples, smooth=3))
            if child in moving
            else as_poses(np.zeros(1), samples.values[-1:])
            for child, samples in chain.items()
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
        positions, turned = np.zeros((len(times), 3)), Rotation.identity(len(times))
        for link in links:
            if link.orientations is not None:
                turn = Rotation.from_quat(link.orientations)
                turn = Slerp(link.times, turn)(times) if len(link.times) > 1 else turn[0]
                positions, turned = turn.apply(positions), turn * turned
            positions += np.transpose([np.interp(times, link.times, a) for a in link.positions.T])
        return PoseSeries(times, positions, turned.as_quat())

    def _chain(self, frame: str) -> dict[str, Samples]:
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


def as_poses(times: Floats, rows: Floats) -> PoseSeries:
    """From rows of a position and a quaternion. A tracker that has lost its body sends zeros."""
    lengths = np.linalg.norm(rows[:, 3:], axis=1, keepdims=True)
    seen = lengths[:, 0] > 0.5
    if not seen.any():
        return PoseSeries(times, rows[:, :3])
    return PoseSeries(times[seen], rows[seen, :3], rows[seen, 3:] / lengths[seen])


def _varies(rows: Floats) -> bool:
    finite = rows[np.isfinite(rows).all(axis=1)]
    return bool(len(finite) and np.ptp(finite, axis=0).max() > _STILL)


# MERGED The TF of a bag, for a ``box/pose`` that another recorder kept in its tracker's own frame.

TF = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")


def is_static(channel: Channel) -> bool:
    return channel.topic.endswith("/tf_static")


class Transforms:
    """Read when first needed: those in the robot's namespace if there are any, or else /tf."""

    def __init__(self, bag: BagReader, namespace: str) -> None:
        self._bag, self._namespace = bag, namespace.strip("/")

    def lookup(self, parent: str, child: str, stamp: int) -> Transform:
        return self._history.lookup(parent, child, stamp)

    @cached_property
    def _history(self) -> TfHistory:
        def under(namespace: str) -> list[Channel]:
            transforms = (channel for channel in self._bag.channels() if channel.type in TF)
            return [c for c in transforms if c.topic.rpartition("/")[0].strip("/") == namespace]

        history = TfHistory()
        for message, decoded in self._bag.decoded(under(self._namespace) or under("")):
            for link in decoded.transforms:
                history.add(link, is_static(message.channel))
        return history
