"""How far a rollout is from its recording: as errors to read, and as residuals to minimise."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.engines.simulator import Episode, Rollout, Simulator

Error = dict[str, float]  # those that apply of position, sliding (m), rotation and joints (rad)

# The errors that a diverged rollout is given, and at which any other is capped.
_DIVERGED = {"position": 10.0, "rotation": math.pi, "joints": math.pi}
_ROTATION_WEIGHT = 0.5  # of a body's radian in a residual, beside a joint's
_USUAL_SWING = 0.3  # rad, rms, which a prismatic joint's motion counts as
_SHORTEST, _LONGEST = 0.02, 1.0  # m that may count as a radian of such a joint


class Deviation(NamedTuple):
    """How far one body or joint is off in one episode, in each frame that was recorded.

    ``measure`` is one of an ``Error``'s keys, and ``sizes`` are in its unit.
    """

    part: str
    measure: str
    sizes: Floats


def deviations(
    episode: Episode, rollout: Rollout | None, sliding: Collection[str] = ()
) -> list[Deviation]:
    """Compares an episode's recording with its rollout, which is None if it diverged.

    The joints that are ``sliding`` have a measure of their own, since theirs is in metres.
    """
    return [
        Deviation(
            part,
            "sliding" if measure == "joints" and part in sliding else measure,
            np.linalg.norm(rows, axis=1),
        )
        for part, measure, rows in _differences(episode, rollout)
    ]


def error(trials: Iterable[Sequence[Deviation]]) -> Error:
    """Sums up the deviations of some trials.

    For bodies it is the mean over each trial's frames, and then over the trials. For joints it is
    the root mean square over all frames. Where all joints slide, ``joints`` repeats ``sliding``.
    """
    sizes: dict[str, list[Floats]] = {measure: [] for measure in (*_DIVERGED, "sliding")}
    for trial in trials:
        for measure in {one.measure for one in trial}:
            sizes[measure].append(np.concatenate([d.sizes for d in trial if d.measure == measure]))
    sizes["joints"] = sizes["joints"] or sizes["sliding"]
    return {
        measure: math.sqrt(np.mean(np.concatenate(found) ** 2))
        if measure in ("joints", "sliding")
        else float(np.mean([one.mean() for one in found]))
        for measure, found in sizes.items()
        if found
    }


def distinct(errors: Error) -> Error:
    """The errors to print: without ``joints`` if it only repeats ``sliding``, and is no angle."""
    repeated = errors.get("joints") == errors.get("sliding")
    return {key: value for key, value in errors.items() if key != "joints" or not repeated}


def length_of_radian(travel: Floats | float) -> Floats:
    """The metres that count as a radian, for prismatic joints whose positions have this rms."""
    return np.asarray(np.clip(travel / _USUAL_SWING, _SHORTEST, _LONGEST))


def length_scales(model: Simulator, episodes: Sequence[Episode]) -> dict[str, float]:
    """The metres that count as a radian in a residual, for each body and prismatic joint.

    A body's is its radius of gyration, and a standing base's its height. A joint's is such that it
    weighs as a revolute one does.
    """
    lengths = {name: body.radius for name, body in model.bodies.items()}
    if base := model.standing:
        lengths[base] = float(np.median([one.bodies[base].position[2] for one in episodes]))
    for name in (name for name, joint in model.joints.items() if joint.sliding):
        logs = [one.recorded.joints[name] for one in episodes if name in one.joints]
        travel = max((np.nanstd(log) for log in logs if np.isfinite(log).any()), default=0.0)
        lengths[name] = float(length_of_radian(float(travel)))
    return lengths


def residual(
    episodes: Sequence[Episode], rollouts: Sequence[Rollout | None], lengths: Mapping[str, float]
) -> Floats:
    """One trial's residual vector: simulated minus recorded, for all its frames.

    It is scaled so that its norm is a root mean square, and a long trial weighs as a short one
    does. ``lengths`` has the metres that count as a radian, for each body and prismatic joint.
    """
    pieces = [
        rows.ravel() * (_ROTATION_WEIGHT if measure == "rotation" else 1 / lengths.get(part, 1.0))
        for episode, rollout in zip(episodes, rollouts, strict=True)
        for part, measure, rows in _differences(episode, rollout)
    ]
    return np.concatenate(pieces) / math.sqrt(sum(len(episode.times) for episode in episodes))


def _differences(episode: Episode, rollout: Rollout | None) -> Iterable[tuple[str, str, Floats]]:
    for part, measure, rows in _signed(episode.recorded, rollout or episode.recorded):
        if rows.size:
            worst = _DIVERGED[measure]
            if rollout:
                yield part, measure, rows.clip(-worst, worst)
            else:
                yield part, measure, np.full(rows.shape, worst / math.sqrt(rows.shape[1]))


def _signed(recorded: Rollout, rollout: Rollout) -> Iterable[tuple[str, str, Floats]]:
    for name, real in recorded.bodies.items():
        simulated, axes = rollout.bodies[name], 2 if math.isnan(real[0, 2]) else 3
        yield name, "position", simulated[:, :axes] - real[:, :axes]
        if not math.isnan(real[0, 3]):
            yield name, "rotation", _rotation_vectors(real[:, 3:], simulated[:, 3:])
    for name, real in recorded.joints.items():
        yield name, "joints", (rollout.joints[name] - real)[~np.isnan(real), None]


def _rotation_vectors(start: Floats, end: Floats) -> Floats:
    """The rotation vectors between quaternions, which need not be of unit length."""
    (x, y, z, w), (a, b, c, d) = start.T, end.T
    axes = np.array(
        [
            w * a - x * d - y * c + z * b,
            w * b - y * d - z * a + x * c,
            w * c - z * d - x * b + y * a,
        ]
    )
    cosine, sine = (start * end).sum(axis=1), np.sqrt((axes * axes).sum(axis=0))
    angles = np.copysign(2 * np.arctan2(sine, np.abs(cosine)), cosine)
    return np.asarray((axes * angles / np.maximum(sine, 1e-12)).T)
