"""Measures, without a model, how well a joint's motion answers to a candidate for its commands.

It tells between readings of a bag that differ grossly. It is no fit of the joint's dynamics.
"""

from collections.abc import Sequence

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.data.recording import Interface, Signal
from simreal_ros.data.smoothness import noise

_FINEST = 0.01  # s between the samples that are compared
_SMOOTH, _SHARP = 0.04, 0.015  # s of Gaussian filters: for accelerations, and for a reversal
_DELAYS = np.arange(0, 0.125, 0.01)  # s between a command and its effect
_LAGS = (0.0, 0.04, 0.08, 0.15, 0.3)  # s by which a joint may trail its commands
_FEWEST, _MOST = 10, 100_000  # samples from which to judge
_TINY = 1e-3  # rad or m


def moves(positions: Floats) -> bool:
    """Whether a joint's positions vary by more than their noise."""
    return len(positions) > 1 and bool(np.ptp(positions) > 12 * noise(positions[:, None]) + _TINY)


class FilteredMotion:
    """A joint's motion, filtered so that it can be differentiated, from the time ``since`` (s)."""

    def __init__(self, position: Signal, since: float) -> None:
        times, values = position.times, np.unwrap(position.values)
        rows = np.unique(np.floor((times - times[0]) / _FINEST + 1e-6), return_index=True)[1]
        rows = rows[times[rows] >= since]
        self._times, self._raw = times[rows], position.values[rows]
        self._judged = len(rows) >= _FEWEST
        if self._judged:
            self._position = _filtered(values[rows])
            self._velocity = self._rate(self._position)
            self._acceleration = self._rate(self._velocity)

    def mismatch(self, command: Signal, interface: Interface) -> float:
        """From 0, if the joint does just what these commands ask, to 1 if it is unrelated.

        A position or a velocity is compared with the measured one. An effort is regressed on the
        terms of a rigid joint: inertia, damping, dry friction, and a load by position.
        """
        from scipy.optimize import nnls  # slow to import

        if not self._judged:
            return 1.0
        if interface is Interface.EFFORT:
            sent = _filtered(self._sampled(command))
            if not (np.ptp(sent) and moves(self._raw)):
                return 1.0
            terms = np.c_[
                self._acceleration, self._velocity, _direction(self._velocity), self._position
            ]
            terms = np.c_[terms, -self._position]
            terms = (terms - terms.mean(axis=0)) / (terms.std(axis=0) + 1e-12)
            return float(nnls(terms, sent - sent.mean())[1] / np.linalg.norm(sent - sent.mean()))
        done = self._raw if interface is Interface.POSITION else self._velocity
        tried = [self._sampled(command, lag) for lag in _LAGS]
        miss = min(np.sqrt(np.mean((sent - done) ** 2)) for sent in tried)
        size = np.std(tried[0]) + np.std(done) + 20 * _TINY
        return float(miss / np.hypot(miss, size))

    def _sampled(self, command: Signal, lag: float = 0.0) -> Floats:
        latest = np.searchsorted(command.times, self._times - lag, "right") - 1
        return command.values[np.maximum(latest, 0)]

    def _rate(self, values: Floats) -> Floats:
        return np.asarray(np.gradient(values, self._times))


def unexplained(commands: Sequence[Signal], positions: Sequence[Signal], since: float) -> float:
    """How far the tracking errors of one robot's servos are from anything that its motion needs.

    A servo's error is in proportion to its effort. So it is regressed on the terms of an arm's
    inverse dynamics, at the best of several delays. The result is the residual variance as a
    fraction of the position's, in the geometric mean over the joints that move, from the time
    ``since`` (s). It is 0 if the log is too short to tell.
    """
    logs = [
        (sent, seen) for sent, seen in zip(commands, positions, strict=True) if moves(seen.values)
    ]
    if not logs:
        return 0.0
    times = logs[0][1].times
    times = times[times >= max(since, *(sent.times[0] for sent, _ in logs))][:_MOST]
    if len(times) < 10 * _FEWEST:
        return 0.0
    step = float(np.median(np.diff(times)))
    raw = np.column_stack(
        [np.interp(times, seen.times, np.unwrap(seen.values)) for _, seen in logs]
    )
    place = _filtered(raw, _SMOOTH / step)
    speed = np.gradient(place, times, axis=0)
    sharp = np.gradient(_filtered(raw, _SHARP / step), times, axis=0)
    direction = _filtered(_direction(sharp), _SMOOTH / step)
    shared = np.c_[np.gradient(speed, times, axis=0), place, place**2, np.ones(len(times))]
    edge = int(5 * _SMOOTH / step)  # what the filter and the delays spoil
    rows = np.arange(len(times))[edge : -1 - edge // 2 : max(round(_FINEST / step), 1)]
    if len(rows) < 3 * shared.shape[1]:
        return 0.0
    logarithms = []
    for index, (sent, _) in enumerate(logs):
        asked = _filtered(np.interp(times, sent.times, np.unwrap(sent.values)), _SMOOTH / step)
        errors = np.interp(times[rows, None] - step / 2 - _DELAYS, times, asked)
        errors -= place[rows, index, None]
        terms = np.c_[speed[:, index], direction[:, index], shared][rows]
        left = errors - terms @ np.linalg.lstsq(terms, errors, rcond=None)[0]
        logarithms.append(np.log(left.var(axis=0) / (place[:, index].var() + 1e-12) + 1e-9))
    return float(np.exp(np.mean(logarithms, axis=0).min()))


def _direction(velocities: Floats) -> Floats:
    """Their signs, but smooth near rest."""
    return np.asarray(np.tanh(velocities / (0.05 * np.abs(velocities).max(axis=0) + 1e-12)))


def _filtered(values: Floats, samples: float = 2.0) -> Floats:
    """By a Gaussian with a standard deviation of so many samples."""
    from scipy.ndimage import gaussian_filter1d  # slow to import

    return np.asarray(gaussian_filter1d(values, samples, axis=0, mode="nearest"))
