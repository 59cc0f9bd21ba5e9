"""Recognises pushes that would count twice: within one stream, and between two recordings.

A push comes again when a bag is replayed, and a meter may then measure it anew, with other digits.
Trial ids start again with every run, and two pushes may well be equal. But a push is stamped when
its slide ended, and a box ends only one slide at a time. ``Repeats`` goes by that.

Two recordings share pushes if one is a copy of the other, the bag of its replay, or its table.
``fingerprints`` and ``opens_within`` find those.
"""

import math
from collections import OrderedDict, deque
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from simreal_ros.data.repeats import occurs_in
from simreal_ros.pushing.records.push import Push, PushOutcome

REMEMBERED = 20_000  # pushes, by a live node

_SECOND = 10**9
_LATEST = 3  # s after its slide, by which 0.2.0 stamped a push that waited for the driver's word
_SAME_STOP = 0.2 * _SECOND  # a meter that has missed poses finds the rest a few frames later
_SAME_DISTANCE = 0.002  # m
_COMPARED = 20  # of one second's pushes: only made-up stamps put more there
_UNSEEN = (PushOutcome.LOST, PushOutcome.NO_MOTION)
# A table has no stamps, and is known by its first trials. Tape readings at one target take few
# values, and could agree by chance, so those trials must differ among themselves.
_OPENING, _DISTINCT = 20, 5
_MOST_STAMPS = 1000  # among a recording's fingerprints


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
    """Tells each new push of a stream from one that comes again.

    It remembers the latest ``limit`` pushes, or all with None. ``count`` is the number of repeats.
    """

    def __init__(self, limit: int | None = REMEMBERED) -> None:
        self._limit = limit
        self._seen: OrderedDict[tuple[int, int], _Seen] = OrderedDict()  # by stamp and content
        self._by_second: dict[int, deque[_Seen]] = {}
        self.count = 0

    def is_new(self, push: Push, stamp: int, stop: tuple[float, float] | None = None) -> bool:
        """Takes note of a push, and says whether its slide is one that has not come before.

        Args:
            push: The push, which a meter may have measured anew from the same poses.
            stamp: When its slide ended, in nanoseconds. With 0, the push is a repeat only if it
                equals an earlier one in everything, its trial included.
            stop: The box's x and y at the end, in metres, if the caller saw them.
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
        if (stamp, seen.content) in self._seen or any(_same(one, seen) for one in near):
            self.count += 1
            return False
        self._seen[stamp, seen.content] = seen
        self._by_second.setdefault(second, deque(maxlen=_COMPARED)).append(seen)
        if self._limit and len(self._seen) > self._limit:
            self._forget_oldest()
        return True

    def _forget_oldest(self) -> None:
        _, seen = self._seen.popitem(last=False)
        second = seen.stamp // _SECOND
        if second in self._by_second and self._by_second[second][-1] is seen:
            del self._by_second[second]


def once(stamped: Sequence[tuple[Push, int]]) -> list[tuple[Push, int]]:
    """Each stamped push once, in order.

    Of the versions of one push, one whose slide was seen and which has its strike is kept.
    """

    def poorer(index: int) -> tuple[bool, bool]:
        return stamped[index][0].outcome in _UNSEEN, stamped[index][0].speed is None

    repeats = Repeats(None)
    kept = [i for i in sorted(range(len(stamped)), key=poorer) if repeats.is_new(*stamped[i])]
    return [stamped[index] for index in sorted(kept)]


def _same(earlier: _Seen, later: _Seen) -> bool:
    """Whether two pushes that differ in their digits are measurements of one slide."""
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


def fingerprints(pushes: Sequence[Push], stamps: Sequence[int]) -> frozenset[Hashable]:
    """Values that two recordings share only if they share pushes.

    They are few enough to send between machines. ``stamps`` may be empty, as for a table.
    """
    stamped = zip(stamps[:_MOST_STAMPS], pushes, strict=False)
    found: set[Hashable] = {(stamp, p.distance) for stamp, p in stamped if stamp and p.distance}
    opening = tuple((p.known_speed, p.distance) for p in pushes[:_OPENING])
    return frozenset(found | {opening} if len(set(opening)) >= _DISTINCT else found)


def opens_within(part: Sequence[Push], whole: Sequence[Push]) -> bool:
    """Whether the first pushes of one recording occur in another, as if it was cut out of that."""
    opening, others = (
        np.array([hash((push.target, push.distance)) for push in pushes], np.int64)
        for pushes in (part[:_OPENING], whole)
    )
    return len(set(opening)) >= _DISTINCT and occurs_in(opening, others)
