"""What the fit minimises: a Cauchy loss on each trial's error, plus a weak Gaussian prior.

The loss is robust, so that no one trial can rule the fit.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.engines.parameters import KINDS, Parameter, Values
from simreal_ros.engines.simulator import Episode, Rollout
from simreal_ros.sysid import baselines
from simreal_ros.sysid.residuals import residual
from simreal_ros.sysid.rollouts import RolloutRunner

TRIAL_WEIGHT = 150.0  # against the prior, a trial weighs as some tens of independent values do
_GROUP_CORRELATION = 0.75  # in the prior, between the parameters of one group
_TOLERATED = 2.5  # times the median error, at which a trial has half its weight
_LEAST_SCALE = 1e-4
# Of a logarithm, in a finite difference. A foot's landing, or a wheel's skid, needs the largest.
_FINEST_STEP, _COARSEST_STEP, _STANDING_STEP = 0.003, 0.03, 0.12
_SUSPECT = 10.0  # the factor by which a value may plausibly differ from its start

Residuals = list[Floats]  # a vector for each trial


class ParameterSpace:
    """The coordinates that the optimisers work in.

    A point has ``log(value + offset)`` for each parameter, shifted so that zero is the model as it
    came, and scaled so that one is a standard deviation of its prior.

    Attributes:
        parameters: Those that are fitted, in the order of the coordinates.
        size: How many they are.
        prior_sds: The standard deviation of each one's logarithm.
        measured: Which of them come from a scale or a drawing, and so are trusted more.
        angles: Which of them are angles, whose coordinates are all but linear.
        additive: Which of them may be zero, since their effect adds to that of others.
        forces: Which of them would grow with the masses, were the motion to stay the same.
        lower: The lower bounds, as a point.
        upper: The upper bounds, as a point.
        precision: The prior's inverse covariance, which settles what the recording leaves open.
        groups: A column for each group, or lone parameter, that the global search moves as one.
    """

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.parameters, self.size = list(parameters), len(parameters)
        rows = [(one.start, one.low, one.high, one.offset, one.spread) for one in parameters]
        starts, self._lows, self._highs, self._offsets, self._spreads = np.reshape(rows, (-1, 5)).T
        self.prior_sds = self._spreads * [KINDS[one.kind].prior_sd for one in parameters]
        self.measured = np.array(
            [KINDS[p.kind].measured and not p.doubted for p in parameters], bool
        )
        self.angles = np.array([one.unit == "rad" for one in parameters])
        signed = np.array([KINDS[one.kind].signed for one in parameters], bool)
        self.additive = (self._offsets > 0) & ~signed
        self.forces = np.array([one.unit.startswith(("N", "kg")) for one in parameters])
        self._origins = starts.clip(self._lows, self._highs)
        self._displaced = self._origins != starts  # by the user's bounds
        self.lower, self.upper = (
            np.log((ends + self._offsets) / (self._origins + self._offsets)) / self.prior_sds
            for ends in (self._lows, self._highs)
        )
        groups = np.array([one.group or one.name for one in parameters])
        alike = groups[:, None] == groups
        self.precision = np.linalg.inv(
            _GROUP_CORRELATION * alike + (1 - _GROUP_CORRELATION) * np.eye(self.size)
        )
        searched = np.array(list(dict.fromkeys(groups[~self.measured])))
        self.groups = (groups[:, None] == searched).astype(float)

    def clip(self, point: Floats) -> Floats:
        """The nearest point within the bounds."""
        return np.asarray(point.clip(self.lower, self.upper))

    def numbers(self, point: Floats) -> Floats:
        """Every parameter's value at a point, in its own unit."""
        moved = (self._origins + self._offsets) * np.expm1(self.clip(point) * self.prior_sds)
        numbers = (self._origins + moved).clip(self._lows, self._highs)
        # At the bound it is zero, and not a rounding error.
        return np.asarray(np.where(point <= self.lower, self._lows, numbers))

    def point_of(self, values: Values) -> Floats:
        """The point at which these parameters have these values, and the others their start."""
        numbers = np.array(
            [
                np.mean([values.get(name, value) for name, value in one.shared_out(origin).items()])
                for one, origin in zip(self.parameters, self._origins, strict=True)
            ]
        )
        ratios = (numbers + self._offsets) / (self._origins + self._offsets)
        return self.clip(np.log(ratios) / self.prior_sds)

    def steps(self, fraction: float) -> Floats:
        """Steps for finite differences, which change each value by about this fraction."""
        steps = (fraction / self.prior_sds).clip(fraction / 1.5, 0.5)
        return np.asarray(np.where(self.angles, (fraction / self._spreads).clip(0, 0.5), steps))

    def suspect(self, point: Floats) -> list[str]:
        """The parameters that are off their start by a factor of ten, or three prior deviations.

        One that the model leaves unset has no start to be far from, and one whose prior is that
        wide is no physical quantity.
        """
        far = (np.abs(point) * self.prior_sds > np.log(_SUSPECT)) | (np.abs(point) > 3)
        far &= (self._origins >= self._offsets) & (self.prior_sds < np.log(_SUSPECT))
        return [self.parameters[k].name for k in np.flatnonzero(far)]

    def step_for(self, point: Floats, fraction: float) -> Floats:
        """How far a point moves when each parameter's value changes by this small fraction."""
        numbers = self.numbers(point)
        return np.asarray(fraction * np.abs(numbers) / (numbers + self._offsets) / self.prior_sds)

    def values(self, point: Floats) -> dict[str, float]:
        """The values at a point by name, as an engine takes them: only those that changed."""
        numbers, found = self.numbers(point).tolist(), dict[str, float]()
        for k in np.flatnonzero(self.changed(point)):
            found |= self.parameters[k].shared_out(numbers[k])
        return found

    def changed(self, point: Floats) -> Flags:
        """Which parameters differ from the model's own values at a point."""
        return np.asarray((self.clip(point) != 0) | self._displaced)


class Candidate(NamedTuple):
    """A point of the parameter space, with the norm of each trial's residual there."""

    point: Floats
    errors: Floats


@dataclass(frozen=True)
class Objective:
    """Evaluates points of a parameter space by simulating a sample of the trials.

    ``fixed`` has the values of the structural options, which every point shares. ``tick`` is
    called with the number of points that were just simulated. ``lengths`` are as ``residual`` takes
    them.
    """

    runner: RolloutRunner
    space: ParameterSpace
    trials: Sequence[Sequence[Episode]]
    fixed: Values
    tick: Callable[[int], None]
    lengths: Mapping[str, float]

    def residuals(self, points: Sequence[Floats]) -> list[Residuals]:
        """For each point, the residual vector of each trial."""
        return self._residuals([self.space.values(point) for point in points])

    def typical_errors(self, candidates: Sequence[Values]) -> Floats:
        """For each set of values, the geometric mean of the trials' errors."""
        return np.asarray(np.exp(np.log(self.errors_with(candidates) + _LEAST_SCALE).mean(axis=1)))

    def errors_with(self, candidates: Sequence[Values]) -> Floats:
        """As ``errors``, for sets of values in place of points."""
        return np.array([sizes(one) for one in self._residuals(candidates)])

    def _residuals(self, candidates: Sequence[Values]) -> list[Residuals]:
        metric = functools.partial(residual, lengths=self.lengths)
        found = self.runner.run([{**self.fixed, **one} for one in candidates], self.trials, metric)
        self.tick(len(candidates))
        return found

    def errors(self, points: Sequence[Floats]) -> Floats:
        """The residuals' norms: a row for each point, and a column for each trial."""
        return np.array([sizes(residuals) for residuals in self.residuals(points)])

    def errors_of(self, predictor: Callable[[Episode], Rollout]) -> Floats:
        """Each trial's error with a trivial predictor in the model's place."""
        return sizes([residual(t, list(map(predictor, t)), self.lengths) for t in self.trials])

    def step_at(self, scale: float) -> float:
        """The step of a finite difference, as a fraction of a value, for a loss of this scale.

        It shrinks with the error, or least squares would stall short of the noise. But with free
        bodies a fine one would measure the noise of their contacts.
        """
        wheeled = self.runner.model.wheeled
        if self.runner.model.standing or (wheeled and wheeled.skids):
            return _STANDING_STEP
        if not wheeled and any(episode.bodies for trial in self.trials for episode in trial):
            return _COARSEST_STEP
        motion = scale_of(self.errors_of(baselines.at_rest))
        return float(np.clip(scale / motion / 2, _FINEST_STEP, _COARSEST_STEP))

    def cost(self, found: Candidate, scale: float) -> float:
        """The negative log posterior of a candidate, for a loss of this scale."""
        point, errors = found
        prior = point @ self.space.precision @ point
        return float(TRIAL_WEIGHT * loss(errors, scale).sum() + prior) / 2


def sizes(residuals: Residuals) -> Floats:
    """Each trial's error: the norm of its residual vector."""
    return np.array([np.linalg.norm(one) for one in residuals])


def scale_of(errors: Floats) -> float:
    """The scale of the Cauchy loss that suits these errors of the trials."""
    return max(_TOLERATED * float(np.median(errors)), _LEAST_SCALE)


def loss(errors: Floats, scale: float) -> Floats:
    """The Cauchy loss of each trial's error."""
    return np.asarray(np.log1p((errors / scale) ** 2))
