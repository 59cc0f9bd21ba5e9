"""Tries the causes of an error that are not gains: gravity compensation, offsets and a tilted base.

Each changes how gravity loads the joints. A model that lacks one is fitted with servos so stiff
that gravity no longer matters, so they are tried before any such fit is believed.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.engines.parameters import Parameter, StructuralOption
from simreal_ros.sysid import baselines, optimise
from simreal_ros.sysid.fit import FinalFit, Fitter, Solution
from simreal_ros.sysid.objective import Candidate, Objective, ParameterSpace
from simreal_ros.sysid.problem import Trials

STRUCTURAL_KINDS = ("gravcomp", "offset", "tilt")

_AT_NOISE = 1.5  # times the noise, within which an error leaves nothing to explain
_PROMISING = 0.85  # the fraction of the error that may remain in the linearised problem
_CLEARLY = 0.75  # the fraction of the error that may remain where a cause is kept
_ALIKE = 0.9  # the same, for one cause to be told from another
_FAR = math.log(2.5)  # a joint whose forces have all grown by more may be outweighing gravity
_LARGE_OFFSET = 1.0  # rad, beyond which a base on a wall is the likelier cause
_ROUNDS, _LEAN_ROUNDS, _STEPS = 4, 2, 3  # of least squares
_QUARTER = math.pi / 2
_MOUNTS = ((0, _QUARTER), (0, -_QUARTER), (_QUARTER, 0), (-_QUARTER, 0), (math.pi, 0))


class Explained(NamedTuple):
    """A solution, with the fitter whose parameters and options include its structural cause.

    It is ``ambiguous`` if that cause is offsets or a tilt, and the other would do as well.
    ``remaining`` is the fraction of the error without the cause that is left with it.
    """

    fitter: Fitter
    solution: Solution
    ambiguous: bool = False
    remaining: float = 1.0


class _Cause(NamedTuple):
    """The parameters and options that a cause adds, and values of those parameters to try first."""

    parameters: Sequence[Parameter] = ()
    options: Sequence[StructuralOption] = ()
    guesses: Sequence[dict[str, float]] = ()


class _Attempt(NamedTuple):
    explained: Explained
    errors: Floats
    inflation: float


def explain(
    fitter: Fitter, solution: Solution, trials: Trials, offered: Sequence[Parameter]
) -> Explained:
    """Refits with each structural cause, and keeps one only if the trials clearly prefer it.

    They are tried only if a joint's forces or its gain have grown far, or if the linearised problem
    promises a lower error with them. So a fit that needs none takes little longer.

    Args:
        fitter: The one that found ``solution``, without any of the causes.
        solution: Its fit to ``trials``.
        trials: The training trials.
        offered: The model's parameters, of which those of ``STRUCTURAL_KINDS`` are used.
    """
    structural = [one for one in offered if one.kind in STRUCTURAL_KINDS]
    objective = fitter.quick_objective(trials, solution.options)
    inflated = _inflation(fitter.space, solution.point) > _FAR
    stiffened = _stiffened(fitter.space, solution.point)
    far = inflated and stiffened
    if not far and (stiffened or (inflated and not fitter.lean)):
        far = not _at_noise(objective, objective.errors([solution.point])[0])
    kinds = set(STRUCTURAL_KINDS)
    if structural and not far:
        left = _promised(objective, solution.point, structural)
        kinds = kinds if left.pop("") < _PROMISING else set()
        if fitter.lean:  # only a cause that could be kept, and about the best
            kinds &= {k for k in left if left[k] < min(_CLEARLY, min(left.values()) / _ALIKE)}
    if not structural or not kinds:
        return Explained(fitter, solution)
    plain = _attempt(fitter, objective, solution, _Cause(), far)
    if _at_noise(objective, plain.errors) and plain.inflation < _FAR:
        return plain.explained
    kept = {}
    for kind, cause in (one for one in _causes(structural) if one[0] in kinds):
        if _preferred(attempt := _attempt(fitter, objective, solution, cause, far), plain):
            if cause.options and _at_noise(objective, attempt.errors):
                return attempt.explained
            remaining = _remaining(attempt.errors, plain.errors)
            found = attempt.explained._replace(remaining=remaining)
            kept[kind] = attempt._replace(explained=found)
    if not kept:
        return plain.explained
    best = min(kept.values(), key=lambda one: _remaining(one.errors, plain.errors))
    alike = [kind for kind, one in kept.items() if _remaining(best.errors, one.errors) > _ALIKE]
    if alike != ["offset", "tilt"]:
        return kept[alike[0]].explained
    offsets = kept["offset"].explained
    values = offsets.fitter.values(offsets.solution)
    largest = max(abs(values.get(one.name, 0)) for one in structural if one.kind == "offset")
    return kept["tilt" if largest > _LARGE_OFFSET else "offset"].explained._replace(ambiguous=True)


def unsupported(space: ParameterSpace, final: FinalFit, remaining: float) -> bool:
    """Whether offsets or a tilt were kept, although each one's 95% interval holds its start.

    A cause that halves the error is there all the same, though its size may not be known.
    """
    structural = np.array([one.kind in STRUCTURAL_KINDS for one in space.parameters])
    kept, (centre, margin, *_) = structural & (final.solution.point != 0), final.intervals
    return bool(remaining > 0.5 and kept.any() and (np.abs(centre) <= margin)[kept].all())


def _causes(offered: Sequence[Parameter]) -> Iterator[tuple[str, _Cause]]:
    """Each cause by its kind of parameter, the simplest first."""
    compensation, offsets, tilts = (
        [one for one in offered if one.kind == kind] for kind in STRUCTURAL_KINDS
    )
    if compensation:
        on = compensation[0].start < 0.5
        text = (
            "gravity is now compensated, as the real robot's controller does"
            if on
            else "gravity is no longer compensated: the real robot's controller does not do that"
        )
        option = StructuralOption(text, {one.name: float(on) for one in compensation})
        yield "gravcomp", _Cause(options=[option])
    if offsets:
        turns = [{one.name: k * _QUARTER} for one in offsets for k in (-1, 1, 2)]
        yield "offset", _Cause(offsets, guesses=turns)
    if tilts:
        mounts = [{one.name: mount[k % 2] for k, one in enumerate(tilts)} for mount in _MOUNTS]
        yield "tilt", _Cause(tilts, guesses=mounts)


def _promised(objective: Objective, point: Floats, added: Sequence[Parameter]) -> dict[str, float]:
    """A score test: the fraction of the linearised problem's error that each added kind leaves.

    Under the empty name is what they all leave together.
    """
    if _at_noise(objective, objective.errors([point])[0]):
        return {"": 1.0}
    space = ParameterSpace([*objective.space.parameters, *added])
    padded = np.r_[point, np.zeros(len(added))]
    columns, residual = optimise.linearise(replace(objective, space=space), padded)

    def left(kinds: Sequence[str]) -> float:
        some = columns[:, [True] * len(point) + [one.kind in kinds for one in added]]
        return float(
            np.linalg.norm(residual - some @ np.linalg.lstsq(some, residual, rcond=None)[0])
        )

    without = left([])
    return {
        kind: left([kind] if kind else STRUCTURAL_KINDS) / without
        for kind in ("", *STRUCTURAL_KINDS)
    }


def _attempt(
    fitter: Fitter, objective: Objective, solution: Solution, cause: _Cause, far: bool
) -> _Attempt:
    """Least squares with a cause, from the solution, and from the model's own values if ``far``."""
    space = ParameterSpace([*fitter.space.parameters, *cause.parameters])
    fitter = replace(fitter, space=space, options=[*fitter.options, *cause.options])
    fixed = {name: value for option in cause.options for name, value in option.values.items()}
    objective = replace(objective, space=space, fixed={**objective.fixed, **fixed})
    reached, found = np.r_[solution.point, np.zeros(len(cause.parameters))], []
    for base in (0 * reached, reached)[: 1 if fitter.lean else 2] if far else (reached,):
        starts = [base + space.point_of(guess) for guess in ({}, *cause.guesses)]
        errors = objective.errors(starts)
        remaining = [_remaining(one, errors[0]) for one in errors]
        start = starts[int(np.argmin(remaining)) if min(remaining) < _ALIKE else 0]
        found.append(_converge(objective, start, _LEAN_ROUNDS if fitter.lean else _ROUNDS))
        if _at_noise(objective, found[-1].errors):
            break
    point, errors = found[-1 if _remaining(found[-1].errors, found[0].errors) < _ALIKE else 0]
    explained = Explained(fitter, Solution(point, [*solution.options, *cause.options]))
    return _Attempt(explained, errors, _inflation(space, point))


def _converge(objective: Objective, start: Floats, rounds: int) -> Candidate:
    """Least squares, for as long as a few more steps clearly lower the error."""
    found = Candidate(start, objective.errors([start])[0])
    for _ in range(rounds):
        last, found = (
            found,
            optimise.refine(objective, found.point, _STEPS, np.ones(len(start), bool)),
        )
        if _remaining(found.errors, last.errors) > _CLEARLY:
            break
    return found


def _preferred(attempt: _Attempt, plain: _Attempt) -> bool:
    """Whether it fits clearly better, or else as well with forces that are far less inflated."""
    remaining = _remaining(attempt.errors, plain.errors)
    if remaining < _CLEARLY and not optimise.no_worse(plain.errors, attempt.errors, 2):
        return True
    return remaining < 1.02 and attempt.inflation + _FAR < plain.inflation


def _inflation(space: ParameterSpace, point: Floats) -> float:
    """The logarithm of the most that one joint's gain, frictions and armature have all grown."""
    owners, growth = np.array([one.owner for one in space.parameters]), point * space.prior_sds
    counted = space.forces & ~space.measured
    return max(
        (float(np.median(growth[counted & (owners == o)])) for o in owners[counted]), default=0
    )


def _stiffened(space: ParameterSpace, point: Floats) -> bool:
    """Whether a drive has grown far stronger. Frictions grow anyway, in a model that had none."""
    drives = np.array([one.kind in ("gain", "gear") for one in space.parameters])
    return bool((point * space.prior_sds > _FAR)[drives].any())


def _at_noise(objective: Objective, errors: Floats) -> bool:
    return _remaining(errors, objective.errors_of(baselines.noise_floor)) < _AT_NOISE


def _remaining(errors: Floats, reference: Floats) -> float:
    """The geometric mean of the trials' errors, as a fraction of that of the reference."""
    return float(np.exp(np.log((errors + 1e-6) / (reference + 1e-6)).mean()))
