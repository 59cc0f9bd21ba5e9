"""The joint distribution of a correction's values, from which domain randomisation draws.

It is a Gaussian in the values themselves, and not in their logarithms. What a recording leaves
open is mostly a sum, such as that of a damping and a velocity gain, or a ratio. Either is a
straight line there, so a draw may go far along it and still fit. Walls keep each value physical,
and stop it where the recording would have shown it: a force limit that was never reached may rise
freely, but not fall until it is.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.engines.parameters import Parameter, Values
from simreal_ros.sysid.hidden_offsets import SharedError
from simreal_ros.sysid.objective import ParameterSpace
from simreal_ros.sysid.regression import Bounded

_NORMAL = 1.96  # standard deviations that hold 95%
_OF_SCALE, _TOGETHER = ("gear", "motor_constant", "mass", "payload"), 0.9  # their correlation
_MOST_BOUNCES = 1000
_WIDE = 0.15  # of a value: the standard deviation from which a straight line cannot be trusted
_REACHES = (2.5, 1.25, 0.6, 0.3, 0.0)  # standard deviations at which a wall is tried
# Times the fit's error. Where trials scatter, one of the outermost of them errs so in any other.
_TOLERATED = 2.5
_PROBES, _NARROWINGS, _NARROWER = 7, 4, 0.7


@dataclass(frozen=True)
class Distribution:
    """A Gaussian between walls. Each array has an entry, or a row, for each of the ``names``."""

    names: tuple[str, ...]
    mean: Floats
    sd: Floats
    correlation: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(
        cls,
        space: ParameterSpace,
        point: Floats,
        covariance: Floats,
        settled: Mapping[Parameter, Bounded],
        apart: Mapping[str, float],
        standing: bool,
        shared: SharedError,
    ) -> "Distribution":
        """The distribution of a fit.

        Args:
            space: The parameters that rollouts fitted.
            point: Their fit.
            covariance: That of the draws around the point.
            settled: The values that were found otherwise, with their 95% intervals.
            apart: By name, the 95% by which single joints differ from a value that they share.
            standing: Whether the robot stood. Its weight is then seen mostly through its motors, so
                their settled values err together.
            shared: An error that all trials have alike.
        """
        parameters = [*space.parameters, *settled]
        numbers = np.array([*space.numbers(point), *(one.mean for one in settled.values())])
        sds = np.array([0.0] * space.size + [one.high - one.low for one in settled.values()])
        tied = standing * np.array([one.kind in _OF_SCALE for one in parameters])
        joint = np.maximum(_TOGETHER * np.outer(tied, tied), np.eye(len(sds)))
        joint *= np.outer(sds, sds) / (2 * _NORMAL) ** 2
        slopes = (numbers[: space.size] + [p.offset for p in space.parameters]) * space.prior_sds
        joint[: space.size, : space.size] = covariance * np.outer(slopes, slopes)
        rows = [(k, *item) for k, p in enumerate(parameters) for item in p.shared_out(1.0).items()]
        own, names, shares = (list(column) for column in zip(*rows, strict=True))
        joint = joint[np.ix_(own, own)] * np.outer(shares, shares)
        joint += np.diag([(apart.get(name, 0.0) / _NORMAL) ** 2 for name in names])
        chosen = np.array([[name == one for one in shared.names] for name in names], float)
        joint += chosen @ shared.covariance @ chosen.T
        sd, mean = np.sqrt(np.diag(joint).clip(0)), numbers[own] * shares
        low, high = np.array([(parameters[k].low, parameters[k].high) for k in own]).T * shares
        correlation = joint / np.outer(sd, sd).clip(1e-300)
        return cls(tuple(names), mean, sd, correlation, low.clip(None, mean), high.clip(mean))

    def draw(self, rng: np.random.Generator) -> dict[str, float]:
        """One value for each name.

        It sets out from the mean along a Gaussian step, and bounces off the walls as a billiard
        ball does where the distribution is round. Clipping would break the correlations.
        """
        factor, place = self._factor, self.mean
        step = rng.standard_normal(len(self.names))
        for _ in range(_MOST_BOUNCES):
            move = factor @ step
            room = np.where(move > 0, self.high, self.low) - place
            fractions = np.divide(room, move, out=np.ones(len(move)), where=move != 0).clip(0, 1)
            wall = int(fractions.argmin())
            place = place + fractions[wall] * move
            if fractions[wall] == 1:
                break
            normal = factor[wall] / np.linalg.norm(factor[wall])
            step = (1 - fractions[wall]) * (step - 2 * (step @ normal) * normal)
        return dict(zip(self.names, place.clip(self.low, self.high).tolist(), strict=True))

    def fitting(self, errors: Callable[[Sequence[Values]], Floats]) -> "Distribution":
        """The same with walls where a wide value stops fitting, and narrowed until most draws fit.

        Args:
            errors: Gives the recording's error under each of some sets of values.
        """
        (least,) = errors([self._named(self.mean)])
        wide = np.flatnonzero(self.sd > _WIDE * np.abs(self.mean))
        # Values that are all but one, as those of like joints are, meet their walls together.
        leaders = (
            wide[(self.correlation[np.ix_(wide, wide)] > 0.99).argmax(axis=1)]
            if len(wide)
            else wide
        )
        ends = {-1: self.low.copy(), 1: self.high.copy()}
        pending = [(k, side) for k in np.unique(leaders) for side in ends]
        for reach in _REACHES:
            if not pending:
                break
            places = [self._towards(k, side * reach) for k, side in pending]
            fits = errors(list(map(self._named, places))) <= _TOLERATED * least
            for (k, side), place, fit in zip(pending, places, fits, strict=True):
                if fit and reach < _REACHES[0]:
                    ends[side][wide[leaders == k]] = place[wide[leaders == k]]
            pending = [one for one, fit in zip(pending, fits, strict=True) if not fit]
        found = replace(self, low=ends[-1], high=ends[1])
        for _ in range(_NARROWINGS):
            rng = np.random.default_rng(0)
            if np.median(errors([found.draw(rng) for _ in range(_PROBES)])) <= _TOLERATED * least:
                break
            found = replace(found, sd=found.sd * _NARROWER)
        return found

    def document(self) -> Document:
        """Its entry in a result file."""
        return {key: np.asarray(getattr(self, key)).tolist() for key in self.__dataclass_fields__}

    @classmethod
    def read(cls, document: Document) -> "Distribution":
        """The inverse of ``document``. Raises ValueError if the arrays do not fit each other."""
        count = len(names := tuple(document["names"]))
        shapes = dict.fromkeys(("mean", "sd", "low", "high"), (count,))
        arrays = {key: np.array(document[key], float).reshape(one) for key, one in shapes.items()}
        if not ((arrays["low"] <= arrays["mean"]) & (arrays["mean"] <= arrays["high"])).all():
            raise ValueError("a mean lies outside its low and high")
        correlation = np.array(document["correlation"], float).reshape(count, count)
        return cls(names, correlation=correlation, **arrays)

    @cached_property
    def _factor(self) -> Floats:
        """From the symmetric root, which unlike the eigenvectors is the same on every machine."""
        variances, vectors = np.linalg.eigh(self.correlation)
        root = vectors * np.sqrt(variances.clip(0)) @ vectors.T
        return np.asarray((self.sd * (self.low < self.high))[:, None] * root)

    def _towards(self, index: int, sds: float) -> Floats:
        """The likeliest place at which one value is so many standard deviations off its mean."""
        room = (self.high if sds > 0 else self.low)[index] - self.mean[index]
        sds = math.copysign(min(abs(sds), abs(room) / self.sd[index]), sds)
        place = self.mean + sds * self.sd * self.correlation[index]
        return np.asarray(place.clip(self.low, self.high))

    def _named(self, place: Floats) -> dict[str, float]:
        return dict(zip(self.names, place.tolist(), strict=True))
