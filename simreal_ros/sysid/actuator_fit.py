"""Fits a joint's response to its commands, for ``simreal excite``, and cross-validates the fit.

The model is ``robot.actuator``'s: a dead time, a lag, a speed limit, backlash and a learned
residual. It needs no simulator. The dead time includes what inertia adds: see ``servo_fit``.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Literal

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, NotEnoughEvidence, listed
from simreal_ros.data.recording import JointSeries, Recording, Signal
from simreal_ros.robot import actuator
from simreal_ros.robot.actuator import STEP, Actuator, Residual

LONE_JOINT = "joint"  # the name of one that its log does not name

_MOST_FOLDS = 4
_RIDGE = 1e-3
_RESIDUAL_MUST_CUT = 0.9  # the held-out error, to this fraction
_LIMIT_MUST_CUT = 0.3  # the squared error, likewise
_CANDIDATES, _ROUNDS = 60, 9  # of the cross-entropy method
_LONGEST_PERIOD, _LONGEST_RUN = 0.45, 3600.0  # s
_STILL_COMMAND, _STILL_POSITION, _WIDEST = 1e-3, 0.05, 30.0  # rad
_RECOVERY = 0.3  # s after torque returns, in which the joint is still catching up


@dataclass(frozen=True)
class JointLog:
    """One run of one joint: its commands and positions (rad), sampled ``STEP`` apart.

    Samples that are not ``powered`` say nothing about the servo. ``servo_gain`` is its logged kp.
    """

    commands: Floats
    positions: Floats
    powered: Flags
    servo_gain: float | None = None


@dataclass(frozen=True)
class ActuatorFit:
    """A fitted actuator, with root mean square errors (rad) on held-out runs.

    Attributes:
        model: The actuator, fitted to all runs.
        runs: How many there were.
        naive: The error of taking the command for the position.
        physical: That of the model without its learned residual.
        with_residual: That of the model with it.
    """

    model: Actuator
    runs: int
    naive: float
    physical: float
    with_residual: float

    @property
    def error(self) -> float:
        """The held-out error of ``model`` as it was kept."""
        return self.with_residual if self.model.residual else self.physical

    def model_document(self) -> Document:
        """The joint's entry in ``actuator.yaml``."""
        return {key: value for key, value in asdict(self.model).items() if value is not None}


def joint_logs(recording: Recording, source: str) -> tuple[dict[str, list[JointLog]], list[str]]:
    """The runs in which each commanded joint moves, and notes on what was assumed or left out.

    Raises an InputError, which names the ``source``, if no joint has commands or if the times or
    angles are implausible.
    """
    joints = [(trial.name, *item) for trial in recording.trials for item in trial.joints.items()]
    if recording.trials and not any(joint.command for _, _, joint in joints):
        raise InputError(
            f"{source} has no joint with both a command and a position. In a table, name them "
            "with --column command=HEADER and --column position=HEADER"
        )
    logs, notes = defaultdict(list), list(recording.notes)
    for trial, name, joint in joints:
        if joint.command and (run := _resampled(joint, joint.command, f"{source}: run {trial}")):
            logs[name or LONE_JOINT].append(run)
    if lone := [
        f"{name!r} in run {trial}" for trial, name, j in joints if len(j.position.times) < 2
    ]:
        notes.append(f"left out for having one sample: {listed(lone)}")
    return dict(logs), notes


def fit(runs: list[JointLog]) -> ActuatorFit:
    """Fits one joint, and keeps the learned residual only if it predicts held-out runs better.

    Raises NotEnoughEvidence unless there are two runs, and the command changes in some.
    """
    if len(runs) < 2 or not any(np.ptp(run.commands) for run in runs):
        raise NotEnoughEvidence("it takes two runs or more in which the joint is commanded to move")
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


def _resampled(joint: JointSeries, command: Signal, source: str) -> JointLog | None:
    """One run of a joint, on a uniform grid. None if it kept still, or had no torque."""
    times, spans = joint.position.times, (np.ptp(command.values), np.ptp(joint.position.values))
    if len(times) < 2 or (spans[0] <= _STILL_COMMAND and spans[1] <= _STILL_POSITION):
        return None
    if np.median(np.diff(times)) > _LONGEST_PERIOD or np.ptp(times) > _LONGEST_RUN:
        raise InputError(
            f"{source} lasts {np.ptp(times):.0f} s, in {len(times)} samples. Is 't' in seconds?"
        )
    if max(spans) > _WIDEST:
        raise InputError(
            f"{source} spans over {_WIDEST:g} rad. For degrees, write 'position (deg)'"
        )
    grid = np.arange(max(command.times[0], times[0]), min(command.times[-1], times[-1]), STEP)
    if len(grid) < 2:
        return None
    powered = np.ones(len(grid), bool)
    if torque := joint.channels.get("torque_enable"):
        off = np.interp(grid, torque.times, torque.values != 0) < 1
        powered = np.convolve(off, np.ones(round(_RECOVERY / STEP)))[: len(grid)] == 0
    gain = float(joint.channels["kp"].values[0]) if "kp" in joint.channels else None
    if gain == 0:
        raise InputError(f"{source}: 'kp' is 0, so its commands have no effect. Leave that run out")
    commands, positions = (np.interp(grid, *signal) for signal in (command, joint.position))
    return JointLog(commands, positions, powered, gain) if powered.any() else None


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
    """The cross-entropy method: speed limits and backlash make the error non-smooth."""
    rng = np.random.default_rng(0)
    skewed = rng.uniform(size=(2 * _CANDIDATES, 4)) ** [2, 2, 1, 3]  # small values are likelier
    candidates = lowest + (highest - lowest) * skewed
    for _ in range(_ROUNDS):
        elite = candidates[np.argsort(misfit(candidates))[: _CANDIDATES // 5]]
        spread = rng.normal(size=(_CANDIDATES, len(elite))) @ (elite - elite[0]) / len(elite) ** 0.5
        candidates = np.vstack([elite[:3], np.clip(elite[0] + 1.3 * spread, lowest, highest)])
    misfits = misfit(candidates)
    return candidates[misfits.argmin()].tolist(), float(misfits.min())


def _fit_residual(physical: Actuator, runs: list[JointLog]) -> Residual:
    """Ridge regression of what the physical model leaves unexplained."""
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
