"""What is fitted or validated: a model, and a recording cut into episodes that it can simulate."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import NotEnoughEvidence
from simreal_ros.data import segmentation
from simreal_ros.data.recording import JointSeries, PoseSeries, Recording, Signal, Trial, TrialId
from simreal_ros.data.segmentation import FEWEST_FRAMES, LONGEST_GAP
from simreal_ros.engines.simulator import (
    Episode,
    JointState,
    Rollout,
    Simulator,
    held,
    interpolated,
)
from simreal_ros.sysid import frame_alignment, initial_state, preprocessing

_FINEST = 0.004  # s between the times that are compared

Trials = dict[TrialId, list[Episode]]


@dataclass(frozen=True)
class Problem:
    """A model, and the recorded trials that it is to reproduce.

    Attributes:
        model: The model in its engine.
        trials: Each trial's episodes. An episode is simulated open loop from one estimated state,
            and a trial is the unit that is held out or counted as independent.
        notes: What was assumed or left out, for the user.
    """

    model: Simulator
    trials: Trials
    notes: list[str]

    @classmethod
    def of(cls, model: Simulator, recording: Recording) -> "Problem":
        """Aligns a recording with the model's world, and cuts it into episodes.

        A log of joints is cut at its gaps, and where a motor's torque is off. Without joints, each
        free motion of a body becomes a trial of its own.

        Args:
            model: The model in its engine.
            recording: Under the model's names, and mended by ``diagnose``. It is not changed.

        Raises:
            InputError: The model has nothing under a body that was recorded lying still.
            NotEnoughEvidence: The recording holds no motion.
        """
        trials, notes = recording.trials, list(recording.notes)
        unknown = _unknown(trials)
        for body in unknown:
            trials = frame_alignment.align(trials, model, body, notes)
        episodes: Trials = {}
        left_out = Counter[str]()
        for trial in trials:
            spans = list(
                _driven(trial, model, left_out) if trial.joints else _free(trial, model, left_out)
            )
            left_out["trials in which nothing moves freely for long enough"] += not spans
            for number, times in enumerate(spans, 1):
                name = (
                    f"{trial.name}/{number}" if len(spans) > 1 and not trial.joints else trial.name
                )
                episodes.setdefault(name, []).append(_episode(trial, name, times, model, unknown))
        notes += [f"left out {what}: {count}" for what, count in left_out.items() if count]
        if not episodes:
            raise NotEnoughEvidence(
                f"the recording holds no motion to simulate: {'; '.join(notes)}"
            )
        return cls(model, episodes, list(dict.fromkeys([*model.notes, *notes])))


def window(episode: Episode, begin: float, end: float) -> Episode:
    """The part of an episode between two times (s), which starts from the state recorded then.

    Only the joints are kept.
    """
    frames = slice(*np.searchsorted(episode.times, [begin, end + 1e-9]))
    zero, recorded = episode.times[frames][0], episode.recorded.joints
    joints = {
        name: JointSeries(Signal(episode.times, recorded[name]), state.command)
        for name, state in episode.joints.items()
    }
    times = episode.times[frames]
    return Episode(
        episode.trial,
        times - zero,
        {},
        {name: _joint_state(joint, times) for name, joint in joints.items()},
        Rollout({}, {name: positions[frames] for name, positions in recorded.items()}),
        episode.began + zero,
    )


def _unknown(trials: Sequence[Trial]) -> dict[str, list[int]]:
    """For each body, the columns of its poses that were not recorded."""
    return {
        name: ([2] if poses.positions.shape[1] < 3 else [])
        + ([3, 4, 5, 6] if poses.orientations is None else [])
        for trial in trials
        for name, poses in trial.bodies.items()
    }


def _free(trial: Trial, model: Simulator, left_out: Counter[str]) -> Iterator[Floats]:
    """The times of each free motion of the body that moves most."""
    tracks = [poses for poses in trial.bodies.values() if len(poses.times) >= FEWEST_FRAMES]
    if tracks:
        lead = max(tracks, key=lambda poses: float(np.ptp(poses.positions, axis=0).max()))
        motions, by_hand = segmentation.free_motions(
            segmentation.without_glitches(lead), model.gravity
        )
        left_out["motions that gather speed as if a hand made them"] += by_hand
        yield from (motion.times for motion in motions)


def _driven(trial: Trial, model: Simulator, left_out: Counter[str]) -> Iterator[Floats]:
    """The times of each stretch without a gap, in which every joint has its torque."""
    joints = list(trial.joints.values())
    if trial.bodies:
        times = next(iter(trial.bodies.values())).times
    else:
        times = max((joint.position.times for joint in joints), key=len)
    times = times[np.unique(np.floor((times - times[0]) / _FINEST + 1e-6), return_index=True)[1]]
    times = times[times >= max(joint.position.times[0] for joint in joints)]
    powered = np.ones(len(times), bool)
    for switch in (
        joint.channels["torque_enable"] for joint in joints if "torque_enable" in joint.channels
    ):
        powered &= held(switch, times) != 0
    left_out["frames with a motor's torque off"] += int((~powered).sum())
    usable, broken = powered, np.diff(times) > LONGEST_GAP
    if not trial.bodies:  # whose contacts could not be taken up again midway
        for what, gaps in preprocessing.gaps(trial, model).items():
            left_out[f"gaps in the {what}"] += len(gaps)
            for since, until in gaps:
                first, last = np.searchsorted(times, since, "right"), np.searchsorted(times, until)
                usable[first:last] = False
                broken[max(first - 1, 0) : last] = True
    cuts = np.flatnonzero(broken | np.diff(usable)) + 1
    for begin, end in itertools.pairwise([0, *cuts, len(times)]):
        if end - begin >= FEWEST_FRAMES and usable[begin]:
            yield times[begin:end]


def _episode(
    trial: Trial, name: TrialId, times: Floats, model: Simulator, unknown: dict[str, list[int]]
) -> Episode:
    tracks = {body: _resampled(poses, times) for body, poses in trial.bodies.items()}
    at_once = len(tracks) > 1 or bool(trial.joints)
    starts = {
        body: initial_state.body_state(one, model.gravity, at_once) for body, one in tracks.items()
    }
    first = max((frame for frame, _ in starts.values()), default=0)
    recorded = Rollout()
    for body, poses in tracks.items():
        recorded.bodies[body] = np.c_[poses.positions, poses.orientations][first:]
        recorded.bodies[body][:, unknown[body]] = np.nan
    times = times[first:]
    for own, joint in trial.joints.items():
        recorded.joints[own] = np.interp(times, *joint.position, right=np.nan)
    return Episode(
        name,
        times - times[0],
        {body: state for body, (_, state) in starts.items()},
        {own: _joint_state(joint, times) for own, joint in trial.joints.items()},
        recorded,
        float(times[0]),
    )


def _resampled(poses: PoseSeries, times: Floats) -> PoseSeries:
    """Interpolates linearly, after giving neighbouring quaternions the same sign."""
    quaternions = np.array(poses.orientations)
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(axis=1) < 0, -1, 1)
    quaternions[1:] *= np.cumprod(flips)[:, None]
    quaternions = interpolated(times, poses.times, quaternions)
    quaternions = quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)
    return PoseSeries(times, interpolated(times, poses.times, poses.positions), quaternions)


def _joint_state(joint: JointSeries, times: Floats) -> JointState:
    """Its state at the first time, and its commands. The first is taken to hold before it too."""
    known, values = joint.position
    since = max(min(int(np.searchsorted(known, times[0])), len(known) - 2), 0)
    near = np.arange(max(since - 250, 0), min(since + 500, len(known)))
    near = near[np.isfinite(values[near])]
    used = near[np.argsort(np.abs(known[near] - known[since]), kind="stable")]
    position, velocity, acceleration = (
        initial_state.joint_state(known[used], values[used])
        if len(used) > 1
        else (values[since], 0.0, 0.0)
    )
    if not joint.command:
        return JointState(position, velocity, None, acceleration)
    earliest, latest = np.searchsorted(joint.command.times, [times[0] - 1, times[-1]])
    sent = slice(max(earliest - 1, 0), latest + 1)
    command = Signal(joint.command.times[sent] - times[0], joint.command.values[sent])
    return JointState(position, velocity, command, acceleration)
