"""Fits an actuator model on top of a corrected model, and keeps each part that helps when held out.

It needs no measured torque: like any other value, a part is judged by the rollouts' positions. Each
physical part has one value for all joints. The network's hidden layer is random and fixed, so its
output is linear in the weights that are fitted, and a few Gauss-Newton steps find them. If it is
kept, it then learns on from all trials.
"""

import copy
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.engines.actuator_model import PARTS, ActuatorNetwork
from simreal_ros.engines.parameters import DELAY, KINDS, Parameter, Values
from simreal_ros.engines.simulator import Episode, OwnActuator, Rollout
from simreal_ros.sysid import logged, optimise, splits
from simreal_ros.sysid.fit import Fitter
from simreal_ros.sysid.logged import LoggedJoint
from simreal_ros.sysid.objective import Objective, ParameterSpace
from simreal_ros.sysid.problem import Trials
from simreal_ros.sysid.selection import Plan

NETWORK = "network"
# The plain values that have stood in for each part, and so are fitted again with it.
_STAND_INS = {
    "load_friction": ("dry_friction", "damping", "armature", "gain"),
    "top_speed": ("damping", "force_limit", "armature"),
    "backlash": ("dry_friction", "damping", "gain", DELAY),
}
_IN_PYTHON = 0.006  # s of computing that the actuator model takes for a simulated second
_SAMPLE, _LARGE_SAMPLE, _WINDOW = 0.12, 0.25, 2.0  # s of computing for a candidate; s of a stretch
_HELPS, _NETWORK_HELPS = 0.97, 0.93  # the fraction of the held-out error that may remain
_UNITS, _NUDGE, _BOUND, _STEPS = 16, 0.04, 0.5, 4  # the second and third are of a joint's effort
_RIDGE = 0.01  # of the mean curvature


@dataclass(frozen=True)
class FittedActuators:
    """An actuator model that predicted held-out trials better than the plain file does.

    Attributes:
        parts: Those that were kept, of ``load_friction``, ``top_speed``, ``backlash`` and
            ``network``.
        values: The parts' values by name, and the plain values that change when they are added.
        plain: What the latter are in the file.
        network: The actuator network, if it was kept.
        remaining: The held-out error with them, as a fraction of the plain file's.
    """

    parts: list[str]
    values: dict[str, float]
    plain: dict[str, float]
    network: ActuatorNetwork | None
    remaining: float

    def added_to(self, values: Values) -> dict[str, float]:
        """Some plain values, such as a draw's, with the parts and the changes that go with them."""
        found = {**values, **self.values}
        for name, plain in self.plain.items():
            given, own = values.get(name, plain), self.values[name]
            found[name] = given * own / plain if own < plain else given + own - plain
        return found

    def summary(self) -> Document:
        """Its entry in ``simreal identify --json``, with each part's mean over the joints."""
        physical = {
            part: float(np.mean([v for name, v in self.values.items() if name.endswith(part)]))
            for part in self.parts
            if part in PARTS
        }
        return {"parts": self.parts, **physical, "remaining": self.remaining}

    def document(self) -> Document:
        """Its entry in a result file."""
        units = {part: KINDS[part].units[0] for part in PARTS}
        return vars(self) | {"network": self.network and self.network.document(), "units": units}

    @classmethod
    def read(cls, document: Document) -> "FittedActuators":
        """The inverse of ``document``."""
        values, plain = ({n: float(v) for n, v in document[k].items()} for k in ("values", "plain"))
        network = document["network"] and ActuatorNetwork.of(document["network"])
        return cls(list(document["parts"]), values, plain, network, float(document["remaining"]))


def fit(
    fitter: Fitter,
    values: Values,
    offered: Sequence[Parameter],
    plan: Plan,
    training: Trials,
    held_out: Trials,
) -> FittedActuators | None:
    """Adds each part in turn. None if no part helps, or the engine cannot run one.

    Args:
        fitter: The one that found the plain ``values``.
        values: Those of the corrected model. They have seen all trials, which favours them here.
        offered: The model's parameters.
        plan: The fit's, with what the inverse dynamics found.
        training: The trials to fit the parts on.
        held_out: Those that decide which are kept.
    """
    model, joints = fitter.runner.model, logged.joints(training)
    episodes = [one for trial in training.values() for one in trial]
    commanded = {name for one in episodes for name, own in one.joints.items() if own.command}
    drives = {
        name: one for name, one in model.drives(values).items() if name in commanded & joints.keys()
    }
    if model.wheeled or not (drives and held_out and all(one.divisible for one in episodes)):
        return None

    def objective(trials: Trials, budget: float) -> Objective:
        sample = splits.sample(trials, budget / (model.cost + _IN_PYTHON), fitter.rng, _WINDOW)
        return Objective(fitter.runner, ParameterSpace([]), sample, {}, fitter.tick, fitter.lengths)

    quick, check = objective(training, _SAMPLE), objective(held_out, 2 * _LARGE_SAMPLE)
    (plain,) = check.errors_with([values])
    found, errors, kept, network = dict(values), plain, list[str](), None
    servos = [name for name in drives if model.joints[name].servo]
    for part, (parameters, guesses) in _parts(drives, servos, joints).items():
        own = [
            replace(one, start=found.get(one.name, one.start), group=one.kind)
            for one in offered
            if one.kind in _STAND_INS[part] and one.owner in (*drives, "")
        ]
        if tried := parameters and _with_part(
            replace(quick, fixed=found), parameters, guesses, own
        ):
            (new,) = check.errors_with([tried])
            if _helps(new, errors, _HELPS):
                found, errors, kept = tried, new, [*kept, part]
    # A foot's landing moves every joint at once, and a motor's joint does not spring back.
    if not model.standing and (efforts := _efforts(drives, servos, joints)):
        large = replace(objective(training, _LARGE_SAMPLE), fixed=found)
        learned = _trained(large, _untrained(efforts, joints))
        (new,) = _running(check, learned).errors_with([found])
        if _helps(new, errors, _NETWORK_HELPS):
            large = replace(objective(training | held_out, _LARGE_SAMPLE), fixed=found)
            network, errors, kept = _trained(large, learned), new, [*kept, NETWORK]
    remaining = float(np.linalg.norm(errors) / np.linalg.norm(plain))
    # Windows of walking begin from uncertain states. They favour heavy joints, and see only half of
    # the load's friction. The inverse dynamics have neither bias.
    if plan.loaded and plan.with_load < _HELPS and set(kept) <= {"load_friction"}:
        regressed = {n: v for n, v in plan.loaded.items() if n.rpartition(".")[0] in drives}
        found, kept, remaining = {**values, **regressed}, ["load_friction"], plan.with_load
    starts = {one.name: one.start for one in offered} | dict(values)
    changed = {name: value for name, value in found.items() if value != starts.get(name)}
    before = {name: starts[name] for name in changed if name in starts}
    return FittedActuators(kept, changed, before, network, remaining) if kept else None


def _helps(errors: Floats, reference: Floats, most: float) -> bool:
    lower = np.linalg.norm(errors) < most * np.linalg.norm(reference)
    return bool(lower) and not optimise.no_worse(reference, errors, 2)


def _parts(
    drives: Mapping[str, OwnActuator], servos: Sequence[str], joints: Mapping[str, LoggedJoint]
) -> dict[str, tuple[list[Parameter], Sequence[float]]]:
    """Each part's parameters, which start where it has no effect, and values to try first."""

    def each(
        names: Sequence[str], kind: str, ends: tuple[float, float, float, float]
    ) -> list[Parameter]:
        return [Parameter(f"{name}.{kind}", kind, name, *ends, group=kind) for name in names]

    # A joint that moved slowly has the same motor as one that moved fast, for all that is known.
    fastest = max(max(joints[name].speed for name in drives), 1e-3)
    limited = [name for name, drive in drives.items() if drive.limited]
    top = each(limited, "top_speed", (8 * fastest, 0.8 * fastest, 8 * fastest, 0))
    return {
        "load_friction": (each([*drives], "load_friction", (0, 0, 0.7, 0.05)), (0.05, 0.2)),
        "top_speed": (top, [k * fastest for k in (3, 2, 1.5, 1.1)]),
        "backlash": (each(servos, "backlash", (0, 0, 0.1, 0.005)), (0.004, 0.015)),
    }


def _with_part(
    objective: Objective, part: list[Parameter], guesses: Sequence[float], plain: list[Parameter]
) -> dict[str, float] | None:
    """All the values after least squares with a part. None if it does not promise to help."""
    plain = [replace(p, low=min(p.low, p.start), high=max(p.high, p.start)) for p in plain]
    space = ParameterSpace([*part, *plain])
    objective, axes = replace(objective, space=space), space.groups.T.astype(bool)
    starts = [space.point_of({one.name: guess for one in part}) for guess in guesses]
    nudges = axes[1:] * space.steps(0.1)
    here, *others = map(np.concatenate, objective.residuals([0 * starts[0], *starts, *nudges]))
    moved = np.array(others) - here
    basis = np.linalg.qr(moved[len(starts) :].T)[0]

    def left(residual: Floats) -> float:
        """What is left of it once the plain values have moved to suit."""
        return float(np.linalg.norm(residual - basis @ (basis.T @ residual)))

    promised = [min(left(here + k * move) for k in (0.5, 1)) for move in moved[: len(starts)]]
    if min(promised) > (1 + _HELPS) / 2 * left(here):
        return None
    point = optimise.refine(objective, starts[int(np.argmin(promised))], 3, axes).point
    return {**objective.fixed, **space.values(point)} if point[0] else None


def _efforts(
    drives: Mapping[str, OwnActuator], servos: Sequence[str], joints: Mapping[str, LoggedJoint]
) -> dict[str, float]:
    """For each servo that moved, the most torque that its position error asked for."""
    efforts = {n: abs(drives[n].stiffness) * (joints[n].kp or 1) * joints[n].error for n in servos}
    return {name: effort for name, effort in efforts.items() if effort and joints[name].speed}


def _untrained(efforts: Mapping[str, float], joints: Mapping[str, LoggedJoint]) -> ActuatorNetwork:
    """Half of its units are steep, for what changes as a joint reverses, and half are gentle."""
    rng, count = np.random.default_rng(0), ActuatorNetwork.INPUTS
    weights = rng.normal(size=(count, _UNITS)) * np.resize([0.6, 2.5], _UNITS)
    weights[:, :count] = np.eye(count)
    weights[:, count : count + 2] = 10 * np.eye(count)[:, [0, count // 2]]
    biases = rng.normal(0, 0.7, _UNITS) * (np.arange(_UNITS) >= count + 2)
    scales = np.array([(effort, joints[name].speed) for name, effort in efforts.items()])
    readout = np.zeros((len(efforts), _UNITS))
    hidden = np.vstack([weights, biases])
    return ActuatorNetwork(tuple(efforts), scales, hidden, readout, _BOUND * scales[:, 0])


def _trained(objective: Objective, network: ActuatorNetwork) -> ActuatorNetwork:
    """Gauss-Newton steps on one Jacobian, each of which a joint keeps only if it gains by it.

    A servo mostly feels its own torque, so one rollout measures a unit's effect on every joint.
    """
    metric = functools.partial(_by_joint, joints=network.joints)

    def residuals(readout: Floats) -> Floats:
        runner = _running(objective, replace(network, readout=readout)).runner
        objective.tick(1)
        return np.hstack(runner.run([objective.fixed], objective.trials, metric)[0])

    readout, nudge = network.readout, _NUDGE * network.scales[:, :1]
    here = residuals(readout)
    jacobians = np.stack(
        [residuals(readout + nudge * unit) - here for unit in np.eye(_UNITS)], axis=2
    )
    hessians = jacobians.transpose(0, 2, 1) @ jacobians
    ridge = _RIDGE * np.trace(hessians, axis1=1, axis2=2)[:, None] / _UNITS + 1e-30
    hessians += ridge[:, :, None] * np.eye(_UNITS)
    lengths = np.ones((len(readout), 1))
    for _ in range(_STEPS):
        gradients = np.einsum("jfk,jf->jk", jacobians, here) + ridge * readout / nudge
        tried = readout - lengths * nudge * np.linalg.solve(hessians, gradients[..., None])[..., 0]
        there = residuals(tried)
        gains = (np.linalg.norm(there, axis=1) < np.linalg.norm(here, axis=1))[:, None]
        readout, here = np.where(gains, tried, readout), np.where(gains, there, here)
        lengths = np.where(gains, lengths, lengths / 3)
    return replace(network, readout=readout)


def _running(objective: Objective, network: ActuatorNetwork) -> Objective:
    model = copy.copy(objective.runner.model)
    model.network = network
    return replace(objective, runner=replace(objective.runner, model=model))


def _by_joint(
    episodes: Sequence[Episode], rollouts: Sequence[Rollout | None], joints: Sequence[str]
) -> Floats:
    """A row of errors for each joint. Those that are unknown are 0, and those that diverged 1."""
    blocks = []
    for episode, rollout in zip(episodes, rollouts, strict=True):
        block = np.full((len(joints), len(episode.times)), 0.0 if rollout else 1.0)
        for row, name in enumerate(joints):
            if rollout and name in episode.joints:
                block[row] = np.nan_to_num(rollout.joints[name] - episode.recorded.joints[name])
        blocks.append(block)
    return np.hstack(blocks)
