"""Finds the messages of a bag that was recorded while another was played twice, or in a loop."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any, Protocol, TypeVar

import numpy as np

from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.storage import Channel, Message

_RESTART = 10**9  # ns by which stamps go back when a bag loops or a simulator restarts
_AT_THE_EDGES = 3  # messages that share their stamp with one that the first pass had, and are new


class Reader(Protocol):
    channels: list[Channel]

    def add(self, channel: Channel, arrival: int, message: Any) -> None: ...


Readers = TypeVar("Readers", bound=tuple[Reader, ...])


def read_once(bag: BagReader, make: Callable[[], Readers]) -> tuple[Readers, list[str]]:
    """The readers that ``make`` gives, after they have had each message once, and any note."""
    log = _Log()
    readers = _fed(make(), lambda channels: map(log.note, bag.decoded(channels)))
    if not (again := log.replayed()):
        return readers, []
    readers = _fed(
        make(), lambda channels: (m for n, m in enumerate(bag.decoded(channels)) if n not in again)
    )
    return readers, [f"{len(again)} messages left out as a replay of earlier ones"]


def _fed(
    readers: Readers, read: Callable[[Collection[Channel]], Iterator[tuple[Message, Any]]]
) -> Readers:
    for message, decoded in read({channel for reader in readers for channel in reader.channels}):
        for reader in (reader for reader in readers if message.channel in reader.channels):
            reader.add(message.channel, message.time_ns, decoded)
    return readers


class _Log:
    """Of each message: its place in the bag, its stamp, and a hash of its bytes."""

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
        """A simulator that restarts sends old stamps too, but then with other values."""
        again, unstamped = np.zeros((2, self._count), bool)
        went_back, timed = False, np.zeros(self._count, bool)
        for channel, rows in self._rows.items():
            places, stamps, hashes = np.array(rows).reshape(-1, 3).T
            behind, copies = np.maximum.accumulate(stamps) - stamps, _met_before(hashes)
            if not np.ptp(stamps):
                unstamped[places] = copies
                continue
            timed[places], again[places] = stamps != 0, copies & (stamps != 0)
            if channel.type != decoding.DIAGNOSTICS:  # a live meter adds pushes of its own
                if np.sum((behind > _RESTART) & _met_before(stamps) & ~copies) > _AT_THE_EDGES:
                    return set()
                went_back |= bool((again[places] & (behind > 0)).any())
        if not went_back:
            return set()
        # A command has no stamp, and may rightly be sent again: it goes with the message before it.
        before = np.maximum.accumulate(np.where(timed, np.arange(self._count), 0))
        return set(np.flatnonzero(again | (unstamped & again[before])).tolist())


def _met_before(values: Any) -> Any:
    met = np.ones(len(values), bool)
    met[np.unique(values, return_index=True)[1]] = False
    return met
