"""The two optimisers: CMA-ES, which a non-smooth loss does not trap, and local least squares."""

import contextlib

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.sysid.objective import (
    TRIAL_WEIGHT,
    Candidate,
    Objective,
    ParameterSpace,
    Residuals,
    loss,
    scale_of,
    sizes,
)

_RESCALED = 0.6  # Once the errors have shrunk to this fraction, the trials are weighed anew.


def search_size(space: ParameterSpace, most: int) -> tuple[int, int]:
    """The population of the global search, and its number of generations up to ``most``."""
    count = int(space.groups.shape[1])
    return min(4 + 2 * count, 12), min(2 + 2 * count, most)


def global_search(
    objective: Objective, start: Floats, width: float, seed: int, most: int
) -> Candidate:
    """CMA-ES from ``start``, with first steps of ``width`` prior standard deviations.

    It takes at ``most`` so many generations. Each parameter group moves as one, and measured
    parameters are held. The result is the last population's mean, unless a candidate was
    significantly better.
    """
    from cmaes import CMA  # slow to import

    space, groups = objective.space, objective.space.groups
    best = Candidate(start, objective.errors([start])[0])
    if not groups.size:
        return best
    population, generations = search_size(space, most)
    # A bound is no wall here: a candidate beyond it is simulated at it, and pays the prior's price.
    search = CMA(np.zeros(max(groups.shape[1], 2)), width, seed=seed, population_size=population)

    def point_at(move: Floats) -> Floats:
        return np.asarray(start + groups @ move[: groups.shape[1]])

    for _ in range(generations):
        moves = [search.ask() for _ in range(population)]
        points, scale = [point_at(move) for move in moves], scale_of(best.errors) / 2
        tried = list(map(Candidate, points, objective.errors(points)))
        search.tell([(m, objective.cost(one, scale)) for m, one in zip(moves, tried, strict=True)])
        best = min(best, *tried, key=lambda one: objective.cost(one, scale))
    middle = Candidate(point_at(search.mean), objective.errors([point_at(search.mean)])[0])
    chosen = middle if no_worse(middle.errors, best.errors, 2) else best
    return Candidate(space.clip(chosen.point), chosen.errors)


def refine(objective: Objective, start: Floats, steps: int, free: Flags) -> Candidate:
    """Robust least squares over the ``free`` parameters, with at most ``steps`` Jacobians.

    If ``free`` has several rows, the parameters of each move as one. The loss is rescaled as the
    errors shrink.
    """
    found = Candidate(start, objective.errors([start])[0])
    axes = np.eye(len(start))[free] if free.ndim == 1 else free.astype(float)
    while steps > 0:
        scale = scale_of(found.errors)
        found, used = _least_squares(objective, found.point, scale, min(steps, 4), axes)
        if used < 4 and scale_of(found.errors) > _RESCALED * scale:
            break
        steps -= used
    return found


def linearise(objective: Objective, point: Floats) -> tuple[Floats, Floats]:
    """The Jacobian and the residual of the least-squares problem at a point, with its prior."""
    (residuals,) = objective.residuals([point])
    scale = scale_of(sizes(residuals))
    here = _stacked(objective.space, scale, point, residuals)
    return _jacobian(objective, scale, point, here, np.eye(len(point)), 1), here


def no_worse(errors: Floats, reference: Floats, margin: float = 1.0) -> bool:
    """Whether the loss is within ``margin`` standard errors of the other's, or within 1% of it."""
    scale = scale_of(reference)
    rises, usual = loss(errors, scale) - loss(reference, scale), loss(reference, scale).mean()
    sem = rises.std(ddof=1) / np.sqrt(len(rises)) if len(rises) > 1 else 0.0
    # One much worse trial would pass for scatter, though it may be the only informative one.
    return bool(rises.mean() <= max(min(margin * sem, 0.15 * margin * usual), 0.01 * usual))


def _least_squares(
    objective: Objective, start: Floats, scale: float, steps: int, axes: Floats
) -> tuple[Candidate, int]:
    """SciPy's trust-region method on one-sided differences. Also gives how many Jacobians."""
    from scipy.optimize import least_squares  # slow to import

    space = objective.space
    latest: dict[bytes, Residuals] = {}
    seen: list[Candidate] = []
    jacobians = 0

    def function(move: Floats) -> Floats:
        point = space.clip(start + move @ axes)
        if point.tobytes() not in latest:
            latest.clear()
            (latest[point.tobytes()],) = objective.residuals([point])
            seen.append(Candidate(point, sizes(latest[point.tobytes()])))
        return _stacked(space, scale, point, latest[point.tobytes()])

    def jacobian(move: Floats) -> Floats:
        nonlocal jacobians
        if jacobians == steps:
            raise StopIteration
        jacobians += 1
        point, here = space.clip(start + move @ axes), function(move)
        return _jacobian(objective, scale, point, here, axes, (-1) ** jacobians)

    # It starts at zero, where its first trust region is one unit wide, and just inside the bounds.
    bounds = (
        np.where(axes, space.lower - start, 0).min(axis=1) - 1e-6,
        np.where(axes, space.upper - start, 0).max(axis=1) + 1e-6,
    )
    with contextlib.suppress(StopIteration):
        least_squares(
            function,
            np.zeros(len(axes)),
            jacobian,
            bounds,
            ftol=3e-3,
            xtol=1e-3,
            max_nfev=3 * steps + 2,
        )
    return min(seen, key=lambda one: objective.cost(one, scale)), jacobians


def _stacked(space: ParameterSpace, scale: float, point: Floats, residuals: Residuals) -> Floats:
    """The vector whose squared norm is twice the cost."""
    errors, root = sizes(residuals).clip(1e-12), np.linalg.cholesky(space.precision).T
    factors = np.sqrt(TRIAL_WEIGHT * loss(errors, scale)) / errors
    return np.concatenate([*map(np.multiply, factors, residuals), root @ point])


def _jacobian(
    objective: Objective, scale: float, point: Floats, here: Floats, axes: Floats, sign: int
) -> Floats:
    """One-sided differences of the stacked vector ``here``, on the side ``sign`` if possible."""
    space, nudges = objective.space, sign * objective.space.steps(objective.step_at(scale))
    nudges = np.where(space.clip(point + nudges) == point + nudges, nudges, -nudges)
    nudges = nudges[axes.argmax(axis=1)]
    points = list(point + nudges[:, None] * axes)
    simulated = zip(points, objective.residuals(points), strict=True)
    there = [_stacked(space, scale, *one) - here for one in simulated]
    return np.asarray(np.column_stack(there) / nudges)
