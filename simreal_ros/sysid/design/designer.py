"""Designs a motion from end to end: search, rehearse, tighten what was broken, and predict."""

import csv
import io
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, listed
from simreal_ros.engines.catalog import open_model
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.sysid.conditions import Gains
from simreal_ros.sysid.correction import Correction
from simreal_ros.sysid.design import rehearsal
from simreal_ros.sysid.design.arm import ServoedArm
from simreal_ros.sysid.design.envelope import Envelope, MotionLimits, envelope
from simreal_ros.sysid.design.information import Knowledge, PredictedParameter
from simreal_ros.sysid.design.rehearsal import Extremes
from simreal_ros.sysid.design.search import MotionSearch
from simreal_ros.sysid.design.shapes import ArmShapes
from simreal_ros.sysid.design.surrogate import Aims, Surrogate

SECONDS, RATE, NOISE = 20.0, 100.0, 1e-3  # the defaults, in s, Hz and rad
_DIGITS = 12  # of a command, so that its second difference is still an acceleration
# Of a search: how many steps, and the first and the last of their sizes and of the penalties.
_SEARCH, _MENDING = (600, (0.2, 0.004), (0.2, 100.0)), (48, (0.008, 0.002), (100.0, 500.0))
_MENDINGS, _SHRINKINGS, _SHRUNK = 4, 8, 0.9
_SPARE = 0.98  # of a limit, that is aimed at after it was broken
_RINGING = 0.9  # of its speed, that an arm which rings may use: no rehearsal finds its worst
_ROOM = 1.4  # times a clearance, that is aimed at first


@dataclass(frozen=True)
class DesignedMotion:
    """A motion that has passed its rehearsal.

    Attributes:
        arm: What it is for.
        shapes: What it was kept clear of.
        limits: What it keeps to, in true positions.
        times: Of its rows, in seconds.
        commands: A column for each of ``arm.names``, in true positions.
        extremes: The worst that it did in the rehearsal.
        parameters: The intervals that ``identify`` is expected to give.
    """

    arm: ServoedArm
    shapes: ArmShapes
    limits: Envelope
    times: Floats
    commands: Floats
    extremes: Extremes
    parameters: list[PredictedParameter]

    def table(self) -> bytes:
        """The CSV, with ``t`` and each ``JOINT.command`` as that joint's encoder would read it."""
        text = io.StringIO()
        header = ["t", *(f"{name}.command" for name in self.arm.names)]
        rows = np.c_[self.times, self.commands - self.arm.offsets].round(_DIGITS) + 0.0
        csv.writer(text, lineterminator="\n").writerows([header, *rows.tolist()])
        return text.getvalue().encode()

    def summary(self) -> Document:
        """What ``simreal design --json`` prints of it. A limit that there is none of is None."""
        arm, did, limits, shapes = self.arm, self.extremes, self.limits, self.shapes
        columns = {
            "start": limits.start - arm.offsets,
            "low": did.commanded[0] - arm.offsets,
            "high": did.commanded[1] - arm.offsets,
            **{key: getattr(did, key) for key in ("speed", "acceleration", "effort")},
            **{f"max_{key}": getattr(limits, key) for key in ("speed", "acceleration", "effort")},
        }
        joints = {
            name: {"unit": unit} | {key: _finite(column[k]) for key, column in columns.items()}
            for k, (name, unit) in enumerate(zip(arm.names, arm.units, strict=True))
        }
        nearest = None
        if np.isfinite(did.distances).any():
            pair = int(did.distances.argmin())
            nearest = {"between": shapes.described(pair), "distance": float(did.distances[pair])}
        return {
            "seconds": float(self.times[-1]),
            "rows": len(self.times),
            "joints": joints,
            "tool_speed": did.tool_speed,
            "max_tool_speed": limits.tool_speed,
            "table_height": _finite(shapes.table),
            "clearance": shapes.clearance,
            "nearest": nearest,
            "parameters": [asdict(one) for one in self.parameters],
            "notes": arm.notes,
        }


@mjcf.silenced()
def design(
    model: Path,
    seconds: float = SECONDS,
    limits: MotionLimits | None = None,
    *,
    earlier: Correction | None = None,
    pd: Gains | None = None,
    rate: float = RATE,
    noise: float = NOISE,
    seed: int = 0,
    progress: Callable[[float], None] = lambda done: None,
) -> DesignedMotion:
    """The motion within some limits that makes the intervals of ``identify`` narrowest.

    What is minimised is the geometric mean of their widths.

    Args:
        model: An MJCF or a URDF of an arm on a fixed base.
        seconds: How long the motion lasts.
        limits: By default modest ones.
        earlier: A correction of this model. The motion is designed for the corrected arm, and
            for what its recording left unknown.
        pd: The gains of the loops that drive the model's motors. By default those of ``earlier``.
        rate: Rows in a second, of the table and of the recording that is expected.
        noise: The rms in rad by which the recording is expected to be off the best model.
        seed: The same seed gives the same motion.
        progress: Is called now and then with the fraction of the work that is done.

    Raises:
        InputError: An argument is out of range, or no motion of this model can be made safe.
    """
    for flag, value, least, most in (
        ("--seconds", seconds, 3, 120),
        ("--rate", rate, 25, 500),
        ("--noise", noise, 1e-6, 0.1),
    ):
        if not least <= value <= most:
            raise InputError(f"{flag} must be from {least:g} to {most:g}, and not {value:g}")
    limits, arm = limits or MotionLimits(), _arm(model, pd, earlier)
    shapes = ArmShapes(arm, limits.table, limits.clearance)
    bounds, times = envelope(arm, shapes, limits), np.arange(round(seconds * rate) + 1) / rate
    allowed = bounds
    if rehearsal.rings(arm, bounds.start):
        bounds = bounds._replace(speed=_RINGING * bounds.speed)
    still = rehearsal.rehearse(arm, shapes, np.tile(bounds.start, (3, 1)), 1 / rate)
    _refuse(arm, shapes, bounds, still, "even at rest at its start")
    knowledge = Knowledge(arm, noise, len(times), earlier)
    surrogate = Surrogate(
        arm, shapes, bounds, knowledge, rehearsal.doubts(arm, bounds.start), times[-1]
    )
    search, ones = MotionSearch(surrogate, bounds, times[-1], seed), np.ones(len(arm.names))
    inset = 0.01 * np.outer([1, 1], bounds.upper - bounds.lower)
    aims = Aims(inset, 0.95 * ones, 0.8 * ones, 0.93, np.full(len(shapes.required), _ROOM))
    progress(0.1)
    search.improve(aims, *_SEARCH)
    for attempt in range(_MENDINGS + _SHRINKINGS):
        progress(min(0.5 + 0.05 * attempt, 0.7))
        search.shrink(_fitting(search.commands(times), 1 / rate, bounds))
        commands = search.commands(times)
        did = rehearsal.rehearse(arm, shapes, commands, 1 / rate)
        if not any(rehearsal.breaches(arm, shapes, bounds, did)):
            break
        if attempt < _MENDINGS:
            _tighten(aims, shapes, bounds, did)
            search.improve(aims, *_MENDING)
        else:
            search.shrink(_SHRUNK)
    _refuse(arm, shapes, bounds, did, "even in a small motion")
    predicted = knowledge.predicted(commands, 1 / rate)
    return DesignedMotion(arm, shapes, allowed, times, commands, did, predicted)


def _arm(model: Path, pd: Gains | None, earlier: Correction | None) -> ServoedArm:
    if not earlier:
        return ServoedArm(model, pd)
    logged = {n: (one.kp, one.kd or 0.0) for n, one in earlier.joints.items() if one.kp is not None}
    if other := sorted(earlier.simulator.joints.keys() ^ open_model(model, "mujoco").joints.keys()):
        raise InputError(
            f"the correction is not of {model.name}: only one of them has {listed(other)}"
        )
    return ServoedArm(model, pd or logged or None, earlier.values)


def _refuse(arm: ServoedArm, shapes: ArmShapes, limits: Envelope, did: Extremes, when: str) -> None:
    if problem := next(rehearsal.breaches(arm, shapes, limits, did), None):
        raise InputError(
            f"no safe motion of {arm.name} was found: {when}, on the model or on a somewhat softer "
            f"or heavier arm, {problem}"
        )


def _fitting(commands: Floats, period: float, limits: Envelope) -> Floats:
    """The factor of at most 1 on each joint's motion, with which its commands keep their limits."""
    speed, acceleration = (np.abs(np.diff(commands, k, 0)).max(axis=0) / period**k for k in (1, 2))
    used = np.maximum(speed / limits.speed, acceleration / limits.acceleration)
    for end in (limits.lower, limits.upper):
        used = np.maximum(used, ((commands - limits.start) / (end - limits.start)).max(axis=0))
    return np.asarray(np.minimum(0.999 / used.clip(1e-9), 1))


def _tighten(aims: Aims, shapes: ArmShapes, limits: Envelope, did: Extremes) -> None:
    """Lowers each aim by as much as the rehearsal passed its limit, or nearly did."""
    aims.speed *= np.minimum(_SPARE * limits.speed / did.speed.clip(1e-9), 1)
    aims.effort *= np.minimum(_SPARE * limits.effort / did.effort.clip(1e-9), 1)
    aims.tool_speed *= min(_SPARE * limits.tool_speed / max(did.tool_speed, 1e-9), 1)
    aims.clearance += np.clip(1.15 - did.distances / shapes.required, 0, 1)
    beyond = np.array([limits.least - did.reached[0], did.reached[1] - limits.most])
    width = limits.upper - limits.lower
    aims.inset = np.minimum(aims.inset + (beyond + 0.01 * width).clip(0), 0.45 * width)


def _finite(value: float) -> float | None:
    return float(value) + 0.0 if np.isfinite(value) else None  # and never minus zero
