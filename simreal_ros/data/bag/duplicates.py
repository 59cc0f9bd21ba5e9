"""Leaves out the repeated messages of a bag that recorded a replay twice, or in a loop.

A message is a repeat if an earlier one on its topic has the same bytes, and the stamps went back.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any, Protocol, TypeVar

import numpy as np

from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.storage import Channel, Message
from simreal_ros.data.repeats import seen_before

_RESTART = 10**9  # ns by which stamps go back when a bag loops or a simulator restarts
_AT_THE_EDGES = 3  # messages that share their stamp with one that the first pass had, and are new


class Collector(Protocol):
    """Gathers the messages of some of a bag's ``channels``."""

    channels: list[Channel]

    def add(self, channel: Channel, arrival: int, message: Any) -> None:
        """Takes a decoded message, which reached the recorder at ``arrival``, in nanoseconds."""


Collectors = TypeVar("Collectors", bound=tuple[Collector, ...])


def read_once(bag: BagReader, make: Callable[[], Collectors]) -> tuple[Collectors, list[str]]:
    """Feeds each message of a bag to its collectors exactly once.

    Args:
        bag: The bag, which is read a second time if it turns out to hold repeats.
        make: Gives fresh collectors, for each reading.

    Returns:
        The filled collectors, and a note for the user if any messages were left out.
    """
    log = _Log()
    collectors = _fed(make(), lambda channels: map(log.note, bag.decoded(channels)))
    if not (again := log.replayed()):
        return collectors, []
    collectors = _fed(
        make(), lambda channels: (m for n, m in enumerate(bag.decoded(channels)) if n not in again)
    )
    return collectors, [f"{len(again)} messages left out as a replay of earlier ones"]


def _fed(
    collectors: Collectors, read: Callable[[Collection[Channel]], Iterator[tuple[Message, Any]]]
) -> Collectors:
    for message, decoded in read({channel for one in collectors for channel in one.channels}):
        for collector in collectors:
            if message.channel in collector.channels:
                collector.add(message.channel, message.time_ns, decoded)
    return collectors


class _Log:
    """Of each message: its index in the bag, its stamp, and a hash of its bytes."""

    def __init__(self) -> None:
        self._rows: defaultdict[Channel, array[int]] = defaultdict(lambda: array("q"))
        self._count = 0

    def note(self, item: tuple[Message, Any]) -> tuple[Message, Any]:
        message, decoded = item
        stamped = next(iter(getattr(decoded, "transforms", ())), decoded)
        row = self._count, decoding.stamp(stamped), hash(message.data)
        self._rows[message.channel].extend(row)
        self._count += 1
        return item

    def replayed(self) -> set[int]:
        """The indices of the repeats.

        A simulator that restarts sends old stamps too, but then with other values.
        """
        again, unstamped = np.zeros((2, self._count), bool)
        went_back, timed = False, np.zeros(self._count, bool)
        for channel, rows in self._rows.items():
            indices, stamps, hashes = np.array(rows).reshape(-1, 3).T
            behind, copies = np.maximum.accumulate(stamps) - stamps, seen_before(hashes)
            if not np.ptp(stamps):
                unstamped[indices] = copies
                continue
            timed[indices], again[indices] = stamps != 0, copies & (stamps != 0)
            if channel.type != decoding.DIAGNOSTICS:  # a live meter adds pushes of its own
                if np.sum((behind > _RESTART) & seen_before(stamps) & ~copies) > _AT_THE_EDGES:
                    return set()
                went_back |= bool((again[indices] & (behind > 0)).any())
        if not went_back:
            return set()
        # A command has no stamp, and may rightly be sent again: it goes with the message before it.
        before = np.maximum.accumulate(np.where(timed, np.arange(self._count), 0))
        return set(np.flatnonzero(again | (unstamped & again[before])).tolist())
