"""Fits an actuator model to a joint's logs, and scores it on runs that it has not seen."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Literal

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import NotEnoughEvidence
from simreal_ros.data.joint_logs import JointLog
from simreal_ros.robot import actuator
from simreal_ros.robot.actuator import STEP, Actuator, Residual

_MOST_FOLDS = 4
_RIDGE = 1e-3
_RESIDUAL_MUST_CUT = 0.9  # the held-out error, to this share
_LIMIT_MUST_CUT = 0.3  # the squared error
_CANDIDATES, _ROUNDS = 60, 9


@dataclass(frozen=True)
class ActuatorFit:
    """Errors are rms on held-out runs. ``naive`` takes the command for the position."""

    model: Actuator
    runs: int
    naive: float
    physical: float
    with_residual: float

    @property
    def error(self) -> float:
        return self.with_residual if self.model.residual else self.physical

    def model_document(self) -> Document:
        return {key: value for key, value in asdict(self.model).items() if value is not None}


def fit(runs: list[JointLog]) -> ActuatorFit:
    """Keeps the learned residual only if it predicts held-out runs better."""
    if len(runs) < 2 or not any(np.ptp(run.commands) for run in runs):
        raise NotEnoughEvidence("it takes two runs or more in which the joint is told to move")
    count = min(len(runs), _MOST_FOLDS)
    # Logs are often made in a grid of motions and settings. Diagonals hold out neither whole.
    folds = [(index + index // count) % count for index in range(len(runs))]
    errors: list[list[Floats]] = []
    for fold in range(count):
        seen = [run for run, its in zip(runs, folds, strict=True) if its != fold]
        physical = _fit_physical(seen)
        models = (physical, replace(physical, residual=_fit_residual(physical, seen)))
        for run in (run for run, its in zip(runs, folds, strict=True) if its == fold):
            guesses = [
                run.commands,
                *(model.follow(run.commands, run.servo_gain) for model in models),
            ]
            errors.append([(guess - run.positions)[run.powered] for guess in guesses])
    naive, plain, learned = (
        float(np.sqrt(np.mean(np.concatenate(e) ** 2))) for e in zip(*errors, strict=True)
    )
    model = _fit_physical(runs)
    if learned < _RESIDUAL_MUST_CUT * plain:
        model = replace(model, residual=_fit_residual(model, runs))
    return ActuatorFit(model, len(runs), naive, plain, learned)


def _fit_physical(runs: list[JointLog]) -> Actuator:
    longest = max(len(run.commands) for run in runs)

    def stacked(name: str, mode: Literal["edge", "constant"]) -> Floats:
        columns = [
            np.pad(getattr(run, name), (0, longest - len(run.commands)), mode) for run in runs
        ]
        return np.column_stack(columns)

    commands, positions = stacked("commands", "edge"), stacked("positions", "edge")
    powered = stacked("powered", "constant")
    fastest = max(np.abs(np.diff(commands, axis=0)).max() / STEP, 1e-2)
    highest = np.array([0.25, 0.4, min(1.5 * fastest, 100), 0.2 * np.ptp(commands) + 1e-6])
    lowest = np.array([0, 0, 1e-2, 0])

    def misfit(candidates: Floats) -> Floats:
        moved = actuator.respond(commands, commands[0], *candidates.T[..., None])
        return np.asarray(
            np.sum(((moved - positions[:, None]) * powered[:, None]) ** 2, axis=(0, 2))
        )

    limited, with_limit = _search(misfit, lowest, highest)
    lowest[2] = highest[2] = 1e9
    free, without = _search(misfit, lowest, highest)
    # A speed limit restricts the planner, so it is kept only if it clearly improves the fit.
    if with_limit < _LIMIT_MUST_CUT * without:
        return Actuator(limited[0], limited[1], limited[2], limited[3])
    return Actuator(free[0], free[1], None, free[3])


def _search(
    misfit: Callable[[Floats], Floats], lowest: Floats, highest: Floats
) -> tuple[list[float], float]:
    """By the cross-entropy method: limits and play make the error too rough for gradients."""
    rng = np.random.default_rng(0)
    candidates = lowest + (highest - lowest) * rng.uniform(size=(2 * _CANDIDATES, 4)) ** [
        2,
        2,
        1,
        3,
    ]
    for _ in range(_ROUNDS):
        elite = candidates[np.argsort(misfit(candidates))[: _CANDIDATES // 5]]
        spread = rng.normal(size=(_CANDIDATES, len(elite))) @ (elite - elite[0]) / len(elite) ** 0.5
        candidates = np.vstack([elite[:3], np.clip(elite[0] + 1.3 * spread, lowest, highest)])
    misfits = misfit(candidates)
    return candidates[misfits.argmin()].tolist(), float(misfits.min())


def _fit_residual(physical: Actuator, runs: list[JointLog]) -> Residual:
    moved = [physical.follow(run.commands) for run in runs]
    reach = [min(float(m.min()) for m in moved), max(float(m.max()) for m in moved)]
    servo_gains = [run.servo_gain or 1.0 for run in runs]
    settings = [min(servo_gains), max(servo_gains)]
    pairs = list(zip(runs, moved, strict=True))
    basis = np.vstack(
        [actuator.features(m, reach, run.servo_gain, settings)[run.powered] for run, m in pairs]
    )
    left = np.concatenate([(run.positions - m)[run.powered] for run, m in pairs])
    ridge = _RIDGE * len(left) * np.eye(basis.shape[1])
    return Residual(
        np.linalg.solve(basis.T @ basis + ridge, basis.T @ left).tolist(), reach, settings
    )
