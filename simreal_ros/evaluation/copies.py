"""Tells whether two recordings hold the same pushes: a copy, a replay's bag, or a run's table."""

from collections.abc import Hashable

from simreal_ros.measurement.source import Source

# A table has no stamps, and is known by its first trials. Tape readings at one target take few
# values, and could agree by chance, so those trials must differ among themselves.
_OPENING, _DISTINCT = 20, 5
_MOST_MARKS = 1000


def marks(source: Source) -> frozenset[Hashable]:
    """Two recordings that share a mark share pushes. Small enough to send between machines."""
    stamped = zip(source.stamps[:_MOST_MARKS], source.pushes, strict=False)
    found: set[Hashable] = {(stamp, p.distance) for stamp, p in stamped if stamp and p.distance}
    opening = tuple((p.known_speed, p.distance) for p in source.pushes[:_OPENING])
    return frozenset(found | {opening} if len(set(opening)) >= _DISTINCT else found)


def overlap(one: Source, other: Source) -> bool:
    """Also finds a part that was cut out of the other."""
    return bool(marks(one) & marks(other)) or _opens_within(one, other) or _opens_within(other, one)


def _opens_within(one: Source, other: Source) -> bool:
    ours, theirs = ([(p.target, p.distance) for p in source.pushes] for source in (one, other))
    opening = ours[:_OPENING]
    return len(set(opening)) >= _DISTINCT and any(
        theirs[index : index + len(opening)] == opening
        for index, trial in enumerate(theirs)
        if trial == opening[0]
    )
