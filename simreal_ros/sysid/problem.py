"""What is fitted or validated: a model, and a recording cut into episodes that it can simulate."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, NotEnoughEvidence
from simreal_ros.data import segmentation
from simreal_ros.data.recording import JointSeries, PoseSeries, Recording, Signal, Trial, TrialId
from simreal_ros.data.segmentation import FEWEST_FRAMES, LONGEST_GAP
from simreal_ros.engines.parameters import Values
from simreal_ros.engines.simulator import (
    BodyState,
    Episode,
    JointState,
    PdLoop,
    Rollout,
    Sensed,
    Simulator,
    held,
    interpolated,
)
from simreal_ros.sysid import frame_alignment, initial_state, odometry, preprocessing

_FINEST = 0.004  # s between the times that are compared
_COARSE = 0.008  # s between frames, beyond which a logged velocity beats a difference of positions
_LATE = 0.004  # s by which an IMU may be late without a note

Trials = dict[TrialId, list[Episode]]


@dataclass(frozen=True)
class Problem:
    """A model, and the recorded trials that it is to reproduce.

    Attributes:
        model: The model in its engine.
        trials: Each trial's episodes. An episode is simulated open loop from one estimated state,
            and a trial is the unit that is held out or counted as independent.
        notes: What was assumed or left out, for the user.
        known: Values that the user gave, in place of the model's own.
    """

    model: Simulator
    trials: Trials
    notes: list[str]
    known: Values = field(default_factory=dict)

    @classmethod
    def of(cls, model: Simulator, recording: Recording) -> "Problem":
        """Aligns a recording with the model's world, and cuts it into episodes.

        A log of joints is cut at its gaps, where a motor's torque is off, and where a PD loop's
        gains change. Without joints, each free motion of a body becomes a trial of its own.

        Args:
            model: The model in its engine.
            recording: Under the model's names, and mended by ``diagnose``. It is not changed.

        Raises:
            InputError: The model has nothing under a body that was recorded lying still.
            NotEnoughEvidence: The recording holds no motion.
        """
        trials, notes = (
            [_of_free_bodies(one, model) for one in recording.trials],
            [*recording.notes],
        )
        unknown = _unknown(trials)
        for body in (body for body in unknown if body != model.standing):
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
                episodes.setdefault(name, []).append(
                    _standing(trial, times, model, notes)
                    if model.standing
                    else _episode(trial, name, times, model, unknown)
                )
        notes += [f"left out {what}: {count}" for what, count in left_out.items() if count]
        if not episodes:
            raise NotEnoughEvidence(
                f"the recording holds no motion to simulate: {'; '.join(notes)}"
            )
        return cls(model, episodes, list(dict.fromkeys([*model.notes, *notes])))


def window(episode: Episode, begin: float, end: float) -> Episode:
    """The part of an episode between two times (s), which starts from the state recorded then.

    Of bodies, only a standing base is kept.
    """
    frames = slice(*np.searchsorted(episode.times, [begin, end + 1e-9]))
    times, recorded, sensed = episode.times[frames], episode.recorded, episode.sensed.at(frames)
    rows = Rollout(
        {name: poses[frames] for name, poses in recorded.bodies.items() if sensed.base},
        {name: positions[frames] for name, positions in recorded.joints.items()},
    )
    if sensed.base:
        bodies, starts = _sensed_state(times, rows, sensed)
    else:
        logs = {name: Signal(episode.times, values) for name, values in recorded.joints.items()}
        bodies, starts = {}, {name: _joint_start(log, times[0]) for name, log in logs.items()}
    joints = {
        name: _commanded(starts[name], state.command, state.loop, times)
        for name, state in episode.joints.items()
    }
    began = episode.began + times[0]
    return Episode(
        episode.trial, times - times[0], bodies, joints, rows, began, sensed, episode.horizon
    )


def _of_free_bodies(trial: Trial, model: Simulator) -> Trial:
    """Without the poses of a base that is held, or of anything beside one that stands."""
    kept = [model.standing] if model.standing else model.bodies
    return replace(trial, bodies={n: poses for n, poses in trial.bodies.items() if n in kept})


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
    loose = trial.bodies and not model.standing
    if loose:
        times = next(iter(trial.bodies.values())).times
    else:
        times = max((joint.position.times for joint in joints), key=len)
    times = times[np.unique(np.floor((times - times[0]) / _FINEST + 1e-6), return_index=True)[1]]
    times = times[times >= max(joint.position.times[0] for joint in joints)]
    if model.standing:  # its state is estimated from all of them together
        clocks = [one.times for one in trial.bodies.values()]
        clocks += [one.times for one in trial.channels.values()]
        clocks += [joint.position.times for joint in joints]
        times = times[(times >= max(c[0] for c in clocks)) & (times <= min(c[-1] for c in clocks))]
    powered = np.ones(len(times), bool)
    for switch in (
        joint.channels["torque_enable"] for joint in joints if "torque_enable" in joint.channels
    ):
        powered &= held(switch, times) != 0
    left_out["frames with a motor's torque off"] += int((~powered).sum())
    usable, broken = powered, np.diff(times) > LONGEST_GAP
    for name, joint in trial.joints.items():
        for gain in ("kp", "kd") if model.joints[name].looped else ():
            if gain in joint.channels:
                broken |= np.diff(held(joint.channels[gain], times)) != 0
    if not loose:  # whose contacts could not be taken up again midway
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
        {
            own: _joint_state(
                _joint_start(log.position, times[0]), log, times, model.joints[own].looped
            )
            for own, log in trial.joints.items()
        },
        recorded,
        float(times[0]),
        Sensed(_efforts(trial, times)),
    )


def _standing(trial: Trial, times: Floats, model: Simulator, notes: list[str]) -> Episode:
    """An episode of a robot on the floor, in which its base's estimated poses count as recorded."""
    assert model.tree
    assert model.standing
    if lacking := [one.name for one in model.tree.joints if one.name not in trial.joints]:
        raise InputError(f"trial {trial.name} lacks '{lacking[0]}', which the other trials have")
    logs = {joint.name: trial.joints[joint.name] for joint in model.tree.joints}
    positions = {name: np.interp(times, *log.position) for name, log in logs.items()}
    velocities = {name: _velocities(log, times, positions[name]) for name, log in logs.items()}
    true = [positions[name] + model.files.offsets.get(name, 0.0) for name in logs]
    columns = np.column_stack(true), np.column_stack([*velocities.values()])
    base = odometry.estimate(model.tree, model.gravity, trial, times, columns)
    if abs(base.lag) > _LATE:
        size, way = 5 * round(200 * abs(base.lag)), "late" if base.lag > 0 else "early"
        notes.append(f"the IMU is about {size} ms {way} beside the encoders, and is moved by that")
    recorded = Rollout({model.standing: base.poses}, positions)
    sensed = Sensed(_efforts(trial, times), velocities, base.motion)
    bodies, starts = _sensed_state(times, recorded, sensed)
    joints = {
        name: _joint_state(starts[name], log, times, model.joints[name].looped)
        for name, log in logs.items()
    }
    return Episode(trial.name, times - times[0], bodies, joints, recorded, float(times[0]), sensed)


def _efforts(trial: Trial, times: Floats) -> dict[str, Floats]:
    """Those that were measured. A driver that has none publishes zeros."""
    logged = {name: log.channels.get("effort") for name, log in trial.joints.items()}
    return {
        name: np.interp(times, *one) for name, one in logged.items() if one and one.values.any()
    }


def _velocities(log: JointSeries, times: Floats, positions: Floats) -> Floats:
    """From the positions or, where frames are far apart, as logged if that agrees with those."""
    derived = np.gradient(positions, times)
    if "velocity" not in log.channels or np.median(np.diff(times)) < _COARSE:
        return np.asarray(derived)
    logged = np.interp(times, *log.channels["velocity"])
    agrees = np.std(logged - derived) < 0.5 * min(np.std(logged), np.std(derived))
    return np.asarray(logged if agrees else derived)


def _sensed_state(
    times: Floats, recorded: Rollout, sensed: Sensed
) -> tuple[dict[str, BodyState], dict[str, JointState]]:
    """The first state of a standing robot's base and joints."""
    assert sensed.base
    rates, step = [rows[0] for rows in sensed.base[:3]], times[1] - times[0]
    bodies = {
        n: BodyState(poses[0, :3], poses[0, 3:], *rates) for n, poses in recorded.bodies.items()
    }
    return bodies, {
        name: JointState(recorded.joints[name][0], speeds[0], None, (speeds[1] - speeds[0]) / step)
        for name, speeds in sensed.velocities.items()
    }


def _resampled(poses: PoseSeries, times: Floats) -> PoseSeries:
    quaternions = interpolated(
        times, poses.times, odometry.continuous(np.array(poses.orientations))
    )
    quaternions = quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)
    return PoseSeries(times, interpolated(times, poses.times, poses.positions), quaternions)


def _joint_start(position: Signal, time: float) -> JointState:
    """A joint's state at a time, from the positions around it."""
    known, values = position
    since = max(min(int(np.searchsorted(known, time)), len(known) - 2), 0)
    near = np.arange(max(since - 250, 0), min(since + 500, len(known)))
    near = near[np.isfinite(values[near])]
    used = near[np.argsort(np.abs(known[near] - known[since]), kind="stable")]
    if len(used) < 2:
        return JointState(values[since], 0.0, None)
    value, velocity, acceleration = initial_state.joint_state(known[used], values[used])
    return JointState(value, velocity, None, acceleration)


def _joint_state(start: JointState, log: JointSeries, times: Floats, looped: bool) -> JointState:
    """A first state with what the joint's log commands over these times."""
    if not (looped and log.command):
        return _commanded(start, log.command, None, times)
    if not log.has_gains:
        raise InputError(f"'{log.logged_as}' has gains in only some trials: give them with --pd")
    channels = log.channels
    kp, kd = (
        float(held(channels[k], times[:1])[0]) if k in channels else 0.0 for k in ("kp", "kd")
    )
    factors = {"velocity_command": kd, "effort_command": 1.0}
    parts = [(factor, channels[name]) for name, factor in factors.items() if name in channels]
    feedforward = None
    if parts:
        sent = np.unique(np.concatenate([signal.times for _, signal in parts]))
        feedforward = Signal(
            sent, np.sum([factor * held(one, sent) for factor, one in parts], axis=0)
        )
    return _commanded(start, log.command, PdLoop(kp, kd, feedforward), times)


def _commanded(
    start: JointState, command: Signal | None, loop: PdLoop | None, times: Floats
) -> JointState:
    """A first state with the commands for these times. The first is taken to hold before it too."""

    def during(signal: Signal) -> Signal:
        earliest, latest = np.searchsorted(signal.times, [times[0] - 1, times[-1]])
        sent = slice(max(earliest - 1, 0), latest + 1)
        return Signal(signal.times[sent] - times[0], signal.values[sent])

    if loop and loop.feedforward:
        loop = loop._replace(feedforward=during(loop.feedforward))
    return start._replace(command=command and during(command), loop=loop)
