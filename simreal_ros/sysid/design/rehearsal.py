"""Plays a table of commands in full physics, and measures how near it comes to each limit.

The model is wrong, or it would not need identifying. So the table is played on arms that are
softer, stiffer and heavier than it too. Commands change linearly from row to row. The poses
in which a stop in mid-motion would end must be clear as well.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.engines.parameters import DELAY, Values
from simreal_ros.engines.simulator import interpolated
from simreal_ros.sysid.design.arm import ServoedArm
from simreal_ros.sysid.design.envelope import COASTING, Envelope
from simreal_ros.sysid.design.shapes import ArmShapes

_LOSSES = ("velocity_gain", "damping", "dry_friction")
# Factors on each kind of parameter.
_DOUBTS: Sequence[Mapping[str, float]] = (
    {"gain": 0.5, "gear": 0.8, "mass": 1.5, **dict.fromkeys(_LOSSES, 0.5)},
    {"gain": 0.7, "armature": 2.0, **dict.fromkeys(_LOSSES, 0.5)},
    {"gain": 1.5, "gear": 1.2, "armature": 0.7, **dict.fromkeys(_LOSSES, 0.5)},
    {"mass": 1.5, "armature": 2.0, "damping": 2.0, "dry_friction": 2.0},
)
_RINGS = 0.25  # the damping ratio below which a joint does
_RETUNED = np.geomspace(0.4, 2.0, 16).tolist()
_SETTLING = 0.5  # s that are played after the last row
_CHECKED = 0.02  # s between the poses whose clearance is checked
_SEEN = 2.0  # times its clearance, up to which a distance is measured


@dataclass(frozen=True)
class Extremes:
    """The worst that a motion did, on any of the arms and in its commands. Units are SI.

    Attributes:
        commanded: The least and the greatest command of each joint, as two rows.
        reached: The same for its positions.
        speed: Each joint's greatest.
        acceleration: That of its commands.
        effort: The most that its drive was asked for.
        tool_speed: The greatest of any tip.
        distances: For each pair of shapes its least distance, or infinity if that was ample.
    """

    commanded: Floats
    reached: Floats
    speed: Floats
    acceleration: Floats
    effort: Floats
    tool_speed: float
    distances: Floats


def rings(arm: ServoedArm, start: Floats) -> bool:
    """Whether any joint is lightly damped in this pose."""
    dynamics = arm.dynamics()
    terms, inertias = dynamics.terms, np.diag(dynamics.at(start[None])[0][0])
    critical = 2 * np.sqrt(terms.gain * inertias)
    return bool((terms.velocity_gain + terms.damping < _RINGS * critical).any())


def doubts(arm: ServoedArm, start: Floats) -> list[Values]:
    """The values of the other arms on which a motion from this pose must be safe.

    An arm that rings has narrow resonances, which a motion could miss on a few arms and hit on the
    real one. So it is also tried with gains that lie close together.
    """
    each = list(_DOUBTS)
    if rings(arm, start):
        each += [{"gain": k, "armature": k**-0.3, **dict.fromkeys(_LOSSES, 0.5)} for k in _RETUNED]
    return [
        {one.name: factors.get(one.kind, 1.0) * arm.likely[one.name] for one in arm.parameters}
        for factors in each
    ]


def rehearse(arm: ServoedArm, shapes: ArmShapes, commands: Floats, period: float) -> Extremes:
    """Plays commands that are ``period`` seconds apart, on the model and on its ``doubts``.

    Raises:
        InputError: A simulation diverges.
    """
    sent, stride = np.arange(len(commands), dtype=float) * period, max(int(_CHECKED / period), 1)
    speeds, efforts = [np.diff(commands, axis=0) / period], []
    paths, reached = [(arm.qpos(commands[::stride]), stride * period)], []
    for values in ({}, *doubts(arm, commands[0])):
        dynamics = arm.dynamics(values)
        step, terms, start = dynamics.step, dynamics.terms, dynamics.sagged(commands[0])
        times, stride = np.arange(0, sent[-1] + _SETTLING, step), max(int(_CHECKED / step), 1)
        targets = interpolated(times, sent, commands)
        if (qpos := arm.follow({**values, DELAY: 0.0}, start, targets, step, times)) is None:
            raise InputError(
                f"the simulation of {arm.name} diverges, so no motion can be checked in it: "
                'shorten its time step, or give it integrator="implicitfast"'
            )
        positions = arm.positions(qpos)
        speed = np.diff(positions, axis=0, prepend=positions[:1]) / step
        effort = terms.gain * (targets - positions) - terms.velocity_gain * speed
        if dynamics.at(start[None])[2].any():
            effort += interpolated(times, times[::stride], dynamics.at(positions[::stride])[2])
        reached.append(positions)
        speeds.append(speed)
        efforts.append(effort)
        paths.append((qpos[::stride], stride * step))
    distances, tool_speed = np.full(len(shapes.required), np.inf), 0.0
    stops = (commands[1:] + COASTING * speeds[0]).clip(commands.min(axis=0), commands.max(axis=0))
    for gap in shapes.gaps(np.vstack([arm.qpos(stops), *(qpos for qpos, _ in paths)]), _SEEN):
        distances[gap.pair] = min(distances[gap.pair], gap.distance)
    for qpos, apart in paths:
        moves = np.linalg.norm(np.diff(shapes.tip_positions(qpos), axis=0), axis=2)
        tool_speed = max(tool_speed, float(moves.max()) / apart)
    ends = (
        np.array([rows.min(axis=0), rows.max(axis=0)]) for rows in (commands, np.vstack(reached))
    )
    rates = np.vstack(speeds), np.diff(commands, 2, axis=0) / period**2, np.vstack(efforts)
    speed, acceleration, effort = (np.abs(rows).max(axis=0) for rows in rates)
    return Extremes(next(ends), next(ends), speed, acceleration, effort, tool_speed, distances)


def breaches(arm: ServoedArm, shapes: ArmShapes, limits: Envelope, did: Extremes) -> Iterator[str]:
    """Each limit that was broken, in words, with the options that bear on it.

    Efforts come first, since an arm that is too weak goes on to break the others.
    """
    for k in np.flatnonzero(did.effort > limits.effort).tolist():
        unit = "N" if arm.sliding[k] else "N m"
        yield (
            f"'{arm.names[k]}' needs more than the {limits.effort[k]:.3g} {unit} that it may use "
            "(--max-effort, --start)"
        )
    for pair in np.flatnonzero(did.distances < shapes.required).tolist():
        distance, least = 100 * did.distances[pair], 100 * shapes.required[pair]
        how = f"are {distance:.3g} cm apart" if distance > 0 else "meet"
        yield (
            f"{shapes.described(pair)} {how}, and must keep {least:.3g} cm apart "
            "(--start, --table, --clearance)"
        )
    outside = (did.commanded[0] < limits.lower - 1e-6) | (did.commanded[1] > limits.upper + 1e-6)
    outside |= (did.reached[0] < limits.least) | (did.reached[1] > limits.most)
    for k, (name, unit) in enumerate(zip(arm.names, arm.units, strict=True)):
        if outside[k]:
            yield f"'{name}' comes too near a limit of its position (--start)"
        if did.speed[k] > limits.speed[k]:
            yield f"'{name}' moves at {did.speed[k]:.3g} {unit}/s (--max-speed)"
        if did.acceleration[k] > limits.acceleration[k]:
            yield f"'{name}' speeds up by {did.acceleration[k]:.3g} {unit}/s² (--max-acceleration)"
    if did.tool_speed > limits.tool_speed:
        yield f"the tool moves at {did.tool_speed:.3g} m/s (--max-tool-speed)"
