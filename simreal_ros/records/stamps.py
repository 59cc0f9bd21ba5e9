"""Finds when a stream's samples were taken, where its stamps are unset, jitter or come in bursts.

A body's path is smooth in true time. So of the clocks at hand, the first is taken by which the
values are about as smooth as by any other.
"""

import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from simreal_ros.arrays import Flags, Floats
from simreal_ros.errors import InputError

_FEWEST = 12  # samples from which to judge a clock
_SMOOTH = 3e-4  # m or rad of roughness that no fit minds
_PAUSE = 0.5  # s without a sample, after which frames are counted anew
_FITTED_SPAN = 5.0  # s over which a sensor keeps its rate
# Frames by which stamps may wander from a steady rate: if none is missing, and at the very most.
_STEADY, _UNSTEADY = 1.5, 5.0


class Clock(NamedTuple):
    """``remark`` is empty if the first clock was sound as it stood."""

    times: Floats
    remark: str = ""


def choose(clocks: Mapping[str, Floats], values: Floats, stream: str) -> Clock:
    """``clocks`` has each one's times by its name, best first. ``values`` has a row a sample."""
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
    """About how far the times are off, in periods, by what the motion adds to the values' noise."""
    if len(times) < _FEWEST or (moving := _moving(values)).sum() < _FEWEST:
        return 0.0
    rough, noise = (_roughness(times, values, steps) for steps in (moving, ~moving))
    return rough / float(np.median(_strides(values)[moving])) / 2 if rough > 4 * noise else 0.0


def running_median(values: Floats) -> Floats:
    """Of five samples: it removes a glitch of one or two, and leaves a steady motion as it is."""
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
    """The steps in which the values change fast. Only those tell anything about a clock."""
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
    share = (steps[inner] / spans[inner])[:, None]
    misses = values[inner + 1] - (1 - share) * values[inner] - share * values[inner + 2]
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
