"""Brings a recorded body into the model's world: which way is up, and how high its table is.

The engine is asked. The body is dropped where the recording has it at rest, and must come to lie
as it did.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import PoseSeries, Trial
from simreal_ros.data.smoothness import noise
from simreal_ros.engines.simulator import BodyState, Episode, Rollout, Simulator
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.worlds import own_model

_UP = {"z": (0, 0, 0, 1), "y": (1, 0, 0, 1), "x": (0, -1, 0, 1)}  # quaternions that stand it up
_DROPS = 6
_FALL = np.array([0.0, 1.1, 1.2])  # s
_AT_REST = 0.1  # m/s


class FrameAlignment(NamedTuple):
    """``turn`` applies first, to the world's axes and, if ``own_axes``, to the body's as well."""

    turn: Floats
    shift: Floats
    own_axes: bool = False

    def of(self, poses: PoseSeries) -> PoseSeries:
        from scipy.spatial.transform import Rotation  # slow to import

        turn, orientations = Rotation.from_quat(self.turn), poses.orientations
        if orientations is not None:
            turned = turn * Rotation.from_quat(orientations)
            orientations = (turned * turn.inv() if self.own_axes else turned).as_quat()
        return PoseSeries(
            poses.times, turn.apply(np.array(poses.positions)) + self.shift, orientations
        )


def from_lane(trials: Sequence[Trial], model: Simulator, body: str, rig: Rig) -> list[Trial]:
    """A run's poses are in the lane's frame, which lies in a model as it does for ``--model``."""
    from scipy.spatial.transform import Rotation

    place, frame = model.bodies[body].position, np.eye(4)
    if any(trial.joints for trial in trials):
        frame = own_model.beside_arm(rig, place)
    else:
        frame[:2, 3] = place[:2]
    placement = FrameAlignment(Rotation.from_matrix(frame[:3, :3]).as_quat(), frame[:3, 3])
    return [
        _with(trial, body, placement.of(trial.bodies[body])) if body in trial.bodies else trial
        for trial in trials
    ]


def placed(trials: Sequence[Trial], model: Simulator, body: str, notes: list[str]) -> list[Trial]:
    """Afterwards, each of the body's poses has a height and an orientation."""
    tracks = {index: one.bodies[body] for index, one in enumerate(trials) if body in one.bodies}
    if any(poses.positions.shape[1] < 3 for poses in tracks.values()):
        tracks = _laid_flat(tracks, model, body)
    elif model.gravity[2] < -0.9 * np.linalg.norm(model.gravity):
        placement = _placement(list(tracks.values()), model, body, notes)
        tracks = {index: placement.of(poses) for index, poses in tracks.items()}
    upright = model.bodies[body].orientation
    return [
        _with(trial, body, _oriented(tracks[index], upright)) if index in tracks else trial
        for index, trial in enumerate(trials)
    ]


def _with(trial: Trial, body: str, poses: PoseSeries) -> Trial:
    return replace(trial, bodies=trial.bodies | {body: poses})


def _oriented(poses: PoseSeries, upright: Floats) -> PoseSeries:
    if poses.orientations is not None:
        return poses
    return replace(poses, orientations=np.tile(upright, (len(poses.times), 1)))


def _laid_flat(tracks: dict[int, PoseSeries], model: Simulator, body: str) -> dict[int, PoseSeries]:
    place = np.median([poses.positions[0, :2] for poses in tracks.values()], axis=0)
    (height,) = _heights(model, body, [(place, model.bodies[body].orientation)])
    if np.isnan(height):
        raise _unsupported(body, place)
    return {
        index: replace(one, positions=np.c_[one.positions[:, :2], np.full(len(one.times), height)])
        for index, one in tracks.items()
    }


def _placement(
    tracks: list[PoseSeries], model: Simulator, body: str, notes: list[str]
) -> FrameAlignment:
    unmoved = FrameAlignment(np.array(_UP["z"], float), np.zeros(3))
    rests = [rest for poses in tracks for rest in _rests(poses)]
    rests = rests[:: len(rests) // _DROPS + 1]
    allowed, supported = max(0.005, 0.12 * model.bodies[body].radius), False
    for axis, turn in _UP.items() if rests else ():
        turned = FrameAlignment(np.array(turn, float), np.zeros(3), own_axes=True)
        lying = [_oriented(turned.of(rest), model.bodies[body].orientation) for rest in rests]
        drops = [(one.positions[0, :2], np.array(one.orientations)[0]) for one in lying]
        gaps = _heights(model, body, drops) - [one.positions[0, 2] for one in lying]
        if np.isnan(gaps).mean() > 0.5:
            continue
        gap, supported = float(np.nanmedian(gaps)), True
        if np.mean(np.abs(gaps - gap) < allowed) > 0.6:
            notes += [f"the recording's {axis} axis is taken to point up"] * (axis != "z")
            if abs(gap) < allowed:
                return turned
            notes.append(
                f"'{body}' rests {abs(gap) * 1000:.0f} mm {'higher' if gap > 0 else 'lower'} in "
                "the model than in the recording, so the recording was moved by that"
            )
            return turned._replace(shift=np.array([0, 0, gap]))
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
    times, places = poses.times, poses.positions
    allowed = 5 * noise(places)
    ends = np.searchsorted(times, np.arange(times[-1], times[0] + 1, -2.0)).tolist()
    rests = []
    for end in {len(times) - 1, *ends}:
        near = slice(min(np.searchsorted(times, times[end] - 0.04), max(end - 2, 0)), end + 1)
        if np.ptp(places[near], axis=0).max() <= allowed + _AT_REST * np.ptp(times[near]):
            turned = None if poses.orientations is None else poses.orientations[[end]]
            rests.append(PoseSeries(times[[end]], places[near].mean(axis=0, keepdims=True), turned))
    return rests


def _heights(model: Simulator, body: str, drops: list[tuple[Floats, Floats]]) -> Floats:
    """Where the body comes to lie, from each x, y and orientation. NaN where it falls on."""
    stated, still = model.bodies[body], np.zeros(3)
    above = stated.position[2] + 2 * stated.radius
    states = [BodyState(np.r_[place[:2], above], turn, still, still) for place, turn in drops]
    tracks = model.rollout({}, [Episode(0, _FALL, {body: one}, {}, Rollout()) for one in states])
    if not any(tracks):  # the replay itself will show that it diverges
        return np.full(len(drops), stated.position[2])
    heights = np.array([one.bodies[body][1:, 2] if one else [np.nan] * 2 for one in tracks])
    return np.where(heights[:, 0] - heights[:, 1] < 0.3, heights.min(axis=1), np.nan)


def _unsupported(body: str, place: Floats) -> InputError:
    return InputError(
        f"the model has nothing under '{body}' at x, y = {place[0]:.3g}, {place[1]:.3g}, where it "
        "was recorded lying. Give it a floor there, or record in the model's frame, in metres"
    )
