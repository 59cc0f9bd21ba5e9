"""Reads off the joint states when the arm began to move, and the tip's speed at contact."""

import dataclasses
from collections import deque
from collections.abc import Sequence

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.data.recording import LARGEST
from simreal_ros.pushing.records.push import SMALLEST, Push, Strike
from simreal_ros.pushing.rig import Rig

_MOST_SAMPLES = 4000
_RESTART = 10**9  # ns by which stamps go back when an older bag is played
_EARLY_CONTACT = 0.01  # m by which a jaw that is steered may meet the box before its tip does
_MOVED = 0.005  # m of the tip: more than a servo at rest wavers by


class TipWatch:
    """Keeps the arm's recent joint states, and adds what they show to each push."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._samples: deque[tuple[int, list[float], list[float]]] = deque(maxlen=_MOST_SAMPLES)
        self._struck_at = 0
        self._wait: float | None = None

    def announce(self, strike: Strike, stamp: int) -> None:
        """Takes note of a strike that was announced at ``stamp``, in nanoseconds."""
        self._struck_at, self._wait = stamp, strike.wait

    def add(
        self,
        stamp: int,
        names: Sequence[str],
        positions: Sequence[float],
        velocities: Sequence[float],
    ) -> None:
        """Takes a joint state. One that lacks any of the joints or velocities is passed over."""
        order = self._rig.chain.order_in(names)
        if self._samples and 0 < stamp < self._samples[-1][0] - _RESTART:
            self._samples.clear()
        if order and len(positions) == len(velocities) == len(names):
            self._samples.append(
                (stamp, [positions[i] for i in order], [velocities[i] for i in order])
            )

    def annotate(self, push: Push) -> Push:
        """The push with the tip's speed and the arm's delay, if it was commanded and slid."""
        while self._samples and self._samples[0][0] < self._struck_at:
            self._samples.popleft()
        if push.speed is None or push.distance is None or not self._samples:
            return push
        tips = self._rig.chain.position([sample[1] for sample in self._samples])
        delay = self._delay(tips) if push.step == 1 else None
        return dataclasses.replace(push, tip_speed=self._speed_at(tips, push.start), delay=delay)

    def _speed_at(self, tips: Floats, box_at: float) -> float | None:
        """The speed in the last sample before contact: the next one has felt the blow."""
        early = _EARLY_CONTACT if self._rig.arm.steering else 0.0
        there = np.flatnonzero(tips[:, 0] >= box_at - self._rig.box.size[0] / 2 - early)
        if not len(there) or not there[0]:
            return None
        speed = float(self._velocity(there[0] - 1)[0])
        return speed if SMALLEST < speed < LARGEST else None

    def _delay(self, tips: Floats) -> float | None:
        """How many seconds later than planned the arm set out.

        An arm that speeds up evenly has been under way for twice its distance over its speed.
        """
        # An arm that steers steps aside before it swings.
        swings_at = self._struck_at + (self._wait or 0) * 1e9 if self._rig.arm.steering else 0
        waiting = max(sum(sample[0] <= swings_at for sample in self._samples) - 1, 0)
        away = np.linalg.norm(tips - tips[waiting], axis=1)
        away[:waiting] = 0
        first = int((away > _MOVED).argmax())
        speed = float(np.linalg.norm(self._velocity(first)))
        if self._wait is None or not (first and SMALLEST < speed < LARGEST):
            return None
        began = (self._samples[first][0] - self._struck_at) * 1e-9 - 2 * away[first] / speed
        return round(float(began - self._wait), 3)

    def _velocity(self, index: int) -> Floats:
        _, positions, velocities = self._samples[index]
        return np.asarray(self._rig.chain.jacobian(positions) @ velocities)
