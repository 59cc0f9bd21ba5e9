"""Finds a second publisher of the same joints on one topic, which a bag does not tell apart.

joint_state_publisher is the usual one: it sends zeros, other constant values, or a stale copy of
the robot's. Those are left out. Of two publishers that both move, neither is known to be the robot.
"""

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.data.bag.joint_rows import JointRows
from simreal_ros.data.clocks import Samples

_FEWEST = 5  # intrusions that make a publisher
_LEAST_JUMP = 0.006  # rad or m: more than one step of a coarse encoder
_STALEST = 0.5  # s by which a copy may trail its source
_MOST_POSES = 8  # constant poses that are looked for, as a slider leaves them


def robots_own(rows: JointRows, notes: list[str]) -> dict[str, Samples]:
    """Each joint's states without a constant or copying publisher's. ``rows`` loses those too."""
    for names, samples in rows.groups.items():
        samples = samples[np.argsort(_times(samples), kind="stable"), :]
        for find, what in ((_constant, "constant positions"), (_stale, "stale copies")):
            if (found := find(_times(samples), samples.values[:, : len(names)])).any():
                notes.append(_left_out(samples[found, :], what))
                rows.groups[names] = samples = samples[~found, :]
    return {name: _merged(parts, notes) for name, parts in rows.by_joint().items()}


def alternates(samples: Samples) -> bool:
    """Whether a joint's position keeps jumping to another path and back, beyond its noise."""
    times = np.sort(_times(samples))
    values = samples.values[np.argsort(_times(samples), kind="stable"), 0]
    if len(values := np.unwrap(values[np.isfinite(values)])) < 4 * _FEWEST:
        return False
    # At one of these strides, many samples and both their neighbours are of one publisher.
    strided = [np.abs(values[2 * k :] - 2 * values[k:-k] + values[: -2 * k]) for k in range(1, 7)]
    noise = min((np.percentile(one[one > 0], 25) for one in strided if one.any()), default=0.0)
    steps, least = np.diff(values), max(10 * noise, 0.02 * np.ptp(values), _LEAST_JUMP)
    before, into, out, after = steps[:-3], steps[1:-2], steps[2:-1], steps[3:]
    reverses = (into * out < 0) & (np.minimum(np.abs(into), np.abs(out)) > least)
    # A real reversal bends the same way on both sides of its peak.
    sharp = np.minimum((into - before) * np.sign(into), (after - out) * np.sign(into)) > least / 2
    return bool(np.sum(reverses & sharp) >= max(2 * _FEWEST, times[-1] - times[0]))


def _times(samples: Samples) -> Floats:
    """Seconds by the stamps, unless two publishers' clocks make those go back and forth."""
    sound = samples.stamped and np.diff(samples.stamps).min(initial=0) > -0.5e9
    nanoseconds = samples.stamps if sound else samples.arrivals
    return np.asarray((nanoseconds - nanoseconds[0]) * 1e-9)


def _constant(times: Floats, positions: Floats) -> Flags:
    """The rows of poses that keep interrupting a stream which carries on elsewhere."""
    positions = np.nan_to_num(positions)
    poses, labels = np.unique(positions, axis=0, return_inverse=True)
    labels, found = labels.ravel(), np.zeros(len(times), bool)
    returns = np.bincount(labels[np.r_[True, np.diff(labels) != 0]])
    # Where a robot at rest alternates with zeros, it is the zeros that must go.
    for label in np.argsort(-returns * np.where(poses.any(axis=1), 1, 2))[:_MOST_POSES]:
        others = np.flatnonzero((labels != label) & ~found)
        if returns[label] < _FEWEST or len(others) < _FEWEST:
            continue
        steps, strides = np.diff(times[others]), _distances(np.diff(positions[others], axis=0))
        nearby = np.maximum(strides, np.maximum(np.roll(strides, 1), np.roll(strides, -1)))
        away = _distances(positions[others] - poses[label])
        far = np.minimum(away[:-1], away[1:]) > 3 * nearby + _LEAST_JUMP
        interrupted = np.diff(np.cumsum(labels == label)[others]) > 0
        unbroken = steps <= 2.5 * np.percentile(steps, 75)
        if np.sum(interrupted & unbroken & far) >= max(_FEWEST, returns[label] / 10):
            found |= labels == label
    return found


def _stale(times: Floats, positions: Floats) -> Flags:
    """The rows that repeat a recent one, if such rows come between new ones that keep their beat.

    A frame that a driver sends twice takes the place of a new one, so it does not count.
    """
    positions = np.nan_to_num(positions)
    labels = np.unique(positions, axis=0, return_inverse=True)[1].ravel()
    order, repeats = np.argsort(labels, kind="stable"), np.zeros(len(times), bool)
    repeats[order[1:]] = (np.diff(labels[order]) == 0) & (np.diff(times[order]) < _STALEST)
    new = np.flatnonzero(~repeats)
    steps, changes = np.diff(times[new]), np.abs(np.diff(positions[new], axis=0))
    if len(new) < 2 * _FEWEST or not changes.any():
        return np.zeros(len(times), bool)
    moving = changes.max(axis=1) > 4 * changes[changes > 0].min()
    squeezed = (np.diff(new) > 1) & moving & (steps < 1.5 * np.median(steps))
    return np.asarray(repeats & (squeezed.sum() >= max(_FEWEST, np.ptp(times))))


def _merged(parts: list[Samples], notes: list[str]) -> Samples:
    """One joint's states from messages of several sets of joints, without constants and copies."""
    kept: list[Samples] = []
    for part in sorted(parts, key=_rank):
        values = part.values[:, 0]
        rivals = [
            one.values[:, 0]
            for one in kept
            if one.arrivals[0] < part.arrivals[-1] and part.arrivals[0] < one.arrivals[-1]
        ]
        if any(np.isin(values, rival).mean() > 0.9 for rival in rivals):
            notes.append(_left_out(part, "copies"))
        elif rivals and not np.ptp(values) and (np.ptp(rivals[0]) or not values[0]):
            notes.append(_left_out(part, "constant positions"))
        else:
            kept.append(part)
    return Samples.merged(kept)


def _rank(part: Samples) -> tuple[int, bool, int]:
    """A source has more distinct values than its copy, and has each of them sooner."""
    values = part.values[:, 0]
    distinct, first = np.unique(values, return_index=True)
    return -len(distinct), not values.any(), int(part.arrivals[first[len(first) // 2]])


def _distances(differences: Floats) -> Floats:
    """The largest in each row, taking angles that are a full turn apart for equal."""
    return np.asarray(np.abs((differences + np.pi) % (2 * np.pi) - np.pi).max(axis=1))


def _left_out(samples: Samples, what: str) -> str:
    return (
        f"{samples.name} seems to have a second publisher, such as joint_state_publisher: "
        f"its {len(samples)} messages of {what} were left out"
    )
