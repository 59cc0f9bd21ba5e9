"""Aligns a recorded body with the model's world: which axis points up, and how high the floor is.

The engine answers both. The body is dropped where the recording has it at rest, and must come to
lie as it did.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import PoseSeries, Recording, Trial
from simreal_ros.data.smoothness import noise
from simreal_ros.engines.simulator import BodyState, Episode, Rollout, Simulator

_UP = {"z": (0, 0, 0, 1), "y": (1, 0, 0, 1), "x": (0, -1, 0, 1)}  # quaternions that stand it up
_DROPS = 6  # at most
_FALL = np.array([0.0, 1.1, 1.2])  # s after a drop at which the height is read
_AT_REST = 0.1  # m/s


class FrameAlignment(NamedTuple):
    """A rigid transform from a recording's frame to the model's world.

    Attributes:
        rotation: A quaternion (x, y, z, w), which applies first.
        translation: In metres.
        own_axes: Whether the body's own axes are relabelled too, as for y-up motion capture.
    """

    rotation: Floats
    translation: Floats
    own_axes: bool = False

    def apply(self, poses: PoseSeries) -> PoseSeries:
        """The poses in the model's world, without any velocities."""
        from scipy.spatial.transform import Rotation  # slow to import

        rotation, orientations = Rotation.from_quat(self.rotation), poses.orientations
        if orientations is not None:
            rotated = rotation * Rotation.from_quat(orientations)
            orientations = (rotated * rotation.inv() if self.own_axes else rotated).as_quat()
        positions = rotation.apply(np.array(poses.positions)) + self.translation
        return PoseSeries(poses.times, positions, orientations)


def align(trials: Sequence[Trial], model: Simulator, body: str, notes: list[str]) -> list[Trial]:
    """The trials with one body's poses in the model's world, each with a height and an orientation.

    What was not recorded is as the model has it at rest. Assumptions are added to ``notes``.
    Raises an InputError if the model has nothing under the body where it was recorded lying.
    """
    trials = _moved(trials, model, body, notes)
    tracks = {index: one.bodies[body] for index, one in enumerate(trials) if body in one.bodies}
    if any(poses.positions.shape[1] < 3 for poses in tracks.values()):
        tracks = _laid_flat(tracks, model, body)
    upright = model.bodies[body].orientation
    return [
        _with(trial, body, _oriented(tracks[index], upright)) if index in tracks else trial
        for index, trial in enumerate(trials)
    ]


def in_model_frame(recording: Recording, model: Simulator) -> Recording:
    """A matched recording turned and moved as by ``align``, but with nothing filled in.

    Each of several sources may have a frame of its own, so this comes before they are joined.
    """
    trials, notes = recording.trials, list(recording.notes)
    for body in dict.fromkeys(body for trial in trials for body in trial.bodies):
        trials = _moved(trials, model, body, notes)
    return replace(recording, trials=trials, notes=notes)


def _moved(trials: Sequence[Trial], model: Simulator, body: str, notes: list[str]) -> list[Trial]:
    """Poses without a height, and those of a model without downward gravity, stay as they are."""
    tracks = [trial.bodies[body] for trial in trials if body in trial.bodies]
    flat = any(poses.positions.shape[1] < 3 for poses in tracks)
    if flat or model.gravity[2] >= -0.9 * np.linalg.norm(model.gravity):
        return list(trials)
    alignment = _find_alignment(tracks, model, body, notes)
    return [
        _with(one, body, alignment.apply(one.bodies[body])) if body in one.bodies else one
        for one in trials
    ]


def _with(trial: Trial, body: str, poses: PoseSeries) -> Trial:
    return replace(trial, bodies=trial.bodies | {body: poses})


def _oriented(poses: PoseSeries, upright: Floats) -> PoseSeries:
    if poses.orientations is not None:
        return poses
    return replace(poses, orientations=np.tile(upright, (len(poses.times), 1)))


def _laid_flat(tracks: dict[int, PoseSeries], model: Simulator, body: str) -> dict[int, PoseSeries]:
    position = np.median([poses.positions[0, :2] for poses in tracks.values()], axis=0)
    (height,) = _heights(model, body, [(position, model.bodies[body].orientation)])
    if np.isnan(height):
        raise _unsupported(body, position)
    return {
        index: replace(one, positions=np.c_[one.positions[:, :2], np.full(len(one.times), height)])
        for index, one in tracks.items()
    }


def _find_alignment(
    tracks: list[PoseSeries], model: Simulator, body: str, notes: list[str]
) -> FrameAlignment:
    """Tries each axis as up, until the recorded rests are all one offset from the model's."""
    unmoved = FrameAlignment(np.array(_UP["z"], float), np.zeros(3))
    rests = [rest for poses in tracks for rest in _rests(poses)]
    rests = rests[:: len(rests) // _DROPS + 1]
    allowed, supported = max(0.005, 0.12 * model.bodies[body].radius), False
    for axis, rotation in _UP.items() if rests else ():
        upright = FrameAlignment(np.array(rotation, float), np.zeros(3), own_axes=True)
        lying = [_oriented(upright.apply(rest), model.bodies[body].orientation) for rest in rests]
        drops = [(one.positions[0, :2], np.array(one.orientations)[0]) for one in lying]
        gaps = _heights(model, body, drops) - [one.positions[0, 2] for one in lying]
        if np.isnan(gaps).mean() > 0.5:
            continue
        gap, supported = float(np.nanmedian(gaps)), True
        if np.mean(np.abs(gaps - gap) < allowed) > 0.6:
            if axis != "z":
                notes.append(f"the recording's {axis} axis is taken to point up")
            if abs(gap) < allowed:
                return upright
            notes.append(
                f"'{body}' rests {abs(gap) * 1000:.0f} mm {'higher' if gap > 0 else 'lower'} in "
                "the model than in the recording, so the recording was moved by that"
            )
            return upright._replace(translation=np.array([0, 0, gap]))
    if rests and not supported:
        raise _unsupported(body, rests[0].positions[0])
    if rests:
        notes.append(
            f"'{body}' does not rest at the model's heights. Is the recorded frame the body's own, "
            "and are the lengths in metres?"
        )
    return unmoved


def _rests(poses: PoseSeries) -> list[PoseSeries]:
    """Its last pose if it lies still there. Of a long track, also some earlier such poses."""
    times, positions = poses.times, poses.positions
    allowed = 5 * noise(positions)
    ends = np.searchsorted(times, np.arange(times[-1], times[0] + 1, -2.0)).tolist()
    rests = []
    for end in {len(times) - 1, *ends}:
        near = slice(min(np.searchsorted(times, times[end] - 0.04), max(end - 2, 0)), end + 1)
        if np.ptp(positions[near], axis=0).max() <= allowed + _AT_REST * np.ptp(times[near]):
            lying = None if poses.orientations is None else poses.orientations[[end]]
            rests.append(
                PoseSeries(times[[end]], positions[near].mean(axis=0, keepdims=True), lying)
            )
    return rests


def _heights(model: Simulator, body: str, drops: list[tuple[Floats, Floats]]) -> Floats:
    """The height at which the body comes to lie after each drop. NaN if it keeps falling."""
    stated, still = model.bodies[body], np.zeros(3)
    above = stated.position[2] + 2 * stated.radius
    states = [
        BodyState(np.r_[position[:2], above], rotation, still, still)
        for position, rotation in drops
    ]
    tracks = model.rollout({}, [Episode(0, _FALL, {body: one}, {}, Rollout()) for one in states])
    if not any(tracks):  # the rollout itself will show that it diverges
        return np.full(len(drops), stated.position[2])
    heights = np.array([one.bodies[body][1:, 2] if one else [np.nan] * 2 for one in tracks])
    return np.where(heights[:, 0] - heights[:, 1] < 0.3, heights.min(axis=1), np.nan)


def _unsupported(body: str, position: Floats) -> InputError:
    return InputError(
        f"the model has nothing under '{body}' at x, y = {position[0]:.3g}, {position[1]:.3g}, "
        "where it was recorded lying. Give it a floor there, or record in the model's frame, "
        "in metres"
    )
