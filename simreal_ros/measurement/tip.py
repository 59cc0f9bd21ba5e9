"""Reads the tip's speed at contact off the joint states."""

import dataclasses
from collections import deque
from collections.abc import Sequence

import numpy as np

from simreal_ros.model.rig import Rig
from simreal_ros.records.push import LARGEST, SMALLEST, Push

_MOST_SAMPLES = 4000


class TipWatch:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._samples: deque[tuple[int, list[float], list[float]]] = deque(maxlen=_MOST_SAMPLES)

    def add(
        self,
        stamp: int,
        names: Sequence[str],
        positions: Sequence[float],
        velocities: Sequence[float],
    ) -> None:
        """A joint state that lacks any of the arm's joints, or their velocities, is passed over."""
        known = {name: index for index, name in enumerate(names)}
        if len(positions) == len(velocities) == len(names) and known.keys() >= set(
            self._rig.chain.names
        ):
            order = [known[name] for name in self._rig.chain.names]
            self._samples.append(
                (stamp, [positions[i] for i in order], [velocities[i] for i in order])
            )

    def annotate(self, push: Push, struck_at: int) -> Push:
        """The push with the tip's speed, if it was commanded and slid."""
        if push.speed is None or push.distance is None:
            return push
        return dataclasses.replace(push, tip_speed=self._speed_at_contact(struck_at))

    def _speed_at_contact(self, since: int) -> float | None:
        """From the last sample before the tip reached the box: the next one has felt the blow."""
        while self._samples and self._samples[0][0] < since:
            self._samples.popleft()
        if not self._samples:
            return None
        chain, positions = self._rig.chain, np.array([sample[1] for sample in self._samples])
        there = np.flatnonzero(chain.position(positions)[:, 0] >= -self._rig.box.size[0] / 2)
        if not len(there) or not there[0]:
            return None
        speed = float(chain.jacobian(positions[there[0] - 1])[0] @ self._samples[there[0] - 1][2])
        return speed if SMALLEST < speed < LARGEST else None
