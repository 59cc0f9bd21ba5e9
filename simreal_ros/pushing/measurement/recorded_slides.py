"""Measures the slides in recorded poses, from a bag or a table, offline or for a replay.

The poses are preprocessed and cut into motions, and each motion goes through the meter that a live
run uses. Measurements that no box on a table gives are refused: their units or their clock must be
wrong.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median, median_low

import numpy as np

from simreal_ros.common.errors import InputError, listed
from simreal_ros.data import clocks
from simreal_ros.data.recording import LARGEST, PoseSeries, Recording, Trial, TrialId
from simreal_ros.pushing import slide
from simreal_ros.pushing.measurement import preprocessing, segmenter
from simreal_ros.pushing.measurement.meter import PATIENCE, Meter
from simreal_ros.pushing.measurement.segmenter import Detection, Motion
from simreal_ros.pushing.records.push import (
    LEAST_FRICTION,
    LONGEST,
    MOST_FRICTION,
    Push,
    PushOutcome,
    Strike,
)
from simreal_ros.pushing.records.recordings import read_recording
from simreal_ros.pushing.rig import Rig

_LONGEST_PERIOD = 0.45  # s between poses
_MOST_JITTER = 0.25  # periods
_AIR_TABLE = 0.005  # the least friction that is taken on the word of a file
_TIME = "Times must be in seconds, not frames: a table may give their unit, as in 't (ms)'"
_LENGTH = "Lengths must be in metres: a table may give their unit, as in 'x (mm)' or 'x (cm)'"

_SLOWEST_PERIOD_NS, _FASTEST_PERIOD_NS = 10**8, 10**6
# A motion with more symmetry was guided all the way. Less is enough where it undoes a slide.
_GUIDED, _GUIDED_BACK = 0.88, 0.7
_NO_SLIDE = "no motion shows the box slowing freely to rest, in six frames or more"
_SAMPLE = 2000  # trials that stand for a longer recording, to save memory
_FAULTS = {
    PushOutcome.BLOCKED: "cut short",
    PushOutcome.DISTURBED: "not a free slide",
    PushOutcome.STOPPED: "seen in too few frames",
}


@dataclass
class Slides:
    """The pushes that a recording shows.

    Attributes:
        pushes: In the order of the recording.
        tracks: The frames of the first pushes, or of all if that was asked for.
        notes: What was assumed or left out, for the user. The recording's own notes come first.
    """

    pushes: list[Push] = field(default_factory=list)
    tracks: list[Motion] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find(recording: Recording, rig: Rig, source: str, all_tracks: bool = False) -> Slides:
    """Finds and measures the free slides in a recording of one body.

    Each free slide is a push. A trial without any has one push that says what happened instead.

    Args:
        recording: The box's poses, in axes of which any may be up.
        rig: Gives the tracking thresholds, and the friction that is plausible.
        source: Names the recording in messages.
        all_tracks: Whether to keep every push's frames, and not only those of the first 2,000.

    Raises:
        InputError: There are several bodies, or the times or lengths cannot be in SI units.
    """
    slides = Slides(notes=list(recording.notes))
    bodies = {trial.name: _only_body(trial, source) for trial in recording.trials if trial.bodies}
    if not bodies:
        return slides
    retimed_bodies = {
        name: preprocessing.retime(poses, rig.tracking, source) for name, poses in bodies.items()
    }
    bodies = {name: poses for name, (poses, _) in retimed_bodies.items()}
    some = list(bodies.values())[:: len(bodies) // _SAMPLE + 1]
    _check_times(some, source)
    tracking, widened = preprocessing.widen_thresholds(some, rig.tracking)
    rig = replace(rig, tracking=tracking)
    table = preprocessing.find_plane(list(bodies.values()), rig.tracking)
    retimed = next((remark for _, remark in retimed_bodies.values() if remark), "")
    slides.notes += filter(None, (retimed, widened, table.remark))
    dropped: defaultdict[str, list[str]] = defaultdict(list)
    errors = {trial.name: trial.systematic_error for trial in recording.trials}
    for name, poses in bodies.items():
        rotations = (
            0 * poses.times if poses.orientations is None else table.rotations(poses.orientations)
        )
        track = Motion(poses.times - poses.times[0], table.to_table(poses.positions), rotations)
        found = segmenter.split_into_motions(track, rig.tracking) or [track]
        kept, faults = _classify(name, found, rig, labelled=len(bodies) > 1)
        for number, (push, motion) in enumerate(kept, 1):
            trial = name if len(kept) == 1 else f"{name}.{number}" if len(bodies) > 1 else number
            slides.pushes.append(replace(push, trial=trial, systematic_error=errors[name]))
            if all_tracks or len(slides.tracks) < _SAMPLE:
                slides.tracks.append(motion)
        for fault, motion in faults:
            when = f"{motion.times[0]:.1f} s"
            dropped[fault].append(f"{when} of trial {name}" if len(bodies) > 1 else when)
    for fault, moments in dropped.items():
        count = f"{len(moments)} motion{'s' * (len(moments) > 1)}"
        slides.notes.append(f"{count} left out as {fault}: from {listed(moments)}")
    if not any(push.launch_speed for push in slides.pushes):
        _check_motions(slides.tracks, source)
        moves = any(np.ptp(t.positions, axis=0).max() > rig.tracking.moved for t in slides.tracks)
        slides.notes.append(_NO_SLIDE if moves else "the box never moves")
    slides.notes += check_pushes(slides.pushes, rig, source, recording.units_stated)
    return slides


def load(path: Path, rig: Rig) -> tuple[dict[int, list[Detection]], float]:
    """Reads the slides of a SOURCE for a replay: each trial's frames, and the systematic error.

    That error is the largest of any slide. Trials that have names are numbered from 1.
    """
    slides = find(read_recording(path), rig, str(path), all_tracks=True)
    if not slides.pushes:
        raise InputError(f"{path} has no frames to replay: it must hold times and positions")
    numbers = [push.trial for push in slides.pushes if isinstance(push.trial, int)]
    if len(numbers) < len(slides.pushes):
        numbers = list(range(1, len(slides.pushes) + 1))
    tracks = {n: track.detections for n, track in zip(numbers, slides.tracks, strict=True)}
    return tracks, max(push.systematic_error or 0.0 for push in slides.pushes)


def measure(trial: TrialId, detections: list[Detection], rig: Rig) -> Push:
    """The push that a meter makes of the frames of one motion."""
    meter = Meter(rig, unannounced=False)
    meter.announce(announce(0, detections), detections[0][0])
    frames = itertools.chain(detections, held(detections, rig))
    verdicts = (push for detection in frames for push in meter.see(*detection))
    return replace(next(verdicts, Push(0, PushOutcome.LOST)), trial=trial)


def announce(trial: int, detections: list[Detection]) -> Strike:
    """The strike that stands for a recorded slide: it has a duration, but no target or speed."""
    return Strike(trial, duration=(detections[-1][0] - detections[0][0]) * 1e-9)


def held(detections: list[Detection], rig: Rig) -> Iterator[Detection]:
    """The last position, repeated for as long as the meter may need to reach a verdict.

    A recording that ends in mid-slide then stops dead, which the meter reports as blocked.
    """
    steps = [b[0] - a[0] for a, b in itertools.pairwise(detections)]
    period = min(max(median_low(steps or [0]), _FASTEST_PERIOD_NS), _SLOWEST_PERIOD_NS)
    stamp, x, y = detections[-1]
    last = stamp + round((PATIENCE + 2 * rig.tracking.settle) * 1e9) + 3 * period
    return ((later, x, y) for later in range(stamp + period, last, period))


def _only_body(trial: Trial, source: str) -> PoseSeries:
    if len(trial.bodies) > 1:
        raise InputError(
            f"{source} holds several bodies ({listed(list(trial.bodies))}): name the box "
            "with --frame"
        )
    (poses,) = trial.bodies.values()
    if np.abs(poses.positions).max() > 1e3 * LARGEST or np.ptp(poses.times) > 1e9:
        raise InputError(f"{source}: its times or positions are too large for seconds and metres")
    return poses


def _classify(
    trial: TrialId, found: list[Motion], rig: Rig, labelled: bool
) -> tuple[list[tuple[Push, Motion]], list[tuple[str, Motion]]]:
    """The trial's pushes, and why each of its other motions is none."""
    kept: list[tuple[Push, Motion]] = []
    others: list[tuple[str, Motion, Push]] = []
    # A trial's only motion is the user's word that it is a slide, however gently it began.
    vouched = labelled and sum(not motion.is_jump for motion in found) == 1
    for motion in found:
        back = bool(kept) and motion.shift @ kept[-1][1].shift < 0
        if motion.is_jump and len(found) > 1:
            others.append(("a jump or a gap", motion, Push(trial, PushOutcome.LOST)))
        elif motion.lifted or (
            not vouched and motion.symmetry > (_GUIDED_BACK if back else _GUIDED)
        ):
            others.append(("lifted or moved by hand", motion, Push(trial, PushOutcome.DISTURBED)))
        elif (push := _measure_motion(trial, motion, rig)).stop and push.launch_speed:
            kept.append((push, motion))
        else:
            others.append((_FAULTS.get(push.outcome, "not seen to stop"), motion, push))
    if not kept:
        seen = [index for index, other in enumerate(others) if not other[1].is_jump]
        _, motion, push = others.pop(min(seen, default=0))
        kept.append((push, motion))
    elif labelled and len(kept) == 1 and _moves_on(kept[0][1], found[-1], rig):
        push, motion = kept[0]
        kept[0] = Push(trial, PushOutcome.DISTURBED, distance=push.distance), motion
    return kept, [(fault, motion) for fault, motion, _ in others]


def _measure_motion(trial: TrialId, motion: Motion, rig: Rig) -> Push:
    push, spin = (
        measure(trial, motion.detections, rig),
        float(motion.rotations[-1] - motion.rotations[0]),
    )
    return replace(push, spin=spin) if spin and push.direction is not None else push


def _moves_on(slide: Motion, last: Motion, rig: Rig) -> bool:
    """Whether a trial ends farther from its start than its slide did: which was its stop, then?"""
    farthest = np.linalg.norm(last.positions[-1, :2] - slide.positions[0, :2])
    length = np.linalg.norm(slide.shift)
    return bool(farthest - length > max(2 * rig.tracking.moved, 0.05 * length)) and not last.lifted


def check_pushes(pushes: Sequence[Push], rig: Rig, source: str, units_stated: bool) -> list[str]:
    """Raises an InputError if the typical slide is unlike any of a box on a table.

    Where the source states its units, and an air table would do, it returns a warning instead. A
    rig that expects an unusual friction widens the limits.
    """
    slid = [(p.known_speed, p.free_distance) for p in pushes if p.known_speed and p.free_distance]
    if not slid:
        return []
    friction = median(slide.friction_for(speed, distance) for speed, distance in slid)
    length = median(distance for _, distance in slid)
    least = min(LEAST_FRICTION, rig.belief.friction / 2)
    most = max(MOST_FRICTION, 2 * rig.belief.friction)
    if least <= friction <= most and length <= LONGEST:
        return []
    found = f"these slides are {length:.3g} m long, at a friction of {friction:.2g}"
    if units_stated and _AIR_TABLE <= friction <= most and length <= LONGEST:
        return [f"{found}, which is unlike a box on a table: check the units and the clock"]
    cure = f"{_TIME}. A slow-motion video needs --slow-motion" if friction < least else _LENGTH
    raise InputError(
        f"{source}: in metres and seconds {found}. {cure}. If that friction is real, give a rig "
        "whose belief.friction is near it"
    )


def _check_times(bodies: Sequence[PoseSeries], source: str) -> None:
    """Raises if the poses are too sparse to show a slide, or were not stamped at capture."""
    steps = np.concatenate([np.diff(poses.times) for poses in bodies])
    if len(steps) and (period := np.median(steps)) > _LONGEST_PERIOD:
        raise InputError(
            f"{source}: its poses are {period:.3g} s apart, too far to show a slide. {_TIME}"
        )
    if median(clocks.jitter(poses.times, poses.positions) for poses in bodies) > _MOST_JITTER:
        raise InputError(
            f"{source}: the box's path is far rougher in motion than at rest, so the times are not "
            "those at which it was seen. Record again, with each pose stamped at its capture"
        )


def _check_motions(motions: Sequence[Motion], source: str) -> None:
    """For a recording in which no slide could be measured: raises if its lengths are why."""
    lengths = [float(np.linalg.norm(motion.shift)) for motion in motions]
    seconds = [max(np.ptp(motion.times), 1e-3) for motion in motions]
    least = [2 * length / s**2 / slide.GRAVITY for length, s in zip(lengths, seconds, strict=True)]
    if motions and (median(lengths) > LONGEST or median(least) > MOST_FRICTION):
        raise InputError(
            f"{source}: in metres the box moves {median(lengths):.3g} m at a time, and stops "
            f"harder than friction can. {_LENGTH}"
        )
