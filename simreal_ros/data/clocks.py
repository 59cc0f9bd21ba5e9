"""Finds when a stream's samples were taken, where its stamps are unset, jitter or come in bursts.

A body's path is smooth in true time. So of the clocks at hand, the first is taken by which the
values are about as smooth as by any other. ``BagClock`` applies that to all the topics of a bag,
and puts them on one clock: that of their stamps, where it is sound. Topics whose stamps are of
different clocks are related by the times at which their messages arrived.
"""

import itertools
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from simreal_ros.common.arrays import Flags, Floats, Indices
from simreal_ros.common.errors import InputError

_FEWEST = 12  # samples from which to judge a clock
_SMOOTH = 3e-4  # m or rad of roughness that no fit minds
_PAUSE = 0.5  # s without a sample, after which frames are counted anew
_FITTED_SPAN = 5.0  # s over which a sensor keeps its rate
# Frames by which stamps may wander from a steady rate: if none is missing, and at the very most.
_STEADY, _UNSTEADY = 1.5, 5.0
_RESTART = 1.0  # s by which stamps go back when a simulator restarts or a bag loops
SAME_CLOCK = 0.5  # s by which a stamp may precede its message's arrival
_LATENCY = 0.035  # s that the promptest joint states or commands may take to arrive
_EARLY = -0.002  # s of latency below which a message arrived before it was stamped
_SINCE_START = 10**17  # ns: an earlier stamp counts from a simulator's start, and is no date

STAMP, ARRIVAL = "stamp", "arrival"  # what the user may say is to be trusted


class Clock(NamedTuple):
    """The times chosen for a stream (s). ``remark`` says why, unless its own stamps were sound."""

    times: Floats
    remark: str = ""


def choose(clocks: Mapping[str, Floats], values: Floats, stream: str) -> Clock:
    """Picks the times by which a stream's values are smooth: a given clock's, or evenly spaced.

    Args:
        clocks: Each clock's times (s) by its name, the preferred one first.
        values: A row for each sample, in metres or radians.
        stream: Names the stream in messages.

    Raises:
        InputError: Every clock comes in bursts, and missing samples rule out even spacing.
    """
    (first, given), *_ = clocks.items()
    if len(given) < _FEWEST:
        return Clock(given)
    moving, bursts = _moving(values), _in_bursts(given)
    if not bursts and _roughness(given, values, moving) <= _SMOOTH:
        return Clock(given)
    fault = f"the {first} of {stream} {'come in bursts' if bursts else 'jitter'}"
    candidates, skips = [], _skips_frames(values, moving)
    for name, times in clocks.items():
        if not _in_bursts(times):
            remark = "" if name == first else f"{fault}, so the {name} were used"
            candidates.append((False, Clock(times, remark)))
        for even, wander in _evened(times):
            if wander > (_STEADY if skips else _UNSTEADY):
                continue
            rate = 1 / np.median(np.diff(even))
            remark = f"{fault}, so its samples were spaced evenly, at {rate:.4g} a second"
            candidates.append((wander > _STEADY, Clock(even, remark)))
    if not candidates:
        raise InputError(
            f"{fault}, and samples are missing, so it is not known when each was taken. "
            "Record again, with each sample stamped at its capture"
        )
    ranked = [clock for _, clock in sorted(candidates, key=lambda candidate: candidate[0])]
    roughness = [_roughness(times, values, moving) for times, _ in ranked]
    enough = max(1.5 * min(roughness), _SMOOTH)
    return next(c for c, rough in zip(ranked, roughness, strict=True) if rough <= enough)


def jitter(times: Floats, values: Floats) -> float:
    """Estimates how far the times are off, in sampling periods.

    Timing errors make the values rougher in motion than at rest. It is 0 unless they clearly are.
    """
    if len(times) < _FEWEST or (moving := _moving(values)).sum() < _FEWEST:
        return 0.0
    rough, noise = (_roughness(times, values, steps) for steps in (moving, ~moving))
    return rough / float(np.median(_strides(values)[moving])) / 2 if rough > 4 * noise else 0.0


def running_median(values: Floats) -> Floats:
    """The median of five samples: it removes a glitch of one or two, and keeps a steady motion."""
    padded = np.pad(values, [(2, 2)] + [(0, 0)] * (values.ndim - 1), mode="edge")
    return np.asarray(np.median(sliding_window_view(padded, 5, axis=0), axis=-1))


def _in_bursts(times: Floats) -> bool:
    """Whether many samples follow each other much sooner than the stream's rate allows."""
    steps = np.diff(times)
    steps = steps[steps < _PAUSE]
    return bool(len(steps) and np.mean(steps <= 0.2 * steps.mean()) > 0.2)


def _strides(values: Floats) -> Floats:
    return np.asarray(np.linalg.norm(np.diff(values, axis=0), axis=1))


def _moving(values: Floats) -> Flags:
    """The steps in which the values change fast. Only those say anything about a clock."""
    strides = _strides(values)
    usual = running_median(strides)
    return np.asarray((usual > 0.3 * usual.max()) & (strides > 0))


def _roughness(times: Floats, values: Floats, moving: Flags) -> float:
    """How far most moving samples are from the line between their neighbours, beyond its bend."""
    steps = np.diff(times)
    spans = steps[:-1] + steps[1:]
    inner = np.flatnonzero(moving[:-1] & moving[1:] & (spans > 0) & (spans < _PAUSE))
    if len(inner) < 3:
        return 0.0
    fraction = (steps[inner] / spans[inner])[:, None]
    misses = values[inner + 1] - (1 - fraction) * values[inner] - fraction * values[inner + 2]
    return float(np.percentile(_strides(misses), 75))


def _skips_frames(values: Floats, moving: Flags) -> bool:
    """Whether the values now and then move twice as far as usual from one sample to the next."""
    strides = _strides(values)
    doubled = strides > 1.6 * running_median(strides)
    return bool(moving.any() and doubled[moving].mean() > 0.01)


def _evened(times: Floats) -> Iterator[tuple[Floats, float]]:
    """The times of a sensor with a steady rate, under each way to number its frames."""
    steps = np.diff(times)
    numberings = [np.arange(len(times), dtype=float)]
    if not _in_bursts(times) and (period := np.median(steps)) > 0:
        numberings.insert(0, np.r_[0, np.maximum(np.round(steps / period), 1).cumsum()])
    for frames in numberings:
        even, wander = _fit_rate(times, frames)
        if (np.diff(even) > 0).all():
            yield even, wander


def _fit_rate(times: Floats, frames: Floats) -> tuple[Floats, float]:
    """Times that rise steadily with the frames, and by how many frames the stamps wander from them.

    The last sample of a burst has waited least, so only those are fitted.
    """
    even, wander = times.copy(), 0.0
    steps = np.diff(times)
    cuts = [0, *(np.flatnonzero(steps >= _PAUSE) + 1), len(times)]
    for begin, end in itertools.pairwise(cuts):
        stamps, numbers = times[begin:end], frames[begin:end]
        span = stamps[-1] - stamps[0]
        prompt = np.r_[np.diff(stamps) > 0.2 * span / len(stamps), True]
        if prompt.sum() < 3:
            continue
        knots = np.linspace(numbers[0], numbers[-1], int(span / _FITTED_SPAN) + 2)
        placed = [
            _line_at(knot, numbers[prompt], stamps[prompt], knots[1] - knots[0]) for knot in knots
        ]
        even[begin:end] = np.interp(numbers, knots, placed)
        lags = (stamps - even[begin:end])[prompt] * (numbers[-1] - numbers[0]) / span
        wander = max(wander, float(np.ptp(np.percentile(lags, [2, 98]))))
    return even, wander


def _line_at(frame: float, frames: Floats, stamps: Floats, reach: float) -> float:
    """The time of ``frame``, by a straight line through the stamps within ``reach`` of it."""
    begin, end = np.searchsorted(frames, [frame - reach, frame + reach + 0.5])
    near = slice(min(begin, len(frames) - 2), max(end, begin + 2))
    return float(np.polyfit(frames[near] - frame, stamps[near], 1)[1])


class Samples:
    """A growing stream of rows, each with its stamp and the time at which it was recorded."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._stamps, self._arrivals, self._values = array("q"), array("q"), array("d")

    @classmethod
    def of(cls, name: str, stamps: Floats, arrivals: Floats, values: Floats) -> "Samples":
        """A stream of these rows, with their two times in whole nanoseconds."""
        samples = cls(name)
        samples.restamp(stamps)
        samples._arrivals.frombytes(arrivals.astype(np.int64).tobytes())
        samples._values.frombytes(values.tobytes())
        return samples

    @classmethod
    def merged(cls, parts: Sequence["Samples"]) -> "Samples":
        """The rows of several streams of one topic, in the order of their arrival."""
        columns = zip(*((part.stamps, part.arrivals, part.values) for part in parts), strict=True)
        whole = cls.of(parts[0].name, *map(np.concatenate, columns))
        return whole[np.argsort(whole.arrivals, kind="stable"), :]

    def __getitem__(self, index: tuple[Any, slice]) -> "Samples":
        """Some of the rows and columns, as a stream of their own."""
        rows, columns = index
        values = self.values[rows][:, columns]
        return self.of(self.name, self.stamps[rows], self.arrivals[rows], values)

    def restamp(self, stamps: Floats) -> None:
        """Replaces the stamps, in whole nanoseconds."""
        self._stamps = array("q", stamps.astype(np.int64).tobytes())

    def add(self, stamp: int, arrival: int, values: Iterable[float]) -> None:
        """Appends a row, with its two times in nanoseconds."""
        self._stamps.append(stamp)
        self._arrivals.append(min(arrival, 2**63 - 1))
        self._values.extend(values)

    def __len__(self) -> int:
        return len(self._stamps)

    @property
    def stamps(self) -> Floats:
        """Each row's header stamp, in whole nanoseconds. It is 0 where there is none."""
        return np.array(self._stamps)

    @property
    def arrivals(self) -> Floats:
        """When each row was recorded, in whole nanoseconds."""
        return np.array(self._arrivals)

    @property
    def values(self) -> Floats:
        """The rows, as a matrix."""
        return np.array(self._values).reshape(len(self), -1)

    @property
    def stamped(self) -> bool:
        """Whether the stamps are of use: not if most are zero, or were set once and for all."""
        given = self.stamps
        return bool(np.mean(given != 0) > 0.5 and (len(given) < 3 or np.ptp(given[given != 0])))


class BagClock:
    """One time axis for all the streams of a bag: seconds since the first stamp of the fullest.

    ``trusted`` is ``STAMP`` or ``ARRIVAL``, if the user says by which of them the streams are to
    be related. ``notes`` says what had to be mended or left out.
    """

    def __init__(self, streams: Sequence[Samples], trusted: str | None = None) -> None:
        self.notes: list[str] = []
        fullest = max(streams, key=lambda samples: (samples.stamped, len(samples)))
        self._name, self._trusted = fullest.name, trusted
        stamped = fullest.stamps != 0 if fullest.stamped else slice(None)
        arrivals = fullest.arrivals[stamped]
        given = fullest.stamps[stamped] if fullest.stamped else arrivals
        self._origin = int(given[0])
        self._arrivals = np.maximum.accumulate(self._seconds(arrivals))
        self._times = _unrolled(self._seconds(given), self._arrivals)
        self._shares_recorders = abs(np.median(self._times - self._arrivals)) < SAME_CLOCK

    def at_stamp(self, stamp: int, arrival: int) -> float:
        """The time (s) of an event with this stamp (ns) or, if that is 0, with this arrival."""
        return (stamp - self._origin) * 1e-9 if stamp else float(self._at_arrival(arrival))

    def synchronise(self, samples: Samples, coarse: bool = False) -> None:
        """Restamps a stream by its arrivals, if its clock is not the one of this axis.

        Two streams on one clock take about as long to arrive. A difference that is too long and
        too steady for a network, or an arrival before its stamp, shows two clocks. A stream
        without stamps is on the recorder's.

        Args:
            samples: The stream, which is changed.
            coarse: Whether to mind only a difference of over ``SAME_CLOCK``, as for a camera.

        Raises:
            InputError: The difference could be latency as well as a clock's offset.
        """
        if samples.name == self._name or self._trusted == STAMP:
            return
        stamped = samples.stamped
        rows = samples.stamps != 0 if stamped else slice(None)
        arrivals = self._seconds(samples.arrivals[rows])
        times = _unrolled(self._seconds(samples.stamps[rows]), arrivals) if stamped else arrivals
        skew = float(np.median(times - self._by_arrival(arrivals)))
        if not stamped and self._origin < _SINCE_START:
            return  # simulated time, to which any arrival is converted
        differs = self._trusted == ARRIVAL or abs(skew) > SAME_CLOCK
        if not (differs or (not coarse and self._skewed(samples.name, arrivals, times))):
            return
        placed = np.round(self._by_arrival(self._seconds(samples.arrivals)) * 1e9)
        samples.restamp(np.asarray(self._origin + placed.astype(np.int64)))
        if not self._trusted:
            self._note(
                f"the clock of {self._name} is {abs(skew):.3f} s "
                f"{'behind' if skew > 0 else 'ahead of'} that of "
                f"{samples.name if stamped else 'the recorder'}, so {samples.name} was placed by "
                f"the times of arrival. If the stamps are right, give --column t={STAMP}"
            )

    def _skewed(self, name: str, arrivals: Floats, times: Floats) -> bool:
        """Whether a stream's clock is a little off this axis, by how late each of them arrives."""
        ours, our_spread = _latency(self._arrivals, self._times)
        theirs, their_spread = _latency(arrivals, times)
        if not self._shares_recorders:  # both are far from it, and so close that they are one
            return False
        end = np.abs(ours - theirs).argmax()  # a clock may drift
        least, most = sorted((ours[end], theirs[end]))
        skew, spread = most - least, max(our_spread, their_spread)
        steady, early = spread < skew / 4, least < _EARLY <= most <= _LATENCY and skew > -_EARLY
        if early or (steady and skew > _LATENCY):
            return True
        differ = (
            f"{self._name} arrives {ours[end] * 1e3:.0f} ms after its stamps, and {name} after "
            f"{theirs[end] * 1e3:.0f} ms"
        )
        cure = f"their clocks differ, give --column t={ARRIVAL}"
        if skew > _LATENCY + spread:
            raise InputError(f"{differ}. If that is latency, give --column t={STAMP}. If {cure}")
        if skew > (_LATENCY / 2 if steady else _LATENCY):
            self._note(f"{differ}. That is taken for latency. If {cure}")
        return False

    def timed(self, samples: Samples, smooth: int = 0) -> tuple[Floats, Floats]:
        """A stream's times (s), which rise strictly, and its rows, without those that are invalid.

        The first ``smooth`` columns are a smooth motion, by which unsound stamps are found and
        replaced. With 0, the stamps are trusted.
        """
        times, rows = self.timed_rows(samples, smooth)
        return times, samples.values[rows]

    def timed_rows(self, samples: Samples, smooth: int = 0) -> tuple[Floats, Indices]:
        """As ``timed``, but with the index of each row in place of its values."""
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
            times, remark = choose(clocks, values[:, :smooth], samples.name)
            self._note(remark)
        new = times > np.maximum.accumulate(np.r_[-np.inf, times[:-1]])
        return times[new], order[new]

    def _seconds(self, nanoseconds: Floats | int) -> Floats:
        return np.asarray((nanoseconds - self._origin) * 1e-9)

    def _at_arrival(self, arrivals: Floats | int) -> Floats:
        """Converts recording times: the stamps may be a simulator's, with a rate of their own."""
        seconds = self._seconds(arrivals)
        return seconds if self._shares_recorders else self._by_arrival(seconds)

    def _by_arrival(self, seconds: Floats) -> Floats:
        """What the stamps of this axis showed on the messages that arrived at these times."""
        ahead = self._times - self._arrivals
        return np.asarray(seconds + np.interp(seconds, self._arrivals, ahead))

    def _note_dropped(self, count: int, samples: Samples, reason: str) -> None:
        if count:
            self._note(f"{count} samples of {samples.name} left out for {reason}")

    def _note(self, text: str) -> None:
        if text and text not in self.notes:
            self.notes.append(text)


def _latency(arrivals: Floats, stamps: Floats) -> tuple[Floats, float]:
    """How late (s) a stream's promptest messages arrive, early and late in it, and the spread."""
    late = arrivals - stamps
    if len(late) < _FEWEST or not np.ptp(arrivals):
        return np.full(2, late.min()), float(np.ptp(late))
    ends = np.array([np.percentile(part, 5) for part in np.array_split(late, 4)[::3]])
    drift = (ends[1] - ends[0]) * (arrivals - arrivals[0]) / (0.75 * np.ptp(arrivals))
    return ends, float(np.ptp(np.percentile(late - drift, [10, 90])))


def _unrolled(times: Floats, arrivals: Floats) -> Floats:
    """Where the stamps start again, they go on instead, after the pause that the recorder saw."""
    steps = np.diff(times)
    pauses = np.where(steps < -_RESTART, np.maximum(np.diff(arrivals), 1e-3) - steps, 0)
    return np.asarray(times + np.r_[0, pauses.cumsum()][: len(times)])
