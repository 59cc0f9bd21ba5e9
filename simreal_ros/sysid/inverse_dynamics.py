"""A recording as linear equations: each effort is a sum of known terms times unknown values.

Motions and efforts go through one low-pass filter, which keeps a linear relation as it is. The
floor's forces on a standing robot are not known, so each frame's equations are weighted to ignore
whatever those forces could explain (generalised least squares). What is left are the swinging legs,
and the balance between the standing legs' efforts and the base's acceleration.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.optimize import nnls
from scipy.spatial.transform import Rotation

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.engines.rigid_body import LinearDrive, LinkMotion, RigidBodyTree
from simreal_ros.engines.simulator import Episode, Simulator
from simreal_ros.sysid.problem import Trials

# Of each joint: its effort, and what its armature, damping, dry friction and the friction that
# grows with its load are multiplied by.
JOINT_TERMS = ("drive", "armature", "damping", "dry_friction", "load_friction")

_STEP = 0.005  # s between the filtered samples
_BLUR, _BLUR_STANDING = 0.02, 0.008  # s, the least standard deviation of the filter's kernel
_DELAYS = np.arange(0, 0.1501, _STEP)  # s that are tried
_MOST_ROWS, _FEWEST_FRAMES = 60_000, 50
_SLOW = 0.1  # of its usual speed, below which a joint's friction has no known direction
_STUCK, _UNKNOWN = 10.0, 1e8  # factors on an equation's variance
_NEAR = 0.07  # of the base's height: a sole that is no further above the lowest may bear a force
_FEWEST_TRIALS, _BLOCKS = 8, 12  # with fewer trials, so many stretches count as independent
_SAMPLES_PER_SECOND = 5.0  # that count as independent, in each equation


@dataclass(frozen=True)
class Equations:
    """The weighted equations, reduced to the Gram matrix of their terms for each trial or block.

    The terms are the ``JOINT_TERMS`` of each of the tree's joints, kind by kind, then the efforts
    that the links take as the model has them, and then ten terms for each of ``links``.

    Attributes:
        grams: A matrix for each part of the recording that errs independently of the others.
        links: The indices of the links whose inertia may change.
        delay: The seconds from a command to its effect that fit best.
        loads: The mean size of each joint's load.
        known: The joints whose effort is known, and which move.
        samples: About how many independent equations there are.
    """

    grams: Floats
    links: Sequence[int]
    delay: float
    loads: Floats
    known: Flags
    samples: float


class _Samples(NamedTuple):
    """Filtered samples, with a column for each joint. ``efforts`` has those for each delay."""

    trials: Floats
    positions: Floats
    velocities: Floats
    accelerations: Floats
    directions: Floats
    bases: Floats  # a pose, and the three rates of ``BaseMotion`` and the angular acceleration
    near: Flags  # the spheres of the surface that may bear a force
    efforts: Floats


def equations(
    model: Simulator,
    trials: Trials,
    links: Sequence[int],
    offsets: Mapping[str, float],
    measured: bool,
) -> Equations | None:
    """The equations of some trials, or None if too little of them has all the tree's joints.

    Args:
        model: It has a ``tree``.
        trials: With whole episodes, not windows.
        links: As in the result.
        offsets: The encoders', by joint.
        measured: Whether to take the efforts as logged, and not as the commands imply.
    """
    tree = model.tree
    assert tree
    seconds = sum(one.duration for trial in trials.values() for one in trial)
    stride = max(int(seconds / _STEP * tree.size / _MOST_ROWS) + 1, 2)
    parts = [
        part
        for number, trial in enumerate(trials.values())
        for one in trial
        if (part := _filtered(tree, one, number, stride, offsets, measured))
    ]
    if sum(len(part.trials) for part in parts) < _FEWEST_FRAMES:
        return None
    frames = _Samples._make(np.concatenate(rows) for rows in zip(*parts, strict=True))
    count, first = len(frames.trials), 6 * tree.free
    motions = tree.motion(_base(tree, frames.bases, model.gravity), *frames[1:4])
    rigid = tree.efforts(motions)
    for column, joint in enumerate(tree.joints):
        rigid[:, first + column] += joint.stiffness * (frames.positions[:, column] - joint.rest)
    bodies = np.concatenate([rigid[:, :, None], *(tree.regressor(motions, k) for k in links)], 2)
    unknown, efforts = np.isnan(frames.efforts[:, 0]), np.nan_to_num(frames.efforts)
    doubts = np.ones((count, tree.size))
    doubts[:, first:] = np.where(
        unknown, _UNKNOWN, 1 + _STUCK * (1 - np.abs(frames.directions)) ** 2
    )
    contacts, variances = _contacts(tree, motions, frames.near), _first_variances(tree, frames)
    terms = [frames.accelerations, frames.velocities, frames.directions]
    weights = _weights(variances * doubts, contacts)
    delay, effort, errors = _best_delay(weights, bodies, terms, efforts)
    # Again, with each equation weighted by its own error, and little weight on a frame far off.
    inverse = np.einsum("nji,nji->ni", weights, weights)
    pulls = np.einsum("nji,nj->ni", weights, errors)
    shares = (doubts * pulls**2).sum(axis=0) / (doubts * inverse).sum(axis=0)
    shares /= np.median(shares[first:]) + 1e-30
    weights = _weights(variances * shares.clip(1e-3, 1e3) * doubts, contacts)
    sizes = (errors**2).sum(axis=1)
    weights /= np.sqrt(1 + sizes / (5 * np.median(sizes) + 1e-30))[:, None, None]
    delay, effort, _ = _best_delay(weights, bodies, terms, efforts)
    # An effort that is mostly friction would explain itself. But only it shows a floor's load.
    loads = np.abs(effort if tree.free else rigid)
    terms = [effort, *terms, frames.directions * loads]
    rows = np.concatenate(
        [*(weights[:, :, first:] * t[:, None] for t in terms), weights @ bodies], 2
    )
    blocks = frames.trials if len(trials) >= _FEWEST_TRIALS else np.arange(count) * _BLOCKS // count
    stacks = (rows[blocks == block].reshape(-1, rows.shape[2]) for block in np.unique(blocks))
    known = ~unknown.all(axis=0) & (np.abs(frames.directions).mean(axis=0) > 0.1)
    samples = _SAMPLES_PER_SECOND * count * stride * _STEP * max(known.sum(), 1)
    grams = np.array([stack.T @ stack for stack in stacks])
    return Equations(grams, links, delay, loads.mean(axis=0), known, float(samples))


def _filtered(
    tree: RigidBodyTree,
    episode: Episode,
    trial: int,
    stride: int,
    offsets: Mapping[str, float],
    measured: bool,
) -> _Samples | None:
    logs = [episode.recorded.joints.get(joint.name, np.full(1, np.nan)) for joint in tree.joints]
    period = float(np.median(np.diff(episode.times)))
    blur = max(_BLUR_STANDING if tree.free else _BLUR, 0.6 * period) / _STEP
    edge, count = round(3 * blur) + 2, int(episode.duration / _STEP) + 1
    if count < 2 * edge + 10 or any(np.isnan(log[:-2]).any() or len(log) < 3 for log in logs):
        return None
    grid, kept = np.arange(count) * _STEP, np.arange(edge, count - edge, stride)

    def even(rows: Floats) -> Floats:
        known = np.isfinite(rows).all(axis=1)
        return np.asarray(CubicSpline(episode.times[known], rows[known])(grid))

    def smooth(rows: Floats) -> Floats:
        return np.asarray(gaussian_filter1d(rows, blur, axis=0, mode="nearest"))

    def rate(rows: Floats) -> Floats:
        return np.asarray(np.gradient(rows, _STEP, axis=0))

    raw = even(np.column_stack(logs))
    positions = smooth(raw)
    velocities = rate(positions)
    slow = _SLOW * np.sqrt(np.mean(velocities**2, axis=0)) + 0.01
    directions = smooth(np.tanh(rate(gaussian_filter1d(raw, blur / 2, axis=0)) / slow))
    efforts = np.full((len(kept), len(_DELAYS), len(logs)), np.nan)
    for column, joint in enumerate(tree.joints):
        state, drive = episode.joints[joint.name], joint.drive
        if measured and joint.name in episode.sensed.efforts:
            logged = episode.sensed.efforts[joint.name][:, None]
            efforts[:, :, column] = smooth(even(logged))[kept]
        elif drive == LinearDrive():
            efforts[:, :, column] = 0
        elif drive and state.command and not measured:
            kp, kd = np.multiply(state.loop[:2], drive.gain) if state.loop else (drive.kp, drive.kd)
            sent = smooth(state.demand(_STEP, count + len(_DELAYS), _DELAYS[-1] + _STEP / 2))
            sent = drive.gain * sent[kept[:, None] + np.arange(len(_DELAYS))[::-1]]
            feedback = kp * positions[kept, column] + kd * velocities[kept, column]
            efforts[:, :, column] = (sent - feedback[:, None]).clip(-drive.limit, drive.limit)
    positions = positions + [offsets.get(joint.name, 0.0) for joint in tree.joints]
    bases, near = np.zeros((count, 0)), np.zeros((count, 0), bool)
    if motion := episode.sensed.base:
        poses = episode.recorded.bodies[tree.links[0].name]
        bases = smooth(even(np.column_stack([poses, *motion[:3]])))
        bases = np.c_[bases, rate(bases[:, 10:13])]
        links = tree.motion(_base(tree, bases, np.zeros(3)), positions, velocities, 0 * velocities)
        heights = tree.soles(links)[0][:, :, 2]
        lowest = heights.min(axis=1, keepdims=True)
        near = heights < lowest - _NEAR * np.median(lowest)
        near = maximum_filter1d(near, 2 * round(2 * blur) + 1, axis=0)
    columns = positions, velocities, rate(velocities), directions, bases, near
    return _Samples._make([np.full(len(kept), trial), *(rows[kept] for rows in columns), efforts])


def _base(tree: RigidBodyTree, bases: Floats, gravity: Floats) -> LinkMotion:
    """The base's motion. It is kept at the origin, since no effort depends on where it is."""
    still = LinkMotion.at_rest(tree.links[0].rotation, gravity, len(bases))
    if not tree.free:
        return still
    turn = Rotation.from_quat(bases[:, 3:7])
    return still._replace(
        rotation=turn.as_matrix(),
        angular_velocity=turn.apply(bases[:, 10:13]),
        angular_acceleration=turn.apply(bases[:, 16:19]),
        acceleration=bases[:, 13:16] - gravity,
    )


def _contacts(tree: RigidBodyTree, motions: Sequence[LinkMotion], near: Flags) -> Floats:
    """For each frame, the covariance of the efforts that a unit force at each near sole causes."""
    found = np.zeros((len(near), tree.size, tree.size))
    if not near.any():
        return found
    soles = tree.soles(motions)[0]
    for link in np.unique(tree.surface.links[near.any(axis=0)]):
        own = near & (tree.surface.links == link)
        shares = own / own.sum(axis=1, keepdims=True).clip(1)
        middle = np.einsum("np,npi->ni", shares, soles)
        arms = soles - middle[:, None]
        spread = np.einsum("np,npi,npj->nij", shares, arms, arms)
        wrench = np.zeros((len(near), 6, 6))
        wrench[:, :3, :3] = own.any(axis=1)[:, None, None] * np.eye(3)
        wrench[:, 3:, 3:] = np.trace(spread, axis1=1, axis2=2)[:, None, None] * np.eye(3) - spread
        jacobian = tree.jacobian(motions, link, middle)
        found += jacobian.transpose(0, 2, 1) @ wrench @ jacobian
    return found


def _first_variances(tree: RigidBodyTree, frames: _Samples) -> Floats:
    """Relative to a joint's. A fixed arm's joints are as far off as their efforts are large."""
    if tree.free:
        height = np.median(frames.bases[:, 2])
        return np.repeat([(2 / height) ** 2, 4.0, 1.0], [3, 3, len(tree.joints)])
    squares = (np.nan_to_num(frames.efforts[:, 0]) ** 2).mean(axis=0)
    return np.asarray(np.where(squares > 0, squares / (squares.max() + 1e-30), 1).clip(1e-4))


def _weights(variances: Floats, contacts: Floats) -> Floats:
    """For each frame, the matrix that makes its equations' errors independent and of one size."""
    identity = np.eye(variances.shape[1])
    if not contacts.any():
        return np.asarray(identity / np.sqrt(variances)[:, None])
    covariance = identity * variances[:, None] + _UNKNOWN * contacts
    return np.asarray(np.linalg.inv(np.linalg.cholesky(covariance)))


def _best_delay(
    weights: Floats, bodies: Floats, terms: Sequence[Floats], efforts: Floats
) -> tuple[float, Floats, Floats]:
    """The delay at which the terms explain most of the efforts, those efforts, and the errors."""
    joints = weights[:, :, -efforts.shape[2] :]
    rows = np.concatenate([weights @ bodies, *(joints * term[:, None] for term in terms)], axis=2)
    rows = rows.reshape(-1, rows.shape[2])
    targets = (joints @ efforts.transpose(0, 2, 1)).reshape(len(rows), -1)
    gram, products = rows.T @ rows, rows.T @ targets
    sizes = np.sqrt(np.diag(gram)) + 1e-15
    root = np.linalg.cholesky(gram / np.outer(sizes, sizes) + 1e-8 * np.eye(len(gram))).T
    wanted, free = np.linalg.solve(root.T, products / sizes[:, None]), bodies.shape[2]
    # In a motion of one frequency, a negative damping would undo any delay. The links' terms may
    # have either sign, and in the triangular root they drop out with their rows.
    held = np.array(
        [nnls(root[free:, free:], one, maxiter=100 * len(one))[0] for one in wanted[free:].T]
    ).T
    own = np.linalg.solve(root[:free, :free], wanted[:free] - root[:free, free:] @ held)
    factors = np.vstack([own, held]) / sizes[:, None]
    left = 1 - (factors * products).sum(axis=0) / ((targets**2).sum(axis=0) + 1e-30)
    best = int(left.argmin())
    place = float(best)
    if 0 < best < len(left) - 1:
        before, at, after = left[best - 1 : best + 2]
        place += (before - after) / 2 / max(before + after - 2 * at, 1e-30)
    mix = np.maximum(1 - np.abs(np.arange(len(left)) - place), 0)
    errors = (targets @ mix - rows @ (factors @ mix)).reshape(len(weights), -1)
    return place * _STEP, np.einsum("d,ndj->nj", mix, efforts), errors
