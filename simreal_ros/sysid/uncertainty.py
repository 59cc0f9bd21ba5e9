"""Confidence intervals of a fit, by a jackknife over whole trials.

The frames of a trial err together, and each trial has a world of its own, so only trials count as
independent. Leaving one out is solved in the linearised problem, which needs no new rollouts.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.sysid.objective import (
    TRIAL_WEIGHT,
    Objective,
    ParameterSpace,
    Residuals,
    loss,
    scale_of,
    sizes,
)

_NORMAL = 1.96  # standard deviations that hold 95%
_FIRST_STEP, _STEP_GROWTH = 0.03, 3.5  # of a logarithm
_CANCELLING = 0.01  # the fraction of its parameters' own curvature that is left along a valley
_VALLEY_STEP = 0.15  # prior standard deviations
# A value is seen only in a ratio if the prior leaves it open by this fraction, and by so many times
# what the recording would if the other values were known.
_OPEN, _ENTANGLED = 0.15, 5.0
_WANTED_RISE = 0.05  # the rise in the loss, as a fraction of it, that a step should cause
# What the first states and the time step leave open, as a fraction of a value. With contact it is
# the error of the friction that is fitted to made-up throws whose world does not scatter.
RESOLUTION, _RESOLUTION_IN_CONTACT = 0.003, 0.015


class ConfidenceIntervals(NamedTuple):
    """Intervals in the parameter space, as half-widths around the point ``centre``.

    ``mean`` is that of the 95% confidence interval, and ``trial`` holds 95% of single trials.
    ``shift`` leads from ``centre`` to the optimum, which differs if a value was held or reset.
    """

    centre: Floats
    mean: Floats
    trial: Floats
    shift: Floats


@dataclass(frozen=True)
class Linearised:
    """The Gauss-Newton approximation of the objective around ``point``, trial by trial.

    Each trial has its residual with that one's norm and Jacobian, and its loss's gradient and
    Hessian.
    ``resolution`` is the least relative uncertainty that any value is given.
    """

    space: ParameterSpace
    point: Floats
    residuals: Residuals
    errors: Floats
    jacobians: list[Floats]
    gradients: Floats
    hessians: Floats
    resolution: float

    @classmethod
    def at(cls, objective: Objective, point: Floats, contact: bool, lean: bool) -> "Linearised":
        """Linearises by finite differences.

        With ``contact`` the resolution is coarser. If ``lean``, one size of step must do.
        """
        (residuals,) = objective.residuals([point])
        jacobians = _jacobians(objective, point, residuals, lean)
        if not (contact or objective.runner.model.standing):
            jacobians = _along_valleys(objective, point, jacobians)
        resolution = (
            _RESOLUTION_IN_CONTACT if contact or objective.runner.model.standing else RESOLUTION
        )
        return cls._of(objective.space, point, residuals, jacobians, resolution)

    def moved(self, point: Floats, residuals: Residuals) -> "Linearised":
        """The same Jacobians around a nearby point, which has these residuals."""
        return self._of(self.space, point, residuals, self.jacobians, self.resolution)

    @classmethod
    def _of(
        cls,
        space: ParameterSpace,
        point: Floats,
        residuals: Residuals,
        jacobians: list[Floats],
        resolution: float,
    ) -> "Linearised":
        errors = sizes(residuals)
        pulls = np.array([j.T @ r for j, r in zip(jacobians, residuals, strict=True)])
        weights = 1 / (scale_of(errors) ** 2 + errors**2)
        # The loss flattens along a trial's own residual, though here never below level.
        flattening = np.minimum(2 * weights, 1 / errors.clip(1e-12) ** 2)
        hessians = np.array([j.T @ j for j in jacobians])
        hessians -= flattening[:, None, None] * pulls[:, :, None] * pulls[:, None, :]
        weights = TRIAL_WEIGHT * weights
        gradients, hessians = weights[:, None] * pulls, weights[:, None, None] * hessians
        return cls(space, point, residuals, errors, jacobians, gradients, hessians, resolution)

    def without(self, dropped: Flags) -> Floats:
        """The point with the ``dropped`` parameters at their start, and the others re-optimised."""
        hessian, free = self.hessians.sum(axis=0) + self.space.precision, ~dropped
        move = np.where(dropped, -self.point, 0.0)
        move[free] = -np.linalg.solve(hessian[np.ix_(free, free)], (hessian @ move)[free])
        return self.space.clip(self.point + move)

    def step_from(self, point: Floats, residuals: Residuals, free: Flags) -> Floats:
        """One Gauss-Newton step from another point, given its residuals, with these Jacobians."""
        weights = TRIAL_WEIGHT / (scale_of(self.errors) ** 2 + sizes(residuals) ** 2)
        terms = list(zip(weights, self.jacobians, residuals, strict=True))
        gradient = sum(w * j.T @ r for w, j, r in terms) + self.space.precision @ point
        hessian = sum(w * j.T @ j for w, j, _ in terms) + self.space.precision
        moved = point.copy()
        moved[free] -= np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        return self.space.clip(moved)

    def in_ratio(self, trusted: Flags) -> Flags:
        """The parameters that the recording would determine alone, but not beside the others.

        The prior is then what settles them. The ``trusted`` ones are held.
        """
        free, space = ~trusted, self.space
        among = np.ix_(free, free)
        total = (self.hessians.sum(axis=0) + space.precision)[among]
        inverse, found = np.linalg.inv(total), np.zeros_like(free)
        unsettled = np.sqrt(np.diag(inverse @ space.precision[among] @ inverse))
        fractions = unsettled / space.step_for(self.point, 1.0)[free].clip(1e-9)
        found[free] = (fractions > _OPEN) & (unsettled * np.sqrt(np.diag(total)) > _ENTANGLED)
        return np.asarray(found & ~space.angles)

    def at_any_scale(self, intervals: ConfidenceIntervals, load: Flags) -> ConfidenceIntervals:
        """Widens intervals that held the mass ``load``, since all forces may scale with it.

        The ranges of single trials stay, as they are used with that mass.
        """
        space, centre = self.space, intervals.centre
        doubt = space.step_for(centre, _NORMAL * space.prior_sds[load].max()) * space.forces
        mean = np.where(load, _NORMAL, np.hypot(intervals.mean, doubt))
        return intervals._replace(mean=mean, shift=intervals.shift * ~load)

    def intervals(self, trusted: Flags) -> ConfidenceIntervals:
        """The jackknife's intervals, with the ``trusted`` parameters held at their start."""
        free, count = ~trusted, len(self.errors)
        base, shift, jackknife, prior = self._jackknife(trusted)
        scatter = np.diag(jackknife)
        unsettled = (
            self._reach(prior, base, free) ** 2
            + self.space.step_for(base, self.resolution)[free] ** 2
        )
        mean, trial, shifts = np.zeros((3, len(free)))
        shifts[free] = shift
        mean[free] = np.sqrt(scatter + _NORMAL**2 * unsettled + shift**2)
        trial[free] = np.sqrt(mean[free] ** 2 + count * scatter)
        return ConfidenceIntervals(base, mean, trial, shifts)

    def covariances(self, point: Floats) -> tuple[Floats, Floats]:
        """With no parameter held: that of a fit near this point, and that of trials around it."""
        *_, jackknife, prior = self._jackknife(np.zeros(self.space.size, bool))
        least = np.diag(self.space.step_for(point, self.resolution) ** 2)
        return jackknife / _NORMAL**2 + prior + least, len(self.errors) * jackknife / _NORMAL**2

    def _jackknife(self, trusted: Flags) -> tuple[Floats, Floats, Floats, Floats]:
        """The point with the ``trusted`` at their start, and three things about the others.

        Those are the step to their optimum, their covariance scaled so that its diagonal has the
        squared half-widths of 95% intervals, and the covariance of what only the prior settled.
        """
        from scipy.special import stdtrit  # slow to import

        free, count = ~trusted, len(self.errors)
        among = np.ix_(free, free)
        base = self.without(trusted)
        gradients = (self.gradients + self.hessians @ (base - self.point))[:, free]
        hessians, prior = self.hessians[:, free][:, :, free], self.space.precision[among]
        total = hessians.sum(axis=0) + prior
        shift = -np.linalg.solve(total, gradients.sum(axis=0) + prior @ base[free])
        gradients = gradients + hessians @ shift
        moves = np.linalg.solve(total - hessians, gradients[:, :, None])[:, :, 0]
        moves -= moves.mean(axis=0)
        scatter = (count - 1) / count * moves.T @ moves * stdtrit(count - 1, 0.975) ** 2
        inverse = np.linalg.inv(total)
        return base, shift, scatter, inverse @ prior @ inverse

    def _reach(self, covariance: Floats, point: Floats, free: Flags) -> Floats:
        """The standard deviations, widened where a value is tied to one that may be far larger.

        An armature or a friction acts by its size, not by its logarithm. While it is small it seems
        to matter little, though at the upper end of its interval it would take others with it.
        """
        space, spreads = self.space, np.sqrt(np.diag(covariance))
        sds, room = space.prior_sds[free], (space.upper - point)[free]
        rises = np.minimum(_NORMAL * spreads, room) * sds * space.additive[free]
        tied = np.abs(covariance) / spreads**2 * sds[:, None] / sds  # each row's, for each column's
        reaches = np.log1p(tied * np.expm1(rises)).max(axis=1) / sds / _NORMAL
        return np.asarray(np.maximum(spreads, reaches))


def _jacobians(
    objective: Objective, point: Floats, residuals: Residuals, lean: bool
) -> list[Floats]:
    """Central-difference Jacobians. Each step grows until it changes the loss by about 5%.

    Only what the two sides agree on counts, so a chaotic trial does not pass for informative.
    """
    space, errors = objective.space, sizes(residuals)
    scale = scale_of(errors)
    weights = 1 / (scale**2 + errors**2)
    jacobians = [np.zeros((len(one), space.size)) for one in residuals]
    steps = space.steps(_FIRST_STEP * (_STEP_GROWTH if lean else 1))
    pending = list(range(space.size))
    for _ in range(1 if lean else 3):
        ends = [
            space.clip(point + sign * steps * (np.arange(space.size) == k))
            for k in pending
            for sign in (1, -1)
        ]
        simulated, too_small = objective.residuals(ends), []
        for index, k in enumerate(pending):
            up, down = ends[2 * index][k] - point[k], point[k] - ends[2 * index + 1][k]
            sides = zip(simulated[2 * index], residuals, simulated[2 * index + 1], strict=True)
            for jacobian, (above, here, below) in zip(jacobians, sides, strict=True):
                jacobian[:, k] = _agreed(above - here, here - below, up, down)
            slopes = np.array([j[:, k] @ j[:, k] for j in jacobians])
            rise = weights @ slopes * steps[k] ** 2 / max(loss(errors, scale).sum(), 1e-12)
            if rise < _WANTED_RISE and steps[k] < 1:
                steps[k] = min(
                    steps[k] * min(np.sqrt(3 * _WANTED_RISE / max(rise, 1e-9)), _STEP_GROWTH**2), 1
                )
                too_small.append(k)
        if not (pending := too_small):
            break
    return jacobians


def _along_valleys(objective: Objective, point: Floats, jacobians: list[Floats]) -> list[Floats]:
    """Measures the Jacobians again, along each direction in which the parameters' effects cancel.

    Such a slope is a small difference of large ones, so it consists of their errors. Those would
    pass for information, and give a tight interval where only a ratio can be seen.
    """
    space, hessian = objective.space, np.sum([j.T @ j for j in jacobians], axis=0)
    inside = np.minimum(point - space.lower, space.upper - point) > _VALLEY_STEP
    curvatures, vectors = np.linalg.eigh(hessian[np.ix_(inside, inside)])
    directions = vectors.T @ np.eye(space.size)[inside]
    valleys = directions[curvatures < _CANCELLING * directions**2 @ np.diag(hessian)]
    ends = objective.residuals([point + k * _VALLEY_STEP * v for v in valleys for k in (1, -1)])
    for valley, above, below in zip(valleys, ends[::2], ends[1::2], strict=True):
        jacobians = [
            j + np.outer((up - down) / (2 * _VALLEY_STEP) - j @ valley, valley)
            for j, up, down in zip(jacobians, above, below, strict=True)
        ]
    return jacobians


def _agreed(rise: Floats, fall: Floats, up: float, down: float) -> Floats:
    """The slope across both steps, shrunk by how far their own slopes differ."""
    slope = (rise + fall) / (up + down)
    if min(up, down) < 0.3 * max(up, down) or not slope.any():  # one side ends at a bound
        return slope
    agreement = float(rise @ fall) / (up * down) / float(slope @ slope)
    return np.asarray(slope * np.sqrt(np.clip(agreement, 0, 1)))
