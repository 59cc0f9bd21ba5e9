"""Looks a transform up among recorded ones, as tf2 does among live ones."""

import bisect
from typing import Any

from simreal_ros.records import bag_decoding
from simreal_ros.records.transform import (
    NotAtThatTime,
    NoTransform,
    Transform,
    ancestry,
    normalised,
)


class History:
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
            bisect.insort(self._moving.setdefault(child, []), (bag_decoding.stamp(link), pose))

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
