"""Follows a TF frame through its chain of transforms, up to the root of its tree."""

from typing import Any

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.errors import InputError
from simreal_ros.records.bag_clock import BagClock, Samples
from simreal_ros.records.series import Poses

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

    def poses(self, frame: str, clock: BagClock) -> Poses:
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
        return Poses(times, positions, turned.as_quat())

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


def as_poses(times: Floats, rows: Floats) -> Poses:
    """From rows of a position and a quaternion. A tracker that has lost its body sends zeros."""
    lengths = np.linalg.norm(rows[:, 3:], axis=1, keepdims=True)
    seen = lengths[:, 0] > 0.5
    if not seen.any():
        return Poses(times, rows[:, :3])
    return Poses(times[seen], rows[seen, :3], rows[seen, 3:] / lengths[seen])


def _varies(rows: Floats) -> bool:
    finite = rows[np.isfinite(rows).all(axis=1)]
    return bool(len(finite) and np.ptp(finite, axis=0).max() > _STILL)
