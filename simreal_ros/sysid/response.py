"""How each joint's motion answers its commands, judged from the log alone.

Whatever its actuator, a joint's command is close to a sum of its position, speed, acceleration and
direction of motion, each with a factor that is not negative: that is its inverse dynamics. The
share of the command that this regression leaves unexplained is the *misfit*. It needs no value of
the model, which may be far off. Commands and positions go through the same low-pass filter, which
takes out the noise and keeps a linear relation as it is.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Flags, Floats, Indices
from simreal_ros.data.recording import Interface
from simreal_ros.engines.simulator import Episode, ModelJoint, per_step
from simreal_ros.sysid.preprocessing import Span, least_motion

_STEP = 0.01  # s between the filtered samples
_BLUR = 0.02  # s, the least standard deviation of the filter's Gaussian kernel
_MOST_ROWS, _ROWS_PER_FACTOR = 1500, 10  # of a regression
_SLOW = 0.12  # of a joint's usual speed, below which it stands
_SERVO_LAGS = np.arange(0, 0.21, 0.02)  # s by which a joint may trail its command
_DELAYS = np.arange(0, 0.51, 0.02)  # s that a robot may take to act on a command
_NEAR, _FAR = 0.3, 10.0  # s by which two clocks are tried apart, first and then
_STEADY = 0.1  # s before and after a frame, over which a steady speed changes little
_PUSH = 0.08  # of the commands' range, by which a blocked servo is commanded past where it stands


class _Filtered(NamedTuple):
    """An episode on an even grid. A joint's motion has the rows position, speed, acceleration."""

    episode: Episode
    times: Floats
    motions: dict[str, Floats]
    commands: dict[str, Floats]


class Likeness(NamedTuple):
    """How like the commands a joint's positions or speeds are.

    Attributes:
        most: The highest correlation, over the lags that a servo may have.
        least: The lowest.
        scale: Their size over that of the commands.
        error: The least root mean square difference, in the commands' unit.
    """

    most: float
    least: float
    scale: float
    error: float


class JointResponse:
    """One joint's filtered commands and motion, over all the episodes that have its commands.

    Attributes:
        name: The model's name for it.
        joint: What the model says of it.
        motions: The rows position, speed and acceleration, for it and each joint logged with it.
        commands: Its commands at the same times.
    """

    def __init__(self, name: str, joint: ModelJoint, parts: Sequence[_Filtered]) -> None:
        self.name, self.joint, self._parts = name, joint, parts
        self.motions = {
            other: np.hstack([part.motions[other] for part in parts])
            for other in parts[0].motions
            if all(other in part.motions for part in parts)
        }
        self.commands = np.concatenate([part.commands[name] for part in parts])
        self._ends = np.cumsum([len(part.times) for part in parts])
        self._every = np.arange(len(self.commands))

    @property
    def travel(self) -> float:
        """The farthest that it moves in one episode, in rad or m."""
        return max(float(np.ptp(part.motions[self.name][0])) for part in self._parts)

    @property
    def asked_travel(self) -> float:
        """The same for its commands of position or of speed. 0 for efforts."""
        each = np.split(self.commands, self._ends[:-1])
        if self.joint.interface is Interface.VELOCITY:
            return max(float(np.ptp(np.cumsum(one))) * _STEP for one in each)
        return max(float(np.ptp(one)) for one in each) if self.joint.servo else 0.0

    def likeness(self, kind: Interface, of: str | None = None) -> Likeness:
        """Compares the commands with the positions or the speeds of this joint, or ``of`` another.

        Positions are correlated about their mean, and speeds about zero.
        """
        rows = _thinned(self._every)
        seen = self.motions[of or self.name][int(kind is Interface.VELOCITY), rows]
        sent = np.array([self._sent(rows, lag, hold=True) for lag in _SERVO_LAGS])
        error = math.sqrt(((sent - seen) ** 2).mean(axis=1).min())
        if kind is Interface.POSITION:
            seen, sent = seen - seen.mean(), sent - sent.mean(axis=1, keepdims=True)
        size, sizes = np.linalg.norm(seen) + 1e-12, np.linalg.norm(sent, axis=1) + 1e-12
        correlations = sent @ seen / sizes / size
        return Likeness(correlations.max(), correlations.min(), float(size / sizes[0]), error)

    def misfit(self, sign: int = 1, of: str | None = None) -> float:
        """The least misfit over a robot's delays, of this joint's motion or that ``of`` another.

        With a ``sign`` of -1 the motion is mirrored.
        """
        motion = sign * self.motions[of or self.name]
        return float(self._misfits(motion, _DELAYS[::2], coupled=False).min(initial=1))

    def misfit_by_delay(self, delays: Floats, sign: int = 1) -> Floats:
        """The misfit at each delay (s), allowing for the other joints. Infinite if too few rows."""
        return self._misfits(sign * self.motions[self.name], delays, coupled=True)

    def stalls(self) -> Iterator[tuple[Episode, Span]]:
        """The stretches in which a servo stands, although it is commanded well past that place.

        One firm push finds an obstacle, and lighter ones at the same place then count too.
        """
        position, speed, _ = self.motions[self.name]
        moving, least = _moving(speed), least_motion(self.joint)
        if self.travel < least:
            return
        lag = min(_DELAYS, key=lambda lag: np.var(self._error(lag)[moving]))
        error = self._error(lag)
        known = np.isfinite(self._sent(self._every, lag))  # at first it obeys earlier commands
        if (moving & known).sum() < 4 * _ROWS_PER_FACTOR:
            return
        push, scatter = self._push(error, moving & known)
        push[moving | ~known] = 0
        firm = max(_PUSH * np.ptp(self.commands), least, 3 * scatter)
        stands = [
            (part, first, run)
            for part, first in zip(self._parts, [0, *self._ends], strict=False)
            for run in _runs(~moving[first : first + len(part.times)], first)
        ]
        for side in (1, -1):
            forces = np.where(side * error > 0, push, 0)
            obstacles = [
                np.median(position[at])
                for *_, run in stands
                if len(at := _over(forces, firm, run)) >= 5
            ]
            for part, first, run in stands:
                pressed = _over(forces, max(firm / 10, scatter), run)
                if not len(pressed):
                    continue
                if np.isclose(obstacles, np.median(position[pressed]), 0, least / 2).any():
                    begin, end = part.times[pressed[[0, -1]] - first]
                    blurred = part.times[0]  # as far as the filter reaches
                    yield part.episode, (begin - blurred - lag, end + blurred)

    def _error(self, lag: float) -> Floats:
        return np.asarray(self._sent(self._every, lag, hold=True) - self.motions[self.name][0])

    def _push(self, error: Floats, moving: Flags) -> tuple[Floats, float]:
        """By how much the error exceeds the servo's sag and friction, and the scatter of those.

        They are fitted to the ``moving`` frames. The push is 0 at the model's own limits.
        """
        position, speed, _ = motion = self.motions[self.name]
        terms, rows = np.vstack(self._regressors(motion, coupled=True)).T, np.flatnonzero(moving)
        factors = np.linalg.lstsq(terms[_thinned(rows)], error[_thinned(rows)], rcond=1e-6)[0]
        unsagged = error - terms[:, :-3] @ factors[:-3]
        push = np.abs(error)
        # At its top speed, a servo's error says nothing of its load.
        if np.percentile(np.abs(speed[rows]), 40) < 0.85 * np.percentile(np.abs(speed[rows]), 90):
            lightest = np.percentile((unsagged * np.sign(speed))[rows], 10)
            friction = max(min(factors[-1], 2 * lightest), 0)
            push = np.minimum(push, unsagged * np.sign(error) - friction)
        room = np.where(error > 0, self.joint.upper - position, position - self.joint.lower)
        push[np.abs(room) < least_motion(self.joint) / 2] = 0
        left = np.abs(error - terms @ factors)[moving & self._steady()]
        return push, float(np.percentile(left, 90)) if len(left) > _ROWS_PER_FACTOR else 0.0

    def _steady(self) -> Flags:
        """The frames in which the joint moves steadily, well below its top speed."""
        position, speed, _ = self.motions[self.name]
        reach, usual = round(_STEADY / _STEP), _usual(speed)
        ahead = (np.roll(position, -reach) - position) * np.sign(speed)
        behind = (position - np.roll(position, reach)) * np.sign(speed)
        least = min(least_motion(self.joint) / 4, _SLOW * usual * _STEADY)
        steady = np.minimum(ahead, behind) > np.maximum(np.maximum(ahead, behind) / 3, least)
        return np.asarray(steady & (np.abs(speed) < 0.7 * usual))

    def _sent(self, rows: Indices, delay: float, hold: bool = False) -> Floats:
        """The commands so long before these rows. Outside their episode, NaN or the nearest."""
        part = np.searchsorted(self._ends, rows, "right")
        wanted = rows - delay / _STEP
        within = wanted.clip(np.r_[0, self._ends][part], self._ends[part] - 1)
        below = within.astype(int)
        low, high = self.commands[below], self.commands[np.ceil(within).astype(int)]
        return np.where(hold | (within == wanted), low + (high - low) * (within - below), np.nan)

    def _regressors(self, motion: Floats, coupled: bool) -> tuple[Floats, Floats]:
        """The terms whose factors may have either sign, and those whose factors are positive."""
        position, speed, acceleration = motion
        free, signed = [np.ones_like(position)], [speed, acceleration, np.sign(speed)]
        if self.joint.servo:
            signed.insert(0, position)
        if coupled or not self.joint.servo:  # gravity
            free += [position**2] if self.joint.servo else [np.sin(position), np.cos(position)]
        if coupled:
            free += [row for other in self._neighbours for row in self.motions[other][::2]]
        return np.array(free), np.array(signed)

    @cached_property
    def _neighbours(self) -> list[str]:
        """The other joints, but for those that stand or move as this one does."""
        own = self.motions[self.name][0]
        return [
            other
            for other, (position, _, _) in self.motions.items()
            if min(np.ptp(position), np.ptp(own)) > 1e-3
            and abs(np.corrcoef(own, position)[0, 1]) < 0.95
        ]

    def _misfits(self, motion: Floats, delays: Floats, coupled: bool) -> Floats:
        """Only the frames in which the joint moves count: at rest, friction may hold any force."""
        from scipy.optimize import nnls  # slow to import

        rows = _thinned(np.flatnonzero(_moving(motion[1])))
        free, signed = self._regressors(motion, coupled)
        terms, found = np.vstack([free[:, rows], signed[:, rows]]).T, np.full(len(delays), np.inf)
        for index, delay in enumerate(delays):
            known = np.isfinite(sent := self._sent(rows, delay))
            if known.sum() < max(_ROWS_PER_FACTOR * terms.shape[1], 0.4 * len(rows)):
                continue
            factor = np.asarray(np.linalg.qr(np.c_[terms[known], sent[known]], "r"))
            triangle = factor[len(free) :, len(free) :]  # what the free terms leave
            sizes = np.linalg.norm(triangle, axis=0) + 1e-12
            left = nnls(triangle[:, :-1] / sizes[:-1], triangle[:, -1], maxiter=100)[1]
            if spread := np.var(sent[known]) * known.sum():
                found[index] = min(left**2 / spread, 1) + 1e-4
        return found


def responses(episodes: Sequence[Episode], joints: Mapping[str, ModelJoint]) -> list[JointResponse]:
    """The response of each joint that has commands, in episodes that are long enough to filter."""
    parts = [part for episode in episodes if (part := _filtered(episode))]
    return [
        JointResponse(name, joint, own)
        for name, joint in joints.items()
        if (own := [part for part in parts if name in part.commands])
    ]


def clock_offset(moving: Sequence[JointResponse], least: float) -> float:
    """The seconds to add to the commands' times, if no delay can explain when the joints move.

    That is so if they move before their commands by ``least`` seconds or more, or long after them.
    It is 0 unless the misfit is then far lower than at any delay that a robot could have.
    """

    def misfits(delays: Floats) -> Floats:
        return np.array([one.misfit_by_delay(delays) for one in telling])

    def overall(each: Floats) -> Floats:
        return np.asarray(np.exp(np.log(each).mean(axis=0)))

    telling = [one for one in moving if np.isfinite(one.misfit_by_delay(np.zeros(1))[0])][:6]
    if not telling:
        return 0.0
    delays = np.r_[np.arange(-_NEAR, -0.01, 0.02), _DELAYS]
    near = overall(misfits(delays))
    best = delays[near.argmin()]
    usual = delays[delays >= 0][near[delays >= 0].argmin()]
    if near.min() > 0.1 or best in delays[[0, -1]]:
        far = overall(misfits(delays := np.arange(-_FAR, _FAR, 0.04)))
        good = delays[far < min(2 * far.min(), near.min() / 5, 0.03)]
        best = min(good, key=abs, default=best)  # a motion that repeats fits at several
    if 0 <= best <= _DELAYS[-1]:
        return 0.0
    each = misfits(delays := best + np.arange(-0.05, 0.051, 0.002))
    at = overall(each).argmin()
    around = np.arange(-0.01, 0.011, 0.002)
    plausible = misfits(np.r_[usual + around, around].clip(-least / 2)).min(axis=1)
    # Half a period away, a reversed joint fits too.
    rival = np.minimum(plausible, [one.misfit_by_delay(_DELAYS, -1).min() for one in telling])
    evident = overall(each)[at] < min(overall(rival) / 2, 0.1) and (each[:, at] < 2 * rival).all()
    return (
        round(float(delays[at]), 3) if evident and not -least < delays[at] <= _DELAYS[-1] else 0.0
    )


def _filtered(episode: Episode) -> _Filtered | None:
    if not episode.joints or len(episode.times) < 2:
        return None
    blur = max(_BLUR, 0.75 * float(np.median(np.diff(episode.times)))) / _STEP
    half, count = math.ceil(3 * blur), int(episode.duration / _STEP) + 1
    if count < 2 * half + 10:
        return None
    kernel = np.exp(-0.5 * (np.arange(-half, half + 1) / blur) ** 2)
    kernel /= kernel.sum()
    times = np.arange(count, dtype=np.float64) * _STEP
    part = _Filtered(episode, times[half + 2 : -half - 2], {}, {})
    for name, recorded in episode.recorded.joints.items():
        if np.isnan(recorded).mean() > 0.02:  # its log ends before the others'
            continue
        known = ~np.isnan(recorded)
        position = np.convolve(
            np.interp(times, episode.times[known], recorded[known]), kernel, "valid"
        )
        speed = np.gradient(position, _STEP)
        part.motions[name] = np.array([position, speed, np.gradient(speed, _STEP)])[:, 2:-2]
        if command := episode.joints[name].command:
            sent = per_step(command, _STEP, count, _STEP / 2)
            part.commands[name] = np.convolve(sent, kernel, "valid")[2:-2]
    return part


def _usual(speed: Floats) -> float:
    """The mean speed over the distance gone, which long rests do not lower."""
    return float(speed @ speed / (np.abs(speed).sum() + 1e-12))


def _moving(speed: Floats) -> Flags:
    return np.abs(speed) > _SLOW * _usual(speed)


def _over(values: Floats, least: float, run: slice) -> Indices:
    return np.flatnonzero(values[run] > least) + int(run.start)


def _thinned(rows: Indices) -> Indices:
    return rows[:: len(rows) // _MOST_ROWS + 1]


def _runs(flags: Flags, first: int) -> list[slice]:
    """The stretches that are flagged, with indices that count from ``first``."""
    edges = np.flatnonzero(np.diff(np.r_[False, flags, False])) + first
    return [slice(begin, end) for begin, end in edges.reshape(-1, 2)]
