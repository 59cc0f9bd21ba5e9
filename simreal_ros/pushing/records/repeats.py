"""Tells a push that comes again, as from a bag that is replayed, from one that is made again.

Trial ids start again with every run, and two pushes may well be equal. But a push is stamped when
its slide ended, and a box ends only one slide at a time.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from simreal_ros.pushing.records.push import Push, PushOutcome

REMEMBERED = 20_000  # pushes, by a live node

_SECOND = 10**9
_LATEST = 3  # s after its slide, by which 0.2.0 stamped a push that waited for the driver's word
_SAME_STOP = 0.2 * _SECOND  # a meter that has missed poses finds the rest a few frames later
_SAME_DISTANCE = 0.002  # m
_COMPARED = 20  # of one second's pushes: only made-up stamps put more there
_UNSEEN = (PushOutcome.LOST, PushOutcome.NO_MOTION)


class _Seen(NamedTuple):
    stamp: int
    content: int  # a hash of the whole push
    strike: int  # and of what its strike gave it
    commanded: bool
    metered: bool
    distance: float | None
    stopped: bool
    unseen: bool
    stop: tuple[float, float] | None


class Repeats:
    """Remembers the latest pushes, or all of them without a ``limit``."""

    def __init__(self, limit: int | None = REMEMBERED) -> None:
        self._limit = limit
        self._exact: set[tuple[int, int]] = set()
        self._order: deque[_Seen] = deque()
        self._by_second: dict[int, deque[_Seen]] = {}
        self.count = 0

    def is_new(self, push: Push, stamp: int, stop: tuple[float, float] | None = None) -> bool:
        """Takes note of a push, which a meter may have measured anew from the same poses.

        A meter can also say where the box was at its end. A push without a stamp is a repeat only
        if it equals an earlier one in everything, its trial included.
        """
        seen = _Seen(
            stamp,
            hash(push),
            hash((push.trial, push.step, push.speed, push.target)),
            push.speed is not None,
            push.tip_speed is not None,
            push.distance,
            push.outcome is PushOutcome.STOPPED,
            push.outcome in _UNSEEN and push.projected is None,
            stop,
        )
        second = stamp // _SECOND
        seconds = range(second - _LATEST, second + _LATEST + 1)
        near = (one for each in seconds for one in self._by_second.get(each, ()))
        if (stamp, seen.content) in self._exact or any(_same(one, seen) for one in near):
            self.count += 1
            return False
        self._exact.add((stamp, seen.content))
        self._by_second.setdefault(second, deque(maxlen=_COMPARED)).append(seen)
        self._order.append(seen)
        if self._limit and len(self._order) > self._limit:
            self._forget(self._order.popleft())
        return True

    def _forget(self, seen: _Seen) -> None:
        self._exact.discard((seen.stamp, seen.content))
        second = seen.stamp // _SECOND
        if second in self._by_second and self._by_second[second][-1] is seen:
            del self._by_second[second]


def once(stamped: Sequence[tuple[Push, int]]) -> list[tuple[Push, int]]:
    """Each push once, in order. Of its versions, one that was seen and has its strike is kept."""

    def poorer(index: int) -> tuple[bool, bool]:
        return stamped[index][0].outcome in _UNSEEN, stamped[index][0].speed is None

    repeats = Repeats(None)
    kept = [i for i in sorted(range(len(stamped)), key=poorer) if repeats.is_new(*stamped[i])]
    return [stamped[index] for index in sorted(kept)]


def _same(earlier: _Seen, later: _Seen) -> bool:
    apart = abs(later.stamp - earlier.stamp)
    if not (earlier.stamp and later.stamp) or apart > _LATEST * _SECOND:
        return False
    if earlier.unseen and not later.unseen:  # it taught nothing, so a better look may count
        return False
    if earlier.distance is None or later.distance is None:
        return earlier.strike == later.strike
    if earlier.stop and later.stop and math.dist(earlier.stop, later.stop) <= _SAME_DISTANCE:
        return apart <= _SAME_STOP
    alike = abs(later.distance - earlier.distance) <= _SAME_DISTANCE
    if earlier.commanded != later.commanded:  # one meter missed the strike, or half the slide too
        return not apart or (alike and apart <= _SAME_STOP)
    if earlier.strike != later.strike:  # without strikes, each meter numbers the trials itself
        return alike and not apart and not later.commanded
    if earlier.content == later.content:  # typed values may agree, but not a meter's every digit
        return later.metered
    return alike or not (earlier.stopped and later.stopped)
