"""Puts the samples of all a bag's topics on one clock: that of their stamps, where it is sound."""

from array import array
from collections.abc import Iterable, Sequence

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.records import stamps

_RESTART = 1.0  # s by which stamps go back when a simulator restarts or a bag loops
_SAME_CLOCK = 0.5  # s by which a stamp may precede its message's arrival


class Samples:
    """The rows of one stream, each with its stamp and the time at which it was recorded."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._stamps, self._arrivals, self._values = array("q"), array("q"), array("d")

    def add(self, stamp: int, arrival: int, values: Iterable[float]) -> None:
        self._stamps.append(stamp)
        self._arrivals.append(min(arrival, 2**63 - 1))
        self._values.extend(values)

    def __len__(self) -> int:
        return len(self._stamps)

    @property
    def stamps(self) -> Floats:
        return np.array(self._stamps)

    @property
    def arrivals(self) -> Floats:
        return np.array(self._arrivals)

    @property
    def values(self) -> Floats:
        return np.array(self._values).reshape(len(self), -1)

    @property
    def stamped(self) -> bool:
        """Not if most stamps are zero, or were set once and for all."""
        given = self.stamps
        return bool(np.mean(given != 0) > 0.5 and (len(given) < 3 or np.ptp(given[given != 0])))


class BagClock:
    """Seconds since the first stamp of the fullest stream. ``notes`` says what had to be mended."""

    def __init__(self, streams: Sequence[Samples]) -> None:
        self.notes: list[str] = []
        fullest = max(streams, key=lambda samples: (samples.stamped, len(samples)))
        stamped = fullest.stamps != 0 if fullest.stamped else slice(None)
        arrivals = fullest.arrivals[stamped]
        given = fullest.stamps[stamped] if fullest.stamped else arrivals
        self._origin = int(given[0])
        self._arrivals = np.maximum.accumulate(self._seconds(arrivals))
        self._times = _unrolled(self._seconds(given), self._arrivals)

    def at_stamp(self, stamp: int, arrival: int) -> float:
        """The time of one event. Without a stamp, that is its arrival."""
        return (stamp - self._origin) * 1e-9 if stamp else float(self._at_arrival(arrival))

    def timed(self, samples: Samples, smooth: int = 0) -> tuple[Floats, Floats]:
        """Times that rise strictly, and their rows. ``smooth`` columns judge the clock."""
        given, arrivals, values = samples.stamps, samples.arrivals, samples.values
        kept = np.isfinite(values).all(axis=1)
        self._note_dropped(int(np.sum(~kept)), samples, "a value that is not finite")
        clocks = {"recording times": self._at_arrival(arrivals)}
        if samples.stamped:
            # A simulator's first stamp may rightly be zero.
            self._note_dropped(np.sum(given[1:] == 0), samples, "a stamp of zero")
            kept &= given != 0
            kept[1:] &= (given[1:] != given[:-1]) | (values[1:] != values[:-1]).any(axis=1)
            times = _unrolled(self._seconds(given[kept]), self._seconds(arrivals[kept]))
            order = np.flatnonzero(kept)[np.argsort(times, kind="stable")]
            clocks = {"stamps": np.sort(times), "recording times": clocks["recording times"][order]}
        else:
            order = np.flatnonzero(kept)[np.argsort(arrivals[kept], kind="stable")]
            clocks = {"recording times": clocks["recording times"][order]}
            if smooth:
                self._note(f"{samples.name} has no usable stamps, so the bag's own times are used")
        times, values = next(iter(clocks.values())), values[order]
        if smooth:
            times, remark = stamps.choose(clocks, values[:, :smooth], samples.name)
            self._note(remark)
        new = times > np.maximum.accumulate(np.r_[-np.inf, times[:-1]])
        return times[new], values[new]

    def _seconds(self, nanoseconds: Floats | int) -> Floats:
        return np.asarray((nanoseconds - self._origin) * 1e-9)

    def _at_arrival(self, arrivals: Floats | int) -> Floats:
        """The stamps' clock may be a simulator's, which runs at a rate of its own."""
        seconds, ahead = self._seconds(arrivals), self._times - self._arrivals
        if abs(np.median(ahead)) < _SAME_CLOCK:
            return seconds
        return np.asarray(seconds + np.interp(seconds, self._arrivals, ahead))

    def _note_dropped(self, count: int, samples: Samples, reason: str) -> None:
        if count:
            self._note(f"{count} samples of {samples.name} left out for {reason}")

    def _note(self, text: str) -> None:
        if text and text not in self.notes:
            self.notes.append(text)


def _unrolled(times: Floats, arrivals: Floats) -> Floats:
    """Where the stamps start again, they go on instead, after the pause that the recorder saw."""
    steps = np.diff(times)
    pauses = np.where(steps < -_RESTART, np.maximum(np.diff(arrivals), 1e-3) - steps, 0)
    return np.asarray(times + np.r_[0, pauses.cumsum()][: len(times)])
